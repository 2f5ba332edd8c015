//! Turns keys and clicks into actions, or hands them to the open dialog.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::{Position, Rect};

use super::App;
use crate::tui::chrome;
use crate::tui::dialogs::{Dialog, input};
use crate::tui::keymap::{self, Action};
use crate::tui::widgets::Pane;

const WHEEL_ROWS: isize = 3;

/// Whether an event can change nothing, and so is not worth a frame.
pub fn is_noise(event: &Event) -> bool {
    match event {
        Event::Key(key) => key.kind == KeyEventKind::Release,
        Event::Mouse(mouse) => matches!(
            mouse.kind,
            MouseEventKind::Moved | MouseEventKind::Drag(_) | MouseEventKind::Up(_)
        ),
        Event::FocusGained | Event::FocusLost => true,
        Event::Paste(_) | Event::Resize(..) => false,
    }
}

impl App {
    pub(super) fn input(&mut self, event: Event) {
        self.ui.notice = None;
        match (event, &mut self.ui.dialog) {
            (Event::Resize(width, height), _) => {
                self.ui.area = Rect::new(0, 0, width, height);
                self.lay_out();
            }
            (Event::Key(key), _) => self.press(key),
            (Event::Paste(text), Some(dialog)) => dialog.paste(&text),
            (Event::Mouse(mouse), None) => self.point(mouse),
            _ => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        let name = keymap::name(key).unwrap_or_default();
        // These two work while typing too, as they do in a shell.
        let is_signal = matches!(name.as_str(), "ctrl-c" | "ctrl-z");
        if let Some(dialog) = self.ui.dialog.take_if(|_| !is_signal) {
            return self.type_in(dialog, key);
        }
        let actions = keymap::actions(&name);
        let ready = actions.iter().find(|action| self.can(**action));
        if let Some(action) = ready.or(actions.first()) {
            self.perform(*action);
        }
    }

    fn type_in(&mut self, mut dialog: Box<dyn Dialog>, key: KeyEvent) {
        match key.code {
            KeyCode::Esc => return,
            KeyCode::Enter => {
                dialog.submit(self);
                return self.lay_out();
            }
            KeyCode::Down | KeyCode::Tab => dialog.step(1),
            KeyCode::Up | KeyCode::BackTab => dialog.step(-1),
            _ => input::press(dialog.input(), key),
        }
        self.ui.dialog = Some(dialog);
    }

    fn point(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let under = self.ui.panes.at(position);
        let (pane, rows) = match (mouse.kind, under) {
            (MouseEventKind::Down(MouseButton::Left), _) => return self.click(position, under),
            (MouseEventKind::Down(MouseButton::Right), _) => return self.perform(Action::Back),
            (MouseEventKind::ScrollDown, Some(pane)) => (pane, WHEEL_ROWS),
            (MouseEventKind::ScrollUp, Some(pane)) => (pane, -WHEEL_ROWS),
            _ => return,
        };
        self.move_cursor(pane, |cursor, panel| cursor.scrolled_by(rows, panel));
    }

    fn click(&mut self, position: Position, under: Option<Pane>) {
        if let Some(action) = chrome::action_at(self, position) {
            return self.perform(action);
        }
        if let Some(number) = self.screen().round_at(&self.ui, position)
            && matches!(self.ui.round(), Some((_, round)) if round.number != number)
            && !self.ui.has_page()
        {
            self.ui.select_round(number);
            return self.lay_out();
        }
        let Some(pane) = under else { return };
        let had_focus = pane == self.ui.panes.focus();
        self.ui.panes.set_focus(pane);
        self.lay_out();
        match self.ui.panes.link_at(pane, position) {
            Some((_, true)) if had_focus => self.perform(Action::Open),
            Some((link, _)) => self.move_cursor(pane, |cursor, panel| cursor.on_link(link, panel)),
            None => {}
        }
    }
}
