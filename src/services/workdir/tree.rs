//! Lists, reads and copies the user's tree, and never writes to it.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use super::Workdir;
use crate::config::globs;
use crate::file::{self, Limit};
use crate::store::RunFolder;
use crate::text;

const MAX_LISTED_FILES: usize = 20_000;
const MAX_LISTED_BYTES: u64 = 1 << 20;
/// Tests may need these, and a model does not.
const DEPENDENCIES: [&str; 4] = ["node_modules", "venv", "vendor", "site-packages"];

/// The text files that a model may be shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// Of their names and contents.
    pub digest: String,
    /// The estimated tokens of each, by path.
    pub files: BTreeMap<String, u64>,
}

/// A file as the user has it, if at all, and as it is to be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Changed {
    pub original: Option<String>,
    pub text: String,
}

/// The working copy of one command.
#[derive(Clone, Debug, Serialize)]
pub struct Copied {
    /// Of the tree and the changes together.
    pub digest: String,
    pub exclude: Vec<String>,
    #[serde(skip)]
    pub changes: BTreeMap<String, Changed>,
    /// A file that the command writes, to be read before the copy goes.
    pub collect: Option<String>,
}

impl Copied {
    pub(super) fn collect_from(&self, copy: &Path) -> Option<String> {
        let path = inside(copy, self.collect.as_ref()?).ok()?;
        text::decode_data(&file::read(&path, Limit::Settings).ok()?)
    }
}

impl Workdir {
    pub fn tree(&self, exclude: &[String]) -> Result<Tree> {
        let (mut files, mut digests) = (BTreeMap::new(), String::new());
        for (name, entry) in self.walk(exclude, is_shown)? {
            let is_small = entry
                .metadata()
                .is_ok_and(|own| own.len() <= MAX_LISTED_BYTES);
            if files.len() < MAX_LISTED_FILES
                && is_small
                && let Ok(Some(text)) = self.read(&name)
            {
                digests += &text::digest(&format!("{name}\0{text}"));
                files.insert(name, text::estimate_tokens(&text));
            }
        }
        Ok(Tree {
            digest: text::digest(&digests),
            files,
        })
    }

    /// `None` where there is no such file. The text is exact, so that a patch of it applies.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        ensure!(
            name.split('/').all(is_shown),
            "{name} is not for a model to see"
        );
        let bytes = match file::read(&inside(&self.root, name)?, Limit::Settings) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(|| format!("cannot read {name}"))?,
        };
        let text = String::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'));
        Ok(Some(
            text.with_context(|| format!("{name} is not UTF-8 text"))?,
        ))
    }

    /// A new one for each command, so that no stale cache and no trace of an earlier patch counts.
    pub(super) fn copy(&self, copied: &Copied) -> Result<TempDir> {
        let entries = self.walk(&copied.exclude, |_| true)?;
        let copy = file::private_scratch().context("cannot make a temporary folder; set TMPDIR")?;
        for (name, entry) in entries {
            (self.copy_entry(&entry, copy.path())).with_context(|| {
                format!("cannot copy {name} (add it to fix.exclude if the tests do not need it)")
            })?;
        }
        for (name, changed) in &copied.changes {
            ensure!(
                self.read(name)? == changed.original,
                "{name} has changed since the run read it; put it back, or start a new run"
            );
            let path = inside(copy.path(), name)?;
            fs::create_dir_all(path.parent().unwrap_or(&path))
                .and_then(|()| fs::write(&path, &changed.text))
                .with_context(|| format!("cannot patch the copy of {name}"))?;
        }
        if let Some(name) = &copied.collect {
            drop(fs::remove_file(inside(copy.path(), name)?));
        }
        Ok(copy)
    }

    fn copy_entry(&self, entry: &DirEntry, copy: &Path) -> Result<()> {
        let (from, kind) = (entry.path(), entry.file_type());
        let to = copy.join(from.strip_prefix(&self.root)?);
        if kind.is_dir() {
            fs::create_dir(to)?;
        } else if kind.is_file() {
            fs::copy(from, to)?;
        } else if let Ok(target) = from.canonicalize()
            && kind.is_symlink()
        {
            // A link into the tree must lead into the copy, or a test could write through it.
            let inner = target.strip_prefix(self.root.canonicalize()?);
            link(&inner.map_or(target.clone(), |rest| copy.join(rest)), &to)?;
        }
        Ok(())
    }

    /// Each entry with its path from the root, but for the runs that are kept in the tree.
    fn walk(
        &self,
        exclude: &[String],
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, DirEntry)>> {
        let excluded = globs(exclude)?;
        let name = |entry: &DirEntry| {
            let parts = entry.path().strip_prefix(&self.root).into_iter().flatten();
            Vec::from_iter(parts.map(|part| part.to_string_lossy())).join("/")
        };
        let is_kept = |entry: &DirEntry| {
            let is_run = entry.file_type().is_dir() && RunFolder::at(entry.path()).is_some();
            !is_run
                && is_wanted(&entry.file_name().to_string_lossy())
                && !excluded.is_match(name(entry))
        };
        let entries = WalkDir::new(&self.root)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_kept);
        let named = entries.map(|entry| entry.map(|own| (name(&own), own)));
        named
            .collect::<Result<_, _>>()
            .context("cannot read all of workdir (fix.exclude leaves a part out)")
    }
}

fn is_shown(part: &str) -> bool {
    !part.starts_with('.') && part != "loop.toml" && !DEPENDENCIES.contains(&part)
}

/// Where `name` is below `root`, unless the way there leads out of it or through a link.
fn inside(root: &Path, name: &str) -> Result<PathBuf> {
    let inner =
        file::inner_path(name).with_context(|| format!("{name} is not a path inside the tree"))?;
    let mut path = root.to_owned();
    for part in inner.split('/') {
        path.push(part);
        ensure!(!path.is_symlink(), "{name} is behind a link");
    }
    Ok(path)
}

#[cfg(unix)]
fn link(target: &Path, at: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, at)
}

/// Making a link takes a privilege there.
#[cfg(not(unix))]
fn link(target: &Path, at: &Path) -> std::io::Result<()> {
    fs::copy(target, at).map(drop)
}
