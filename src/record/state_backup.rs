//! Keeps a user's saved states as they are while their code is stepped or replayed.
//!
//! The code may write anywhere, so the states are copied first and put back afterwards. A second
//! process puts them back once a pipe from this one closes, which it does however this one ends.
//! We cannot tell who wrote a file meanwhile, so what is taken away is kept for a week.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::state_files::saved_states;
use crate::services::process::{self, Process};
use crate::sources::FileSet;
use crate::text::format::some_of;
use crate::{file, isolate};

pub const JOB: &str = "states";
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Holds the copies, under their whole paths, until they have been put back.
const BEFORE: &str = "before";
/// Holds what the code wrote, likewise.
const WRITTEN: &str = "written";

/// The states are put back when it is finished or dropped.
pub struct StateBackup {
    keeper: Option<Child>,
    /// Two backups of one source would each take the other's code's files for the user's.
    _locks: Vec<File>,
}

/// A line on the pipe.
#[derive(Serialize, Deserialize)]
enum Order {
    Keep(Manifest),
    /// If we die, this process must be ended before anything is put back.
    Watch(process::Handle),
    HasEnded,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    folder: PathBuf,
    sources: BTreeSet<FileSet>,
    /// When each file was last written, by which two runs in one folder are told apart.
    files: BTreeMap<PathBuf, SystemTime>,
    /// Where each link led.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl StateBackup {
    /// Copies the states in and below `root`, and those of the run at `run_path`.
    pub fn take(root: &Path, run_path: &Path, may_write_databases: bool) -> Result<Self> {
        let mut sources = saved_states(root, run_path);
        sources.retain(|source| may_write_databases || !source.is_database());
        let locks = sources.iter().map(lock).collect::<Result<_>>()?;
        let mut backup = Self {
            keeper: None,
            _locks: locks,
        };
        if sources.is_empty() {
            return Ok(backup);
        }
        let manifest = Manifest::copy(sources)?;
        let keeper = isolate::helper(JOB).and_then(|mut command| command.spawn());
        backup.keeper = Some(keeper.context("cannot start a second process")?);
        backup.tell(&Order::Keep(manifest))?;
        Ok(backup)
    }

    pub fn watch(&mut self, code: &Process) -> Result<()> {
        code.handle()
            .map_or(Ok(()), |handle| self.tell(&Order::Watch(handle)))
    }

    fn tell(&mut self, order: &Order) -> Result<()> {
        let Some(pipe) = self
            .keeper
            .as_mut()
            .and_then(|keeper| keeper.stdin.as_mut())
        else {
            return Ok(());
        };
        Ok(writeln!(pipe, "{}", serde_json::to_string(order)?)?)
    }

    /// Call it once the code has ended. Returns what the user should know, if anything.
    pub fn finish(&mut self) -> Result<Option<String>> {
        drop(self.tell(&Order::HasEnded));
        let Some(keeper) = self.keeper.take() else {
            return Ok(None);
        };
        let output = keeper.wait_with_output()?;
        let said = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        ensure!(
            output.status.success(),
            "cannot put your saved states back: {said}"
        );
        Ok(Some(said).filter(|said| !said.is_empty()))
    }
}

impl Drop for StateBackup {
    fn drop(&mut self) {
        drop(self.finish());
    }
}

/// The helper process's side.
pub fn serve() -> Result<()> {
    let (mut manifest, mut running) = (None, None);
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Order::Keep(given)) => manifest = Some(given),
            Ok(Order::Watch(handle)) => running = Some(handle),
            Ok(Order::HasEnded) => running = None,
            Err(_) => {}
        }
    }
    running.inspect(process::Handle::end);
    let manifest = manifest.context("there is nothing to put back")?;
    let copies = manifest.folder.join(BEFORE);
    let restored = manifest.restore();
    let said = match &restored {
        Ok(names) if names.is_empty() => String::new(),
        Ok(names) => format!(
            "your saved states are as they were; what the code wrote as {} is in {}",
            some_of(names.iter()),
            manifest.folder.join(WRITTEN).display()
        ),
        Err(error) => format!("{error:#}; copy them from {}", copies.display()),
    };
    drop(writeln!(io::stdout(), "{said}"));
    restored.map(drop)
}

impl Manifest {
    fn copy(sources: BTreeSet<FileSet>) -> Result<Self> {
        for database in sources.iter().filter(|source| source.is_database()) {
            ensure!(
                !database.files_on_disk().iter().any(|file| is_locked(file)),
                "another process has {} open, so it could not be put back if your code wrote to \
                 it; end that process, or work in a copy of the folder",
                database.path().display()
            );
        }
        let mut manifest = Self {
            folder: new_folder().context("cannot make a folder for copies of your states")?,
            files: BTreeMap::new(),
            links: BTreeMap::new(),
            sources,
        };
        for file in manifest.files_now() {
            if let Ok(target) = file.read_link() {
                manifest.links.insert(file, target);
                continue;
            }
            let modified = copy(&file, &manifest.place(BEFORE, &file))
                .and_then(|()| file.metadata()?.modified());
            let modified = modified
                .inspect_err(|_| drop(fs::remove_dir_all(&manifest.folder)))
                .with_context(|| format!("cannot keep a copy of {}", file.display()))?;
            manifest.files.insert(file, modified);
        }
        Ok(manifest)
    }

