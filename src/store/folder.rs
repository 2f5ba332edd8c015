//! The folder of one run: its name, its lock, and the files derived from its journal.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Event, Header, History, parse_versioned, refuse_newer};
use crate::config::Settings;
use crate::file::{self, Limit};
use crate::run::{Decision, Evaluation, Parent, Status, Usage};
use crate::text;

const JOURNAL: &str = "journal.jsonl";
const SUMMARY: &str = "run.json";
const REPORT: &str = "report.md";
const SUB_LOOPS: &str = "sub-loops";
/// Tuned settings, which wait here for the run's writer.
const CHANGES: &str = ".changes.json";
/// The lock is a separate file, since on Windows a lock on the journal would shut readers out.
const LOCK: &str = ".lock";
/// The start of the name of a folder that is not a run yet.
const DRAFT: &str = ".new-run-";
/// How deep runs are looked for: enough for `snapshots/examples/RUN`.
const SEARCH_DEPTH: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFolder(PathBuf);

/// `run.json`: enough to list a run, and to tune it, without reading its journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    #[serde(flatten)]
    pub header: Header,
    pub goal: String,
    #[serde(flatten)]
    pub status: Status,
    pub best_round: Option<u32>,
    pub usage: Usage,
    pub rounds: Vec<RoundSummary>,
    /// Each round's, once the run has ended, if it had the same settings throughout.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evaluations: Vec<Option<Evaluation>>,
    pub settings: Arc<Settings>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoundSummary {
    pub round: u32,
    #[serde(flatten)]
    pub decision: Decision,
    pub usage: Usage,
}

impl Summary {
    pub fn of(history: &History, is_locked: bool) -> Self {
        Self {
            header: history.header.clone(),
            goal: history.settings.goal.clone(),
            status: history.status(is_locked),
            best_round: history.best_round(),
            usage: history.usage(),
            rounds: history.summaries(),
            evaluations: Vec::new(),
            settings: history.settings.clone(),
        }
    }
}

impl RunFolder {
    /// Makes a new folder, named after the time and the subject. It never exists without `journal`.
    pub(super) fn create(parent: &Path, subject: &str, journal: &str) -> Result<Self> {
        let now = jiff::ZonedDateTime::now();
        let name = format!("{}-{}", now.strftime("%Y-%m-%d-%H%M"), text::slug(subject));
        let name = name.trim_end_matches('-');
        let draft = parent.join(format!("{DRAFT}{:08x}", fastrand::u32(..)));
        let make = || {
            file::private_folder(&draft)?;
            file::replace(&draft.join(JOURNAL), journal)?;
            let later = (2u32..).map(|suffix| format!("{name}-{suffix}"));
            let names = [name.to_owned()].into_iter().chain(later);
            let paths = names.map(|name| parent.join(name));
            for path in paths.filter(|path| !path.exists()) {
                match fs::rename(&draft, &path) {
                    // Another process has just taken the name.
                    Err(_) if path.exists() => {}
                    renamed => return renamed.map(|()| Self(path)),
                }
            }
            Err(ErrorKind::AlreadyExists.into())
        };
        make().map_err(|error: std::io::Error| {
            drop(fs::remove_dir_all(&draft));
            let parent = parent.display();
            anyhow!("cannot create a run in {parent}: {error}; choose another folder with --out")
        })
    }

    /// The run at `path`; `None` where it holds no journal.
    pub fn at(path: &Path) -> Option<Self> {
        path.join(JOURNAL).is_file().then(|| Self(path.to_owned()))
    }

    /// The runs in and below `path`, by name.
    pub fn all_in(path: &Path) -> Vec<Self> {
        let found = Self::found_in(path);
        found.sorted_by(|a, b| a.0.cmp(&b.0)).collect()
    }

