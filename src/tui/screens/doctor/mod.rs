//! The findings and the gap ledger, above whichever of them is selected in full.

pub mod job;
mod trial;
mod view;

use ratatui::layout::Rect;

use super::diff::DiffScreen;
use super::rounds::Rounds;
use super::{Event, Screen};
use crate::doctor::{Health, Spot};
use crate::tui::app::Command;
use crate::tui::keymap::Action;
use crate::tui::pages::{Item, RoundItem};
use crate::tui::ui::Ui;
use crate::tui::widgets::Panel;

#[derive(Default)]
pub struct Doctor {
    /// Whether the ledger, and not the findings, had the focus last.
    is_on_ledger: bool,
    /// Whether the run has changed since its last diagnosis began.
    is_stale: bool,
    /// Whether a loop has just ended, so that the user is waiting to hear how it went.
    has_loop_ended: bool,
}

/// A row of one of the two lists, by its index in the diagnosis.
#[derive(Clone, Copy)]
enum Row {
    Finding(usize),
    Entry(usize),
}

/// Tries the remedy of the selected finding, or else the likeliest one of the run.
pub fn try_command(ui: &Ui) -> Command {
    let remedy = match ui.selected() {
        Some(&Row::Finding(at)) => ui
            .diagnosis
            .findings
            .get(at)
            .and_then(|it| it.remedy_to_try()),
        _ => ui.diagnosis.remedy_to_try(),
    };
    match remedy {
        _ if ui.jobs.is_running(trial::TRIAL) => Command::Refused("A trial is under way."),
        _ if ui.live_run.is_some() => Command::Refused("Wait for the run to end."),
        Some(id) => {
            let is_stalled = ui.diagnosis.answer.health == Health::NotConverging;
            let is_hinted = !ui.has_page() && (is_stalled || ui.is_showing::<Doctor>());
            Command::ui(move |ui| trial::propose(id, ui)).hint_if(is_hinted, "try the remedy")
        }
        None => Command::Refused(
            "No remedy can be run. That takes a warning, on a built-in or a recorded run.",
        ),
    }
}

impl Doctor {
    fn go_to_evidence(&mut self, ui: &mut Ui) -> Option<()> {
        let (round, spot) = match *ui.selected()? {
            Row::Finding(at) => {
                let finding = ui.diagnosis.findings.get(at)?;
                (*finding.rounds.last()?, finding.spot.clone())
            }
            Row::Entry(at) => {
                let seen = ui.diagnosis.ledger.get(at)?.sightings.last()?;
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
    fn name(&self, ui: &Ui) -> String {
        match ui.diagnosis.causes() {
            0 => "Doctor".to_owned(),
            count => format!("Doctor ({count})"),
        }
    }

    fn lay_out(&mut self, ui: &Ui, area: Rect) -> Option<Vec<Panel>> {
        let focus = ui.panes.screen_focus();
        if focus != view::DETAIL {
            self.is_on_ledger = focus == view::LEDGER;
        }
        let [findings, ledger, detail] = view::areas(&ui.diagnosis, area);
        let mut panels = vec![
            view::findings(&ui.diagnosis, findings),
            view::ledger(ui.run.as_ref()?, &ui.diagnosis, ledger),
        ];
        let selected = ui
            .panes
            .selected_in(&panels[usize::from(self.is_on_ledger)])
            .copied();
        panels.push(view::detail(
            ui.run.as_ref()?,
            &ui.diagnosis,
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
            // The evidence of a finding has no neighbours to turn to.
            Action::Next | Action::Previous => Some(Command::Off),
            _ => None,
        }
    }

    fn handle(&mut self, event: Event, ui: &mut Ui) {
        match event {
            Event::RunChanged => self.is_stale = true,
            Event::LoopEnded => (self.is_stale, self.has_loop_ended) = (true, true),
            Event::RunClosed | Event::Forked => {
                ui.jobs.cancel(job::DIAGNOSIS);
                *self = Self::default();
            }
            _ => {}
        }
    }

    fn request_work(&mut self, ui: &mut Ui) {
        if !ui.jobs.is_running(job::DIAGNOSIS) && std::mem::take(&mut self.is_stale) {
            job::start(ui);
        }
    }
}
