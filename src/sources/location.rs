//! Where a source is, and what its runs are called.

use std::path::{Path, PathBuf};

use super::{Address, FileSet};
use crate::run::Run;
use crate::text::digest;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Files(FileSet),
    Address(Address),
}

impl Location {
    /// Takes `path` for an address if it looks like one and is no file.
    pub fn at(path: &Path) -> Self {
        match path.to_str().and_then(Address::parse) {
            Some(address) if !path.exists() => Self::Address(address),
            _ => Self::Files(FileSet::at(path)),
        }
    }

    pub fn file_set(&self) -> Option<&FileSet> {
        match self {
            Self::Files(files) => Some(files),
            Self::Address(_) => None,
        }
    }

    pub fn address(&self) -> Option<&Address> {
        match self {
            Self::Files(_) => None,
            Self::Address(address) => Some(address),
        }
    }

    /// The location as it is shown, saved and exported.
    pub fn path(&self) -> PathBuf {
        match self {
            Self::Files(files) => files.path().to_owned(),
            Self::Address(address) => address.to_string().into(),
        }
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.file_set()
            .map(FileSet::with_companions)
            .unwrap_or_default()
    }

    /// The folder that the source is in, and its name there. An address is in the current folder.
    pub fn place(&self) -> (&Path, String) {
        match self {
            Self::Files(files) => files.place(),
            Self::Address(address) => (Path::new(""), address.server()),
        }
    }

    /// Gives a run that was inferred from one of this source's traces its name, path and id.
    pub(super) fn name_run(&self, run: &mut Run) {
        let (folder, name) = self.place();
        let folder = Path::new(".").join(folder);
        let folder = folder.canonicalize().unwrap_or(folder);
        let id =
            |key: &str| digest(&format!("{}\n{name}\n{key}", folder.display()))[..16].to_owned();

        let key = std::mem::take(&mut run.id);
        (run.id, run.path) = (id(&key), self.path());
        if let Some(parent) = &mut run.parent {
            parent.id = id(&parent.id);
        }
        if key.is_empty() {
            let is_series = self.file_set().is_some_and(FileSet::is_series);
            let named = if is_series { &folder } else { &run.path };
            run.name = named.file_name().unwrap_or_default().display().to_string();
        } else {
            run.path.as_mut_os_string().push(format!("#{key}"));
            run.name = key;
        }
        if run.goal.is_empty() {
            run.goal = run.name.clone();
        }
    }
}
