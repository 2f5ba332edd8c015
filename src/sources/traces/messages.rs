//! The messages in a span as turns, whether they are in a vendor's, LangChain's or a convention's
//! shape.

use itertools::{Itertools, chain};
use serde_json::Value;

use crate::run::{ToolCall, Turn};
use crate::text::format::as_text;
use crate::text::secrets::by_shape;

/// The fields in which a request or a reply lists its messages.
const LISTS: [&str; 7] = [
    "messages",
    "generations",
    "choices",
    "prompts",
    "input",
    "output",
    "candidates",
];
/// The fields in which a message has its text, or its parts.
const CONTENT: [&str; 4] = ["content", "parts", "contents", "text"];
/// The types of a part that asks for a tool.
const TOOL_CALLS: [&str; 3] = ["tool_call", "tool_use", "function_call"];

/// `role` is that of a text that names none.
pub fn turns(value: &Value, role: &str) -> Vec<Turn> {
    if let Value::Array(items) = value {
        return items.iter().flat_map(|item| turns(item, role)).collect();
    }
    if let Some(list) = LISTS
        .iter()
        .find_map(|name| value.get(name).filter(|it| it.is_array()))
    {
        let system = first(value, &["system", "instructions"]);
        return chain(turns(system, "system"), turns(list, role)).collect();
    }
    let message = value.get("message").filter(|it| it.is_object());
    let turn = (!value.is_null()).then(|| turn(message.unwrap_or(value), role));
    Vec::from_iter(turn)
}

fn turn(message: &Value, role: &str) -> Turn {
    let named = message["role"].as_str();
    let role = match named.or(message["type"].as_str()) {
        Some("human") => "user",
        Some("ai" | "model" | "AIMessageChunk") => "assistant",
        Some(known @ ("system" | "tool")) => known,
        _ => named.unwrap_or(role),
    };
    let content = first(message, &CONTENT);
    let parts = items(content)
        .iter()
        .map(|part| inner(part, "message_content"));
    let listed = items(&message["tool_calls"]).iter();
    let is_tool_call = |part: &&Value| TOOL_CALLS.iter().any(|kind| part["type"] == *kind);
    let tool_calls = chain(listed, parts.clone().chain([message]).filter(is_tool_call));
    // LangChain lists a tool call again beside the part that holds it.
    let tool_calls = tool_calls
        .map(tool_call)
        .unique_by(|it| match it.id.is_empty() {
            true => it.arguments.clone(),
            false => it.id.clone(),
        });
    let tool_calls = tool_calls.collect_vec();
    let text = match content {
        Value::Array(_) => parts.clone().filter_map(text_of).join("\n"),
        // It is no message, but a structured reply.
        Value::Null if named.is_none() && tool_calls.is_empty() => as_text(message),
        Value::Null => String::new(),
        _ => as_text(content),
    };
    let result = parts.clone().find(|it| it["type"] == "tool_call_response");
    let answered = result.map_or(&message["tool_call_id"], |part| &part["id"]);
    Turn {
        tool_calls,
        tool_call_id: answered.as_str().map(String::from),
        ..Turn::new(role, by_shape(&text).into_owned())
    }
}

fn text_of(part: &Value) -> Option<String> {
    let text = match part["type"].as_str() {
        _ if part.is_string() => part,
        Some("reasoning" | "thinking" | "blob") => return None,
        _ => first(part, &["text", "content", "response", "result"]),
    };
    (!text.is_null()).then(|| as_text(text))
}

fn tool_call(call: &Value) -> ToolCall {
    let call = inner(call, "tool_call");
    let function = inner(call, "function");
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let arguments = as_text(first(function, &["arguments", "args", "input"]));
    ToolCall {
        id: text(&call["id"]),
        ..ToolCall::new(&text(&function["name"]), by_shape(&arguments).into_owned())
    }
}

/// The field `wrapper` of `value`, or else `value`.
fn inner<'a>(value: &'a Value, wrapper: &str) -> &'a Value {
    value.get(wrapper).unwrap_or(value)
}

/// The first of those fields that is not null.
pub fn first<'a>(value: &'a Value, names: &[&str]) -> &'a Value {
    let mut fields = names.iter().map(|name| &value[*name]);
    fields
        .find(|field| !field.is_null())
        .unwrap_or(&Value::Null)
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_shape_of_a_reply_gives_its_text_and_its_tool_call() {
        let function = json!({ "name": "grade", "arguments": r#"{"score":4}"# });
        let arguments = json!({ "score": 4 });
        for reply in [
            json!({ "choices": [{ "message": {
                "role": "assistant", "content": "Done.", "tool_calls": [{ "function": function }],
            } }] }),
            json!([{ "role": "assistant", "parts": [
                { "type": "reasoning", "content": "Hm." },
                { "type": "text", "content": "Done." },
                { "type": "tool_call", "name": "grade", "arguments": arguments },
            ] }]),
            json!([{ "message": {
                "role": "assistant",
                "contents": [{ "message_content": { "type": "text", "text": "Done." } }],
                "tool_calls": [{ "tool_call": { "function": function } }],
            } }]),
            json!({ "generations": [[{ "text": "", "message": {
                "type": "ai",
                "content": [
                    { "type": "text", "text": "Done." },
                    { "type": "tool_use", "name": "grade", "input": arguments },
                ],
                "tool_calls": [{ "name": "grade", "args": arguments }],
            } }]] }),
        ] {
            let expected = Turn {
                tool_calls: vec![ToolCall::new("grade", arguments.to_string())],
                ..Turn::new("assistant", "Done.".to_owned())
            };
            assert_eq!(turns(&reply, "user"), [expected], "{reply}");
        }
    }
}
