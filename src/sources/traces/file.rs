//! One file of traces, read again only as far as it has grown.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;
use regex::Regex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Value};

use super::exports;
use super::span::{Score, Span};
use crate::file::{self, Limit};
use crate::text::pattern;
use crate::wire::otlp::{Encoding, Traces};

/// How much of a file is searched for a sign of its format.
const HEAD_BYTES: u64 = 64 << 10;
/// About how much of a log is in memory as text at one time.
const BLOCK_BYTES: usize = 8 << 20;
/// How many bytes before the end of what was read show that a log has only grown.
const SEAM_BYTES: usize = 1024;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// The first byte of a request in protobuf, which is the tag of `resource_spans`.
const FIRST_TAG: u8 = 0x0a;

type Line = Vec<u8>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Protobuf,
    OtlpJson,
    /// Langfuse's or LangSmith's.
    Export,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        static OTLP: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"\A[\s\[]*\{\s*"(?:resource_?[sS]pans"|batches"[\s:\[{]*"resource")"#)
        });
        let head = file::head(path, HEAD_BYTES);
        let text = String::from_utf8_lossy(without_mark(&head));
        let is_binary = matches!(head.first(), Some(&(FIRST_TAG | 0)));
        // A resource's attributes come first, and every SDK gives it this one.
        let has_service = || text.contains("\n\x0cservice.name");
        if OTLP.is_match(&text) {
            Some(Self::OtlpJson)
        } else if is_binary && (has_service() || text.contains("\x0cgen_ai.")) {
            Some(Self::Protobuf)
        } else if exports::may_begin(&text) {
            let mut file = BufReader::new(file::open_within(path, Limit::State).ok()?);
            file.seek_relative((head.len() - without_mark(&head).len()) as i64)
                .ok()?;
            let first = Deserializer::from_reader(file).into_iter().next();
            let is_export = |first: Value| !exports::read(first).0.is_empty();
            first?.is_ok_and(is_export).then_some(Self::Export)
        } else {
            None
        }
    }

    /// Reads one line of a log, or a whole file.
    fn decode(self, bytes: &[u8]) -> Result<(Vec<Span>, Vec<Score>)> {
        let bytes = without_mark(bytes);
        let requests = match self {
            Self::Protobuf => protobuf(bytes)?,
            Self::OtlpJson if bytes.trim_ascii_start().starts_with(b"[") => {
                json::<Vec<_>>(bytes)?.concat()
            }
            Self::OtlpJson => json(bytes)?,
            Self::Export => return Ok(exports::read(json::<Value>(bytes)?.into())),
        };
        let spans = requests.into_iter().flat_map(Span::all_in);
        Ok((spans.collect(), Vec::new()))
    }
}

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes)
}

fn json<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<Vec<T>> {
    Deserializer::from_slice(bytes).into_iter().collect()
}

/// Reads bodies of requests, or a Collector's file, which has the length in front of each.
fn protobuf(mut bytes: &[u8]) -> Result<Vec<Traces>> {
    if bytes.first() == Some(&FIRST_TAG) {
        return Ok(vec![Encoding::Protobuf.decode(bytes)?]);
    }
    let mut requests = Vec::new();
    while let Some((length, rest)) = bytes.split_first_chunk() {
        let split = rest.split_at_checked(u32::from_be_bytes(*length) as usize);
        let request;
        (request, bytes) = split.context("it is cut off")?;
        requests.push(Encoding::Protobuf.decode(request)?);
    }
    Ok(requests)
}

#[derive(Default)]
pub struct TraceFile {
    pub spans: Vec<Span>,
    pub scores: Vec<Score>,
    /// Its length and time when it was last read.
    stamp: Option<(u64, SystemTime)>,
    /// How far a log has been read, in bytes and in lines.
    read: (u64, usize),
    /// The last of those bytes.
    seam: Vec<u8>,
    /// The first line that was left out, and why.
    bad_line: Option<String>,
    /// What kept the end of the file, or all of it, from being read.
    failure: Option<String>,
}

