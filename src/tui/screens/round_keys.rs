//! The commands that Rounds, Report and Diff have in common.

use super::replay::Replay;
use crate::run::Response;
use crate::tui::app::Command;
use crate::tui::dialogs::Respond;
use crate::tui::keymap::Action;
use crate::tui::ui::Ui;

pub fn round_command(action: Action, ui: &Ui) -> Option<Command> {
    let (run, round) = ui.round()?;
    let number = round.number;
    let select = |to: Option<u32>| Command::ui(move |ui| to.map(|to| ui.select_round(to)));
    let beside = |by| select(run.round_beside(number, by).map(|round| round.number));
    Some(match action {
        Action::Approve => Respond::command(ui, Response::Approved)?.hint("approve"),
        Action::Reject => Respond::command(ui, Response::Rejected(String::new()))?.hint("reject"),
        Action::Signal => Respond::command(ui, Response::Signal(String::new()))?.hint("signal"),
        Action::ReplayFromHere if ui.live_replay.is_none() && !ui.has_replay_edits => {
            Command::screen(Replay::begin_at_selection).hint_if(!ui.has_page(), "replay")
        }
        _ if ui.has_page() => return None,
        Action::Next => beside(1).hint("round"),
        Action::Previous => beside(-1),
        Action::BestRound => select(run.best_round),
        Action::Mark => {
            Command::ui(move |ui| ui.run.clone().map(|run| ui.toggle_mark(run, Some(number))))
        }
        _ => return None,
    })
}
