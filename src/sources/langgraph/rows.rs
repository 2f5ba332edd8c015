//! The `checkpoints` and `writes` tables.

use rusqlite::{Connection, Result, Row};

use super::channels::Channels;
use super::checkpoint::{Checkpoint, Write, clean_field};
use super::msgpack;
use crate::infer::decode::clean;
use crate::text::secrets::by_shape;

const HAS_KEY: &str = "thread_id = ?1 AND checkpoint_ns = ?2 AND checkpoint_id = ?3";

/// Thread, namespace and id.
pub type Key = (String, String, String);

/// The checkpoints of a thread come together, oldest first.
pub fn keys(connection: &Connection) -> Result<Vec<Key>> {
    let query = "SELECT thread_id, checkpoint_ns, checkpoint_id FROM checkpoints ORDER BY 1, 2, 3";
    let mut keys = connection.prepare(query)?;
    keys.query_map([], |row| row.try_into())?.collect()
}

/// Their writes to the user's channels come without values, which the next checkpoint has too.
pub fn checkpoints(
    connection: &Connection,
    keys: &[Key],
    keeps_secrets: bool,
) -> Result<Vec<Checkpoint>> {
    let mut rows = connection.prepare(&format!("SELECT * FROM checkpoints WHERE {HAS_KEY}"))?;
    let mut channels = Channels::new(keeps_secrets);
    let read = |key: &Key| {
        let read = |row: &Row| checkpoint(row, &mut channels, keeps_secrets);
        Ok(Checkpoint {
            writes: writes(connection, key, false, keeps_secrets)?,
            ..rows.query_row((&key.0, &key.1, &key.2), read)?
        })
    };
    keys.iter().map(read).collect()
}

pub fn writes(
    connection: &Connection,
    key: &Key,
    has_all_values: bool,
    keeps_secrets: bool,
) -> Result<Vec<Write>> {
    let has_paths = connection.column_exists(None, "writes", "task_path")?;
    let path = if has_paths { "task_path" } else { "''" };
    let is_read = "?4 OR channel IN ('__root__', '__error__', '__interrupt__')";
    let mut rows = connection.prepare_cached(&format!(
        "SELECT {path} AS path, channel, iif({is_read}, type, 'null') AS type, iif({is_read}, \
         value, NULL) AS value FROM writes WHERE {HAS_KEY} ORDER BY path, task_id, idx"
    ))?;
    rows.query_map((&key.0, &key.1, &key.2, has_all_values), |row| {
        write(row, keeps_secrets)
    })?
    .collect()
}

fn checkpoint(row: &Row, channels: &mut Channels, keeps_secrets: bool) -> Result<Checkpoint> {
    let metadata = msgpack::value("json", blob(row, "metadata")?).unwrap_or_default();
    let bare = Checkpoint {
        thread: by_shape(&row.get::<_, String>("thread_id")?).into_owned(),
        namespace: row.get("checkpoint_ns")?,
        id: row.get("checkpoint_id")?,
        parent: row.get("parent_checkpoint_id")?,
        metadata: clean(metadata, false),
        ..Checkpoint::default()
    };
    let (kind, blob) = (kind(row)?, blob(row, "checkpoint")?);
    let parts = (kind == "msgpack").then(|| channels.split(blob));
    Ok(match parts.flatten() {
        Some((rest, state)) => Checkpoint {
            state,
            ..bare.with_blob(Ok(rest), keeps_secrets)
        },
        None => bare.with_blob(msgpack::value(&kind, blob), keeps_secrets),
    })
}

fn write(row: &Row, keeps_secrets: bool) -> Result<Write> {
    let channel: String = row.get("channel")?;
    let value = msgpack::value(&kind(row)?, blob(row, "value")?);
    Ok(Write {
        task_path: row.get("path").unwrap_or_default(),
        value: value.map(|own| clean_field(&channel, own, keeps_secrets)),
        channel,
    })
}

fn kind(row: &Row) -> Result<String> {
    let kind: Option<String> = row.get("type")?;
    Ok(kind.unwrap_or("json".to_owned()))
}

fn blob<'a>(row: &'a Row, column: &str) -> Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_bytes().unwrap_or_default())
}
