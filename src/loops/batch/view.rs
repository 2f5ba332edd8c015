//! The batch's state as the round that screens and commands show, and as its result files.

use serde_json::{Value, json};

use super::state::{Item, State};
use crate::run::{Doc, Fate, Find, Query, QueryResult, Round};
use crate::store::RoundRecord;
use crate::text::format::as_text;
use crate::text::{one_line, sentences, truncate};

const TITLE_CELLS: usize = 100;

pub fn round(state: State, record: &RoundRecord) -> Round {
    let docs = Vec::from_iter(state.numbered().map(|(number, item)| doc(number, item)));
    let worked = docs
        .iter()
        .zip(&state.items)
        .filter(|(_, item)| item.round == Some(record.number) || item.has_passed());
    let mut finds = Vec::from_iter(worked.map(|(doc, item)| find(doc, item)));
    finds.sort_by_key(|own| matches!(own.fate, Fate::Passed { .. }));
    let instructions = sentences(&state.instructions)
        .into_iter()
        .filter(|_| record.has_taken("revise"));
    let is_counted = record.has_taken("gaps");
    Round {
        number: record.number,
        queries: instructions
            .map(|text| Query {
                text: text.to_owned(),
                section: None,
                gap: None,
                result: QueryResult::Unknown,
            })
            .collect(),
        finds,
        docs,
        report: is_counted.then(|| report(&state)),
        evaluation: is_counted.then(|| state.evaluation()),
        gaps: is_counted.then_some(state.gaps.open),
        ..Round::default()
    }
}

fn title(item: &Item) -> String {
    let texts = item
        .fields
        .values()
        .map(as_text)
        .filter(|text| !text.is_empty());
    truncate(&one_line(&Vec::from_iter(texts).join(" · ")), TITLE_CELLS).into_owned()
}

fn output_lines(item: &Item) -> Vec<String> {
    match &item.output {
        Value::Null => Vec::new(),
        Value::Object(fields) => fields.iter().map(field_line).collect(),
        text => vec![format!("output: {}", as_text(text))],
    }
}

fn field_line((name, value): (&String, &Value)) -> String {
    format!("{name}: {}", as_text(value))
}

fn failure_lines(item: &Item) -> impl Iterator<Item = String> {
    (item.failures.iter()).map(|own| format!("✗ {}: {}", own.cause, one_line(&own.text)))
}

fn doc(number: usize, item: &Item) -> Doc {
    let lines = item.fields.iter().map(field_line).chain(output_lines(item));
    Doc {
        id: number as u32,
        url: format!("item {number}"),
        title: title(item),
        text: Vec::from_iter(lines).join("\n").into(),
        summary: Vec::from_iter(failure_lines(item)).join("\n"),
        ..Doc::default()
    }
}

fn find(doc: &Doc, item: &Item) -> Find {
    let causes = Vec::from_iter(item.failures.iter().map(|own| own.cause.as_str())).join(", ");
    Find {
        url: doc.url.clone(),
        title: doc.title.clone(),
        queries: Vec::new(),
        fate: if item.has_passed() {
            Fate::Passed { doc: doc.id }
        } else {
            Fate::Unmet {
                doc: doc.id,
                causes,
            }
        },
    }
}

/// What still fails, for a person to go through.
pub fn report(state: &State) -> String {
    let mut text = format!("# {} of {} items pass\n", state.passed(), state.items.len());
    let waiting = state
        .items
        .iter()
        .filter(|item| item.round.is_none())
        .count();
    if waiting > 0 {
        text += &format!("\nNot run yet: {waiting}.\n");
    }
    for (number, item) in state
        .numbered()
        .filter(|(_, item)| !item.failures.is_empty())
    {
        text += &format!("\n## Item {number}: {}\n\n", title(item));
        let lines = output_lines(item).into_iter().chain(failure_lines(item));
        text.extend(lines.map(|line| format!("- {}\n", one_line(&line))));
    }
    if !state.instructions.is_empty() {
        text += &format!("\n## Instructions\n\n{}\n", state.instructions);
    }
    text
}

/// A line of JSON for each item.
pub fn lines(state: &State) -> String {
    let line = |(number, item): (usize, &Item)| {
        let result = json!({
            "number": number,
            "passed": item.round.map(|_| item.has_passed()),
            "round": item.round,
            "item": item.fields,
            "output": item.output,
            "failures": item.failures,
        });
        format!("{result}\n")
    };
    state.numbered().map(line).collect()
}
