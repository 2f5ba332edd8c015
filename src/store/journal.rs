//! The writing end of `journal.jsonl`. There is one writer, and it only appends.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Event, History, Log, MAX_DEPTH, MAX_LINE_BYTES, RunFolder, Snapshot, Tail};
use crate::config::Kind;
use crate::file;

/// Holds the run's lock until it is dropped.
#[derive(Debug)]
pub struct Journal {
    file: File,
    folder: RunFolder,
    length: u64,
    _lock: File,
}

impl Journal {
    /// Makes a run's folder in `out`, named after `subject`, with all of `events` or not at all.
    pub fn create(out: &Path, subject: &str, events: &[Event]) -> Result<Self> {
        let text: String = events.iter().map(line).collect::<Result<_>>()?;
        let folder = RunFolder::create(out, subject, &text)?;
        Self::open_at(&folder, folder.lock()?, text.len() as u64)
    }

    /// Opens a journal to go on with it, and cuts off a torn last line.
    pub fn reopen(folder: &RunFolder) -> Result<(Self, Log)> {
        let lock = folder.lock()?;
        let (tail, log) = Tail::open(folder)?;
        Ok((Self::open_at(folder, lock, tail.offset)?, log))
    }

    /// Reopens a built-in run. What a cut has taken from its journal comes back from the snapshots.
    pub fn recover(
        folder: &RunFolder,
        first_state: impl Fn(Kind) -> Result<Value>,
    ) -> Result<(Self, History)> {
        let (mut journal, log) = Self::reopen(folder)?;
        let mut history = log.history().context("it is not a built-in run")?.clone();
        if journal.length == 0 {
            history.start = Arc::new(first_state(history.settings.kind)?);
            journal.append(&history.first_event())?;
        }
        for path in folder.snapshots() {
            if RunFolder::round_of(&path) == Some(history.next_round())
                && let Ok(saved) = Snapshot::read(&path).and_then(Snapshot::into_history)
            {
                for event in history.lost_from(&saved).unwrap_or_default() {
                    journal.append(&event)?;
                    history.apply(event)?;
                }
            }
        }
        Ok((journal, history))
    }

    fn open_at(folder: &RunFolder, lock: File, length: u64) -> Result<Self> {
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
    pub fn append(&mut self, event: &Event) -> Result<()> {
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

/// The event as a line. What could not be read back is refused, since one such line would make the
/// whole journal unreadable.
fn line(event: &Event) -> Result<String> {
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

        let mut config = crate::testing::seeded();
        config.cases = 40;
        proptest!(config, |(length in 0..journal.len())| {
            std::fs::write(copy.path().join("journal.jsonl"), &journal[..length]).unwrap();
            let (tail, _) = Tail::open(&RunFolder::at(copy.path()).unwrap()).unwrap();
            let last_break = journal[..length].iter().rposition(|byte| *byte == b'\n');
            prop_assert_eq!(tail.offset, last_break.map_or(0, |at| at as u64 + 1));
        });
    }

    #[test]
    fn what_could_not_be_read_back_is_never_written() {
        let nested = |depth| {
            let state = (0..depth).fold(Value::from("[\"["), |inner, _| Value::from(vec![inner]));
            line(&Event::state(Default::default(), &Value::Null, &state))
        };
        // The event and its patch take three levels.
        assert!(nested(MAX_DEPTH - 3).is_ok());
        assert!(nested(MAX_DEPTH - 2).is_err());
    }
}
