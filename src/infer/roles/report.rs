//! A report as Markdown, from text, from messages or from an object.

use serde_json::Value;

use super::{field, is_blank, text_field};
use crate::infer::decode::is_message;

const TITLE: &str = "title heading name section 标题";
const BODY: &str = "content markdown text body report 内容 正文";

pub fn report(value: &Value) -> Option<String> {
    let current = match value.as_array() {
        Some(items) if items.iter().all(is_message) => {
            items.iter().rfind(|message| is_draft(message))?
        }
        _ => value,
    };
    Some(markdown(current, 1)).filter(|text| !text.trim().is_empty())
}

/// The messages from others than the model, once it has written something.
pub fn feedback(messages: &[Value]) -> Vec<Value> {
    let later = messages.iter().skip_while(|message| !is_draft(message));
    later
        .filter(|message| is_from_user(message))
        .cloned()
        .collect()
}

/// What the user asked first.
pub fn request(messages: &Value) -> Option<String> {
    report(
        messages
            .as_array()?
            .iter()
            .find(|message| is_from_user(message))?,
    )
}

fn is_draft(message: &Value) -> bool {
    (message["type"] == "ai" || message["role"] == "assistant")
        && !markdown(&message["content"], 1).trim().is_empty()
}

/// Whether a block of a message is thinking, a tool's call or result, or a picture.
fn is_no_text(block: &Value) -> bool {
    let kind = block["type"].as_str().unwrap_or_default();
    [
        "thinking",
        "reasoning",
        "tool_",
        "function_call",
        "image_url",
    ]
    .iter()
    .any(|word| kind.contains(word))
        || (kind == "image" && block.get("source").is_some())
}

fn is_from_user(message: &Value) -> bool {
    message["type"] == "human" || message["role"] == "user"
}

fn markdown(value: &Value, level: usize) -> String {
    let join = |parts: &mut dyn Iterator<Item = String>| {
        Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n")
    };
    let heading = |level: usize, title: &str| format!("{} {title}", "#".repeat(level.min(6)));
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ if is_no_text(value) => String::new(),
        Value::Array(items) => join(&mut items.iter().map(|item| markdown(item, level.max(2)))),
        _ if is_message(value) => markdown(&value["content"], level),
        Value::Object(_) if value["type"] == "text" || value["type"] == "output_text" => {
            markdown(&value["text"], level)
        }
        Value::Object(fields) => {
            let title = text_field(value, TITLE).map(|title| heading(level, &title));
            let below = if title.is_some() {
                level + 1
            } else {
                level.max(2)
            };
            let is = |names, own: &Value| {
                field(value, names).is_some_and(|found| std::ptr::eq(found, own))
            };
            let rest = fields
                .iter()
                .filter(|(_, own)| !is_blank(own) && (title.is_none() || !is(TITLE, own)));
            let rest = rest.map(
                |(key, own)| match is(BODY, own) || is("sections 章节", own) {
                    true => markdown(own, below),
                    false => format!("{}\n\n{}", heading(below, key), markdown(own, below + 1)),
                },
            );
            join(&mut title.clone().into_iter().chain(rest))
        }
        other => other.to_string(),
    }
}
