//! Picks the field of a state that is to play a role.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use tui_input::Input;

use super::popup::{Popup, WIDTH};
use super::{Dialog, input};
use crate::infer::field_paths;
use crate::render::Styled;
use crate::render::json::summary;
use crate::run::FieldRole;
use crate::text::{self, pad};
use crate::tui::app::App;
use crate::tui::screens::Event;
use crate::tui::ui::Ui;
use crate::tui::watcher::Request;
use crate::tui::widgets::{around, title};

pub struct FieldPicker {
    role: FieldRole,
    input: Input,
    selected: usize,
    /// Each path, with a glimpse of its value.
    fields: Vec<(String, String)>,
}

impl FieldPicker {
    pub fn open(ui: &mut Ui, role: FieldRole) -> Option<()> {
        let (run, round) = ui.round()?;
        let current = &run.fields.iter().find(|field| field.role == role)?.path;
        let found = field_paths(round.state()?, |_| true).into_iter();
        let mut fields = found
            .map(|(path, value)| (path.to_string(), summary(value)))
            .collect_vec();
        fields.push(("none".to_owned(), "leave this role empty".to_owned()));
        let is_current = |(path, _): &(String, _)| Some(path) == current.as_ref();
        let selected = fields.iter().position(is_current).unwrap_or(0);
        let input = Input::default();
        ui.open_dialog(Self {
            role,
            input,
            selected,
            fields,
        });
        Some(())
    }

    /// The fields that have what was typed in their path, or else just what was typed.
    fn matches(&self) -> Vec<(&str, &str)> {
        let typed = self.input.value().trim();
        let all = self.fields.iter().map(|(path, value)| (&**path, &**value));
        let found = all.filter(|(path, _)| path.to_lowercase().contains(&typed.to_lowercase()));
        let mut found = found
            .sorted_by_key(|(path, _)| *path != typed)
            .collect_vec();
        if found.is_empty() {
            found.push((typed, "as typed"));
        }
        found
    }
}

impl Dialog for FieldPicker {
    fn input(&mut self) -> &mut Input {
        // Typing changes the list.
        self.selected = 0;
        &mut self.input
    }

    fn step(&mut self, by: isize) {
        self.selected = around(self.selected, by, self.matches().len());
    }

    fn submit(self: Box<Self>, app: &mut App) {
        let (path, _) = self.matches()[self.selected];
        app.ui.events.push(Event::FieldPicked);
        app.ui
            .watch(Request::Pick(format!("{}={path}", self.role.name())));
    }

    fn draw(&self, ui: &Ui, buffer: &mut Buffer) -> Position {
        let mut popup = Popup::new(ui, WIDTH, self.fields.len() + 2);
        popup.selected = self.selected;
        let matches = self.matches();
        let longest = matches.iter().map(|(path, _)| text::width(path)).max();
        let name = format!("Field for {}", self.role.name());
        let title = title(&name, ["type to narrow".muted()]);
        popup.draw(title, ui, buffer, |sheet| {
            let caret = input::write(sheet, "> ", &self.input);
            sheet.blank();
            let cells = longest.unwrap_or(0).min(sheet.width * 2 / 3);
            popup.list(sheet, &matches, |sheet, (path, glimpse)| {
                sheet.line([pad(path, cells).plain(), format!("  {glimpse}").muted()]);
            });
            caret
        })
    }
}
