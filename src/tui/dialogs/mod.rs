//! What takes the keyboard for typing: the search line, and the popups.

mod breakpoints;
mod choose_reading;
mod field_picker;
mod find;
pub mod input;
mod new_run;
mod palette;
mod popup;
mod prompt;
mod respond;

use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use tui_input::Input;

pub use self::breakpoints::BreakpointList;
pub use self::choose_reading::ChooseReading;
pub use self::field_picker::FieldPicker;
pub use self::find::FindLine;
pub use self::new_run::NewRunForm;
pub use self::palette::Palette;
pub use self::prompt::Prompt;
pub use self::respond::Respond;
use super::app::App;
use super::ui::Ui;

pub trait Dialog {
    /// The line that the next key is typed into.
    fn input(&mut self) -> &mut Input;

    fn paste(&mut self, text: &str) {
        input::paste(self.input(), &crate::text::one_line(text));
    }

    /// Whether the footer is to offer the arrow keys.
    fn has_choices(&self) -> bool {
        true
    }

    /// Moves to another choice or field.
    fn step(&mut self, _by: isize) {}

    /// Acts on Enter. The dialog is closed, unless it opens itself again.
    fn submit(self: Box<Self>, app: &mut App);

    /// Draws the dialog, and returns where the caret goes.
    fn draw(&self, ui: &Ui, buffer: &mut Buffer) -> Position;
}
