//! The steps of a round, with their time and tokens.

use crate::render::Role;
use crate::run::{Round, Run, Status, Step, StepStatus};
use crate::text::format::duration;
use crate::tui::pages::call::call_line;
use crate::tui::screens::title;
use crate::tui::target::{Item, Target};
use crate::tui::widgets::{Piece, Sheet, piece};

const SEPARATOR: &str = "  ";

pub fn fill(sheet: &mut Sheet, run: &Run, round: &Round, height: usize) -> Vec<Piece> {
    let names = run.steps_of(round.number);
    // A few steps with names of any length are better off in one column.
    let count = if run.step_names.is_empty() && names.len() <= height {
        1
    } else {
        2
    };
    let per_column = names.len().div_ceil(count).max(1);
    // Two columns that scroll could not be read in order.
    let (count, per_column) = match per_column > height && run.provenance.is_built_in() {
        true => (1, names.len()),
        false => (count, per_column),
    };
    let current = round
        .steps
        .iter()
        .filter(|step| step.status.is_some())
        .count();
    let numbered: Vec<_> = names.into_iter().enumerate().collect();
    let columns = numbered.chunks(per_column).map(|names| {
        let mut column =
            Sheet::new(sheet.width.saturating_sub(SEPARATOR.len() * (count - 1)) / count);
        for &(at, name) in names {
            let step = round.steps.get(at);
            let mark = mark(step, (at == current).then_some(&run.status));
            let label = piece(
                if at <= current {
                    Role::Text
                } else {
                    Role::Muted
                },
                name,
            );
            match step {
                Some(step) => column.link(Target::Item(round.number, Item::Step(at)), |column| {
                    let note = piece(
                        Role::Muted,
                        if count == 1 {
                            format!("  {}", step.note)
                        } else {
                            String::new()
                        },
                    );
                    column.spread([mark, label, note], figures(step, round));
                }),
                None => column.line([mark, label]),
            }
        }
        column
    });
    sheet.beside(columns.collect(), SEPARATOR);
    sheet.anchor =
        (per_column > height && !round.is_finished).then_some(current.min(per_column - 1));
    if let Some(decision) = round.decision.as_ref().filter(|_| height > per_column) {
        if height > per_column + 1 {
            sheet.blank();
        }
        let role = if decision.accepted {
            Role::Good
        } else {
            Role::Text
        };
        sheet.line([piece(Role::Muted, "→ "), piece(role, &decision.text)]);
    }
    title(
        &format!("Steps of round {}", round.number),
        round
            .usage
            .map(|usage| piece(Role::Muted, format!("{} tokens", usage.label()))),
    )
}

/// In place of the steps, where only the calls of a round are known.
pub fn calls(sheet: &mut Sheet, round: &Round) -> Vec<Piece> {
    for (step, own) in round.steps.iter().enumerate() {
        for (at, call) in own.calls.iter().enumerate() {
            sheet.link(Target::Item(round.number, Item::Call(step, at)), |sheet| {
                call_line(sheet, call)
            });
        }
    }
    if sheet.rows.is_empty() {
        sheet.paragraph(piece(Role::Muted, "none yet"));
    }
    let tokens = round
        .usage
        .map(|usage| piece(Role::Muted, format!("{} tokens", usage.label())));
    title(&format!("Calls of round {}", round.number), tokens)
}

/// `run` is the status of the run, for the step that it has got to.
pub fn mark(step: Option<&Step>, run: Option<&Status>) -> Piece {
    let has_warnings = step.is_some_and(|step| !step.warnings.is_empty());
    match (step.and_then(|step| step.status), run) {
        (Some(StepStatus::Failed), _) => piece(Role::Bad, "✗ "),
        (Some(_), _) if has_warnings => piece(Role::Warn, "! "),
        (Some(StepStatus::Done), _) => piece(Role::Good, "✓ "),
        (Some(StepStatus::Skipped), _) => piece(Role::Muted, "- "),
        (None, Some(Status::Running)) => piece(Role::Accent, "▶ "),
        (None, Some(_)) => piece(Role::Warn, "■ "),
        (None, None) => piece(Role::Muted, "· "),
    }
}

fn figures(step: &Step, round: &Round) -> Vec<Piece> {
    if let Some(decision) = round
        .decision
        .as_ref()
        .filter(|decision| decision.text == step.note)
    {
        return vec![piece(
            Role::Muted,
            decision.stop.map_or("continue", |reason| reason.name()),
        )];
    }
    let is_inherited = step.usage().tokens() == 0 && step.inherited().tokens() > 0;
    let tokens = if is_inherited {
        format!("({})", step.inherited().label())
    } else {
        step.usage().label()
    };
    let time = step.ms.map(duration).unwrap_or_default();
    if !round.has_calls() {
        return vec![piece(Role::Muted, time)];
    }
    let role = if step.usage().tokens() > 0 {
        Role::Text
    } else {
        Role::Muted
    };
    vec![
        piece(Role::Muted, time),
        piece(role, format!("{tokens:>8}")),
    ]
}
