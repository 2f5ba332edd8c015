//! Files of traces: OTLP, and the exports of Langfuse and LangSmith.
//!
//! - `file` reads a file as `span`s, with `exports` for the two that are not OTLP.
//! - `vocabulary` says what a span stands for, and `tree` puts the spans of a trace in order.
//! - `calls` makes a call of a span, with `messages`. `nodes` makes states of spans, and `own`
//!   does so for loopscope's own export.
//! - `runs` hands both to the inference.

mod calls;
mod exports;
mod file;
mod messages;
mod nodes;
mod own;
mod runs;
mod span;
mod tree;
mod vocabulary;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::file::{Format, TraceFile};
use super::{FileSet, Location, Reader, Source};
use crate::infer::names::Name;
use crate::run::Run;
use crate::text::format::plural;

/// One file, or a numbered series over which a trace may be spread.
pub(super) struct TraceFiles {
    set: FileSet,
    files: BTreeMap<PathBuf, TraceFile>,
}

impl TraceFiles {
    pub fn is_at(path: &Path) -> bool {
        Format::of(path).is_some()
    }

    pub fn at(location: &Location) -> Option<Box<dyn Source>> {
        let set = location.file_set()?;
        Self::is_at(set.files().first()?).then(|| {
            Box::new(Self {
                set: set.clone(),
                files: BTreeMap::new(),
            }) as _
        })
    }
}

impl Source for TraceFiles {
    fn refresh(&mut self, paths: &[PathBuf], is_live: bool) -> Result<bool> {
        let is_own =
            |path: &&PathBuf| *path == self.set.path() || Name::series_of(path) == self.set.path();
        let mut before = std::mem::take(&mut self.files);
        let mut has_changed = false;
        for path in paths.iter().filter(is_own) {
            let mut file = before.remove(path).unwrap_or_default();
            has_changed |= file.refresh(path, is_live);
            self.files.insert(path.clone(), file);
        }
        Ok(has_changed || !before.is_empty())
    }

    fn runs(&self, reader: &mut Reader) -> Vec<Run> {
        for (path, file) in &self.files {
            let error = file.error().map(|it| format!("{} {it}", path.display()));
            reader.errors.extend(error);
        }
        let spans = Vec::from_iter(self.files.values().flat_map(|file| &file.spans));
        let scores = self.files.values().flat_map(|file| &file.scores);
        let runs = runs::of(&spans, scores, reader);
        if runs.is_empty() && reader.errors.is_empty() {
            reader.refusal = Some(format!(
                "has {}, and none is of a call to a model or of a graph's node; instrument the \
                 model's client or the framework, as with OpenInference or OpenLLMetry",
                plural(spans.len(), "span")
            ));
        }
        runs
    }

    fn is_bulky(&self) -> bool {
        true
    }
}
