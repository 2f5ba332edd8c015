//! The pages of a step and of a call, with its exact request and raw reply.

use super::{field, heading, plain};
use crate::render::Role;
use crate::run::{Call, Round, StepStatus, Turn, Usage};
use crate::text::format::{cost, duration};
use crate::text::pad;
use crate::tui::target::{Item, Target};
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
    sheet.spread(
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
    let exchange = call.exchange();
    for turn in &exchange.prompt {
        heading(sheet, &format!("Prompt ({})", turn.role));
        said(sheet, turn);
    }
    if !exchange.reasoning.is_empty() {
        heading(sheet, "Reasoning");
        sheet.paragraph(piece(Role::Text, &exchange.reasoning));
    }
    if let Some(reply) = &exchange.reply {
        heading(sheet, "Reply");
        said(sheet, reply);
    }
    let part = if exchange.prompt.is_empty() {
        "The"
    } else {
        "The rest of the"
    };
    for (name, rest) in ["request", "reply"].into_iter().zip(call.beside_exchange()) {
        if !rest.is_null() && rest.as_object().is_none_or(|fields| !fields.is_empty()) {
            heading(sheet, &format!("{part} {name}"));
            for line in format!("{rest:#}").lines() {
                let (indent, text) = line.split_at(line.len() - line.trim_start().len());
                sheet.hanging([plain(indent)], [piece(Role::Code, text)]);
            }
        }
    }
    format!("Call of {}", call.place.step)
}

fn said(sheet: &mut Sheet, turn: &Turn) {
    if !turn.text.is_empty() {
        sheet.paragraph(piece(Role::Text, &turn.text));
    }
    for call in &turn.tool_calls {
        sheet.paragraph(piece(
            Role::Code,
            format!("{}({})", call.name, call.arguments),
        ));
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
