//! The form for a new run, which shows what it will reach before it starts.

use ratatui::layout::{Constraint, Rect};

use super::{Popup, WIDTH, input_line};
use crate::config::{Kind, Layer, Layers, Settings};
use crate::render::Role;
use crate::text::pad;
use crate::tui::screens::title;
use crate::tui::widgets::{Input, Panel, piece};
use crate::{launch, services};

const LABEL_CELLS: usize = 10;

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
    pub(super) inputs: [Input; FIELDS.len()],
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
            [_, folder, searxng, ..]
                if folder.is_empty()
                    && searxng.is_empty()
                    && self
                        .layers
                        .text("kind")
                        .is_none_or(|kind| kind == Kind::Report.name()) =>
            {
                Err("Give a folder, a SearXNG server, or both.".to_owned())
            }
            _ => launch::resolve(&self.layers()).map_err(|error| format!("{error:#}")),
        }
    }

    pub fn popup(&self, screen: Rect) -> Popup {
        let area = screen.centered(Constraint::Max(WIDTH), Constraint::Max(17));
        let mut caret = 0;
        let panel = Panel::new(area, |sheet| {
            for (at, ((label, _, hint), input)) in FIELDS.iter().zip(&self.inputs).enumerate() {
                let label = pad(label, LABEL_CELLS);
                sheet.link((), |sheet| {
                    let column = match input.text().is_empty() {
                        true => {
                            sheet.line([piece(Role::Accent, label), piece(Role::Muted, hint)]);
                            LABEL_CELLS
                        }
                        false => input_line(sheet, &label, input),
                    };
                    caret = if at == self.field { column } else { caret };
                });
            }
            sheet.blank();
            match self.settings() {
                Err(problem) => sheet.paragraph(piece(Role::Warn, problem)),
                Ok(settings) => {
                    sheet.paragraph(piece(Role::Heading, "Enter starts a run with:"));
                    for (label, text) in services::setup(&settings) {
                        sheet.hanging(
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
