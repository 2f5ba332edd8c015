//! The report of a round, beside the source of the selected claim.

mod view;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::round_keys::round_command;
use super::{Screen, WIDE};
use crate::run::FieldRole;
use crate::run::Round;
use crate::tui::app::Command;
use crate::tui::keymap::Action;
use crate::tui::pages::{Item, RoundItem};
use crate::tui::ui::Ui;
use crate::tui::widgets::{Pane, Panel};

const REPORT: Pane = Pane::Named("report");
const SOURCE: Pane = Pane::Named("source");
const COVERAGE: Pane = Pane::Named("coverage");

#[derive(Default)]
pub struct Report;

impl Screen for Report {
    fn name(&self, ui: &Ui) -> String {
        let labels = ui.run.as_ref().map(|run| run.labels);
        labels.unwrap_or_default().report.to_owned()
    }

    fn lay_out(&mut self, ui: &Ui, area: Rect) -> Option<Vec<Panel>> {
        let (run, round) = ui.round()?;
        // Until a round has written its own, the last round's report is the current one.
        let is_unwritten = round.report.is_none() && !round.is_finished;
        let round = run
            .round_before(round)
            .filter(|_| is_unwritten)
            .unwrap_or(round);
        let report = |area| REPORT.panel(area, |sheet| view::report(sheet, run, round));
        let has_no_sources = run.lacks(FieldRole::Docs) && round.cited().is_empty();
        if !run.labels.is_research || has_no_sources {
            return Some(vec![report(area)]);
        }
        let [main, source, coverage] = areas(round, area);
        let report = report(main).with_detail(SOURCE);
        let claim = match ui.panes.selected_in(&report) {
            Some(RoundItem(_, Item::Claim(claim))) => Some(claim.as_str()),
            _ => None,
        };
        let source = SOURCE.panel(source, |sheet| view::source(sheet, run, round, claim));
        let coverage = COVERAGE.panel(coverage, |sheet| view::coverage(sheet, round));
        Some(vec![report, source, coverage])
    }

    fn command(&self, action: Action, ui: &Ui) -> Option<Command> {
        match action {
            Action::Copy if ui.panes.focus() == REPORT => {
                Some(Command::ui(|ui| ui.copy(&ui.panes.focused_text())).hint("copy"))
            }
            _ => round_command(action, ui),
        }
    }
}

/// The areas of the report, the source and the coverage.
fn areas(round: &Round, area: Rect) -> [Rect; 3] {
    if area.width < WIDE {
        let height = (area.height / 3).max(6);
        let [report, below] = Layout::vertical([Fill(1), Length(height)]).areas(area);
        let [source, coverage] = Layout::horizontal([Fill(1), Length(35)]).areas(below);
        return [report, source, coverage];
    }
    let rows = if round.coverage.is_empty() {
        3
    } else {
        round.coverage.len() as u16
    };
    let [report, side] = Layout::horizontal([Fill(5), Fill(3)]).areas(area);
    let height = rows.min(area.height / 3) + 2;
    let [coverage, source] = Layout::vertical([Length(height), Fill(1)]).areas(side);
    [report, source, coverage]
}
