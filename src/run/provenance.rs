//! Where a run came from, and so what can be done with it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Provenance {
    /// The engine ran it.
    BuiltIn,
    /// `loopscope record` ran a program.
    Recorded(Code),
    /// A replay stepped a user's code.
    Stepped(Code),
    /// A fork that holds new scores for its parent's reports.
    JudgedAgain,
    /// An external program saved it, and loopscope only reads it.
    #[default]
    Read,
}

/// The user's code that made a journal.
#[derive(Clone, Debug, PartialEq)]
pub struct Code {
    /// The command, or the flags that name the code. It is shown, and never run from here.
    pub command: String,
    pub journal_folder: PathBuf,
    pub conditions: Conditions,
}

/// What it takes to run code again as it was run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// The seed of the random numbers of Python and Node.
    pub seed: u32,
    /// Decides the order of Python's sets; 0 where a recording has none.
    pub hash_seed: u32,
    /// The names of the variables that held a server's address or a key.
    pub variables: Vec<String>,
}

impl Provenance {
    /// Whether the engine can verify and resume the run, and take new settings for it.
    pub fn is_built_in(&self) -> bool {
        *self == Self::BuiltIn
    }

    /// Whether the rounds were inferred from saved states, whose fields `--map` can name and from
    /// which the user's code can be stepped.
    pub fn is_external(&self) -> bool {
        matches!(self, Self::Recorded(_) | Self::Stepped(_) | Self::Read)
    }

    /// The code that ran behind the proxy, if the run has calls that can answer it again.
    pub fn code(&self) -> Option<&Code> {
        match self {
            Self::Recorded(code) | Self::Stepped(code) => Some(code),
            _ => None,
        }
    }
}

/// The run that a fork was made from, and the fork's first step; or the run and the step that
/// started a sub-loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub id: String,
    pub round: u32,
    pub step: String,
    /// The changes in words, such as `stop.threshold = 80`. The journal has them in full.
    pub changes: Vec<String>,
    /// What a sub-loop was given to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
}

impl Parent {
    pub fn of_fork(id: &str, round: u32, step: &str, changes: Vec<String>) -> Self {
        Self {
            id: id.to_owned(),
            round,
            step: step.to_owned(),
            changes,
            task: None,
        }
    }

    pub fn is_fork(&self) -> bool {
        self.task.is_none()
    }
}

impl fmt::Display for Parent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(task) = &self.task {
            return write!(f, "sub-loop: {task}");
        }
        write!(f, "forked at round {}", self.round)?;
        if self.step != super::Step::UNNAMED {
            write!(f, ", {}", self.step)?;
        }
        if !self.changes.is_empty() {
            write!(f, ": {}", self.changes.join("; "))?;
        }
        Ok(())
    }
}
