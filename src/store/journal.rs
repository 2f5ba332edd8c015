//! `journal.jsonl`: one writer that only appends, and any number of readers.

use std::fs::{File, OpenOptions};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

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
        let lock = folder.lock()?;
        let lines = events
            .iter()
            .map(|event| serde_json::to_string(event).map(|line| line + "\n"));
        let text: String = lines.collect::<Result<_, _>>()?;
        folder.write_journal(&text)?;
        Ok((
            Self::open_at(folder, lock, text.len() as u64)?,
            History::from_events(events)?,
        ))
    }

    /// Opens a journal to go on with it, and cuts off a torn last line.
    pub fn reopen(folder: &RunFolder) -> Result<(Self, History)> {
        let lock = folder.lock()?;
        let (tail, history) = Tail::open(folder)?;
        Ok((Self::open_at(folder, lock, tail.offset)?, history))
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
    pub fn append(&mut self, event: &Event) -> Result<()> {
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
        let mut tail = Self {
            path: folder.journal_path(),
            offset: 0,
            lines: 0,
        };
        let bytes = tail.unread()?;
        let mut lines = whole_lines(&bytes);
        let first = lines.next().with_context(|| {
            format!(
                "{} is empty: the run ended before it began; start it again",
                tail.path.display()
            )
        })?;
        let mut history = tail.take(first, |line| History::new(parse_versioned(line)?))?;
        tail.fold(lines, &mut history)?;
        Ok((tail, history))
    }

    /// Applies the lines that were added since the last call; says whether there were any.
    pub fn catch_up(&mut self, history: &mut History) -> Result<bool> {
        let before = self.offset;
        let bytes = self.unread()?;
        self.fold(whole_lines(&bytes), history)?;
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

    fn fold<'a>(
        &mut self,
        lines: impl Iterator<Item = &'a [u8]>,
        history: &mut History,
    ) -> Result<()> {
        for line in lines {
            self.take(line, |line| history.apply(serde_json::from_slice(line)?))?;
        }
        Ok(())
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
