//! A source, and the runs that it holds right now.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use serde_json::json;

use super::secrets::Redactor;
use super::{Address, FileSet, KINDS, Location, Source, journal};
use crate::infer::trace::Trace;
use crate::infer::{self, KnownRounds, Mapping};
use crate::run::{FieldRole, Run};
use crate::store::{History, RunFolder};
use crate::text::secrets;

/// How the user wants sources read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// What `--map` says, for every source.
    pub flags: Mapping,
    /// What was picked on screen, for the source at that path.
    pub picks: HashMap<PathBuf, Mapping>,
    /// Whether a half-written file is waited for, rather than reported.
    pub is_live: bool,
    /// Whether a finished built-in run may come as an [outline](Run::is_outline).
    pub takes_outlines: bool,
}

impl Reading {
    /// The same, for work that needs only the figures of runs.
    pub fn of_figures(self) -> Self {
        Self {
            takes_outlines: true,
            ..self
        }
    }

    /// Keeps what the flags and the picks say beside the files. Returns where.
    pub fn save_for(&self, location: &Location) -> Result<PathBuf> {
        let mapping = self.mapping_for(location);
        ensure!(
            !mapping.is_empty(),
            "there is no mapping to save; pick a field, or give one with --map"
        );
        let (folder, name) = location.place();
        mapping.save(folder, &name)
    }

    fn mapping_for(&self, location: &Location) -> Mapping {
        let picks = self.picks.get(&location.path()).cloned();
        self.flags.clone().overridden(&picks.unwrap_or_default())
    }
}

/// Turns the traces of any external source into runs.
pub(super) struct Reader<'a> {
    pub location: &'a Location,
    pub mapping: &'a Mapping,
    /// What kept a part of the source from being read, in whole sentences.
    pub errors: Vec<String>,
    /// Why the source is no loop, as the rest of a sentence that starts with its name.
    pub refusal: Option<String>,
    keeps_secrets: bool,
    kept: Kept,
    traces: Vec<Trace>,
}

/// Compiles, on another thread, the patterns that reading an external source will need. That takes
/// about as long as it does to load a small one.
pub fn warm_up() {
    std::thread::spawn(|| {
        let mut state = json!({ "score": "5/10", "status": "new", "gaps": ["No costs"] });
        secrets::hide_secrets(&mut state);
        infer::verdict_in(state, &[]);
    });
}

/// The work that one reading of a source leaves for the next.
#[derive(Default)]
struct Kept {
    redactor: Redactor,
    rounds: KnownRounds,
}

impl Reader<'_> {
    /// The traces of each group have the same fields.
    pub fn runs(&mut self, groups: Vec<Vec<Trace>>) -> Vec<Run> {
        self.runs_with(groups, self.mapping)
    }

    /// Does as [`Self::runs`] does, for a source that knows some of its fields.
    pub fn runs_with(&mut self, groups: Vec<Vec<Trace>>, mapping: &Mapping) -> Vec<Run> {
        let mut runs = Vec::new();
        for mut traces in groups {
            self.kept.redactor.hide(&mut traces, self.keeps_secrets);
            self.traces.extend_from_slice(&traces);
            runs.extend(infer::runs_after(traces, mapping, &mut self.kept.rounds));
        }
        runs.iter_mut().for_each(|run| self.location.name_run(run));
        runs
    }
}

pub struct Loaded {
    location: Location,
    /// The index of its kind, and the source. Absent where no kind takes the location.
    source: Option<(usize, Box<dyn Source>)>,
    source_error: Option<String>,
    /// The time of the saved mapping, and all that the user had said, when the runs were made.
    made_with: Option<(Option<SystemTime>, Mapping)>,
    mapping: Mapping,
    kept: Kept,
    traces: Vec<Trace>,
    runs: Vec<Run>,
    errors: Vec<String>,
    pub(super) is_refused: bool,
    changed_at: Option<SystemTime>,
}

impl Loaded {
    /// It holds nothing until it is refreshed.
    pub fn new(location: Location) -> Self {
        Self {
            location,
            source: None,
            source_error: None,
            made_with: None,
            mapping: Mapping::default(),
            kept: Kept::default(),
            traces: Vec::new(),
            runs: Vec::new(),
            errors: Vec::new(),
            is_refused: false,
            changed_at: None,
        }
    }

    pub fn read(path: &Path, reading: &Reading) -> Self {
        let location = Location::at(path);
        Self::read_files(&location.files(), location, reading)
    }

    pub(super) fn read_files(files: &[PathBuf], location: Location, reading: &Reading) -> Self {
        let mut loaded = Self::new(location);
        let folder = (reading.takes_outlines).then(|| RunFolder::at(&loaded.location.path()));
        match folder.flatten().as_ref().and_then(journal::outline) {
            Some(run) => loaded.runs.push(run),
            None => _ = loaded.refresh(files, reading),
        }
        loaded
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Each run has the source's errors among its warnings.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    pub fn errors(&self) -> &[String] {
        &self.errors
    }

    /// Whether the last try at reading the source failed as a whole.
    pub(super) fn has_failed(&self) -> bool {
        self.source_error.is_some()
    }

    pub fn traces(&self) -> &[Trace] {
        &self.traces
    }

