//! Approving, rejecting or signalling, for a run that waits for a person.

use super::{App, Effect};
use crate::run::{Response, Status};
use crate::tui::dialogs::Responding;
use crate::tui::keymap::Action;
use crate::tui::live::Job;
use crate::tui::target::Target;
use crate::tui::widgets::Input;

impl App {
    /// The dialog of `action`, if that is what the run waits for.
    pub(super) fn responding(&self, action: Action) -> Option<Responding> {
        let run = self
            .run
            .as_ref()
            .filter(|run| self.job.is_none() && !run.is_sub_loop())?;
        let response = match action {
            Action::Approve => Response::Approved,
            Action::Reject => Response::Rejected(String::new()),
            _ => Response::Signal(String::new()),
        };
        match &run.status {
            Status::Suspended(why) if why.reason == response.answers() => Some(Responding {
                to: why.clone(),
                response,
                input: Input::default(),
            }),
            _ => None,
        }
    }

    pub(super) fn respond(&mut self, responding: &Responding) -> Option<Effect> {
        // The flags that a run began with must not undo what has been tuned since.
        let layers = match &self.layers {
            Ok(layers) => layers.vouching(),
            Err(error) => return self.open(Target::Error(error.clone())),
        };
        let path = self.run.as_ref()?.path.clone();
        self.job = Some(Job::default());
        Some(Effect::Resume(
            path,
            Box::new(layers),
            responding.answering(),
        ))
    }
}
