//! A file, or a numbered series of files, that makes up one source.

use std::path::{Path, PathBuf};

use super::{Name, series_in};
use crate::sources::langgraph::Database;
use crate::store::notes::Notes;
use crate::store::{RunFolder, Snapshot};

/// As deep as loopscope's own runs are looked for.
const SEARCH_DEPTH: usize = 3;

/// The path of a series has `*` for what differs between its files.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct FileSet(PathBuf);

impl FileSet {
    /// The series that `file` may be part of; a log or a database stands alone.
    pub fn around(file: &Path) -> Self {
        if Database::is_at(file) {
            return Self::at(file);
        }
        let name = Name::of(file);
        let is_state = name.is_markdown
            || file
                .extension()
                .is_some_and(|own| own.eq_ignore_ascii_case("json"));
        Self(if name.round.is_some() || is_state {
            Name::series_of(file)
        } else {
            file.to_owned()
        })
    }

    /// Just that file, or the series that it spells.
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// What `root` is, or those in it and below it; each with its files.
    pub fn all_at(root: &Path) -> Vec<(Self, Vec<PathBuf>)> {
        let files = Self::at(root).files();
        if !root.is_dir() {
            Vec::from_iter((!files.is_empty()).then(|| (Self::at(root), files)))
        } else if RunFolder::at(root).is_some() {
            Vec::new()
        } else {
            Self::all_in(root, SEARCH_DEPTH)
        }
    }

    /// Those in `folder`, and `depth` levels below it.
    pub fn all_in(folder: &Path, depth: usize) -> Vec<(Self, Vec<PathBuf>)> {
        let mut found: indexmap::IndexMap<Self, Vec<PathBuf>> = indexmap::IndexMap::new();
        for files in series_in(folder, depth).into_values() {
            let name = Name::of(&files[0]);
            let is_alone = files.len() == 1 && name.round.is_none();
            let is_wanted = |file: &PathBuf| {
                (name.round.is_some() || !name.is_plain_text)
                    && !Snapshot::is_at(file)
                    && !Notes::is_at(file)
            };
            for file in files.into_iter().filter(is_wanted) {
                let origin = if is_alone || !Name::series_of(&file).starts_with(folder) {
                    Self::at(&file)
                } else {
                    Self::around(&file)
                };
                found.entry(origin).or_default().push(file);
            }
        }
        found.sort_keys();
        found.into_iter().collect()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn is_series(&self) -> bool {
        self.0.to_string_lossy().contains('*') && !self.0.exists()
    }

    pub fn is_markdown(&self) -> bool {
        self.0
            .extension()
            .is_some_and(|own| own.eq_ignore_ascii_case("md"))
    }

    /// The folder that it is in, and what it is called there.
    pub fn place(&self) -> (&Path, String) {
        let is_plain = |path: &&Path| !self.is_series() || !path.to_string_lossy().contains('*');
        let folder = self
            .0
            .ancestors()
            .skip(1)
            .find(is_plain)
            .unwrap_or(Path::new(""));
        (
            folder,
            self.0
                .strip_prefix(folder)
                .unwrap_or(&self.0)
                .to_string_lossy()
                .into_owned(),
        )
    }

    pub fn files(&self) -> Vec<PathBuf> {
        if !self.is_series() {
            return Vec::from_iter(self.0.is_file().then(|| self.0.clone()));
        }
        let (folder, name) = self.place();
        let depth = Path::new(&name).iter().count() - 1;
        series_in(folder, depth).remove(&self.0).unwrap_or_default()
    }

    pub fn is_database(&self) -> bool {
        Database::is_at(&self.0)
    }
}
