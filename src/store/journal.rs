//! `journal.jsonl`: one writer that only appends, and any number of readers.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::folder::Lock;
use super::{Event, History, RunFolder, parse_versioned};

/// The writing end, which holds the run's lock until it is dropped.
#[derive(Debug)]
pub struct Journal {
    file: File,
    path: PathBuf,
    length: u64,
    _lock: Lock,
}

impl Journal {
    /// A fork's journal starts with many events, and is written whole or not at all.
    pub fn create(folder: &RunFolder, events: Vec<Event>) -> Result<(Self, History)> {
        Ok((Self::begin(folder, &events)?, History::from_events(events)?))
    }

    pub(super) fn begin(folder: &RunFolder, events: &[impl Serialize]) -> Result<Self> {
        let lock = folder.lock()?;
        let lines = events
            .iter()
            .map(|event| serde_json::to_string(event).map(|line| line + "\n"));
        let text: String = lines.collect::<Result<_, _>>()?;
        folder.write_journal(&text)?;
        Self::open_at(folder, lock, text.len() as u64)
    }

    pub fn reopen(folder: &RunFolder) -> Result<(Self, History)> {
        Self::go_on(folder, Tail::open)
    }

    /// Opens a journal to go on with it, and cuts off a torn last line.
    pub(super) fn go_on<T>(
        folder: &RunFolder,
        read: impl FnOnce(&RunFolder) -> Result<(Tail, T)>,
    ) -> Result<(Self, T)> {
        let lock = folder.lock()?;
        let (tail, contents) = read(folder)?;
        Ok((Self::open_at(folder, lock, tail.offset)?, contents))
    }

    fn open_at(folder: &RunFolder, lock: Lock, length: u64) -> Result<Self> {
        let path = folder.journal_path();
        let file = OpenOptions::new()
            .create(true)
            .write(true)
            .truncate(false)
            .open(&path);
        let file = file.and_then(|file| file.set_len(length).map(|()| file));
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            file,
            path,
            length,
            _lock: lock,
        })
    }

    /// Returns once the event is on disk. A failed write leaves no part of it behind.
    pub fn append(&mut self, event: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        let written = (self.file.seek(SeekFrom::Start(self.length)))
            .and_then(|_| self.file.write_all(&line))
            .and_then(|()| self.file.sync_data());
        match written {
            Ok(()) => self.length += line.len() as u64,
            // If this fails too, readers pass over the torn line.
            Err(_) => drop(self.file.set_len(self.length)),
        }
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// The reading end. It takes whole lines only, so a line that is being written is waited for.
#[derive(Debug)]
pub struct Tail {
    path: PathBuf,
    offset: u64,
    lines: usize,
}

impl Tail {
    pub fn open(folder: &RunFolder) -> Result<(Self, History)> {
        ensure!(
            !folder.is_of_program(),
            "{0} is the recording of another program; run that again with `loopscope record \
             --replay {0} -- CMD`",
            folder.path().display()
        );
        let (mut tail, mut history) =
            Self::begin(folder, |line| History::new(parse_versioned(line)?))?;
        tail.catch_up(&mut history)?;
        Ok((tail, history))
    }

    /// Reads the first line alone.
    pub(super) fn begin<T>(
        folder: &RunFolder,
        read: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<(Self, T)> {
        let mut tail = Self {
            path: folder.journal_path(),
            offset: 0,
            lines: 0,
        };
        let mut bytes = Vec::new();
        File::open(&tail.path)
            .and_then(|file| BufReader::new(file).read_until(b'\n', &mut bytes))
            .with_context(|| format!("cannot read {}", tail.path.display()))?;
        let first = whole_lines(&bytes).next().with_context(|| {
            format!(
                "{} is empty: the run ended before it began; start it again",
                tail.path.display()
            )
        })?;
        let contents = tail.take(first, read)?;
        Ok((tail, contents))
    }

    /// Applies the lines that were added since the last call; says whether there were any.
    pub fn catch_up(&mut self, history: &mut History) -> Result<bool> {
        self.each_new(|line| history.apply(serde_json::from_slice(line)?))
    }

    pub(super) fn each_new(&mut self, mut apply: impl FnMut(&[u8]) -> Result<()>) -> Result<bool> {
        let (before, bytes) = (self.offset, self.unread()?);
        whole_lines(&bytes).try_for_each(|line| self.take(line, &mut apply))?;
        Ok(self.offset > before)
    }

    fn unread(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(&self.path)
            .and_then(|mut file| {
                file.seek(SeekFrom::Start(self.offset))?;
                file.read_to_end(&mut bytes)
            })
            .with_context(|| format!("cannot read {}", self.path.display()))?;
        Ok(bytes)
    }

    fn take<T>(&mut self, line: &[u8], read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let value = read(line).with_context(|| {
            let (path, number) = (self.path.display(), self.lines + 1);
            format!(
                "cannot use line {number} of {path} (the snapshots beside it open on their own)"
            )
        })?;
        self.offset += line.len() as u64;
        self.lines += 1;
        Ok(value)
    }
}

fn whole_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| line.ends_with(b"\n"))
}
