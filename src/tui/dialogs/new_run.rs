//! The form for a new run, which shows what it will reach before it starts.

use anyhow::{Result, ensure};
use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use tui_input::Input;

use super::popup::{Popup, WIDTH};
use super::{Dialog, input};
use crate::config::{Kind, Layer, Layers, Settings};
use crate::render::{Sheet, Styled};
use crate::text::pad;
use crate::tui::app::App;
use crate::tui::live;
use crate::tui::ui::Ui;
use crate::tui::widgets::{around, title};
use crate::{launch, services};

const LABEL_CELLS: usize = 10;
const FOLDER: &str = "search.folder";
const SEARXNG: &str = "search.searxng";
const MODEL: &str = "models.worker.model";
const SERVER: &str = "models.worker.base_url";

/// The label and the key of each field, and what to say where it is empty.
const FIELDS: [(&str, &str, &str); 5] = [
    ("goal", "goal", "what the report is about"),
    ("folder", FOLDER, "of Markdown, text, HTML or PDF files"),
    ("SearXNG", SEARXNG, "such as http://localhost:8888"),
    ("model", MODEL, "none: quote the sources, for free"),
    ("server", SERVER, "such as http://localhost:11434/v1"),
];

pub struct NewRunForm {
    /// The settings, without the keys that the fields decide.
    layers: Layers,
    inputs: [Input; FIELDS.len()],
    field: usize,
}

impl NewRunForm {
    pub fn open(ui: &mut Ui) -> Option<()> {
        let mut layers = ui.usable_layers()?;
        let inputs = FIELDS.map(|(_, key, _)| {
            let from_environment = match key {
                SEARXNG => layers.env_searxng.take(),
                SERVER => layers.env_base_url.take(),
                _ => None,
            };
            let text = layers.text(key).map(String::from).or(from_environment);
            layers.remove(key);
            Input::new(text.unwrap_or_default())
        });
        ui.open_dialog(Self {
            layers,
            inputs,
            field: 0,
        });
        Some(())
    }

    fn texts(&self) -> [&str; FIELDS.len()] {
        self.inputs.each_ref().map(|input| input.value().trim())
    }

    fn layers(&self) -> Layers {
        let mut layers = self.layers.clone();
        for ((label, key, _), text) in FIELDS.into_iter().zip(self.texts()) {
            if !text.is_empty() {
                layers.flags.push(Layer::new(label, key, text.to_owned()));
            }
        }
        layers
    }

    fn settings(&self) -> Result<Settings> {
        let [goal, folder, searxng, ..] = self.texts();
        ensure!(!goal.is_empty(), "Type a goal.");
        let kind = self.layers.text("kind");
        let searches = kind.is_none_or(|kind| kind == Kind::Report.name());
        ensure!(
            !(searches && folder.is_empty() && searxng.is_empty()),
            "Give a folder, a SearXNG server, or both."
        );
        launch::resolve(&self.layers())
    }

    fn write(&self, sheet: &mut Sheet) -> Position {
        let mut carets = Vec::new();
        for ((label, _, hint), input) in FIELDS.iter().zip(&self.inputs) {
            let label = pad(label, LABEL_CELLS);
            sheet.link((), |sheet| {
                if input.value().is_empty() {
                    carets.push(Position::new(LABEL_CELLS as u16, sheet.rows.len() as u16));
                    sheet.line([label.accent(), hint.muted()]);
                } else {
                    carets.push(input::write(sheet, &label, input));
                }
            });
        }
        sheet.blank();
        match self.settings() {
            Err(problem) => sheet.paragraph(format!("{problem:#}").warn()),
            Ok(settings) => {
                sheet.paragraph("Enter starts a run with:".heading());
                for (label, text) in services::setup(&settings) {
                    sheet.item(pad(&label, LABEL_CELLS).muted(), text.plain());
                }
            }
        }
        carets[self.field]
    }
}

impl Dialog for NewRunForm {
    fn input(&mut self) -> &mut Input {
        &mut self.inputs[self.field]
    }

    fn step(&mut self, by: isize) {
        self.field = around(self.field, by, FIELDS.len());
    }

    fn submit(mut self: Box<Self>, App { ui, .. }: &mut App) {
        if let Ok(settings) = self.settings() {
            // Should the checks fail, the form opens again as it was left.
            ui.layers = self.layers();
            return live::start(ui, settings, None);
        }
        self.step(1);
        ui.dialog = Some(self);
    }

    fn draw(&self, ui: &Ui, buffer: &mut Buffer) -> Position {
        let mut popup = Popup::new(ui, WIDTH, 15);
        popup.selected = self.field;
        let title = title("New run", ["other settings come from loop.toml".muted()]);
        popup.draw(title, ui, buffer, |sheet| self.write(sheet))
    }
}
