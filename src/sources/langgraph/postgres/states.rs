//! Puts checkpoints together from their rows, and the blobs of their channels.
//!
//! Python keeps a plain value in the row and any other in a blob. JavaScript keeps all in blobs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use super::tables::{BlobKey, SavedCheckpoint, Tables};
use crate::infer::decode::clean;
use crate::run::SharedField;
use crate::sources::langgraph::channels::Channels;
use crate::sources::langgraph::checkpoint::{Checkpoint, into_object};
use crate::sources::langgraph::msgpack::{self, Unreadable};
use crate::sources::langgraph::rows::RowKey;

/// What a blob holds; nothing where its channel is unset.
type Blob = Result<Option<Arc<SharedField>>, Unreadable>;

#[derive(Default)]
pub struct States {
    /// A blob never changes, so each is read once. Absent where a version has no blob.
    blobs: HashMap<BlobKey, Option<Blob>>,
    channels: Channels,
}

impl States {
    pub fn keep_only(&mut self, threads: &HashSet<&String>) {
        self.blobs
            .retain(|[thread, ..], _| threads.contains(thread));
    }

    /// Those checkpoints, without their writes.
    pub async fn read(
        &mut self,
        tables: &Tables,
        keys: &[RowKey],
    ) -> Result<Vec<(RowKey, Checkpoint)>> {
        let rows = tables.checkpoints(keys).await?;
        let named = rows.iter().flat_map(blob_keys);
        let missing = named.filter(|key| !self.blobs.contains_key(key));
        let missing = missing.unique().collect_vec();
        let take = |key: BlobKey, kind: &str, blob: &[u8]| {
            let field = self.channels.decode(&key[2], kind, blob);
            self.blobs.insert(key, Some(field));
        };
        tables.blobs(&missing, take).await?;
        for key in missing {
            self.blobs.entry(key).or_default();
        }
        let checkpoint = |row: SavedCheckpoint| (row.key.clone(), self.checkpoint(row));
        Ok(rows.into_iter().map(checkpoint).collect())
    }

    fn checkpoint(&mut self, row: SavedCheckpoint) -> Checkpoint {
        let json = |text: &str| msgpack::value("json", text.as_bytes());
        let (thread, namespace, id) = row.key.clone();
        let mut checkpoint = Checkpoint {
            thread,
            namespace,
            id,
            parent: row.parent.clone(),
            metadata: clean(json(&row.metadata).unwrap_or_default()),
            ..Checkpoint::default()
        };
        let mut rest = match json(&row.checkpoint) {
            Ok(rest @ Value::Object(_)) => rest,
            damaged => {
                checkpoint.read_blob(damaged);
                return checkpoint;
            }
        };
        let mut fields = IndexMap::new();
        for (name, value) in into_object(rest["channel_values"].take()) {
            fields.insert(name.clone(), self.channels.share(name, value));
        }
        for key in blob_keys(&row) {
            let Some(Some(blob)) = self.blobs.get(&key) else {
                continue;
            };
            let [_, _, name, _] = key;
            match blob {
                Ok(Some(field)) => drop(fields.insert(name, field.clone())),
                Ok(None) => {}
                Err(why) => checkpoint.unreadable_channels.push((name, *why)),
            }
        }
        checkpoint.read_apart(rest, fields);
        checkpoint
    }
}

fn blob_keys(row: &SavedCheckpoint) -> impl Iterator<Item = BlobKey> {
    let (thread, namespace, _) = &row.key;
    (row.versions.iter())
        .map(move |(channel, version)| [thread, namespace, channel, version].map(String::clone))
}
