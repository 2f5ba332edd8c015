//! Feeds and shows one line of text being typed.

use crossterm::event::{Event, KeyEvent};
use ratatui::layout::Position;
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};

use crate::render::{Sheet, Styled};
use crate::text::{self, inert};

pub fn press(input: &mut Input, key: KeyEvent) {
    match to_input_request(&Event::Key(key)) {
        // Ctrl-U keeps what is after the caret, as it does in bash.
        Some(InputRequest::DeleteLine) => _ = input.handle(InputRequest::DeleteFromStart),
        Some(request) => _ = input.handle(request),
        None => {}
    }
}

pub fn paste(input: &mut Input, pasted: &str) {
    for c in pasted.chars() {
        input.handle(InputRequest::InsertChar(c));
    }
}

/// Writes what fits of `input` with the caret in view, and returns the caret's place on the sheet.
pub fn write(sheet: &mut Sheet, label: &str, input: &Input) -> Position {
    let mut rest = input.value().chars();
    let before: String = rest.by_ref().take(input.cursor()).collect();
    let (before, indent) = (inert(&before), text::width(label));
    let before = text::tail(&before, sheet.width.saturating_sub(indent + 1));
    let caret = (indent + text::width(before), sheet.rows.len());
    sheet.line([label.accent(), [before, rest.as_str()].concat().plain()]);
    Position::new(caret.0 as u16, caret.1 as u16)
}