    /// The same in any order, each as it is found.
    pub fn found_in(path: &Path) -> impl Iterator<Item = Self> {
        let mut pending = vec![(path.to_owned(), 0)];
        std::iter::from_fn(move || {
            loop {
                let (path, depth) = pending.pop()?;
                if let Some(run) = Self::at(&path) {
                    let inner = run.sub_loops();
                    if inner.is_dir() && !inner.is_symlink() {
                        pending.push((inner, SEARCH_DEPTH - 1));
                    }
                    return Some(run);
                } else if depth < SEARCH_DEPTH {
                    let folders = entries(&path).filter(|path| path.is_dir() && !is_draft(path));
                    pending.extend(folders.map(|folder| (folder, depth + 1)));
                }
            }
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn journal_path(&self) -> PathBuf {
        self.0.join(JOURNAL)
    }

    /// Whether `file` is one of those that stand for the whole run.
    pub fn owns(&self, file: &Path) -> bool {
        file.ends_with(JOURNAL) || file.ends_with(SUMMARY) || file.ends_with(REPORT)
    }

    /// Where the runs that it starts go.
    pub fn sub_loops(&self) -> PathBuf {
        self.0.join(SUB_LOOPS)
    }

    /// The round of a snapshot file, by its name.
    pub(super) fn round_of(path: &Path) -> Option<u32> {
        let name = path.file_name()?.to_str()?.strip_suffix(".json")?;
        let rest = name.strip_prefix("report_round")?;
        rest.split('_').next()?.parse().ok()
    }

    /// The snapshot files that are there, by round.
    pub fn snapshots(&self) -> Vec<PathBuf> {
        let files = entries(&self.0).filter(|file| Self::round_of(file).is_some());
        files.sorted_by_key(|file| Self::round_of(file)).collect()
    }

    /// Asks the run's writer to merge `patch` into its settings, after any that still waits.
    pub fn request_changes(&self, patch: &Value) -> Result<()> {
        let waiting = file::read(&self.0.join(CHANGES), Limit::Settings).unwrap_or_default();
        let mut both = serde_json::from_slice(&waiting).unwrap_or_default();
        overlay(&mut both, patch);
        self.write(CHANGES, &both.to_string())
    }

    /// Removes and returns the patch that waits. Only the holder of the lock may call this.
    pub fn take_changes(&self) -> Option<Value> {
        let taken = self.0.join(".changes.taken");
        fs::rename(self.0.join(CHANGES), &taken).ok()?;
        let bytes = file::read(&taken, Limit::Settings).ok()?;
        drop(fs::remove_file(taken));
        serde_json::from_slice(&bytes).ok()
    }

    /// Whether a writer is at work.
    pub fn is_locked(&self) -> bool {
        let probe = file::open(&self.0.join(LOCK)).map(|file| file.try_lock_shared());
        matches!(probe, Ok(Err(TryLockError::WouldBlock)))
    }

    /// Locks the run until the file is dropped, or the process dies.
    pub(super) fn lock(&self) -> Result<File> {
        let path = self.0.join(LOCK);
        let cannot = |error| file::cannot_write(&path, error);
        let file = file::open_own(&path).map_err(cannot)?;
        // A reader's probe holds the lock for an instant, so one refusal proves nothing.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(cannot(error)),
            }
        }
        let path = self.0.display();
        bail!(
            "another process is running {path}; watch it with `loopscope {path}`, or end that \
             process"
        )
    }

    /// Only a built-in run has `run.json`.
    pub fn has_summary(&self) -> bool {
        self.0.join(SUMMARY).exists()
    }

    /// `run.json`, which may lag behind the journal.
    fn summary(&self) -> Option<Summary> {
        parse_versioned(&file::read(&self.0.join(SUMMARY), Limit::Settings).ok()?).ok()
    }

    /// `run.json`, where it can be relied on: a run that has ended changes no more.
    pub fn final_summary(&self) -> Option<Summary> {
        self.summary()
            .filter(|summary| matches!(summary.status, Status::Finished { .. }))
    }

    /// The first line of a journal that has lost even that, but for its state. A fork's first state
    /// cannot be made again.
    pub(super) fn lost_first_event(&self) -> Option<Event> {
        let summary = self.summary()?;
        let is_fork = summary.header.parent.as_ref().is_some_and(Parent::is_fork);
        (!is_fork).then(|| Event::start(summary.header, summary.settings, Value::Null))
    }

    /// Fails if a later version has gone on with a journal that this one began.
    pub(super) fn refuse_newer(&self) -> Result<()> {
        let path = self.0.join(SUMMARY);
        refuse_newer(&file::read(&path, Limit::Settings).unwrap_or_default())
            .with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn write_summary(&self, summary: &Summary) -> Result<()> {
        self.write_json(SUMMARY, summary)
    }

    pub(super) fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, &(serde_json::to_string_pretty(value)? + "\n"))
    }

    pub fn write(&self, name: &str, contents: &str) -> Result<()> {
        let path = self.0.join(name);
        file::replace(&path, contents).map_err(|error| file::cannot_write(&path, error))
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn is_draft(path: &Path) -> bool {
    (path.file_name()).is_some_and(|name| name.to_string_lossy().starts_with(DRAFT))
}

/// Joins two merge patches. Unlike a merge it keeps the nulls, which are yet to be applied.
fn overlay(old: &mut Value, new: &Value) {
    let Some(fields) = new.as_object().filter(|_| old.is_object()) else {
        return old.clone_from(new);
    };
    for (name, value) in fields {
        overlay(&mut old[name], value);
    }
}
