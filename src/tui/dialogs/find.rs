//! The search line, which takes the place of the footer.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position};
use ratatui::widgets::{Clear, Widget};
use tui_input::Input;

use super::{Dialog, input};
use crate::render::{Role, Sheet};
use crate::tui::app::App;
use crate::tui::keymap::Action;
use crate::tui::ui::Ui;
use crate::tui::widgets::draw_row;

#[derive(Default)]
pub struct FindLine(Input);

impl Dialog for FindLine {
    fn input(&mut self) -> &mut Input {
        &mut self.0
    }

    fn submit(self: Box<Self>, app: &mut App) {
        app.ui.panes.search_for(self.0.value());
        app.perform(Action::FindNext);
    }

    fn draw(&self, ui: &Ui, buffer: &mut Buffer) -> Position {
        let area = ui.areas().footer.inner(Margin::new(1, 0));
        let mut sheet = Sheet::new(area.width.into());
        let caret = input::write(&mut sheet, "Find: ", &self.0);
        Clear.render(area, buffer);
        buffer.set_style(area, ui.theme.style(Role::Text));
        draw_row(&sheet.rows[0], area, &ui.theme, buffer);
        Position::new(area.x + caret.x, area.y)
    }
}
