//! The screens. Each has a folder with its state, its keys and its view, and a line in [`TABS`].

pub mod diff;
pub mod doctor;
pub mod replay;
pub mod report;
mod round_keys;
pub mod rounds;
pub mod runs;
pub mod tune;

use std::any::{Any, TypeId};

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::app::Command;
use super::keymap::Action;
use super::ui::Ui;
use super::widgets::Panel;
use crate::doctor::Answer;
use crate::render::Piece;

/// Least width at which panes stand side by side.
const WIDE: u16 = 110;

/// The screens, in the order of their tabs.
#[rustfmt::skip]
pub const TABS: &[Tab] = &[
    tab::<rounds::Rounds>("1", "", "Show the rounds"),
    tab::<report::Report>("2", "", "Show the report"),
    tab::<diff::DiffScreen>("3 d", "diff", "Diff with the mark, the parent or the round before"),
    tab::<replay::Replay>("4", "", "Show the replay; at first, from the end of this round"),
    tab::<tune::Tune>("5", "", "Tune the weights and the policy, and test the judge"),
    tab::<doctor::Doctor>("6", "", "Show the doctor's findings and the gap ledger"),
    tab::<runs::Runs>("7", "", "Show the runs"),
];

pub struct Tab {
    pub screen: TypeId,
    pub new: fn() -> Box<dyn Screen>,
    pub keys: &'static str,
    /// The word for the footer; empty where the tab is hint enough.
    pub hint: &'static str,
    pub description: &'static str,
}

const fn tab<S: Screen + Default>(
    keys: &'static str,
    hint: &'static str,
    description: &'static str,
) -> Tab {
    Tab {
        screen: TypeId::of::<S>(),
        new: || Box::new(S::default()),
        keys,
        hint,
        description,
    }
}

pub trait Screen: Any {
    /// The text of its tab.
    fn name(&self, ui: &Ui) -> String;

    /// The panels, in the order in which Tab visits them. Absent where there is nothing to show.
    fn lay_out(&mut self, ui: &Ui, area: Rect) -> Option<Vec<Panel>>;

    /// What `action` does here, where that differs from what it does on every screen.
    fn command(&self, action: Action, ui: &Ui) -> Option<Command>;

    /// Called when the user asks for the screen.
    fn enter(&mut self, _: &mut Ui) {}

    /// Called for every event, whether or not the screen is shown.
    fn handle(&mut self, _: Event, _: &mut Ui) {}

    /// Starts whatever keeps the screen up to date. Called after every update.
    fn request_work(&mut self, _: &mut Ui) {}

    /// Draws what is not a panel.
    fn draw(&self, _: &Ui, _area: Rect, _: &mut Buffer) {}

    /// The doctor's answer about the run that the screen is on.
    fn answer<'a>(&'a self, ui: &'a Ui) -> Option<&'a Answer> {
        Some(&ui.diagnosis.answer)
    }

    /// The status line, in place of how the run ended.
    fn status(&self, _: &Ui) -> Option<Vec<Piece>> {
        None
    }

    /// The round that a click at `position` selects.
    fn round_at(&self, _: &Ui, _position: Position) -> Option<u32> {
        None
    }
}

/// A change to the shared state that a screen may have to follow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Started,
    RunOpened,
    /// The open run has grown, or has been replaced.
    RunChanged,
    RunClosed,
    /// The replay's fork has taken the place of the open run.
    Forked,
    /// The loop or the program that this process ran has ended.
    LoopEnded,
    RoundSelected,
    FieldPicked,
}
