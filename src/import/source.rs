//! A file, a series of files or a database, and the runs that it holds right now.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::files::{Files, Name, series_in};
use super::langgraph::{self, Database};
use super::{Mapping, view};
use crate::run::{ChosenBy, FieldRole, Run};
use crate::store::Snapshot;
use crate::text::digest;

/// As deep as loopscope's own runs are looked for.
const SEARCH_DEPTH: usize = 3;

/// How the user wants sources read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// From `--map`, for every source.
    pub flags: Mapping,
    /// What was picked on screen, for the source at that path.
    pub picks: HashMap<PathBuf, Mapping>,
    /// Whether a half-written file is waited for, rather than reported.
    pub is_live: bool,
}

/// Where a source is. The path of a series has `*` for what differs between its files.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin(PathBuf);

impl Origin {
    /// The series that `file` may be part of; a log or a database stands alone.
    pub fn around(file: &Path) -> Self {
        let name = Name::of(file);
        let is_state = name.is_markdown
            || file
                .extension()
                .is_some_and(|own| own.eq_ignore_ascii_case("json"));
        let is_numbered = (name.round.is_some() && !Database::is_at(file)) || is_state;
        Self(if is_numbered {
            Name::series_of(file)
        } else {
            file.to_owned()
        })
    }

    /// Just that file, or the series that it spells.
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// Those in `folder` and below it, each with its files.
    pub fn all_in(folder: &Path) -> Vec<(Self, Vec<PathBuf>)> {
        let mut found: indexmap::IndexMap<Self, Vec<PathBuf>> = indexmap::IndexMap::new();
        for files in series_in(folder, SEARCH_DEPTH).into_values() {
            let name = Name::of(&files[0]);
            let is_alone = files.len() == 1 && name.round.is_none();
            let is_wanted = |file: &PathBuf| {
                (name.round.is_some() || !name.is_plain_text) && !Snapshot::is_at(file)
            };
            for file in files.into_iter().filter(is_wanted) {
                let origin = if is_alone {
                    Self::at(&file)
                } else {
                    Self::around(&file)
                };
                found.entry(origin).or_default().push(file);
            }
        }
        found.sort_keys();
        found.into_iter().collect()
    }

    pub fn as_path(&self) -> &Path {
        &self.0
    }

    pub fn is_series(&self) -> bool {
        self.0.to_string_lossy().contains('*') && !self.0.exists()
    }

    pub fn is_markdown(&self) -> bool {
        Name::of(&self.0).is_markdown
    }

    /// The folder that it is in, and what it is called there.
    pub fn place(&self) -> (&Path, String) {
        let is_plain = |path: &&Path| !self.is_series() || !path.to_string_lossy().contains('*');
        let folder = self
            .0
            .ancestors()
            .skip(1)
            .find(is_plain)
            .unwrap_or(Path::new(""));
        (
            folder,
            self.0
                .strip_prefix(folder)
                .unwrap_or(&self.0)
                .to_string_lossy()
                .into_owned(),
        )
    }

    pub fn files(&self) -> Vec<PathBuf> {
        if !self.is_series() {
            return Vec::from_iter(self.0.is_file().then(|| self.0.clone()));
        }
        let (folder, name) = self.place();
        let depth = Path::new(&name).iter().count() - 1;
        series_in(folder, depth).remove(&self.0).unwrap_or_default()
    }

    /// What opens the run with that `key`.
    pub(super) fn path(&self, key: &str) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        if !key.is_empty() {
            path.push(format!("#{key}"));
        }
        path.into()
    }

    pub(super) fn id(&self, key: &str) -> String {
        digest(&format!(
            "{}\n{}\n{key}",
            self.absolute_folder().display(),
            self.place().1
        ))[..16]
            .to_owned()
    }

    pub(super) fn name(&self, key: &str) -> String {
        let own = if self.is_series() {
            self.absolute_folder()
        } else {
            self.0.clone()
        };
        match key {
            "" => own
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            key => key.to_owned(),
        }
    }

    fn absolute_folder(&self) -> PathBuf {
        let folder = Path::new(".").join(self.place().0);
        folder.canonicalize().unwrap_or(folder)
    }
}

pub struct Source {
    origin: Origin,
    files: Files,
    database: Option<Database>,
    /// What the runs were made with: the saved mapping's time, and all that the user has said.
    made_with: Option<(Option<SystemTime>, Mapping)>,
    runs: Vec<Run>,
    /// What kept a file from being read, in whole sentences.
    flaws: Vec<String>,
    changed_at: Option<SystemTime>,
}

