//! The selected round against another.

use ratatui::layout::Rect;

use super::round_keys::round_command;
use super::{Event, Screen, WIDE};
use crate::compare::{Diff, Side};
use crate::render::changes::{Context, Hunk, Look};
use crate::render::{Styled, diff};
use crate::run::Run;
use crate::tui::app::{Command, shared_command};
use crate::tui::keymap::Action;
use crate::tui::ui::Ui;
use crate::tui::widgets::{Motion, Pane, Panel, title};

const DIFF: Pane = Pane::Named("diff");
const NOTHING_BEFORE: &str = "There is no round before this one. To compare it with any other, \
                              mark that round, or that run in Runs, with m.";

#[derive(Default)]
pub struct DiffScreen {
    look: Look,
}

impl Screen for DiffScreen {
    fn name(&self, _: &Ui) -> String {
        "Diff".to_owned()
    }

    fn lay_out(&mut self, ui: &Ui, area: Rect) -> Option<Vec<Panel>> {
        Some(vec![DIFF.panel(area, |sheet| {
            let Some((from, to)) = sides(ui) else {
                sheet.paragraph(NOTHING_BEFORE.muted());
                return title("Diff", []);
            };
            diff::write(sheet, &Diff::between(from, to), self.look);
            let look = if self.look.side_by_side {
                "side by side"
            } else {
                "unified"
            };
            title("Diff", [look.muted()])
        })])
    }

    fn command(&self, action: Action, ui: &Ui) -> Option<Command> {
        Some(match action {
            Action::NextPane | Action::PreviousPane => Command::Off,
            Action::Mark => round_command(action, ui)?.hint("mark"),
            Action::Move(Motion::NextLink) => shared_command(action, ui)?.hint("change"),
            Action::DiffLook if !ui.has_page() => {
                let other = if self.look.side_by_side {
                    "unified"
                } else {
                    "columns"
                };
                Command::screen(|diff: &mut Self, _| diff.look.side_by_side ^= true).hint(other)
            }
            Action::Open if !ui.has_page() && ui.selected::<Hunk>().is_some() => {
                let (context, word) = match self.look.is_unfolded() {
                    true => (Context::Near, "fold"),
                    false => (Context::All, "unfold"),
                };
                Command::screen(move |diff: &mut Self, _| diff.look.context = context).hint(word)
            }
            _ => round_command(action, ui)?,
        })
    }

    fn enter(&mut self, ui: &mut Ui) {
        if ui.has_replay_edits {
            ui.say("The replay's edits show here once a step has run.".warn());
        }
    }

    fn handle(&mut self, event: Event, ui: &mut Ui) {
        match event {
            Event::Started => self.look.side_by_side = ui.area.width >= WIDE,
            Event::RoundSelected => ui.panes.reset(DIFF),
            _ => {}
        }
    }
}

/// What is marked, else the parent's round, else the round before; and the selected round.
fn sides(ui: &Ui) -> Option<(Side<'_>, Side<'_>)> {
    let (run, round) = ui.round()?;
    let nearest = |run, number| {
        let round = Run::round(run, number).or(run.rounds.last().map(|last| &**last))?;
        Some(Side { run, round })
    };
    let fork = run.forked_from().filter(|fork| fork.round <= round.number);
    let parent = ui
        .parent
        .as_ref()
        .filter(|parent| fork.is_some_and(|fork| fork.id == parent.id));
    let from = match (&ui.marked, parent) {
        (Some((marked, number)), _) => nearest(marked, number.unwrap_or(round.number)),
        (None, Some(parent)) => nearest(parent, round.number),
        (None, None) => run.round_before(round).map(|round| Side { run, round }),
    };
    Some((from?, Side { run, round }))
}
