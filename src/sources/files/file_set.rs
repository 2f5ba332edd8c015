//! Finds the file, or the numbered series of files, that makes up one source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::Name;
use crate::sources::langgraph::Database;
use crate::store::notes::Notes;
use crate::store::{RunFolder, Snapshot};

/// How many folders deep sources are looked for: as deep as built-in runs are.
const SEARCH_DEPTH: usize = 3;
const EXTENSIONS: &str = "json jsonl ndjson md sqlite sqlite3 db pkl pickle yaml yml txt";
const SKIPPED_FOLDERS: &str = "node_modules target venv site-packages __pycache__";

/// The path of a series has `*` for what differs between its files.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileSet(PathBuf);

impl FileSet {
    /// The series that `file` may be part of; a log or a database stands alone.
    pub fn around(file: &Path) -> Self {
        let is_state = || has_extension(file, "json md") || Name::of(file).round.is_some();
        match !Database::is_at(file) && is_state() {
            true => Self(Name::series_of(file)),
            false => Self::at(file),
        }
    }

    /// The one file at `path`, or the series that `path` spells.
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// The set that `root` is, or the sets in and below that folder; each with its files.
    pub fn all_at(root: &Path) -> Vec<(Self, Vec<PathBuf>)> {
        if !root.is_dir() {
            let files = Self::at(root).files();
            return Vec::from_iter((!files.is_empty()).then(|| (Self::at(root), files)));
        } else if RunFolder::at(root).is_some() {
            return Vec::new();
        }
        let mut found: BTreeMap<Self, Vec<PathBuf>> = BTreeMap::new();
        for mut files in series_in(root, SEARCH_DEPTH).into_values() {
            let name = Name::of(&files[0]);
            let is_alone = files.len() == 1 && name.round.is_none();
            let may_be_state = name.round.is_some() || !name.is_plain_text;
            files.retain(|file| may_be_state && !Snapshot::is_at(file) && !Notes::is_at(file));
            for file in files {
                let set = match is_alone || !Name::series_of(&file).starts_with(root) {
                    true => Self::at(&file),
                    false => Self::around(&file),
                };
                found.entry(set).or_default().push(file);
            }
        }
        found.into_iter().collect()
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
        series_in(folder, depth).remove(&self.0).unwrap_or_default()
    }
}

/// Groups by series the files that may hold state, in `folder` and `depth` levels below it.
fn series_in(folder: &Path, depth: usize) -> BTreeMap<PathBuf, Vec<PathBuf>> {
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
        if has_extension(&path, EXTENSIONS) && path.is_file() {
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
