//! Finds the files in which a program has saved its states, as against whatever else it writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf, absolute};

use itertools::Itertools;

use crate::infer::names::Name;
use crate::run::{FieldRole, Run};
use crate::sources::{FileSet, Loaded, Reading};
use crate::store::{Log, Logged, RunFolder, Tail};

/// The sources of the run that opens by `run_path`, and those in and below `root` that are plainly
/// a loop's. In a folder that is kept for the run's states, it takes less to count.
pub fn saved_states(root: &Path, run_path: &Path) -> BTreeSet<FileSet> {
    let in_full = |path: &Path| absolute(Path::new(".").join(path)).unwrap_or_default();
    let mut named = sources_of(run_path);
    named.extend((!root.is_dir()).then(|| FileSet::at(root)));
    named.retain(|origin| !origin.files().is_empty());
    let named = BTreeSet::from_iter(
        named
            .iter()
            .map(|origin| FileSet::at(&in_full(origin.path()))),
    );

    let mut state_folders =
        BTreeSet::from_iter(named.iter().map(|origin| origin.place().0.to_owned()));
    state_folders.remove(&in_full(Path::new(".")));
    let roots = state_folders.iter().cloned().chain([in_full(root)]);
    let is_state = |(origin, files): &(FileSet, Vec<PathBuf>)| {
        let name = Name::of(&files[0]);
        // A project that is called `gen2` is no round.
        let is_below = files[0].parent() != Some(&in_full(root));
        let is_of_rounds = name.round.is_some() || (is_below && name.is_in_numbered_folder());
        let is_pickle = files[0]
            .extension()
            .is_some_and(|ending| ending == "pkl" || ending == "pickle");
        match state_folders.contains(origin.place().0) {
            true => is_of_rounds || (is_pickle && name.number.is_some()) || is_judged(origin),
            false => (is_of_rounds || origin.is_database()) && is_judged(origin),
        }
    };
    let found = roots
        .flat_map(|root| FileSet::all_at(&root))
        .filter(is_state);
    Vec::from_iter(found.map(|(origin, _)| origin))
        .into_iter()
        .chain(named)
        .collect()
}

fn sources_of(run_path: &Path) -> Vec<FileSet> {
    let without_key = run_path
        .to_string_lossy()
        .split('#')
        .next()
        .map(PathBuf::from);
    let of_path = |path: PathBuf| match RunFolder::at(&path).map(|folder| Tail::open(&folder)) {
        Some(Ok((
            _,
            Log {
                run: Logged::External(recording),
                ..
            },
        ))) => {
            let sources = recording
                .states
                .iter()
                .map(|saved| &saved.facts.source)
                .unique();
            // A recording lists any numbered files that the program wrote.
            sources
                .map(|source| FileSet::at(source.as_ref()))
                .filter(is_judged)
                .collect()
        }
        Some(_) => Vec::new(),
        None => vec![FileSet::around(&path)],
    };
    [run_path.to_owned()]
        .into_iter()
        .chain(without_key)
        .flat_map(of_path)
        .collect()
}

/// Whether it has checkpoints, or rounds with a score or gaps.
fn is_judged(origin: &FileSet) -> bool {
    let source = Loaded::read(origin.path(), &Reading::default());
    let has_verdict = |run: &Run| !(run.lacks(FieldRole::Score) && run.lacks(FieldRole::Gaps));
    source
        .runs()
        .iter()
        .any(|run| source.is_database() || has_verdict(run))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_numbered_folder_holds_a_round_unless_it_is_the_project() {
        let folder = tempfile::tempdir().unwrap();
        let project = folder.path().join("gen2");
        std::fs::create_dir_all(project.join("round1")).unwrap();
        for file in ["result.json", "round1/state.json"] {
            std::fs::write(project.join(file), r#"{"round": 1, "score": 70}"#).unwrap();
        }
        let found = saved_states(&project, &project.join("none"));
        let files = found.iter().flat_map(FileSet::files).collect_vec();
        assert_eq!(files, [project.join("round1/state.json")]);
    }
}
