//! Gemini's `generateContent`. Each event of a stream is a small whole reply.

use serde_json::{Value, json};

use super::{Format, items, text, tool_call};
use crate::run::Turn;
use crate::text::format::as_text;

pub(super) const FORMAT: Format = Format {
    endpoints: &[":generateContent", ":streamGenerateContent"],
    list: "contents",
    prompt,
    chunk,
};

/// The API takes each name in camel case or in snake case.
fn either<'a>(value: &'a Value, camel: &str, snake: &str) -> Option<&'a Value> {
    value.get(camel).or(value.get(snake))
}

fn prompt(body: &Value) -> Vec<Turn> {
    let system = either(body, "systemInstruction", "system_instruction");
    let system = system.into_iter().map(|content| ("system", content));
    let contents = items(&body["contents"]).map(|content| match text(&content["role"]) {
        "model" => ("assistant", content),
        _ => ("user", content),
    });
    let mut turns = Vec::new();
    for (role, content) in system.chain(contents) {
        let mut said = Turn::new(role, words(content, false));
        for part in items(&content["parts"]) {
            if let Some(call) = either(part, "functionCall", "function_call") {
                let call = tool_call(&call["id"], &call["name"], &call["args"]);
                said.tool_calls.push(call);
            } else if let Some(result) = either(part, "functionResponse", "function_response") {
                turns.push(Turn {
                    tool_call_id: result["id"].as_str().map(String::from),
                    ..Turn::new("tool", as_text(&result["response"]))
                });
            }
        }
        turns.extend((!said.is_empty()).then_some(said));
    }
    turns
}

/// The text of the parts that are thoughts, or of those that are not.
fn words(content: &Value, are_thoughts: bool) -> String {
    let parts = items(&content["parts"]).filter(|part| (part["thought"] == true) == are_thoughts);
    let texts: Vec<_> = parts.filter_map(|part| part["text"].as_str()).collect();
    // The parts of a prompt are separate texts, and those of a reply are pieces of one.
    texts.join(if content["role"] == "model" { "" } else { "\n" })
}

fn chunk(event: Value) -> Value {
    let (candidate, counts) = (&event["candidates"][0], &event["usageMetadata"]);
    let content = &candidate["content"];
    let calls = items(&content["parts"]).filter_map(|part| part.get("functionCall"));
    let calls = calls.map(|call| {
        let function = json!({ "name": call["name"], "arguments": call["args"].to_string() });
        json!({ "id": call["id"], "function": function })
    });
    let delta = json!({
        "content": words(content, false),
        "reasoning_content": words(content, true),
        "tool_calls": Value::from_iter(calls),
    });
    let reason = match event["promptFeedback"]["blockReason"].as_str() {
        Some(why) => json!(format!("content_filter: {why}")),
        None => candidate["finishReason"].clone(),
    };
    let sum = |names: [&str; 2]| {
        let given = names.into_iter().filter_map(|name| counts[name].as_u64());
        given.reduce(u64::saturating_add)
    };
    let usage = sum(["promptTokenCount", "toolUsePromptTokenCount"]).map(|input| {
        json!({
            "prompt_tokens": input,
            "completion_tokens": sum(["candidatesTokenCount", "thoughtsTokenCount"]),
            "cached_tokens": counts["cachedContentTokenCount"],
        })
    });
    json!({ "choices": [{ "delta": delta, "finish_reason": reason }], "usage": usage })
}
