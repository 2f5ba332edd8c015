//! One request to the outside and its reply, as the journal keeps it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Usage;

/// Where in a run a call was made. Lanes follow input order, never arrival order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub round: u32,
    pub step: String,
    pub lane: u32,
    pub number: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    #[serde(flatten)]
    pub place: Place,
    pub kind: CallKind,
    /// What the call was for, such as a query or the title of a section.
    pub label: String,
    /// Of the kind and the request, with sorted keys.
    pub hash: String,
    pub request: Value,
    /// Null where the call failed.
    pub reply: Value,
    pub failure: Option<Failure>,
    /// Of the reply, the failure and the usage, so that any change to them shows.
    pub reply_hash: String,
    /// It was made by an earlier run, and cost this one nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
    pub attempts: Vec<Attempt>,
    pub usage: Usage,
    pub ms: u64,
}

impl Call {
    pub fn spent(&self) -> Usage {
        if self.inherited {
            Usage::default()
        } else {
            self.usage
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Model,
    Embedding,
    Extractive,
    Search,
    Page,
    Folder,
    /// Reads in the working folder.
    File,
    Command,
    /// An approval or a signal.
    Person,
    /// A whole run of its own.
    SubLoop,
}

impl CallKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Embedding => "embedding",
            Self::Extractive => "extractive",
            Self::Search => "search",
            Self::Page => "page",
            Self::Folder => "folder",
            Self::File => "file",
            Self::Command => "command",
            Self::Person => "person",
            Self::SubLoop => "sub-loop",
        }
    }
}

/// One try at sending a request to a server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub ms: u64,
    pub error: Option<String>,
    /// What was done about the error: a wait, or a change to the request.
    pub remedy: Option<String>,
    /// What had come of the reply when it failed. It was paid for, and is never used.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub partial: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub fault: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn new(fault: FailureKind, message: impl Into<String>) -> Self {
        Self {
            fault,
            message: message.into(),
        }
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

/// One turn of a prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Speaker,
    pub content: String,
    /// The fields that hand the model's reasoning back, in its server's spelling.
    #[serde(flatten)]
    pub reasoning: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<Value>,
    /// The call that it is the result of.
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
