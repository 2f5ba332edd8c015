//! Asks which of several readings of a source is meant.

use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use tui_input::Input;

use super::Dialog;
use super::popup::{Popup, WIDTH};
use crate::render::Styled;
use crate::run::Doubt;
use crate::text::{self, pad};
use crate::tui::app::App;
use crate::tui::ui::Ui;
use crate::tui::watcher::Request;
use crate::tui::widgets::{around, title};

const ADVICE: &str = "The file does not say. Afterwards, f and then w keep your choice.";

pub struct ChooseReading {
    doubt: Doubt,
    selected: usize,
    unused: Input,
}

impl ChooseReading {
    pub fn new(doubt: Doubt) -> Self {
        Self {
            doubt,
            selected: 0,
            unused: Input::default(),
        }
    }
}

impl Dialog for ChooseReading {
    fn input(&mut self) -> &mut Input {
        &mut self.unused
    }

    fn step(&mut self, by: isize) {
        self.selected = around(self.selected, by, self.doubt.possibilities.len());
    }

    fn submit(mut self: Box<Self>, app: &mut App) {
        let chosen = self.doubt.possibilities.swap_remove(self.selected);
        app.ui.watch(Request::Pick(chosen.map));
    }

    fn draw(&self, ui: &Ui, buffer: &mut Buffer) -> Position {
        let all = &self.doubt.possibilities;
        let mut popup = Popup::new(ui, WIDTH, all.len() + 2);
        popup.selected = self.selected;
        let longest = all.iter().map(|it| text::width(&it.map)).max().unwrap_or(0);
        popup.draw(title(&self.doubt.question, []), ui, buffer, |sheet| {
            sheet.line([ADVICE.muted()]);
            sheet.blank();
            let cells = longest.min(sheet.width / 2);
            popup.list(sheet, all, |sheet, it| {
                sheet.line([
                    pad(&it.map, cells).plain(),
                    format!("  {}", it.preview).muted(),
                ]);
            });
            Position::new(
                0,
                2 + self.selected.min(popup.rows().saturating_sub(3)) as u16,
            )
        })
    }
}
