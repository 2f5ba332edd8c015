//! The one model of a run that every screen and command reads, and the arithmetic over it.
//!
//! Nothing here knows where a run came from. What a source lacks is `None`, never zero.

mod call;
mod evaluation;
mod field;
mod gap;
mod labels;
mod policy;
mod round;
mod scale;
mod state;
mod status;
mod usage;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use call::{Attempt, Call, CallKind, Failure, FailureKind, Message, Place, Speaker};
pub use evaluation::{Dimension, Evaluation, Violation};
pub use field::{ChosenBy, Field, FieldRole};
pub use gap::{Gap, Wording};
pub use labels::Labels;
pub use policy::{Decision, Outcome, Policy, StopReason, best_round};
pub use round::{Coverage, Doc, Fate, Find, Query, QueryResult, Round, Step, StepStatus};
pub use scale::Scale;
pub use state::{SharedField, State};
pub use status::{Response, Standing, Status, SuspendReason, Suspension};
pub use usage::{Budget, Usage};

/// One execution of a loop towards a goal.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: String,
    pub name: String,
    pub path: PathBuf,
    pub goal: String,
    pub labels: Labels,
    pub started: Option<jiff::Timestamp>,
    pub status: Status,
    pub parent: Option<Parent>,
    /// The round whose report is the result of the run so far.
    pub best_round: Option<u32>,
    pub scale: Option<Scale>,
    pub policy: Option<Policy>,
    pub budget: Budget,
    /// The models that do the work: empty where none does, and absent where that is not known.
    pub models: Option<Vec<String>>,
    /// What the run talks to and may spend, as labelled lines.
    pub setup: Vec<(String, String)>,
    /// The steps of a round where they are known beforehand, so that those still to
    /// come can be shown.
    pub step_names: Vec<String>,
    pub warnings: Vec<String>,
    /// Of the rounds before a lone snapshot, which are known only in outline.
    pub earlier: Vec<Outcome>,
    /// What its program printed.
    pub output: Arc<str>,
    /// The command that goes on with it, where that is not `resume`.
    pub go_on: Option<String>,
    /// One for each role, where the state is not ours and its fields had to be given a meaning.
    pub fields: Vec<Field>,
    /// The state before its first step, where the steps have theirs.
    pub start: Option<State>,
    /// In order, though some may be missing. Only the last may be unfinished.
    pub rounds: Vec<Arc<Round>>,
}

impl Run {
    /// The label of the line in `setup` that marks a re-judging.
    pub const REJUDGED_BY: &str = "judge";

    pub fn usage(&self) -> Option<Usage> {
        let known = self.rounds.iter().filter_map(|round| round.usage);
        (!self.lacks(FieldRole::Tokens)).then(|| known.sum())
    }

    /// Whether it is the run at `path`, or one of those there.
    pub fn is_in(&self, path: &std::path::Path) -> bool {
        let (own, path) = (self.path.to_string_lossy(), path.to_string_lossy());
        own.strip_prefix(&*path)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
    }

    /// Whether it is a fork that only holds new scores for its parent's reports.
    pub fn is_rejudging(&self) -> bool {
        self.policy.is_none()
            && self
                .setup
                .iter()
                .any(|(label, _)| label == Self::REJUDGED_BY)
    }

    /// As it stood after round `last`.
    pub fn up_to(mut self, last: u32) -> Self {
        if self.rounds.last().is_some_and(|own| own.number > last) {
            self.rounds.retain(|round| round.number <= last);
            self.best_round = best_judged(&self.rounds, self.policy);
            self.status = Status::Unknown;
        }
        self
    }

    pub fn calls(&self) -> impl Iterator<Item = &Arc<Call>> {
        self.rounds
            .iter()
            .flat_map(|round| &round.steps)
            .flat_map(|step| &step.calls)
    }

    /// For writing its scores down.
    pub fn scale(&self) -> Scale {
        self.scale.unwrap_or_default()
    }

    /// Whether its source has nothing for `role`, so that an empty list would say too much.
    pub fn lacks(&self, role: FieldRole) -> bool {
        self.fields
            .iter()
            .any(|field| field.role == role && field.source().is_none())
    }

    /// Whether what it has for `role` is the loop's own, and no stand-in.
    pub fn has_field(&self, role: FieldRole) -> bool {
        !self.lacks(role)
            && !self
                .fields
                .iter()
                .any(|field| field.role == role && field.stand_in.is_some())
    }

    /// The names and weights of its latest breakdown.
    pub fn dimensions(&self) -> Vec<(&str, Option<f64>)> {
        let mut evaluations = self
            .rounds
            .iter()
            .filter_map(|round| round.evaluation.as_ref());
        let latest = evaluations
            .rfind(|own| !own.dimensions.is_empty())
            .into_iter();
        latest
            .flat_map(|own| &own.dimensions)
            .map(|own| (own.name.as_str(), own.weight))
            .collect()
    }

