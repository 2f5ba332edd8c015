//! Every action that works, narrowed by typing.

use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use tui_input::Input;

use super::popup::{Popup, WIDTH};
use super::{Dialog, input};
use crate::render::Styled;
use crate::tui::app::App;
use crate::tui::keymap::{self, Action, Binding};
use crate::tui::ui::Ui;
use crate::tui::widgets::{around, title};

#[derive(Default)]
pub struct Palette {
    input: Input,
    /// The bindings that work where the palette was opened, with plain moves last.
    bindings: Vec<Binding>,
    selected: usize,
}

impl Palette {
    pub fn open(app: &mut App) {
        use Action::{Move, NextPane, PreviousPane};
        let works =
            |binding: &Binding| binding.action != Action::Palette && app.can(binding.action);
        let mut palette = Self::default();
        palette.bindings.extend(keymap::bindings().filter(works));
        let is_move =
            |binding: &Binding| matches!(binding.action, Move(_) | NextPane | PreviousPane);
        palette.bindings.sort_by_key(is_move);
        app.ui.open_dialog(palette);
    }

    /// The bindings whose description has every word that was typed.
    fn matches(&self) -> Vec<&Binding> {
        let typed = self.input.value().to_lowercase();
        let fits = |binding: &&Binding| {
            let description = binding.description.to_lowercase();
            typed
                .split_whitespace()
                .all(|word| description.contains(word))
        };
        self.bindings.iter().filter(fits).collect()
    }
}

impl Dialog for Palette {
    fn input(&mut self) -> &mut Input {
        // Typing changes the list.
        self.selected = 0;
        &mut self.input
    }

    fn step(&mut self, by: isize) {
        self.selected = around(self.selected, by, self.matches().len());
    }

    fn submit(self: Box<Self>, app: &mut App) {
        if let Some(binding) = self.matches().get(self.selected) {
            app.perform(binding.action);
        }
    }

    fn draw(&self, ui: &Ui, buffer: &mut Buffer) -> Position {
        let matches = self.matches();
        let mut popup = Popup::new(ui, WIDTH, self.bindings.len() + 2);
        // It shrinks from below, so that the line being typed stays where it is.
        popup.area.height = popup.area.height.min(matches.len().max(1) as u16 + 4);
        popup.selected = self.selected;
        let title = title("Actions", [matches.len().to_string().muted()]);
        popup.draw(title, ui, buffer, |sheet| {
            let caret = input::write(sheet, ": ", &self.input);
            sheet.blank();
            popup.list(sheet, &matches, |sheet, binding| {
                sheet.spread([binding.description.plain()], [binding.keys.muted()]);
            });
            if matches.is_empty() {
                sheet.paragraph("No action on this screen matches.".muted());
            }
            caret
        })
    }
}
