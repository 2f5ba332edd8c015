//! A log of what `graph.stream` yields, in any of its modes.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::checkpoint::Checkpoint;
use crate::infer::decode::{Content, entries};
use crate::infer::layouts::Document;
use crate::infer::trace::{Cause, Frame, Trace};
use crate::run::{Standing, State};
use crate::text::preview;

const MODES: &str = "values updates checkpoints tasks debug messages custom";

/// How many of a file's first values show whether it is a graph's.
const SAMPLED: usize = 8;

pub enum Streamed {
    /// The traces of a group have the same fields.
    Traces(Vec<Vec<Trace>>),
    /// The files hold whole states, which have been taken out of any tuples of LangGraph's.
    States,
}

/// Reads what a graph has yielded or returned, if `documents` hold that.
pub fn streamed(documents: &mut [Document]) -> Streamed {
    let json = documents.iter().filter(|it| it.content.is_json());
    let sample = json
        .flat_map(|it| it.content.records())
        .take(SAMPLED)
        .collect_vec();
    let mut opening = sample
        .iter()
        .flat_map(|value| items_of(value))
        .collect_vec();
    StreamItem::recognise_bare_updates(&mut opening);
    let is_plain = |(item, value): (&StreamItem, &&Arc<Value>)| matches!(item, StreamItem::State(state) if state == &***value);
    let is_list_of_lists = opening
        .iter()
        .all(|item| matches!(item, StreamItem::State(Value::Array(_))));
    if is_list_of_lists || opening.iter().zip(&sample).all(is_plain) {
        return Streamed::States;
    }
    let are_runs = documents.len() > 1
        && documents
            .iter()
            .all(|it| it.name.round.is_none() && it.content.records().len() > 1);
    let mut groups = Vec::new();
    for files in documents.chunks_mut(if are_runs { 1 } else { usize::MAX }) {
        let mut found = traces_in(files);
        for trace in found.iter_mut().flatten().filter(|_| are_runs) {
            trace.nest_under(&files[0].run_name());
        }
        groups.extend(found);
    }
    if groups.is_empty() {
        Streamed::States
    } else {
        Streamed::Traces(groups)
    }
}

/// Where there are only states, there is no trace, and the documents are left with those states.
fn traces_in(documents: &mut [Document]) -> Vec<Vec<Trace>> {
    let (mut items, mut homes) = (Vec::new(), Vec::new());
    for (at, document) in documents.iter().enumerate() {
        items.extend(
            document
                .content
                .records()
                .iter()
                .flat_map(|value| items_of(value)),
        );
        homes.resize(items.len(), at);
    }
    StreamItem::recognise_bare_updates(&mut items);
    let mut checkpoints = Vec::new();
    for (item, home) in items.iter_mut().zip(&homes) {
        if let StreamItem::Checkpoint(checkpoint) = item {
            checkpoint.file = Some(documents[*home].file.clone());
            checkpoints.push(&**checkpoint);
        }
    }
    let threads = super::traces(checkpoints);
    if !threads.is_empty() {
        return threads;
    }
    if items
        .iter()
        .any(|item| matches!(item, StreamItem::Updates(_) | StreamItem::Input(_)))
    {
        let mut trace = apply_updates(items);
        for frame in &mut trace.frames {
            frame.file = documents.last().map(|last| last.file.clone());
        }
        return vec![vec![trace]];
    }
    let mut states = vec![Vec::new(); documents.len()];
    for (item, home) in items.into_iter().zip(homes) {
        if let StreamItem::State(state) = item {
            states[home].push(Arc::new(state));
        }
    }
    for (document, states) in documents.iter_mut().zip(states) {
        document.content = Arc::new(Content::Records(states));
    }
    Vec::new()
}

/// A list is its items, unless it is one of LangGraph's tuples.
fn items_of(value: &Value) -> Vec<StreamItem> {
    match StreamItem::of(value.clone()) {
        StreamItem::State(Value::Array(items)) => items.into_iter().map(StreamItem::of).collect(),
        item => vec![item],
    }
}

/// One value of a file, by the part that it plays in a stream.
#[derive(Clone, Debug)]
enum StreamItem {
    /// A whole state, or anything else that is not LangGraph's.
    State(Value),
    /// The updates that some nodes returned, by node.
    Updates(Map<String, Value>),
    /// The state that a task starts from.
    Input(Value),
    /// A node, and the error that it raised.
    Failure(String, String),
    Checkpoint(Box<Checkpoint>),
    /// Tokens, custom events and the inside of subgraphs.
    Other,
}

