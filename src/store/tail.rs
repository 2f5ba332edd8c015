//! The reading end of `journal.jsonl`. It takes whole lines only, and so waits for one that is
//! being written.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::migration::Migration;
use super::{Event, Log, MAX_LINE_BYTES, RunFolder, parse_versioned};
use crate::file;

#[derive(Debug, Default)]
pub struct Tail {
    path: PathBuf,
    /// The length of the lines that have been read.
    pub(super) offset: u64,
    lines: usize,
    migration: Migration,
}

impl Tail {
    pub fn open(folder: &RunFolder) -> Result<(Self, Log)> {
        folder.refuse_newer()?;
        let mut tail = Self {
            path: folder.journal_path(),
            ..Self::default()
        };
        let mut log = None;
        tail.each_new(|event| match &mut log {
            None => Log::new(event).map(|begun| log = Some(begun)),
            Some(log) => log.apply(event),
        })?;
        let log = log.or_else(|| Log::new(folder.lost_first_event()?).ok());
        let log = log.with_context(|| {
            format!(
                "{} has no whole line, and nothing beside it says what the run was; start it again",
                tail.path.display()
            )
        })?;
        Ok((tail, log))
    }

    /// Applies the lines that were added since the last call. Says whether there were any.
    pub fn catch_up(&mut self, log: &mut Log) -> Result<bool> {
        let mut is_first = self.lines == 0;
        self.each_new(|event| match std::mem::take(&mut is_first) {
            true => Log::new(event).map(|begun| *log = begun),
            false => log.apply(event),
        })
    }

    fn each_new(&mut self, mut apply: impl FnMut(Event) -> Result<()>) -> Result<bool> {
        let path = self.path.clone();
        let cannot_read = || format!("cannot read {}", path.display());
        let before = self.offset;
        let mut file = file::open(&path).with_context(cannot_read)?;
        file.seek(SeekFrom::Start(before))
            .with_context(cannot_read)?;
        let mut unread = BufReader::with_capacity(1 << 16, file);
        loop {
            let mut line = Vec::new();
            let mut limited = unread.by_ref().take(MAX_LINE_BYTES as u64);
            (limited.read_until(b'\n', &mut line)).with_context(cannot_read)?;
            if !line.ends_with(b"\n") {
                if line.len() >= MAX_LINE_BYTES {
                    let limit = MAX_LINE_BYTES >> 20;
                    bail!("{}: it is longer than {limit} MB", self.cannot_use());
                }
                return Ok(self.offset > before);
            }
            (self.events(&line))
                .and_then(|events| events.into_iter().try_for_each(&mut apply))
                .with_context(|| self.cannot_use())?;
            self.offset += line.len() as u64;
            self.lines += 1;
        }
    }

    fn events(&mut self, line: &[u8]) -> Result<Vec<Event>> {
        self.migration.apply(match self.lines {
            0 => parse_versioned(line)?,
            _ => serde_json::from_slice(line)?,
        })
    }

    fn cannot_use(&self) -> String {
        let (path, number) = (self.path.display(), self.lines + 1);
        format!("cannot use line {number} of {path} (the snapshots beside it open on their own)")
    }
}
