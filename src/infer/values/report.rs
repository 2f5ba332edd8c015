//! A report as Markdown, from text, from messages or from an object.

use itertools::Itertools;
use serde_json::Value;

use super::{field, is_blank, text_field};
use crate::infer::decode::{entries, is_message};

const TITLE: &str = "title heading name section 标题";
const BODY: &str = "content markdown text body report 内容 正文";
const NOT_TEXT: &str = "thinking reasoning tool_ function_call image_url";

pub fn report(value: &Value) -> Option<String> {
    let current = match value.as_array() {
        Some(items) if items.iter().all(is_message) => items.iter().rfind(is_draft)?,
        _ => value,
    };
    Some(markdown(current, 1)).filter(|text| !text.trim().is_empty())
}

/// The user's messages that come after the model has written something.
pub fn feedback(messages: &[Value]) -> Vec<Value> {
    let later = messages.iter().skip_while(|message| !is_draft(message));
    later.filter(is_from_user).cloned().collect()
}

pub fn first_request(messages: &Value) -> Option<String> {
    report(messages.as_array()?.iter().find(is_from_user)?)
}

fn is_draft(message: &&Value) -> bool {
    (message["type"] == "ai" || message["role"] == "assistant")
        && !markdown(&message["content"], 1).trim().is_empty()
}

fn is_from_user(message: &&Value) -> bool {
    message["type"] == "human" || message["role"] == "user"
}

/// Whether a block of a message is thinking, a tool's call or result, or a picture.
fn is_no_text(block: &Value) -> bool {
    let kind = block["type"].as_str().unwrap_or_default();
    NOT_TEXT.split(' ').any(|word| kind.contains(word))
        || (kind == "image" && block.get("source").is_some())
}

/// `level` is that of the first heading.
fn markdown(value: &Value, level: usize) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(items) => paragraphs(items.iter().map(|item| markdown(item, level.max(2)))),
        _ if is_no_text(value) => String::new(),
        _ if is_message(value) => markdown(&value["content"], level),
        _ if value["type"] == "text" || value["type"] == "output_text" => {
            markdown(&value["text"], level)
        }
        object => section(object, level),
    }
}

/// Each field but the title, the body and the sections gets a heading.
fn section(object: &Value, level: usize) -> String {
    let heading = |level: usize, title: &str| format!("{} {title}", "#".repeat(level.min(6)));
    let title = text_field(object, TITLE).map(|title| heading(level, title));
    let has_title = title.is_some();
    let below = if has_title { level + 1 } else { level.max(2) };
    let is = |names, value| field(object, names).is_some_and(|found| std::ptr::eq(found, value));
    let rest = entries(object).map(|(key, value)| match value {
        _ if is_blank(value) || (has_title && is(TITLE, value)) => String::new(),
        _ if is(BODY, value) || is("sections 章节", value) => markdown(value, below),
        _ => format!("{}\n\n{}", heading(below, key), markdown(value, below + 1)),
    });
    paragraphs(title.into_iter().chain(rest))
}

fn paragraphs(parts: impl Iterator<Item = String>) -> String {
    parts.filter(|part| !part.is_empty()).join("\n\n")
}
