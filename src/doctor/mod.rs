//! Why a loop does not converge. Each finding is a small lint over the rounds, in `LINTS`.
//!
//! A false alarm costs more than a miss. So a lint speaks only with evidence in hand, and what a
//! run has recovered from is a note, not a warning.

pub mod blame;
mod calls;
mod feedback;
pub mod ledger;
mod oscillation;
mod report;
mod score;
mod search;
#[cfg(test)]
mod tests;

use self::ledger::{Entry, Sighting, ledger};
use crate::run::{FieldRole, Round, Run};
use crate::text::lexicon::is_error;

/// It fails with what the run lacks.
type Lint = fn(&Case) -> Result<Vec<Finding>, &'static str>;

/// The loops in which what a lint looks for would be a fault.
#[derive(Clone, Copy)]
enum Scope {
    Any,
    /// Those that a model scores, and not code alone.
    Judged,
    /// Those that search, and cite what they find.
    Research,
}

const LINTS: [(&str, Scope, Lint); 14] = [
    ("oscillation", Scope::Any, oscillation::oscillation),
    ("regression", Scope::Research, report::regression),
    ("stuck-gap", Scope::Any, feedback::stuck_gap),
    ("vague-feedback", Scope::Any, feedback::vague_feedback),
    (
        "repeated-queries",
        Scope::Research,
        search::repeated_queries,
    ),
    ("no-new-docs", Scope::Research, search::no_new_docs),
    (
        "unsupported-citation",
        Scope::Research,
        report::unsupported_citation,
    ),
    ("goal-drift", Scope::Research, report::goal_drift),
    ("score-inflation", Scope::Judged, score::score_inflation),
    ("lucky-pass", Scope::Judged, score::lucky_pass),
    ("wasted-rounds", Scope::Any, score::wasted_rounds),
    ("swallowed-error", Scope::Any, calls::swallowed_error),
    ("context-bloat", Scope::Any, calls::context_bloat),
    ("self-judging", Scope::Judged, calls::self_judging),
];

#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// Warnings first.
    pub findings: Vec<Finding>,
    /// Each lint that could not look, with what the run lacks for it.
    pub unknown: Vec<(&'static str, &'static str)>,
    pub ledger: Vec<Entry>,
}

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub id: &'static str,
    /// Tells it from others of the same lint.
    pub about: String,
    pub is_warning: bool,
    pub rounds: Vec<u32>,
    pub evidence: String,
    pub advice: String,
    /// Where to look.
    pub spot: Spot,
    /// Texts to be read side by side.
    pub exhibits: Vec<Exhibit>,
}

#[derive(Clone, Debug, Default)]
pub struct Exhibit {
    pub title: String,
    pub text: String,
    /// What the round before had been told.
    pub feedback: Vec<String>,
}

/// In the last of a finding's rounds. Indexes are into the lists of that round.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Spot {
    #[default]
    Round,
    /// Against the round before.
    Diff,
    Score,
    Gap(usize),
    Query(usize),
    Sentence(String),
    Call(usize, usize),
}

struct Case<'a> {
    run: &'a Run,
    /// The finished ones.
    rounds: Vec<&'a Round>,
    ledger: &'a [Entry],
    threshold: Option<f64>,
}

/// `threshold` stands in for that of a run whose policy is not known.
pub fn diagnose(run: &Run, threshold: Option<f64>) -> Diagnosis {
    let mut diagnosis = Diagnosis {
        ledger: ledger(run),
        ..Diagnosis::default()
    };
    let rounds = run
        .rounds
        .iter()
        .map(|round| &**round)
        .filter(|round| round.is_finished)
        .collect();
    let threshold = threshold.or(run.policy.map(|policy| policy.threshold));
    let case = Case {
        run,
        rounds,
        ledger: &diagnosis.ledger,
        threshold,
    };
    let applies = |(_, scope, _): &(_, Scope, _)| match scope {
        Scope::Any => true,
        Scope::Judged => run.has_judge(),
        Scope::Research => run.labels.is_research,
    };
    for (id, _, lint) in LINTS.into_iter().filter(applies) {
        match lint(&case) {
            Ok(found) => diagnosis
                .findings
                .extend(found.into_iter().map(|own| Finding { id, ..own })),
            Err(lacking) => diagnosis.unknown.push((id, lacking)),
        }
    }
    diagnosis
        .findings
        .sort_by_key(|finding| !finding.is_warning);
    diagnosis
}

impl Diagnosis {
    /// The gap that is the evidence of `finding`, if one is.
    pub fn entry_behind(&self, finding: &Finding) -> Option<&Entry> {
        let is_it = |seen: &Sighting| {
            finding.rounds.last() == Some(&seen.round) && finding.spot == Spot::Gap(seen.index)
        };
        self.ledger
            .iter()
            .find(|entry| entry.sightings.iter().any(is_it))
    }

    pub fn warnings(&self) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.is_warning)
            .count()
    }
}

impl Finding {
    fn new(
        is_warning: bool,
        rounds: impl IntoIterator<Item = u32>,
        evidence: String,
        advice: &str,
    ) -> Self {
        let rounds = std::collections::BTreeSet::from_iter(rounds)
            .into_iter()
            .collect();
        Self {
            is_warning,
            rounds,
            evidence,
            advice: advice.to_owned(),
            ..Self::default()
        }
    }

    fn at(self, spot: Spot) -> Self {
        Self { spot, ..self }
    }

    pub fn severity(&self) -> &'static str {
        if self.is_warning { "warning" } else { "note" }
    }
}

impl<'a> Case<'a> {
    fn needs(&self, role: FieldRole) -> Result<(), &'static str> {
        if self.run.lacks(role) {
            Err(role.name())
        } else {
            Ok(())
        }
    }

    /// Advice names a setting for a loop of ours, and a part of the code for anyone else's.
    fn advice(&self, ours: &'static str, theirs: &'static str) -> &'static str {
        if self.run.provenance.is_built_in() {
            ours
        } else {
            theirs
        }
    }

    /// The same, where `ours` names settings that only the report loop has.
    fn lever(&self, ours: &'static str, theirs: &'static str) -> &'static str {
        self.run.labels.advice.unwrap_or(self.advice(ours, theirs))
    }

    fn is_accepted(&self) -> bool {
        self.run.status.is_accepted() == Some(true)
    }

    /// The judged rounds, each with its score as a share of the scale.
    fn scored(&self) -> Vec<(&'a Round, f64)> {
        let share = |round: &&'a Round| Some((*round, round.score()? / self.run.scale().most()));
        self.rounds.iter().filter_map(share).collect()
    }

    fn score(&self, round: &Round) -> String {
        round
            .score()
            .map_or("no score".to_owned(), |score| self.run.scale().label(score))
    }

    /// Each round that has a report, with its text.
    fn reports(&self) -> Vec<(&'a Round, String)> {
        self.rounds
            .iter()
            .filter(|round| round.report.as_deref().is_some_and(|text| !is_error(text)))
            .map(|round| (*round, round.body()))
            .collect()
    }
}

fn quote(text: &str) -> String {
    const CELLS: usize = 110;
    format!(
        "“{}”",
        crate::text::truncate(&crate::text::one_line(text), CELLS)
    )
}

/// The first few of `all`, and how many more there are.
fn examples(all: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 3;
    let all = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(all));
    match all.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{}; and {more} more", all[..SHOWN].join("; ")),
        _ => all.join("; "),
    }
}
