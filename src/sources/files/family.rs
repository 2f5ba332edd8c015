//! Finds the series in a folder that hold different parts of the same rounds.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::FileSet;
use super::file_set::{READABLE, SEARCH_DEPTH, series_in, sets_of};
use crate::infer::names::{Name, Part};
use crate::sources::traces::TraceFiles;
use crate::store::RunFolder;

/// Most bytes of a table or a text log that is read without having been named.
const GLANCED_BYTES: u64 = 5 << 20;
/// Most unnumbered files that are searched for the scores of a series.
const MOST_LOGS: usize = 16;

type Found = (FileSet, Vec<PathBuf>);

impl FileSet {
    /// Every source that `root` is or holds. A series has the files of its companions too.
    pub fn sources_at(root: &Path) -> Vec<Found> {
        if !root.is_dir() || RunFolder::at(root).is_some() {
            let whole = |(set, _): Found| (set.clone(), set.with_companions());
            return Self::all_at(root).into_iter().map(whole).collect();
        }
        let found = sets_of(
            series_in(root, SEARCH_DEPTH, READABLE),
            root,
            is_worth_a_look,
        );
        let mut folders: BTreeMap<PathBuf, Vec<Found>> = BTreeMap::new();
        for set in found {
            folders
                .entry(set.0.place().0.to_owned())
                .or_default()
                .push(set);
        }
        folders.into_values().flat_map(joined).collect()
    }

    /// Its files, and then those beside it that may hold other parts of its rounds.
    pub fn with_companions(&self) -> Vec<PathBuf> {
        if !self.is_series() {
            return self.files();
        }
        let (folder, name) = self.place();
        let depth = Path::new(&name).iter().count() - 1;
        let mut series = series_in(folder, depth, READABLE);
        let own = series.remove(self.path()).unwrap_or_default();
        let mut found = sets_of(series, folder, is_worth_a_look);
        found.retain(|(set, _)| set.place().0 == folder);
        found.insert(0, (self.clone(), own));
        match family(&found) {
            Some(members) if members.contains(&0) => files_of(0, &members, &found),
            _ => found.swap_remove(0).1,
        }
    }
}

fn is_worth_a_look(file: &Path, name: &Name) -> bool {
    let is_small = || file.metadata().is_ok_and(|it| it.len() <= GLANCED_BYTES);
    if file.extension().is_some_and(|extension| extension == "pb") {
        return TraceFiles::is_at(file);
    }
    name.round.is_some()
        || match name.is_text || name.is_table {
            true => name.is_markdown || is_small(),
            false => !name.is_yaml,
        }
}

/// The sources of one folder, with the members of its family as one.
fn joined(found: Vec<Found>) -> Vec<Found> {
    let Some(members) = family(&found) else {
        return found;
    };
    let rank = |at: &usize| {
        let name = Name::of(&found[*at].1[0]);
        (
            name.is_text,
            name.part != Part::Review,
            name.part != Part::Draft,
            std::cmp::Reverse(found[*at].1.len()),
        )
    };
    let lead = members.iter().copied().min_by_key(rank).unwrap_or_default();
    let whole = (found[lead].0.clone(), files_of(lead, &members, &found));
    let others = found
        .into_iter()
        .enumerate()
        .filter(|(at, _)| !members.contains(at));
    [whole]
        .into_iter()
        .chain(others.map(|(_, set)| set))
        .collect()
}

/// Texts have no scores of their own, so a log or a table beside them comes along.
fn files_of(lead: usize, members: &[usize], found: &[Found]) -> Vec<PathBuf> {
    let series = [lead].into_iter().chain(members.iter().copied()).unique();
    let mut files = series.flat_map(|at| found[at].1.clone()).collect_vec();
    if files.iter().all(|file| Name::of(file).is_text) {
        let is_log = |set: &&FileSet| {
            !set.is_series()
                && !set.is_database()
                && set
                    .path()
                    .metadata()
                    .is_ok_and(|it| it.len() <= GLANCED_BYTES)
        };
        let logs = found
            .iter()
            .map(|(set, _)| set)
            .filter(is_log)
            .take(MOST_LOGS);
        files.extend(logs.map(|set| set.path().to_owned()));
    }
    files
}

/// The indexes of the series of rounds; absent if two of them are rivals, and so of different runs.
fn family(found: &[Found]) -> Option<Vec<usize>> {
    let of_rounds = |(at, (set, files)): (usize, &Found)| {
        let name = Name::of(files.first().filter(|_| set.is_series())?);
        let is_part = name.number.is_some() && (name.is_text || name.part != Part::Unknown);
        let numbers: HashSet<_> = files.iter().map(|file| Name::of(file).place()).collect();
        (name.round.is_some() || name.is_in_numbered_folder() || is_part)
            .then_some((at, name, numbers))
    };
    let members = found.iter().enumerate().filter_map(of_rounds).collect_vec();
    let has = |part| members.iter().any(|(_, name, _)| name.part == part);
    let may_repeat = |name: &Name| match name.part {
        _ if name.is_in_numbered_folder() => true,
        Part::Aside => true,
        Part::Unknown => name.is_text && (has(Part::Draft) || has(Part::Review)),
        Part::Review => name.is_text && has(Part::Draft),
        Part::Draft => false,
    };
    let are_rivals = members
        .iter()
        .tuple_combinations()
        .any(|((_, a, these), (_, b, those))| {
            let is_one_kind = a.is_text == b.is_text
                && (a.part == b.part
                    || (!a.is_text && [a, b].iter().all(|it| it.part != Part::Review)));
            is_one_kind && !may_repeat(a) && (!a.is_text || !these.is_disjoint(those))
        });
    (!are_rivals && !members.is_empty()).then(|| members.iter().map(|(at, ..)| *at).collect())
}
