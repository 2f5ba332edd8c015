//! State files, one or a numbered series of them, kept up to date with the disk.

mod file_set;
mod names;
mod records;

pub use file_set::FileSet;
pub use names::{Name, series_in};

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde_json::json;

use super::{Location, Reader, Source};
use crate::file::{self, Limit};
use crate::infer::Mapping;
use crate::infer::decode::{DecodeError, clean, decode};
use crate::infer::trace::{FileFacts, Trace};
use crate::run::Run;
use crate::text;

/// How long after its last change an incomplete file counts as still being written.
const WRITING_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Files(BTreeMap<PathBuf, File>);

struct File {
    facts: Arc<FileFacts>,
    /// The last one in its name.
    number: Option<u32>,
    values: Vec<serde_json::Value>,
    /// The rest of a sentence that starts with the name of the file.
    flaw: Option<String>,
    is_being_written: bool,
}

impl Source for Files {
    fn refresh(&mut self, paths: &[PathBuf], is_live: bool) -> Result<bool> {
        let mut before = std::mem::take(&mut self.0);
        let mut has_changed = false;
        for (path, on_disk) in paths
            .iter()
            .filter_map(|path| Some((path, path.metadata().ok()?)))
        {
            let (length, modified) = (
                on_disk.len(),
                on_disk.modified().unwrap_or(SystemTime::UNIX_EPOCH),
            );
            let is_fresh = is_live && modified.elapsed().unwrap_or_default() < WRITING_TIME;
            let file = match before.remove(path) {
                Some(old)
                    if (old.facts.length, old.facts.modified) == (length, modified)
                        && (is_fresh || !old.is_being_written) =>
                {
                    old
                }
                old => {
                    has_changed = true;
                    let new = File::read(path, length, modified, is_fresh);
                    // One that is being written over keeps its last contents in the meantime.
                    let old = old
                        .filter(|old| new.is_being_written && old.values.len() > new.values.len());
                    File {
                        values: old.map_or(new.values, |old| old.values),
                        ..new
                    }
                }
            };
            self.0.insert(path.clone(), file);
        }
        Ok(has_changed || !before.is_empty())
    }

    fn runs(&self, reader: &mut Reader) -> Vec<Run> {
        for (path, file) in self.0.iter().filter(|(_, file)| !file.is_being_written) {
            let error = file.flaw.as_ref();
            (reader.errors).extend(error.map(|error| format!("{} {error}", path.display())));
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
        let mut files = Vec::from_iter(self.0.values());
        files.sort_by_key(|file| (file.facts.round.or(file.number), file.facts.modified));
        if files.len() == 1 || files.iter().any(|file| file.facts.round.is_some()) {
            let own = files
                .iter()
                .map(|file| (file.facts.clone(), &file.values[..]));
            return records::traces(own, mapping);
        }
        // `state_1.json` may be a round, and `run_1.json` a whole run. Only their contents tell.
        let alone = |file: &File| {
            let mut found = records::traces([(file.facts.clone(), &file.values[..])], mapping);
            let in_folders = Name::of(&file.facts.path).pattern.iter().count() > 1;
            let named = file
                .facts
                .path
                .parent()
                .filter(|_| in_folders)
                .unwrap_or(&file.facts.path);
            let name = named.file_stem().unwrap_or_default().to_string_lossy();
            found
                .iter_mut()
                .flatten()
                .for_each(|trace| trace.nest_under(&name));
            found
        };
        let apart = Vec::from_iter(files.iter().flat_map(|file| alone(file)));
        if apart.iter().flatten().any(|trace| trace.frames.len() > 1) {
            return apart;
        }
        let numbered = files.iter().map(|file| {
            let facts = FileFacts {
                round: file.number,
                ..FileFacts::clone(&file.facts)
            };
            (Arc::new(facts), &file.values[..])
        });
        records::traces(numbered, mapping)
    }
}

impl File {
    fn read(path: &Path, length: u64, modified: SystemTime, is_fresh: bool) -> Self {
        let name = Name::of(path);
        let facts = Arc::new(FileFacts {
            path: path.to_owned(),
            modified,
            length,
            round: name.round,
            score: name.score,
        });
        let mut file = Self {
            facts,
            number: name.number,
            values: Vec::new(),
            flaw: None,
            is_being_written: false,
        };
        let flaw = match file::read(path, Limit::State) {
            Err(error) => {
                return Self {
                    flaw: Some(format!("cannot be read: {error}")),
                    ..file
                };
            }
            Ok(bytes) if name.is_markdown && !bytes.is_empty() => {
                file.values
                    .extend(text::decode_data(&bytes).map(|report| json!({ "report": report })));
                file.values.is_empty().then_some(DecodeError::Binary)
            }
            Ok(bytes) => {
                let decoded = decode(&bytes);
                file.values = decoded.values;
                decoded.flaw
            }
        };
        for value in &mut file.values {
            *value = clean(value.take());
        }
        file.is_being_written = is_fresh && flaw.as_ref().is_some_and(DecodeError::is_incomplete);
        Self {
            flaw: flaw.map(|flaw| flaw.to_string()),
            ..file
        }
    }
}
