//! Writes a run: each event goes to the journal first, and the derived files follow.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use json_patch::Patch;
use serde_json::Value;

use super::{Loop, hash, next_step};
use crate::config::{Layers, Settings};
use crate::run::Suspension;
use crate::store::{
    Amendment, Event, Header, History, Journal, RoundRecord, RunFolder, Snapshot, StepRecord,
    Summary,
};
use crate::text::markdown;

pub struct Recorder {
    kind: &'static dyn Loop,
    /// Absent for a dry run, which leaves no trace.
    journal: Option<Journal>,
    history: History,
}

impl Recorder {
    /// Takes over an open journal, and writes any derived file that is missing.
    pub fn on_disk(kind: &'static dyn Loop, journal: Journal, history: History) -> Result<Self> {
        Snapshot::save(&history, 0, journal.folder())?;
        let mut recorder = Self::in_memory(kind, history);
        recorder.journal = Some(journal);
        recorder.write_derived_files()?;
        Ok(recorder)
    }

    /// Makes the folder of a new run in `out`.
    pub fn start(
        kind: &'static dyn Loop,
        header: Header,
        settings: Settings,
        out: &Path,
    ) -> Result<Self> {
        let settings = Arc::new(settings);
        let first = Event::start(header, settings.clone(), kind.first_state()?);
        let journal = Journal::create(out, &settings.goal, std::slice::from_ref(&first))?;
        Self::on_disk(kind, journal, History::new(first)?)
    }

    /// Gives the journal back, with its lock.
    pub fn into_journal(mut self) -> Option<Journal> {
        self.note_stop();
        self.journal.take()
    }

    /// Keeps `run.json` from saying "running". Readers go by the lock, so a failure does no harm.
    fn note_stop(&self) {
        if let Some(folder) = self.folder() {
            drop(folder.write_summary(&self.summary(false)));
        }
    }

    pub fn in_memory(kind: &'static dyn Loop, history: History) -> Self {
        Self {
            kind,
            journal: None,
            history,
        }
    }

    pub fn kind(&self) -> &'static dyn Loop {
        self.kind
    }

    pub fn folder(&self) -> Option<&RunFolder> {
        self.journal.as_ref().map(Journal::folder)
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Has the steps to come use `settings`.
    pub fn amend(&mut self, settings: Settings) -> Result<()> {
        // Compared as they are saved, so that a password in an address is no change.
        if serde_json::to_value(&settings)? == serde_json::to_value(&self.history.settings)? {
            return Ok(());
        }
        let (round, step) = next_step(self.kind, &self.history);
        let amendment = Amendment {
            round,
            step,
            settings: Some(Arc::new(settings)),
            changes: Patch::default(),
        };
        self.record(Event::Changed(Arc::new(amendment)))
    }

    /// Applies settings that were tuned while running: the policy before it decides, and the rest
    /// before a round.
    pub(super) fn take_changes(&mut self) -> Result<()> {
        let is_deciding = next_step(self.kind, &self.history).1 == super::DECIDE;
        let is_due = is_deciding || self.history.position().step == 0;
        let Some(folder) = self.folder().filter(|_| is_due) else {
            return Ok(());
        };
        let Some(Value::Object(mut patch)) = folder.take_changes() else {
            return Ok(());
        };
        if is_deciding {
            let later;
            (patch, later) = patch.into_iter().partition(|(table, _)| table == "stop");
            if !later.is_empty() {
                folder.request_changes(&Value::Object(later))?;
            }
        }
        // The file may have come with the folder, and so may name no server.
        patch.retain(|table, _| ["stop", "rubric", "rules", "budget"].contains(&table.as_str()));
        let mut whole = serde_json::to_value(&self.history.settings)?;
        json_patch::merge(&mut whole, &Value::Object(patch));
        Layers::reread(whole, &self.history.settings)
            .map_or(Ok(()), |settings| self.amend(settings))
    }

    /// Records that the run stopped `ms` into `step`.
    pub(super) fn suspend(&mut self, step: String, ms: u64, suspension: Suspension) -> Result<()> {
        self.record(Event::Suspended {
            round: self.history.next_round(),
            step,
            ms,
            suspension,
        })
    }

    /// Lifts any suspension.
    pub fn resume(&mut self) -> Result<()> {
        let (round, step) = next_step(self.kind, &self.history);
        self.record(Event::Resumed { round, step })
    }

    /// Records a step that has run on the present state.
    pub fn record_step(&mut self, mut step: StepRecord) -> Result<Arc<StepRecord>> {
        step.input_hash = hash(self.history.state());
        let step = Arc::new(step);
        self.record(Event::Step(step.clone())).map(|()| step)
    }

    pub(super) fn record(&mut self, event: Event) -> Result<()> {
        if let Some(journal) = &mut self.journal {
            journal.append(&event)?;
        }
        let changes_outline = match &event {
            Event::Call(_) => false,
            Event::Step(step) => step.decision.is_some(),
            _ => true,
        };
        self.history.apply(event)?;
        if changes_outline {
            self.write_derived_files()?;
        }
        Ok(())
    }

    fn write_derived_files(&self) -> Result<()> {
        let Some(folder) = self.folder() else {
            return Ok(());
        };
        let last = self.history.rounds.len().saturating_sub(1);
        Snapshot::save(&self.history, last, folder)?;
        for (name, contents) in self.best_results() {
            let defused = name.ends_with(".md").then(|| markdown::defuse(&contents));
            folder.write(name, defused.as_deref().unwrap_or(&contents))?;
        }
        folder.write_summary(&self.summary(true))
    }

    fn summary(&self, is_locked: bool) -> Summary {
        let (history, mut summary) = (&self.history, Summary::of(&self.history, is_locked));
        let has_final_settings = |round: &RoundRecord| round.settings == history.settings;
        if history.is_finished()
            && history.earlier.is_empty()
            && history.rounds.iter().all(has_final_settings)
        {
            let views = history.rounds.iter().map(|round| self.kind.view(round));
            let views = views.collect::<Result<Vec<_>>>().unwrap_or_default();
            if views.iter().any(|view| view.report.is_some()) {
                summary.evaluations = views.into_iter().map(|view| view.evaluation).collect();
            }
        }
        summary
    }

    /// The result files of the best finished round; before there is one, of the draft in hand.
    fn best_results(&self) -> Vec<(&'static str, String)> {
        let best = self.history.best_round();
        let round = (self.history.rounds.iter()).find(|round| Some(round.number) == best);
        match round.map(|round| self.kind.results(&round.state)) {
            Some(results) if !results.is_empty() => results,
            _ => self.kind.results(self.history.state()),
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.note_stop();
    }
}
