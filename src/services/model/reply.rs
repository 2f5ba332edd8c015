//! A chat reply, read leniently: servers leave out fields and invent values.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::run::Usage;
use crate::text::estimate_tokens;

/// Counts, and counts of their parts.
const USAGE_DEPTH: usize = 3;
/// Gateways pass on the finish reasons of the models behind them.
const CUT_OFF: [&str; 5] = [
    "length",
    "max_tokens",
    "model_length",
    "content_filter",
    "insufficient_system_resource",
];

/// The chunks of a stream put together, with nothing interpreted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Completion {
    pub content: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<String>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub usage: Value,
    /// Why the model declined, in place of any content.
    #[serde(skip)]
    pub refusal: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which may be no JSON.
    pub arguments: String,
    /// What the pieces of a stream know it by.
    #[serde(skip)]
    index: Option<u64>,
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

impl Completion {
    /// Returns the text that `piece` brought. Some servers number every call 0, and some none.
    fn absorb_tool_call(&mut self, piece: &Value) -> String {
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            parsed => parsed.to_string(),
        };
        let (index, id, function) = (
            piece["index"].as_u64(),
            text(&piece["id"]),
            &piece["function"],
        );
        let (name, arguments) = (text(&function["name"]), text(&function["arguments"]));
        let goes_on = |own: &&mut ToolCall| {
            own.index == index
                && if id.is_empty() {
                    name.is_empty() || own.name.is_empty()
                } else {
                    own.id == id
                }
        };
        let brought = format!("{name}{arguments}");
        match self.tool_calls.iter_mut().rfind(goes_on) {
            Some(own) if own.name.is_empty() => {
                (own.name, own.arguments) = (name, own.arguments.clone() + &arguments)
            }
            Some(own) => own.arguments += &arguments,
            None => self.tool_calls.push(ToolCall {
                id,
                name,
                arguments,
                index,
            }),
        }
        brought
    }

    /// Adds a chunk, or a whole reply that was not streamed. Returns the text that it brought.
    pub fn absorb(&mut self, chunk: &Value) -> String {
        let choice = &chunk["choices"][0];
        let is_whole = choice["message"].is_object() && !choice["delta"].is_object();
        let part = &choice[if is_whole { "message" } else { "delta" }];
        let content = match &part["content"] {
            Value::Array(parts) => parts
                .iter()
                .filter_map(|part| part["text"].as_str())
                .collect(),
            text => text.as_str().unwrap_or_default().to_owned(),
        };
        let reasoning = part["reasoning_content"]
            .as_str()
            .filter(|text| !text.is_empty())
            .or(part["reasoning"].as_str());
        self.content += &content;
        self.refusal += part["refusal"].as_str().unwrap_or_default();
        self.reasoning += reasoning.unwrap_or_default();
        match choice["finish_reason"].as_str() {
            // Some servers put an empty reason in every chunk.
            Some("") if self.finish_reason.is_some() => {}
            Some(reason) => self.finish_reason = Some(reason.to_owned()),
            None if is_whole => self.finish_reason = Some(String::new()),
            None => {}
        }
        if chunk["usage"].is_object() {
            self.usage = shallow(&chunk["usage"], USAGE_DEPTH);
        }
        let pieces = part["tool_calls"].as_array().into_iter().flatten();
        let calls: String = pieces.map(|piece| self.absorb_tool_call(piece)).collect();
        reasoning.unwrap_or_default().to_owned() + &content + &calls
    }

    pub(super) fn bytes(&self) -> u64 {
        self.texts().map(|text| text.len() as u64).sum::<u64>()
            + self.refusal.len() as u64
            + self.tool_calls.len() as u64
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        let calls = (self.tool_calls.iter()).flat_map(|call| [&call.name, &call.arguments]);
        [&self.content, &self.reasoning].into_iter().chain(calls)
    }

    /// The server's counts, with estimates for those that it left out or set to zero.
    pub fn usage(&self, estimated_input: u64) -> Usage {
        let (input, output) = (
            self.counted("prompt_tokens"),
            self.counted("completion_tokens"),
        );
        let estimated_output = self.texts().map(|text| estimate_tokens(text)).sum();
        Usage {
            input: input.unwrap_or(estimated_input),
            output: output.unwrap_or(estimated_output),
            estimated: input.is_none() || (output.is_none() && estimated_output > 0),
            cost: None,
        }
    }

    /// One of the server's own counts.
    pub fn counted(&self, name: &str) -> Option<u64> {
        self.usage[name].as_u64().filter(|tokens| *tokens > 0)
    }

    /// An empty finish reason counts only if the stream also came to its proper end.
    pub(super) fn is_whole(&self, has_ended_well: bool) -> bool {
        match self.finish_reason.as_deref() {
            None | Some("error" | "abort" | "insufficient_system_resource") => false,
            Some("") => has_ended_well,
            Some(_) => true,
        }
    }

    pub fn is_cut_off(&self) -> bool {
        (self.finish_reason.as_deref())
            .is_some_and(|reason| CUT_OFF.contains(&reason.to_lowercase().as_str()))
    }
}

