//! Why a loop does not converge. Each finding is a small lint over the rounds, in `findings/`.
//!
//! A false alarm costs more than a miss. So a lint speaks only with evidence in hand, and what a
//! run has recovered from is a note, not a warning.

pub mod blame;
mod context;
mod findings;
pub mod ledger;
#[cfg(test)]
mod tests;

use itertools::Itertools;

use self::context::LintContext;
use self::findings::LINTS;
use self::ledger::{Entry, Sighting, ledger};
use crate::run::Run;

#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// The warnings, and then the notes.
    pub findings: Vec<Finding>,
    /// Each lint that could not look, with what the run lacks for it.
    pub unknown: Vec<(&'static str, &'static str)>,
    pub ledger: Vec<Entry>,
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

/// Runs every lint that applies. `threshold` stands in for that of an unknown policy.
pub fn diagnose(run: &Run, threshold: Option<f64>) -> Diagnosis {
    let ledger = ledger(run);
    let cx = LintContext::new(run, &ledger, threshold);
    let (mut findings, mut unknown) = (Vec::new(), Vec::new());
    for &(id, _, lint) in LINTS.iter().filter(|(_, scope, _)| scope.includes(run)) {
        match lint(&cx) {
            Ok(found) => findings.extend(found.into_iter().map(|found| Finding { id, ..found })),
            Err(lacking) => unknown.push((id, lacking)),
        }
    }
    findings.sort_by_key(|finding| !finding.is_warning);
    Diagnosis {
        findings,
        unknown,
        ledger,
    }
}

impl Diagnosis {
    /// The gap that is the evidence of `finding`, if one is.
    pub fn entry_behind(&self, finding: &Finding) -> Option<&Entry> {
        let is_evidence = |seen: &Sighting| {
            finding.rounds.last() == Some(&seen.round) && finding.spot == Spot::Gap(seen.index)
        };
        let mut entries = self.ledger.iter();
        entries.find(|entry| entry.sightings.iter().any(is_evidence))
    }

    pub fn warnings(&self) -> usize {
        let findings = self.findings.iter();
        findings.filter(|finding| finding.is_warning).count()
    }
}

impl Finding {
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
