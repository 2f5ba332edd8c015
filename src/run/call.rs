//! One request to the outside and its reply, as the journal keeps it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ExchangeCache, Messages, Usage};

/// Where in a run a call was made. A built-in step's lanes follow input order, never arrival
/// order. An external program's `number` is the order of asking, and its `lane` that of the replies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    pub round: u32,
    pub step: String,
    pub lane: u32,
    pub number: u32,
}

impl Place {
    fn is_unknown(&self) -> bool {
        self.step.is_empty()
    }
}

/// Only `wire` looks inside the request and the reply; the rest reads [`Call::exchange`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// An external program's call gets its place when the run is read.
    #[serde(flatten, skip_serializing_if = "Place::is_unknown")]
    pub place: Place,
    /// When the request was made. Only an external program's calls are placed by it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Timestamp>,
    pub kind: CallKind,
    /// What the call was for, such as a query or the title of a section.
    pub label: String,
    /// The part that an external program's call plays in its loop, such as `judge`, once that has
    /// been inferred.
    #[serde(skip)]
    pub role: Option<&'static str>,
    /// The engine's hash of the kind and the request.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hash: String,
    pub request: Arc<Value>,
    /// The request as the program made it, where a person edited it before it went out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_from: Option<Arc<Value>>,
    /// The messages of an external program's request, which are taken out of it on reading.
    /// [`Call::whole`] puts them back.
    #[serde(skip)]
    pub messages: Messages,
    /// Null where no reply came.
    pub reply: Arc<Value>,
    pub failure: Option<Failure>,
    /// The engine's hash of the reply, the failure and the usage.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reply_hash: String,
    /// Whether an earlier run made the call, so that it cost this one nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
    #[serde(default)]
    pub attempts: Vec<Attempt>,
    pub usage: Usage,
    pub ms: u64,
    #[serde(skip)]
    pub cache: ExchangeCache,
}

impl Call {
    /// What the call cost this run.
    pub fn spent(&self) -> Usage {
        match self.inherited {
            true => Usage::default(),
            false => self.usage,
        }
    }

    pub fn is_edited(&self) -> bool {
        self.edited_from.is_some()
    }

    pub fn is_outage(&self) -> bool {
        (self.failure.as_ref()).is_some_and(|failure| failure.fault == FailureKind::Outage)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum CallKind {
    #[default]
    Model,
    Embedding,
    Extractive,
    Search,
    Page,
    Folder,
    /// A read in the working folder.
    File,
    Command,
    /// An approval or a signal.
    Person,
    SubLoop,
}

impl CallKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One try at sending a request to a server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub ms: u64,
    pub error: Option<String>,
    /// What was done about the error: a wait, or a change to the request.
    pub remedy: Option<String>,
    /// The part of the reply that came before the error. It was paid for, and is never used.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub partial: String,
}

/// Why a call has no usable reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub fault: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn new(fault: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { fault, message }
    }
}

/// What a failure means for the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The server serves no request for now.
    Outage,
    /// A shorter request may succeed.
    TooLong,
    /// This request leads nowhere; others may.
    Refused,
}

/// One turn of a prompt that a built-in loop sends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Speaker,
    pub content: String,
    /// The fields that hand the model's reasoning back, in its server's spelling.
    #[serde(flatten)]
    pub reasoning: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<Value>,
    /// The tool call that this message answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
    Tool,
}

impl Message {
    pub fn new(role: Speaker, content: impl Into<String>) -> Self {
        Self {
            role,
            content: content.into(),
            reasoning: Map::new(),
            tool_calls: Vec::new(),
            tool_call_id: None,
        }
    }
}