fn shallow(value: &Value, depth: usize) -> Value {
    match value {
        Value::Object(fields) if depth > 0 => (fields.iter())
            .map(|(name, own)| (name.clone(), shallow(own, depth - 1)))
            .collect(),
        Value::Object(_) | Value::Array(_) => Value::Null,
        plain => plain.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(chunks: &[Value]) -> Completion {
        let mut completion = Completion::default();
        chunks
            .iter()
            .for_each(|chunk| drop(completion.absorb(chunk)));
        completion
    }

    #[test]
    fn a_stream_is_put_together() {
        let completion = read(&[
            json!({ "choices": [{ "delta": { "content": null, "reasoning": "hm" } }] }),
            json!({ "choices": [{ "delta": { "content": "Ti" } }], "usage": null }),
            json!({ "choices": [{ "delta": { "content": "des" }, "finish_reason": "eos" }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": 9, "completion_tokens": 2 } }),
        ]);
        assert_eq!(
            (&*completion.content, &*completion.reasoning),
            ("Tides", "hm")
        );
        assert_eq!(
            completion.usage(100),
            Usage {
                input: 9,
                output: 2,
                ..Usage::default()
            }
        );
        assert!(!completion.is_cut_off());
    }

    #[test]
    fn a_reply_is_cut_off_whatever_its_server_calls_that() {
        for reason in ["length", "max_tokens", "MAX_TOKENS", "model_length"] {
            let chunk =
                json!({ "choices": [{ "delta": { "content": "Ti" }, "finish_reason": reason }] });
            assert!(read(&[chunk]).is_cut_off(), "{reason}");
        }
    }

    #[test]
    fn tool_calls_are_put_together_however_they_are_numbered() {
        let piece = |index: Value, id: Value, name: Value, arguments: Value| {
            let call = json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments } });
            json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })
        };
        for pieces in [
            json!([
                [0, "a", "f", "{"],
                [1, "b", "g", "{}"],
                [0, null, null, "}"]
            ]),
            json!([[0, "a", "f", {}], [0, "b", "g", {}]]),
            json!([[null, null, "f", "{}"], [null, null, "g", "{}"]]),
            json!([
                [0, "a", "f", "{"],
                [0, "a", "f", "}"],
                [1, "b", "g", "{"],
                [1, "", "", "}"]
            ]),
        ] {
            let chunks = pieces.as_array().unwrap().iter();
            let chunks = Vec::from_iter(chunks.map(|own| {
                piece(
                    own[0].clone(),
                    own[1].clone(),
                    own[2].clone(),
                    own[3].clone(),
                )
            }));
            let calls = read(&chunks).tool_calls.into_iter();
            assert_eq!(
                Vec::from_iter(calls.map(|own| own.name + &own.arguments)),
                ["f{}", "g{}"],
                "{pieces}"
            );
        }
    }

    #[test]
    fn a_stream_that_breaks_is_not_whole_whatever_its_chunks_said() {
        for reason in ["", "error"] {
            let chunk =
                json!({ "choices": [{ "delta": { "content": "Ti" }, "finish_reason": reason }] });
            assert!(!read(&[chunk]).is_whole(false));
        }
    }

    #[test]
    fn missing_or_zero_counts_are_estimated_and_marked() {
        for (usage, input) in [
            (Value::Null, 100),
            (json!({ "prompt_tokens": 9 }), 9),
            (json!({ "prompt_tokens": 0, "completion_tokens": 0 }), 100),
        ] {
            let reply =
                json!({ "choices": [{ "message": { "content": "12345678" } }], "usage": usage });
            assert_eq!(read(&[reply]).usage(100), Usage::estimate(input, 2));
        }
    }
}
