//! Every action that applies, narrowed by typing.

use ratatui::layout::{Constraint, Rect};

use super::{Popup, WIDTH, input_line};
use crate::render::Role;
use crate::tui::keymap::{Action, BINDINGS, Binding};
use crate::tui::screens::title;
use crate::tui::widgets::{Input, Panel, piece};

pub struct Palette {
    pub input: Input,
    /// Those that work where the palette was opened.
    pub actions: Vec<Action>,
    pub selected: usize,
}

impl Palette {
    /// The actions whose description has every word that was typed, with plain moves last.
    pub fn matches(&self) -> Vec<&'static Binding> {
        let typed = self.input.text().to_lowercase();
        let fits = |binding: &Binding| {
            typed
                .split_whitespace()
                .all(|word| binding.description.to_lowercase().contains(word))
        };
        let applies = |binding: &&Binding| self.actions.contains(&binding.action) && fits(binding);
        let mut matches = Vec::from_iter(BINDINGS.iter().filter(applies));
        matches.sort_by_key(|own| {
            matches!(
                own.action,
                Action::Move(_) | Action::NextPane | Action::PreviousPane
            )
        });
        matches
    }

    pub fn popup(&self, screen: Rect) -> Popup {
        let matches = self.matches();
        let all = Constraint::Max(self.actions.len() as u16 + 4);
        let mut area = screen.centered(Constraint::Max(WIDTH), all);
        // It shrinks from below, so that the line being typed stays where it is.
        area.height = area.height.min(matches.len().max(1) as u16 + 4);
        let rows = usize::from(area.height.saturating_sub(4)).max(1);
        let first = (self.selected + 1).saturating_sub(rows);
        let mut caret = 0;
        let panel = Panel::new(area, |sheet| {
            caret = input_line(sheet, ": ", &self.input);
            sheet.blank();
            for binding in matches.iter().skip(first).take(rows) {
                let (left, right) = (
                    [piece(Role::Text, binding.description)],
                    [piece(Role::Muted, binding.keys)],
                );
                sheet.link((), |sheet| sheet.spread(left, right));
            }
            if matches.is_empty() {
                sheet.paragraph(piece(Role::Muted, "No action on this screen matches."));
            }
            title("Actions", [piece(Role::Muted, matches.len().to_string())])
        });
        Popup {
            panel,
            caret: (caret, 0),
            selected: self.selected - first,
        }
    }
}
