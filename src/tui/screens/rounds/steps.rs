//! The steps of a round, with their time and tokens.

use itertools::Itertools;

use crate::render::{Piece, Role, Sheet, Styled, piece};
use crate::run::{Round, Run, Status, Step, StepStatus};
use crate::text::format::duration;
use crate::tui::pages::call::call_links;
use crate::tui::pages::{Item, RoundItem};
use crate::tui::widgets::{Title, title};

const SEPARATOR: &str = "  ";

pub fn write(sheet: &mut Sheet, run: &Run, round: &Round, height: usize) -> Title {
    let names = run
        .steps_of(round.number)
        .into_iter()
        .enumerate()
        .collect_vec();
    // A few steps with names of any length are better off in one column.
    let are_few = run.step_names.is_empty() && names.len() <= height;
    // Two columns that scroll could not be read in order.
    let would_scroll = run.provenance.is_built_in() && names.len() > 2 * height;
    let count = if are_few || would_scroll { 1 } else { 2 };
    let per_column = names.len().div_ceil(count).max(1);
    let width = sheet.width.saturating_sub(SEPARATOR.len() * (count - 1)) / count;
    let current = round
        .steps
        .iter()
        .filter(|step| step.status.is_some())
        .count();
    let column = |names: &[(usize, &str)]| {
        let mut column = Sheet::new(width);
        for &(at, name) in names {
            let mark = mark(round.steps.get(at), (at == current).then_some(&run.status));
            let name = if at <= current {
                name.plain()
            } else {
                name.muted()
            };
            match round.steps.get(at) {
                Some(step) => column.link(RoundItem(round.number, Item::Step(at)), |column| {
                    let note = format!("  {}", step.note).muted().only_if(count == 1);
                    column.spread([mark, name, note], figures(step, round));
                }),
                None => column.line([mark, name]),
            }
        }
        column
    };
    sheet.beside(names.chunks(per_column).map(column).collect(), SEPARATOR);
    if per_column > height && !round.is_finished {
        sheet.anchor = Some(current.min(per_column - 1));
    }
    if let Some(decision) = round.decision.as_ref().filter(|_| height > per_column) {
        if height > per_column + 1 {
            sheet.blank();
        }
        let role = if decision.accepted {
            Role::Good
        } else {
            Role::Text
        };
        sheet.line(["→ ".muted(), piece(role, &decision.text)]);
    }
    title_of("Steps", round)
}

/// Takes the place of the steps where only the calls of a round are known.
pub fn calls(sheet: &mut Sheet, round: &Round) -> Title {
    for step in 0..round.steps.len() {
        call_links(sheet, round, step);
    }
    if sheet.rows.is_empty() {
        sheet.paragraph("none yet".muted());
    }
    title_of("Calls", round)
}

fn title_of(what: &str, round: &Round) -> Title {
    let tokens = round
        .usage
        .map(|usage| format!("{} tokens", usage.label()).muted());
    title(&format!("{what} of round {}", round.number), tokens)
}

/// The mark of a step. `run` is given for the step that the run has got to.
pub fn mark(step: Option<&Step>, run: Option<&Status>) -> Piece {
    let has_warnings = step.is_some_and(|step| !step.warnings.is_empty());
    match (step.and_then(|step| step.status), run) {
        (Some(StepStatus::Failed), _) => "✗ ".bad(),
        (Some(_), _) if has_warnings => "! ".warn(),
        (Some(StepStatus::Done), _) => "✓ ".good(),
        (Some(StepStatus::Skipped), _) => "- ".muted(),
        (None, Some(Status::Running)) => "▶ ".accent(),
        (None, Some(_)) => "■ ".warn(),
        (None, None) => "· ".muted(),
    }
}

fn figures(step: &Step, round: &Round) -> Vec<Piece> {
    if let Some(decision) = round
        .decision
        .as_ref()
        .filter(|decision| decision.text == step.note)
    {
        return vec![
            decision
                .stop
                .map_or("continue", |reason| reason.name())
                .muted(),
        ];
    }
    let (spent, inherited) = (step.usage(), step.inherited());
    let tokens = match (spent.tokens(), inherited.tokens()) {
        (0, 0) => format!("{:>8}", spent.label()).muted(),
        (0, _) => format!("{:>8}", format!("({})", inherited.label())).muted(),
        _ => format!("{:>8}", spent.label()).plain(),
    };
    let time = step.ms.map(duration).unwrap_or_default();
    vec![time.muted(), tokens.only_if(round.has_calls())]
}
