//! `journal.jsonl`: one writer that only appends, and any number of readers.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::Value;

use super::folder::Lock;
use super::{Event, History, MAX_DEPTH, Naming, RunFolder, Snapshot, parse_versioned};
use crate::config::Kind;
use crate::file;

/// A journal may be of any length, as it is read a line at a time.
const MAX_LINE_BYTES: usize = 256 << 20;

/// The writing end, which holds the run's lock until it is dropped.
#[derive(Debug)]
pub struct Journal {
    file: File,
    folder: RunFolder,
    length: u64,
    _lock: Lock,
}

impl Journal {
    /// A fork's journal starts with many events, and is written whole or not at all.
    pub fn create(naming: Naming, events: Vec<Event>) -> Result<(Self, History)> {
        Ok((Self::begin(naming, &events)?, History::from_events(events)?))
    }

    pub(super) fn begin(naming: Naming, events: &[impl Serialize]) -> Result<Self> {
        let text: String = events.iter().map(line).collect::<Result<_>>()?;
        let folder = RunFolder::create(naming, &text)?;
        Self::open_at(&folder, folder.lock()?, text.len() as u64)
    }

    /// Goes on with a loop's journal. What a cut has taken from it comes back from the snapshots.
    pub fn reopen(
        folder: &RunFolder,
        first_state: impl Fn(Kind) -> Result<Value>,
    ) -> Result<(Self, History)> {
        let (mut journal, mut history) = Self::go_on(folder, Tail::open)?;
        if journal.length == 0 {
            history.start = Arc::new(first_state(history.settings.kind)?);
            journal.append(&history.first_event(history.header.clone()))?;
        }
        for path in folder.snapshots() {
            let is_next = RunFolder::round_of(&path) == Some(history.next_round());
            let saved = is_next.then(|| Snapshot::read(&path).and_then(Snapshot::into_history));
            if let Some(Ok(saved)) = saved {
                for event in history.lost_from(&saved) {
                    journal.append(&event)?;
                    history.apply(event)?;
                }
            }
        }
        Ok((journal, history))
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
        let file = file::open_own(&path).and_then(|file| file.set_len(length).map(|()| file));
        Ok(Self {
            file: file.map_err(|error| file::cannot_write(&path, error))?,
            folder: folder.clone(),
            length,
            _lock: lock,
        })
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    /// Returns once the event is on disk. A failed write leaves no part of it behind.
    pub fn append(&mut self, event: &impl Serialize) -> Result<()> {
        let line = line(event)?;
        let written = (self.file.seek(SeekFrom::Start(self.length)))
            .and_then(|_| self.file.write_all(line.as_bytes()))
            .and_then(|()| self.file.sync_data());
        match written {
            Ok(()) => self.length += line.len() as u64,
            // If this fails too, readers pass over the torn line.
            Err(_) => drop(self.file.set_len(self.length)),
        }
        written.map_err(|error| file::cannot_write(&self.folder.journal_path(), error))
    }
}

/// Refuses what could not be read back, since one such line would shut the whole journal.
fn line(event: &impl Serialize) -> Result<String> {
    let line = serde_json::to_string(event)? + "\n";
    ensure!(
        line.len() <= MAX_LINE_BYTES && depth(&line) <= MAX_DEPTH,
        "cannot record a state that is larger than {} MB or nested more than {MAX_DEPTH} levels \
         deep; keep that part out of it",
        MAX_LINE_BYTES >> 20
    );
    Ok(line)
}

fn depth(json: &str) -> usize {
    let (mut bytes, mut in_string, mut depth, mut deepest) = (json.bytes(), false, 0, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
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
        folder.refuse_newer()?;
        let (mut tail, history) = Self::begin(folder, first_of_history)?;
        let mut history = history
            .or_else(|| History::unbegun(folder.summary()?))
            .with_context(|| tail.why_empty())?;
        tail.catch_up(&mut history)?;
        Ok((tail, history))
    }

    /// Reads the first line alone, if that is whole.
    pub(super) fn begin<T>(
        folder: &RunFolder,
        read: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<(Self, Option<T>)> {
        let mut tail = Self {
            path: folder.journal_path(),
            offset: 0,
            lines: 0,
        };
        let first = tail.next_line(&mut tail.unread()?)?;
        let contents = first.map(|line| tail.take(&line, read)).transpose()?;
        Ok((tail, contents))
    }

    pub(super) fn why_empty(&self) -> String {
        format!(
            "{} has no whole line, and nothing beside it says what the run was; start it again",
            self.path.display()
        )
    }

    /// Applies the lines that were added since the last call; says whether there were any.
    pub fn catch_up(&mut self, history: &mut History) -> Result<bool> {
        let mut is_first = self.lines == 0;
        self.each_new(|line| match std::mem::take(&mut is_first) {
            true => first_of_history(line).map(|begun| *history = begun),
            false => history.apply(serde_json::from_slice(line)?),
        })
    }

    pub(super) fn each_new(&mut self, mut apply: impl FnMut(&[u8]) -> Result<()>) -> Result<bool> {
        let (before, mut unread) = (self.offset, self.unread()?);
        while let Some(line) = self.next_line(&mut unread)? {
            self.take(&line, &mut apply)?;
        }
        Ok(self.offset > before)
    }

    fn unread(&self) -> Result<BufReader<File>> {
        file::open(&self.path)
            .and_then(|mut file| file.seek(SeekFrom::Start(self.offset)).map(|_| file))
            .map(|file| BufReader::with_capacity(1 << 16, file))
            .with_context(|| format!("cannot read {}", self.path.display()))
    }

    fn next_line(&self, unread: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        (unread.take(MAX_LINE_BYTES as u64))
            .read_until(b'\n', &mut line)
            .with_context(|| format!("cannot read {}", self.path.display()))?;
        let is_whole = line.ends_with(b"\n");
        ensure!(
            is_whole || line.len() < MAX_LINE_BYTES,
            "{}: it is longer than {} MB",
            self.cannot_use(),
            MAX_LINE_BYTES >> 20
        );
        Ok(is_whole.then_some(line))
    }

    fn take<T>(&mut self, line: &[u8], read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let value = read(line).with_context(|| self.cannot_use())?;
        self.offset += line.len() as u64;
        self.lines += 1;
        Ok(value)
    }

    fn cannot_use(&self) -> String {
        let (path, number) = (self.path.display(), self.lines + 1);
        format!("cannot use line {number} of {path} (the snapshots beside it open on their own)")
    }
}

fn first_of_history(line: &[u8]) -> Result<History> {
    History::new(parse_versioned(line)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_journal_cut_at_any_byte_holds_its_whole_lines() {
        let frozen = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
        let frozen = RunFolder::all_in(frozen.as_ref()).remove(0);
        let journal = std::fs::read(frozen.journal_path()).unwrap();
        let copy = tempfile::tempdir().unwrap();
        std::fs::copy(frozen.path().join("run.json"), copy.path().join("run.json")).unwrap();

        proptest!(ProptestConfig { cases: 40, ..crate::testing::seeded() }, |(length in 0..journal.len())| {
            std::fs::write(copy.path().join("journal.jsonl"), &journal[..length]).unwrap();
            let (tail, _) = Tail::open(&RunFolder::at(copy.path()).unwrap()).unwrap();
            prop_assert_eq!(tail.lines, journal[..length].iter().filter(|own| **own == b'\n').count());
        });
    }

    #[test]
    fn what_could_not_be_read_back_is_never_written() {
        let nested = |depth| (0..depth).fold(Value::from("[\"["), |own, _| Value::from(vec![own]));
        assert!(line(&nested(MAX_DEPTH)).is_ok());
        assert!(line(&nested(MAX_DEPTH + 1)).is_err());
    }
}
