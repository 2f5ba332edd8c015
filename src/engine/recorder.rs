//! Writes a run: each event goes to the journal first, and the derived files follow.

use std::sync::Arc;

use anyhow::Result;

use super::{Loop, next_step};
use crate::config::Settings;
use crate::store::{Event, Header, History, Journal, RunFolder, Snapshot, Summary};

pub struct Recorder {
    kind: &'static dyn Loop,
    folder: RunFolder,
    journal: Journal,
    history: History,
}

impl Recorder {
    pub fn create(
        kind: &'static dyn Loop,
        folder: RunFolder,
        header: Header,
        settings: Settings,
    ) -> Result<Self> {
        let first = Event::Run {
            header,
            settings: Arc::new(settings),
            state: kind.first_state()?,
        };
        let (journal, history) = Journal::create(&folder, first)?;
        let recorder = Self {
            kind,
            folder,
            journal,
            history,
        };
        recorder.derive()?;
        Ok(recorder)
    }

    /// Takes over a run that was just reopened, and rebuilds any derived file that is missing.
    pub fn reopened(
        kind: &'static dyn Loop,
        folder: RunFolder,
        journal: Journal,
        history: History,
    ) -> Result<Self> {
        for snapshot in (0..history.rounds.len()).filter_map(|index| Snapshot::of(&history, index))
        {
            snapshot.save(&folder)?;
        }
        let recorder = Self {
            kind,
            folder,
            journal,
            history,
        };
        recorder.derive()?;
        Ok(recorder)
    }

    pub fn kind(&self) -> &'static dyn Loop {
        self.kind
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Lifts any suspension. The steps to come use `settings`.
    pub fn resume(&mut self, settings: Settings) -> Result<()> {
        let (round, step) = next_step(self.kind, &self.history);
        // Compared as they are saved, so that a password in an address is no change.
        let is_new =
            serde_json::to_value(&settings)? != serde_json::to_value(&self.history.settings)?;
        self.record(Event::Resumed {
            round,
            step: step.to_owned(),
            settings: is_new.then(|| Arc::new(settings)),
        })
    }

    pub(super) fn record(&mut self, event: Event) -> Result<()> {
        self.journal.append(&event)?;
        let changes_outline = match &event {
            Event::Call(_) => false,
            Event::Step(step) => step.decision.is_some(),
            _ => true,
        };
        self.history.apply(event)?;
        if changes_outline {
            self.derive()
        } else {
            Ok(())
        }
    }

    fn derive(&self) -> Result<()> {
        let last = self.history.rounds.len().saturating_sub(1);
        if let Some(snapshot) = Snapshot::of(&self.history, last) {
            snapshot.save(&self.folder)?;
        }
        if let Some(report) = self.best_report() {
            self.folder.write_report(report)?;
        }
        self.folder.write_summary(&Summary::of(&self.history, true))
    }

    /// That of the best finished round; before there is one, the draft in hand.
    fn best_report(&self) -> Option<&str> {
        let number = self.history.best_round();
        let best = self
            .history
            .rounds
            .iter()
            .find(|round| Some(round.number) == number);
        best.and_then(|round| self.kind.report(&round.state))
            .or(self.kind.report(self.history.state()))
    }
}

impl Drop for Recorder {
    /// Keeps `run.json` from saying "running". Readers go by the lock, so a failure does no harm.
    fn drop(&mut self) {
        drop(
            self.folder
                .write_summary(&Summary::of(&self.history, false)),
        );
    }
}
