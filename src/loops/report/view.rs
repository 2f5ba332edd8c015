//! The report loop's state as the round that screens and commands show.

use serde_json::Value;

use super::document::Document;
use super::rules;
use super::state::{HeldDoc, State};
use crate::run::{Coverage, Doc, Round};
use crate::store::RoundRecord;

/// The state still holds the last round's results until a step replaces them; those are left out.
pub fn round(state: State, record: &RoundRecord) -> Round {
    let after = |step: &str| record.has_taken(step);
    let mut other_state = Value::clone(&record.state);
    if let Value::Object(fields) = &mut other_state {
        fields.retain(|key, _| {
            !["report", "evaluation", "gaps", "queries", "docs"].contains(&key.as_str())
        });
    }
    let settings = &record.settings;
    let document = Document::parse(state.report.as_deref(), &settings.report.sections);
    let coverage = document.sections().map(|(title, body)| Coverage {
        section: title.to_owned(),
        docs: state
            .docs
            .values()
            .filter(|doc| doc.sections.iter().any(|s| s == title))
            .count(),
        facts: rules::facts(body, &state.docs).len(),
        facts_needed: settings.report.facts_per_section,
    });
    Round {
        number: record.number,
        other_state,
        coverage: coverage.collect(),
        docs: state
            .docs
            .into_iter()
            .map(|(id, held)| doc(id, held))
            .collect(),
        queries: if after("plan") {
            state.queries
        } else {
            Vec::new()
        },
        finds: if after("read") {
            state.finds
        } else {
            Vec::new()
        },
        report: state.report.filter(|_| after("write")),
        evaluation: state.evaluation.filter(|_| after("rules")),
        gaps: after("gaps").then_some(state.gaps),
        ..Round::default()
    }
}

fn doc(id: u32, held: HeldDoc) -> Doc {
    let text = held.excerpt.text_with_headings();
    let read: usize = held
        .excerpt
        .passages
        .iter()
        .map(|passage| passage.text.chars().count())
        .sum();
    let points: Vec<String> = held
        .points
        .iter()
        .map(|point| format!("- {}", point.text))
        .collect();
    Doc {
        id,
        label: None,
        url: held.excerpt.url,
        title: held.excerpt.title,
        text: text.into(),
        summary: points.join("\n"),
        relevance: Some(held.relevance),
        sections: held.sections,
        share_read: (held.excerpt.length > 0).then(|| read as f64 / held.excerpt.length as f64),
        caveat: held.caveat,
    }
}
