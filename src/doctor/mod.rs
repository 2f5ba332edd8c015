//! Why a loop does not converge. Each finding is a small lint over the rounds, in `findings/`.
//!
//! A false alarm costs more than a miss. So a lint speaks only with evidence in hand, and what a
//! run has recovered from is a note, not a warning.

pub mod blame;
mod context;
mod findings;
mod health;
pub mod ledger;
pub mod prompts;
mod remedies;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use rayon::prelude::*;

pub use self::health::{Answer, Health};
pub use self::remedies::{Change, Remedy};

use self::context::LintContext;
use self::findings::LINTS;
use self::ledger::{Entry, Sighting, ledger};
use self::prompts::Makeup;
use crate::run::{Run, Scale};
use crate::store::notes::Notes;

#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    pub answer: Answer,
    /// The warnings and then the notes, causes before symptoms.
    pub findings: Vec<Finding>,
    /// Each lint that could not look, with what the run lacks for it.
    pub unknown: Vec<(&'static str, &'static str)>,
    pub ledger: Vec<Entry>,
    pub prompts: Vec<Makeup>,
}

/// What is known of a run from outside it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Given {
    /// The score at which the loop accepts, in place of its policy's.
    pub threshold: Option<f64>,
    /// By how much the judge's scores for one report have been seen to differ.
    pub noise: Option<f64>,
}

impl Given {
    pub fn by(notes: &Notes, run: &Run) -> Self {
        let span = notes
            .noise_of(&run.id)
            .and_then(|noise| noise.scores.iter().minmax().into_option());
        Self {
            threshold: None,
            noise: span.map(|(low, high)| high - low),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub id: &'static str,
    /// The subject, which tells apart the findings of one lint.
    pub about: String,
    pub is_warning: bool,
    pub rounds: Vec<u32>,
    pub evidence: String,
    pub advice: String,
    pub remedies: Vec<Remedy>,
    /// The id of a warning before it that has the same cause, and under which it is told.
    pub follows_from: Option<&'static str>,
    pub spot: Spot,
    /// Texts to be read side by side.
    pub exhibits: Vec<Exhibit>,
}

#[derive(Clone, Debug, Default)]
pub struct Exhibit {
    pub title: String,
    pub text: String,
    /// The gaps that the text was written to close.
    pub feedback: Vec<String>,
}

/// The place of the evidence in a finding's last round. Indexes are into that round's lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Spot {
    #[default]
    Round,
    /// The diff against the round before.
    Diff,
    Score,
    Gap(usize),
    Query(usize),
    Sentence(String),
    /// The index of a step, and of a call within it.
    Call(usize, usize),
}

/// Runs every lint that applies.
pub fn diagnose(run: &Run, given: Given) -> Diagnosis {
    let ledger = ledger(run);
    let cx = LintContext::new(run, &ledger, given);
    let lints = LINTS.par_iter().filter(|lint| lint.scope.includes(run));
    let results: Vec<_> = lints.map(|lint| (lint.id, (lint.run)(&cx))).collect();
    let (mut findings, mut unknown) = (Vec::new(), Vec::new());
    for (id, result) in results {
        match result {
            Ok(found) if found.is_empty() => {}
            Ok(found) => {
                let remedies = remedies::of(id, run, &cx.prompts);
                findings.extend(found.into_iter().map(|found| Finding {
                    id,
                    remedies: remedies.clone(),
                    ..found
                }));
            }
            Err(lacking) => unknown.push((id, lacking)),
        }
    }
    findings.sort_by_key(|finding| !finding.is_warning);
    findings::link_causes(&mut findings);
    let answer = health::assess(&cx, &findings);
    let prompts = cx.prompts;
    Diagnosis {
        answer,
        findings,
        unknown,
        ledger,
        prompts,
    }
}

/// Whether the loop took its result. Absent where it is not known what the loop accepts.
pub fn is_accepted(run: &Run) -> Option<bool> {
    let cx = LintContext::of_scores(run, Given::default());
    (cx.threshold.is_some() || run.scale == Some(Scale::PassFail)).then_some(cx.is_accepted)
}

impl Diagnosis {
    /// How many warnings follow from no other.
    pub fn causes(&self) -> usize {
        let is_cause = |it: &&Finding| it.is_warning && it.follows_from.is_none();
        self.findings.iter().filter(is_cause).count()
    }

    /// The likeliest remedy that forks can test.
    pub fn remedy_to_try(&self) -> Option<&'static str> {
        let warnings = self.findings.iter().filter(|finding| finding.is_warning);
        warnings.filter_map(Finding::remedy_to_try).next()
    }

    /// The gap that is the evidence of `finding`, if one is.
    pub fn entry_behind(&self, finding: &Finding) -> Option<&Entry> {
        let is_evidence = |seen: &Sighting| {
            finding.rounds.last() == Some(&seen.round) && finding.spot == Spot::Gap(seen.index)
        };
        let mut entries = self.ledger.iter();
        entries.find(|entry| entry.sightings.iter().any(is_evidence))
    }

    /// The first finding that has the remedy `id`, with that remedy.
    pub fn remedy(&self, id: &str) -> Option<(&Finding, &Remedy)> {
        let mut all = self
            .findings
            .iter()
            .flat_map(|finding| finding.remedies.iter().map(move |it| (finding, it)));
        all.find(|(_, remedy)| remedy.id == id)
    }

    pub fn warnings(&self) -> usize {
        let findings = self.findings.iter();
        findings.filter(|finding| finding.is_warning).count()
    }
}

impl Finding {
    /// Its first remedy that forks can test.
    pub fn remedy_to_try(&self) -> Option<&'static str> {
        let can_run = |it: &&Remedy| matches!(it.change, Change::Set(_) | Change::Rewrite(_));
        Some(self.remedies.iter().find(can_run)?.id)
    }

    fn warning(rounds: impl IntoIterator<Item = u32>, evidence: String, advice: &str) -> Self {
        Self {
            is_warning: true,
            rounds: rounds.into_iter().sorted().dedup().collect(),
            evidence,
            advice: advice.to_owned(),
            ..Self::default()
        }
    }

    /// Lowers the warning to a note if it is harmless.
    fn note_if(mut self, is_harmless: bool) -> Self {
        self.is_warning &= !is_harmless;
        self
    }

    fn at(self, spot: Spot) -> Self {
        Self { spot, ..self }
    }

    fn about(self, about: String) -> Self {
        Self { about, ..self }
    }

    pub fn severity(&self) -> &'static str {
        if self.is_warning { "warning" } else { "note" }
    }
}
