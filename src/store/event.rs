//! The lines of a journal.

use std::sync::Arc;

use jiff::Timestamp;
use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FORMAT, RoundSummary};
use crate::config::Settings;
use crate::run::{
    Budget, Call, Conditions, Decision, Evaluation, Gap, Parent, Step, StepStatus, Suspension,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The first line of a built-in run.
    Run {
        #[serde(flatten)]
        header: Header,
        settings: Arc<Settings>,
        state: Arc<Value>,
        /// The rounds before `state`, for a fork of a lone snapshot.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        earlier: Vec<RoundSummary>,
    },
    /// The first line of an external run.
    Program {
        #[serde(flatten)]
        header: Header,
        #[serde(flatten)]
        program: Program,
    },
    /// A call has ended.
    Call(Arc<Call>),

    /// The engine has finished a step.
    Step(Arc<StepRecord>),
    /// A person has changed the settings or the state.
    Changed(Arc<Amendment>),
    /// A parent's calls from the fork on, which its steps reuse where they ask the same.
    Spare { calls: Vec<Arc<Call>> },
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
    Resumed { round: u32, step: String },

    /// A copy of a state that the program saved, since it writes over its files when it next runs.
    State {
        #[serde(flatten)]
        facts: StateFacts,
        /// The changes since the last `state` event.
        changes: Patch,
    },
    /// The program has printed this.
    Output { text: String },
    /// A replayed program has left its recording. Other forks name their parent in the header.
    Forked(Parent),
    /// The program, or the judging, has ended.
    Ended(Ending),

    /// The calls and verdicts that follow judge the reports above again.
    Judging {
        judge: String,
        /// The hash of all that was asked, by which an interrupted judging is found again.
        #[serde(default)]
        question: String,
    },
    /// A report has been judged again.
    Verdict(Verdict),
}

impl Event {
    pub fn start(header: Header, settings: Arc<Settings>, state: Value) -> Self {
        Self::Run {
            header,
            settings,
            state: Arc::new(state),
            earlier: Vec::new(),
        }
    }

    /// A `state` event. With null for `before`, it fits whatever state came before it.
    pub fn state(facts: StateFacts, before: &Value, after: &Value) -> Self {
        let changes = json_patch::diff(before, after);
        Self::State { facts, changes }
    }
}

/// What never changes about a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub id: String,
    /// The revision of the built-in loop's steps; 0 for an external run.
    #[serde(default)]
    pub revision: u32,
    pub started: Timestamp,
    pub parent: Option<Parent>,
    /// What the checks before the run had to say.
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
}

impl Header {
    pub fn new(revision: u32) -> Self {
        Self {
            format: FORMAT,
            id: format!("{:016x}", fastrand::u64(..)),
            revision,
            started: Timestamp::now(),
            parent: None,
            warnings: Vec::new(),
            tags: Vec::new(),
        }
    }
}

/// A step that the engine has finished.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepRecord {
    pub round: u32,
    pub step: String,
    pub status: StepStatus,
    /// The hash of the state before the step.
    pub input_hash: String,
    pub ms: u64,
    pub tokens: u64,
    pub note: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Only the step that closes a round has a decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The step that follows, where that is not simply the next of the loop's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    pub changes: Patch,
}

impl StepRecord {
    /// The step as it is shown, without its calls.
    pub fn view(&self) -> Step {
        Step {
            name: self.step.clone(),
            status: Some(self.status),
            ms: Some(self.ms),
            note: self.note.clone(),
            warnings: self.warnings.clone(),
            ..Step::default()
        }
    }
}

/// What a person changed before a step. A replay applies it, and does not work it out again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub round: u32,
    pub step: String,
    /// All the settings, if any has changed.
    pub settings: Option<Arc<Settings>>,
    /// The changes to the state.
    pub changes: Patch,
}

/// How a user's code was run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Program {
    pub command: String,
    /// What the code talks to and may spend, as labelled lines.
    pub setup: Vec<(String, String)>,
    /// The roles of its fields, as for `--map`.
    pub map: Vec<String>,
    pub budget: Budget,
    /// Whether the journal was written a step at a time, so that each state follows its calls.
    pub is_stepped: bool,
    /// The goal of a fork's parent, in case no state has one.
    pub goal: Option<String>,
    pub conditions: Conditions,
}

impl StateFacts {
    /// The `source` of a graph's state that the hook took from memory.
    pub const GRAPH: &str = "the graph in memory";
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StateFacts {
    /// When the state was saved. The calls that had started by then led to it.
    pub at: Timestamp,
    /// The file, series or database that it was saved in.
    pub source: String,
    /// Which of the runs in that source it belongs to.
    pub trace: String,
    pub cause: Cause,
    pub node: Option<String>,
    pub writes: Option<Vec<String>>,
    pub is_event: bool,
    /// Whether it is the last state in full, where that was only worked out from an update.
    pub corrects: bool,
    /// The round, by the name of the file or by the cursor of a replay.
    pub round: Option<u32>,
    /// The score in the name of the file.
    pub score: Option<f64>,
    /// Whether the state ends a round, which is known for a step of a replay.
    pub closes_round: Option<bool>,
}

/// What led to a state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[default]
    Step,
    /// The loop was started with this state.
    Input,
    /// A person changed the state.
    Edit,
    /// The node raised this error, and the state is the one before it.
    Failure(String),
    /// The node has yet to return.
    Pending,
    /// Calls were made, and no state was saved after them.
    Unsaved,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Ending {
    /// The program exited. The code is absent if a signal ended it.
    Exit { code: Option<i32> },
    /// The run was suspended.
    Suspension(Suspension),
    /// A replay left its recording, as `text` says.
    Divergence { text: String },
}

impl Ending {
    pub const WELL: Self = Self::Exit { code: Some(0) };

    pub fn is_well(&self) -> bool {
        matches!(self, Self::Exit { code: Some(0) })
    }
}

/// A new evaluation of the report of `round`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub round: u32,
    /// Counts the verdicts from 1 where one report is judged many times.
    pub sample: Option<u32>,
    /// What the score is out of.
    pub scale: f64,
    pub evaluation: Evaluation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gaps: Option<Vec<Gap>>,
}
