//! The report loop's state as the round that screens and commands show.

use itertools::Itertools;
use serde_json::Value;

use super::built_in_rules;
use super::state::{HeldDoc, State};
use crate::run::{Coverage, Doc, Round};
use crate::store::RoundRecord;

/// The fields of the state that have a place of their own in a round.
const SHOWN_FIELDS: [&str; 5] = ["report", "evaluation", "gaps", "queries", "docs"];

/// Leaves out the last round's results, which the state holds until a step replaces them.
pub fn round(state: State, record: &RoundRecord) -> Round {
    let after = |step: &str| record.has_taken(step);
    let mut other_state = Value::clone(&record.state);
    if let Value::Object(fields) = &mut other_state {
        fields.retain(|key, _| !SHOWN_FIELDS.contains(&key.as_str()));
    }
    let settings = &record.settings.report;
    let document = state.document(&settings.sections);
    let coverage = document.sections().map(|(title, body)| Coverage {
        section: title.to_owned(),
        docs: state.docs.values().filter(|doc| doc.serves(title)).count(),
        facts: built_in_rules::facts(body, &state.docs).len(),
        facts_needed: settings.facts_per_section,
    });
    Round {
        other_state,
        coverage: coverage.collect(),
        docs: state.docs.into_iter().map(doc).collect(),
        queries: if after("plan") { state.queries } else { vec![] },
        finds: if after("read") { state.finds } else { vec![] },
        report: state.report.filter(|_| after("write")),
        evaluation: state
            .evaluation
            .filter(|_| after("rules") || after("judge")),
        gaps: after("gaps").then_some(state.gaps),
        ..Round::default()
    }
}

fn doc((id, held): (u32, HeldDoc)) -> Doc {
    let excerpt = held.excerpt;
    let passages = excerpt.passages.iter();
    let read: usize = passages.map(|passage| passage.text.chars().count()).sum();
    let mut points = held.points.iter().map(|point| format!("- {}", point.text));
    Doc {
        id,
        label: None,
        text: excerpt.text_with_headings().into(),
        url: excerpt.url,
        title: excerpt.title,
        summary: points.join("\n"),
        relevance: Some(held.relevance),
        sections: held.sections,
        share_read: (excerpt.length > 0).then(|| read as f64 / excerpt.length as f64),
        caveat: held.caveat,
    }
}
