//! Finds the files in which a program has saved its states, as against whatever else it writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf, absolute};

use super::files::Name;
use super::langgraph::Database;
use super::{Origin, Reading, Source};
use crate::run::Run;
use crate::store::{ProgramLog, RunFolder};

/// What SQLite keeps beside a database, and needs to open it as it was.
const DATABASE_SIDE_FILES: [&str; 3] = ["-wal", "-shm", "-journal"];

/// The sources of states in and below `root`, and those of the run that opens by `run_path`.
pub fn saved_states(root: &Path, run_path: &Path) -> BTreeSet<Origin> {
    let without_key = run_path
        .to_string_lossy()
        .split('#')
        .next()
        .map(PathBuf::from);
    let (mut named, mut recorded) = (BTreeSet::new(), BTreeSet::new());
    for path in [Some(run_path.to_owned()), without_key]
        .into_iter()
        .flatten()
    {
        match RunFolder::at(&path).map(|folder| ProgramLog::open(&folder)) {
            Some(Ok((_, log))) => {
                recorded.extend(log.states.iter().map(|(facts, _)| facts.source.clone()))
            }
            Some(Err(_)) => {}
            None => drop(named.insert(Origin::around(&path))),
        }
    }
    named.extend((!root.is_dir()).then(|| Origin::at(root)));
    named.retain(|origin| !origin.files().is_empty());
    // A recording may have come from anyone, so its word alone makes no file a state.
    let recorded = recorded.iter().map(|source| Origin::at(Path::new(source)));
    named.extend(recorded.filter(|origin| holds_states(origin, &origin.files(), 1)));

    let in_full = |path: &Path| absolute(Path::new(".").join(path)).ok();
    let beside = named.iter().map(|origin| origin.place().0);
    let roots = BTreeSet::from_iter(beside.chain([root]).filter_map(in_full));
    let found = roots.iter().flat_map(|root| Origin::all_at(root));
    // A lone file with one score may as well be the program's result, or its cache.
    let found = found.filter(|(origin, files)| holds_states(origin, files, 2));
    let named = named
        .iter()
        .filter_map(|origin| Some(Origin::at(&in_full(origin.as_path())?)));
    found.map(|(origin, _)| origin).chain(named).collect()
}

/// A file that is named after a round counts even if we cannot read it, as a pickle does.
fn holds_states(origin: &Origin, files: &[PathBuf], least_rounds: usize) -> bool {
    let is_of_a_round = |file: &PathBuf| {
        let name = Name::of(file);
        name.round.is_some() || name.pattern.iter().count() > 1
    };
    let has_rounds = || {
        let source = Source::read(origin.clone(), &Reading::default());
        let is_enough = |run: &Run| source.is_database() || run.rounds.len() >= least_rounds;
        source.may_be_a_loop() && source.runs().iter().any(is_enough)
    };
    files.iter().any(is_of_a_round) || (!origin.is_markdown() && has_rounds())
}

impl Origin {
    pub fn is_database(&self) -> bool {
        Database::is_at(self.as_path())
    }

    /// Its files, with those that belong to a database.
    pub fn files_on_disk(&self) -> Vec<PathBuf> {
        let real = self.as_path().canonicalize().unwrap_or_default();
        let beside = DATABASE_SIDE_FILES.map(|ending| {
            let mut name = real.clone().into_os_string();
            name.push(ending);
            PathBuf::from(name)
        });
        let beside = beside
            .into_iter()
            .filter(|file| real.is_file() && file.is_file());
        self.files().into_iter().chain(beside).collect()
    }
}
