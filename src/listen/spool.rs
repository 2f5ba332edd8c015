//! Appends spans to files in the Collector's format: one request of OTLP/JSON on each line.
//!
//! Files are kept small, so that one opens at once, and a trace stays in the file where it began.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use jiff::ZonedDateTime;

use crate::file::{self, cannot_write};
use crate::wire::otlp::Traces;

/// The size from which a file takes no new trace.
const FULL_BYTES: u64 = 16 << 20;
/// The size from which it takes no more spans of its old ones either.
const MOST_BYTES: u64 = 256 << 20;
/// How many of the latest traces are sure to be remembered.
const REMEMBERED: usize = 50_000;

/// The file of each trace, by its id.
type Homes = HashMap<Vec<u8>, Arc<Path>>;

pub struct Spool {
    folder: PathBuf,
    /// The file that new traces go to.
    current: Option<Arc<Path>>,
    /// The latest traces, and those before them. The older half is forgotten as a whole.
    homes: [Homes; 2],
}

impl Spool {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            current: None,
            homes: Default::default(),
        }
    }

    /// Returns once the spans are on disk, with the file that it began for them, if any.
    pub fn save(&mut self, traces: Traces) -> Result<Option<PathBuf>> {
        self.current.take_if(|file| length(file) >= FULL_BYTES);
        let name = || {
            format!(
                "traces-{}.jsonl",
                ZonedDateTime::now().strftime("%Y-%m-%d-%H%M%S-%3f")
            )
        };
        let current = (self.current).get_or_insert_with(|| self.folder.join(name()).into());
        let (current, mut begun) = (current.clone(), None);
        for (file, part) in traces.split_by(|span| self.home(&span.trace_id, &current)) {
            let is_new = length(&file) == 0;
            let line = serde_json::to_string(&part)? + "\n";
            append(&file, &line, is_new).map_err(|error| cannot_write(&file, error))?;
            if length(&file) >= MOST_BYTES {
                (self.homes.iter_mut()).for_each(|homes| homes.retain(|_, home| *home != file));
            }
            begun = is_new.then(|| file.to_path_buf()).or(begun);
        }
        Ok(begun)
    }

    fn home(&mut self, trace: &[u8], current: &Arc<Path>) -> Arc<Path> {
        let [latest, older] = &mut self.homes;
        if let Some(home) = latest.get(trace) {
            return home.clone();
        }
        let home = older.remove(trace).unwrap_or_else(|| current.clone());
        if latest.len() >= REMEMBERED {
            *older = std::mem::take(latest);
        }
        latest.insert(trace.to_vec(), home.clone());
        home
    }
}

fn append(path: &Path, line: &str, is_new: bool) -> io::Result<()> {
    file::append_lines(path, line)?;
    file::open_own(path)?.sync_data()?;
    match path.parent().filter(|_| is_new && cfg!(unix)) {
        Some(folder) => File::open(folder)?.sync_all(),
        None => Ok(()),
    }
}

fn length(file: &Path) -> u64 {
    file.metadata().map_or(0, |facts| facts.len())
}
