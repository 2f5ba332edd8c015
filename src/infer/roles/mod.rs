//! Reads one value as what its role says that it is, in the shapes that people give it.

mod docs;
mod gaps;
mod report;
mod score;
mod tokens;

pub use docs::{docs, is_doc, numbered};
pub use gaps::{gaps, queries};
pub use report::{feedback, report, request};
pub use score::{Mark, Part, parts};
pub use tokens::usage;

use serde_json::Value;

use super::fields::spelling;

/// What a field holds before anything has been put in it.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty() || text == "NaN",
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
    let number = match value {
        Value::Array(items) => items.len() as f64,
        Value::String(text) => text.trim().parse().ok()?,
        other => other.as_f64()?,
    };
    ((0.0..1e9).contains(&number) && number.fract() == 0.0).then_some(number as u32)
}

/// The first field of `value` that has one of the `names`, which are spellings parted by spaces.
fn field<'a>(value: &'a Value, names: &str) -> Option<&'a Value> {
    let fields = Vec::from_iter(
        value
            .as_object()?
            .iter()
            .map(|(key, own)| (spelling(key), own)),
    );
    let named = |name| {
        fields
            .iter()
            .find(|(key, own)| key == name && !is_blank(own))
    };
    names
        .split_whitespace()
        .find_map(named)
        .map(|(_, own)| *own)
}

/// Of a list, the first.
fn text_field(value: &Value, names: &str) -> Option<String> {
    items(field(value, names)?)
        .first()?
        .as_str()
        .map(|text| text.trim().to_owned())
}
