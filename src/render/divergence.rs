//! What was recorded, beside what a replay would do.

use itertools::Itertools;
use serde_json::Value;

use super::changes::{self, Look};
use super::json::children;
use super::{Sheet, Styled};
use crate::run::Divergence;
use crate::text::format::as_text;
use crate::wire;

const OUTLINED_LEVELS: usize = 2;
/// Longest value that stays on the line of its key.
const SHORT_BYTES: usize = 60;

pub fn write(sheet: &mut Sheet, divergence: &Divergence, look: Look) {
    let (recorded, actual) = (&divergence.recorded, &divergence.actual);
    let names = match (recorded, actual) {
        (Value::Null, Value::Null) => return,
        (Value::Null, _) => ["- recorded: nothing", "+ now"],
        _ => ["- recorded", "+ now"],
    };
    sheet.blank();
    match look.side_by_side {
        true => changes::columns(sheet, |half, side| half.paragraph(names[side].accent())),
        false => sheet.paragraph(names.join("   ").accent()),
    }
    changes::texts(sheet, &readable(recorded), &readable(actual), look);
}

/// A request with its prompts as they would be read, not as JSON strings.
fn readable(request: &Value) -> String {
    match wire::split_prompt(request.clone()) {
        (prompt, Value::Null) => prompt,
        (prompt, Value::String(text)) => prompt + &text,
        (prompt, rest) => prompt + &outline(&rest, 0),
    }
}

/// A line for each field of the outer levels, so that a difference has a line of its own.
fn outline(value: &Value, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let line = |(key, value): (String, &Value)| {
        let is_long = depth < OUTLINED_LEVELS && value.to_string().len() > SHORT_BYTES;
        match is_long && !children(value).is_empty() {
            true => format!("{indent}{key}:\n{}", outline(value, depth + 1)),
            false => format!("{indent}{key}: {}", as_text(value)),
        }
    };
    match children(value) {
        fields if fields.is_empty() => value.to_string(),
        fields => fields.into_iter().map(line).join("\n"),
    }
}
