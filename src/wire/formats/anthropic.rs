//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Format, items, text, tool_call, turn};
use crate::run::Turn;

pub(super) const FORMAT: Format = Format {
    endpoints: &["/messages"],
    list: "messages",
    prompt,
    chunk,
};

fn blocks<'a>(message: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&message["content"]).filter(move |block| block["type"] == kind)
}

fn prompt(body: &Value) -> Vec<Turn> {
    let mut turns = Vec::from_iter(body.get("system").map(|system| turn("system", system)));
    for message in items(&body["messages"]) {
        turns.extend(blocks(message, "tool_result").map(|result| Turn {
            tool_call_id: Some(text(&result["tool_use_id"]).to_owned()),
            ..turn("tool", &result["content"])
        }));
        let mut said = turn(text(&message["role"]), &message["content"]);
        for call in blocks(message, "tool_use") {
            said.tool_calls
                .push(tool_call(&call["id"], &call["name"], &call["input"]));
        }
        turns.extend((!said.is_empty()).then_some(said));
    }
    turns
}

fn chunk(event: Value) -> Value {
    let (delta, block) = (&event["delta"], &event["content_block"]);
    let call =
        |id: &Value, function| json!({ "index": event["index"], "id": id, "function": function });
    let choice = match text(&event["type"]) {
        "message" => {
            let calls = blocks(&event, "tool_use").map(|block| {
                let arguments = block["input"].to_string();
                call(
                    &block["id"],
                    json!({ "name": block["name"], "arguments": arguments }),
                )
            });
            let message =
                json!({ "content": event["content"], "tool_calls": Value::from_iter(calls) });
            json!({ "message": message, "finish_reason": event["stop_reason"] })
        }
        "message_start" => return json!({ "usage": event["message"]["usage"] }),
        "content_block_start" if block["type"] == "tool_use" => {
            json!({ "delta": { "tool_calls": [call(&block["id"], json!({ "name": block["name"] }))] } })
        }
        "content_block_delta" if delta["type"] == "input_json_delta" => {
            let function = json!({ "arguments": delta["partial_json"] });
            json!({ "delta": { "tool_calls": [call(&Value::Null, function)] } })
        }
        _ => json!({
            "delta": { "content": delta["text"], "reasoning_content": delta["thinking"] },
            "finish_reason": delta["stop_reason"],
        }),
    };
    json!({ "choices": [choice], "usage": event["usage"] })
}
