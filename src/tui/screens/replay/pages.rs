//! The pages of a divergence and of one value of the state.

use super::job::Order;
use super::order;
use crate::render::changes::{self, Context, Look};
use crate::render::{Sheet, Styled, divergence};
use crate::replay::Until;
use crate::run::Divergence;
use crate::tui::app::Command;
use crate::tui::keymap::Action;
use crate::tui::pages::{Page, field};
use crate::tui::ui::Ui;
use crate::tui::widgets::{Title, title};

/// A divergence, and how far going live would go. No key goes live without that.
pub struct DivergencePage(pub Divergence, pub Option<Until>);

impl DivergencePage {
    fn offer(&self) -> Option<Until> {
        self.1.filter(|_| !self.0.offer.is_empty())
    }
}

impl Page for DivergencePage {
    fn write(&self, sheet: &mut Sheet, _: &Ui) -> Option<Title> {
        sheet.paragraph(format!("Stopped at {}.", self.0.headline()).warn());
        if let Some(until) = self.offer() {
            let reach = match until {
                Until::End => "to the end of the run",
                Until::Round => "to the end of the round",
                Until::Steps(_) => "for this one step",
            };
            let choice = format!(
                " goes live {reach}, in a fork, and reuses every call that has not changed. \
                 Nothing has been sent."
            );
            sheet.blank();
            sheet.wrapped(["L".accent(), choice.heading()]);
            for (label, text) in &self.0.offer {
                field(sheet, label, text.plain());
            }
        }
        divergence::write(sheet, &self.0, Look::new(true, Context::None));
        Some(title("Diverged", []))
    }

    fn command(&self, action: Action, ui: &Ui) -> Option<Command> {
        let until = self
            .offer()
            .filter(|_| action == Action::GoLive && ui.live_replay.is_none())?;
        Some(
            order(Order::Run {
                until,
                is_live: true,
            })
            .hint("go live"),
        )
    }
}

pub struct ValuePage {
    pub key: String,
    pub text: String,
    /// The value before the last step, if that changed it.
    pub before: Option<String>,
}

impl Page for ValuePage {
    fn write(&self, sheet: &mut Sheet, _: &Ui) -> Option<Title> {
        match &self.before {
            Some(before) => {
                changes::texts(sheet, before, &self.text, Look::new(false, Context::All))
            }
            None => sheet.paragraph(self.text.plain()),
        }
        sheet.plain.clone_from(&self.text);
        Some(title(&self.key, []))
    }
}
