//! A model's reply, put together.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Finish;
use super::usage::Counts;
use crate::run::{ToolCall, Usage};
use crate::text::estimate_tokens;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Completion {
    pub content: String,
    #[serde(flatten)]
    pub reasoning: Reasoning,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// Empty where the reply came to an end and named no reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<String>,
    /// The token counts as the server gave them.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub usage: Value,
    /// Why the model declined, in place of any content.
    #[serde(skip)]
    pub refusal: String,
}

/// What a model thought before it replied. Its server wants this back with the turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reasoning {
    #[serde(rename = "reasoning", skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The field that held the text, unless that was `reasoning_content`.
    #[serde(rename = "reasoning_field", skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Fields with signatures or encrypted thoughts, which only the server can read.
    #[serde(rename = "reasoning_state", skip_serializing_if = "Map::is_empty")]
    pub state: Map<String, Value>,
}

impl Reasoning {
    /// The fields of an assistant's message that hand it back, spelt as they came.
    pub fn fields(&self) -> Map<String, Value> {
        let name = self.field.as_deref().unwrap_or("reasoning_content");
        let text = (!self.text.is_empty()).then(|| (name.to_owned(), self.text.as_str().into()));
        text.into_iter().chain(self.state.clone()).collect()
    }
}

impl Completion {
    /// The server's counts, with estimates for those that it left out.
    pub fn usage(&self, estimated_input: u64) -> Usage {
        let counts = Counts::of(&self.usage);
        let calls = (self.tool_calls.iter()).flat_map(|call| [&call.name, &call.arguments]);
        let texts = calls.chain([&self.content, &self.reasoning.text]);
        let estimated_output = texts.map(|text| estimate_tokens(text)).sum();
        Usage {
            input: counts.input.unwrap_or(estimated_input),
            output: counts.output.unwrap_or(estimated_output),
            cached: counts.cached,
            estimated: counts.input.is_none() || (counts.output.is_none() && estimated_output > 0),
            cost: None,
        }
    }

    /// The tokens of the prompt, if the server counted them.
    pub fn counted_input(&self) -> Option<u64> {
        Counts::of(&self.usage).input
    }

    /// How the reply ended. An empty finish reason counts only if the stream ended well.
    pub fn finish(&self, has_ended_well: bool) -> Finish {
        match self.finish_reason.as_deref() {
            Some("") if has_ended_well => Finish::Whole,
            reason => Finish::of(reason.unwrap_or_default()),
        }
    }

    pub fn is_cut_off(&self) -> bool {
        self.finish(true) == Finish::CutOff
    }
}
