//! OpenAI's chat completions, which most servers speak, with its embeddings and list of models.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Format, items, text, tool_call, turn};
use crate::run::Turn;
use crate::wire::usage::Counts;

pub(super) const FORMAT: Format = Format {
    endpoints: &["/completions"],
    list: "messages",
    prompt,
    chunk: |chunk| chunk,
};

/// The older completions have a `prompt` in place of messages.
fn prompt(body: &Value) -> Vec<Turn> {
    let plain = body.get("prompt").map(|prompt| turn("user", prompt));
    items(&body["messages"]).map(message).chain(plain).collect()
}

fn message(message: &Value) -> Turn {
    let tool_calls = items(&message["tool_calls"]).map(|call| {
        let function = &call["function"];
        tool_call(&call["id"], &function["name"], &function["arguments"])
    });
    Turn {
        tool_calls: tool_calls.collect(),
        tool_call_id: message["tool_call_id"].as_str().map(String::from),
        ..turn(text(&message["role"]), &message["content"])
    }
}

/// Takes the messages out of a request, as lines to read. A message that is more than text is
/// given whole, so that any change to it shows.
pub fn split_prompt(mut request: Value) -> (String, Value) {
    let messages = request
        .as_object_mut()
        .and_then(|fields| fields.shift_remove("messages"));
    let line = |message: &Value| match (message["content"].as_str(), message.as_object()) {
        (Some(text), Some(fields)) if fields.len() <= 2 => format!("{text}\n"),
        _ => format!("{message:#}\n"),
    };
    (
        items(&messages.unwrap_or_default()).map(line).collect(),
        request,
    )
}

pub fn embedding_request(model: &str, input: &str) -> Value {
    json!({ "model": model, "input": input })
}

/// The vector, and the tokens of its input if the server counted them.
pub fn embedding(reply: &Value) -> Option<(Vec<f32>, Option<u64>)> {
    let vector = Vec::deserialize(&reply["data"][0]["embedding"]).ok()?;
    Some((vector, Counts::of(&reply["usage"]).input))
}

pub fn model_names(list: &Value) -> Vec<&str> {
    (items(&list["data"]).filter_map(|model| model["id"].as_str())).collect()
}
