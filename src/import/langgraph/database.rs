//! Reads a SqliteSaver database without touching it.
//!
//! Even a read-only connection leaves `-wal` and `-shm` files behind, and its locks can hold up the
//! writer's last checkpoint. So SQLite gets the user's file only as immutable, which is right while
//! there is no write-ahead log; while there is one, it gets a private copy of both.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rusqlite::{Connection, OpenFlags, Row};
use tempfile::TempDir;

use super::checkpoint::{Checkpoint, Write, clean};
use super::msgpack::{self, Sealed};
use crate::text::secrets::by_shape;

const MAGIC: &[u8] = b"SQLite format 3\0";
/// It holds the salts, which change when the log starts over.
const LOG_HEADER: u64 = 32;
const COPY: &str = "copy.sqlite";
const ATTEMPTS: usize = 5;

/// The length and the time of a file.
type Stamp = Option<(u64, SystemTime)>;
/// Thread, namespace and id.
type Key = (String, String, String);

pub struct Database {
    path: PathBuf,
    keeps_secrets: bool,
    /// Of the main file and the log, when they were last read.
    read_at: Option<[Stamp; 2]>,
    checkpoints: BTreeMap<Key, Checkpoint>,
}

impl Database {
    pub fn is_at(path: &Path) -> bool {
        head(path, MAGIC.len() as u64) == MAGIC
    }

    pub fn new(path: &Path, keeps_secrets: bool) -> Self {
        // The log is beside the file itself, not beside a link to it.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Self {
            path,
            keeps_secrets,
            read_at: None,

            checkpoints: BTreeMap::new(),
        }
    }

    pub fn has_changed(&self) -> bool {
        self.read_at != Some(self.stamps())
    }

    /// An error is the rest of a sentence that starts with the name of the file.
    pub fn read(&mut self) -> Result<impl Iterator<Item = &Checkpoint>> {
        let mut outcome = Ok(());
        for _ in 0..ATTEMPTS {
            let (stamps, header) = (self.stamps(), head(&log_of(&self.path), LOG_HEADER));
            self.read_at = Some(stamps);
            outcome = self
                .connect(!header.is_empty())
                .and_then(|(connection, _copy)| self.load(connection));
            // A log that has only grown does no harm: SQLite ignores a torn end.
            if stamp(&self.path) == stamps[0] && head(&log_of(&self.path), LOG_HEADER) == header {
                break;
            }
            self.read_at = None;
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

    /// The copy, which has any secrets in clear, is deleted when its folder is dropped.
    fn connect(&self, has_log: bool) -> Result<(Connection, Option<TempDir>)> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let copy = has_log.then(|| self.copy()).transpose();
        let copy = copy.context("cannot be copied to the temporary folder to be read")?;
        let address = url::Url::from_file_path(&self.path).map_err(|()| anyhow!("is gone"))?;
        let path = copy
            .as_ref()
            .map_or(format!("{address}?immutable=1").into(), |own| {
                own.path().join(COPY)
            });
        Ok((
            Connection::open_with_flags(path, flags).context("cannot be opened")?,
            copy,
        ))
    }

    fn copy(&self) -> std::io::Result<TempDir> {
        let folder = private_folder()?;
        let copy = folder.path().join(COPY);
        for (from, to) in [
            (self.path.clone(), copy.clone()),
            (log_of(&self.path), log_of(&copy)),
        ] {
            std::io::copy(&mut File::open(from)?, &mut File::create(to)?)?;
        }
        Ok(folder)
    }

    /// A checkpoint never changes, and nor do its writes once it has a child.
    fn load(&mut self, connection: Connection) -> Result<()> {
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
        self.load_rows(&connection).context(DAMAGED)
    }

    fn load_rows(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        const KEY: &str = "thread_id = ?1 AND checkpoint_ns = ?2 AND checkpoint_id = ?3";
        let mut keys = connection
            .prepare("SELECT thread_id, checkpoint_ns, checkpoint_id FROM checkpoints")?;
        let keys: HashSet<Key> = keys
            .query_map([], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let parent = |((thread, namespace, _), own): (&Key, &Checkpoint)| {
            Some((thread.clone(), namespace.clone(), own.parent.clone()?))
        };
        let settled: HashSet<Key> = self.checkpoints.iter().filter_map(parent).collect();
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
            let mut own = rows.query_row((&key.0, &key.1, &key.2), |row| {
                checkpoint(row, self.keeps_secrets)
            })?;
            own.writes = writes
                .query_map((&key.0, &key.1, &key.2), write)?
                .collect::<Result<_, _>>()?;
            own.writes.sort_by(|a, b| a.task_path.cmp(&b.task_path));
            self.checkpoints.insert(key, own);
        }
        Ok(())
    }
}

fn checkpoint(row: &Row, keeps_secrets: bool) -> rusqlite::Result<Checkpoint> {
    let bare = Checkpoint {
        thread: by_shape(&row.get::<_, String>("thread_id")?).into_owned(),
        namespace: row.get("checkpoint_ns")?,
        id: row.get("checkpoint_id")?,
        parent: row.get("parent_checkpoint_id")?,
        metadata: clean(
            msgpack::value("json", blob(row, "metadata")?).unwrap_or_default(),
            false,
        ),
        ..Checkpoint::default()
    };
    Ok(bare.with_blob(
        msgpack::value(&kind(row)?, blob(row, "checkpoint")?),
        keeps_secrets,
    ))
}

fn write(row: &Row) -> rusqlite::Result<Write> {
    let channel: String = row.get("channel")?;
    // The name of the channel is what marks some values as secrets.
    let named = |value| clean(serde_json::json!({ &channel: value }), false)[&channel].take();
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
