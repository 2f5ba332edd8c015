//! The run as the lints see it.

use super::ledger::Entry;
use crate::run::{FieldRole, Round, Run};
use crate::text::lexicon::is_error;

pub struct LintContext<'a> {
    pub run: &'a Run,
    /// The finished rounds.
    pub rounds: Vec<&'a Round>,
    pub ledger: &'a [Entry],
    pub threshold: Option<f64>,
    pub is_accepted: bool,
}

impl<'a> LintContext<'a> {
    pub fn new(run: &'a Run, ledger: &'a [Entry], threshold: Option<f64>) -> Self {
        let rounds = run.rounds.iter().map(AsRef::<Round>::as_ref);
        Self {
            run,
            rounds: rounds.filter(|round| round.is_finished).collect(),
            ledger,
            threshold: threshold.or(run.policy.map(|policy| policy.threshold)),
            is_accepted: run.status.is_accepted() == Some(true),
        }
    }

    /// Fails with the name of `role` if the run has nothing for it.
    pub fn needs(&self, role: FieldRole) -> Result<(), &'static str> {
        (!self.run.lacks(role)).then_some(()).ok_or(role.name())
    }

    /// Picks the advice that names a built-in loop's settings, or a part of an external one's code.
    pub fn advice(&self, built_in: &'static str, external: &'static str) -> &'static str {
        match self.run.provenance.is_built_in() {
            true => built_in,
            false => external,
        }
    }

    /// Picks advice where only the report loop has the settings named. Other kinds bring theirs.
    pub fn report_advice(&self, report: &'static str, external: &'static str) -> &'static str {
        let of_kind = self.run.labels.advice;
        of_kind.unwrap_or(self.advice(report, external))
    }

    /// The judged rounds, each with its score as a share of the scale; more is better.
    pub fn scored(&self) -> Vec<(&'a Round, f64)> {
        let most = self.run.scale().most();
        let worst = self.run.direction.merit(most).min(0.0);
        let share = |round: &&'a Round| {
            let merit = self.run.direction.merit(round.score()?);
            Some((*round, (merit - worst) / most))
        };
        self.rounds.iter().filter_map(share).collect()
    }

    pub fn score_label(&self, round: &Round) -> String {
        let label = round.score().map(|score| self.run.scale().label(score));
        label.unwrap_or("no score".to_owned())
    }

    /// Each round that has a report, with its text.
    pub fn reports(&self) -> Vec<(&'a Round, String)> {
        self.rounds
            .iter()
            .filter(|round| round.report.as_deref().is_some_and(|text| !is_error(text)))
            .map(|round| (*round, round.body()))
            .collect()
    }
}
