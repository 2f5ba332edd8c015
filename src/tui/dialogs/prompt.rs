//! Asks for one line of text on behalf of a screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use tui_input::Input;

use super::popup::{Popup, WIDTH};
use super::{Dialog, input};
use crate::render::{Sheet, Styled};
use crate::tui::app::{App, OnText};
use crate::tui::ui::Ui;
use crate::tui::widgets::title;

pub struct Prompt {
    title: String,
    advice: String,
    input: Input,
    then: OnText,
}

impl Prompt {
    pub fn new(
        title: impl Into<String>,
        advice: impl Into<String>,
        text: impl Into<String>,
        then: OnText,
    ) -> Self {
        Self {
            title: title.into(),
            advice: advice.into(),
            input: Input::new(text.into()),
            then,
        }
    }
}

impl Dialog for Prompt {
    fn input(&mut self) -> &mut Input {
        &mut self.input
    }

    /// A value keeps its white space. Terminals send a pasted line break as a carriage return.
    fn paste(&mut self, text: &str) {
        input::paste(
            &mut self.input,
            &text.replace("\r\n", "\n").replace('\r', "\n"),
        );
    }

    fn has_choices(&self) -> bool {
        false
    }

    fn submit(self: Box<Self>, app: &mut App) {
        app.apply((self.then)(self.input.into()));
    }

    fn draw(&self, ui: &Ui, buffer: &mut Buffer) -> Position {
        let write = |sheet: &mut Sheet| {
            let caret = input::write(sheet, "> ", &self.input);
            sheet.blank();
            sheet.paragraph(self.advice.muted());
            caret
        };
        let popup = Popup::new(ui, WIDTH, Popup::measure(ui, write));
        popup.draw(title(&self.title, []), ui, buffer, write)
    }
}
