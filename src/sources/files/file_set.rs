//! Finds the file, or the numbered series of files, that makes up one source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::infer::names::Name;
use crate::sources::langgraph::Database;
use crate::store::notes::Notes;
use crate::store::{RunFolder, Snapshot};

/// What SQLite keeps beside a database, and needs to open it as it was.
const DATABASE_SIDE_FILES: [&str; 3] = ["-wal", "-shm", "-journal"];
/// How many folders deep sources are looked for: as deep as built-in runs are.
pub(super) const SEARCH_DEPTH: usize = 3;
/// The extensions of files that a program may save its state in.
const STATES: &str = "json jsonl ndjson md sqlite sqlite3 db pkl pickle yaml yml txt";
/// Those, and the extensions of tables and logs.
pub(super) const READABLE: &str =
    "json jsonl ndjson md sqlite sqlite3 db pkl pickle yaml yml txt markdown csv tsv log pb";
const SKIPPED_FOLDERS: &str = "node_modules target venv site-packages __pycache__";

/// The path of a series has `*` for what differs between its files.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileSet(PathBuf);

impl FileSet {
    /// The series that `file` may be part of; a log or a database stands alone.
    pub fn around(file: &Path) -> Self {
        let is_state = || {
            let name = Name::of(file);
            has_extension(file, "json md txt pb")
                || name.round.is_some()
                || (name.is_text && name.is_in_numbered_folder())
        };
        match !Database::is_at(file) && is_state() {
            true => Self(Name::series_of(file)),
            false => Self::at(file),
        }
    }

    /// The one file at `path`, or the series that `path` spells.
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// The set that `root` is, or the sets of states in and below that folder; each with its files.
    pub fn all_at(root: &Path) -> Vec<(Self, Vec<PathBuf>)> {
        if !root.is_dir() {
            let files = Self::at(root).files();
            return Vec::from_iter((!files.is_empty()).then(|| (Self::at(root), files)));
        } else if RunFolder::at(root).is_some() {
            return Vec::new();
        }
        Self::all_in(root, SEARCH_DEPTH)
    }

    /// The sets in the folder `root`, and `depth` levels below it.
    pub fn all_in(root: &Path, depth: usize) -> Vec<(Self, Vec<PathBuf>)> {
        let may_be_state = |_: &Path, name: &Name| {
            name.round.is_some() || !(name.is_yaml || (name.is_text && !name.is_markdown))
        };
        sets_of(series_in(root, depth, STATES), root, may_be_state)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn is_series(&self) -> bool {
        self.0.to_string_lossy().contains('*') && !self.0.exists()
    }

    pub fn is_markdown(&self) -> bool {
        has_extension(&self.0, "md")
    }

    /// Its files, with those that a link leads to and those that belong to a database.
    pub fn files_on_disk(&self) -> Vec<PathBuf> {
        let files = self.files();
        let targets = files
            .iter()
            .filter(|file| file.is_symlink())
            .filter_map(|link| link.canonicalize().ok());
        let real = self.path().canonicalize().unwrap_or_default();
        let beside = DATABASE_SIDE_FILES.map(|ending| {
            let mut name = real.clone().into_os_string();
            name.push(ending);
            PathBuf::from(name)
        });
        let beside = beside
            .into_iter()
            .filter(|file| real.is_file() && file.is_file());
        files.iter().cloned().chain(targets).chain(beside).collect()
    }

    pub fn is_database(&self) -> bool {
        Database::is_at(&self.0)
    }

    /// The folder that it is in, and what it is called there.
    pub fn place(&self) -> (&Path, String) {
        let is_plain = |path: &&Path| !self.is_series() || !path.to_string_lossy().contains('*');
        let mut folders = self.0.ancestors().skip(1);
        let folder = folders.find(is_plain).unwrap_or(Path::new(""));
        let name = self.0.strip_prefix(folder).unwrap_or(&self.0);
        (folder, name.display().to_string())
    }

    pub fn files(&self) -> Vec<PathBuf> {
        if !self.is_series() {
            return Vec::from_iter(self.0.is_file().then(|| self.0.clone()));
        }
        let (folder, name) = self.place();
        let depth = Path::new(&name).iter().count() - 1;
        series_in(folder, depth, READABLE)
            .remove(&self.0)
            .unwrap_or_default()
    }
}

/// Makes sets of the files of `series` that are wanted, without loopscope's own.
pub(super) fn sets_of(
    series: BTreeMap<PathBuf, Vec<PathBuf>>,
    root: &Path,
    is_wanted: impl Fn(&Path, &Name) -> bool,
) -> Vec<(FileSet, Vec<PathBuf>)> {
    let mut found: BTreeMap<FileSet, Vec<PathBuf>> = BTreeMap::new();
    for mut files in series.into_values() {
        let name = Name::of(&files[0]);
        let is_alone = files.len() == 1 && name.round.is_none();
        files
            .retain(|file| is_wanted(file, &name) && !Snapshot::is_at(file) && !Notes::is_at(file));
        for file in files {
            let set = match is_alone || !Name::series_of(&file).starts_with(root) {
                true => FileSet::at(&file),
                false => FileSet::around(&file),
            };
            found.entry(set).or_default().push(file);
        }
    }
    found.into_iter().collect()
}

/// Groups by series the files with those `extensions`, in `folder` and `depth` levels below it.
pub(super) fn series_in(
    folder: &Path,
    depth: usize,
    extensions: &str,
) -> BTreeMap<PathBuf, Vec<PathBuf>> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_skipped = name.starts_with('.') || SKIPPED_FOLDERS.split(' ').contains(&*name);
        let has_journal = entry.file_type().is_dir() && RunFolder::at(entry.path()).is_some();
        entry.depth() == 0 || !(is_skipped || has_journal)
    };
    let root = Path::new(".").join(folder);
    let entries = WalkDir::new(&root).max_depth(depth + 1).into_iter();
    let mut series: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for entry in entries.filter_entry(is_wanted).flatten() {
        let path = folder.join(entry.path().strip_prefix(&root).unwrap_or(entry.path()));
        if has_extension(&path, extensions) && path.is_file() {
            // A series never reaches out of the folder that was asked for.
            let pattern = Some(Name::series_of(&path)).filter(|series| series.starts_with(folder));
            let key = pattern.unwrap_or_else(|| path.clone());
            series.entry(key).or_default().push(path);
        }
    }
    series
}

/// `extensions` are parted by spaces.
fn has_extension(path: &Path, extensions: &str) -> bool {
    let found = path.extension().unwrap_or_default();
    (extensions.split(' ')).any(|extension| found.eq_ignore_ascii_case(extension))
}
