//! One checkpoint, and the writes of the tasks that started from it.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::msgpack::{self, Unreadable};
use super::rows::RowKey;
use crate::infer::decode::{clean, entries};
use crate::infer::trace::FileFacts;
use crate::run::{SharedField, State};
use crate::text::format::as_text;

/// The key in the metadata that lists the channels that are kept only as writes.
pub const DELTAS: &str = "counters_since_delta_snapshot";

#[derive(Clone, Debug, Default)]
pub struct Checkpoint {
    pub thread: String,
    /// Empty outside subgraphs.
    pub namespace: String,
    /// The ids of later checkpoints sort higher.
    pub id: String,
    pub parent: Option<String>,
    pub metadata: Value,
    /// The user's channels alone.
    pub state: State,
    pub unreadable: Option<Unreadable>,
    /// The channels that `state` lacks, where each is saved by itself.
    pub unreadable_channels: Vec<(String, Unreadable)>,
    pub at: Option<Timestamp>,
    /// The nodes that run next; absent where the format does not tell.
    pub next: Option<Vec<String>>,
    /// The versions of the channels that each node last ran on.
    pub versions_seen: Map<String, Value>,
    pub writes: Vec<Write>,
    pub file: Option<Arc<FileFacts>>,
}

#[derive(Clone, Debug)]
pub struct Write {
    /// A path such as `~__pregel_pull, research`; empty in older databases.
    pub task_path: String,
    pub channel: String,
    /// Null in a user's channel, unless a state must be reconstructed from it.
    pub value: Result<Value, Unreadable>,
}

impl Checkpoint {
    pub fn parent_key(&self) -> Option<RowKey> {
        let parent = self.parent.clone()?;
        Some((self.thread.clone(), self.namespace.clone(), parent))
    }

    /// Fills in what the database keeps in the `checkpoint` column.
    pub fn read_blob(&mut self, blob: Result<Value, Unreadable>) {
        let Ok(mut blob @ Value::Object(_)) = blob else {
            self.unreadable = blob.err().or(Some(Unreadable::Damaged));
            return;
        };
        let mut channels = into_object(blob["channel_values"].take());
        let sends = [channels.get("__pregel_tasks"), blob.get("pending_sends")];
        let sent = sends.iter().flatten().filter_map(|sends| sends.as_array());
        let routed = channels.keys().filter(|channel| is_route(channel));
        let next: Vec<String> = routed
            .filter_map(|channel| channel.rsplit(':').next())
            .chain(sent.flatten().filter_map(|send| send["node"].as_str()))
            .map(String::from)
            .collect();
        // Before version 3, a plain edge leaves only the name of the node that it starts from.
        let names_every_edge = blob["v"].as_u64().is_some_and(|version| version >= 3);
        let is_pending = channels.contains_key("__start__");
        let root = channels.remove("__root__");
        channels.retain(|channel, value| is_user_channel(channel) && value != channel.as_str());
        self.state = clean(root.unwrap_or(Value::Object(channels))).into();
        self.at = blob["ts"].as_str().and_then(|time| time.parse().ok());
        self.next = (!next.is_empty() || (names_every_edge && !is_pending)).then_some(next);
        self.versions_seen = into_object(blob["versions_seen"].take());
    }

    /// Does as [`Self::read_blob`] does, where the channels are saved apart from the `rest`.
    pub fn read_apart(&mut self, mut rest: Value, mut fields: IndexMap<String, Arc<SharedField>>) {
        let is_whole = must_be_read_whole(|name| fields.contains_key(name));
        let others = fields
            .iter()
            .filter(|(name, _)| is_whole || !is_user_channel(name));
        let others = others.map(|(name, field)| (name, field.value().clone()));
        rest["channel_values"] = others.collect();
        self.read_blob(Ok(rest));
        if !is_whole {
            fields.retain(|name, field| is_user_channel(name) && field.sample() != name.as_str());
            self.state = State::Shared(Arc::new(fields));
        }
    }

