//! The pages of a step and of a call, with its exact request and raw reply.

use super::{Item, RoundItem, field, heading, optional_field};
use crate::render::{Sheet, Styled};
use crate::run::{Call, Round, StepStatus, Turn, Usage};
use crate::text::format::{cost, duration};
use crate::text::pad;

pub fn step(sheet: &mut Sheet, round: &Round, at: usize) -> Option<String> {
    let step = round.steps.get(at)?;
    let status = match step.status {
        Some(StepStatus::Done) => "done".good(),
        Some(StepStatus::Skipped) => "skipped".muted(),
        Some(StepStatus::Failed) => "failed".bad(),
        None => "unfinished".warn(),
    };
    field(sheet, "status", status);
    field(sheet, "result", step.note.plain());
    optional_field(sheet, "time", step.ms.map(duration));
    optional_field(
        sheet,
        "tokens",
        round.has_calls().then(|| tokens(step.usage())),
    );
    for warning in &step.warnings {
        field(sheet, "warning", warning.warn());
    }
    calls_section(sheet, round, at);
    Some(format!("Step {}", step.name))
}

pub fn calls_section(sheet: &mut Sheet, round: &Round, step: usize) {
    if !round.steps[step].calls.is_empty() {
        heading(sheet, "Calls");
        call_links(sheet, round, step);
    }
}

pub fn call_links(sheet: &mut Sheet, round: &Round, step: usize) {
    for (at, call) in round.steps[step].calls.iter().enumerate() {
        sheet.link(RoundItem(round.number, Item::Call(step, at)), |sheet| {
            call_line(sheet, call)
        });
    }
}

pub fn call_line(sheet: &mut Sheet, call: &Call) {
    let mark = if call.failure.is_some() {
        "✗ ".bad()
    } else {
        "✓ ".good()
    };
    let left = [mark, pad(call.kind.name(), 11).muted(), call.label.plain()];
    sheet.spread(
        left,
        [
            duration(call.ms).muted(),
            format!("{:>7}", call.usage.label()).plain(),
        ],
    );
}

pub fn call(sheet: &mut Sheet, call: &Call) -> String {
    field(sheet, "for", call.label.heading());
    field(sheet, "kind", call.kind.name().plain());
    field(sheet, "time", duration(call.ms).plain());
    field(sheet, "tokens", tokens(call.usage).plain());
    optional_field(
        sheet,
        "reused",
        call.inherited.then_some("from a recording, at no cost"),
    );
    for (number, attempt) in (1..).zip(&call.attempts) {
        if let Some(mut error) = attempt.error.clone() {
            error.extend(attempt.remedy.as_ref().map(|remedy| format!(" → {remedy}")));
            field(sheet, &format!("attempt {number}"), error.bad());
            field(sheet, "it had sent", attempt.partial.muted());
        }
    }
    let exchange = call.exchange();
    for turn in &exchange.prompt {
        said(sheet, &format!("Prompt ({})", turn.role), turn);
    }
    if !exchange.reasoning.is_empty() {
        heading(sheet, "Reasoning");
        sheet.paragraph(exchange.reasoning.plain());
    }
    if let Some(reply) = &exchange.reply {
        said(sheet, "Reply", reply);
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
                sheet.item(indent.plain(), text.code());
            }
        }
    }
    format!("Call of {}", call.place.step)
}

fn said(sheet: &mut Sheet, name: &str, turn: &Turn) {
    heading(sheet, name);
    if !turn.text.is_empty() {
        sheet.paragraph(turn.text.plain());
    }
    for call in &turn.tool_calls {
        sheet.paragraph(format!("{}({})", call.name, call.arguments).code());
    }
}

fn tokens(usage: Usage) -> String {
    if usage.tokens() == 0 {
        return "none".to_owned();
    }
    let mut text = format!("{} in, {} out", usage.input, usage.output);
    text.extend(usage.estimated.then_some(", estimated"));
    text.extend(usage.cost.map(|dollars| format!(", {}", cost(dollars))));
    text
}
