//! What was said in a call to a model, whatever the vendor's format.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Prompt;

/// Empty for a call that went to no model and was no search.
#[derive(Debug, Default)]
pub struct Exchange {
    pub model: Option<String>,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u64>,
    /// Whether the request's parameters, and not its words, ask for JSON.
    pub wants_json: bool,
    /// The schema that the reply, or the arguments of its tool call, were to follow.
    pub schema: Option<Value>,
    pub prompt: Prompt,
    /// Absent where the call failed.
    pub reply: Option<Turn>,
    pub reasoning: String,
    pub finish_reason: Option<String>,
    /// Whether the reply is known to have come to its proper end.
    pub is_whole: bool,
    pub search: Option<Search>,
}

/// An external program's call to a search service.
#[derive(Debug, PartialEq)]
pub struct Search {
    pub query: String,
    pub hits: Vec<SearchHit>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct SearchHit {
    pub url: String,
    pub title: String,
    pub text: String,
}

#[derive(Debug, Default, PartialEq)]
pub struct Turn {
    pub role: String,
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    /// The tool call that this turn answers.
    pub tool_call_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them, which may not be JSON.
    pub arguments: String,
    /// Gemini's signature of the thoughts behind the call.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub extra_content: Value,
}

impl Turn {
    pub fn new(role: &str, text: String) -> Self {
        Self {
            role: role.to_owned(),
            text,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.tool_calls.is_empty()
    }
}

impl ToolCall {
    pub fn new(name: &str, arguments: String) -> Self {
        Self {
            name: name.to_owned(),
            arguments,
            ..Self::default()
        }
    }
}

impl Exchange {
    pub fn prompt_text(&self) -> String {
        self.prompt.iter().map(|turn| &turn.text).join("\n")
    }

    /// The reply's text, or else the arguments of its tool call, where structured output often is.
    pub fn answer(&self) -> &str {
        let Some(reply) = &self.reply else { return "" };
        let tool_call = reply.tool_calls.first().filter(|_| reply.text.is_empty());
        tool_call.map_or(&reply.text, |call| &call.arguments)
    }
}

/// A call's exchange once it has been read. Copies of the call share it.
#[derive(Clone, Debug, Default)]
pub struct ExchangeCache(pub Arc<OnceLock<Exchange>>);

/// Reading a call does not make it another call.
impl PartialEq for ExchangeCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
