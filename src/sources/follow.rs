//! One run of a source, kept up to date with it.

use anyhow::{Context, Result};

use super::{Loaded, Location, Reading};
use crate::run::Run;
use crate::store::{History, RunFolder};

pub struct Followed {
    source: Loaded,
    reading: Reading,
    run: Run,
}

impl Followed {
    /// Follows the run in `folder`, or the last one if a program made several.
    pub fn folder(folder: &RunFolder) -> Result<Self> {
        Self::last_of(Loaded::read(folder.path(), &Reading::default()))
    }

    /// Fails if `source` has no run, or is a built-in run's and cannot be read in full.
    pub fn last_of(source: Loaded) -> Result<Self> {
        let is_usable = source.history().is_none() || source.errors().is_empty();
        let run = source.runs().last().filter(|_| is_usable);
        let run = run.with_context(|| source.errors().join("; "))?;
        Ok(Self::new(run.clone(), source, &Reading::default()))
    }

    pub(super) fn new(run: Run, source: Loaded, reading: &Reading) -> Self {
        Self {
            source,
            reading: reading.clone(),
            run,
        }
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// All the runs of its source.
    pub(super) fn siblings(&self) -> &[Run] {
        self.source.runs()
    }

    pub fn location(&self) -> &Location {
        self.source.location()
    }

    /// Whether it is on a server that cannot be read right now.
    pub fn is_cut_off(&self) -> bool {
        self.location().address().is_some() && self.source.has_failed()
    }

    /// The history of the run, if it is built in.
    pub fn history(&self) -> Option<&History> {
        self.source.history()
    }

    /// The run with its secrets, which must reach nothing but the user's own code.
    pub fn with_secrets(&self) -> Run {
        let mut runs = self.source.runs_with_secrets().into_iter();
        (runs.find(|run| run.id == self.run.id)).unwrap_or_else(|| self.run.clone())
    }

    /// Changes how the source is read, from the next refresh on.
    pub fn read_with(&mut self, reading: &Reading) {
        self.reading.clone_from(reading);
    }

    /// Reads what is new, and says whether anything has changed.
    pub fn refresh(&mut self) -> bool {
        let was_latest = (self.source.runs().last()).is_none_or(|last| last.id == self.run.id);
        if !self.source.refresh(&self.location().files(), &self.reading) {
            return false;
        }
        // When a program starts over in the same files, the runs there get new names.
        let runs = self.source.runs();
        let successor = runs.last().filter(|_| was_latest).or(runs.first());
        match runs.iter().find(|run| run.id == self.run.id).or(successor) {
            Some(run) => self.run = run.clone(),
            None => self.run.warnings = self.source.errors().to_vec(),
        }
        true
    }
}
