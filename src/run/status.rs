//! How a run stands.

use serde::{Deserialize, Serialize};

use super::{Parent, StopReason};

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
    /// An external program runs it, or ran it, by a policy that is not known.
    #[serde(skip)]
    External(Standing),
}

/// What the files of an external program say about its run.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Standing {
    #[default]
    Unknown,
    /// The run is at these nodes, or was stopped before them.
    Before(String),
    /// The run waits for a person, and asks this.
    Waiting(String),
    Failed(String),
    Ended,
}

impl Status {
    /// The name in JSON output; absent where the status is not known.
    pub fn name(&self) -> Option<&'static str> {
        match self {
            Self::Running => Some("running"),
            Self::Interrupted | Self::External(Standing::Failed(_)) => Some("interrupted"),
            Self::Suspended(_) | Self::External(Standing::Waiting(_)) => Some("suspended"),
            Self::Finished { .. } | Self::External(Standing::Ended) => Some("finished"),
            Self::Unknown | Self::External(_) => None,
        }
    }

    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::Suspended(suspension) => Some(suspension.reason.name()),
            Self::Finished { reason, .. } => Some(reason.name()),
            Self::External(Standing::Waiting(_)) => Some("interrupt"),
            Self::External(Standing::Failed(_)) => Some("error"),
            _ => None,
        }
    }

    /// What holds the run up, in a sentence.
    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Suspended(suspension) => Some(&suspension.message),
            Self::External(Standing::Waiting(why) | Standing::Failed(why)) => Some(why),
            _ => None,
        }
    }

    pub fn is_accepted(&self) -> Option<bool> {
        match self {
            Self::Unknown | Self::External(_) => None,
            _ => Some(matches!(self, Self::Finished { accepted: true, .. })),
        }
    }

    /// Whether it is known not to have come to its end.
    pub fn is_cut_short(&self) -> bool {
        !matches!(
            self,
            Self::Finished { .. }
                | Self::Unknown
                | Self::External(Standing::Ended | Standing::Unknown)
        )
    }

    /// One or two words for a person.
    pub fn label(&self, parent: Option<&Parent>) -> &'static str {
        match self {
            // A fork runs only as far as it is asked to.
            Self::Interrupted if parent.is_some_and(Parent::is_fork) => "paused",
            Self::Finished { accepted: true, .. } => "accepted",
            Self::Finished { .. } => "not accepted",
            Self::Unknown => "lone snapshot",
            Self::External(Standing::Before(_)) => "unfinished",
            Self::External(Standing::Waiting(_)) => "paused",
            Self::External(Standing::Failed(_)) => "failed",
            _ => self.name().unwrap_or("imported"),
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
    /// The hash of the request that a person is to answer, so that no other gets that answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaits: Option<String>,
}

impl Suspension {
    pub fn at_breakpoint(hit: &str) -> Self {
        Self::new(
            SuspendReason::Breakpoint,
            format!("at the breakpoint {hit}"),
        )
    }

    pub fn new(reason: SuspendReason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            setting: None,
            awaits: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SuspendReason {
    Budget,
    /// A server is down, or refuses us.
    Outage,
    /// A step keeps getting replies that it cannot use.
    Failures,
    Breakpoint,
    /// A tool may run only if a person says so.
    Approval,
    /// A tool waits for an outside event.
    Signal,
}

impl SuspendReason {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What a person says to a run that waits for them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", content = "text", rename_all = "snake_case")]
pub enum Response {
    Approved,
    /// A refusal and its reason, which may be empty.
    Rejected(String),
    Signal(String),
}

impl Response {
    pub fn answers(&self) -> SuspendReason {
        match self {
            Self::Approved | Self::Rejected(_) => SuspendReason::Approval,
            Self::Signal(_) => SuspendReason::Signal,
        }
    }
}
