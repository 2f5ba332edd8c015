//! Finds a saver's tables, and reads them. Every query goes along their primary keys.
//!
//! `OFFSET 0` keeps a subquery from being merged into a join, which might scan a whole table.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use tokio_postgres::Row;

use super::connection::Connection;
use crate::sources::langgraph::checkpoint::Write;
use crate::sources::langgraph::rows::{ALWAYS_READ, RowKey};
use crate::text::format::some_of;

/// Each column of the tables, with its schema and whether that is on the search path.
const COLUMNS: &str = "
    SELECT quote_ident(n.nspname), n.nspname::text, pg_table_is_visible(c.oid),
           c.relname || '.' || a.attname, a.atttypid = 'uuid'::regtype
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    WHERE c.relname IN ('checkpoints', 'checkpoint_blobs', 'checkpoint_writes')";
/// The columns by which a schema is known to be a saver's.
const TELLING: [&str; 3] = [
    "checkpoints.checkpoint",
    "checkpoint_blobs.blob",
    "checkpoint_writes.blob",
];
/// The lowest UUID, which no thread or checkpoint has.
const NIL: &str = "00000000-0000-0000-0000-000000000000";

/// A blob's thread, namespace, channel and version.
pub type BlobKey = [String; 4];

/// What changes whenever something is saved in a thread, or pruned from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    pub thread: String,
    pub checkpoints: usize,
    rest: String,
}

/// A row of `checkpoints`, with its JSON as text.
pub struct SavedCheckpoint<'a> {
    pub key: RowKey,
    pub parent: Option<String>,
    pub checkpoint: &'a str,
    pub metadata: &'a str,
    /// Each channel with its version, spelt as the blobs' table has it.
    pub versions: Vec<(String, String)>,
}

pub struct Tables {
    connection: Connection,
    schema: Schema,
}

#[derive(Default)]
struct Schema {
    name: String,
    quoted: String,
    is_on_path: bool,
    /// Whether each `TABLE.COLUMN` holds UUIDs, as LangGraph Server's ids do.
    columns: HashMap<String, bool>,
}

impl Tables {
    /// Takes the schema `wanted`, else the one on the search path, else the only one.
    pub async fn find(connection: Connection, wanted: Option<&str>) -> Result<Self> {
        let mut schemas: HashMap<String, Schema> = HashMap::new();
        for row in connection.read(COLUMNS, &[]).await? {
            let schema = schemas.entry(row.try_get(0)?).or_default();
            (schema.quoted, schema.name) = (row.try_get(0)?, row.try_get(1)?);
            schema.is_on_path = row.try_get(2)?;
            schema.columns.insert(row.try_get(3)?, row.try_get(4)?);
        }
        schemas.retain(|_, schema| TELLING.iter().all(|column| schema.has(column)));
        ensure!(
            !schemas.is_empty(),
            "has no tables of LangGraph's; give the database that PostgresSaver writes to"
        );
        let names = some_of(schemas.values().map(|schema| &schema.name).sorted());
        let is_only = schemas.len() == 1;
        let is_meant =
            |it: &Schema| wanted.map_or(is_only || it.is_on_path, |name| it.name == name);
        let Some(schema) = schemas.into_values().find(is_meant) else {
            bail!("has its checkpoints in these schemas: {names}; choose one with ?schema=NAME");
        };
        ensure!(
            schema.has("checkpoints.checkpoint_id"),
            "was written by a ShallowPostgresSaver, which keeps only the latest state and so has \
             no history; run the graph with PostgresSaver to see its rounds"
        );
        Ok(Self { connection, schema })
    }

    pub fn bytes_read(&self) -> usize {
        self.connection.bytes_read()
    }

    /// Whether `thread` has the form of an id here.
    pub fn may_have(&self, thread: &str) -> bool {
        let fits = |(c, nil): (char, char)| {
            if nil == '-' {
                c == nil
            } else {
                c.is_ascii_hexdigit()
            }
        };
        let is_uuid = thread.len() == NIL.len() && thread.chars().zip(NIL.chars()).all(fits);
        is_uuid || self.schema.type_of("checkpoints.thread_id") == "text"
    }

