//! One named stage of a round.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Call, State, Usage};

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub name: String,
    pub kind: StepKind,
    /// Absent while the step is unfinished.
    pub status: Option<StepStatus>,
    pub ms: Option<u64>,
    pub note: String,
    pub warnings: Vec<String>,
    pub calls: Vec<Arc<Call>>,
    /// The state after the step, unless the engine can work that out again.
    pub state: Option<State>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StepKind {
    /// A step of the loop, or a node of its graph.
    #[default]
    Named,
    /// All of a round that was saved in one piece.
    WholeRound,
    /// Calls that no saved state has followed.
    Unsaved,
    /// A person's change to the state.
    Edit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    #[default]
    Done,
    /// The step had nothing to work on.
    Skipped,
    /// None of its calls gave a usable reply.
    Failed,
}

impl Step {
    /// What is shown for a step that has no name, as its round is known only as a whole.
    pub const UNNAMED: &str = "snapshot";
    /// What is shown for calls that no saved state has followed.
    pub const UNSAVED: &str = "calls";

    /// The name without the number of a repeat: `act` for `act#3`.
    pub fn stem(name: &str) -> &str {
        match name.rsplit_once('#') {
            Some((stem, number)) if number.parse::<u32>().is_ok() => stem,
            _ => name,
        }
    }

    /// The name, if it is one that the loop has given.
    pub fn node(&self) -> Option<&str> {
        (self.kind == StepKind::Named).then_some(&self.name)
    }

    /// What this run spent on the step.
    pub fn usage(&self) -> Usage {
        self.calls.iter().map(|call| call.spent()).sum()
    }

    /// What the calls cost that a fork has from its parent.
    pub fn inherited(&self) -> Usage {
        let inherited = self.calls.iter().filter(|call| call.inherited);
        inherited.map(|call| call.usage).sum()
    }
}
