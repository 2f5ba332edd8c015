//! Reads the value of a field as what its role calls for, in the shapes that people give it.

mod docs;
mod gaps;
mod mark;
mod report;
mod score;
mod tokens;

pub use docs::{docs, is_doc, numbered_docs};
pub use gaps::{gaps, gaps_in, queries};
pub use mark::{Hint, mark, mark_in};
pub use report::{feedback, first_request, report};
pub use score::{RawDimension, RawScore, dimensions};
pub use tokens::usage;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::fields::vocabulary::is_spelled;
use crate::text::pattern;

/// Whether nothing has been put in the field yet.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => matches!(text.trim(), "" | "NaN" | "-" | "–" | "—"),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Anything but a list is a list of one.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ if is_blank(value) => &[],
        one => std::slice::from_ref(one),
    }
}

/// A list counts its items, for loops whose only counter is their messages.
pub fn counter(value: &Value) -> Option<u32> {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| {
        let word = "#|第|r|v|round|iter(?:ation)?|exp|run|gen|trial|attempt";
        pattern(&format!(
            r"(?i)^\s*(?:(?:{word})[ _-]?)?([0-9]+(?:\.0+)?)\s*(?:轮|[(（].*)?$"
        ))
    });
    let number = match value {
        Value::Array(items) => items.len() as f64,
        Value::String(text) => COUNT.captures(text)?[1].parse().ok()?,
        other => other.as_f64()?,
    };
    ((0.0..1e9).contains(&number) && number.fract() == 0.0).then_some(number as u32)
}

/// The first field of `object` that has one of the `names`, which are spellings parted by spaces.
fn field<'a>(object: &'a Value, names: &str) -> Option<&'a Value> {
    let fields = object.as_object()?;
    names.split_ascii_whitespace().find_map(|name| {
        let is_it = |(key, value): &(&String, &Value)| is_spelled(key, name) && !is_blank(value);
        Some(fields.iter().find(is_it)?.1)
    })
}

/// The text of such a field, or of its first item if it is a list.
fn text_field<'a>(object: &'a Value, names: &str) -> Option<&'a str> {
    Some(items(field(object, names)?).first()?.as_str()?.trim())
}
