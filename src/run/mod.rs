//! The one model of a run that every screen and command reads, and the arithmetic over it.
//!
//! Nothing here knows where a run came from. What a source lacks is `None`, never zero.

mod call;
mod evaluation;
mod policy;
mod round;
mod usage;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use call::{Attempt, Call, CallKind, Failure, Fault, Message, Place, Speaker};
pub use evaluation::{Dimension, Evaluation, Violation};
pub use policy::{Decision, Outcome, Policy, StopReason, best_round};
pub use round::{Coverage, Doc, Fate, Find, Gap, Query, QueryResult, Round, Step, StepStatus};
pub use usage::{Budget, Usage};

/// One execution of a loop towards a goal.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: String,
    pub name: String,
    pub path: PathBuf,
    pub goal: String,
    pub status: Status,
    pub parent: Option<Parent>,
    /// The round whose report is the result of the run so far.
    pub best_round: Option<u32>,
    /// The highest possible score.
    pub scale: Option<f64>,
    pub policy: Option<Policy>,
    pub budget: Budget,
    /// The models that do the work; empty where no model does.
    pub models: Vec<String>,
    /// What the run talks to and may spend, as labelled lines.
    pub setup: Vec<(String, String)>,
    /// The steps of a round, so that those still to come can be shown.
    pub step_names: Vec<String>,
    pub warnings: Vec<String>,
    /// In order. Only the last may be unfinished.
    pub rounds: Vec<Arc<Round>>,
}

impl Run {
    pub fn usage(&self) -> Usage {
        self.rounds.iter().map(|round| round.usage()).sum()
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

    pub fn round_before(&self, round: &Round) -> Option<&Round> {
        self.round(round.number.checked_sub(1)?)
    }
}

/// The run that a fork was made from, and the first step that it took on its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub id: String,
    pub round: u32,
    pub step: String,
    /// Such as `stop.threshold = 80`. The journal has them in full.
    pub changes: Vec<String>,
}

impl fmt::Display for Parent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "forked at round {}, {}", self.round, self.step)?;
        if self.changes.is_empty() {
            Ok(())
        } else {
            write!(f, ": {}", self.changes.join("; "))
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Status {
    /// A process holds the run's lock.
    Running,
    /// Its process quit or crashed before the end.
    #[default]
    Interrupted,
    Suspended(Suspension),
    Finished {
        reason: StopReason,
        accepted: bool,
    },
    /// Only one of its snapshots is at hand, and that does not say how it went on.
    Unknown,
}

impl Status {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Interrupted => "interrupted",
            Self::Suspended(_) => "suspended",
            Self::Finished { .. } => "finished",
            Self::Unknown => "unknown",
        }
    }

    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::Running | Self::Interrupted | Self::Unknown => None,
            Self::Suspended(suspension) => Some(suspension.reason.name()),
            Self::Finished { reason, .. } => Some(reason.name()),
        }
    }

    pub fn is_accepted(&self) -> bool {
        matches!(self, Self::Finished { accepted: true, .. })
    }

    /// One or two words for a person.
    pub fn label(&self, parent: Option<&Parent>) -> &'static str {
        match self {
            // A fork runs only as far as it is asked to.
            Self::Interrupted if parent.is_some() => "paused",
            Self::Finished { accepted: true, .. } => "accepted",
            Self::Finished { .. } => "not accepted",
            Self::Unknown => "lone snapshot",
            _ => self.name(),
        }
    }
}

/// Why a run cannot go on until someone acts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspension {
    pub reason: SuspendReason,
    /// The cause and the remedy.
    pub message: String,
    /// The limit to raise, for a spent budget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setting: Option<String>,
}

impl Suspension {
    pub fn new(reason: SuspendReason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            setting: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SuspendReason {
    Budget,
    /// A server is down, or refuses us.
    Outage,
    /// A step keeps getting replies that it cannot use.
    Failures,
    Breakpoint,
}

impl SuspendReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Budget => "budget",
            Self::Outage => "outage",
            Self::Failures => "failures",
            Self::Breakpoint => "breakpoint",
        }
    }
}