    /// Reads a `StateSnapshot`, as a dict or as a tuple, or the server's `ThreadState`.
    pub fn from_snapshot(snapshot: &Value) -> Option<Self> {
        let part = |name: &str, at: usize| snapshot.get(name).or(snapshot.get(at));
        let place = |config, at, served| {
            let configurable = part(config, at).and_then(|config| config.get("configurable"));
            configurable.or(snapshot.get(served))
        };
        let id = |place: &Value| Some(place["checkpoint_id"].as_str()?.to_owned());
        let (values, config) = (part("values", 0)?, place("config", 2, "checkpoint")?);
        let next = part("next", 1)?.as_array()?.iter();
        let named = |name: &str| match &config[name] {
            Value::Null => String::new(),
            other => as_text(other),
        };
        Some(Self {
            thread: named("thread_id"),
            namespace: named("checkpoint_ns"),
            id: id(config)?,
            parent: place("parent_config", 5, "parent_checkpoint").and_then(id),
            metadata: part("metadata", 3).cloned().unwrap_or_default(),
            state: values.clone().into(),
            at: part("created_at", 4).and_then(|time| time.as_str()?.parse().ok()),
            next: Some(next.filter_map(Value::as_str).map(String::from).collect()),
            ..Self::default()
        })
    }

    /// Whether some of its state is to be had only from the writes that led to it.
    pub fn is_partial(&self) -> bool {
        self.unreadable.is_some() || entries(&self.metadata[DELTAS]).next().is_some()
    }

    /// What made the checkpoint: `input`, `loop`, `update` or `fork`.
    pub fn source(&self) -> &str {
        self.metadata["source"].as_str().unwrap_or("loop")
    }

    /// The nodes that took `parent` to this checkpoint, by the best evidence that there is.
    pub fn nodes<'a>(&'a self, parent: Option<&'a Self>) -> Vec<&'a str> {
        let mut nodes = keys(&self.metadata["writes"]).collect_vec();
        let Some(parent) = parent.filter(|_| nodes.is_empty()) else {
            return nodes;
        };
        nodes.extend(parent.next.iter().flatten().map(String::as_str));
        if nodes.is_empty() {
            nodes.extend(parent.writes.iter().filter_map(Write::node));
        }
        if nodes.is_empty() {
            let moved = self.versions_seen.iter().filter(|(node, seen)| {
                (*node == "__start__" || !node.starts_with("__"))
                    && entries(seen).next().is_some()
                    && parent.versions_seen.get(*node) != Some(seen)
            });
            nodes.extend(moved.map(|(node, _)| node.as_str()).sorted());
        }
        nodes.into_iter().unique().collect()
    }

    /// The fields that those nodes wrote, where that is on record.
    pub fn written(&self, parent: Option<&Self>) -> Option<Vec<String>> {
        let updates = entries(&self.metadata["writes"]);
        let mut names = updates.flat_map(|(_, update)| keys(update)).collect_vec();
        for write in parent.iter().flat_map(|parent| parent.task_writes()) {
            match &write.value {
                Ok(root) if write.channel == "__root__" => names.extend(keys(root)),
                _ => names.push(&write.channel),
            }
        }
        let is_known = !names.is_empty();
        names.retain(|name| is_user_channel(name));
        is_known.then(|| names.into_iter().unique().map(String::from).collect())
    }

    /// The writes, without those of an `update_state` that was made at this checkpoint.
    pub fn task_writes(&self) -> impl Iterator<Item = &Write> {
        (self.writes.iter()).filter(|write| !write.task_path.starts_with("~__interrupt__"))
    }
}

impl Write {
    /// `kind` is the row's `type`.
    pub fn decode(task_path: String, channel: String, kind: &str, blob: &[u8]) -> Self {
        Self {
            task_path,
            channel,
            value: msgpack::value(kind, blob).map(clean),
        }
    }

    pub fn node(&self) -> Option<&str> {
        self.task_path.strip_prefix("~__pregel_pull, ")
    }
}

/// Whether a state is one value, or has a field that may say that another is a secret.
pub fn must_be_read_whole(has_channel: impl Fn(&str) -> bool) -> bool {
    has_channel("__root__") || (has_channel("name") && has_channel("value"))
}

pub fn is_user_channel(channel: &str) -> bool {
    !(channel.starts_with("__") || channel.starts_with("join:") || is_route(channel))
}

fn is_route(channel: &str) -> bool {
    channel.starts_with("branch:") || channel.starts_with("start:")
}

fn keys(value: &Value) -> impl Iterator<Item = &str> {
    entries(value).map(|(key, _)| key.as_str())
}

pub fn into_object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}
