//! An external run's round as a state that `judge` can take.

use anyhow::Result;
use serde_json::Value;

use super::state::{HeldDoc, State};
use crate::run::{Doc, Evaluation, Round};
use crate::services::{Excerpt, Passage};

/// The title of the one section that holds the whole report.
pub const WHOLE_REPORT: &str = "Report";

pub fn state_to_judge(round: &Round) -> Result<Value> {
    let mut report = format!("\n## {WHOLE_REPORT}\n\n");
    for line in round.body().lines() {
        let demotion = if line.starts_with('#') { "##" } else { "" };
        report += &format!("{demotion}{line}\n");
    }
    Ok(serde_json::to_value(State {
        report: Some(report),
        evaluation: Some(Evaluation::default()),
        docs: round.docs.iter().map(|doc| (doc.id, held(doc))).collect(),
        ..State::default()
    })?)
}

fn held(doc: &Doc) -> HeldDoc {
    let passage = Passage {
        number: 0,
        heading: String::new(),
        text: doc.text.to_string(),
    };
    let excerpt = Excerpt {
        url: doc.url.clone(),
        title: doc.title.clone(),
        passages: vec![passage],
        length: doc.text.chars().count(),
    };
    HeldDoc {
        relevance: 100,
        sections: vec![WHOLE_REPORT.to_owned()],
        ..HeldDoc::new(excerpt)
    }
}
