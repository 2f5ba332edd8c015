//! The folder of one run: its name, its lock, and the files derived from its journal.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Header, History, parse_versioned};
use crate::config::Settings;
use crate::run::{Decision, Status, Usage};
use crate::text;

const JOURNAL: &str = "journal.jsonl";
const SUMMARY: &str = "run.json";
const REPORT: &str = "report.md";
/// Left by whoever tunes the run, and taken by its writer.
const CHANGES: &str = ".changes.json";
/// A file of its own, since on Windows a lock on the journal would shut readers out.
const LOCK: &str = ".lock";
/// Deep enough for `snapshots/examples/RUN`.
const SEARCH_DEPTH: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFolder(PathBuf);

/// `run.json`: enough to list a run without reading its journal.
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
            settings: history.settings.clone(),
        }
    }
}

impl RunFolder {
    /// Makes a new folder in `parent`, named after the time and the goal.
    pub fn create(parent: &Path, goal: &str, now: &jiff::ZonedDateTime) -> Result<Self> {
        let cannot = || {
            format!(
                "cannot create a run in {}; choose another folder with --out",
                parent.display()
            )
        };
        fs::create_dir_all(parent).with_context(cannot)?;
        let name = format!("{}-{}", now.strftime("%Y-%m-%d-%H%M"), text::slug(goal));
        let name = name.trim_end_matches('-');
        let mut path = parent.join(name);
        for suffix in 2u32.. {
            match fs::create_dir(&path) {
                Ok(()) => break,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    path = parent.join(format!("{name}-{suffix}"));
                }
                Err(error) => return Err(error).with_context(cannot),
            }
        }
        Ok(Self(path))
    }

    /// `None` where `path` holds no journal.
    pub fn at(path: &Path) -> Option<Self> {
        path.join(JOURNAL).is_file().then(|| Self(path.to_owned()))
    }

    /// The runs in and below `path`, by name.
    pub fn all_in(path: &Path) -> Vec<Self> {
        let mut found = Vec::new();
        let mut pending = vec![(path.to_owned(), 0)];
        while let Some((path, depth)) = pending.pop() {
            if let Some(run) = Self::at(&path) {
                found.push(run);
            } else if depth < SEARCH_DEPTH {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                let folders = entries
                    .map(|entry| entry.path())
                    .filter(|path| path.is_dir());
                pending.extend(folders.map(|folder| (folder, depth + 1)));
            }
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        found
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether it is the recording of another program, and not of a loop of ours.
    pub fn is_of_program(&self) -> bool {
        const START: &[u8] = br#"{"event":"program""#;
        let mut start = [0; START.len()];
        File::open(self.journal_path())
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
            && start == START
    }

    pub fn journal_path(&self) -> PathBuf {
        self.0.join(JOURNAL)
    }

    /// Whether `file` is one of those that stand for the whole run.
    pub fn owns(&self, file: &Path) -> bool {
        [JOURNAL, SUMMARY, REPORT]
            .iter()
            .any(|name| file.ends_with(name))
    }

    pub fn report_path(&self) -> PathBuf {
        self.0.join(REPORT)
    }

    /// The snapshot files that are there, by round.
    pub fn snapshots(&self) -> Vec<PathBuf> {
        let round = |path: &Path| {
            let name = path.file_name()?.to_str()?.strip_suffix(".json")?;
            name.strip_prefix("report_round")?
                .split('_')
                .next()?
                .parse::<u32>()
                .ok()
        };
        let mut files = Vec::from_iter(
            fs::read_dir(&self.0)
                .into_iter()
                .flatten()
                .flatten()
                .map(|file| file.path()),
        );
        files.retain(|file| round(file).is_some());
        files.sort_by_key(|file| round(file));
        files
    }

    pub(super) fn write_journal(&self, lines: &str) -> Result<()> {
        self.write(JOURNAL, lines)
    }

    pub fn write_report(&self, report: &str) -> Result<()> {
        self.write(REPORT, report)
    }

    /// Asks the run's writer to merge `patch` into its settings, after any that still waits.
    pub fn request_changes(&self, patch: &serde_json::Value) -> Result<()> {
        let (path, draft) = (self.0.join(CHANGES), self.0.join(".changes.draft"));
        let waiting = fs::read(&path)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut both = waiting.unwrap_or_default();
        overlay(&mut both, patch);
        fs::write(&draft, both.to_string())
            .and_then(|()| fs::rename(&draft, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Only the holder of the lock may call this.
    pub fn take_changes(&self) -> Option<serde_json::Value> {
        let taken = self.0.join(".changes.taken");
        let bytes = fs::rename(self.0.join(CHANGES), &taken)
            .and_then(|()| fs::read(&taken))
            .ok()?;
        drop(fs::remove_file(taken));
        serde_json::from_slice(&bytes).ok()
    }

    /// Whether a writer is at work.
    pub fn is_locked(&self) -> bool {
        let probe = File::open(self.0.join(LOCK)).map(|file| file.try_lock_shared());
        matches!(probe, Ok(Err(TryLockError::WouldBlock)))
    }

    pub(super) fn lock(&self) -> Result<Lock> {
        let path = self.0.join(LOCK);
        let cannot = || format!("cannot write in {}", self.0.display());
        let file = File::create(&path).with_context(cannot)?;
        // A reader's probe holds the lock for an instant, so one refusal proves nothing.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(Lock { _file: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
            }
        }
        let path = self.0.display();
        bail!(
            "another process is running {path}; watch it with `loopscope {path}`, or end that \
             process"
        )
    }

    /// `run.json`, where it can be relied on: a run that has ended changes no more.
    pub fn final_summary(&self) -> Option<Summary> {
        let summary: Summary = parse_versioned(&fs::read(self.0.join(SUMMARY)).ok()?).ok()?;
        matches!(summary.status, Status::Finished { .. }).then_some(summary)
    }

    pub fn write_summary(&self, summary: &Summary) -> Result<()> {
        self.write_json(SUMMARY, summary)
    }

    pub(super) fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, &(serde_json::to_string_pretty(value)? + "\n"))
    }

    /// Replaces a derived file atomically. Only the holder of the lock may call this.
    pub(super) fn write(&self, name: &str, contents: &str) -> Result<()> {
        let (path, draft) = (self.0.join(name), self.0.join(".draft"));
        File::create(&draft)
            .and_then(|mut file| {
                file.write_all(contents.as_bytes())
                    .and_then(|()| file.sync_data())
            })
            .and_then(|()| fs::rename(&draft, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Released when dropped, and by the system when the process dies.
#[derive(Debug)]
pub(super) struct Lock {
    _file: File,
}

/// Unlike a merge patch it keeps the nulls, which are yet to be applied.
fn overlay(old: &mut serde_json::Value, new: &serde_json::Value) {
    match (old.is_object(), new.as_object()) {
        (true, Some(fields)) => fields
            .iter()
            .for_each(|(name, own)| overlay(&mut old[name], own)),
        _ => *old = new.clone(),
    }
}
