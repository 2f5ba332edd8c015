//! Puts checkpoints together from their rows, and the blobs of their channels.
//!
//! Python keeps a plain value in the row and any other in a blob. JavaScript keeps all in blobs.

use std::collections::{BTreeMap, HashMap, HashSet};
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

/// What a blob holds; nothing where there is none, or its channel is unset.
type Blob = Result<Option<Arc<SharedField>>, Unreadable>;

#[derive(Default)]
pub struct States {
    /// A blob never changes, so each is read once.
    blobs: HashMap<BlobKey, Blob>,
    channels: Channels,
}

/// A checkpoint that waits for its blobs.
struct Draft {
    checkpoint: Checkpoint,
    /// The column `checkpoint`, without the channels.
    rest: Result<Value, Unreadable>,
    fields: IndexMap<String, Arc<SharedField>>,
    blobs: Vec<BlobKey>,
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
    ) -> Result<BTreeMap<RowKey, Checkpoint>> {
        let mut drafts = Vec::new();
        (tables.checkpoints(keys, |row| drafts.push(self.draft(row)))).await?;
        let named = drafts.iter().flat_map(|draft| &draft.blobs);
        let missing = named.filter(|key| !self.blobs.contains_key(*key));
        let missing = missing.unique().cloned().collect_vec();
        let take = |key: BlobKey, kind: &str, blob: &[u8]| {
            let field = self.channels.decode(&key[2], kind, blob);
            self.blobs.insert(key, field);
        };
        tables.blobs(&missing, take).await?;
        for key in missing {
            self.blobs.entry(key).or_insert(Ok(None));
        }
        Ok(drafts.into_iter().map(|it| self.complete(it)).collect())
    }

    fn draft(&mut self, row: SavedCheckpoint) -> Draft {
        let json = |text: &str| msgpack::value("json", text.as_bytes());
        let (mut rest, mut fields) = (json(row.checkpoint), IndexMap::new());
        let inline = rest
            .as_mut()
            .ok()
            .and_then(|it| it.get_mut("channel_values"));
        for (name, value) in into_object(inline.map(Value::take).unwrap_or_default()) {
            fields.insert(name.clone(), self.channels.share(name, value));
        }
        let (thread, namespace, id) = row.key;
        let blob = |(channel, version)| [thread.clone(), namespace.clone(), channel, version];
        Draft {
            blobs: row.versions.into_iter().map(blob).collect(),
            checkpoint: Checkpoint {
                thread,
                namespace,
                id,
                parent: row.parent,
                metadata: clean(json(row.metadata).unwrap_or_default()),
                ..Checkpoint::default()
            },
            rest,
            fields,
        }
    }

    /// A blob wins over a value in the row, which may only stand in for it.
    fn complete(&self, mut draft: Draft) -> (RowKey, Checkpoint) {
        let mut checkpoint = draft.checkpoint;
        for key in draft.blobs {
            let (blob, [_, _, name, _]) = (self.blobs.get(&key), key);
            match blob {
                Some(Ok(Some(field))) => drop(draft.fields.insert(name, field.clone())),
                Some(Err(why)) => checkpoint.unreadable_channels.push((name, *why)),
                Some(Ok(None)) | None => {}
            }
        }
        match draft.rest {
            Ok(rest @ Value::Object(_)) => checkpoint.read_apart(rest, draft.fields),
            damaged => checkpoint.read_blob(damaged),
        }
        let Checkpoint {
            thread,
            namespace,
            id,
            ..
        } = &checkpoint;
        ((thread.clone(), namespace.clone(), id.clone()), checkpoint)
    }
}
