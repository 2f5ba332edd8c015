//! A log of what `graph.stream` yields, in any of its modes.

use serde_json::{Map, Value};

use super::Checkpoint;
use super::checkpoint::fields_of;
use crate::infer::trace::{Cause, Frame, Trace};
use crate::run::State;
use crate::text::preview;

const MODES: [&str; 7] = [
    "values",
    "updates",
    "checkpoints",
    "tasks",
    "debug",
    "messages",
    "custom",
];

/// What one value of a file turns out to be.
#[derive(Clone, Debug)]
pub enum Item {
    /// A whole state, or anything else that is not LangGraph's.
    State(Value),
    /// What some nodes returned.
    Updates(Map<String, Value>),
    /// The state that a task starts from.
    Input(Value),
    Failure {
        node: String,
        error: String,
    },
    Checkpoint(Box<Checkpoint>),
    /// Tokens, custom events and the inside of subgraphs.
    Other,
}

impl Item {
    /// A bare update looks like any state, so that is left to [`Self::or_updates`].
    pub fn of(mut value: Value) -> Self {
        if let Some(checkpoint) = Checkpoint::from_snapshot(&value) {
            return Self::Checkpoint(Box::new(checkpoint));
        }
        let is_mode = |mode: &Value| MODES.iter().any(|known| mode == known);
        let is_namespace = |ns: &Value| {
            ns.as_array()
                .is_some_and(|ns| ns.iter().all(Value::is_string))
        };
        match &mut value {
            Value::Array(tuple) => match &mut tuple[..] {
                [mode, data] if is_mode(mode) => return Self::in_mode(&Value::Null, mode, data),
                [ns, mode, data] if is_mode(mode) => return Self::in_mode(ns, mode, data),
                [ns, data] if is_namespace(ns) => return Self::in_mode(ns, &Value::Null, data),
                _ => {}
            },
            Value::Object(fields) => {
                let has = |names: &[&str]| names.iter().all(|name| fields.contains_key(*name));
                let field = |name: &str| fields.get(name).cloned().unwrap_or_default();
                if has(&["type", "ns", "data"]) {
                    return Self::in_mode(&field("ns"), &field("type"), &mut value["data"]);
                } else if has(&["step", "type", "payload", "timestamp"]) {
                    return Self::of(value["payload"].take());
                } else if has(&["id", "name", "input", "triggers"]) {
                    return Self::Input(value["input"].take());
                } else if has(&["id", "name", "error", "result"]) {
                    return Self::result(preview(&field("name")), &field("error"), field("result"));
                }
            }
            _ => {}
        }
        Self::State(value)
    }

    fn in_mode(namespace: &Value, mode: &Value, data: &mut Value) -> Self {
        match (mode.as_str(), data.take()) {
            _ if namespace.get(0).is_some() => Self::Other,
            (Some("messages" | "custom"), _) => Self::Other,
            (Some("updates"), Value::Object(updates)) => Self::Updates(updates),
            (_, data) => Self::of(data),
        }
    }

    fn result(node: String, error: &Value, result: Value) -> Self {
        // Older versions list the writes as pairs.
        let pair = |pair: &Value| Some((pair[0].as_str()?.to_owned(), pair[1].clone()));
        let update = match result {
            _ if !error.is_null() => {
                return Self::Failure {
                    node,
                    error: preview(error),
                };
            }
            Value::Array(pairs) => Value::Object(pairs.iter().filter_map(pair).collect()),
            update => update,
        };
        Self::Updates(Map::from_iter([(node, update)]))
    }

    /// Takes `{"node": {...}}` for an update, if all the states of a log look so and
    /// the names differ.
    pub fn or_updates(items: &mut [Self]) {
        let states = || {
            items.iter().filter_map(|item| match item {
                Self::State(state) => state
                    .as_object()
                    .map(|fields| Vec::from_iter(fields.iter())),
                _ => None,
            })
        };
        let is_update = |(node, update): &(&String, &Value)| {
            update.is_object() || update.is_null() || *node == "__interrupt__"
        };
        let names = std::collections::HashSet::<_>::from_iter(
            states().map(|fields| fields.first().map(|(name, _)| *name)),
        );
        if names.len() > 1 && states().flatten().all(|field| is_update(&field)) {
            for item in items {
                if let Self::State(Value::Object(updates)) = item {
                    *item = Self::Updates(std::mem::take(updates));
                }
            }
        }
    }
}

/// The states that the updates lead to. A whole state that follows an update corrects it.
pub fn fold(items: impl Iterator<Item = Item>) -> Trace {
    let mut trace = Trace::default();
    let (mut is_estimate, mut has_states) = (false, false);
    for item in items {
        let before = trace
            .frames
            .last()
            .map(|frame| frame.state.clone())
            .unwrap_or_default();
        match (item, trace.frames.last_mut()) {
            (Item::Updates(updates), _) => {
                trace.frames.extend(applied(&before, updates));
                is_estimate = true;
            }
            (Item::State(state) | Item::Input(state), Some(last)) if is_estimate => {
                (last.state, is_estimate, has_states) = (state.into(), false, true);
            }
            (Item::State(state), _) | (Item::Input(state), None) => {
                trace.frames.push(Frame {
                    cause: Cause::Input,
                    ..Frame::of(state)
                });
            }
            (Item::Failure { node, error }, _) => {
                trace.standing = crate::run::Standing::Failed(format!("{node} raised {error}"));
                let (cause, node) = (Cause::Failure(error), Some(node));
                trace.frames.push(Frame {
                    state: before,
                    cause,
                    node,
                    ..Frame::default()
                });
            }
            (Item::Input(_) | Item::Checkpoint(_) | Item::Other, _) => {}
        }
    }
    if !has_states {
        trace.warnings.push(
            "the log holds only updates, so the state is reconstructed without the input and the \
             graph's reducers; add \"values\" to stream_mode for the whole of it"
                .to_owned(),
        );
    }
    trace
}

fn applied(before: &State, mut updates: Map<String, Value>) -> Option<Frame> {
    updates.retain(|node, _| !node.starts_with("__"));
    let node = Vec::from_iter(updates.keys().map(String::as_str)).join(" + ");
    let written = || updates.values().flat_map(fields_of);
    let fields = before.fields().chain(written());
    let state = fields
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    (!updates.is_empty()).then(|| Frame {
        node: Some(node),
        writes: Some(written().map(|(name, _)| name.clone()).collect()),
        ..Frame::of(Value::Object(state))
    })
}
