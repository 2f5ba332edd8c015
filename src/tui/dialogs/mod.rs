//! What takes the keyboard for typing: the search line, and the popups.

mod breakpoints;
mod field_picker;
mod new_run;
mod palette;
mod question;
mod respond;

pub use breakpoints::BreakpointList;
pub use field_picker::FieldPicker;
pub use new_run::{FIELDS, Form};
pub use palette::Palette;
pub use question::Question;
use ratatui::layout::{Constraint, Rect};
pub use respond::Responding;

use super::screens::title;
use super::widgets::{Input, Panel, Sheet, piece};
use crate::render::Role;

const WIDTH: u16 = 72;

pub enum Dialog {
    Find(Input),
    Palette(Palette),
    NewRun(Box<Form>),
    /// Of the value at that path of the tree; with no path, of any setting.
    Edit(Option<Vec<String>>, Input),
    Breakpoints(BreakpointList),
    Field(FieldPicker),
    Ask(Question, Input),
    Respond(Responding),
}

impl Dialog {
    pub fn input(&mut self) -> &mut Input {
        match self {
            Self::Find(input)
            | Self::Edit(_, input)
            | Self::Ask(_, input)
            | Self::Respond(Responding { input, .. })
            | Self::Field(FieldPicker { input, .. })
            | Self::Breakpoints(BreakpointList { input, .. })
            | Self::Palette(Palette { input, .. }) => input,
            Self::NewRun(form) => &mut form.inputs[form.field],
        }
    }
}

/// A dialog's frame in the middle of the screen, and the column and row of the caret in it.
pub struct Popup {
    pub panel: Panel,
    pub caret: (usize, usize),
    pub selected: usize,
}

pub fn edit_popup(path: Option<&[String]>, input: &Input, screen: Rect) -> Popup {
    let area = screen.centered(
        Constraint::Max(WIDTH),
        Constraint::Max(if path.is_some() { 5 } else { 7 }),
    );
    let mut caret = 0;
    let panel = Panel::new(area, |sheet| {
        caret = input_line(sheet, "> ", input);
        sheet.blank();
        if path.is_none() {
            sheet.paragraph(piece(
                Role::Muted,
                "key=value, as for --set: stop.threshold=80, models.judge.model=o4-mini",
            ));
        }
        sheet.paragraph(piece(
            Role::Muted,
            "The recording stays as it is. The next step that runs makes a fork.",
        ));
        title(
            &path.map_or("Change a setting".to_owned(), |path| {
                format!("Edit {}", path.join("."))
            }),
            [],
        )
    });
    Popup {
        panel,
        caret: (caret, 0),
        selected: 0,
    }
}

/// Returns the column of the caret.
pub fn input_line(sheet: &mut Sheet, label: &str, input: &Input) -> usize {
    let indent = crate::text::width(label);
    let (text, caret) = input.view(sheet.width.saturating_sub(indent));
    sheet.line([piece(Role::Accent, label), piece(Role::Text, text)]);
    indent + caret
}
