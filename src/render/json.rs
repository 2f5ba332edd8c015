//! JSON values as the rows of a tree.

use serde_json::Value;

use crate::text::format::plural;
use crate::text::{one_line, preview};

/// The fields that say most about an object, separated by spaces.
const TELLING_FIELDS: &str = "page_content content problem title text name conclusion model url";
const PREVIEW_BYTES: usize = 400;

/// The fields of an object by key, or the items of an array by index.
pub fn children(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(fields) => fields.keys().cloned().zip(fields.values()).collect(),
        Value::Array(items) => (0..).map(|at: usize| at.to_string()).zip(items).collect(),
        _ => Vec::new(),
    }
}

/// One line that stands for a value.
pub fn summary(value: &Value) -> String {
    match value {
        Value::Array(items) => plural(items.len(), "item"),
        Value::Object(fields) => {
            let named = fields.get("excerpt").unwrap_or(value);
            let mut telling = TELLING_FIELDS.split(' ').map(|key| &named[key]);
            let text = telling.find(|value| value.is_string());
            text.map_or_else(|| plural(fields.len(), "entry"), summary)
        }
        Value::String(text) => one_line(&text[..text.floor_char_boundary(PREVIEW_BYTES)]),
        other => preview(other),
    }
}
