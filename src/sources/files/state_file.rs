//! One file of a source, read again only as far as it has changed.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use rayon::prelude::*;

use crate::file::{self, Limit};
use crate::infer::decode::{Content, DecodeError, decode_file};
use crate::infer::layouts::Document;
use crate::infer::names::Name;
use crate::infer::trace::FileFacts;

/// A long log is decoded in blocks of about this size, so that it is never in memory twice.
const BLOCK_BYTES: u64 = 1 << 20;
/// How many bytes before the end of the last block show that the log has only grown.
const SEAM_BYTES: usize = 4096;
/// A record at the top of a log starts a line.
const RECORD: &[u8] = b"\n{";

pub struct StateFile {
    pub document: Document,
    pub error: Option<DecodeError>,
    pub is_being_written: bool,
    settled: Settled,
}

/// The whole blocks at the start of a log.
#[derive(Clone, Default)]
struct Settled {
    bytes: u64,
    lines: usize,
    records: usize,
    seam: Vec<u8>,
    error: Option<DecodeError>,
}

impl StateFile {
    /// `is_fresh` says that an incomplete file may yet be finished.
    pub fn read(
        path: &Path,
        length: u64,
        modified: SystemTime,
        is_fresh: bool,
        old: Option<Self>,
    ) -> Self {
        let name = Name::of(path);
        let is_long_log = length > 2 * BLOCK_BYTES && file::head(path, 1) == b"{";
        let mut settled = Settled::default();
        let may_have_grown = |old: &&Self| {
            length > old.document.file.length || modified == old.document.file.modified
        };
        let read = match is_long_log {
            true => read_log(
                path,
                &name,
                old.as_ref().filter(may_have_grown),
                &mut settled,
            ),
            false => file::read(path, Limit::State).map(|bytes| decode_file(&bytes, &name)),
        };
        let unreadable = |error: io::Error| {
            (
                Content::default(),
                Some(DecodeError::Unreadable(error.to_string())),
            )
        };
        let (content, error) = read.unwrap_or_else(unreadable);
        let is_being_written = is_fresh && error.as_ref().is_some_and(DecodeError::is_incomplete);
        // A file that is being written over keeps its last contents in the meantime.
        let had_more = |old: &Arc<Content>| {
            old.records().len() > content.records().len() || old.text().is_some()
        };
        let kept = old
            .map(|old| old.document.content)
            .filter(|old| is_being_written && had_more(old));
        let facts = FileFacts {
            path: path.to_owned(),
            modified,
            length,
            round: name.round,
            score: name.score,
        };
        Self {
            settled: if kept.is_some() {
                Settled::default()
            } else {
                settled
            },
            document: Document {
                file: Arc::new(facts),
                name,
                content: kept.unwrap_or(Arc::new(content)),
            },
            error,
            is_being_written,
        }
    }
}

fn read_log(
    path: &Path,
    name: &Name,
    old: Option<&StateFile>,
    settled: &mut Settled,
) -> io::Result<(Content, Option<DecodeError>)> {
    let mut log = file::open_within(path, Limit::State)?;
    let mut records = Vec::new();
    if let Some(old) = old {
        let mut seam = vec![0; old.settled.seam.len()];
        log.seek(SeekFrom::Start(old.settled.bytes - seam.len() as u64))?;
        if log.read_exact(&mut seam).is_ok() && seam == old.settled.seam {
            *settled = old.settled.clone();
            records.extend_from_slice(&old.document.content.records()[..settled.records]);
        }
        log.seek(SeekFrom::Start(settled.bytes))?;
    }
    let mut rest = Vec::new();
    loop {
        let blocks = (0..2 * rayon::current_num_threads())
            .map_while(|_| next_block(&mut log, &mut rest).transpose());
        let blocks: Vec<Vec<u8>> = blocks.collect::<io::Result<_>>()?;
        if blocks.is_empty() {
            break;
        }
        let decode = |block: &Vec<u8>| {
            (
                decode_file(block, name),
                block.iter().filter(|byte| **byte == b'\n').count(),
            )
        };
        for (block, ((content, error), lines)) in blocks
            .iter()
            .zip(blocks.par_iter().map(decode).collect::<Vec<_>>())
        {
            records.extend_from_slice(content.records());
            *settled = Settled {
                bytes: settled.bytes + block.len() as u64,
                lines: settled.lines + lines,
                records: records.len(),
                seam: block[block.len().saturating_sub(SEAM_BYTES)..].to_vec(),
                error: settled
                    .error
                    .take()
                    .or(error.map(|error| error.after_lines(settled.lines))),
            };
        }
    }
    let (last, error) = decode_file(&rest, name);
    records.extend_from_slice(last.records());
    let error = settled
        .error
        .clone()
        .or(error.map(|error| error.after_lines(settled.lines)));
    Ok((Content::Records(records), error))
}

/// Some whole records. `rest` keeps what has been read beyond them, and at the end the last record.
fn next_block(log: &mut impl Read, rest: &mut Vec<u8>) -> io::Result<Option<Vec<u8>>> {
    loop {
        let searched = rest.len().saturating_sub(1);
        if log.by_ref().take(BLOCK_BYTES).read_to_end(rest)? == 0 {
            return Ok(None);
        }
        if let Some(at) = rest[searched..]
            .windows(RECORD.len())
            .rposition(|pair| pair == RECORD)
        {
            let next = rest.split_off(searched + at + 1);
            return Ok(Some(std::mem::replace(rest, next)));
        }
    }
}
