//! The `checkpoints` and `writes` tables.

use rusqlite::{Connection, Result, Row, Statement};

use super::channels::Channels;
use super::checkpoint::{Checkpoint, Write};
use super::msgpack;
use crate::infer::decode::clean;

const HAS_KEY: &str = "thread_id = ?1 AND checkpoint_ns = ?2 AND checkpoint_id = ?3";
/// Picks the writes whose values no checkpoint repeats. With `IN`, SQLite would build a table each
/// time that the query runs.
pub const ALWAYS_READ: &str =
    "(channel = '__root__' OR channel = '__error__' OR channel = '__interrupt__')";

/// A checkpoint's thread, namespace and id.
pub type RowKey = (String, String, String);

/// The checkpoints of a thread come together, oldest first.
pub fn keys(connection: &Connection) -> Result<Vec<RowKey>> {
    let query = "SELECT thread_id, checkpoint_ns, checkpoint_id FROM checkpoints ORDER BY 1, 2, 3";
    let mut keys = connection.prepare(query)?;
    keys.query_map([], |row| row.try_into())?.collect()
}

/// Writes to the user's channels come without their values, which the next checkpoint has too.
pub fn checkpoints(connection: &Connection, keys: &[RowKey]) -> Result<Vec<Checkpoint>> {
    let mut rows = connection.prepare(&format!("SELECT * FROM checkpoints WHERE {HAS_KEY}"))?;
    let (mut channels, mut writes) = (Channels::default(), Writes::new(connection, false)?);
    let read = |key: &RowKey| {
        let params = (&key.0, &key.1, &key.2);
        let mut checkpoint = rows.query_row(params, |row| checkpoint(row, &mut channels))?;
        checkpoint.writes = writes.of(key)?;
        Ok(checkpoint)
    };
    keys.iter().map(read).collect()
}

/// The query for the writes that started from a checkpoint.
pub struct Writes<'a>(Statement<'a>);

impl<'a> Writes<'a> {
    pub fn new(connection: &'a Connection, has_all_values: bool) -> Result<Self> {
        let has_paths = connection.column_exists(None, "writes", "task_path")?;
        let path = if has_paths { "task_path" } else { "''" };
        let is_read = if has_all_values { "1" } else { ALWAYS_READ };
        let query = format!(
            "SELECT {path} AS path, channel, iif({is_read}, type, 'null') AS type, iif({is_read}, \
             value, NULL) AS value FROM writes WHERE {HAS_KEY} ORDER BY task_id, idx"
        );
        connection.prepare(&query).map(Self)
    }

    pub fn of(&mut self, key: &RowKey) -> Result<Vec<Write>> {
        let rows = self.0.query_map((&key.0, &key.1, &key.2), write)?;
        let mut writes: Vec<Write> = rows.collect::<Result<_>>()?;
        // The index has the rest of the order, so SQLite need not start a sorter for each.
        writes.sort_by(|a, b| a.task_path.cmp(&b.task_path));
        Ok(writes)
    }
}

fn checkpoint(row: &Row, channels: &mut Channels) -> Result<Checkpoint> {
    let metadata = msgpack::value("json", blob(row, "metadata")?).unwrap_or_default();
    let mut checkpoint = Checkpoint {
        thread: row.get("thread_id")?,
        namespace: row.get("checkpoint_ns")?,
        id: row.get("checkpoint_id")?,
        parent: row.get("parent_checkpoint_id")?,
        metadata: clean(metadata),
        ..Checkpoint::default()
    };
    let (kind, blob) = (kind(row)?, blob(row, "checkpoint")?);
    if let Some((rest, state)) = (kind == "msgpack").then(|| channels.split(blob)).flatten() {
        checkpoint.read_blob(Ok(rest));
        checkpoint.state = state;
    } else {
        checkpoint.read_blob(msgpack::value(&kind, blob));
    }
    Ok(checkpoint)
}

fn write(row: &Row) -> Result<Write> {
    let (path, channel) = (row.get("path").unwrap_or_default(), row.get("channel")?);
    Ok(Write::decode(
        path,
        channel,
        &kind(row)?,
        blob(row, "value")?,
    ))
}

fn kind(row: &Row) -> Result<String> {
    let kind: Option<String> = row.get("type")?;
    Ok(kind.unwrap_or("json".to_owned()))
}

fn blob<'a>(row: &'a Row, column: &str) -> Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_bytes().unwrap_or_default())
}
