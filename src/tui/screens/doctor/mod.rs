//! The findings and the gap ledger, above whichever of them is selected in full.

mod trial;
mod view;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::diff::DiffScreen;
use super::rounds::Rounds;
use super::{Event, Screen};
use crate::doctor::{Change, Diagnosis, Spot};
use crate::tui::app::{Command, Update};
use crate::tui::keymap::Action;
use crate::tui::pages::{Item, RoundItem};
use crate::tui::ui::Ui;
use crate::tui::widgets::Panel;

#[derive(Default)]
pub struct Doctor {
    diagnosis: Diagnosis,
    /// Whether the ledger, and not the findings, had the focus last.
    is_on_ledger: bool,
}

/// A row of one of the two lists, by its index in the diagnosis.
#[derive(Clone, Copy)]
enum Row {
    Finding(usize),
    Entry(usize),
}

pub fn diagnosed(diagnosis: Diagnosis) -> Update {
    Update::screen(|doctor: &mut Doctor, _| doctor.diagnosis = diagnosis)
}

impl Doctor {
    /// The first remedy of the selected finding that forks can test.
    fn remedy_to_try(&self, ui: &Ui) -> Option<&'static str> {
        let Row::Finding(at) = *ui.selected()? else {
            return None;
        };
        let mut remedies = self.diagnosis.findings.get(at)?.remedies.iter();
        Some(
            remedies
                .find(|it| matches!(it.change, Change::Set(_) | Change::Rewrite(_)))?
                .id,
        )
    }

    fn go_to_evidence(&mut self, ui: &mut Ui) -> Option<()> {
        let (round, spot) = match *ui.selected()? {
            Row::Finding(at) => {
                let finding = self.diagnosis.findings.get(at)?;
                (*finding.rounds.last()?, finding.spot.clone())
            }
            Row::Entry(at) => {
                let seen = self.diagnosis.ledger.get(at)?.sightings.last()?;
                (seen.round, Spot::Gap(seen.index))
            }
        };
        ui.select_round(round);
        // A page opens over the Doctor, so that Esc leads back to the finding.
        let mut open = |item| ui.open_page(RoundItem(round, item));
        match spot {
            Spot::Score => open(Item::Score),
            Spot::Gap(at) => open(Item::Gap(at)),
            Spot::Query(at) => open(Item::Query(at)),
            Spot::Call(step, at) => open(Item::Call(step, at)),
            Spot::Sentence(sentence) => open(Item::Claim(sentence)),
            Spot::Round => ui.show::<Rounds>(),
            Spot::Diff => {
                ui.marked = None;
                ui.show::<DiffScreen>();
            }
        }
        Some(())
    }
}

impl Screen for Doctor {
    fn name(&self, _: &Ui) -> String {
        match self.diagnosis.warnings() {
            0 => "Doctor".to_owned(),
            count => format!("Doctor ({count})"),
        }
    }

    fn lay_out(&mut self, ui: &Ui, area: Rect) -> Option<Vec<Panel>> {
        let focus = ui.panes.screen_focus();
        if focus != view::DETAIL {
            self.is_on_ledger = focus == view::LEDGER;
        }
        let [findings, ledger, detail] = view::areas(&self.diagnosis, area);
        let mut panels = vec![
            view::findings(&self.diagnosis, findings),
            view::ledger(ui.run.as_ref()?, &self.diagnosis, ledger),
        ];
        let selected = ui
            .panes
            .selected_in(&panels[usize::from(self.is_on_ledger)])
            .copied();
        panels.push(view::detail(
            ui.run.as_ref()?,
            &self.diagnosis,
            selected,
            detail,
        ));
        Some(panels)
    }

    fn command(&self, action: Action, ui: &Ui) -> Option<Command> {
        match action {
            Action::Open if ui.selected::<Row>().is_some() => {
                Some(Command::screen(Self::go_to_evidence).hint("open"))
            }
            Action::TryRemedy => Some(match self.remedy_to_try(ui) {
                _ if ui.jobs.is_running(trial::TRIAL) => Command::Refused("A trial is under way."),
                Some(id) => {
                    let propose = move |doctor: &mut Self, ui: &mut Ui| {
                        trial::propose(id, doctor.diagnosis.clone(), ui)
                    };
                    Command::screen(propose).hint("try the remedy")
                }
                None => Command::Refused(
                    "Select a finding with a remedy that can be run; that takes a run of loopscope's, or a recording.",
                ),
            }),
            // The evidence of a finding has no neighbours to turn to.
            Action::Next | Action::Previous => Some(Command::Off),
            _ => None,
        }
    }

    fn draw(&self, ui: &Ui, area: Rect, buffer: &mut Buffer) {
        view::summary(&self.diagnosis, area).draw_plain(&ui.theme, buffer);
    }

    fn handle(&mut self, event: Event, _: &mut Ui) {
        if event == Event::RunClosed {
            *self = Self::default();
        }
    }
}
