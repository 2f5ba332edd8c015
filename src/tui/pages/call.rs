//! The pages of a step and of a call, with its exact request and raw reply.

use serde_json::Value;

use super::{field, heading, plain};
use crate::run::{Call, Round, StepStatus, Usage};
use crate::text::format::{cost, duration};
use crate::text::pad;
use crate::tui::target::{Item, Target};
use crate::tui::theme::Role;
use crate::tui::widgets::{Sheet, piece};

pub fn step(sheet: &mut Sheet, round: &Round, at: usize) -> Option<String> {
    let step = round.steps.get(at)?;
    let (role, status) = match step.status {
        Some(StepStatus::Done) => (Role::Good, "done"),
        Some(StepStatus::Skipped) => (Role::Muted, "skipped"),
        Some(StepStatus::Failed) => (Role::Bad, "failed"),
        None => (Role::Warn, "unfinished"),
    };
    field(sheet, "status", piece(role, status));
    field(sheet, "result", plain(&step.note));
    field(
        sheet,
        "time",
        plain(step.ms.map(duration).unwrap_or_default()),
    );
    if round.has_calls() {
        field(sheet, "tokens", plain(tokens(step.usage())));
    }
    for warning in &step.warnings {
        field(sheet, "warning", piece(Role::Warn, warning));
    }
    call_lines(sheet, round, at);
    Some(format!("Step {}", step.name))
}

pub fn call_lines(sheet: &mut Sheet, round: &Round, step: usize) {
    for (at, call) in round.steps[step].calls.iter().enumerate() {
        if at == 0 {
            heading(sheet, "Calls");
        }
        sheet.link(Target::Item(round.number, Item::Call(step, at)), |sheet| {
            call_line(sheet, call)
        });
    }
}

pub fn call_line(sheet: &mut Sheet, call: &Call) {
    let mark = if call.failure.is_some() {
        piece(Role::Bad, "✗ ")
    } else {
        piece(Role::Good, "✓ ")
    };
    let left = [
        mark,
        piece(Role::Muted, pad(call.kind.name(), 11)),
        plain(&call.label),
    ];
    sheet.line(
        left,
        [
            piece(Role::Muted, duration(call.ms)),
            plain(format!("{:>7}", call.usage.label())),
        ],
    );
}

pub fn call(sheet: &mut Sheet, call: &Call) -> String {
    field(sheet, "for", piece(Role::Heading, &call.label));
    field(sheet, "kind", plain(call.kind.name()));
    field(sheet, "time", plain(duration(call.ms)));
    field(sheet, "tokens", plain(tokens(call.usage)));
    field(
        sheet,
        "reused",
        plain(if call.inherited {
            "from a recording, at no cost"
        } else {
            ""
        }),
    );
    for (number, attempt) in (1..).zip(&call.attempts) {
        if let Some(error) = &attempt.error {
            let remedy = attempt
                .remedy
                .as_ref()
                .map_or(String::new(), |remedy| format!(" → {remedy}"));
            field(
                sheet,
                &format!("attempt {number}"),
                piece(Role::Bad, format!("{error}{remedy}")),
            );
            field(sheet, "it had sent", piece(Role::Muted, &attempt.partial));
        }
    }
    for message in call.request["messages"].as_array().into_iter().flatten() {
        heading(
            sheet,
            &format!("Prompt ({})", message["role"].as_str().unwrap_or_default()),
        );
        sheet.paragraph(Role::Text, said(message));
    }
    for (key, name) in [("reasoning", "Reasoning"), ("content", "Reply")] {
        if let Some(text) = call.reply[key].as_str() {
            heading(sheet, name);
            sheet.paragraph(Role::Text, text);
        }
    }
    the_rest(sheet, "request", &call.request, &["messages"]);
    the_rest(sheet, "reply", &call.reply, &["reasoning", "content"]);
    format!("Call of {}", call.place.step)
}

/// The text of a message; and the whole of it if there is more, such as an image or a tool call.
pub fn said(message: &Value) -> String {
    let is_plain = message.as_object().is_some_and(|fields| fields.len() <= 2);
    message["content"]
        .as_str()
        .filter(|_| is_plain)
        .map_or_else(|| format!("{message:#}"), String::from)
}

/// The fields of `value` but for those that are `shown` already.
fn the_rest(sheet: &mut Sheet, name: &str, value: &Value, shown: &[&str]) {
    let mut rest = value.clone();
    if let Value::Object(fields) = &mut rest {
        fields.retain(|key, _| !shown.contains(&key.as_str()));
    }
    if !rest.is_null() && rest.as_object().is_none_or(|fields| !fields.is_empty()) {
        heading(
            sheet,
            &format!(
                "{} {name}",
                if rest == *value {
                    "The"
                } else {
                    "The rest of the"
                }
            ),
        );
        for line in format!("{rest:#}").lines() {
            let text = line.trim_start();
            sheet.wrapped(
                [plain(&line[..line.len() - text.len()])],
                [piece(Role::Code, text)],
            );
        }
    }
}

fn tokens(usage: Usage) -> String {
    let estimated = if usage.estimated { ", estimated" } else { "" };
    let dollars = usage
        .cost
        .map_or(String::new(), |dollars| format!(", {}", cost(dollars)));
    match usage.tokens() {
        0 => "none".to_owned(),
        _ => format!(
            "{} in, {} out{estimated}{dollars}",
            usage.input, usage.output
        ),
    }
}