    /// The first `count` threads after `after`, found by hopping from one to the next in the index.
    pub async fn threads(&self, after: Option<&str>, count: usize) -> Result<Vec<String>> {
        let (schema, count) = (&self.schema.quoted, count.min(i32::MAX as usize));
        let id = self.schema.type_of("checkpoints.thread_id");
        let query = format!(
            "WITH RECURSIVE hop(id) AS (
               (SELECT thread_id FROM {schema}.checkpoints
                WHERE $1[1] IS NULL OR thread_id > $1[1]::{id} ORDER BY 1 LIMIT 1)
               UNION ALL
               SELECT (SELECT thread_id FROM {schema}.checkpoints
                       WHERE thread_id > hop.id ORDER BY 1 LIMIT 1)
               FROM hop WHERE id IS NOT NULL)
             SELECT id::text FROM hop WHERE id IS NOT NULL LIMIT {count}"
        );
        let rows = self.connection.read(&query, &[vec![after]]).await?;
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// The tally of each of `threads`, in their order. An error or an interrupt may overwrite the
    /// one before it, so their lengths count too.
    pub async fn tallies(&self, threads: &[String]) -> Result<Vec<Tally>> {
        let checkpoints = self.schema.of_thread("checkpoints");
        let writes = self.schema.of_thread("checkpoint_writes");
        let query = format!(
            "SELECT thread, saved.count, concat_ws(' ', saved.newest,
                      (SELECT count(*) FROM {writes}),
                      (SELECT sum(octet_length(blob)) FROM {writes} AND idx < 0))
             FROM unnest($1) WITH ORDINALITY AS wanted(thread, nth),
             LATERAL (SELECT count(*), max(checkpoint_id::text) AS newest FROM {checkpoints}) saved
             ORDER BY nth"
        );
        let (wanted, mut tallies) = (threads.iter().map(|thread| [&**thread]), Vec::new());
        let take = |row: Row| {
            tallies.push(Tally {
                thread: row.try_get(0)?,
                checkpoints: row.try_get::<_, i64>(1)?.try_into()?,
                rest: row.try_get(2)?,
            });
            Ok(())
        };
        self.connection.read_for(&query, wanted, take).await?;
        Ok(tallies)
    }

    /// The keys of each thread's checkpoints, from after the id that is given with it.
    pub async fn keys(&self, cursors: &[(&str, Option<&str>)]) -> Result<Vec<RowKey>> {
        let checkpoints = self.schema.of_thread("checkpoints");
        let id = self.schema.type_of("checkpoints.checkpoint_id");
        let lowest = if id == "uuid" { NIL } else { "" };
        let query = format!(
            "SELECT thread, found.* FROM unnest($1, $2) AS wanted(thread, after),
             LATERAL (SELECT checkpoint_ns, checkpoint_id::text FROM {checkpoints}
                      AND checkpoint_id > after::{id} OFFSET 0) found"
        );
        let wanted = cursors.iter();
        let wanted = wanted.map(|(thread, after)| [thread, after.unwrap_or(lowest)]);
        let mut keys = Vec::new();
        let take = |row: Row| key(&row).map(|key| keys.push(key));
        self.connection.read_for(&query, wanted, take).await?;
        Ok(keys)
    }

    /// Hands each of those checkpoints that exist to `take`, in the order of `keys`.
    pub async fn checkpoints(
        &self,
        keys: &[RowKey],
        mut take: impl FnMut(SavedCheckpoint),
    ) -> Result<()> {
        let checkpoints = self.schema.of_checkpoint("checkpoints");
        let query = format!(
            "SELECT wanted.*, found.* FROM unnest($1, $2, $3) AS wanted(thread, namespace, id),
             LATERAL (SELECT parent_checkpoint_id::text, checkpoint::text, metadata::text,
                             ARRAY(SELECT unnest(ARRAY[key, coalesce(value, '')])
                                   FROM jsonb_each_text(checkpoint::jsonb -> 'channel_versions'))
                      FROM {checkpoints} OFFSET 0) found"
        );
        let take = |row: Row| {
            let versions: Vec<String> = row.try_get(6)?;
            take(SavedCheckpoint {
                key: key(&row)?,
                parent: row.try_get(3)?,
                checkpoint: row.try_get(4)?,
                metadata: row.try_get::<_, Option<_>>(5)?.unwrap_or_default(),
                versions: versions.into_iter().tuples().collect(),
            });
            Ok(())
        };
        (self
            .connection
            .read_for(&query, keys.iter().map(parts), take))
        .await
    }

    /// Hands each of those blobs that exist to `take` with its type, in the order of `keys`.
    pub async fn blobs(
        &self,
        keys: &[BlobKey],
        mut take: impl FnMut(BlobKey, &str, &[u8]),
    ) -> Result<()> {
        let blobs = self.schema.of_thread("checkpoint_blobs");
        let query = format!(
            "SELECT wanted.*, found.*
             FROM unnest($1, $2, $3, $4) AS wanted(thread, namespace, name, number),
             LATERAL (SELECT type, blob FROM {blobs} AND checkpoint_ns = namespace
                      AND channel = name AND version = number OFFSET 0) found"
        );
        let take = |row: Row| {
            let (thread, namespace, channel) = key(&row)?;
            let blob: Option<&[u8]> = row.try_get(5)?;
            let key = [thread, namespace, channel, row.try_get(3)?];
            take(key, row.try_get(4)?, blob.unwrap_or_default());
            Ok(())
        };
        let wanted = keys.iter().map(|key| key.each_ref().map(String::as_str));
        self.connection.read_for(&query, wanted, take).await
    }

    /// Writes to the user's channels come without their values, unless `has_all_values`.
    pub async fn writes(
        &self,
        keys: &[RowKey],
        has_all_values: bool,
    ) -> Result<Vec<(RowKey, Write)>> {
        let writes = self.schema.of_checkpoint("checkpoint_writes");
        let has_paths = self.schema.has("checkpoint_writes.task_path");
        let path = if has_paths { "task_path" } else { "''::text" };
        let is_read = format!("{has_all_values} OR {ALWAYS_READ}");
        let query = format!(
            "SELECT wanted.*, found.* FROM unnest($1, $2, $3) AS wanted(thread, namespace, id),
             LATERAL (SELECT {path} COLLATE \"C\", channel,
                             CASE WHEN {is_read} THEN coalesce(type, 'json') ELSE 'null' END,
                             CASE WHEN {is_read} THEN blob END
                      FROM {writes} ORDER BY 1, task_id, idx OFFSET 0) found"
        );
        let mut writes = Vec::new();
        let take = |row: Row| {
            let (path, channel) = (row.try_get(3)?, row.try_get(4)?);
            let blob: Option<&[u8]> = row.try_get(6)?;
            let write = Write::decode(path, channel, row.try_get(5)?, blob.unwrap_or_default());
            writes.push((key(&row)?, write));
            Ok(())
        };
        (self
            .connection
            .read_for(&query, keys.iter().map(parts), take))
        .await?;
        Ok(writes)
    }
}

impl Schema {
    fn has(&self, column: &str) -> bool {
        self.columns.contains_key(column)
    }

    /// What a text must be cast to for the index of `column` to be used.
    fn type_of(&self, column: &str) -> &'static str {
        match self.columns.get(column) {
            Some(true) => "uuid",
            _ => "text",
        }
    }

    /// The rows of `table` that belong to the query's `thread`.
    fn of_thread(&self, table: &str) -> String {
        let id = self.type_of(&format!("{table}.thread_id"));
        format!("{}.{table} WHERE thread_id = thread::{id}", self.quoted)
    }

    /// The rows of `table` that belong to the query's `thread`, `namespace` and `id`.
    fn of_checkpoint(&self, table: &str) -> String {
        let id = self.type_of(&format!("{table}.checkpoint_id"));
        let rows = self.of_thread(table);
        format!("{rows} AND checkpoint_ns = namespace AND checkpoint_id = wanted.id::{id}")
    }
}

fn key(row: &Row) -> Result<RowKey> {
    Ok((row.try_get(0)?, row.try_get(1)?, row.try_get(2)?))
}

fn parts(key: &RowKey) -> [&str; 3] {
    [&key.0, &key.1, &key.2]
}
