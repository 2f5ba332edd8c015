//! Reads a SqliteSaver database without touching it.
//!
//! Even a read-only connection leaves `-wal` and `-shm` files behind, and its locks can hold up the
//! writer's last checkpoint. So SQLite gets the user's file only as immutable, which is right while
//! there is no write-ahead log; while there is one, it gets a private copy of both.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rusqlite::{Connection, OpenFlags, Row};
use tempfile::TempDir;

use super::checkpoint::{Checkpoint, Write, clean};
use super::msgpack::{self, Sealed};

const MAGIC: &[u8] = b"SQLite format 3\0";
/// It holds the salts, which change when the log starts over.
const LOG_HEADER: u64 = 32;
const ATTEMPTS: usize = 5;

/// The length and the time of a file.
type Stamp = Option<(u64, SystemTime)>;
/// Thread, namespace and id.
type Key = (String, String, String);

pub struct Database {
    path: PathBuf,
    /// Of the main file and the log, when they were last read.
    read_at: Option<[Stamp; 2]>,
    /// With the stamp and the log header under which the main file was copied.
    copy: Option<(TempDir, (Stamp, Vec<u8>))>,
    checkpoints: BTreeMap<Key, Checkpoint>,
}

impl Database {
    pub fn is_at(path: &Path) -> bool {
        head(path, MAGIC.len() as u64) == MAGIC
    }

    pub fn new(path: &Path) -> Self {
        // The log is beside the file itself, not beside a link to it.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Self {
            path,
            read_at: None,
            copy: None,
            checkpoints: BTreeMap::new(),
        }
    }

    pub fn has_changed(&self) -> bool {
        self.read_at != Some(self.stamps())
    }

    /// The error reads on from the name of the file.
    pub fn read(&mut self) -> Result<impl Iterator<Item = &Checkpoint>> {
        let mut outcome = Ok(());
        for _ in 0..ATTEMPTS {
            let (stamps, header) = (self.stamps(), head(&log_of(&self.path), LOG_HEADER));
            self.read_at = Some(stamps);
            outcome = self
                .connect(stamps, &header)
                .and_then(|connection| self.load(&connection));
            // A log that has only grown does no harm: SQLite ignores a torn end.
            if stamp(&self.path) == stamps[0] && head(&log_of(&self.path), LOG_HEADER) == header {
                break;
            }
            (self.read_at, self.copy) = (None, None);
            self.checkpoints.clear();
        }
        outcome?;
        let all = || self.checkpoints.values();
        ensure!(
            self.checkpoints.is_empty()
                || all().any(|checkpoint| checkpoint.sealed != Some(Sealed::Encrypted)),
            "is encrypted, so no state in it can be read; run the graph without \
             EncryptedSerializer, or save each round's state as JSON"
        );
        Ok(all())
    }

    fn stamps(&self) -> [Stamp; 2] {
        [stamp(&self.path), stamp(&log_of(&self.path))]
    }

    fn connect(&mut self, [main, _]: [Stamp; 2], header: &[u8]) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        if header.is_empty() {
            self.copy = None;
            let address = url::Url::from_file_path(&self.path).map_err(|()| anyhow!("is gone"))?;
            return Connection::open_with_flags(format!("{address}?immutable=1"), flags)
                .context("cannot be opened");
        }
        let copied = self.copy_with_log((main, header.to_vec()));
        let copied = copied.context("cannot be copied to the temporary folder to be read")?;
        Connection::open_with_flags(copied, flags).context("cannot be opened")
    }

    /// The main file changes only once in a thousand pages, so its copy is kept until then.
    fn copy_with_log(&mut self, version: (Stamp, Vec<u8>)) -> std::io::Result<PathBuf> {
        const NAME: &str = "copy.sqlite";
        let folder = match self.copy.take().filter(|(_, copied)| *copied == version) {
            Some((folder, _)) => folder,
            None => {
                let folder = private_folder()?;
                fs::copy(&self.path, folder.path().join(NAME))?;
                folder
            }
        };
        let copy = folder.path().join(NAME);
        // An index of the log as it was would hide what has been added.
        drop(fs::remove_file(folder.path().join(format!("{NAME}-shm"))));
        std::io::copy(
            &mut File::open(log_of(&self.path))?,
            &mut File::create(log_of(&copy))?,
        )?;
        self.copy = Some((folder, version));
        Ok(copy)
    }

    /// A checkpoint never changes, and nor do its writes once it has a child.
    fn load(&mut self, connection: &Connection) -> Result<()> {
        const DAMAGED: &str = "cannot be read as a LangGraph database";
        if !connection
            .table_exists(None, "checkpoints")
            .context(DAMAGED)?
        {
            bail!(
                "has no `checkpoints` table. If it is a copy, bring its -wal file along, which \
                 holds what LangGraph wrote last; otherwise give the file that SqliteSaver writes"
            );
        }
        self.load_rows(connection).context(DAMAGED)
    }

    fn load_rows(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        const KEY: &str = "thread_id = ?1 AND checkpoint_ns = ?2 AND checkpoint_id = ?3";
        let mut keys = connection
            .prepare("SELECT thread_id, checkpoint_ns, checkpoint_id FROM checkpoints")?;
        let keys: HashSet<Key> = keys
            .query_map([], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let parent = |own: &Checkpoint| {
            Some((
                own.thread.clone(),
                own.namespace.clone(),
                own.parent.clone()?,
            ))
        };
        let settled: HashSet<Key> = self.checkpoints.values().filter_map(parent).collect();
        self.checkpoints
            .retain(|key, _| keys.contains(key) && settled.contains(key));

        let mut rows = connection.prepare(&format!("SELECT * FROM checkpoints WHERE {KEY}"))?;
        let mut writes = connection.prepare(&format!(
            "SELECT * FROM writes WHERE {KEY} ORDER BY task_id, idx"
        ))?;
        for key in keys {
            if self.checkpoints.contains_key(&key) {
                continue;
            }
            let mut own = rows.query_row((&key.0, &key.1, &key.2), checkpoint)?;
            own.writes = writes
                .query_map((&key.0, &key.1, &key.2), write)?
                .collect::<Result<_, _>>()?;
            own.writes.sort_by(|a, b| a.task_path.cmp(&b.task_path));
            self.checkpoints.insert(key, own);
        }
        Ok(())
    }
}