    fn files_now(&self) -> BTreeSet<PathBuf> {
        self.sources
            .iter()
            .flat_map(FileSet::files_on_disk)
            .collect()
    }

    fn place(&self, part: &str, file: &Path) -> PathBuf {
        let names = file
            .components()
            .filter(|name| matches!(name, std::path::Component::Normal(_)));
        self.folder.join(part).join(PathBuf::from_iter(names))
    }

    /// Returns the names of the files that were set aside. One failure stops no other file.
    fn restore(&self) -> Result<Vec<String>> {
        let is_old =
            |file: &PathBuf| self.files.contains_key(file) || self.links.contains_key(file);
        // A new link may lead to a file that is none of ours.
        let is_in_source = |file: &PathBuf| {
            self.sources
                .iter()
                .any(|source| file.starts_with(source.place().0))
        };
        let new = self
            .files_now()
            .into_iter()
            .filter(|file| !is_old(file) && is_in_source(file));
        let all = self
            .links
            .keys()
            .chain(self.files.keys())
            .cloned()
            .chain(new);
        let (mut names, mut failure) = (Vec::new(), None);
        for file in all {
            match self.put_back(&file) {
                Ok(true) => names.extend(
                    file.file_name()
                        .map(|name| name.to_string_lossy().into_owned()),
                ),
                Ok(false) => {}
                Err(error) => failure = Some(file::cannot_write(&file, error)),
            }
        }
        failure.map_or(Ok(()), Err)?;
        drop(fs::remove_dir_all(self.folder.join(BEFORE)));
        drop(fs::remove_dir(&self.folder));
        Ok(names)
    }

    /// Says whether there was something else in its place.
    fn put_back(&self, file: &Path) -> io::Result<bool> {
        let (kept, modified, target) = (
            self.place(BEFORE, file),
            self.files.get(file),
            self.links.get(file),
        );
        let is_as_it_was = match (modified, file.read_link().ok()) {
            (Some(_), None) => fs::read(file).ok() == Some(fs::read(&kept)?),
            (_, leads_to) => leads_to.is_some() && leads_to.as_ref() == target,
        };
        let is_set_aside = !is_as_it_was && file.is_file() && !file.is_symlink();
        if is_set_aside {
            copy(file, &self.place(WRITTEN, file))?;
        }
        if !is_as_it_was {
            drop(fs::remove_file(file));
            match (modified, target) {
                (Some(_), _) => copy(&kept, file)?,
                (_, Some(target)) => file::link(target, file)?,
                // A round may have had a folder of its own.
                _ => drop(file.parent().map(fs::remove_dir)),
            }
        }
        if let Some(time) = modified
            .filter(|time| file.metadata().and_then(|now| now.modified()).ok() != Some(**time))
        {
            drop(
                File::options()
                    .write(true)
                    .open(file)
                    .and_then(|file| file.set_modified(*time)),
            );
        }
        Ok(is_set_aside)
    }
}

fn lock(source: &FileSet) -> Result<File> {
    let folder = crate::store::state_folder()?.join("locks");
    file::private_folder(&folder)?;
    let lock = file::open_own(&folder.join(crate::text::digest(&source.path().to_string_lossy())))?;
    ensure!(
        !matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)),
        "another loopscope is running code on {}; wait for it to end",
        source.path().display()
    );
    Ok(lock)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::copy(from, to).map(drop)
}

/// In the user's state folder, so that it outlasts a power cut. Old ones go, unless they hold
/// copies that were never put back.
fn new_folder() -> Result<PathBuf> {
    let all = crate::store::state_folder()?.join("states");
    file::private_folder(&all)?;
    for old in fs::read_dir(&all)?.flatten().map(|entry| entry.path()) {
        let age = old
            .metadata()
            .and_then(|folder| folder.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        if age > Some(KEPT_FOR) && !old.join(BEFORE).exists() {
            drop(fs::remove_dir_all(old));
        }
    }
    let time = jiff::ZonedDateTime::now()
        .strftime("%Y-%m-%d-%H%M-")
        .to_string();
    Ok(tempfile::Builder::new()
        .prefix(&time)
        .tempdir_in(all)?
        .keep())
}

/// Whether another process holds one of SQLite's locks on `file`.
#[cfg(unix)]
fn is_locked(file: &Path) -> bool {
    use rustix::process::{FlockType, fcntl_getlk};
    let probe = |file| fcntl_getlk(file, &FlockType::WriteLock.into());
    File::open(file).is_ok_and(|file| matches!(probe(file), Ok(Some(_))))
}

/// Whether another process has `file` open.
#[cfg(not(unix))]
fn is_locked(file: &Path) -> bool {
    let mut options = File::options();
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 0);
    options.read(true).open(file).is_err()
}
