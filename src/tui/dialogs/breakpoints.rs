//! Switches breakpoints on and off.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use tui_input::Input;

use super::popup::Popup;
use super::{Dialog, input};
use crate::engine::Breakpoint;
use crate::render::Styled;
use crate::tui::app::App;
use crate::tui::jobs::JobEffect;
use crate::tui::ui::{Effect, Ui};
use crate::tui::widgets::{around, title};

#[derive(Default)]
pub struct BreakpointList {
    input: Input,
    choices: Vec<Breakpoint>,
    selected: usize,
}

impl BreakpointList {
    pub fn open(ui: &mut Ui) {
        use Breakpoint::{GapReopened, NoNewDocs, ScoreDrop, Step};
        let mut usual = vec![ScoreDrop, NoNewDocs, GapReopened];
        let steps = ui.run.iter().flat_map(|run| run.all_steps());
        usual.extend(steps.map(|step| Step(step.to_owned())));
        let mut list = Self::default();
        list.choices.clone_from(&ui.breakpoints);
        list.choices.retain(|set| !usual.contains(set));
        list.choices.extend(usual);
        ui.open_dialog(list);
    }

    /// What is typed, or else what is selected.
    fn chosen(&self) -> Result<Breakpoint, String> {
        let chosen = match self.input.value().trim() {
            "" => self.choices[self.selected].clone(),
            typed => typed.parse()?,
        };
        match &chosen {
            Breakpoint::Step(name) if !self.choices.contains(&chosen) => {
                Err(format!("there is no step `{name}`"))
            }
            _ => Ok(chosen),
        }
    }
}

fn toggle(ui: &mut Ui, breakpoint: Breakpoint) {
    match ui.breakpoints.iter().position(|set| *set == breakpoint) {
        Some(at) => _ = ui.breakpoints.remove(at),
        None => ui.breakpoints.push(breakpoint),
    }
    let set = ui.breakpoints.clone();
    match &set[..] {
        [] => ui.say("Breakpoints: none".accent()),
        set => ui.say(format!("Breakpoints: {}", set.iter().join(", ")).accent()),
    }
    ui.effects.push(Effect::Job(JobEffect::Breakpoints(set)));
}

impl Dialog for BreakpointList {
    fn input(&mut self) -> &mut Input {
        &mut self.input
    }

    fn step(&mut self, by: isize) {
        self.selected = around(self.selected, by, self.choices.len());
    }

    fn submit(self: Box<Self>, App { ui, .. }: &mut App) {
        match self.chosen() {
            Ok(chosen) => toggle(ui, chosen),
            Err(problem) => {
                ui.say(problem.warn());
                ui.dialog = Some(self);
            }
        }
    }

    fn draw(&self, ui: &Ui, buffer: &mut Buffer) -> Position {
        let mut popup = Popup::new(ui, 56, self.choices.len() + 3);
        popup.selected = self.selected;
        let title = title("Breakpoints", ["enter switches one on or off".muted()]);
        popup.draw(title, ui, buffer, |sheet| {
            let caret = input::write(sheet, "> ", &self.input);
            sheet.paragraph("Type round=3 or tokens=50000, or pick one:".muted());
            sheet.blank();
            popup.list(sheet, &self.choices, |sheet, choice| {
                let is_set = ui.breakpoints.contains(choice);
                let mark = if is_set { "● ".bad() } else { "○ ".muted() };
                sheet.line([mark, choice.to_string().plain()]);
            });
            caret
        })
    }
}