fn checkpoint(row: &Row) -> rusqlite::Result<Checkpoint> {
    let bare = Checkpoint {
        thread: row.get("thread_id")?,
        namespace: row.get("checkpoint_ns")?,
        id: row.get("checkpoint_id")?,
        parent: row.get("parent_checkpoint_id")?,
        metadata: clean(msgpack::value("json", blob(row, "metadata")?).unwrap_or_default()),
        ..Checkpoint::default()
    };
    Ok(bare.with_blob(msgpack::value(&kind(row)?, blob(row, "checkpoint")?)))
}

fn write(row: &Row) -> rusqlite::Result<Write> {
    let channel: String = row.get("channel")?;
    // The name of the channel is what marks some values as secrets.
    let named = |value| clean(serde_json::json!({ &channel: value }))[&channel].take();
    Ok(Write {
        task_path: row.get("task_path").unwrap_or_default(),
        value: msgpack::value(&kind(row)?, blob(row, "value")?).map(named),
        channel,
    })
}

fn kind(row: &Row) -> rusqlite::Result<String> {
    Ok(row
        .get::<_, Option<String>>("type")?
        .unwrap_or("json".to_owned()))
}

fn blob<'a>(row: &'a Row, column: &str) -> rusqlite::Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_bytes().unwrap_or_default())
}

fn private_folder() -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("loopscope-").tempdir()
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

/// Empty where the file cannot be read.
fn head(path: &Path, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    drop(File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes)));
    bytes
}
