//! All that the fix loop carries from one step to the next.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::results::Results;
use crate::loops::gaps::Gaps;
use crate::loops::share;
use crate::run::Evaluation;
use crate::services::{Changed, Tree};

/// By path.
pub type Changes = BTreeMap<String, Changed>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub tree: Tree,
    /// Those that have been kept.
    pub changes: Changes,
    /// Of the tests with `changes`.
    pub results: Option<Results>,
    pub gaps: Gaps,
    /// What the model is shown in this round, the most telling file first.
    pub files: IndexMap<String, String>,
    pub attempts: Vec<Attempt>,
    /// `changes` with this round's edits, until they have been tested.
    pub trial: Option<Changes>,
}

/// What the model proposed in one round, and what came of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attempt {
    pub round: u32,
    pub class: String,
    pub cause: String,
    pub edits: Vec<Edit>,
    /// The files that it asked to see.
    pub read: Vec<String>,
    /// Empty until it is known.
    pub outcome: String,
    pub is_kept: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub file: String,
    pub find: String,
    pub replace: String,
}

impl State {
    pub fn is_green(&self) -> bool {
        self.results
            .as_ref()
            .is_some_and(|own| own.failures.is_empty())
    }

    pub fn evaluation(&self) -> Option<Evaluation> {
        self.results
            .as_ref()
            .map(|own| share("tests", own.passed, own.total))
    }

    /// Says what came of the latest attempt.
    pub fn conclude(&mut self, outcome: &str, is_kept: bool) {
        if let Some(attempt) = self.attempts.last_mut() {
            (attempt.outcome, attempt.is_kept) = (outcome.to_owned(), is_kept);
        }
    }
}
