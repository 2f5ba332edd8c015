//! Saves what comes before the cursor as a run of its own.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Branch, Replay};
use crate::engine::{Recorder, next_step};
use crate::launch::{self, trust};
use crate::run::{Call, Parent};
use crate::store::{Event, Header, Journal, Naming, RoundRecord};

impl Replay {
    /// Forks here, with any edits. With none, this rolls the run back to the cursor.
    pub fn fork(&mut self) -> Result<()> {
        let is_edited = self
            .branch
            .as_ref()
            .is_some_and(|branch| !branch.edits.is_empty());
        self.create_fork(is_edited).map(drop)
    }

    /// With `keeps_spares`, the fork takes along the calls still to come, so that even `resume`
    /// pays only for what has changed.
    pub(super) fn create_fork(&mut self, keeps_spares: bool) -> Result<Recorder> {
        let branch = self
            .branch
            .clone()
            .unwrap_or(Branch::at(self.past.position()));
        let parent = Parent {
            task: None,
            id: self.recording.header.id.clone(),
            round: branch.from.round,
            step: next_step(self.kind, &self.past.before(branch.from)?).1,
            changes: branch.changes(),
        };
        let now = jiff::ZonedDateTime::now();
        let header = Header {
            parent: Some(parent),
            // Its history was made by the parent's steps, outdated or not.
            revision: self.recording.header.revision,
            ..launch::header(self.kind, &now, Vec::new())
        };
        trust::pass_on_folder(&self.recording.header.id, &header.id);

        let inherit = |event| match event {
            Event::Call(call) => Event::Call(Arc::new(Call {
                inherited: true,
                ..Call::clone(&call)
            })),
            other => other,
        };
        let mut events: Vec<Event> = self
            .past
            .events_under(header)
            .into_iter()
            .map(inherit)
            .collect();
        let is_to_come = |call: &&Arc<Call>| {
            let is_taken = |round: &RoundRecord| {
                round.number == call.place.round && round.has_taken(&call.place.step)
            };
            call.place.round >= self.past.next_round()
                && !self.past.unfinished().is_some_and(is_taken)
        };
        let calls = Vec::from_iter(
            self.tape
                .without_refusals()
                .calls()
                .iter()
                .filter(is_to_come)
                .cloned(),
        );
        events.extend((keeps_spares && !calls.is_empty()).then_some(Event::Spare { calls }));
        let naming = Naming {
            parent: &self.out,
            subject: &format!("fork {}", self.past.settings.goal),
        };
        let (journal, history) = Journal::create(naming, events)?;
        let folder = journal.folder().clone();
        let recorder = Recorder::on_disk(self.kind, journal, history)?;

        (self.recording, self.path, self.own) = (
            recorder.history().clone(),
            folder.path().to_owned(),
            Some(folder),
        );
        self.seek(self.recording.position())?;
        Ok(recorder)
    }

    /// The lock is held only while steps run, so that an idle fork does not pass for a running one.
    pub(super) fn reopen(&self) -> Result<Recorder> {
        let folder = self.own.clone().context("there is no fork to go on with")?;
        let (journal, history) = Journal::reopen(&folder, |_| self.kind.first_state())?;
        ensure!(
            history.position() == self.recording.position(),
            "another process has gone on with {}; open it again",
            folder.path().display()
        );
        let mut recorder = Recorder::on_disk(self.kind, journal, history)?;
        if recorder.history().suspension.is_some() {
            recorder.resume()?;
        }
        Ok(recorder)
    }
}
