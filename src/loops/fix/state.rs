//! All that the fix loop carries from one step to the next.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::results::TestResults;
use crate::loops::gaps::Gaps;
use crate::loops::score;
use crate::run::Evaluation;
use crate::services::{Changed, Tree};

/// The changed files, by path.
pub type Changes = BTreeMap<String, Changed>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub tree: Tree,
    /// The changes that have been kept.
    pub changes: Changes,
    /// The results of the tests with `changes` applied.
    pub results: Option<TestResults>,
    pub gaps: Gaps,
    /// The files that the model is shown in this round, the most telling first.
    pub files: IndexMap<String, String>,
    pub attempts: Vec<PatchAttempt>,
    /// `changes` with this round's edits, until they have been tested.
    pub trial: Option<Changes>,
}

/// What the model proposed in one round, and what came of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PatchAttempt {
    pub round: u32,
    pub class: String,
    pub cause: String,
    pub edits: Vec<FileEdit>,
    /// The files that the model asked to see.
    pub read: Vec<String>,
    /// What came of the edits; empty until that is known.
    pub outcome: String,
    pub is_kept: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileEdit {
    pub file: String,
    pub find: String,
    pub replace: String,
}

impl State {
    pub fn is_green(&self) -> bool {
        matches!(&self.results, Some(results) if results.failures.is_empty())
    }

    pub fn evaluation(&self) -> Option<Evaluation> {
        let results = self.results.as_ref()?;
        Some(score::pass_rate("tests", results.passed, results.total))
    }

    pub fn test_output(&self) -> &str {
        self.results.as_ref().map_or("", |results| &results.output)
    }

    /// The attempt of `round`, once `analyse` has made it.
    pub fn attempt_of(&self, round: u32) -> Option<&PatchAttempt> {
        self.attempts.last().filter(|last| last.round == round)
    }

    /// Records what came of the latest attempt.
    pub fn conclude(&mut self, outcome: &str, is_kept: bool) {
        if let Some(attempt) = self.attempts.last_mut() {
            (attempt.outcome, attempt.is_kept) = (outcome.to_owned(), is_kept);
        }
    }
}
