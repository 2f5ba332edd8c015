//! State files, one or a numbered series of them, kept up to date with the disk.

mod file_set;
mod layouts;
mod names;

pub use file_set::FileSet;
pub use names::Name;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::{Location, Reader, Source};
use crate::file::{self, Limit};
use crate::infer::Mapping;
use crate::infer::decode::{DecodeError, clean, decode, decode_markdown};
use crate::infer::trace::{FileFacts, Trace};
use crate::run::Run;

/// How long after its last change an incomplete file counts as still being written.
const WRITING_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Files(BTreeMap<PathBuf, StateFile>);

struct StateFile {
    facts: Arc<FileFacts>,
    name: Name,
    values: Vec<Value>,
    error: Option<DecodeError>,
    is_being_written: bool,
}

impl Source for Files {
    fn refresh(&mut self, paths: &[PathBuf], is_live: bool) -> Result<bool> {
        let mut before = std::mem::take(&mut self.0);
        let mut has_changed = false;
        for path in paths {
            let Ok(stat) = path.metadata() else { continue };
            let modified = stat.modified().unwrap_or(SystemTime::UNIX_EPOCH);
            let is_fresh = is_live && modified.elapsed().unwrap_or_default() < WRITING_TIME;
            let is_current = |old: &StateFile| {
                (old.facts.length, old.facts.modified) == (stat.len(), modified)
                    && (is_fresh || !old.is_being_written)
            };
            let file = match before.remove(path) {
                Some(old) if is_current(&old) => old,
                old => {
                    has_changed = true;
                    let mut new = StateFile::read(path, stat.len(), modified, is_fresh);
                    // A file that is being written over keeps its last contents in the meantime.
                    let old = old.map(|old| old.values).unwrap_or_default();
                    if new.is_being_written && old.len() > new.values.len() {
                        new.values = old;
                    }
                    new
                }
            };
            self.0.insert(path.clone(), file);
        }
        Ok(has_changed || !before.is_empty())
    }

    fn runs(&self, reader: &mut Reader) -> Vec<Run> {
        for (path, file) in self.0.iter().filter(|(_, file)| !file.is_being_written) {
            if let Some(error) = &file.error {
                reader.errors.push(format!("{} {error}", path.display()));
            }
        }
        reader.runs(self.traces(reader.mapping))
    }

    fn is_plain_data(&self) -> bool {
        true
    }
}

impl Files {
    pub fn at(location: &Location) -> Option<Box<dyn Source>> {
        location.file_set().map(|_| Box::new(Self::default()) as _)
    }

    fn traces(&self, mapping: &Mapping) -> Vec<Vec<Trace>> {
        let mut files = self.0.values().collect_vec();
        files.sort_by_key(|file| (file.name.round.or(file.name.number), file.facts.modified));
        if files.len() == 1 || files.iter().any(|file| file.name.round.is_some()) {
            return layouts::traces(files.iter().map(|file| file.contents()), mapping);
        }
        // `state_1.json` may be a round, and `run_1.json` a whole run. Only their contents tell.
        let as_runs = files.iter().flat_map(|file| file.as_whole_runs(mapping));
        let as_runs = as_runs.collect_vec();
        if as_runs.iter().flatten().any(|trace| trace.frames.len() > 1) {
            return as_runs;
        }
        let as_rounds = files.iter().map(|file| {
            let (mut facts, values) = file.contents();
            Arc::make_mut(&mut facts).round = file.name.number;
            (facts, values)
        });
        layouts::traces(as_rounds, mapping)
    }
}

impl StateFile {
    fn read(path: &Path, length: u64, modified: SystemTime, is_fresh: bool) -> Self {
        let name = Name::of(path);
        let decoded = match file::read(path, Limit::State) {
            Err(error) => DecodeError::Unreadable(error.to_string()).into(),
            Ok(bytes) if name.is_markdown && !bytes.is_empty() => decode_markdown(&bytes),
            Ok(bytes) => decode(&bytes),
        };
        let error = decoded.error;
        Self {
            facts: Arc::new(FileFacts {
                path: path.to_owned(),
                modified,
                length,
                round: name.round,
                score: name.score,
            }),
            name,
            values: decoded.values.into_iter().map(clean).collect(),
            is_being_written: is_fresh && error.as_ref().is_some_and(DecodeError::is_incomplete),
            error,
        }
    }

    fn contents(&self) -> (Arc<FileFacts>, &[Value]) {
        (self.facts.clone(), &self.values)
    }

    /// The traces of this file alone, named after it, or after its folder if that is numbered.
    fn as_whole_runs(&self, mapping: &Mapping) -> Vec<Vec<Trace>> {
        let path = &self.facts.path;
        let in_folders = self.name.pattern.iter().count() > 1;
        let named = path.parent().filter(|_| in_folders).unwrap_or(path);
        let name = named.file_stem().unwrap_or_default().to_string_lossy();
        let mut groups = layouts::traces([self.contents()], mapping);
        for trace in groups.iter_mut().flatten() {
            trace.nest_under(&name);
        }
        groups
    }
}
