//! What Tune asks the user to confirm, and the report that it asks them to score.

use super::jobs;
use super::question::Question;
use crate::compare::calibration::label_for;
use crate::render::changes::{self, Look};
use crate::render::{Sheet, Styled, markdown};
use crate::run::Run;
use crate::store::notes::Label;
use crate::trial::{Rejudging, Saving};
use crate::tui::app::Command;
use crate::tui::keymap::Action;
use crate::tui::pages::{Page, field};
use crate::tui::ui::Ui;
use crate::tui::widgets::{Title, title};

/// Something that costs tokens or changes a file.
#[derive(Clone)]
pub enum Proposal {
    /// What is to be judged, and who would do it at what price.
    Rejudge(Rejudging, Vec<(String, String)>),
    Save(Saving),
}

impl Page for Proposal {
    fn write(&self, sheet: &mut Sheet, _: &Ui) -> Option<Title> {
        let mut lead = |effect: &str| {
            sheet.wrapped(["L ".accent(), effect.heading()]);
            sheet.blank();
        };
        match self {
            Self::Rejudge(_, quote) => {
                lead("goes ahead, and saves the result as a fork. Nothing has been sent.");
                for (label, text) in quote {
                    field(sheet, label, text.plain());
                }
                Some(title("Judge again", []))
            }
            Self::Save(saving) => {
                lead("writes this change. Nothing has been written.");
                changes::texts(sheet, &saving.old, &saving.new, Look::default());
                Some(title(&format!("Save to {}", saving.path.display()), []))
            }
        }
    }

    fn command(&self, action: Action, _: &Ui) -> Option<Command> {
        let proposal = (action == Action::GoLive).then(|| self.clone())?;
        let confirm = Command::ui(|ui| {
            ui.pages.clear();
            match proposal {
                Self::Rejudge(asked, _) => jobs::rejudge(asked, ui),
                Self::Save(saving) => jobs::save(saving, ui),
            }
        });
        Some(confirm.hint("go ahead"))
    }
}

/// A report for a person to score. Nothing on its page gives the judge's score away.
pub struct SpotCheck {
    /// The name of its run, which need not be the open one.
    name: String,
    goal: String,
    report: String,
    label: Label,
    most: f64,
}

impl SpotCheck {
    pub fn of(run: &Run) -> Option<Self> {
        let label = label_for(run)?;
        Some(Self {
            name: run.name.clone(),
            goal: run.goal.clone(),
            report: run.round(label.round)?.numbered_report()?,
            label,
            most: run.scale().most(),
        })
    }
}

impl Page for SpotCheck {
    fn write(&self, sheet: &mut Sheet, _: &Ui) -> Option<Title> {
        let Self { name, most, .. } = self;
        let advice = format!(
            " to score this report, from 0 to {most}. The judge's score is hidden until then."
        );
        sheet.wrapped(["Press ".heading(), "e".accent(), advice.heading()]);
        field(
            sheet,
            "run",
            format!("{name}, drawn from the accepted runs here").plain(),
        );
        field(sheet, "goal", self.goal.plain());
        sheet.blank();
        markdown::write(sheet, &self.report);
        Some(title("Spot check", []))
    }

    fn command(&self, action: Action, _: &Ui) -> Option<Command> {
        let question = Question::Label(self.label.clone(), self.most);
        (action == Action::Edit).then(|| Command::ui(|ui| question.ask("", ui)).hint("score it"))
    }

    fn hides_status(&self) -> bool {
        true
    }
}
