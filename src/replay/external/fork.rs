//! Saves what has been stepped as a run of its own, so that nothing is paid for twice.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use super::{Moment, NO_CODE, Playback, moments};
use crate::engine::{Controls, Live};
use crate::record::CallSink;
use crate::replay::Divergence;
use crate::run::{ChosenBy, Parent, Step};
use crate::sources::Followed;
use crate::store::{
    Cause, Ending, Naming, ProgramEvent, ProgramHeader, ProgramJournal, RunFolder, SeenCall,
    StateFacts,
};
use crate::text::secrets::Known;

/// The name of the step that a person's change is shown as.
pub const EDIT: &str = "edit";

/// A fork that is being written.
pub(super) struct Fork {
    folder: RunFolder,
    journal: ProgramJournal,
    secrets: Known,
}

impl Fork {
    /// Calls are filed by time, so one that is copied in takes the time of that.
    pub fn call(&mut self, call: SeenCall) -> Result<()> {
        self.journal.append(&ProgramEvent::Call(Arc::new(SeenCall {
            started: Timestamp::now(),
            ..call
        })))
    }

    pub fn state(&mut self, moment: &Moment) -> Result<()> {
        let facts = StateFacts {
            at: Timestamp::now(),
            cause: if moment.edits.is_empty() {
                Cause::Step
            } else {
                Cause::Edit
            },
            node: Some(moment.name.clone()),
            round: Some(moment.position.round),
            closes_round: Some(moment.closes_round),
            ..StateFacts::default()
        };
        self.append(facts, &moment.state)?;
        let has_ended = moment.next.as_ref().is_some_and(Vec::is_empty);
        if has_ended {
            self.journal
                .append(&ProgramEvent::Ended(Ending::Exit { code: Some(0) }))
        } else {
            Ok(())
        }
    }

    fn append(&mut self, facts: StateFacts, state: &Value) -> Result<()> {
        let mut state = state.clone();
        self.secrets.hide_in(&mut state);
        self.journal.append_state(facts, Arc::new(state))
    }

    fn copy<'a>(&mut self, moments: impl Iterator<Item = &'a Moment>) -> Result<()> {
        for moment in moments {
            moment
                .calls
                .iter()
                .try_for_each(|call| self.call(SeenCall::inherited(call)))?;
            self.state(moment)?;
        }
        Ok(())
    }
}

impl Playback {
    /// Forks here, with any edits.
    pub fn fork(&mut self) -> Result<()> {
        let step = self.next_name().unwrap_or(Step::WHOLE_ROUND.to_owned());
        let fork = self.create_fork(&step, None)?;
        self.move_to(fork)
    }

    pub(super) fn is_at_end_of_fork(&self) -> bool {
        self.fork.is_some() && self.taken == self.recorded.len()
    }

    /// This playback's own if the cursor is at its end, and else a new one that leaves at `step`.
    pub(super) fn open_fork(&self, step: &str, because: Option<String>) -> Result<Fork> {
        let Some(folder) = self.fork.clone().filter(|_| self.is_at_end_of_fork()) else {
            return self.create_fork(step, because);
        };
        let mut fork = Fork {
            secrets: self.stepper.as_ref().context(NO_CODE)?.servers.secrets(),
            journal: ProgramJournal::reopen(&folder)?,
            folder,
        };
        fork.copy(self.own.iter())?;
        Ok(fork)
    }

    fn create_fork(&self, step: &str, because: Option<String>) -> Result<Fork> {
        let (run, stepper) = (self.followed.run(), self.stepper.as_ref().context(NO_CODE)?);
        let chosen = run.fields.iter().filter(|field| field.by != ChosenBy::Name);
        let header = ProgramHeader {
            setup: stepper.servers.lines(),
            map: chosen
                .map(|field| format!("{}={}", field.role.name(), field.choice))
                .collect(),
            budget: stepper.servers.budget,
            is_stepped: true,
            ..ProgramHeader::new(stepper.name())
        };
        let naming = Naming {
            parent: &self.out,
            subject: &format!("fork {}", run.goal),
        };
        let journal = ProgramJournal::create(naming, header)?;
        let mut fork = Fork {
            secrets: stepper.servers.secrets(),
            folder: journal.folder().clone(),
            journal,
        };
        let edits = Vec::from_iter(self.own.iter().flat_map(|moment| moment.edits.clone()));
        let changes = if edits.is_empty() {
            Vec::from_iter(because)
        } else {
            edits
        };
        let parent = Parent {
            task: None,
            id: run.id.clone(),
            round: self.position().round,
            step: step.to_owned(),
            changes,
        };
        fork.journal.append(&ProgramEvent::Forked(parent))?;
        if let Some(start) = &run.start {
            let round = self.recorded.first().map(|first| first.position.round);
            let facts = StateFacts {
                at: Timestamp::now(),
                cause: Cause::Input,
                round,
                closes_round: Some(false),
                ..StateFacts::default()
            };
            fork.append(facts, &start.value())?;
        }
        fork.copy(self.past())?;
        Ok(fork)
    }

    /// From here on the fork is the recording. What only this playback knows of a step is kept.
    pub(super) fn move_to(
        &mut self,
        Fork {
            folder, journal, ..
        }: Fork,
    ) -> Result<()> {
        drop(journal);
        self.followed = Followed::folder(&folder)?;
        let mut recorded = moments(self.followed.run());
        for (saved, known) in recorded.iter_mut().zip(self.past()) {
            *saved = known.clone();
        }
        (self.taken, self.recorded, self.own, self.fork) =
            (recorded.len(), recorded, Vec::new(), Some(folder));
        Ok(())
    }
}

/// The calls of one step. They reach the disk only if one of them goes out.
pub(super) struct Notes<'a> {
    pub playback: &'a Playback,
    pub step: &'a str,
    pub controls: &'a Controls,
    pub calls: RefCell<Vec<SeenCall>>,
    pub fork: RefCell<Option<Fork>>,
}

impl CallSink for Notes<'_> {
    fn before_going_live(&self, divergence: &Divergence) -> Result<()> {
        if !self.playback.is_at_end_of_fork() {
            self.controls
                .tell(Live::Announced(divergence.offer.clone()));
        }
        let because = (!divergence.recorded.is_null()).then(|| divergence.cause.to_string());
        let mut fork = self.playback.open_fork(self.step, because)?;
        self.calls
            .borrow()
            .iter()
            .try_for_each(|call| fork.call(call.clone()))?;
        self.fork.replace(Some(fork));
        Ok(())
    }

    fn call(&self, call: SeenCall) -> Result<()> {
        self.fork
            .borrow_mut()
            .as_mut()
            .map(|fork| fork.call(call.clone()))
            .transpose()?;
        self.calls.borrow_mut().push(call);
        Ok(())
    }
}
