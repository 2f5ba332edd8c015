//! The main screen: one round's queries, docs, score and gaps, or several rounds side by side.

pub mod chart;
pub mod compare;
pub mod panes;
pub mod steps;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use self::panes::{Room, View};
use super::{Pane, Panels, WIDE};
use crate::run::{Round, Run, StepKind};
use crate::tui::pages::fields;
use crate::tui::widgets::Panel;

const TALL: u16 = 26;

/// The chart, the steps, and the rest.
fn split(area: Rect) -> [Rect; 3] {
    let [top, rest] =
        Layout::vertical([Length(if area.height >= TALL { 8 } else { 6 }), Fill(1)]).areas(area);
    let steps = if area.width >= WIDE {
        Fill(1)
    } else {
        Length(50)
    };
    let [chart, steps] = Layout::horizontal([Fill(1), steps]).areas(top);
    [chart, steps, rest]
}

pub fn chart_area(area: Rect) -> Rect {
    split(area)[0]
}

pub fn panels(run: &Run, round: &Round, area: Rect) -> Panels {
    let [_, steps, rest] = split(area);
    let areas: [Rect; 4] = if area.width >= WIDE {
        Layout::horizontal([Fill(26), Fill(31), Fill(34), Fill(29)]).areas(rest)
    } else {
        let [upper, lower] = Layout::vertical([Fill(2), Fill(3)])
            .areas(rest)
            .map(|half| Layout::horizontal([Fill(1); 2]).areas::<2>(half));
        [upper[0], upper[1], lower[0], lower[1]]
    };
    let room = if area.width >= WIDE {
        Room::Tall
    } else {
        Room::Short
    };
    let four = panes::ALL
        .into_iter()
        .zip(areas)
        .map(|((pane, fill), area)| {
            (
                pane,
                Panel::new(area, |sheet| fill(sheet, View { run, round, room })),
            )
        });
    let steps = Panel::new(steps, |sheet| {
        let height = Panel::inside(steps).height.into();
        let has_steps = round
            .steps
            .iter()
            .any(|step| matches!(step.kind, StepKind::Named | StepKind::Edit));
        match (
            has_steps || !run.provenance.is_external(),
            round.is_in_one_piece() && !round.has_calls(),
        ) {
            (true, _) => steps::fill(sheet, run, round, height),
            (false, true) => fields::pane(sheet, run, height),
            (false, false) => steps::calls(sheet, round),
        }
    });
    four.chain([(Pane::Steps, steps)]).collect()
}
