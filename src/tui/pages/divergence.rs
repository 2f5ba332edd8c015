//! What was recorded beside what the replay would do, and what going live would take.

use serde_json::Value;

use super::{field, plain};
use crate::compare::diff::text_rows;
use crate::run::Divergence;
use crate::text::format::as_text;
use crate::tui::screens::replay::tree::children;
use crate::tui::theme::Role;
use crate::tui::widgets::changes::{self, Look};
use crate::tui::widgets::{Sheet, piece};
use crate::wire;

const OUTLINED_LEVELS: usize = 2;
const SHORT_BYTES: usize = 60;

pub fn page(sheet: &mut Sheet, divergence: &Divergence, reach: &str) -> String {
    sheet.paragraph(Role::Warn, format!("Stopped at {}.", divergence.headline()));
    if !divergence.offer.is_empty() {
        sheet.blank();
        let choice = format!(
            " goes live {reach}, in a fork, and reuses every call that has not changed. Nothing \
             has been sent."
        );
        sheet.wrapped([], [piece(Role::Accent, "L"), piece(Role::Heading, choice)]);
        divergence
            .offer
            .iter()
            .for_each(|(label, text)| field(sheet, label, plain(text)));
    }
    sides(
        sheet,
        divergence,
        Look {
            side_by_side: true,
            bare: true,
            ..Look::default()
        },
    );
    "Diverged".to_owned()
}

pub fn sides(
    sheet: &mut Sheet,
    Divergence {
        recorded, actual, ..
    }: &Divergence,
    look: Look,
) {
    if recorded.is_null() && actual.is_null() {
        return;
    }
    sheet.blank();
    let names = [
        if recorded.is_null() {
            "- recorded: nothing"
        } else {
            "- recorded"
        },
        "+ now",
    ];
    match look.side_by_side {
        true => changes::columns(sheet, |half, side| {
            half.paragraph(Role::Accent, names[side])
        }),
        false => sheet.paragraph(Role::Accent, names.join("   ")),
    }
    changes::prose(
        sheet,
        &text_rows(&readable(recorded), &readable(actual)),
        look,
    );
}

/// A request with its prompts as they would be read, not as JSON strings.
fn readable(value: &Value) -> String {
    let (prompt, rest) = wire::split_prompt(value.clone());
    let rest = match &rest {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => outline(other, 0),
    };
    prompt + &rest
}

/// A line for each field of the outer levels, so that a difference has a line of its own.
fn outline(value: &Value, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let line = |(key, value): (String, &Value)| match depth < OUTLINED_LEVELS
        && value.to_string().len() > SHORT_BYTES
    {
        true if !children(value).is_empty() => {
            format!("{indent}{key}:\n{}", outline(value, depth + 1))
        }
        _ => format!("{indent}{key}: {}", as_text(value)),
    };
    match children(value) {
        leaves if leaves.is_empty() => value.to_string(),
        fields => Vec::from_iter(fields.into_iter().map(line)).join("\n"),
    }
}
