//! Reads a SqliteSaver database without touching it.
//!
//! Even a read-only connection leaves `-wal` and `-shm` files behind, and its locks can hold up the
//! writer's last checkpoint. So SQLite gets the user's file only as immutable, which is right while
//! there is no write-ahead log; while there is one, it gets a private copy of both. Only a database
//! that is seen to change has a writer, whose shared memory a reader can join.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use rusqlite::{Connection, OpenFlags};

use super::checkpoint::Checkpoint;
use super::copy_folder::CopyFolder;
use super::msgpack::Unreadable;
use super::rows::{self, RowKey};
use crate::file::{self, head};
use crate::run::Run;
use crate::sources::{Location, Reader, Source};

const MAGIC: &[u8] = b"SQLite format 3\0";
/// The length of the log's header. It holds the salts, which change when the log starts over.
const LOG_HEADER: u64 = 32;
/// Reads a consistent state without copying, creating or changing any file, and holds up no write.
const BESIDE_WRITER: &str = "mode=ro&readonly_shm=1";
const ATTEMPTS: usize = 5;
/// The fewest checkpoints that are worth a thread and a connection.
const LEAST_SHARE: usize = 64;

/// The length and the time of a file.
type Stamp = Option<(u64, SystemTime)>;

pub struct Database {
    path: PathBuf,
    /// The path as the user gave it.
    name: PathBuf,
    /// The stamps of the main file and the log, when they were last read.
    read_at: Option<[Stamp; 2]>,
    is_being_written: bool,
    checkpoints: BTreeMap<RowKey, Checkpoint>,
}

impl Source for Database {
    fn refresh(&mut self, _: &[PathBuf], is_live: bool) -> Result<bool> {
        if self.read_at == Some(self.stamps()) {
            return Ok(false);
        }
        let read = self.read().inspect_err(|_| self.checkpoints.clear());
        let name = self.name.display();
        read.map_err(|error| anyhow!("{name} {error:#}"))?;
        ensure!(
            is_live || !self.checkpoints.is_empty(),
            "{name} has no checkpoints yet; run the graph first"
        );
        Ok(true)
    }

    fn runs(&self, reader: &mut Reader) -> Vec<Run> {
        reader.runs(super::traces(self.checkpoints.values()))
    }
}

impl Database {
    pub fn is_at(path: &Path) -> bool {
        head(path, MAGIC.len() as u64) == MAGIC
    }

    pub(in crate::sources) fn at(location: &Location) -> Option<Box<dyn Source>> {
        let name = Some(location.file_set()?.path()).filter(|path| Self::is_at(path))?;
        Some(Box::new(Self {
            name: name.to_owned(),
            // The log is beside the file itself, not beside a link to it.
            path: name.canonicalize().unwrap_or_else(|_| name.to_owned()),
            read_at: None,
            is_being_written: false,
            checkpoints: BTreeMap::new(),
        }))
    }

    /// An error is the rest of a sentence that starts with the name of the file.
    fn read(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        self.is_being_written |= self.read_at.is_some();
        for _ in 0..ATTEMPTS {
            let (stamps, header) = (self.stamps(), head(&log_of(&self.path), LOG_HEADER));
            self.read_at = Some(stamps);
            if self.is_being_written
                && !header.is_empty()
                && self.load_in_place(BESIDE_WRITER).is_ok()
            {
                outcome = Ok(());
                break;
            }
            outcome = match header.is_empty() {
                true => self.load_in_place("immutable=1"),
                false => self.load_copy(),
            };
            // A log that has only grown does no harm: SQLite ignores a torn end.
            if stamp(&self.path) == stamps[0] && head(&log_of(&self.path), LOG_HEADER) == header {
                break;
            }
            (self.read_at, self.is_being_written) = (None, true);
            self.checkpoints.clear();
            outcome = Err(anyhow!("kept changing while it was read; try again"));
        }
        outcome?;
        let is_encrypted = |saved: &Checkpoint| saved.unreadable == Some(Unreadable::Encrypted);
        ensure!(
            self.checkpoints.is_empty() || !self.checkpoints.values().all(is_encrypted),
            "is encrypted, so no state in it can be read; run the graph without \
             EncryptedSerializer, or save each round's state as JSON"
        );
        Ok(())
    }

    fn stamps(&self) -> [Stamp; 2] {
        [stamp(&self.path), stamp(&log_of(&self.path))]
    }

    fn load_in_place(&mut self, mode: &str) -> Result<()> {
        let address = url::Url::from_file_path(&self.path).map_err(|()| anyhow!("is gone"))?;
        self.load(format!("{address}?{mode}").as_ref())
    }

    fn load_copy(&mut self) -> Result<()> {
        const FAILED: &str = "cannot be copied to the temporary folder to be read";
        let folder = CopyFolder::new().context(FAILED)?;
        let copy = folder.path().join("copy.sqlite");
        copy_file(&self.path, &copy).context(FAILED)?;
        copy_file(&log_of(&self.path), &log_of(&copy)).context(FAILED)?;
        self.load(&copy)
    }

    fn load(&mut self, address: &Path) -> Result<()> {
        const DAMAGED: &str = "cannot be read as a LangGraph database";
        let connection = connect(address).context("cannot be opened")?;
        let has_table = connection.table_exists(None, "checkpoints");
        ensure!(
            has_table.context(DAMAGED)?,
            "has no `checkpoints` table. If it is a copy, bring its -wal file along, which holds \
             what LangGraph wrote last; otherwise give the file that SqliteSaver writes"
        );
        self.load_rows(&connection, address).context(DAMAGED)
    }

    /// A checkpoint never changes, and nor do its writes once it has a child.
    fn load_rows(&mut self, connection: &Connection, address: &Path) -> rusqlite::Result<()> {
        let mut keys = rows::keys(connection)?;
        let present: HashSet<&RowKey> = keys.iter().collect();
        let settled: HashSet<RowKey> = self
            .checkpoints
            .values()
            .filter_map(Checkpoint::parent_key)
            .collect();
        (self.checkpoints).retain(|key, _| present.contains(key) && settled.contains(key));
        keys.retain(|key| !self.checkpoints.contains_key(key));

        let share = keys.len().div_ceil(rayon::current_num_threads());
        let read = |keys| rows::checkpoints(&connect(address)?, keys);
        let shares = keys.par_chunks(share.max(LEAST_SHARE)).map(read);
        let shares: Vec<_> = shares.collect::<Result<_, _>>()?;
        let new = std::iter::zip(keys, shares.into_iter().flatten()).collect_vec();

        let partial = new.iter().filter(|(_, checkpoint)| checkpoint.is_partial());
        let needed = Vec::from_iter(partial.filter_map(|(_, child)| child.parent_key()));
        self.checkpoints.extend(new);
        let mut writes = rows::Writes::new(connection, true)?;
        for key in needed {
            if let Some(parent) = self.checkpoints.get_mut(&key) {
                parent.writes = writes.of(&key)?;
            }
        }
        Ok(())
    }
}

fn connect(address: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(address, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    // Each page is read once, so a large cache would only be more memory to touch.
    connection.pragma_update(None, "cache_size", 32)?;
    Ok(connection)
}

fn copy_file(from: &Path, to: &Path) -> std::io::Result<u64> {
    std::io::copy(&mut file::open(from)?, &mut File::create(to)?)
}

fn log_of(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

fn stamp(path: &Path) -> Stamp {
    let facts = path.metadata().ok()?;
    Some((facts.len(), facts.modified().ok()?))
}
