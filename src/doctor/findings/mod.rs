//! The lints. Each has a file that is named after the id of its finding, and a line in [`LINTS`].

mod context_bloat;
mod goal_drift;
mod lucky_pass;
mod no_new_docs;
mod oscillation;
mod regression;
mod repeated_queries;
mod score_inflation;
mod self_judging;
mod stuck_gap;
mod swallowed_error;
mod unsupported_citation;
mod vague_feedback;
mod wasted_rounds;

use itertools::Itertools;

use self::Scope::{Any, Judged, Research};
use super::{Exhibit, Finding, LintContext, Spot};
use crate::run::{Call, Round, Run};
use crate::text::{one_line, truncate};

/// Every lint with its id and its scope, in the order in which findings are shown.
pub const LINTS: &[(&str, Scope, Lint)] = &[
    ("oscillation", Any, oscillation::lint),
    ("regression", Research, regression::lint),
    ("stuck-gap", Any, stuck_gap::lint),
    ("vague-feedback", Any, vague_feedback::lint),
    ("repeated-queries", Research, repeated_queries::lint),
    ("no-new-docs", Research, no_new_docs::lint),
    ("unsupported-citation", Research, unsupported_citation::lint),
    ("goal-drift", Research, goal_drift::lint),
    ("score-inflation", Judged, score_inflation::lint),
    ("lucky-pass", Judged, lucky_pass::lint),
    ("wasted-rounds", Any, wasted_rounds::lint),
    ("swallowed-error", Any, swallowed_error::lint),
    ("context-bloat", Any, context_bloat::lint),
    ("self-judging", Judged, self_judging::lint),
];

type Lint = fn(&LintContext) -> LintResult;

/// The findings, or else what the run lacks for the lint to look.
type LintResult = Result<Vec<Finding>, &'static str>;

/// The loops in which what a lint looks for would be a fault.
#[derive(Clone, Copy)]
pub enum Scope {
    Any,
    /// Loops that a model scores, and not code alone.
    Judged,
    /// Loops that search, and cite what they find.
    Research,
}

impl Scope {
    pub fn includes(self, run: &Run) -> bool {
        match self {
            Any => true,
            Judged => run.has_judge(),
            Research => run.labels.is_research,
        }
    }
}

/// Each call of `round`, with its place there.
fn calls(round: &Round) -> impl Iterator<Item = (Spot, &Call)> {
    round.steps.iter().enumerate().flat_map(|(step_at, step)| {
        let calls = step.calls.iter().enumerate();
        calls.map(move |(at, call)| (Spot::Call(step_at, at), &**call))
    })
}

fn quote(text: &str) -> String {
    const CELLS: usize = 110;
    format!("“{}”", truncate(&one_line(text), CELLS))
}

/// The first few of `all`, and how many more there are.
fn examples(all: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 3;
    let mut distinct = all.into_iter().map(|text| text.to_string()).unique();
    let shown = distinct.by_ref().take(SHOWN).join("; ");
    match distinct.count() {
        0 => shown,
        more => format!("{shown}; and {more} more"),
    }
}
