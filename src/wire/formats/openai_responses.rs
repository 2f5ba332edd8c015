//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::{Format, items, text, tool_call, turn};
use crate::run::Turn;

pub(super) const FORMAT: Format = Format {
    endpoints: &["/responses"],
    list: "input",
    prompt,
    chunk,
};

fn prompt(body: &Value) -> Vec<Turn> {
    let plain = [("system", &body["instructions"]), ("user", &body["input"])];
    let plain = plain.into_iter().filter(|(_, content)| content.is_string());
    let turns = plain.map(|(role, content)| turn(role, content));
    turns
        .chain(items(&body["input"]).filter_map(item))
        .collect()
}

fn item(item: &Value) -> Option<Turn> {
    Some(match text(&item["type"]) {
        "function_call" => Turn {
            tool_calls: vec![tool_call(
                &item["call_id"],
                &item["name"],
                &item["arguments"],
            )],
            ..turn("assistant", &Value::Null)
        },
        "function_call_output" => Turn {
            tool_call_id: Some(text(&item["call_id"]).to_owned()),
            ..turn("tool", &item["output"])
        },
        _ => turn(item["role"].as_str()?, &item["content"]),
    })
}

fn chunk(event: Value) -> Value {
    let delta = |name: &str| json!({ "choices": [{ "delta": { name: event["delta"] } }] });
    match text(&event["type"]) {
        "response.output_text.delta" => return delta("content"),
        "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
            return delta("reasoning_content");
        }
        _ => {}
    }
    // A stream ends with the whole reply.
    let response = event.get("response").unwrap_or(&event);
    let output = items(&response["output"]);
    if output.len() == 0 && response["usage"].is_null() {
        return Value::Null;
    }
    let joined = |kind: &str, field: &str| -> String {
        let of_kind = output.clone().filter(|item| item["type"] == kind);
        (of_kind.flat_map(|item| items(&item[field])))
            .map(|part| text(&part["text"]))
            .collect()
    };
    let calls = output
        .clone()
        .filter(|item| item["type"] == "function_call");
    let calls = calls.map(|call| json!({ "id": call["call_id"], "function": call }));
    let message = json!({
        "content": joined("message", "content"),
        "reasoning_content": joined("reasoning", "summary") + &joined("reasoning", "content"),
        "tool_calls": Value::from_iter(calls),
    });
    let cut_short = response["incomplete_details"].get("reason");
    let reason = cut_short.unwrap_or(&response["status"]);
    json!({ "choices": [{ "message": message, "finish_reason": reason }], "usage": response["usage"] })
}
