//! The runs in some folders and files, each in outline.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;

use super::{Location, Reading, Source, follow};
use crate::run::{Parent, Run, Scale, Status, Usage};
use crate::store::{RunFolder, Summary, Tail};

#[derive(Debug)]
pub struct Listing {
    pub path: PathBuf,
    pub name: String,
    /// Or why the run cannot be read.
    pub outline: Result<Outline, String>,
}

#[derive(Debug)]
pub struct Outline {
    pub id: String,
    pub parent: Option<Parent>,
    /// When it began; for another program's run, when its files last changed.
    pub time: Option<Timestamp>,
    pub goal: String,
    pub status: Status,
    pub scale: Scale,
    pub scores: Vec<Option<f64>>,
    pub best: Option<f64>,
    pub usage: Option<Usage>,
    /// Its model, or where it was read from.
    pub about: String,
}

/// The length of a journal, and whether its lock is held. Nothing else can change a listing.
type Stamp = (u64, bool);

pub struct Catalogue {
    roots: Vec<PathBuf>,
    known: HashMap<PathBuf, (Stamp, Arc<Listing>)>,
    sources: BTreeMap<Location, Source>,
}

impl Catalogue {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self {
            roots,
            known: HashMap::new(),
            sources: BTreeMap::new(),
        }
    }

    /// Newest first, and the runs of one source in their own order.
    pub fn listings(&self) -> Vec<Arc<Listing>> {
        let mut listings = Vec::from_iter(self.known.values().map(|(_, listing)| listing.clone()));
        listings.sort_by(|a, b| b.path.cmp(&a.path));
        let wanted = self.wanted();
        let sources = self
            .sources
            .values()
            .filter(|source| wanted.contains(source.origin()));
        listings.extend(sources.flat_map(list_source).map(Arc::new));
        listings.sort_by_key(|listing| {
            std::cmp::Reverse(listing.outline.as_ref().ok().map(|own| own.time))
        });
        listings
    }

    /// Other programs' state in a folder, a file or a series.
    pub fn sources_in(root: &Path, reading: &Reading) -> Vec<Source> {
        let mut library = Self::new(vec![root.to_owned()]);
        library.refresh(reading);
        let wanted = library.wanted();
        library
            .sources
            .into_values()
            .filter(|source| wanted.contains(source.origin()))
            .collect()
    }

    /// Each that can be read, in full. A fork that only holds new scores is no run of a loop, and a
    /// sub-loop is counted in its parent.
    pub fn all_runs(roots: Vec<PathBuf>, reading: &Reading) -> Vec<Run> {
        let mut library = Self::new(roots);
        library.refresh(reading);
        let paths = Vec::from_iter(library.known.values().map(|(_, listing)| &listing.path));
        let read = |path: &&PathBuf| {
            let followed = follow::Followed::folder(&RunFolder::at(path)?);
            Some(followed.ok()?.run().clone())
        };
        let mut runs: Vec<Run> = paths.par_iter().filter_map(read).collect();
        let wanted = library.wanted();
        let sources = library
            .sources
            .values()
            .filter(|source| wanted.contains(source.origin()));
        runs.extend(sources.flat_map(Source::runs).cloned());
        runs.retain(|run| !run.is_rejudging() && !run.is_sub_loop());
        runs.sort_by(|a, b| a.path.cmp(&b.path));
        runs
    }

    /// Says whether anything has changed.
    pub fn refresh(&mut self, reading: &Reading) -> bool {
        self.refresh_own() | self.refresh_sources(reading)
    }

    fn refresh_own(&mut self) -> bool {
        let mut before = std::mem::take(&mut self.known);
        let mut has_changed = false;
        let folders = self.roots.iter().flat_map(|root| RunFolder::all_in(root));
        for folder in folders.filter(|folder| !folder.is_of_program()) {
            let key = folder
                .path()
                .canonicalize()
                .unwrap_or_else(|_| folder.path().to_owned());
            let stamp = (
                folder
                    .journal_path()
                    .metadata()
                    .map_or(0, |file| file.len()),
                folder.is_locked(),
            );
            self.known.entry(key).or_insert_with_key(|key| {
                before
                    .remove(key)
                    .filter(|(old, _)| *old == stamp)
                    .unwrap_or_else(|| {
                        has_changed = true;
                        (stamp, Arc::new(list(&folder, stamp.1)))
                    })
            });
        }
        has_changed || !before.is_empty()
    }

    fn refresh_sources(&mut self, reading: &Reading) -> bool {
        let mut before = std::mem::take(&mut self.sources);
        let mut has_changed = false;
        let mut seen = HashSet::new();
        for (origin, files) in self.roots.iter().flat_map(|root| origins(root)) {
            if seen.insert(files.first().and_then(|file| file.canonicalize().ok())) {
                let mut source = before
                    .remove(&origin)
                    .unwrap_or_else(|| Source::new(origin.clone()));
                has_changed |= source.refresh(&files, reading);
                self.sources.insert(origin, source);
            }
        }
        has_changed || !before.is_empty()
    }

    /// A folder has other JSON in it too; and Markdown beside state is that state's report.
    fn wanted(&self) -> HashSet<Location> {
        let is_named = |source: &Source| {
            self.roots
                .iter()
                .any(|root| root == source.origin().as_path())
        };
        let likely = self
            .sources
            .values()
            .filter(|source| is_named(source) || source.may_be_a_loop());
        let has_state =
            !self.known.is_empty() || likely.clone().any(|source| !source.origin().is_markdown());
        let wanted = likely
            .filter(|source| is_named(source) || !(has_state && source.origin().is_markdown()));
        wanted.map(|source| source.origin().clone()).collect()
    }
}

