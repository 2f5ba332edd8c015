//! The lints. Each has a file that is named after the id of its finding, and a line in [`LINTS`].

mod context_bloat;
mod crowded_goal;
mod cut_off;
mod ends_below_best;
mod evicted_docs;
mod goal_drift;
mod lost_feedback;
mod lucky_pass;
mod no_new_docs;
mod oscillation;
mod plateau;
mod regression;
mod repeated_attempt;
mod repeated_queries;
mod score_inflation;
mod self_judging;
mod stuck_gap;
mod suspect_score;
mod swallowed_error;
mod unchanged_draft;
mod unjudged_ending;
mod unsupported_citation;
mod vague_feedback;
mod wasted_rounds;

use itertools::Itertools;

use self::Scope::{Any, Judged, Research};
use super::{Exhibit, Finding, LintContext, Spot};
use crate::run::{Call, Round, Run};
use crate::text::{one_line, truncate};

/// Every lint, causes before symptoms, which is the order in which findings are shown.
#[rustfmt::skip]
pub const LINTS: &[Lint] = &[
    lint("swallowed-error", Any, swallowed_error::lint, "a failure is taken for a result",
         "suspect-score regression"),
    lint("lost-feedback", Any, lost_feedback::lint, "the feedback never reaches the writer",
         "unchanged-draft stuck-gap plateau wasted-rounds repeated-attempt oscillation"),
    lint("suspect-score", Any, suspect_score::lint, "a crash or a default is logged as a score",
         "oscillation ends-below-best lucky-pass"),
    lint("evicted-docs", Research, evicted_docs::lint, "it has no room for the docs that it finds",
         "stuck-gap unchanged-draft no-new-docs plateau wasted-rounds"),
    lint("vague-feedback", Any, vague_feedback::lint, "the feedback names nothing to look for",
         "stuck-gap plateau wasted-rounds repeated-queries no-new-docs"),
    lint("crowded-goal", Any, crowded_goal::lint, "the goal is crowded out of the prompt",
         "goal-drift context-bloat"),
    lint("regression", Research, regression::lint, "rewrites lose what was there",
         "ends-below-best wasted-rounds"),
    lint("repeated-queries", Research, repeated_queries::lint, "it searches for the same again",
         "no-new-docs plateau wasted-rounds"),
    lint("stuck-gap", Any, stuck_gap::lint, "one complaint is never met",
         "plateau wasted-rounds"),
    lint("unchanged-draft", Any, unchanged_draft::lint, "the writer hands in the same draft",
         "plateau wasted-rounds"),
    lint("no-new-docs", Research, no_new_docs::lint, "its searches bring nothing new",
         "plateau wasted-rounds"),
    lint("oscillation", Any, oscillation::lint, "each round undoes the one before",
         "repeated-attempt plateau wasted-rounds ends-below-best"),
    lint("unsupported-citation", Research, unsupported_citation::lint, "the report cites what its sources do not say", ""),
    lint("goal-drift", Research, goal_drift::lint, "the report has left its goal", ""),
    lint("score-inflation", Judged, score_inflation::lint, "the judge rewards new wording", ""),
    lint("repeated-attempt", Any, repeated_attempt::lint, "it tries the same thing again",
         "plateau wasted-rounds"),
    lint("lucky-pass", Judged, lucky_pass::lint, "it stops when the judge runs out of complaints", ""),
    lint("cut-off", Any, cut_off::lint, "its cap stops it while it is still improving", ""),
    lint("ends-below-best", Any, ends_below_best::lint, "it ends on a worse result than it had",
         "wasted-rounds"),
    lint("unjudged-ending", Any, unjudged_ending::lint, "its last draft is never judged", ""),
    lint("plateau", Any, plateau::lint, "more rounds of the same bring nothing",
         "wasted-rounds"),
    lint("wasted-rounds", Any, wasted_rounds::lint, "it goes on after its best round", ""),
    lint("context-bloat", Any, context_bloat::lint, "its prompts keep growing", ""),
    lint("self-judging", Judged, self_judging::lint, "one model judges its own writing", ""),
];

pub struct Lint {
    pub id: &'static str,
    pub scope: Scope,
    pub run: fn(&LintContext) -> LintResult,
    /// Its finding as the cause of a loop's trouble, in a clause.
    cause: &'static str,
    /// The ids of the findings that it accounts for.
    explains: &'static str,
}

const fn lint(
    id: &'static str,
    scope: Scope,
    run: fn(&LintContext) -> LintResult,
    cause: &'static str,
    explains: &'static str,
) -> Lint {
    Lint {
        id,
        scope,
        run,
        cause,
        explains,
    }
}

pub fn cause_of(id: &str) -> &'static str {
    LINTS
        .iter()
        .find(|lint| lint.id == id)
        .map_or("", |lint| lint.cause)
}

/// Ties each warning to the first warning before it that accounts for it, or is of its own kind.
pub fn link_causes(findings: &mut [Finding]) {
    let mut causes: Vec<&Lint> = Vec::new();
    for finding in findings.iter_mut().filter(|finding| finding.is_warning) {
        let accounts =
            |lint: &&&Lint| lint.id == finding.id || lint.explains.split(' ').contains(&finding.id);
        finding.follows_from = causes.iter().find(accounts).map(|lint| lint.id);
        causes.extend(
            LINTS
                .iter()
                .find(|lint| lint.id == finding.id && finding.follows_from.is_none()),
        );
    }
}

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
pub(super) fn calls(round: &Round) -> impl Iterator<Item = (Spot, &Call)> {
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
