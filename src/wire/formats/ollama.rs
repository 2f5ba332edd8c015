//! Ollama's own API. A stream is lines of JSON, and a whole reply is like its last line.

use serde_json::{Value, json};

use super::{Format, openai_chat, turn};
use crate::run::Turn;

pub(super) const FORMAT: Format = Format {
    endpoints: &["/api/chat", "/api/generate"],
    list: "messages",
    prompt,
    chunk,
};

fn prompt(body: &Value) -> Vec<Turn> {
    let system = body.get("system").map(|system| turn("system", system));
    let rest = (openai_chat::FORMAT.prompt)(body);
    system.into_iter().chain(rest).collect()
}

fn chunk(line: Value) -> Value {
    // `/api/generate` has no message around its texts.
    let message = line.get("message").unwrap_or(&line);
    let delta = json!({
        "content": message.get("content").or(line.get("response")),
        "reasoning_content": message["thinking"],
        "tool_calls": message["tool_calls"],
    });
    if line["done"] != true {
        return json!({ "choices": [{ "delta": delta }] });
    }
    let reason = line["done_reason"].as_str().unwrap_or("stop");
    json!({
        "choices": [{ "delta": delta, "finish_reason": reason }],
        "usage": { "prompt_tokens": line["prompt_eval_count"], "completion_tokens": line["eval_count"] },
    })
}
