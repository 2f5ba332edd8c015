//! The debugger: the steps with a cursor, the state, and what the last step did.

pub mod tree;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use self::tree::Folds;
use super::rounds::steps;
use super::{Pane, Panels, WIDE, title};
use crate::engine::Breakpoint;
use crate::render::Role;
use crate::replay::{ReplayView, Replies};
use crate::run::Run;
use crate::store::Position;
use crate::text::pad;
use crate::tui::pages::call::call_line;
use crate::tui::target::Target;
use crate::tui::widgets::{Panel, Piece, Sheet, piece};

pub fn panels(
    run: &Run,
    view: &ReplayView,
    folds: &Folds,
    breakpoints: &[Breakpoint],
    area: Rect,
) -> Panels {
    let [steps, right] =
        Layout::horizontal([Length(if area.width >= WIDE { 30 } else { 25 }), Fill(1)]).areas(area);
    let [state, last] = Layout::vertical([Fill(1), Length((area.height / 3).max(6))]).areas(right);
    vec![
        (
            Pane::Tree,
            Panel::new(state, |sheet| tree::fill(sheet, view, folds)),
        ),
        (
            Pane::LastStep,
            Panel::new(last, |sheet| last_step(sheet, view)),
        ),
        (
            Pane::Timeline,
            Panel::new(steps, |sheet| timeline(sheet, run, view, breakpoints)),
        ),
    ]
}

/// Only the rounds of the last step and of the next show their steps.
fn timeline(
    sheet: &mut Sheet,
    run: &Run,
    view: &ReplayView,
    breakpoints: &[Breakpoint],
) -> Vec<Piece> {
    let dot = |breakpoint: Breakpoint| {
        piece(
            Role::Bad,
            if breakpoints.contains(&breakpoint) {
                "● "
            } else {
                "  "
            },
        )
    };
    let last_recorded = view
        .recorded
        .end
        .round
        .saturating_sub((view.recorded.end.step == 0).into());
    let begun = (!view.is_finished).then_some(view.cursor.round);
    let numbers = run
        .rounds
        .iter()
        .map(|round| round.number)
        .filter(|number| *number <= last_recorded);
    let unsaved = last_recorded + 1..view.cursor.round;
    for round in std::collections::BTreeSet::from_iter(
        numbers
            .chain(unsaved)
            .chain(begun)
            .chain(view.steps.keys().copied()),
    ) {
        let score = run.round(round).and_then(|round| round.score());
        let score = score
            .map(|score| run.scale().label(score))
            .unwrap_or_default();
        let name = [
            piece(Role::Heading, format!("Round {round} ")),
            dot(Breakpoint::Round(round)),
        ];
        sheet.link(Target::Position(Position::start_of(round)), |sheet| {
            sheet.spread(name, [piece(Role::Muted, score)])
        });
        if round != view.cursor.round
            && view
                .last_step
                .as_ref()
                .is_none_or(|(last, ..)| last.round != round)
        {
            continue;
        }
        for (step, name) in view.steps_of(run, round).into_iter().enumerate() {
            let here = Position { round, step };
            let (mark, role) = match here.cmp(&view.cursor) {
                std::cmp::Ordering::Less => (mark_of_taken(run, view, here), Role::Text),
                std::cmp::Ordering::Equal => (piece(Role::Accent, "▶ "), Role::Accent),
                std::cmp::Ordering::Greater => (
                    piece(
                        Role::Muted,
                        if here < view.recorded.end {
                            "· "
                        } else {
                            "  "
                        },
                    ),
                    Role::Muted,
                ),
            };
            if here == view.cursor || (view.is_finished && here < view.cursor) {
                sheet.anchor = Some(sheet.rows.len());
            }
            let source = view
                .replies
                .get(&here)
                .filter(|_| here < view.cursor)
                .map(|source| source_piece(*source));
            let left = [
                mark,
                piece(role, pad(name, crate::text::width(name).max(7))),
                dot(Breakpoint::Step(name.to_owned())),
            ];
            sheet.link(Target::Position(here), |sheet| {
                sheet.spread(left, Vec::from_iter(source))
            });
        }
    }
    title("Steps", [])
}

/// As in Rounds, for a step that has ended as the run on screen has it.
fn mark_of_taken(run: &Run, view: &ReplayView, at: Position) -> Piece {
    let own = run
        .round(at.round)
        .and_then(|round| round.steps.get(at.step));
    let recorded = own.filter(|step| step.status.is_some() && at < view.recorded.end);
    recorded.map_or(piece(Role::Good, "✓ "), |step| {
        steps::mark(Some(step), None)
    })
}

fn source_piece(source: Replies) -> Piece {
    piece(
        if source == Replies::Live {
            Role::Warn
        } else {
            Role::Muted
        },
        source.to_string(),
    )
}

fn last_step(sheet: &mut Sheet, view: &ReplayView) -> Vec<Piece> {
    let Some((position, record, source)) = &view.last_step else {
        sheet.paragraph(piece(
            Role::Muted,
            "This is the start of the recording. → runs the first step.",
        ));
        return title("Last step", []);
    };
    sheet.paragraph(piece(Role::Text, &record.note));
    for warning in &record.warnings {
        sheet.hanging([piece(Role::Warn, "! ")], [piece(Role::Text, warning)]);
    }
    for call in &record.calls {
        sheet.link(Target::Call(call.clone()), |sheet| call_line(sheet, call));
    }
    let source = source_piece(*source);
    let mut title = title(
        &format!("Last step: {} of round {}", record.name, position.round),
        [],
    );
    title.extend([piece(Role::Muted, " · "), source]);
    title
}