impl Source {
    /// It holds nothing until it is refreshed.
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            files: Files::default(),
            database: None,
            made_with: None,
            runs: Vec::new(),
            flaws: Vec::new(),
            changed_at: None,
        }
    }

    pub fn read(origin: Origin, reading: &Reading) -> Self {
        let mut source = Self::new(origin);
        source.refresh(&source.origin.files(), reading);
        source
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Each has the flaws of the source among its warnings.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    pub fn flaws(&self) -> &[String] {
        &self.flaws
    }

    pub fn is_database(&self) -> bool {
        self.database.is_some()
    }

    /// For one that was come across in a folder: whether it is worth the user's while.
    pub fn may_be_a_loop(&self) -> bool {
        let is_numbered = self.origin.is_series();
        let is_telling = |run: &Run| {
            let has = |role| !run.lacks(role);
            let found = Vec::from_iter(run.fields.iter().filter(|field| field.source().is_some()));
            let is_judged = [FieldRole::Round, FieldRole::Score, FieldRole::Gaps]
                .into_iter()
                .any(has);
            let is_cited = self.origin.is_markdown()
                && run
                    .rounds
                    .iter()
                    .flat_map(|own| &own.docs)
                    .any(|doc| doc.label.is_some());
            is_cited
                || (found.len() > 1 && is_judged)
                || (is_numbered && run.rounds.len() > 1)
                || found.iter().any(|field| field.by != ChosenBy::Name)
        };
        let is_damaged = self.runs.is_empty() && !self.flaws.is_empty();
        self.is_database() || is_damaged || self.runs.iter().any(is_telling)
    }

    /// When one of its files was last written.
    pub fn changed_at(&self) -> Option<SystemTime> {
        self.changed_at
    }

    /// `paths` are the files that it has now. Says whether anything has changed.
    pub fn refresh(&mut self, paths: &[PathBuf], reading: &Reading) -> bool {
        let (folder, name) = self.origin.place();
        let modified = |path: &Path| path.metadata().and_then(|facts| facts.modified()).ok();
        let said = (modified(&Mapping::file_in(folder)), self.said(reading));
        // A database is an empty file at first.
        if self.database.is_none() && Database::is_at(&self.origin.0) {
            (self.database, self.files) = (Some(Database::new(&self.origin.0)), Files::default());
        }
        let has_changed = match &self.database {
            Some(database) => database.has_changed(),
            None => self.files.refresh(paths, reading),
        };
        if !has_changed && self.made_with.as_ref() == Some(&said) {
            return false;
        }

        let saved = Mapping::load(folder, &name);
        self.flaws = self.files.flaws();
        self.flaws
            .extend(saved.as_ref().err().map(|error| format!("{error:#}")));
        let mapping = saved.unwrap_or_default().overridden(&said.1);
        let traces = match self.database.as_mut().map(Database::read) {
            None => self.files.traces(&mapping),
            Some(Ok(checkpoints)) => langgraph::traces(checkpoints),
            Some(Err(error)) => {
                self.flaws
                    .push(format!("{} {error:#}", self.origin.0.display()));
                Vec::new()
            }
        };
        if self.is_database() && traces.is_empty() && self.flaws.is_empty() && !reading.is_live {
            let path = self.origin.0.display();
            self.flaws.push(format!(
                "{path} has no checkpoints yet; run the graph first"
            ));
        }
        let runs = traces
            .into_iter()
            .flat_map(|alike| view::runs(alike, &mapping, &self.origin));
        self.runs = runs.collect();
        for run in &mut self.runs {
            run.warnings.extend_from_slice(&self.flaws);
        }
        self.changed_at = paths.iter().filter_map(|path| modified(path)).max();
        self.made_with = Some(said);
        true
    }

    /// Keeps what the flags and the picks say beside the files. Returns where.
    pub fn save_mapping(&self, reading: &Reading) -> Result<PathBuf> {
        let ((folder, name), said) = (self.origin.place(), self.said(reading));
        anyhow::ensure!(
            !said.is_empty(),
            "there is no mapping to save; pick a field, or give one with --map"
        );
        said.save(folder, &name)
    }

    fn said(&self, reading: &Reading) -> Mapping {
        let picks = reading
            .picks
            .get(&self.origin.0)
            .cloned()
            .unwrap_or_default();
        reading.flags.clone().overridden(&picks)
    }
}
