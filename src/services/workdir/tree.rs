//! Lists, reads and copies the user's tree, and never writes to it.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use super::{Workdir, credentials, git};
use crate::config::globs;
use crate::file::{self, Limit};
use crate::store::RunFolder;
use crate::text;
use crate::text::secrets::Known;

const MAX_LISTED_FILES: usize = 20_000;
const MAX_LISTED_BYTES: u64 = 1 << 20;
/// A larger file is not searched for secrets that a command may have printed.
const MAX_CREDENTIAL_BYTES: u64 = 64 << 10;
/// Tests may need these, and a model does not.
const DEPENDENCIES: [&str; 4] = ["node_modules", "venv", "vendor", "site-packages"];

/// The text files that a model may be shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// The digest of their names and contents.
    pub digest: String,
    /// The estimated tokens of each, by path.
    pub files: BTreeMap<String, u64>,
    /// The files that are left out only because they hold credentials.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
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
    /// The digest of the tree and the changes together.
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
        let (mut tree, mut digests) = (Tree::default(), String::new());
        let is_wanted = |name: &str| is_shown(name) && self.tracked().contains(name);
        for (name, entry) in self.walk(exclude, is_wanted)? {
            let has_room = tree.files.len() < MAX_LISTED_FILES && fits(&entry, MAX_LISTED_BYTES);
            match has_room.then(|| self.text_of(&name)) {
                Some(Ok(Some(text))) if self.is_secret(&name, &text) => tree.withheld.push(name),
                Some(Ok(Some(text))) => {
                    digests += &text::digest(&format!("{name}\0{text}"));
                    tree.files.insert(name, text::estimate_tokens(&text));
                }
                _ => {}
            }
        }
        tree.digest = text::digest(&digests);
        Ok(tree)
    }

    /// Reads a file exactly, so that a patch of it applies; `None` where there is no such file.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        let is_fit = |text: &String| self.tracked().contains(name) && !self.is_secret(name, text);
        let text = is_shown(name).then(|| self.text_of(name)).transpose()?;
        text.filter(|text| text.as_ref().is_none_or(is_fit))
            .with_context(|| format!("{name} is not for a model to see"))
    }

    fn is_secret(&self, name: &str, text: &str) -> bool {
        credentials::holds_credentials(name, text) || self.keys.is_in(text)
    }

    fn tracked(&self) -> &HashSet<String> {
        self.tracked.get_or_init(|| git::tracked(&self.root))
    }

    fn text_of(&self, name: &str) -> Result<Option<String>> {
        let bytes = match file::read(&inside(&self.root, name)?, Limit::Settings) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(|| format!("cannot read {name}"))?,
        };
        match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => Ok(Some(text)),
            _ => bail!("{name} is not UTF-8 text"),
        }
    }

    /// The secrets that `printed` holds, of the environment and of files that are not shown.
    pub(super) fn secrets_in(&self, printed: &str, exclude: &[String]) -> Known {
        let mut known = Known::in_environment(&[]);
        let entries = self.walk(exclude, |name| !is_dependency(name));
        let entries = entries.into_iter().flatten();
        for (name, entry) in entries.filter(|(_, entry)| fits(entry, MAX_CREDENTIAL_BYTES)) {
            let bytes = file::read(entry.path(), Limit::Settings).unwrap_or_default();
            let text = String::from_utf8(bytes).unwrap_or_default();
            if !self.tracked().contains(&name) || credentials::holds_credentials(&name, &text) {
                let secrets = credentials::secrets_in(&name, &text).into_iter();
                known.extend(secrets.filter(|secret| printed.contains(secret)));
            }
        }
        known
    }

    /// Makes a new copy for each command, so that no stale cache or earlier patch counts.
    pub(super) fn copy(&self, copied: &Copied) -> Result<TempDir> {
        let entries = self.walk(&copied.exclude, |_| true)?;
        let copy = file::private_scratch().context("cannot make a temporary folder; set TMPDIR")?;
        for (name, entry) in entries {
            self.copy_entry(&entry, copy.path()).with_context(|| {
                format!("cannot copy {name} (add it to fix.exclude if the tests do not need it)")
            })?;
        }
        for (name, changed) in &copied.changes {
            if self.read(name)? != changed.original {
                bail!("{name} has changed since the run read it; put it back, or start a new run");
            }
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
            file::link(&inner.map_or(target.clone(), |rest| copy.join(rest)), &to)?;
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
        let name = |entry: &DirEntry| file::relative_name(entry.path(), &self.root);
        let is_kept = |entry: &DirEntry| {
            let is_run = entry.file_type().is_dir() && RunFolder::at(entry.path()).is_some();
            !is_run && is_wanted(&name(entry)) && !excluded.is_match(name(entry))
        };
        let walk = WalkDir::new(&self.root).min_depth(1).sort_by_file_name();
        let entries = walk.into_iter().filter_entry(is_kept);
        let named: Result<_, _> = entries.map_ok(|entry| (name(&entry), entry)).collect();
        named.context("cannot read all of workdir (fix.exclude leaves a part out)")
    }
}

fn fits(entry: &DirEntry, bytes: u64) -> bool {
    entry.metadata().is_ok_and(|file| file.len() <= bytes)
}

fn is_shown(path: &str) -> bool {
    let is_hidden = |part: &str| part.starts_with('.') || part == "loop.toml";
    !is_dependency(path) && !path.split('/').any(is_hidden)
}

fn is_dependency(path: &str) -> bool {
    path.split('/').any(|part| DEPENDENCIES.contains(&part))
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
