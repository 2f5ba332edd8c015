//! The batch's state as the round that screens and commands show, and as its result files.

use itertools::Itertools;
use serde_json::{Value, json};

use super::state::{Item, Shortfall, State};
use crate::loops::view::{self, short_line};
use crate::run::{Fate, QueryResult, Round};
use crate::store::RoundRecord;
use crate::text::format::as_text;
use crate::text::{one_line, sentences};

const TITLE_CELLS: usize = 100;

pub fn round(state: State, record: &RoundRecord) -> Round {
    let mut round = Round::default();
    for (number, item) in state.numbered() {
        let (url, title) = (format!("item {number}"), title(item));
        let fields = item.fields.iter().map(field_line);
        let text = fields.chain(output_lines(item)).join("\n");
        let mut doc = view::doc(number, &url, &title, &text);
        doc.summary = failure_lines(item).join("\n");
        if item.round == Some(record.number) || item.has_passed() {
            let find = view::find(&url, &title, &[], fate(doc.id, item));
            round.finds.push(find);
        }
        round.docs.push(doc);
    }
    round
        .finds
        .sort_by_key(|find| matches!(find.fate, Fate::Passed { .. }));
    if record.has_taken("revise") {
        let query = |text: &&str| view::query(text.to_string(), None, QueryResult::Unknown);
        round.queries = sentences(&state.instructions).iter().map(query).collect();
    }
    if record.has_taken("gaps") {
        round.report = Some(report(&state));
        round.evaluation = Some(state.evaluation());
        round.gaps = Some(state.gaps.open);
    }
    round
}

fn title(item: &Item) -> String {
    let texts = item.fields.values().map(as_text);
    let title = texts.filter(|text| !text.is_empty()).join(" · ");
    short_line(&title, TITLE_CELLS)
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
    let line = |Shortfall { cause, text }: &Shortfall| format!("✗ {cause}: {}", one_line(text));
    item.failures.iter().map(line)
}

fn fate(doc: u32, item: &Item) -> Fate {
    let causes = item.failures.iter().map(|failed| &failed.cause).join(", ");
    match item.has_passed() {
        true => Fate::Passed { doc },
        false => Fate::Unmet { doc, causes },
    }
}

/// The items that still fail, as Markdown for a person to go through.
pub fn report(state: &State) -> String {
    let mut text = format!("# {} of {} items pass\n", state.passed(), state.items.len());
    let waiting = state.items.iter().filter(|item| item.round.is_none());
    if let waiting @ 1.. = waiting.count() {
        text += &format!("\nNot run yet: {waiting}.\n");
    }
    for (number, item) in state.numbered() {
        if !item.failures.is_empty() {
            text += &format!("\n## Item {number}: {}\n\n", title(item));
            let lines = output_lines(item).into_iter().chain(failure_lines(item));
            text.extend(lines.map(|line| format!("- {}\n", one_line(&line))));
        }
    }
    if !state.instructions.is_empty() {
        text += &format!("\n## Instructions\n\n{}\n", state.instructions);
    }
    text
}

/// A line of JSON for each item.
pub fn json_lines(state: &State) -> String {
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
