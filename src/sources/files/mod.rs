//! Files of states, tables or text: one, or a numbered series, kept up to date with the disk.

mod family;
mod file_set;
mod state_file;

pub use file_set::FileSet;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use itertools::Itertools;

use self::state_file::StateFile;
use super::langgraph::{self, Streamed};
use super::{Location, Reader, Source};
use crate::infer::Mapping;
use crate::infer::layouts::{self, Chosen, Document, Input};
use crate::infer::names::Name;
use crate::run::Run;
use crate::text::secrets::by_shape;

/// How long after its last change an incomplete file counts as still being written.
const WRITING_TIME: Duration = Duration::from_secs(10);

pub(super) struct Files {
    set: FileSet,
    files: BTreeMap<PathBuf, StateFile>,
}

impl Source for Files {
    fn refresh(&mut self, paths: &[PathBuf], is_live: bool) -> Result<bool> {
        let mut before = std::mem::take(&mut self.files);
        let mut has_changed = false;
        for path in paths {
            let Ok(stat) = path.metadata() else { continue };
            let modified = stat.modified().unwrap_or(SystemTime::UNIX_EPOCH);
            let is_fresh = is_live && modified.elapsed().unwrap_or_default() < WRITING_TIME;
            let is_current = |old: &StateFile| {
                let facts = &old.document.file;
                (facts.length, facts.modified) == (stat.len(), modified)
                    && (is_fresh || !old.is_being_written)
            };
            let file = match before.remove(path) {
                Some(old) if is_current(&old) => old,
                old => {
                    has_changed = true;
                    StateFile::read(path, stat.len(), modified, is_fresh, old)
                }
            };
            self.files.insert(path.clone(), file);
        }
        Ok(has_changed || !before.is_empty())
    }

    fn runs(&self, reader: &mut Reader) -> Vec<Run> {
        for (path, file) in self.files.iter().filter(|(_, file)| !file.is_being_written) {
            let is_read = self.is_own(&file.document) || file.document.name.place().is_some();
            if let Some(error) = file.error.as_ref().filter(|_| is_read) {
                reader.errors.push(format!("{} {error}", path.display()));
            }
        }
        let chosen = self.choose(reader.mapping);
        let mut runs = reader.runs(chosen.groups);
        if let Some(why) = chosen
            .refusal
            .filter(|_| !runs.is_empty() || reader.errors.is_empty())
        {
            reader.refusal = Some(by_shape(&why).into_owned());
            runs.clear();
        }
        for run in runs.iter_mut().filter(|_| chosen.doubt.is_some()) {
            run.doubt.clone_from(&chosen.doubt);
        }
        runs
    }

    fn is_plain_data(&self) -> bool {
        true
    }
}

impl Files {
    pub fn at(location: &Location) -> Option<Box<dyn Source>> {
        Some(Box::new(Self {
            set: location.file_set()?.clone(),
            files: BTreeMap::new(),
        }))
    }

    fn is_own(&self, document: &Document) -> bool {
        !self.set.is_series() || Name::series_of(&document.file.path) == self.set.path()
    }

    fn choose(&self, mapping: &Mapping) -> Chosen {
        let all = self.files.values().map(|file| file.document.clone());
        let all = all.filter(|document| !document.content.is_empty());
        let all =
            all.sorted_by_key(|it| (it.name.pattern.clone(), it.name.place(), it.file.modified));
        let (mut documents, companions): (Vec<_>, Vec<_>) = all.partition(|it| self.is_own(it));
        if documents.is_empty() {
            return Chosen::default();
        }
        if let Streamed::Traces(groups) = langgraph::streamed(&mut documents) {
            return Chosen::of(groups);
        }
        layouts::choose(Input {
            documents: &documents,
            companions: &companions,
            mapping,
        })
    }
}
