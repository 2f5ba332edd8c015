//! Switches breakpoints on and off.

use ratatui::layout::{Constraint, Rect};

use super::{Popup, input_line};
use crate::engine::Breakpoint;
use crate::render::Role;
use crate::tui::screens::title;
use crate::tui::widgets::{Input, Panel, piece};

pub struct BreakpointList {
    pub input: Input,
    pub choices: Vec<Breakpoint>,
    pub selected: usize,
}

impl BreakpointList {
    pub fn new(steps: &[&str], set: &[Breakpoint]) -> Self {
        let mut choices = vec![
            Breakpoint::ScoreDrop,
            Breakpoint::NoNewDocs,
            Breakpoint::GapReopened,
        ];
        choices.extend(steps.iter().map(|step| Breakpoint::Step(step.to_string())));
        let typed = Vec::from_iter(set.iter().filter(|own| !choices.contains(own)).cloned());
        Self {
            input: Input::default(),
            choices: [typed, choices].concat(),
            selected: 0,
        }
    }

    /// What is typed, or else what is selected.
    pub fn chosen(&self) -> Result<Breakpoint, String> {
        let chosen = match self.input.text().trim() {
            "" => self
                .choices
                .get(self.selected)
                .cloned()
                .ok_or("nothing is selected")?,
            typed => typed.parse()?,
        };
        match &chosen {
            Breakpoint::Step(name) if !self.choices.contains(&chosen) => {
                Err(format!("there is no step `{name}`"))
            }
            _ => Ok(chosen),
        }
    }

    pub fn popup(&self, set: &[Breakpoint], screen: Rect) -> Popup {
        let area = screen.centered(
            Constraint::Max(56),
            Constraint::Max(self.choices.len() as u16 + 5),
        );
        let rows = usize::from(area.height.saturating_sub(5)).max(1);
        let first = (self.selected + 1).saturating_sub(rows);
        let mut caret = 0;
        let panel = Panel::new(area, |sheet| {
            caret = input_line(sheet, "> ", &self.input);
            sheet.paragraph(piece(
                Role::Muted,
                "Type round=3 or tokens=50000, or pick one:",
            ));
            sheet.blank();
            for choice in self.choices.iter().skip(first).take(rows) {
                let mark = if set.contains(choice) {
                    piece(Role::Bad, "● ")
                } else {
                    piece(Role::Muted, "○ ")
                };
                sheet.link((), |sheet| {
                    sheet.line([mark, piece(Role::Text, choice.to_string())])
                });
            }
            title(
                "Breakpoints",
                [piece(Role::Muted, "enter switches one on or off")],
            )
        });
        Popup {
            panel,
            caret: (caret, 0),
            selected: self.selected - first,
        }
    }
}
