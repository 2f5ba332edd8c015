//! The lines of a journal.

use std::sync::Arc;

use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::RoundSummary;
use crate::config::Settings;
use crate::run::{Call, Decision, Parent, StepStatus, Suspension};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The first line.
    Run {
        #[serde(flatten)]
        header: Header,
        settings: Arc<Settings>,
        state: Arc<Value>,
        /// The rounds before `state`, for a fork of a lone snapshot.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        earlier: Vec<RoundSummary>,
    },
    Changed(Arc<Amendment>),
    Call(Arc<Call>),
    /// A parent's calls from the fork on, which its steps reuse where they ask the same.
    Spare {
        calls: Vec<Arc<Call>>,
    },
    Step(Arc<StepRecord>),
    /// The run stopped before finishing this step.
    Suspended {
        round: u32,
        step: String,
        /// How long the step had been going.
        ms: u64,
        #[serde(flatten)]
        suspension: Suspension,
    },
    /// The run goes on from this step.
    Resumed {
        round: u32,
        step: String,
    },
}

/// What a person changed before a step. A replay applies it, and does not work it out again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub round: u32,
    pub step: String,
    /// All of them, if any has changed.
    pub settings: Option<Arc<Settings>>,
    /// To the state.
    pub changes: Patch,
}

/// What never changes about a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub id: String,
    /// Of the loop's step logic.
    pub revision: u32,
    pub started: jiff::Timestamp,
    pub parent: Option<Parent>,
    /// What the checks before the run had to say.
    pub warnings: Vec<String>,
}

/// A finished step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepRecord {
    pub round: u32,
    pub step: String,
    pub status: StepStatus,
    /// Of the state before the step.
    pub input_hash: String,
    pub ms: u64,
    pub tokens: u64,
    pub note: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Only the step that closes a round has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The step that follows, where that is not simply the next of the loop's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    pub changes: Patch,
}
