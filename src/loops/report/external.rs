//! Another program's round as a state that `judge` can take.

use anyhow::Result;
use serde_json::Value;

use super::state::{HeldDoc, State};
use crate::run::{Doc, Evaluation, Round};
use crate::services::{Excerpt, Passage};

/// The title of the one section that holds all of its report.
pub const WHOLE_REPORT: &str = "Report";

pub fn state_to_judge(round: &Round) -> Result<Value> {
    let body = round.body();
    let demoted = body.lines().map(|line| {
        if line.starts_with('#') {
            format!("##{line}\n")
        } else {
            format!("{line}\n")
        }
    });
    let held = |doc: &Doc| {
        let passages = vec![Passage {
            number: 0,
            heading: String::new(),
            text: doc.text.to_string(),
        }];
        let excerpt = Excerpt {
            url: doc.url.clone(),
            title: doc.title.clone(),
            passages,
            length: doc.text.chars().count(),
        };
        let sections = vec![WHOLE_REPORT.to_owned()];
        (
            doc.id,
            HeldDoc {
                excerpt,
                caveat: None,
                relevance: 100,
                conclusion: String::new(),
                points: Vec::new(),
                sections,
                embedding: None,
            },
        )
    };
    Ok(serde_json::to_value(State {
        report: Some(format!(
            "\n## {WHOLE_REPORT}\n\n{}",
            demoted.collect::<String>()
        )),
        evaluation: Some(Evaluation::default()),
        docs: round.docs.iter().map(held).collect(),
        ..State::default()
    })?)
}
