//! Finds the files in which a program has saved its states, as against whatever else it writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf, absolute};

use super::files::Name;
use super::langgraph::Database;
use super::{Origin, Reading, Source};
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
    let opened = [Some(run_path.to_owned()), without_key]
        .into_iter()
        .flatten();
    let (mut named, mut roots) = (Vec::new(), vec![root.to_owned()]);
    for path in opened {
        match RunFolder::at(&path).map(|folder| ProgramLog::open(&folder)) {
            Some(Ok((_, log))) => roots.extend(
                log.states
                    .iter()
                    .map(|(facts, _)| facts.source.clone().into()),
            ),
            Some(Err(_)) => {}
            None => named.push(Origin::around(&path)),
        }
    }
    named.extend((!root.is_dir()).then(|| Origin::at(root)));
    named.retain(|origin| !origin.files().is_empty());
    roots.extend(named.iter().map(|origin| origin.place().0.to_owned()));
    let roots = BTreeSet::from_iter(
        roots
            .iter()
            .filter_map(|root| absolute(Path::new(".").join(root)).ok()),
    );
    let found = roots.iter().flat_map(|root| Origin::all_at(root));
    let found = found
        .filter(|(origin, files)| holds_states(origin, files))
        .map(|(origin, _)| origin);
    let named = named
        .iter()
        .filter_map(|origin| Some(Origin::at(&absolute(origin.as_path()).ok()?)));
    found.chain(named).collect()
}

/// A file that is named after a round counts even if we cannot read it, as a pickle does.
fn holds_states(origin: &Origin, files: &[PathBuf]) -> bool {
    let is_of_a_round = |file: &PathBuf| {
        let name = Name::of(file);
        name.round.is_some() || name.pattern.iter().count() > 1
    };
    let has_rounds = || {
        let source = Source::read(origin.clone(), &Reading::default());
        source.may_be_a_loop() && !source.runs().is_empty()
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
