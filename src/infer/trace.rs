//! What every source is read into: states in order, before any field has a meaning.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use jiff::Timestamp;
use serde_json::Value;

use crate::run::{Call, Standing, State};
pub use crate::store::Cause;

/// One execution, or several that are yet to be told apart.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// Tells it from the others of its source; empty where there are none.
    pub key: String,
    pub frames: Vec<Frame>,
    /// Each frame holds only what happened at that moment, not the whole state.
    pub is_events: bool,
    pub branch: Option<Branch>,
    pub standing: Standing,
    /// Labelled lines about where it came from.
    pub details: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

/// Where a trace leaves the one with `parent` for its key.
#[derive(Clone, Debug)]
pub struct Branch {
    pub parent: String,
    /// The index of its first own frame.
    pub at: usize,
}

/// The state at one moment.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub state: State,
    pub cause: Cause,
    /// The node that led to it.
    pub node: Option<String>,
    /// The fields that the node wrote, which may be more than it changed.
    pub writes: Option<Vec<String>>,
    pub at: Option<Timestamp>,
    pub file: Option<Arc<FileFacts>>,
    pub note: String,
    /// Those that led to it, where the program ran behind the proxy.
    pub calls: Vec<Arc<Call>>,
    /// What the model said in them, as fields that can be mapped beside those of the state.
    pub replies: State,
    /// Known for a node that was stepped; its round is then in `file`.
    pub closes_round: Option<bool>,
}

/// What a file says about its contents from the outside.
#[derive(Clone, Debug, PartialEq)]
pub struct FileFacts {
    pub path: PathBuf,
    pub modified: SystemTime,
    pub length: u64,
    /// From a word for "round" in its name or, in a series of single states, from any number.
    pub round: Option<u32>,
    pub score: Option<f64>,
}

impl Trace {
    /// Whether it was made by stepping, so that its frames say where its rounds are.
    pub fn is_stepped(&self) -> bool {
        self.frames
            .first()
            .is_some_and(|frame| frame.closes_round.is_some())
    }

    /// Makes its key, and its parent's, those of a part of `name`.
    pub fn nest_under(&mut self, name: &str) {
        let parent = self.branch.as_mut().map(|branch| &mut branch.parent);
        for key in [&mut self.key].into_iter().chain(parent) {
            *key = key_below(name, key);
        }
    }
}

pub fn key_below(key: &str, part: &str) -> String {
    Vec::from_iter([key, part].into_iter().filter(|own| !own.is_empty())).join("/")
}

impl Frame {
    pub fn of(state: Value) -> Self {
        Self {
            state: state.into(),
            ..Self::default()
        }
    }

    /// Whether its node wrote the field `key`, and did not just return the whole state.
    pub fn singles_out(&self, key: &str) -> bool {
        let all = self.state.names().count();
        self.writes
            .as_ref()
            .is_some_and(|own| own.len() != all && own.iter().any(|own| own == key))
    }

    /// Whether its state is the outcome of some work.
    pub fn is_result(&self) -> bool {
        matches!(self.cause, Cause::Step | Cause::Edit | Cause::Unsaved)
    }
}