    pub fn missing_roles(&self) -> Vec<&'static str> {
        self.fields
            .iter()
            .filter(|field| field.is_missed())
            .map(|field| field.role.name())
            .collect()
    }

    /// The names of the steps that round `number` has, or will have.
    pub fn steps_of(&self, number: u32) -> Vec<&str> {
        let round = self.round(number);
        let known = round
            .map(|round| &round.step_names)
            .filter(|own| !own.is_empty());
        match &known.unwrap_or(&self.step_names)[..] {
            [] => round
                .iter()
                .flat_map(|round| &round.steps)
                .map(|step| step.name.as_str())
                .collect(),
            names => names.iter().map(String::as_str).collect(),
        }
    }

    /// Whether a judge scores it, as far as is known, and not code alone.
    pub fn has_judge(&self) -> bool {
        let mut rubrics = self
            .rounds
            .iter()
            .filter_map(|round| round.settings["rubric"].as_object());
        rubrics.next_back().is_none_or(|rubric| !rubric.is_empty())
    }

    pub fn is_sub_loop(&self) -> bool {
        self.parent.as_ref().is_some_and(|parent| !parent.is_fork())
    }

    /// The run that it is a fork of.
    pub fn forked_from(&self) -> Option<&Parent> {
        self.parent.as_ref().filter(|parent| parent.is_fork())
    }

    /// The name of each kind of step, once.
    pub fn all_steps(&self) -> Vec<&str> {
        let taken = self
            .rounds
            .iter()
            .flat_map(|round| &round.steps)
            .map(|step| &step.name);
        let names = indexmap::IndexSet::<_>::from_iter(
            self.step_names
                .iter()
                .chain(taken)
                .map(|name| Step::stem(name)),
        );
        names.into_iter().collect()
    }

    pub fn round(&self, number: u32) -> Option<&Round> {
        let at = self
            .rounds
            .binary_search_by_key(&number, |round| round.number)
            .ok()?;
        Some(&self.rounds[at])
    }

    /// Those from before the run, then those of its steps, failures included.
    pub fn all_warnings(&self) -> impl Iterator<Item = String> {
        let steps = self
            .rounds
            .iter()
            .flat_map(|round| round.steps.iter().map(|step| (round.number, step)));
        let of_steps = steps.flat_map(|(round, step)| {
            let is_untold = step.status == Some(StepStatus::Failed)
                && !step.warnings.iter().any(|w| w.contains(&step.note));
            let texts = step.warnings.iter().chain(is_untold.then_some(&step.note));
            texts.map(move |text| format!("round {round}, {}: {text}", step.name))
        });
        self.warnings.iter().cloned().chain(of_steps)
    }

    /// What it waits for or is suspended by. A failure is among the warnings already.
    pub fn hold_up(&self) -> Option<&str> {
        let has_failed = matches!(self.status, Status::External(Standing::Failed(_)));
        self.status.message().filter(|_| !has_failed)
    }

    pub fn round_before(&self, round: &Round) -> Option<&Round> {
        self.round_beside(round.number, -1)
    }

    /// The round `by` places after the one with that `number`.
    pub fn round_beside(&self, number: u32, by: isize) -> Option<&Round> {
        let at = self.rounds.partition_point(|round| round.number < number);
        Some(self.rounds.get(at.checked_add_signed(by)?)?)
    }
}

/// The number of the highest round that passes, else of the highest; the earliest on a tie.
pub fn best_judged(rounds: &[Arc<Round>], policy: Option<Policy>) -> Option<u32> {
    let outcomes = Vec::from_iter(rounds.iter().map(|round| round.outcome()));
    let threshold = policy.map_or(f64::INFINITY, |own| own.threshold);
    let best = &rounds[best_round(threshold, &outcomes)?];
    best.score().map(|_| best.number)
}

/// The run that a fork was made from, and the first step that it took on its own; or the run and
/// the step that started a sub-loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub id: String,
    pub round: u32,
    pub step: String,
    /// Such as `stop.threshold = 80`. The journal has them in full.
    pub changes: Vec<String>,
    /// What a sub-loop was given to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
}

impl Parent {
    pub fn is_fork(&self) -> bool {
        self.task.is_none()
    }
}

impl fmt::Display for Parent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(task) = &self.task {
            return write!(f, "sub-loop: {task}");
        }
        write!(f, "forked at round {}, {}", self.round, self.step)?;
        if self.changes.is_empty() {
            Ok(())
        } else {
            write!(f, ": {}", self.changes.join("; "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn best_round_so_far_is_one_that_passes_before_a_higher_one_that_is_blocked() {
        let mut run = crate::testing::demo(crate::text::Language::English).await;
        for (round, (score, blocked)) in run.rounds.iter_mut().zip([(90.0, true), (86.0, false)]) {
            let outcome = &mut Arc::make_mut(round).decision.as_mut().unwrap().outcome;
            (outcome.score, outcome.blocked) = (Some(score), blocked);
        }
        assert_eq!(run.up_to(2).best_round, Some(2));
    }
}
