//! The frame of a dialog, in the middle of the screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Max;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::widgets::{Clear, Widget};

use crate::render::{Role, Sheet};
use crate::text;
use crate::tui::ui::Ui;
use crate::tui::widgets::{Cursor, Pane, Panel, Title};

pub const WIDTH: u16 = 72;

pub struct Popup {
    pub area: Rect,
    /// The index of the selected choice.
    pub selected: usize,
}

impl Popup {
    /// A popup for `rows` rows, or for as many as the screen has room for.
    pub fn new(ui: &Ui, width: u16, rows: usize) -> Self {
        let height = u16::try_from(rows + 2).unwrap_or(u16::MAX);
        let area = ui.areas().body.centered(Max(width), Max(height));
        Self { area, selected: 0 }
    }

    /// The rows that `write` needs in a popup of the usual width.
    pub fn measure(ui: &Ui, write: impl FnOnce(&mut Sheet) -> Position) -> usize {
        let mut sheet = Sheet::new(Panel::inside(Self::new(ui, WIDTH, 1).area).width.into());
        write(&mut sheet);
        sheet.rows.len()
    }

    pub fn rows(&self) -> usize {
        Panel::inside(self.area).height.into()
    }

    /// Writes as many `choices` as fit below what `sheet` has, with the selected one in view.
    pub fn list<T>(&self, sheet: &mut Sheet, choices: &[T], write: impl Fn(&mut Sheet, &T)) {
        let room = self.rows().saturating_sub(sheet.rows.len()).max(1);
        let first = (self.selected + 1).saturating_sub(room);
        for choice in choices.iter().skip(first).take(room) {
            sheet.link((), |sheet| write(sheet, choice));
        }
    }

    /// Draws the popup. `write` returns the caret's place on the sheet, and this on the screen.
    pub fn draw(
        &self,
        title: Title,
        ui: &Ui,
        buffer: &mut Buffer,
        write: impl FnOnce(&mut Sheet) -> Position,
    ) -> Position {
        let mut caret = Position::ORIGIN;
        let panel = Pane::Unnamed.panel(self.area, |sheet| {
            caret = write(sheet);
            title
        });
        let cleared = self.area.outer(Margin::new(1, 0)).intersection(buffer.area);
        for y in cleared.top()..cleared.bottom() {
            // A wide character that straddles the left edge would hide the frame.
            if let Some(cell) = buffer.cell_mut((cleared.x.saturating_sub(1), y))
                && text::width(cell.symbol()) > 1
            {
                cell.set_char(' ');
            }
        }
        Clear.render(cleared, buffer);
        buffer.set_style(cleared, ui.theme.style(Role::Text));
        // In a list that has scrolled, the selected choice is the last one written.
        let (top, link) = (0, self.selected);
        let cursor = Cursor { top, link }.clamped(&panel);
        panel.draw(cursor, true, "", &ui.theme, buffer);
        let inside = Panel::inside(self.area);
        Position::new(inside.x + caret.x, inside.y + caret.y)
    }
}
