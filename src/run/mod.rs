//! The one model of a run that every screen and command reads, and the arithmetic over it.
//!
//! What a source lacks is `None`, never zero.

mod call;
mod direction;
mod divergence;
mod doubt;
mod evaluation;
mod exchange;
mod field;
mod gap;
mod gap_matcher;
mod labels;
mod policy;
mod prompt;
mod provenance;
mod revision;
mod rewrite;
mod round;
mod scale;
mod speaking;
mod state;
mod status;
mod step;
mod usage;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use itertools::{Itertools, chain};

pub use call::{Attempt, Call, CallKind, Failure, FailureKind, Message, Place, Speaker};
pub use direction::Direction;
pub use divergence::{Divergence, Mismatch};
pub use doubt::{Doubt, Possibility};
pub use evaluation::{Dimension, Evaluation, Violation};
pub use exchange::{Exchange, ExchangeCache, Search, SearchHit, ToolCall, Turn};
pub use field::{ChosenBy, Field, FieldRole};
pub use gap::Gap;
pub use gap_matcher::{GapThreads, Wording, match_gaps};
pub use labels::Labels;
pub use policy::{Decision, Outcome, Policy, StopReason, best_round};
pub use prompt::{Messages, Prompt};
pub use provenance::{Code, Conditions, Parent, Provenance};
pub use revision::Revision;
pub use rewrite::Rewrite;
pub use round::{Coverage, Doc, Fate, Find, Mark, Query, QueryResult, Round, UNSCORED_REVIEW};
pub use scale::Scale;
pub use speaking::Speaking;
pub use state::{SharedField, State};
pub use status::{Response, Standing, Status, SuspendReason, Suspension};
pub use step::{Step, StepKind, StepStatus};
pub use usage::{Budget, Usage};

/// One execution of a loop towards a goal.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: String,
    pub name: String,
    pub path: PathBuf,
    pub goal: String,
    pub tags: Vec<String>,
    pub provenance: Provenance,
    pub labels: Labels,
    pub started: Option<jiff::Timestamp>,
    pub status: Status,
    pub parent: Option<Parent>,
    /// The round whose report is the result of the run so far.
    pub best_round: Option<u32>,
    pub scale: Option<Scale>,
    /// Whether the scale is only the least of 1, 10 and 100 that holds the scores.
    pub is_scale_guessed: bool,
    pub direction: Direction,
    pub policy: Option<Policy>,
    pub budget: Budget,
    /// The models that do the work: empty where none does, and absent where that is not known.
    pub models: Option<Vec<String>>,
    /// What the run talks to and may spend, as labelled lines.
    pub setup: Vec<(String, String)>,
    /// The steps of a round, where they are known before they are taken.
    pub step_names: Vec<String>,
    pub warnings: Vec<String>,
    /// The outcomes of the rounds before a lone snapshot.
    pub earlier: Vec<Outcome>,
    /// What the recorded program printed.
    pub output: Arc<str>,
    /// One line that says what an external run's rounds were taken from.
    pub reading: Option<String>,
    /// Whether the rounds were found in a program's calls, as it saves no state.
    pub is_from_calls: bool,
    /// Whether only its summary was read, so that its rounds lack their texts, steps and calls.
    pub is_outline: bool,
    /// What must be asked before that reading can be trusted.
    pub doubt: Option<Doubt>,
    /// The field of an external run's state that was taken for each role.
    pub fields: Vec<Field>,
    /// An external run's state before its first step.
    pub start: Option<State>,
    /// The rounds in order, though some may be missing. Only the last may be unfinished.
    pub rounds: Vec<Arc<Round>>,
    /// The result of [`Self::gap_threads`], which copies of the run share.
    pub threads: Arc<OnceLock<GapThreads>>,
}

impl Run {
    /// Which gaps of different rounds are one. The matcher runs once for a run.
    pub fn gap_threads(&self) -> &GapThreads {
        (self.threads).get_or_init(|| GapThreads::follow(&self.rounds, &self.goal))
    }

    pub fn usage(&self) -> Option<Usage> {
        let known = self.rounds.iter().filter_map(|round| round.usage);
        (!self.lacks(FieldRole::Tokens)).then(|| known.sum())
    }

    /// The usage without that of the calls that a fork has from its parent.
    pub fn own_usage(&self) -> Option<Usage> {
        let is_paid = self.calls().next().is_some();
        (self.usage()).map(|usage| {
            if is_paid {
                self.calls().map(|call| call.spent()).sum()
            } else {
                usage
            }
        })
    }

    /// Whether it is known that code does all the work.
    pub fn has_no_model(&self) -> bool {
        self.models.as_ref().is_some_and(Vec::is_empty)
    }

    /// Whether it is a program's calls, in which no loop was found.
    pub fn is_only_calls(&self) -> bool {
        self.is_from_calls && self.steps().all(|step| step.kind == StepKind::Unsaved)
    }

    /// Whether this is the run at `path`, or one of the runs there.
    pub fn is_in(&self, path: &Path) -> bool {
        let whole = self.path.to_string_lossy();
        let rest = whole.strip_prefix(&*path.to_string_lossy());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
    }

    /// The run as it stood after round `last`.
    pub fn up_to(mut self, last: u32) -> Self {
        if self.rounds.last().is_some_and(|round| round.number > last) {
            self.rounds.retain(|round| round.number <= last);
            self.best_round = best_judged(&self.rounds, self.policy, self.direction);
            self.status = Status::Unknown;
            self.threads = Arc::default();
        }
        self
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.rounds.iter().flat_map(|round| &round.steps)
    }

