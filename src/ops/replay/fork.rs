//! Saves what comes before the cursor as a run of its own.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Branch, Replay};
use crate::engine::{Recorder, step_name};
use crate::ops::{launch, permit};
use crate::run::{Call, Parent};
use crate::store::{Event, Header, Journal, RunFolder};

impl Replay {
    /// Forks here, with any edits. With none, this rolls the run back to the cursor.
    pub fn fork(&mut self) -> Result<()> {
        self.create_fork().map(drop)
    }

    pub(super) fn create_fork(&mut self) -> Result<Recorder> {
        let here = Branch {
            from: self.past.position(),
            changes: Vec::new(),
        };
        let Branch { from, changes } = self.branch.clone().unwrap_or(here);
        let step = step_name(self.kind, from.step).to_owned();
        let parent = Parent {
            id: self.recording.header.id.clone(),
            round: from.round,
            step,
            changes,
        };
        let now = jiff::ZonedDateTime::now();
        let header = Header {
            parent: Some(parent),
            ..launch::header(self.kind, &now, Vec::new())
        };
        permit::pass_on_folder(&self.recording.header.id, &header.id);

        let inherit = |event| match event {
            Event::Call(call) => Event::Call(Arc::new(Call {
                inherited: true,
                ..Call::clone(&call)
            })),
            other => other,
        };
        let events: Vec<Event> = self
            .past
            .events_under(header)
            .into_iter()
            .map(inherit)
            .collect();
        let folder = RunFolder::create(
            &self.out,
            &format!("fork {}", self.past.settings.goal),
            &now,
        )?;
        let (journal, history) = Journal::create(&folder, events)?;
        let recorder = Recorder::on_disk(self.kind, folder.clone(), journal, history)?;

        // The parent's calls stay on the tape, for the steps that the fork has yet to take.
        self.tape.add(self.kind, &self.recording);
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
        let (journal, history) = Journal::reopen(&folder)?;
        ensure!(
            history.position() == self.recording.position(),
            "another process has gone on with {}; open it again",
            folder.path().display()
        );
        let mut recorder = Recorder::on_disk(self.kind, folder, journal, history)?;
        if recorder.history().suspension.is_some() {
            recorder.resume()?;
        }
        Ok(recorder)
    }
}
