//! Picks the field of a state that is to play a role.

use ratatui::layout::{Constraint, Rect};

use super::{Popup, WIDTH, input_line};
use crate::infer::field_paths;
use crate::render::Role;
use crate::run::{FieldRole, State};
use crate::text::{self, pad};
use crate::tui::screens::replay::tree::summary;
use crate::tui::screens::title;
use crate::tui::widgets::{Input, Panel, piece};

pub struct FieldPicker {
    pub role: FieldRole,
    pub input: Input,
    pub selected: usize,
    /// Each path, with a glimpse of its value.
    fields: Vec<(String, String)>,
}

impl FieldPicker {
    pub fn new(role: FieldRole, state: &State, current: Option<&str>) -> Self {
        let found = field_paths(state, |_| true).into_iter();
        let mut fields =
            Vec::from_iter(found.map(|(path, value)| (path.to_string(), summary(value))));
        fields.push(("none".to_owned(), "leave this role empty".to_owned()));
        let selected = fields
            .iter()
            .position(|(path, _)| Some(path.as_str()) == current);
        Self {
            role,
            input: Input::default(),
            selected: selected.unwrap_or(0),
            fields,
        }
    }

    /// The fields that have what was typed in their path, or else just what was typed.
    pub fn matches(&self) -> Vec<(String, String)> {
        let typed = self.input.text().trim().to_owned();
        let fits =
            |(path, _): &&(String, String)| path.to_lowercase().contains(&typed.to_lowercase());
        let mut found = Vec::from_iter(self.fields.iter().filter(fits).cloned());
        found.sort_by_key(|(path, _)| *path != typed);
        if found.is_empty() {
            vec![(typed, "as typed".to_owned())]
        } else {
            found
        }
    }

    pub fn popup(&self, screen: Rect) -> Popup {
        let matches = self.matches();
        let all = Constraint::Max((self.fields.len() + 4).try_into().unwrap_or(u16::MAX));
        let area = screen.centered(Constraint::Max(WIDTH), all);
        let rows = usize::from(area.height.saturating_sub(4)).max(1);
        let first = (self.selected + 1).saturating_sub(rows);
        let mut caret = 0;
        let panel = Panel::new(area, |sheet| {
            caret = input_line(sheet, "> ", &self.input);
            sheet.blank();
            let longest = matches
                .iter()
                .map(|(path, _)| text::width(path))
                .max()
                .unwrap_or(0);
            for (path, glimpse) in matches.iter().skip(first).take(rows) {
                let path = pad(path, longest.min(sheet.width * 2 / 3));
                let line = [
                    piece(Role::Text, path),
                    piece(Role::Muted, format!("  {glimpse}")),
                ];
                sheet.link((), |sheet| sheet.line(line));
            }
            title(
                &format!("Field for {}", self.role.name()),
                [piece(Role::Muted, "type to narrow")],
            )
        });
        Popup {
            panel,
            caret: (caret, 0),
            selected: self.selected - first,
        }
    }
}
