//! The runs in some folders, each in outline.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::follow;
use crate::store::{RunFolder, Summary, Tail};

#[derive(Debug)]
pub struct Listing {
    pub path: PathBuf,
    pub name: String,
    /// Or why the run cannot be read.
    pub summary: Result<Summary, String>,
}

/// The length of a journal, and whether its lock is held. Nothing else can change a listing.
type Stamp = (u64, bool);

pub struct Library {
    roots: Vec<PathBuf>,
    known: HashMap<PathBuf, (Stamp, Arc<Listing>)>,
}

impl Library {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self {
            roots,
            known: HashMap::new(),
        }
    }

    /// Newest first.
    pub fn listings(&self) -> Vec<Arc<Listing>> {
        let mut listings: Vec<_> = self
            .known
            .values()
            .map(|(_, listing)| listing.clone())
            .collect();
        let key = |listing: &Listing| {
            (
                listing.summary.as_ref().ok().map(|s| s.header.started),
                listing.path.clone(),
            )
        };
        listings.sort_by_cached_key(|listing| std::cmp::Reverse(key(listing)));
        listings
    }

    /// Says whether anything has changed.
    pub fn refresh(&mut self) -> bool {
        let mut before = std::mem::take(&mut self.known);
        let mut has_changed = false;
        for folder in self.roots.iter().flat_map(|root| RunFolder::all_in(root)) {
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
}

fn list(folder: &RunFolder, is_locked: bool) -> Listing {
    let from_journal = || Tail::open(folder).map(|(_, history)| Summary::of(&history, is_locked));
    let summary = folder.final_summary().map_or_else(from_journal, Ok);
    let path = folder.path().to_owned();
    Listing {
        name: follow::name(&path),
        path,
        summary: summary.map_err(|error| format!("{error:#}")),
    }
}
