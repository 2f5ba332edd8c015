//! Finds the sources in some folders, and keeps a list of their runs up to date.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::{FileSet, Listing, Loaded, Location, Reading};
use crate::run::{Provenance, Run};
use crate::store::RunFolder;

pub struct Catalogue {
    roots: Vec<PathBuf>,
    /// Finished built-in runs, which change no more. Their journals are not read.
    finished: HashMap<PathBuf, Arc<Listing>>,
    sources: BTreeMap<Location, Loaded>,
}

impl Catalogue {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self {
            roots,
            finished: HashMap::new(),
            sources: BTreeMap::new(),
        }
    }

    /// Reads what is new, and says whether anything has changed.
    pub fn refresh(&mut self, reading: &Reading) -> bool {
        let mut finished = std::mem::take(&mut self.finished);
        let mut sources = std::mem::take(&mut self.sources);
        let mut has_changed = false;
        for (location, files) in locations(&self.roots) {
            let path = location.path();
            let summarise = || {
                let folder = RunFolder::at(&path)?;
                let listing = Listing::of_summary(&folder, folder.final_summary()?);
                has_changed = true;
                Some(Arc::new(listing))
            };
            if let Some(listing) = finished.remove(&path).or_else(summarise) {
                self.finished.insert(path, listing);
            } else {
                let known = sources.remove(&location);
                let mut source = known.unwrap_or_else(|| Loaded::new(location.clone()));
                has_changed |= source.refresh(&files, reading);
                self.sources.insert(location, source);
            }
        }
        has_changed || !finished.is_empty() || !sources.is_empty()
    }

    /// The newest run comes first, and the runs of one source keep their order.
    pub fn listings(&self) -> Vec<Arc<Listing>> {
        let finished = self.finished.values().cloned();
        let mut listings = finished.sorted_by(|a, b| b.path.cmp(&a.path)).collect_vec();
        let markdown = listings.is_empty() && takes_markdown(&self.roots, self.sources.values());
        for source in self.sources.values() {
            if is_wanted(&self.roots, source, markdown) {
                listings.extend(Listing::of_source(source).into_iter().map(Arc::new));
            }
        }
        listings.sort_by_key(|listing| Reverse(listing.outline.as_ref().ok().map(|run| run.time)));
        listings
    }

    /// Reads every source in full, and gives what `keep` makes of each. The rest of a journal is
    /// freed before the next is read.
    pub fn read_all<T: Send>(
        roots: &[PathBuf],
        reading: &Reading,
        keep: impl Fn(Loaded) -> T + Sync,
    ) -> Vec<T> {
        let read = |(location, files): (Location, Vec<PathBuf>)| {
            let mut source = Loaded::new(location);
            source.refresh(&files, reading);
            source
        };
        let (journals, others): (Vec<_>, Vec<_>) = (locations(roots).into_iter())
            .partition(|(location, _)| RunFolder::at(&location.path()).is_some());
        let mut kept: Vec<T> = journals.into_par_iter().map(read).map(&keep).collect();
        let mut others = others.into_iter().map(read).collect_vec();
        let markdown = kept.is_empty() && takes_markdown(roots, others.iter());
        others.retain(|source| is_wanted(roots, source, markdown));
        kept.extend(others.into_iter().map(keep));
        kept
    }

    /// The runs of loops, by path. A fork that only holds new scores is none, and a sub-loop is
    /// counted in its parent.
    pub fn all_runs(roots: &[PathBuf], reading: &Reading) -> Vec<Run> {
        let runs = Self::read_all(roots, reading, |source| source.runs().to_vec());
        (runs.into_iter().flatten())
            .filter(|run| run.provenance != Provenance::JudgedAgain && !run.is_sub_loop())
            .sorted_by(|a, b| a.path.cmp(&b.path))
            .collect()
    }
}

/// Each source in `roots` once, with its files.
fn locations(roots: &[PathBuf]) -> Vec<(Location, Vec<PathBuf>)> {
    let in_root = |root: &Path| {
        (RunFolder::all_in(root).into_iter())
            .map(|folder| (FileSet::at(folder.path()), vec![folder.journal_path()]))
            .chain(FileSet::all_at(root))
    };
    (roots.iter().flat_map(|root| in_root(root)))
        .unique_by(|(_, files)| files.first().and_then(|file| file.canonicalize().ok()))
        .map(|(set, files)| (Location::Files(set), files))
        .collect()
}

/// Whether Markdown counts as a source. Beside a state, it is that state's report.
fn takes_markdown<'a>(roots: &[PathBuf], mut sources: impl Iterator<Item = &'a Loaded>) -> bool {
    !sources.any(|source| !source.is_markdown() && is_wanted(roots, source, false))
}

/// Whether the user named the source or it may be a loop's, since a folder has other JSON too.
fn is_wanted(roots: &[PathBuf], source: &Loaded, takes_markdown: bool) -> bool {
    roots.contains(&source.location().path())
        || (source.may_be_a_loop() && (takes_markdown || !source.is_markdown()))
}
