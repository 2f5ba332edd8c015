//! Reads the journals of earlier formats as today's events. No file is ever rewritten.
//!
//! A built-in run's events and snapshots are the same in formats 1 and 2, so such a run is read,
//! and resumed, as it is. Format 1 differs for external runs:
//!
//! - A request was one object, with its query, its headers and its body mixed.
//! - A step of a replay had the name `snapshot` or `calls` where it had none of its own.
//! - A fork that was judged again had a `judge` among its `setup`, and its verdicts in its states.

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Cause, Event, Verdict};
use crate::run::Evaluation;
use crate::wire::http::Request;

#[derive(Debug, Default)]
pub(super) struct Migration {
    is_needed: bool,
    /// The latest state of a fork that was judged again.
    judged: Option<Value>,
}

impl Migration {
    /// Takes each event of a journal in turn, and gives the events that stand for it.
    pub fn apply(&mut self, mut event: Event) -> Result<Vec<Event>> {
        let mut added = None;
        match &mut event {
            Event::Program { header, program } if header.format == 1 => {
                self.is_needed = true;
                if let Some((_, judge)) = program.setup.pop_if(|(label, _)| label == "judge") {
                    self.judged = Some(Value::Null);
                    added = Some(Event::Judging {
                        judge,
                        question: String::new(),
                    });
                }
            }
            _ if !self.is_needed => {}
            Event::Call(call) => {
                if let Some(request) = Request::from_fields(&call.request) {
                    Arc::make_mut(call).request = Arc::new(json!(request));
                }
            }
            Event::State { facts, changes } => {
                let is_stepped = facts.closes_round.is_some();
                facts.node.take_if(|name| is_stepped && name == "snapshot");
                if facts
                    .node
                    .take_if(|name| is_stepped && name == "calls")
                    .is_some()
                {
                    facts.cause = Cause::Unsaved;
                }
                if let Some(state) = &mut self.judged {
                    super::patch(state, changes)?;
                    added = Some(Event::Verdict(verdict(facts.round.unwrap_or(1), state)?));
                }
            }
            _ => {}
        }
        Ok([event].into_iter().chain(added).collect())
    }
}

/// The score of `state` is a number, or says why there is none.
fn verdict(round: u32, state: &Value) -> Result<Verdict> {
    let evaluation = Evaluation {
        dimensions: Vec::deserialize(&state["dimensions"])?,
        total: state["score"].as_f64(),
        not_judged: state["score"].as_str().map(String::from),
        ..Evaluation::default()
    };
    Ok(Verdict {
        gaps: None,
        round,
        sample: None,
        scale: f64::deserialize(&state["scale"])?,
        evaluation,
    })
}
