//! The main screen: one round's queries, docs, score and gaps, or several rounds side by side.

mod columns;
pub mod panes;
pub mod steps;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};

use self::panes::{Room, View};
use super::round_keys::round_command;
use super::{Screen, WIDE};
use crate::run::{Step, StepKind};
use crate::tui::app::Command;
use crate::tui::keymap::Action;
use crate::tui::pages::fields;
use crate::tui::ui::Ui;
use crate::tui::widgets::chart::Chart;
use crate::tui::widgets::{Pane, Panel};

const STEPS: Pane = Pane::Named("steps");
/// Least height at which the chart and the steps get two more rows.
const TALL: u16 = 26;

#[derive(Default)]
pub struct Rounds {
    is_comparing: bool,
}

impl Screen for Rounds {
    fn name(&self, _: &Ui) -> String {
        "Rounds".to_owned()
    }

    fn lay_out(&mut self, ui: &Ui, area: Rect) -> Option<Vec<Panel>> {
        let (run, round) = ui.round()?;
        if self.is_comparing {
            return Some(vec![columns::panel(run, round, area)]);
        }
        let [_, steps, rest] = areas(area);
        let (room, areas) = if area.width >= WIDE {
            (
                Room::Tall,
                Layout::horizontal([26, 31, 34, 29].map(Fill)).areas(rest),
            )
        } else {
            let halves = Layout::vertical([Fill(2), Fill(3)]).areas(rest);
            let [[a, b], [c, d]] = halves.map(|half| Layout::horizontal([Fill(1); 2]).areas(half));
            (Room::Short, [a, b, c, d])
        };
        let mut panels = Vec::new();
        for ((pane, write), area) in panes::ALL.into_iter().zip(areas) {
            panels.push(pane.panel(area, |sheet| write(sheet, View { run, round, room })));
        }
        let height = Panel::inside(steps).height.into();
        let is_named = |step: &Step| matches!(step.kind, StepKind::Named | StepKind::Edit);
        panels.push(STEPS.panel(steps, |sheet| {
            if round.steps.iter().any(is_named) || !run.provenance.is_external() {
                steps::write(sheet, run, round, height)
            } else if round.is_in_one_piece() && !round.has_calls() {
                fields::pane(sheet, run, height)
            } else {
                steps::calls(sheet, round)
            }
        }));
        Some(panels)
    }

    fn command(&self, action: Action, ui: &Ui) -> Option<Command> {
        let step_band = |by| Command::ui(move |ui| columns::step_band(ui, by));
        Some(match action {
            _ if ui.has_page() => round_command(action, ui)?,
            Action::Compare => Command::screen(|rounds: &mut Self, _| rounds.is_comparing ^= true)
                .hint(if self.is_comparing {
                    "one round"
                } else {
                    "compare"
                }),
            Action::NextPane if self.is_comparing => step_band(1).hint("pane"),
            Action::PreviousPane if self.is_comparing => step_band(-1),
            _ => round_command(action, ui)?,
        })
    }

    fn draw(&self, ui: &Ui, area: Rect, buffer: &mut Buffer) {
        if let Some((run, round)) = ui.round().filter(|_| !self.is_comparing) {
            Chart::new(run, round.number).draw(areas(area)[0], &ui.theme, buffer);
        }
    }

    fn round_at(&self, ui: &Ui, position: Position) -> Option<u32> {
        let ((run, round), body) = (ui.round()?, ui.areas().body);
        let [chart, ..] = areas(body);
        if self.is_comparing {
            columns::round_at(run, round, body, position.x).filter(|_| body.contains(position))
        } else {
            let number = Chart::new(run, round.number).round_at(chart, position.x);
            number.filter(|_| chart.contains(position))
        }
    }
}

/// The areas of the chart, the steps and the four panes.
fn areas(area: Rect) -> [Rect; 3] {
    let height = if area.height >= TALL { 8 } else { 6 };
    let [top, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    let steps = if area.width >= WIDE {
        Fill(1)
    } else {
        Length(50)
    };
    let [chart, steps] = Layout::horizontal([Fill(1), steps]).areas(top);
    [chart, steps, rest]
}
