//! Runs that loopscope has saved: a folder with a journal, or a snapshot on its own.

mod built_in;
mod external;
mod judged;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

pub(super) use built_in::outline;

use super::{Loaded, Location, Reader, Reading, Source};
use crate::infer::Mapping;
use crate::run::{Call, Run, Status};
use crate::store::{Event, History, Log, Logged, RunFolder, Snapshot, Tail};

pub(super) struct JournalSource {
    folder: RunFolder,
    log: Option<(Tail, Log)>,
    is_locked: bool,
    /// The view of a built-in run, whose finished rounds are kept from one refresh to the next.
    built_in: Option<Run>,
}

impl JournalSource {
    pub fn at(location: &Location) -> Option<Box<dyn Source>> {
        Some(Box::new(Self {
            folder: RunFolder::at(location.file_set()?.path())?,
            log: None,
            is_locked: false,
            built_in: None,
        }))
    }
}

impl Source for JournalSource {
    fn refresh(&mut self, _: &[PathBuf], _: bool) -> Result<bool> {
        // The lock comes first: once it is free, the journal that is read next is complete.
        let was_locked = std::mem::replace(&mut self.is_locked, self.folder.is_locked());
        let (has_grown, log) = match &mut self.log {
            Some((tail, log)) => (tail.catch_up(log)?, &*log),
            none => (true, &none.insert(Tail::open(&self.folder)?).1),
        };
        let has_changed = has_grown || was_locked != self.is_locked;
        if has_changed && let Logged::BuiltIn(history) = &log.run {
            let known = self
                .built_in
                .take()
                .map(|run| run.rounds)
                .unwrap_or_default();
            let status = history.status(self.is_locked);
            self.built_in = Some(built_in::run(history, self.folder.path(), status, &known)?);
        }
        Ok(has_changed)
    }

    fn runs(&self, reader: &mut Reader) -> Vec<Run> {
        let Some((_, log)) = &self.log else {
            return Vec::new();
        };
        let runs = match &log.run {
            Logged::BuiltIn(_) => Vec::from_iter(self.built_in.clone()),
            Logged::External(recording) => {
                external::runs(recording, reader.location, reader.mapping, self.is_locked)
            }
        };
        let judge = |run| match &log.judging {
            Some(judging) => judged::run(run, judging, self.is_locked),
            None => run,
        };
        runs.into_iter().map(judge).collect()
    }

    fn history(&self) -> Option<&History> {
        self.log.as_ref()?.1.history()
    }
}

/// A snapshot never changes, so it is read once.
pub(super) struct SnapshotSource {
    path: PathBuf,
    contents: Option<(History, Run)>,
}

impl SnapshotSource {
    pub fn at(location: &Location) -> Option<Box<dyn Source>> {
        let path = location.file_set()?.path().to_owned();
        Snapshot::is_at(&path).then(|| {
            Box::new(Self {
                path,
                contents: None,
            }) as _
        })
    }
}

impl Source for SnapshotSource {
    fn refresh(&mut self, _: &[PathBuf], _: bool) -> Result<bool> {
        if self.contents.is_some() {
            return Ok(false);
        }
        let history = (Snapshot::read(&self.path)?.into_history())
            .with_context(|| format!("cannot open {}", self.path.display()))?;
        let status = match history.status(false) {
            Status::Interrupted => Status::Unknown,
            status => status,
        };
        let run = built_in::run(&history, &self.path, status, &[])?;
        self.contents = Some((history, run));
        Ok(true)
    }

    fn runs(&self, _: &mut Reader) -> Vec<Run> {
        self.contents.iter().map(|(_, run)| run.clone()).collect()
    }

    fn history(&self) -> Option<&History> {
        self.contents.as_ref().map(|(history, _)| history)
    }
}

/// The journal of a program that this process is running.
pub struct Growing {
    folder: RunFolder,
    log: Option<(Tail, Log)>,
}

impl Growing {
    pub fn new(folder: RunFolder) -> Self {
        Self { folder, log: None }
    }

    /// Its runs as they would be with `next` under way.
    pub fn runs_with(&mut self, next: &Call, mapping: &Mapping) -> Vec<Run> {
        self.log = self.log.take().or_else(|| Tail::open(&self.folder).ok());
        let Some((tail, log)) = &mut self.log else {
            return Vec::new();
        };
        let (Ok(_), Logged::External(recording)) = (tail.catch_up(log), &mut log.run) else {
            return Vec::new();
        };
        recording.calls.push(Arc::new(next.clone()));
        let runs = external::runs(recording, &Location::at(self.folder.path()), mapping, true);
        recording.calls.pop();
        runs
    }
}

/// The runs of the recording of a user's code that the user has named.
pub fn recording_at(path: &Path, reading: &Reading) -> Result<Vec<Run>> {
    let source = RunFolder::at(path).map(|_| Loaded::read(path, reading));
    match source
        .as_ref()
        .map(|source| (source.errors(), source.runs()))
    {
        Some(([error, ..], _)) => bail!("{error}"),
        Some((_, runs @ [run, ..])) if run.provenance.code().is_some() => Ok(runs.to_vec()),
        _ => bail!(
            "{}: give the folder that `loopscope record` made",
            path.display()
        ),
    }
}

/// The runs in `folder`, if it holds a recording of a user's code.
pub fn recording_in(folder: &RunFolder) -> Vec<Run> {
    match folder.has_summary() {
        true => Vec::new(),
        false => recording_at(folder.path(), &Reading::default()).unwrap_or_default(),
    }
}

/// The external run that a journal of `events` would hold.
pub fn run_of(events: Vec<Event>) -> Option<Run> {
    let Logged::External(recording) = Log::from_events(events).ok()?.run else {
        return None;
    };
    external::runs(
        &recording,
        &Location::at(Path::new("")),
        &Default::default(),
        false,
    )
    .pop()
}

/// The last part of `path`, also where that is `.`.
pub(super) fn name(path: &Path) -> String {
    let absolute = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    absolute
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string()
}
