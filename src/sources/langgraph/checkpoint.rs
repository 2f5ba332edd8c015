//! One checkpoint, and the writes of the tasks that started from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::msgpack::Sealed;
use crate::infer::decode::clean;
use crate::infer::trace::FileFacts;
use crate::run::State;
use crate::text::format::as_text;

/// In the metadata, the channels that are kept only as writes.
pub const DELTAS: &str = "counters_since_delta_snapshot";

#[derive(Clone, Debug, Default)]
pub struct Checkpoint {
    pub thread: String,
    /// Empty outside subgraphs.
    pub namespace: String,
    /// Later ones sort higher.
    pub id: String,
    pub parent: Option<String>,
    pub metadata: Value,
    /// The user's channels alone.
    pub state: State,
    pub sealed: Option<Sealed>,
    pub at: Option<Timestamp>,
    /// The nodes that run next; absent where the format does not tell.
    pub next: Option<Vec<String>>,
    /// For each node, the versions of the channels that it last ran on.
    pub versions_seen: BTreeMap<String, Value>,
    pub writes: Vec<Write>,
    pub file: Option<Arc<FileFacts>>,
}

#[derive(Clone, Debug)]
pub struct Write {
    /// Such as `~__pregel_pull, research`; empty in older databases.
    pub task_path: String,
    pub channel: String,
    /// In a user's channel it is null, unless a state must be reconstructed from it.
    pub value: Result<Value, Sealed>,
}

impl Checkpoint {
    /// Fills in what the database keeps in the `checkpoint` column.
    pub fn with_blob(self, blob: Result<Value, Sealed>) -> Self {
        let mut blob = match blob {
            Ok(blob) if blob.is_object() => blob,
            other => {
                return Self {
                    sealed: Some(other.err().unwrap_or(Sealed::Damaged)),
                    ..self
                };
            }
        };
        let mut channels = fields(blob["channel_values"].take());
        let versions_seen = BTreeMap::from_iter(fields(blob["versions_seen"].take()));
        let sends = [channels.get("__pregel_tasks"), blob.get("pending_sends")];
        let sent = sends
            .into_iter()
            .flatten()
            .filter_map(Value::as_array)
            .flatten();
        let routed = channels.keys().filter(|channel| is_route(channel));
        let next: Vec<String> = routed
            .filter_map(|channel| channel.rsplit(':').next())
            .chain(sent.filter_map(|send| send["node"].as_str()))
            .map(String::from)
            .collect();
        // Before version 3, a plain edge leaves only the name of the node that it starts from.
        let names_every_edge = blob["v"].as_u64().is_some_and(|version| version >= 3);
        let is_pending = channels.contains_key("__start__");
        let root = channels.remove("__root__");
        channels.retain(|channel, value| is_users(channel) && value != channel.as_str());
        Self {
            state: State::from(clean(root.unwrap_or(Value::Object(channels)))),
            at: blob["ts"].as_str().and_then(|time| time.parse().ok()),
            next: (!next.is_empty() || (names_every_edge && !is_pending)).then_some(next),
            versions_seen,
            ..self
        }
    }

    /// From a `StateSnapshot`, as a dict or as a tuple.
    pub fn from_snapshot(snapshot: &Value) -> Option<Self> {
        let part = |name: &str, at: usize| snapshot.get(name).or(snapshot.get(at));
        let id =
            |config: &Value| Some(config["configurable"]["checkpoint_id"].as_str()?.to_owned());
        let (values, config) = (part("values", 0)?, part("config", 2)?);
        let next = part("next", 1)?
            .as_array()?
            .iter()
            .filter_map(Value::as_str);
        let named = |name: &str| match &config["configurable"][name] {
            Value::Null => String::new(),
            other => as_text(other),
        };
        Some(Self {
            thread: named("thread_id"),
            namespace: named("checkpoint_ns"),
            id: id(config)?,
            parent: part("parent_config", 5).and_then(id),
            metadata: part("metadata", 3).cloned().unwrap_or_default(),
            state: values.clone().into(),
            at: part("created_at", 4).and_then(|time| time.as_str()?.parse().ok()),
            next: Some(next.map(String::from).collect()),
            ..Self::default()
        })
    }

    /// Whether some of its state is to be had only from the writes that led to it.
    pub fn is_partial(&self) -> bool {
        self.sealed.is_some() || fields_of(&self.metadata[DELTAS]).next().is_some()
    }

    /// `input`, `loop`, `update` or `fork`.
    pub fn source(&self) -> &str {
        self.metadata["source"].as_str().unwrap_or("loop")
    }

    /// The nodes that took `parent` to this checkpoint, by the best evidence that there is.
    pub fn nodes(&self, parent: Option<&Self>) -> Vec<String> {
        let mut nodes = Vec::from_iter(fields_of(&self.metadata["writes"]).map(|(n, _)| n.clone()));
        let Some(parent) = parent.filter(|_| nodes.is_empty()) else {
            return nodes;
        };
        nodes.extend(parent.next.iter().flatten().cloned());
        if nodes.is_empty() {
            nodes.extend(
                parent
                    .writes
                    .iter()
                    .filter_map(Write::node)
                    .map(String::from),
            );
        }
        if nodes.is_empty() {
            let moved = self.versions_seen.iter().filter(|(node, seen)| {
                (*node == "__start__" || !node.starts_with("__"))
                    && seen.as_object().is_some_and(|seen| !seen.is_empty())
                    && parent.versions_seen.get(*node) != Some(seen)
            });
            nodes.extend(moved.map(|(node, _)| node.clone()));
        }
        indexmap::IndexSet::<_>::from_iter(nodes)
            .into_iter()
            .collect()
    }

    /// The fields that those nodes wrote, where that is on record.
    pub fn written(&self, parent: Option<&Self>) -> Option<Vec<String>> {
        let updates = fields_of(&self.metadata["writes"]);
        let mut names = Vec::from_iter(updates.flat_map(|(_, own)| fields_of(own)).map(|(n, _)| n));
        for write in parent.iter().flat_map(|parent| parent.task_writes()) {
            match &write.value {
                Ok(root) if write.channel == "__root__" => {
                    names.extend(fields_of(root).map(|(name, _)| name))
                }
                _ => names.push(&write.channel),
            }
        }
        let is_known = !names.is_empty();
        names.retain(|name| is_users(name));
        is_known.then(|| {
            indexmap::IndexSet::<_>::from_iter(names)
                .into_iter()
                .cloned()
                .collect()
        })
    }

    /// Without those of an `update_state` that was made at this checkpoint.
    pub fn task_writes(&self) -> impl Iterator<Item = &Write> {
        self.writes
            .iter()
            .filter(|write| !write.task_path.starts_with("~__interrupt__"))
    }
}

impl Write {
    pub fn node(&self) -> Option<&str> {
        self.task_path.strip_prefix("~__pregel_pull, ")
    }
}

pub fn is_users(channel: &str) -> bool {
    !(channel.starts_with("__") || channel.starts_with("join:") || is_route(channel))
}

fn is_route(channel: &str) -> bool {
    channel.starts_with("branch:") || channel.starts_with("start:")
}

pub fn fields_of(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn fields(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}
