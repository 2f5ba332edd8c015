//! What every source is read into: states in order, before any field has a meaning.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use itertools::Itertools;
use jiff::Timestamp;

use crate::run::{Call, Standing, State};
pub use crate::store::Cause;

/// One execution, or several that are yet to be told apart.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The name that tells it from the other traces of its source; empty where there are none.
    pub key: String,
    pub frames: Vec<Frame>,
    /// Whether each frame holds only what happened at that moment, not the whole state.
    pub is_events: bool,
    /// How its file lays the rounds out, as in "a round for each row"; empty where it has no file.
    pub layout: String,
    pub branch: Option<Branch>,
    pub standing: Standing,
    /// Labelled lines about where it came from.
    pub details: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

/// The point at which a fork leaves the trace whose key is `parent`.
#[derive(Clone, Debug)]
pub struct Branch {
    pub parent: String,
    /// The index of the first frame that is not the parent's.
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
    /// The calls that led to it, where the program ran behind the proxy.
    pub calls: Vec<Arc<Call>>,
    /// The model's replies to those calls, as fields that can be mapped beside those of the state.
    pub replies: State,
    /// Whether a round ends here. Known for a stepped node, whose round is then in `file`, and for
    /// a step that was inferred from calls.
    pub closes_round: Option<bool>,
}

/// What a file's name and metadata say about its contents.
#[derive(Clone, Debug, PartialEq)]
pub struct FileFacts {
    pub path: PathBuf,
    pub modified: SystemTime,
    pub length: u64,
    /// The number after a word for "round" in the name or, in a series of single states, any.
    pub round: Option<u32>,
    pub score: Option<f64>,
}

impl Trace {
    pub fn new(key: &str, frames: Vec<Frame>) -> Self {
        Self {
            key: key.to_owned(),
            frames,
            ..Self::default()
        }
    }

    /// Whether it was made by stepping, so that its frames say where its rounds are.
    pub fn is_stepped(&self) -> bool {
        matches!(&self.frames[..], [first, ..] if first.closes_round.is_some())
    }

    pub fn last_state(&self) -> State {
        (self.frames.last()).map_or_else(State::default, |frame| frame.state.clone())
    }

    /// Adds a frame for a node that has not returned, and so has left the state as it was.
    pub fn push_unreturned(&mut self, node: String, cause: Cause) {
        self.frames.push(Frame {
            cause,
            node: Some(node),
            ..Frame::of(self.last_state())
        });
    }

    /// Puts `name` in front of its key and its parent's.
    pub fn nest_under(&mut self, name: &str) {
        let parent = self.branch.as_mut().map(|branch| &mut branch.parent);
        for key in [&mut self.key].into_iter().chain(parent) {
            *key = key_below(name, key);
        }
    }
}

pub fn key_below(key: &str, part: &str) -> String {
    [key, part].iter().filter(|key| !key.is_empty()).join("/")
}

impl Frame {
    pub fn of(state: impl Into<State>) -> Self {
        Self {
            state: state.into(),
            ..Self::default()
        }
    }

    /// Whether it has the very state and calls of `other`, and says the same of them. Its file may
    /// have grown.
    pub fn is_same(&self, other: &Self) -> bool {
        let Self {
            state,
            cause,
            node,
            writes,
            at,
            file,
            note,
            calls,
            replies,
            closes_round,
        } = self;
        let files =
            [file, &other.file].map(|it| it.as_ref().map(|it| (&it.path, it.round, it.score)));
        state.address() == other.state.address()
            && (cause, node, writes, at) == (&other.cause, &other.node, &other.writes, &other.at)
            && (note, replies, closes_round) == (&other.note, &other.replies, &other.closes_round)
            && files[0] == files[1]
            && (calls.iter().map(Arc::as_ptr)).eq(other.calls.iter().map(Arc::as_ptr))
    }

    /// The round that the name of its file gives.
    pub fn file_round(&self) -> Option<u32> {
        self.file.as_ref()?.round
    }

    /// Whether its node wrote the field `key`, and did not just return the whole state.
    pub fn singles_out(&self, key: &str) -> bool {
        let writes = self.writes.as_deref().unwrap_or_default();
        writes.iter().any(|name| name == key) && writes.len() != self.state.names().count()
    }

    /// Whether its state is the outcome of some work.
    pub fn is_result(&self) -> bool {
        matches!(self.cause, Cause::Step | Cause::Edit | Cause::Unsaved)
    }
}
