//! Finds the sources in some folders, and keeps a list of their runs up to date.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::discovery::wanted;
use super::{FileSet, Listing, Loaded, Location, Reading};
use crate::run::{Provenance, Run};
use crate::store::RunFolder;

pub struct Catalogue {
    roots: Vec<PathBuf>,
    /// Finished built-in runs, which change no more. Their journals are not read.
    finished: HashMap<PathBuf, Arc<Listing>>,
    sources: BTreeMap<Location, Loaded>,
    /// The bulky sources but the last, which are read again only if their files change.
    outlined: BTreeMap<Location, Outlined>,
}

struct Outlined {
    /// The length of each file, from before it was read.
    lengths: Vec<u64>,
    listings: Vec<Arc<Listing>>,
}

impl Catalogue {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self {
            roots,
            finished: HashMap::new(),
            sources: BTreeMap::new(),
            outlined: BTreeMap::new(),
        }
    }

    /// Takes a source that has been read already, so that it is not read twice.
    pub fn adopt(&mut self, source: Loaded) {
        self.sources.insert(source.location().clone(), source);
    }

    /// Reads what is new, and says whether anything has changed.
    pub fn refresh(&mut self, reading: &Reading) -> bool {
        let mut finished = std::mem::take(&mut self.finished);
        let mut sources = std::mem::take(&mut self.sources);
        let mut outlined = std::mem::take(&mut self.outlined);
        let (mut has_changed, mut last_bulky) = (false, None);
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
            } else if let Some(old) = outlined.remove(&location)
                && old.lengths == lengths(&files)
            {
                self.outlined.insert(location, old);
            } else {
                let lengths = lengths(&files);
                let known = sources.remove(&location);
                let mut source = known.unwrap_or_else(|| Loaded::new(location.clone()));
                has_changed |= source.refresh(&files, reading);
                if source.is_bulky()
                    && let Some((earlier, lengths)) =
                        last_bulky.replace((location.clone(), lengths))
                {
                    self.outline(earlier, lengths);
                }
                self.sources.insert(location, source);
            }
        }
        has_changed || !finished.is_empty() || !sources.is_empty() || !outlined.is_empty()
    }

    /// Keeps only the listings of a source.
    fn outline(&mut self, location: Location, lengths: Vec<u64>) {
        let source = self.sources.remove(&location);
        let listings = source.iter().flat_map(Listing::of_source).map(Arc::new);
        let listings = listings.collect();
        self.outlined
            .insert(location, Outlined { lengths, listings });
    }

    /// Whether a server has more runs than are listed.
    pub fn has_more(&self) -> bool {
        self.sources.values().any(|it| it.next_page().is_some())
    }

    /// Has the refreshes that follow list more of them.
    pub fn read_more(&mut self) {
        self.sources.values_mut().for_each(Loaded::read_more);
    }

    /// The newest run comes first, and the runs of one source keep their order.
    pub fn listings(&self) -> Vec<Arc<Listing>> {
        let finished = self.finished.values().cloned();
        let mut listings = finished.sorted_by(|a, b| b.path.cmp(&a.path)).collect_vec();
        listings.extend(self.outlined.values().flat_map(|it| it.listings.clone()));
        let sources = self.sources.values().collect_vec();
        let wanted = wanted(&self.roots, &sources, !listings.is_empty());
        for (source, _) in sources
            .iter()
            .zip(wanted)
            .filter(|(_, is_wanted)| *is_wanted)
        {
            listings.extend(Listing::of_source(source).into_iter().map(Arc::new));
        }
        listings.sort_by_key(|listing| Reverse(listing.outline.as_ref().ok().map(|run| run.time)));
        listings
    }

    /// The whole of a listed run, where that takes no request to a server and no bulky source.
    pub fn run_at(&self, path: &Path, reading: &Reading) -> Option<Run> {
        if self.finished.contains_key(path) {
            return Loaded::read(path, reading).runs().last().cloned();
        }
        let files = self
            .sources
            .values()
            .filter(|it| it.location().address().is_none());
        files
            .flat_map(Loaded::runs)
            .find(|run| run.path == path)
            .cloned()
    }

    /// Reads every source, and gives what `keep` makes of each. The rest of a journal is
    /// freed before the next is read.
    pub fn read_all<T: Send>(
        roots: &[PathBuf],
        reading: &Reading,
        keep: impl Fn(Loaded) -> T + Sync,
    ) -> Vec<T> {
        let read =
            |(location, files): (_, Vec<PathBuf>)| Loaded::read_files(&files, location, reading);
        let (journals, others): (Vec<_>, Vec<_>) = (locations(roots).into_iter())
            .partition(|(location, _)| RunFolder::at(&location.path()).is_some());
        let mut kept: Vec<T> = journals.into_par_iter().map(read).map(&keep).collect();
        let mut others = others.into_iter().map(read).collect_vec();
        let mut wanted = wanted(roots, &others.iter().collect_vec(), !kept.is_empty()).into_iter();
        others.retain(|_| wanted.next() == Some(true));
        kept.extend(others.into_iter().map(keep));
        kept
    }

    /// The runs of loops by path, some only in outline. A fork that only holds new scores is none,
    /// and a sub-loop is counted in its parent.
    pub fn runs_to_tune(roots: &[PathBuf], reading: Reading) -> Vec<Run> {
        let runs = Self::read_all(roots, &reading.of_figures(), |source| {
            source.runs().to_vec()
        });
        (runs.into_iter().flatten())
            .filter(|run| run.provenance != Provenance::JudgedAgain && !run.is_sub_loop())
            .sorted_by(|a, b| a.path.cmp(&b.path))
            .collect()
    }
}

fn lengths(files: &[PathBuf]) -> Vec<u64> {
    let length = |file: &PathBuf| file.metadata().map_or(0, |facts| facts.len());
    files.iter().map(length).collect()
}

/// Each source in `roots` once, with its files.
fn locations(roots: &[PathBuf]) -> Vec<(Location, Vec<PathBuf>)> {
    let in_root = |root: &Path| {
        (RunFolder::all_in(root).into_iter())
            .map(|folder| (FileSet::at(folder.path()), vec![folder.journal_path()]))
            .chain(FileSet::sources_at(root))
    };
    let servers = roots.iter().map(|root| Location::at(root));
    let servers = servers.filter(|location| location.address().is_some());
    (roots.iter().flat_map(|root| in_root(root)))
        .unique_by(|(_, files)| files.first().and_then(|file| file.canonicalize().ok()))
        .map(|(set, files)| (Location::Files(set), files))
        .chain(servers.unique().map(|server| (server, Vec::new())))
        .collect()
}
