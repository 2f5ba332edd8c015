//! Settings that move with the arrow keys, and what the run would have come to under them.

mod actions;
mod jobs;
mod knobs;
mod pages;
mod question;
mod survey;
mod view;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::actions::TuneAction;
use self::knobs::Knob;
use self::question::Question;
use self::survey::Survey;
use super::{Event, Screen};
use crate::compare::Tuning;
use crate::run::Run;
use crate::store::notes::Notes;
use crate::trial::Rejudged;
use crate::tui::app::Command;
use crate::tui::keymap::Action;
use crate::tui::ui::Ui;
use crate::tui::widgets::Panel;

#[derive(Default)]
pub struct Tune {
    tuning: Tuning,
    /// The changes to a recorded judge's prompt: each text, and what is to stand for it.
    replacements: Vec<(String, String)>,
    /// The open run, and then the runs of its kind and scale.
    peers: Arc<Vec<Run>>,
    /// Whether the figures are for all of `peers`, and not for the open run alone.
    is_for_all: bool,
    /// The figures for all of `peers`. A job works them out, so they may lag behind the tuning.
    survey: Option<Survey>,
    notes: Notes,
    rejudged: Option<Rejudged>,
}

impl Tune {
    fn turn(&mut self, knob: Knob, by: f64, ui: &mut Ui) {
        knob.turn(&mut self.tuning, by);
        // The sweep scrolls to wherever the threshold now is.
        ui.panes.reset(view::SWEEP);
    }

    /// Removes a dimension, or brings it back.
    fn toggle_dimension(&mut self, knob: &Knob) {
        let was_there = knob.recorded.is_some() && !self.tuning.removes(knob.name());
        self.tuning.unset(&knob.key[..2]);
        if was_there {
            _ = self
                .tuning
                .set(knob.key[..2].to_vec(), serde_json::Value::Null);
        }
    }

    fn is_survey_due(&self) -> bool {
        let is_current = |survey: &Survey| {
            Arc::ptr_eq(&survey.runs, &self.peers) && survey.tuning == self.tuning
        };
        self.is_for_all && !self.survey.as_ref().is_some_and(is_current)
    }
}

impl Screen for Tune {
    fn name(&self, _: &Ui) -> String {
        "Tune".to_owned()
    }

    fn lay_out(&mut self, ui: &Ui, area: Rect) -> Option<Vec<Panel>> {
        Some(view::panels(self, ui.run.as_ref()?, area))
    }

    fn command(&self, action: Action, ui: &Ui) -> Option<Command> {
        if let Some(&chosen) = ui.selected::<TuneAction>() {
            let perform = Command::screen(move |tune: &mut Self, ui| tune.perform(chosen, ui));
            let works = action == Action::Open && !ui.jobs.is_running(jobs::JUDGE);
            return works.then(|| perform.hint("open"));
        }
        let knob = ui.selected::<Knob>()?.clone();
        let turn = |knob, by| Command::screen(move |tune: &mut Self, ui| tune.turn(knob, by, ui));
        Some(match action {
            Action::Next => turn(knob, 1.0).hint("change"),
            Action::Previous => turn(knob, -1.0),
            Action::Open => Command::ui(|ui| Question::Value(knob.key).ask("", ui)).hint("open"),
            _ if !knob.is_dimension() => return None,
            Action::Edit | Action::EditInEditor => {
                let in_editor = action == Action::EditInEditor;
                Command::screen(move |tune: &mut Self, ui| tune.reword(knob.name(), in_editor, ui))
                    .hint_if(!in_editor, "wording")
            }
            Action::Remove => {
                Command::screen(move |tune: &mut Self, _| tune.toggle_dimension(&knob))
            }
            _ => return None,
        })
    }

    fn enter(&mut self, ui: &mut Ui) {
        jobs::load_peers(ui);
    }

    fn handle(&mut self, event: Event, ui: &mut Ui) {
        match event {
            Event::RunClosed => ui.discard(std::mem::take(self)),
            Event::Forked => (self.rejudged, self.survey) = (None, None),
            Event::RunChanged => {
                let peers = Arc::make_mut(&mut self.peers);
                peers.splice(..peers.len().min(1), ui.run.clone());
            }
            _ => {}
        }
        if matches!(event, Event::RunClosed | Event::Forked) {
            jobs::cancel_all(ui);
        }
    }

    fn request_work(&mut self, ui: &mut Ui) {
        if ui.is_showing::<Self>() && self.is_survey_due() {
            jobs::survey(self.peers.clone(), self.tuning.clone(), ui);
        }
    }

    fn draw(&self, ui: &Ui, area: Rect, buffer: &mut Buffer) {
        if let Some((run, round)) = ui.round() {
            view::chart(self, run, round).draw(view::areas(area)[1], &ui.theme, buffer);
        }
    }
}
