//! Where a replay and its recording part ways.

use serde_json::{Value, json};

use super::Replay;
use crate::engine::{Halt, Miss, Taken, hash, is_intact, next_step};
use crate::run::Usage;
use crate::services::{Service, setup};
use crate::store::{Position, StepRecord};
use crate::text::format::{self, plural};

#[derive(Clone, Debug, PartialEq)]
pub struct Divergence {
    pub round: u32,
    pub step: String,
    pub cause: Cause,
    /// Null where the recording has nothing in this place.
    pub recorded: Value,
    pub actual: Value,
    /// The recording was made by other step logic, which explains any difference but a broken
    /// hash.
    pub is_outdated: bool,
    /// What going live would reach and spend, as labelled lines; empty where it would not help.
    pub offer: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// The request of the call with this label is not the recorded one.
    Request(String),
    /// The recording has no such call.
    Unrecorded(String),
    /// The same replies led to something else.
    Result,
    /// This part of the recording is not as it was written.
    Altered(String),
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Request(label) => {
                write!(f, "the request for “{label}” differs from the recording")
            }
            Self::Unrecorded(label) => write!(f, "the recording has no call for “{label}”"),
            Self::Result => f.write_str("the step's result differs from the recorded one"),
            Self::Altered(part) => write!(f, "{part} has been altered"),
        }
    }
}

impl Divergence {
    pub fn headline(&self) -> String {
        let step = match self.step.as_str() {
            crate::run::Step::WHOLE_ROUND => String::new(),
            step => format!(", step {step}"),
        };
        let outdated = if self.is_outdated {
            "; the recording is outdated, as the loop's steps have changed since"
        } else {
            ""
        };
        format!("round {}{step}: {}{outdated}", self.round, self.cause)
    }
}

impl Replay {
    /// At the next step.
    pub(super) fn divergence(&self, cause: Cause, recorded: Value, actual: Value) -> Divergence {
        let (round, step) = next_step(self.kind, &self.past);
        let is_outdated = self.branch.is_none()
            && !matches!(cause, Cause::Altered(_))
            && self.recording.header.revision != self.kind.revision();
        Divergence {
            round,
            step,
            cause,
            recorded,
            actual,
            is_outdated,
            offer: Vec::new(),
        }
    }

    /// Checks a trial of the step at `here` against its record. Requests are for the caller to
    /// check.
    pub(super) fn compare(
        &self,
        here: Position,
        tried: &Result<Taken, Halt>,
    ) -> Option<Divergence> {
        let round = self
            .recording
            .rounds
            .iter()
            .find(|round| round.number == here.round)?;
        let recorded = round.steps.get(here.step)?;
        let altered =
            |part: String| Some(self.divergence(Cause::Altered(part), Value::Null, Value::Null));
        if let Some(call) = round
            .calls
            .iter()
            .find(|call| call.place.step == recorded.step && !is_intact(call))
        {
            return altered(format!("the recorded call for “{}”", call.label));
        }
        if recorded.input_hash != hash(self.past.state()) {
            return altered("the state that it starts from".to_owned());
        }
        // By the state that a step leads to, since many patches do the same.
        let result = |step: &StepRecord| {
            let mut state = Value::clone(self.past.state());
            let state = crate::store::patch(&mut state, &step.changes)
                .ok()
                .map(|()| state);
            json!({
                "step": step.step,
                "status": step.status,
                "note": step.note,
                "warnings": step.warnings,
                "tokens": step.tokens,
                "decision": step.decision,
            "next": step.next,
                "state": state,
            })
        };
        let actual = match tried {
            Ok((record, _)) => result(record),
            Err(Halt::Suspend(suspension)) => json!({ "suspended": suspension.message }),
            Err(Halt::Unrecorded(_) | Halt::Error(_)) => return None,
        };
        (actual != result(recorded))
            .then(|| self.divergence(Cause::Result, result(recorded), actual))
    }

    pub(super) fn missing(&self, misses: Vec<Miss>) -> Divergence {
        let first = misses
            .iter()
            .find(|miss| miss.recorded.is_some())
            .or(misses.first());
        let (label, actual) = first
            .map(|miss| (miss.label.clone(), miss.request.clone()))
            .unwrap_or_default();
        let divergence = match first.and_then(|miss| miss.recorded.as_ref()) {
            Some(call) => self.divergence(Cause::Request(label), call.request.clone(), actual),
            None => self.divergence(Cause::Unrecorded(label), Value::Null, actual),
        };
        Divergence {
            offer: self.offer(&misses),
            ..divergence
        }
    }

    pub(super) fn offer(&self, misses: &[Miss]) -> Vec<(String, String)> {
        let is_paid = |miss: &&Miss| matches!(miss.service, Some(Service::Model(_)));
        let most: Usage = misses.iter().filter(is_paid).map(|miss| miss.most).sum();
        let calls = plural(misses.len(), "call");
        let now = match most.tokens() {
            0 => format!("{calls} at first, none to a model"),
            _ => format!("{calls} at first: {}", most.as_quote()),
        };
        let mut lines = vec![("this step".to_owned(), now)];
        let rounds = self.recording.summaries();
        if let Some(typical) = rounds
            .iter()
            .map(|round| round.usage.tokens())
            .max()
            .filter(|tokens| *tokens > 0)
        {
            lines.push((
                "a round".to_owned(),
                format!("has taken up to {} tokens", format::count(typical)),
            ));
        }
        [lines, setup(&self.past.settings)].concat()
    }
}
