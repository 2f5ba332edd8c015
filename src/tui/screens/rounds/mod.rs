//! The main screen: one round's queries, docs, score and gaps, or several rounds side by side.

mod columns;
mod layout;
pub mod panes;
pub mod steps;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Position, Rect};

use super::round_keys::round_command;
use super::{Event, Screen, WIDE};
use crate::render::Styled;
use crate::run::{Round, Run, Step, StepKind};
use crate::text::truncate;
use crate::tui::app::Command;
use crate::tui::keymap::Action;
use crate::tui::pages::{Page, RoundItem, fields};
use crate::tui::ui::Ui;
use crate::tui::widgets::chart::Chart;
use crate::tui::widgets::{Pane, Panel, title};

const STEPS: Pane = Pane::Named("steps");
const DETAIL: Pane = Pane::Named("selected row");
const DRAFT: Pane = Pane::Named("draft");
/// Least height at which the report is shown beside the selected row.
const LEAST_DRAFT: u16 = 10;

#[derive(Default)]
pub struct Rounds {
    is_comparing: bool,
    /// The pane whose selected row is shown in full: the one that had the focus last.
    source: Pane,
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
        let [_, steps, rest] = layout::bands(run, area);
        let (mut panels, left) = layout::panes(run, round, rest);
        let height = Panel::inside(steps).height.into();
        let is_named = |step: &Step| matches!(step.kind, StepKind::Named | StepKind::Edit);
        panels.push(STEPS.panel(steps, |sheet| {
            if round.steps.iter().any(is_named) || !run.provenance.is_external() {
                steps::write(sheet, run, round, height)
            } else if round.is_in_one_piece() && !round.has_calls() {
                fields::pane(sheet, run)
            } else {
                steps::calls(sheet, round)
            }
        }));
        let mut shown_in_full = Vec::new();
        if let Some(area) = left {
            if ![DETAIL, DRAFT].contains(&ui.panes.screen_focus()) {
                self.source = ui.panes.screen_focus();
            }
            let source = panels.iter().find(|panel| panel.pane == self.source);
            let selected = source
                .or(panels.first())
                .and_then(|it| ui.panes.selected_in(it));
            shown_in_full = details(selected, run, round, ui, area);
        } else if ui.panes.needle.is_empty() // Unfolding would move the matches.
            && let Some(panel) = panels
            .iter_mut()
            .find(|it| it.pane == ui.panes.screen_focus())
            && let Some(item) = ui.panes.selected_in::<RoundItem>(panel).cloned()
        {
            layout::unfold(panel, &item, run, round, rest);
        }
        let panels = panels.into_iter().map(|panel| panel.with_detail(DETAIL));
        Some(panels.chain(shown_in_full).collect())
    }

    fn handle(&mut self, event: Event, ui: &mut Ui) {
        if event == Event::RoundSelected {
            ui.panes.reset(DETAIL);
            ui.panes.reset(DRAFT);
        }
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
            Chart::new(run, round.number).draw(layout::bands(run, area)[0], &ui.theme, buffer);
        }
    }

    fn round_at(&self, ui: &Ui, position: Position) -> Option<u32> {
        let ((run, round), body) = (ui.round()?, ui.areas().body);
        let [chart, ..] = layout::bands(run, body);
        if self.is_comparing {
            columns::round_at(run, round, body, position.x).filter(|_| body.contains(position))
        } else {
            let number = Chart::new(run, round.number).round_at(chart, position.x);
            number.filter(|_| chart.contains(position))
        }
    }
}

/// The selected row in full, and the round's report if there is room or no row has more to show.
fn details(
    selected: Option<&RoundItem>,
    run: &Run,
    round: &Round,
    ui: &Ui,
    area: Rect,
) -> Vec<Panel> {
    let row = |item: &RoundItem, area| {
        DETAIL.panel(area, |sheet| item.write(sheet, ui).unwrap_or_default())
    };
    let draft = |area: Rect| {
        DRAFT.panel(area, |sheet| {
            sheet.paragraph(truncate(&round.body(), area.area() as usize).plain());
            title(run.labels.report, ["2 shows all".muted()])
        })
    };
    let has_draft = round.report.is_some();
    match selected {
        Some(item) if has_draft && area.width >= WIDE && area.height >= LEAST_DRAFT => {
            let [left, right] = Layout::horizontal([Fill(1); 2]).areas(area);
            vec![row(item, left), draft(right)]
        }
        Some(item) => vec![row(item, area)],
        None => Vec::from_iter(has_draft.then(|| draft(area))),
    }
}