impl StreamItem {
    /// A bare update looks like any state, so that is left to [`Self::recognise_bare_updates`].
    pub fn of(mut value: Value) -> Self {
        if let Some(checkpoint) = Checkpoint::from_snapshot(&value) {
            return Self::Checkpoint(Box::new(checkpoint));
        }
        let is_mode = |mode: &Value| MODES.split(' ').any(|known| mode == known);
        let is_path =
            |ns: &Value| matches!(ns, Value::Array(ns) if ns.iter().all(Value::is_string));
        let has = |names: &[&str]| names.iter().all(|name| value.get(name).is_some());
        if has(&["type", "ns", "data"]) {
            let data = value["data"].take();
            return Self::in_mode(&value["ns"], &value["type"], data);
        } else if has(&["step", "type", "payload", "timestamp"]) {
            return Self::of(value["payload"].take());
        } else if has(&["id", "name", "input", "triggers"]) {
            return Self::Input(value["input"].take());
        } else if has(&["id", "name", "error", "result"]) {
            return Self::task_result(value);
        }
        match value.as_array_mut().map(Vec::as_mut_slice) {
            Some([mode, data]) if is_mode(mode) => Self::in_mode(&Value::Null, mode, data.take()),
            Some([ns, mode, data]) if is_mode(mode) => Self::in_mode(ns, mode, data.take()),
            Some([ns, data]) if is_path(ns) => Self::in_mode(ns, &Value::Null, data.take()),
            _ => Self::State(value),
        }
    }

    fn in_mode(namespace: &Value, mode: &Value, data: Value) -> Self {
        match (mode.as_str(), data) {
            _ if namespace.get(0).is_some() => Self::Other,
            (Some("messages" | "custom"), _) => Self::Other,
            (Some("updates"), Value::Object(updates)) => Self::Updates(updates),
            (_, data) => Self::of(data),
        }
    }

    fn task_result(mut task: Value) -> Self {
        let node = preview(&task["name"]);
        if !task["error"].is_null() {
            return Self::Failure(node, preview(&task["error"]));
        }
        // Older versions list the writes as pairs.
        let pair = |pair: &Value| Some((pair[0].as_str()?.to_owned(), pair[1].clone()));
        let update = match task["result"].take() {
            Value::Array(pairs) => pairs.iter().filter_map(pair).collect(),
            update => update,
        };
        Self::Updates(Map::from_iter([(node, update)]))
    }

    /// Takes `{"node": {...}}` for an update, if all the states look so and the names differ.
    pub fn recognise_bare_updates(items: &mut [Self]) {
        let states = items.iter().filter_map(|item| match item {
            Self::State(state) => state.as_object(),
            _ => None,
        });
        let is_update = |(node, update): (&String, &Value)| {
            update.is_object() || update.is_null() || node == "__interrupt__"
        };
        let names_differ = !states.clone().map(|state| state.keys().next()).all_equal();
        if names_differ && states.flatten().all(is_update) {
            for item in items {
                if let Self::State(Value::Object(updates)) = item {
                    *item = Self::Updates(std::mem::take(updates));
                }
            }
        }
    }
}

/// Works out the states that the updates lead to. A whole state that follows an update corrects it.
fn apply_updates(items: Vec<StreamItem>) -> Trace {
    let mut trace = Trace::default();
    let (mut is_estimate, mut has_states) = (false, false);
    for item in items {
        match (item, trace.frames.last_mut()) {
            (StreamItem::Updates(updates), _) => {
                trace.frames.extend(applied(&trace.last_state(), updates));
                is_estimate = true;
            }
            (StreamItem::State(state) | StreamItem::Input(state), Some(last)) if is_estimate => {
                last.state = state.into();
                (is_estimate, has_states) = (false, true);
            }
            (StreamItem::State(state), _) | (StreamItem::Input(state), None) => {
                trace.frames.push(Frame {
                    cause: Cause::Input,
                    ..Frame::of(state)
                });
            }
            (StreamItem::Failure(node, error), _) => {
                trace.standing = Standing::Failed(format!("{node} raised {error}"));
                trace.push_unreturned(node, Cause::Failure(error));
            }
            (StreamItem::Input(_) | StreamItem::Checkpoint(_) | StreamItem::Other, _) => {}
        }
    }
    if !has_states {
        let warning = "the log holds only updates, so the state is reconstructed without the input \
                       and the graph's reducers; add \"values\" to stream_mode for the whole of it";
        trace.warnings.push(warning.to_owned());
    }
    trace
}

fn applied(before: &State, mut updates: Map<String, Value>) -> Option<Frame> {
    updates.retain(|node, _| !node.starts_with("__"));
    let written = || updates.values().flat_map(entries);
    let fields = before.fields().chain(written());
    let state: Value = fields.map(|(name, value)| (name, value.clone())).collect();
    (!updates.is_empty()).then(|| Frame {
        node: Some(updates.keys().join(" + ")),
        writes: Some(written().map(|(name, _)| name.clone()).collect()),
        ..Frame::of(state)
    })
}
