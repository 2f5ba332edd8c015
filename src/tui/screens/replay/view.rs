//! The panels and the status line of the Replay screen.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::tree::{self, Folds};
use super::{Replay, last_step};
use crate::engine::Breakpoint;
use crate::render::{Piece, Role, Sheet, Styled, piece};
use crate::replay::{ReplayView, Replies, Stop};
use crate::run::{Run, Standing, Status};
use crate::store::Position;
use crate::text::{self, pad};
use crate::tui::screens::WIDE;
use crate::tui::screens::rounds::steps;
use crate::tui::ui::Ui;
use crate::tui::widgets::{Pane, Panel, Title, title};

pub const TREE: Pane = Pane::Named("tree");
pub const LAST_STEP: Pane = Pane::Named("last step");
pub const TIMELINE: Pane = Pane::Named("timeline");

pub fn panels(ui: &Ui, run: &Run, view: &ReplayView, folds: &Folds, area: Rect) -> Vec<Panel> {
    let width = if area.width >= WIDE { 30 } else { 25 };
    let [steps, right] = Layout::horizontal([Length(width), Fill(1)]).areas(area);
    let most = right.height * 11 / 20;
    let rows = most.saturating_sub(2).into();
    let mut last = LAST_STEP.panel(right, |sheet| last_step::write(sheet, view, rows));
    let [above, state] =
        Layout::vertical([Length(last.needed_height().min(most)), Fill(1)]).areas(right);
    last.area = above;
    vec![
        TREE.panel(state, |sheet| tree::write(sheet, view, folds)),
        last,
        TIMELINE.panel(steps, |sheet| timeline(sheet, run, view, &ui.breakpoints)),
    ]
}

/// Lists the rounds. Only those of the last step and of the next show their steps.
fn timeline(sheet: &mut Sheet, run: &Run, view: &ReplayView, breakpoints: &[Breakpoint]) -> Title {
    let dot = |at| {
        if breakpoints.contains(&at) {
            "● "
        } else {
            "  "
        }
        .bad()
    };
    let (cursor, end) = (view.cursor, view.recorded.end);
    let last_recorded = end.round.saturating_sub((end.step == 0).into());
    let mut numbers = BTreeSet::from_iter(run.rounds.iter().map(|round| round.number));
    numbers.retain(|number| *number <= last_recorded);
    numbers.extend((last_recorded + 1..cursor.round).chain(view.steps.keys().copied()));
    numbers.extend((!view.is_finished).then_some(cursor.round));
    let last_round = view.last_step.as_ref().map(|(last, ..)| last.round);
    for round in numbers {
        let score = run.round(round).and_then(|round| round.score());
        let score = score.map(|score| run.scale().label(score).muted());
        let name = [
            format!("Round {round} ").heading(),
            dot(Breakpoint::Round(round)),
        ];
        sheet.link(Position::start_of(round), |sheet| {
            sheet.spread(name, score.as_slice())
        });
        if round != cursor.round && Some(round) != last_round {
            continue;
        }
        for (step, name) in view.steps_of(run, round).into_iter().enumerate() {
            let here = Position { round, step };
            let (mark, role) = match here.cmp(&cursor) {
                Ordering::Less => (mark_of_taken(run, view, here), Role::Text),
                Ordering::Equal => ("▶ ".accent(), Role::Accent),
                Ordering::Greater if here < end => ("· ".muted(), Role::Muted),
                Ordering::Greater => ("  ".muted(), Role::Muted),
            };
            if here == cursor || (view.is_finished && here < cursor) {
                sheet.anchor = Some(sheet.rows.len());
            }
            let replies = view.replies.get(&here).filter(|_| here < cursor).copied();
            let padded = piece(role, pad(name, text::width(name).max(7)));
            let left = [mark, padded, dot(Breakpoint::Step(name.to_owned()))];
            sheet.link(here, |sheet| {
                sheet.spread(left, replies.map(origin).as_slice())
            });
        }
    }
    title("Steps", [])
}

/// The mark that the step has in Rounds, if it is the recorded one.
fn mark_of_taken(run: &Run, view: &ReplayView, at: Position) -> Piece {
    match run
        .round(at.round)
        .and_then(|round| round.steps.get(at.step))
    {
        Some(step) if step.status.is_some() && at < view.recorded.end => {
            steps::mark(Some(step), None)
        }
        _ => "✓ ".good(),
    }
}

pub fn origin(replies: Replies) -> Piece {
    let role = if replies == Replies::Live {
        Role::Warn
    } else {
        Role::Muted
    };
    piece(role, replies.to_string())
}

/// Where the replay stands, and why it has stopped there.
pub fn standing(replay: &Replay, run: &Run, view: &ReplayView) -> Vec<Piece> {
    let Position { round, step } = view.cursor;
    let next = view
        .steps_of(run, round)
        .get(step)
        .copied()
        .unwrap_or_default();
    let next = format!("Next: {next} of round {round}");
    let may_go_on = matches!(&run.status, Status::External(now) if *now != Standing::Ended);
    let has_code = view.code.is_some();
    let line = match &replay.stop {
        _ if view.is_finished && may_go_on && !has_code => {
            "No later state was saved. ← steps back.".accent()
        }
        _ if view.is_finished => "The run ends here. ← steps back.".good(),
        _ if has_code && replay.pending > 0 => "Running your code…".accent(),
        Some(Stop::Raised(_)) => "Your code failed, and the state is as it was.".bad(),
        Some(Stop::Breakpoint(hit)) => format!("At the breakpoint {hit}.").warn(),
        Some(Stop::Diverged(found)) => format!("Stopped at {}.", found.headline()).warn(),
        Some(Stop::Suspended(why)) => format!("Suspended: {}", why.message).warn(),
        _ if !view.unsaved.is_empty() => {
            format!("{next}, in a fork with {}", view.unsaved.join("; ")).warn()
        }
        _ if has_code => format!("{next}, by your code. Nothing is sent unasked.").accent(),
        _ if view.cursor < view.recorded.end => format!("{next}, from the recording.").accent(),
        _ => format!("{next}. The recording ends here; nothing is sent unasked.").accent(),
    };
    vec![piece(line.role, "▶ "), line.text().plain()]
}