impl TraceFile {
    /// The rest of a sentence that starts with the name of the file.
    pub fn error(&self) -> Option<&String> {
        self.bad_line.as_ref().or(self.failure.as_ref())
    }

    /// Says whether the file has changed. With `is_live`, half a line at its end is no error.
    pub fn refresh(&mut self, path: &Path, is_live: bool) -> bool {
        let facts = path.metadata().ok();
        let stamp = facts.and_then(|facts| Some((facts.len(), facts.modified().ok()?)));
        if stamp == self.stamp {
            return false;
        }
        let failure = self.catch_up(path, is_live).err();
        (self.stamp, self.failure) = (stamp, failure.map(|error| format!("{error:#}")));
        true
    }

    fn catch_up(&mut self, path: &Path, is_live: bool) -> Result<()> {
        const UNREADABLE: &str = "cannot be read";
        let mut file = BufReader::new(file::open_within(path, Limit::State).context(UNREADABLE)?);
        let format = Format::of(path).context("holds no traces, unlike the files beside it")?;
        let mut seam = vec![0; self.seam.len()];
        file.seek(SeekFrom::Start(self.read.0 - seam.len() as u64))?;
        if seam.is_empty() || file.read_exact(&mut seam).is_err() || seam != self.seam {
            *self = Self::default();
            file.rewind()?;
            let mut bytes = Vec::new();
            file.read_until(b'\n', &mut bytes).context(UNREADABLE)?;
            if format == Format::Protobuf || !is_line_of_log(&bytes) {
                file.read_to_end(&mut bytes).context(UNREADABLE)?;
                (self.spans, self.scores) = format.decode(&bytes).map_err(|error| {
                    anyhow!("cannot be read as traces ({error}); export them again")
                })?;
                return Ok(());
            }
            file.rewind()?;
        }
        loop {
            let (lines, rest) = next_block(&mut file).context(UNREADABLE)?;
            self.take_lines(&lines, format);
            let Some(rest) = rest else { continue };
            // A last line with no end is read again as the file grows. Repeats do no harm.
            match format.decode(&rest) {
                Ok(found) => self.add(found),
                Err(_) => ensure!(is_live, "is cut off at line {}", self.read.1 + 1),
            }
            return Ok(());
        }
    }

    fn take_lines(&mut self, lines: &[Line], format: Format) {
        let decoded: Vec<_> = lines.par_iter().map(|line| format.decode(line)).collect();
        for (line, decoded) in lines.iter().zip(decoded) {
            self.read = (self.read.0 + line.len() as u64, self.read.1 + 1);
            match decoded {
                Ok(found) => self.add(found),
                Err(error) => {
                    let error = error.to_string().replace("line 1 ", "");
                    let why = format!(
                        "is damaged at line {} ({error}), which is left out",
                        self.read.1
                    );
                    self.bad_line.get_or_insert(why);
                }
            }
        }
        if let Some(last) = lines.last() {
            self.seam = last[last.len().saturating_sub(SEAM_BYTES)..].to_vec();
        }
    }

    fn add(&mut self, (spans, scores): (Vec<Span>, Vec<Score>)) {
        self.spans.extend(spans);
        self.scores.extend(scores);
    }
}

/// Whether the first line of a file is a record by itself, or the only one so far.
fn is_line_of_log(line: &[u8]) -> bool {
    let line = without_mark(line);
    line.starts_with(b"{")
        && (!line.ends_with(b"\n") || serde_json::from_slice::<IgnoredAny>(line).is_ok())
}

/// Some whole lines and, once the file is at its end, what follows the last of them.
fn next_block(file: &mut impl BufRead) -> std::io::Result<(Vec<Line>, Option<Line>)> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    while bytes < BLOCK_BYTES {
        let mut line = Vec::new();
        bytes += file.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Ok((lines, Some(line)));
        }
        lines.push(line);
    }
    Ok((lines, None))
}
