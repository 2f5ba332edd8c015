//! Turns keys and clicks into actions, or hands them to the open dialog.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::{Position, Rect};

use super::actions::around;
use super::{App, Effect};
use crate::engine::Breakpoint;
use crate::render::Role;
use crate::tui::chrome;
use crate::tui::dialogs::{Dialog, FIELDS, Question};
use crate::tui::keymap::{self, Action};
use crate::tui::screens::rounds::{self, chart, compare};
use crate::tui::screens::{Pane, Screen};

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
    pub(super) fn input(&mut self, event: Event) -> Option<Effect> {
        self.notice = None;
        match event {
            Event::Resize(width, height) => {
                self.area = Rect::new(0, 0, width, height);
                self.lay_out();
            }
            Event::Key(key) if keymap::name(key).as_deref() == Some("ctrl-c") => {
                return Some(Effect::Quit);
            }
            Event::Key(key) if keymap::actions(key).eq([keymap::Action::StopJob]) => {
                return self.perform(keymap::Action::StopJob);
            }
            Event::Key(key) => {
                return match self.dialog.take() {
                    Some(dialog) => self.type_in(dialog, key),
                    None => {
                        let mut actions = keymap::actions(key);
                        self.perform(
                            actions
                                .clone()
                                .find(|action| self.can(*action))
                                .or(actions.next())?,
                        )
                    }
                };
            }
            Event::Paste(text) => self.dialog.as_mut()?.input().paste(&text),
            Event::Mouse(mouse) if self.dialog.is_none() => return self.point(mouse),
            _ => {}
        }
        None
    }

    fn type_in(&mut self, mut dialog: Dialog, key: KeyEvent) -> Option<Effect> {
        let by = match key.code {
            KeyCode::Down | KeyCode::Tab => 1,
            KeyCode::Up | KeyCode::BackTab => -1,
            _ => 0,
        };
        match (&mut dialog, key.code) {
            (_, KeyCode::Esc) => return None,
            (Dialog::Find(input), KeyCode::Enter) => {
                (self.needle, self.last_match) = (input.text().trim().to_lowercase(), None);
                return self.perform(Action::FindNext);
            }
            (Dialog::Palette(palette), KeyCode::Enter) => {
                return self.perform(palette.matches().get(palette.selected)?.action);
            }
            (Dialog::Edit(path, input), KeyCode::Enter) => {
                return self.finish_edit(path.take(), input.text());
            }
            (Dialog::Ask(question, input), KeyCode::Enter) => {
                return self.answer(std::mem::replace(question, Question::Rounds), &input.text());
            }
            (Dialog::Respond(responding), KeyCode::Enter) => return self.respond(responding),
            (Dialog::Field(picker), KeyCode::Enter) => {
                let (field, _) = picker.matches().into_iter().nth(picker.selected)?;
                self.debugger.view = None;
                self.screen = if self.screen == Screen::Replay {
                    Screen::Rounds
                } else {
                    self.screen
                };
                return Some(Effect::Pick(picker.role, field));
            }
            (Dialog::Field(picker), _) if by != 0 => {
                picker.selected = around(picker.selected, by, picker.matches().len())
            }
            (Dialog::Field(picker), _) => {
                picker.input.press(key);
                picker.selected = 0;
            }
            (Dialog::Breakpoints(list), KeyCode::Enter) => match list.chosen() {
                Ok(chosen) => return self.toggle_breakpoint(chosen),
                Err(problem) => self.notice = Some((Role::Warn, problem)),
            },
            (Dialog::Breakpoints(list), _) if by != 0 => {
                list.selected = around(list.selected, by, list.choices.len())
            }
            (Dialog::NewRun(form), KeyCode::Enter) => match form.settings() {
                Ok(settings) => {
                    // Should the checks fail, the form opens again as it was left.
                    self.layers = Ok(form.layers());
                    return self.start(settings, None);
                }
                Err(_) => form.field = around(form.field, 1, FIELDS.len()),
            },
            (Dialog::NewRun(form), _) if by != 0 => {
                form.field = around(form.field, by, FIELDS.len())
            }
            (Dialog::Palette(palette), _) => {
                palette.input.press(key);
                palette.selected = if by == 0 {
                    0
                } else {
                    around(palette.selected, by, palette.matches().len())
                };
            }
            _ => dialog.input().press(key),
        }
        self.dialog = Some(dialog);
        None
    }

    fn toggle_breakpoint(&mut self, breakpoint: Breakpoint) -> Option<Effect> {
        match self.breakpoints.iter().position(|set| *set == breakpoint) {
            Some(at) => drop(self.breakpoints.remove(at)),
            None => self.breakpoints.push(breakpoint),
        }
        let set = Vec::from_iter(self.breakpoints.iter().map(ToString::to_string)).join(", ");
        self.notice = Some((
            Role::Accent,
            format!(
                "Breakpoints: {}",
                if set.is_empty() { "none" } else { &set }
            ),
        ));
        self.lay_out();
        Some(Effect::Breakpoints(self.breakpoints.clone()))
    }

    fn point(&mut self, mouse: MouseEvent) -> Option<Effect> {
        let position = Position::new(mouse.column, mouse.row);
        let under = self
            .visible()
            .iter()
            .find(|(_, panel)| panel.area.contains(position))
            .map(|(pane, _)| *pane);
        let rows = match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => return self.click(position, under),
            MouseEventKind::Down(MouseButton::Right) => return self.perform(Action::Back),
            MouseEventKind::ScrollDown => WHEEL_ROWS,
            MouseEventKind::ScrollUp => -WHEEL_ROWS,
            _ => return None,
        };
        self.move_cursor(under?, |cursor, sheet, height| {
            cursor.scrolled_by(rows, sheet, height)
        });
        None
    }

    fn click(&mut self, position: Position, under: Option<Pane>) -> Option<Effect> {
        if let Some(action) = chrome::action_at(self, position) {
            return self.perform(action);
        }
        if let Some(number) = self
            .round_at(position)
            .filter(|number| self.round().is_some_and(|round| round.number != *number))
        {
            self.select_round(number);
            self.lay_out();
            return None;
        }
        let pane = under?;
        let (cursor, had_focus) = (self.cursor(pane), pane == self.focused());
        if self.pages.is_empty() {
            self.focus = pane;
            self.lay_out();
        }
        let link = self.panel(pane)?.link_at(position, cursor)?;
        if had_focus && link == cursor.link {
            return self.perform(Action::Open);
        }
        self.move_cursor(pane, |cursor, sheet, height| {
            cursor.on_link(link, sheet, height)
        });
        None
    }

    /// The round whose point in the chart, or whose column, is at `position`.
    fn round_at(&self, position: Position) -> Option<u32> {
        let (run, round, body) = (self.run.as_ref()?, self.round()?, self.areas().body);
        let area = if self.is_comparing {
            body
        } else {
            rounds::chart_area(body)
        };
        match self.screen == Screen::Rounds && self.pages.is_empty() && area.contains(position) {
            true if self.is_comparing => compare::round_at(run, round, area, position.x),
            true => chart::round_at(run, round.number, area, position.x),
            false => None,
        }
    }
}
