//! The screens and their shared state, and how messages change them.

mod command;
mod commands;
mod input;

use std::any::{Any, TypeId};

use anyhow::Result;
use ratatui::layout::Constraint::Length;

pub use self::command::{Command, OnText, Update};
pub use self::commands::shared_command;
pub use self::input::is_noise;
use super::jobs::{Slot, Ticket};
use super::keymap::Action;
use super::live::LOOP;
use super::screens::{Screen, TABS};
use super::ui::{Effect, Ui};
use super::widgets::{Cursor, Pane, Panel};
use crate::engine::Live;
use crate::render::Styled;

/// Longer lines are hard to read.
const MAX_PAGE_WIDTH: u16 = 140;

pub enum Message {
    Input(crossterm::event::Event),
    /// The engine in that slot has got further.
    Live(Slot, Live),
    /// A job has an update, and goes on.
    Interim(Ticket, Update),
    Ended(Ticket, Result<Update>),
}

pub struct App {
    pub ui: Ui,
    /// One screen for each of [`TABS`].
    pub screens: Vec<Box<dyn Screen>>,
}

impl App {
    pub fn new(ui: Ui) -> Self {
        let screens = TABS.iter().map(|tab| (tab.new)()).collect();
        let mut app = Self { ui, screens };
        app.lay_out();
        app
    }

    pub fn update(&mut self, message: Message) {
        match message {
            Message::Input(event) => self.input(event),
            Message::Live(LOOP, news) => {
                let body = self.ui.areas().body;
                _ = self.ui.live_run.as_mut().map(|run| run.hear(news));
                if self.ui.areas().body != body {
                    self.lay_out();
                }
            }
            Message::Live(_, news) => _ = self.ui.live_replay.as_mut().map(|run| run.hear(news)),
            Message::Interim(ticket, update) if self.ui.jobs.is_current(ticket) => {
                self.apply(update)
            }
            Message::Interim(..) => {}
            Message::Ended(ticket, result) => match (self.ui.jobs.redeem(ticket), result) {
                (true, Ok(update)) => self.apply(update),
                (false, Ok(_)) => {}
                (_, Err(error)) => self.apply(Update::ui(|ui| ui.fail(error))),
            },
        }
    }

    /// What the updates since the last call have asked for, and the screens need now.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        for screen in &mut self.screens {
            screen.request_work(&mut self.ui);
        }
        std::mem::take(&mut self.ui.effects)
    }

    pub fn apply(&mut self, update: Update) {
        update.apply(self);
        self.lay_out();
    }

    fn index_of(&self, screen: TypeId) -> usize {
        let index = TABS.iter().position(|tab| tab.screen == screen);
        index.unwrap_or_default()
    }

    pub fn screen(&self) -> &dyn Screen {
        &*self.screens[self.index_of(self.ui.screen())]
    }

    fn with_screen<S: Screen>(&mut self, change: impl FnOnce(&mut S, &mut Ui)) {
        let index = self.index_of(TypeId::of::<S>());
        if let Some(screen) = (&mut *self.screens[index] as &mut dyn Any).downcast_mut() {
            change(screen, &mut self.ui);
        }
    }

    fn enter(&mut self, screen: TypeId) {
        self.ui.set_screen(screen);
        self.ui.pages.clear();
        let index = self.index_of(screen);
        self.screens[index].enter(&mut self.ui);
    }

    /// What `action` would do right now. The page has the first say, and then the screen.
    pub fn command(&self, action: Action) -> Option<Command> {
        let page = self.ui.pages.last();
        page.and_then(|page| page.command(action, &self.ui))
            .or_else(|| self.screen().command(action, &self.ui))
            .or_else(|| shared_command(action, &self.ui))
    }

    pub fn can(&self, action: Action) -> bool {
        matches!(self.command(action), Some(Command::Ready { .. }))
    }

    pub fn perform(&mut self, action: Action) {
        match self.command(action) {
            // Moving must stay quick however long the sheet is, so it lays out only if need be.
            Some(Command::Ready { update, .. }) if matches!(action, Action::Move(_)) => {
                update.apply(self)
            }
            Some(Command::Ready { update, .. }) => self.apply(update),
            Some(Command::Refused(why)) => self.ui.say(why.warn()),
            Some(Command::Off) | None => {}
        }
    }

    fn move_cursor(&mut self, pane: Pane, to: impl FnOnce(Cursor, &Panel) -> Cursor) {
        self.ui.panes.move_cursor(pane, to);
        let panel = self.ui.panes.panel(pane);
        if panel.is_some_and(|panel| panel.detail.is_some()) {
            self.lay_out();
        }
    }

    /// Tells the screens what has happened, and lays out the one that is shown, and the page.
    fn lay_out(&mut self) {
        for event in std::mem::take(&mut self.ui.events) {
            for screen in &mut self.screens {
                screen.handle(event, &mut self.ui);
            }
        }
        let (index, body) = (self.index_of(self.ui.screen()), self.ui.areas().body);
        let panels = self.screens[index].lay_out(&self.ui, body);
        let page = self.ui.pages.last().map(|page| {
            let area = body.centered_horizontally(Length(MAX_PAGE_WIDTH));
            let write = |sheet: &mut _| page.write(sheet, &self.ui).unwrap_or_default();
            Pane::Page(self.ui.pages.len()).panel(area, write)
        });
        if self.ui.panes.replace(panels.unwrap_or_default(), page) {
            self.lay_out();
        }
    }
}
