//! What takes the keyboard for typing: the search line, the palette, and the form for a new run.

use ratatui::layout::{Constraint, Rect};

use super::keymap::{Action, BINDINGS, Binding};
use super::screens::title;
use super::target::Target;
use super::theme::Role;
use super::widgets::{Input, Panel, Sheet, piece};
use crate::config::{Layer, Layers, Settings};
use crate::engine::Breakpoint;
use crate::ops;
use crate::text::pad;

const WIDTH: u16 = 72;
const LABEL_CELLS: usize = 10;

pub enum Dialog {
    Find(Input),
    Palette(Palette),
    NewRun(Box<Form>),
    /// Of the value at that path of the tree; with no path, of any setting.
    Edit(Option<Vec<String>>, Input),
    Breakpoints(BreakpointList),
}

impl Dialog {
    pub fn input(&mut self) -> &mut Input {
        match self {
            Self::Find(input)
            | Self::Edit(_, input)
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

pub struct Palette {
    pub input: Input,
    /// Those that work where the palette was opened.
    pub actions: Vec<Action>,
    pub selected: usize,
}

impl Palette {
    /// The actions whose description has every word that was typed.
    pub fn matches(&self) -> Vec<&'static Binding> {
        let typed = self.input.text().to_lowercase();
        let fits = |binding: &Binding| {
            typed
                .split_whitespace()
                .all(|word| binding.description.to_lowercase().contains(word))
        };
        BINDINGS
            .iter()
            .filter(|binding| self.actions.contains(&binding.action) && fits(binding))
            .collect()
    }

    pub fn popup(&self, screen: Rect) -> Popup {
        let area = screen.centered(
            Constraint::Max(WIDTH),
            Constraint::Max(self.actions.len() as u16 + 4),
        );
        let (matches, rows) = (
            self.matches(),
            usize::from(area.height.saturating_sub(4)).max(1),
        );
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
                sheet.link(Target::Help, |sheet| sheet.line(left, right));
            }
            if matches.is_empty() {
                sheet.paragraph(Role::Muted, "No action matches.");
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

pub fn edit_popup(path: Option<&[String]>, input: &Input, screen: Rect) -> Popup {
    let area = screen.centered(Constraint::Max(WIDTH), Constraint::Max(8));
    let mut caret = 0;
    let panel = Panel::new(area, |sheet| {
        caret = input_line(sheet, "> ", input);
        sheet.blank();
        if path.is_none() {
            sheet.paragraph(
                Role::Muted,
                "key=value, as for --set: stop.threshold=80, models.judge.model=o4-mini",
            );
        }
        sheet.paragraph(
            Role::Muted,
            "The recording stays as it is. The next step that runs makes a fork.",
        );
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

pub struct BreakpointList {
    pub input: Input,
    pub choices: Vec<Breakpoint>,
    pub selected: usize,
}

impl BreakpointList {
    pub fn new(steps: &[String], set: &[Breakpoint]) -> Self {
        let mut choices = vec![Breakpoint::ScoreDrop, Breakpoint::NoNewDocs];
        choices.extend(steps.iter().cloned().map(Breakpoint::Step));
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
            sheet.paragraph(Role::Muted, "Type round=3 or tokens=50000, or pick one:");
            sheet.blank();
            for choice in self.choices.iter().skip(first).take(rows) {
                let mark = if set.contains(choice) {
                    piece(Role::Bad, "● ")
                } else {
                    piece(Role::Muted, "○ ")
                };
                sheet.link(Target::Help, |sheet| {
                    sheet.line([mark, piece(Role::Text, choice.to_string())], [])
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

/// The label and the key of each field, and what to say where it is empty.
pub const FIELDS: [(&str, &str, &str); 5] = [
    ("goal", "goal", "what the report is about"),
    (
        "folder",
        "search.folder",
        "of Markdown, text, HTML or PDF files",
    ),
    ("SearXNG", "search.searxng", "such as http://localhost:8888"),
    (
        "model",
        "models.worker.model",
        "none: quote the sources, for free",
    ),
    (
        "server",
        "models.worker.base_url",
        "such as http://localhost:11434/v1",
    ),
];

pub struct Form {
    layers: Layers,
    inputs: [Input; FIELDS.len()],
    pub field: usize,
}

impl Form {
    /// The fields start as `layers` have them, and then alone decide those keys.
    pub fn new(mut layers: Layers) -> Self {
        let from_environment = |key| match key {
            "search.searxng" => layers.env_searxng.as_deref(),
            "models.worker.base_url" => layers.env_base_url.as_deref(),
            _ => None,
        };
        let inputs = FIELDS.map(|(_, key, _)| {
            Input::new(
                layers
                    .text(key)
                    .or(from_environment(key))
                    .unwrap_or_default(),
            )
        });
        (layers.env_searxng, layers.env_base_url) = (None, None);
        FIELDS.iter().for_each(|(_, key, _)| layers.remove(key));
        Self {
            layers,
            inputs,
            field: 0,
        }
    }

    fn texts(&self) -> [String; FIELDS.len()] {
        self.inputs
            .each_ref()
            .map(|input| input.text().trim().to_owned())
    }

    pub fn layers(&self) -> Layers {
        let mut layers = self.layers.clone();
        let filled = FIELDS
            .iter()
            .zip(self.texts())
            .filter(|(_, text)| !text.is_empty());
        layers
            .flags
            .extend(filled.map(|((label, key, _), text)| Layer::new(*label, key, text)));
        layers
    }

    pub fn settings(&self) -> Result<Settings, String> {
        match self.texts() {
            [goal, ..] if goal.is_empty() => Err("Type a goal.".to_owned()),
            [_, folder, searxng, ..] if folder.is_empty() && searxng.is_empty() => {
                Err("Give a folder, a SearXNG server, or both.".to_owned())
            }
            _ => ops::resolve(&self.layers()).map_err(|error| format!("{error:#}")),
        }
    }

    pub fn popup(&self, screen: Rect) -> Popup {
        let area = screen.centered(Constraint::Max(WIDTH), Constraint::Max(17));
        let mut caret = 0;
        let panel = Panel::new(area, |sheet| {
            for (at, ((label, _, hint), input)) in FIELDS.iter().zip(&self.inputs).enumerate() {
                let label = pad(label, LABEL_CELLS);
                sheet.link(Target::NewRun, |sheet| {
                    let column = match input.text().is_empty() {
                        true => {
                            sheet.line([piece(Role::Accent, label), piece(Role::Muted, hint)], []);
                            LABEL_CELLS
                        }
                        false => input_line(sheet, &label, input),
                    };
                    caret = if at == self.field { column } else { caret };
                });
            }
            sheet.blank();
            match self.settings() {
                Err(problem) => sheet.paragraph(Role::Warn, problem),
                Ok(settings) => {
                    sheet.paragraph(Role::Heading, "Enter starts a run with:");
                    for (label, text) in ops::setup(&settings) {
                        sheet.wrapped(
                            [piece(Role::Muted, pad(&label, LABEL_CELLS))],
                            [piece(Role::Text, text)],
                        );
                    }
                }
            }
            title(
                "New run",
                [piece(Role::Muted, "other settings come from loop.toml")],
            )
        });
        Popup {
            panel,
            caret: (caret, self.field),
            selected: self.field,
        }
    }
}

/// Returns the column of the caret.
pub fn input_line(sheet: &mut Sheet, label: &str, input: &Input) -> usize {
    let indent = crate::text::width(label);
    let (text, caret) = input.view(sheet.width.saturating_sub(indent));
    sheet.line([piece(Role::Accent, label), piece(Role::Text, text)], []);
    indent + caret
}
