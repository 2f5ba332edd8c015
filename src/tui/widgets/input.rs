//! One line of text being typed.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use crate::text;

#[derive(Clone, Debug, Default)]
pub struct Input {
    before: String,
    after: String,
}

impl Input {
    pub fn new(text: &str) -> Self {
        Self {
            before: text::one_line(text),
            after: String::new(),
        }
    }

    pub fn text(&self) -> String {
        self.before.clone() + &self.after
    }

    pub fn paste(&mut self, pasted: &str) {
        self.before += &text::one_line(pasted);
    }

    pub fn press(&mut self, key: KeyEvent) {
        let last = self.before.len() - self.before.graphemes(true).next_back().map_or(0, str::len);
        let first = self.after.graphemes(true).next().map_or(0, str::len);
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Char('u'), true) => self.before.clear(),
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => {
                *self = Self {
                    before: String::new(),
                    after: self.text(),
                }
            }
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => {
                *self = Self {
                    before: self.text(),
                    after: String::new(),
                }
            }
            (KeyCode::Char(c), false) if !c.is_control() => self.before.push(c),
            (KeyCode::Backspace, _) => self.before.truncate(last),
            (KeyCode::Delete, _) => drop(self.after.drain(..first)),
            (KeyCode::Left, _) => self.after.insert_str(0, &self.before.split_off(last)),
            (KeyCode::Right, _) => self.before.extend(self.after.drain(..first)),
            _ => {}
        }
    }

    /// What fits in `cells` with the caret in view, and the caret's column.
    pub fn view(&self, cells: usize) -> (String, usize) {
        let before = text::tail(&self.before, cells.saturating_sub(1));
        (before.to_owned() + &self.after, text::width(before))
    }
}