/// A program's recording is read as its other state is.
fn origins(root: &Path) -> impl Iterator<Item = (Location, Vec<PathBuf>)> {
    let recordings = RunFolder::all_in(root)
        .into_iter()
        .filter(RunFolder::is_of_program);
    let recordings =
        recordings.map(|folder| (Location::at(folder.path()), vec![folder.journal_path()]));
    recordings.chain(Location::all_at(root))
}

fn list(folder: &RunFolder, is_locked: bool) -> Listing {
    let from_journal = || Tail::open(folder).map(|(_, history)| Summary::of(&history, is_locked));
    let summary = folder.final_summary().map_or_else(from_journal, Ok);
    let path = folder.path().to_owned();
    Listing {
        name: follow::name(&path),
        path,
        outline: summary
            .map(Outline::from)
            .map_err(|error| format!("{error:#}")),
    }
}

impl From<Summary> for Outline {
    fn from(summary: Summary) -> Self {
        let best = summary
            .rounds
            .iter()
            .find(|round| Some(round.round) == summary.best_round);
        let model = summary
            .settings
            .models
            .iter()
            .next()
            .map(|(_, model)| model.model.clone());
        Self {
            id: summary.header.id,
            parent: summary.header.parent,
            time: Some(summary.header.started),
            goal: summary.goal,
            status: summary.status,
            scale: Scale::default(),
            scores: summary
                .rounds
                .iter()
                .map(|round| round.decision.outcome.score)
                .collect(),
            best: best.and_then(|round| round.decision.outcome.score),
            usage: Some(summary.usage),
            about: model.unwrap_or("no model".to_owned()),
        }
    }
}

fn list_source(source: &Source) -> Vec<Listing> {
    let name = source.origin().place().1;
    let of_run = |run: &Run| Listing {
        path: run.path.clone(),
        name: run.name.clone(),
        outline: Ok(Outline {
            id: run.id.clone(),
            parent: run.parent.clone(),
            time: source.changed_at().and_then(|time| time.try_into().ok()),
            goal: run.goal.clone(),
            status: run.status.clone(),
            scale: run.scale(),
            scores: run
                .rounds
                .iter()
                .filter(|own| own.is_finished)
                .map(|own| own.score())
                .collect(),
            best: run.best_round.and_then(|best| run.round(best)?.score()),
            usage: run.usage(),
            about: run
                .models
                .as_ref()
                .map_or(name.clone(), |models| models.join(" + ")),
        }),
    };
    let flaw = source
        .flaws()
        .first()
        .filter(|_| source.runs().is_empty())
        .map(|flaw| Listing {
            path: source.origin().as_path().to_owned(),
            name: name.clone(),
            outline: Err(flaw.clone()),
        });
    source.runs().iter().map(of_run).chain(flaw).collect()
}