    pub fn history(&self) -> Option<&History> {
        self.source.as_ref()?.1.history()
    }

    /// Where the runs go on, if the source has more than these.
    pub fn next_page(&self) -> Option<Address> {
        self.source.as_ref()?.1.next_page()
    }

    /// Has the refreshes that follow read the next page too.
    pub fn read_more(&mut self) {
        if let Some((_, source)) = &mut self.source {
            source.read_more();
        }
    }

    /// When one of the files was last written.
    pub fn changed_at(&self) -> Option<SystemTime> {
        self.changed_at
    }

    pub fn is_database(&self) -> bool {
        self.location.file_set().is_some_and(FileSet::is_database)
    }

    pub(super) fn is_bulky(&self) -> bool {
        (self.source.as_ref()).is_some_and(|(_, source)| source.is_bulky())
    }

    pub(super) fn is_plain_data(&self) -> bool {
        (self.source.as_ref()).is_some_and(|(_, source)| source.is_plain_data())
    }

    pub(super) fn is_markdown(&self) -> bool {
        self.location.file_set().is_some_and(FileSet::is_markdown)
    }

    /// Whether it is Markdown with no verdict, which beside a state is only that state's report.
    pub fn is_bare_markdown(&self) -> bool {
        let is_bare = |run: &Run| run.lacks(FieldRole::Score) && run.lacks(FieldRole::Gaps);
        self.is_markdown() && self.runs.iter().all(is_bare) && self.errors.is_empty()
    }

    /// `files` are those that the location has now. Says whether anything has changed.
    pub fn refresh(&mut self, files: &[PathBuf], reading: &Reading) -> bool {
        let has_changed = self.refresh_source(files, reading.is_live);
        let (folder, name) = self.location.place();
        let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let said = reading.mapping_for(&self.location);
        let made_with = Some((modified(&Mapping::file_in(folder)), said.clone()));
        if !has_changed && self.made_with == made_with {
            return false;
        }
        let saved = Mapping::load(folder, &name);
        self.mapping = saved
            .as_ref()
            .cloned()
            .unwrap_or_default()
            .overridden(&said);
        self.made_with = made_with;
        self.changed_at = files.iter().filter_map(|path| modified(path)).max();

        // Two copies of a large source are not to be held at once.
        (self.runs, self.traces) = Default::default();
        let kept = std::mem::take(&mut self.kept);
        let (runs, reader) = self.make_runs(false, kept);
        let refusal = reader.refusal;
        (self.traces, self.errors, self.kept) = (reader.traces, reader.errors, reader.kept);
        self.runs = runs;
        self.kept.redactor.end_reading();
        self.kept.rounds.end_reading();
        self.is_refused = refusal.is_some();
        let path = self.location.path();
        self.errors
            .extend(refusal.map(|why| format!("{} {why}", path.display())));
        // Only the workbench can ask.
        if let Some(doubt) = self
            .runs
            .iter()
            .find_map(|run| run.doubt.as_ref())
            .filter(|_| !reading.is_live)
        {
            self.errors.insert(
                0,
                format!("{} can be read in several ways. {doubt}", path.display()),
            );
            self.runs.clear();
        }
        let unreadable_mapping = saved.err().filter(|_| self.history().is_none());
        self.errors
            .extend(unreadable_mapping.map(|error| format!("{error:#}")));
        for run in &mut self.runs {
            run.warnings.extend_from_slice(&self.errors);
        }
        true
    }

    fn refresh_source(&mut self, files: &[PathBuf], is_live: bool) -> bool {
        // The kind may change while there is nothing: a database is an empty file at first.
        if self.runs.is_empty()
            && let Some(new) = (0..)
                .zip(KINDS)
                .find_map(|(kind, at)| Some((kind, at(&self.location)?)))
            && self.source.as_ref().is_none_or(|(kind, _)| *kind != new.0)
        {
            self.source = Some(new);
        }
        let error = match self
            .source
            .as_mut()
            .map(|(_, source)| source.refresh(files, is_live))
        {
            Some(Ok(false)) => return false,
            Some(Ok(true)) => None,
            Some(Err(error)) => Some(format!("{error:#}")),
            None => Some(format!(
                "loopscope reads no runs from an address such as {}; give a file, a folder or \
                 postgres://…",
                self.location.path().display()
            )),
        };
        let is_same_error = error.is_some() && error == self.source_error;
        self.source_error = error;
        !is_same_error
    }

    fn make_runs(&self, keeps_secrets: bool, kept: Kept) -> (Vec<Run>, Reader<'_>) {
        let mut reader = Reader {
            location: &self.location,
            mapping: &self.mapping,
            errors: Vec::from_iter(self.source_error.clone()),
            refusal: None,
            keeps_secrets,
            kept,
            traces: Vec::new(),
        };
        let runs = self
            .source
            .as_ref()
            .map(|(_, source)| source.runs(&mut reader));
        (runs.unwrap_or_default(), reader)
    }

    /// The runs with their secrets, which must reach nothing but the user's own code.
    pub(super) fn runs_with_secrets(&self) -> Vec<Run> {
        self.make_runs(true, Kept::default()).0
    }
}
