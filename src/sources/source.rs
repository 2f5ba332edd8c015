//! A file, a series of files or a database, and the runs that it holds right now.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::Location;
use super::files::{Files, Name};
use super::journal::external::Recorded;
use super::langgraph::{self, Database};
use crate::infer::Mapping;
use crate::infer::trace::Trace;
use crate::run::{ChosenBy, FieldRole, Run};
use crate::store::RunFolder;

/// How the user wants sources read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// From `--map`, for every source.
    pub flags: Mapping,
    /// What was picked on screen, for the source at that path.
    pub picks: HashMap<PathBuf, Mapping>,
    /// Whether a half-written file is waited for, rather than reported.
    pub is_live: bool,
    /// For states that go to the user's own code, and are never shown as they are.
    pub keeps_secrets: bool,
}

enum Feed {
    Files(Files),
    Database(Database),
    Recorded(Box<Recorded>),
}

pub struct Source {
    origin: Location,
    feed: Feed,
    /// What the runs were made with: the saved mapping's time, and all that the user has said.
    made_with: Option<(Option<SystemTime>, Mapping)>,
    traces: Vec<Trace>,
    runs: Vec<Run>,
    /// What kept a file from being read, in whole sentences.
    flaws: Vec<String>,
    changed_at: Option<SystemTime>,
}

impl Source {
    /// It holds nothing until it is refreshed.
    pub fn new(origin: Location) -> Self {
        let recorded =
            RunFolder::at(origin.as_path()).map(|folder| Box::new(Recorded::new(folder)));
        Self {
            origin,
            feed: recorded.map_or(Feed::Files(Files::default()), Feed::Recorded),
            traces: Vec::new(),
            made_with: None,
            runs: Vec::new(),
            flaws: Vec::new(),
            changed_at: None,
        }
    }

    pub fn read(origin: Location, reading: &Reading) -> Self {
        let mut source = Self::new(origin);
        source.refresh(&source.origin.files(), reading);
        source
    }

    pub fn origin(&self) -> &Location {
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
        matches!(self.feed, Feed::Database(_))
    }

    pub fn traces(&self) -> &[Trace] {
        &self.traces
    }

    /// For one that was come across in a folder: whether it is worth the user's while.
    pub fn may_be_a_loop(&self) -> bool {
        let is_numbered = Name::of(
            self.origin
                .as_path()
                .to_string_lossy()
                .replace('*', "1")
                .as_ref(),
        )
        .round
        .is_some();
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
                || (found.iter().any(|field| field.path.is_some()) && found.len() > 1 && is_judged)
                || (is_numbered && self.origin.is_series())
                || found.iter().any(|field| field.by != ChosenBy::Name)
        };
        let is_damaged = self.runs.is_empty() && !self.flaws.is_empty();
        !matches!(self.feed, Feed::Files(_)) || is_damaged || self.runs.iter().any(is_telling)
    }

    /// When one of its files was last written.
    pub fn changed_at(&self) -> Option<SystemTime> {
        self.changed_at
    }

    /// `paths` are the files that it has now. Says whether anything has changed.
    pub fn refresh(&mut self, paths: &[PathBuf], reading: &Reading) -> bool {
        let (folder, name) = self.origin.place();
        let modified = |path: &Path| path.metadata().and_then(|facts| facts.modified()).ok();
        let said = (
            modified(&Mapping::file_in(folder)),
            reading.mapping_for(&self.origin),
        );
        let path = self.origin.as_path();
        // A database is an empty file at first.
        if matches!(self.feed, Feed::Files(_)) && Database::is_at(path) {
            self.feed = Feed::Database(Database::new(path, reading.keeps_secrets));
        }
        let mut flaws = Vec::new();
        let has_changed = match &mut self.feed {
            Feed::Files(files) => files.refresh(paths, reading),
            Feed::Database(database) => database.has_changed(),
            Feed::Recorded(recorded) => recorded.refresh().unwrap_or_else(|error| {
                flaws.push(format!("{error:#}"));
                !self.flaws.starts_with(&flaws)
            }),
        };
        if !has_changed && self.made_with.as_ref() == Some(&said) {
            return false;
        }

        let saved = Mapping::load(folder, &name);
        let mapping = saved
            .as_ref()
            .cloned()
            .unwrap_or_default()
            .overridden(&said.1);
        self.runs.clear();
        let traces = match &mut self.feed {
            Feed::Files(files) => {
                flaws = files.flaws();
                files.traces(&mapping)
            }
            Feed::Database(database) => {
                let traces = database.read().map(langgraph::traces);
                let flaw = match &traces {
                    Ok(none) if none.is_empty() && !reading.is_live => {
                        Some("has no checkpoints yet; run the graph first".to_owned())
                    }
                    other => other.as_ref().err().map(|error| format!("{error:#}")),
                };
                flaws.extend(flaw.map(|flaw| format!("{} {flaw}", path.display())));
                traces.unwrap_or_default()
            }
            Feed::Recorded(recorded) => {
                self.runs = recorded.runs(&mapping, &self.origin);
                Vec::new()
            }
        };
        flaws.extend(saved.err().map(|error| format!("{error:#}")));
        (self.flaws, self.traces) = (flaws, traces.concat());
        self.runs.extend(
            traces
                .into_iter()
                .flat_map(|alike| self.origin.runs(alike, &mapping)),
        );
        for run in &mut self.runs {
            run.warnings.extend_from_slice(&self.flaws);
        }
        self.changed_at = paths.iter().filter_map(|path| modified(path)).max();
        self.made_with = Some(said);
        true
    }
}

impl Reading {
    /// Keeps what the flags and the picks say beside the files. Returns where.
    pub fn save_for(&self, origin: &Location) -> Result<PathBuf> {
        let ((folder, name), said) = (origin.place(), self.mapping_for(origin));
        anyhow::ensure!(
            !said.is_empty(),
            "there is no mapping to save; pick a field, or give one with --map"
        );
        said.save(folder, &name)
    }

    fn mapping_for(&self, origin: &Location) -> Mapping {
        let picks = self
            .picks
            .get(origin.as_path())
            .cloned()
            .unwrap_or_default();
        self.flags.clone().overridden(&picks)
    }
}