    pub fn calls(&self) -> impl Iterator<Item = &Arc<Call>> {
        self.steps().flat_map(|step| &step.calls)
    }

    /// The name of the step that a call was made in, if it has one.
    pub fn node_at(&self, place: &Place) -> Option<&str> {
        let mut nodes = self.round(place.round)?.steps.iter().filter_map(Step::node);
        nodes.find(|node| *node == place.step)
    }

    /// The scale in which to write scores, which is out of 100 where none is known.
    pub fn scale(&self) -> Scale {
        self.scale.unwrap_or_default()
    }

    fn field(&self, role: FieldRole) -> Option<&Field> {
        self.fields.iter().find(|field| field.role == role)
    }

    /// Whether the source has nothing for `role`, so that an empty list would say too much.
    pub fn lacks(&self, role: FieldRole) -> bool {
        (self.field(role)).is_some_and(|field| field.source().is_none())
    }

    /// Whether the loop itself saved `role`, so that nothing stands in for it.
    pub fn has_field(&self, role: FieldRole) -> bool {
        let is_saved = |field: &Field| field.source().is_some() && field.stand_in.is_none();
        self.field(role).is_none_or(is_saved)
    }

    /// Notes that `role` comes from `source`, and from no field of the state.
    pub fn stand_in(&mut self, role: FieldRole, source: &'static str) {
        for field in self.fields.iter_mut().filter(|field| field.role == role) {
            (field.path, field.stand_in) = (None, Some(source));
            field.note.clear();
        }
    }

    /// The names and weights of the latest breakdown.
    pub fn dimensions(&self) -> Vec<(&str, Option<f64>)> {
        let evaluations = self.rounds.iter().flat_map(|round| &round.evaluation);
        let mut breakdowns = evaluations.map(|evaluation| &evaluation.dimensions);
        let latest = breakdowns.rfind(|dimensions| !dimensions.is_empty());
        (latest.into_iter().flatten())
            .map(|dimension| (dimension.name.as_str(), dimension.weight))
            .collect()
    }

    pub fn missing_roles(&self) -> Vec<&'static str> {
        let missed = self.fields.iter().filter(|field| field.is_missed());
        missed.map(|field| field.role.name()).collect()
    }

    /// The names of the steps that round `number` has, or will have.
    pub fn steps_of(&self, number: u32) -> Vec<&str> {
        let names = match self.round(number) {
            Some(round) if !round.step_names.is_empty() => &round.step_names,
            Some(round) if self.step_names.is_empty() => {
                return round.steps.iter().map(|step| step.name.as_str()).collect();
            }
            _ => &self.step_names,
        };
        names.iter().map(String::as_str).collect()
    }

    /// Whether a judge scores the run, as far as is known, and not code alone.
    pub fn has_judge(&self) -> bool {
        let mut latest_first = self.rounds.iter().rev();
        let rubric = latest_first.find_map(|round| round.settings["rubric"].as_object());
        rubric.is_none_or(|rubric| !rubric.is_empty())
    }

    pub fn is_sub_loop(&self) -> bool {
        self.parent.as_ref().is_some_and(|parent| !parent.is_fork())
    }

    pub fn forked_from(&self) -> Option<&Parent> {
        self.parent.as_ref().filter(|parent| parent.is_fork())
    }

    /// The name of each kind of step, once.
    pub fn all_steps(&self) -> Vec<&str> {
        let taken = self.steps().map(|step| &step.name);
        let parallel = chain(&self.step_names, taken).flat_map(|name| name.split(" + "));
        parallel.map(Step::stem).unique().collect()
    }

    pub fn round(&self, number: u32) -> Option<&Round> {
        (self.round_beside(number, 0)).filter(|round| round.number == number)
    }

    pub fn round_before(&self, round: &Round) -> Option<&Round> {
        self.round_beside(round.number, -1)
    }

    /// The round `by` places after the one with that `number`.
    pub fn round_beside(&self, number: u32, by: isize) -> Option<&Round> {
        let at = self.rounds.partition_point(|round| round.number < number);
        Some(self.rounds.get(at.checked_add_signed(by)?)?)
    }

    /// The warnings from before the run, then those of its steps, failures included.
    pub fn all_warnings(&self) -> impl Iterator<Item = String> {
        let mut warnings = self.warnings.clone();
        for round in &self.rounds {
            for step in &round.steps {
                let is_untold = step.status == Some(StepStatus::Failed)
                    && !step.warnings.iter().any(|text| text.contains(&step.note));
                for text in step.warnings.iter().chain(is_untold.then_some(&step.note)) {
                    warnings.push(format!("round {}, {}: {text}", round.number, step.name));
                }
            }
        }
        warnings.into_iter()
    }

    /// What the run waits for or is suspended by. A failure is among the warnings already.
    pub fn hold_up(&self) -> Option<&str> {
        let has_failed = matches!(self.status, Status::External(Standing::Failed(_)));
        self.status.message().filter(|_| !has_failed)
    }
}

/// The number of the [`best_round`], if that has a score.
pub fn best_judged(
    rounds: &[Arc<Round>],
    policy: Option<Policy>,
    direction: Direction,
) -> Option<u32> {
    let outcomes = rounds.iter().map(|round| round.outcome()).collect_vec();
    let threshold = policy.map_or(direction.unreachable(), |policy| policy.threshold);
    let best = &rounds[best_round(threshold, direction, &outcomes)?];
    best.score().map(|_| best.number)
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
