//! Checkpoints as traces: one for each branch of each thread, and for each subgraph that loops.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::checkpoint::{Checkpoint, DELTAS, fields, fields_of, is_users};
use super::msgpack::Sealed;
use crate::infer::trace::{Branch, Cause, Frame, Trace};
use crate::run::{Standing, State};
use crate::sources::secrets::preview;

/// LangGraph's own metadata; the rest is from the user's config.
const BOOKKEEPING: [&str; 8] = [
    "source",
    "step",
    "parents",
    "writes",
    "thread_id",
    "checkpoint_id",
    "checkpoint_ns",
    DELTAS,
];

/// The traces of one graph in one thread go together, since they have the same fields.
pub fn traces<'a>(checkpoints: impl Iterator<Item = &'a Checkpoint>) -> Vec<Vec<Trace>> {
    let mut graphs: BTreeMap<(&str, &str), BTreeMap<&str, &Checkpoint>> = BTreeMap::new();
    for checkpoint in checkpoints {
        let graph = graphs.entry((&checkpoint.thread, &checkpoint.namespace));
        graph.or_default().insert(&checkpoint.id, checkpoint);
    }
    let mut graphs = Vec::from_iter(
        graphs
            .into_values()
            .map(|own| Vec::from_iter(own.into_values())),
    );
    graphs.sort_by_key(|graph| graph.first().map(|first| &first.id));

    let (subgraphs, roots): (Vec<_>, Vec<_>) = graphs
        .iter()
        .partition(|graph| graph.iter().any(|own| !own.namespace.is_empty()));
    let (mut inner, mut looping) = (HashMap::new(), Vec::new());
    for graph in subgraphs {
        let (first, mut family) = (graph[0], branches(graph, "", &HashMap::new()));
        let steps = family.iter().take(1).flat_map(|trace| &trace.frames);
        let nodes = Vec::from_iter(steps.filter_map(|frame| frame.node.as_deref()));
        let mut note = format!("ran the subgraph {}", nodes.join(" → "));
        if HashSet::<_>::from_iter(&nodes).len() < nodes.len() {
            let name = first.namespace.split(':').next().unwrap_or_default();
            let key = format!("{}/{name}-{}", first.thread, looping.len() + 1);
            note = format!("ran a subgraph that loops, which is the run {key}");
            family = branches(graph, &key, &HashMap::new());
            looping.push(family);
        }
        inner.extend(
            first.metadata["parents"][""]
                .as_str()
                .map(|caller| (caller, note)),
        );
    }
    let threads = roots
        .into_iter()
        .map(|graph| branches(graph, &graph[0].thread, &inner));
    threads.chain(looping).collect()
}

/// `graph` is in order of time. The oldest child of a checkpoint goes on with its branch, and each
/// later one starts a fork. `inner` has a note for each checkpoint that a subgraph was called from.
fn branches(graph: &[&Checkpoint], key: &str, inner: &HashMap<&str, String>) -> Vec<Trace> {
    let mut traces: Vec<(Trace, &Checkpoint)> = Vec::new();
    // For each checkpoint, its trace and how many frames that had with it.
    let mut places: HashMap<&str, (&Checkpoint, usize, usize)> = HashMap::new();
    for &checkpoint in graph {
        let parent = checkpoint
            .parent
            .as_deref()
            .and_then(|id| places.get(id))
            .copied();
        let at = match parent {
            Some((parent, at, _)) if traces[at].1.id == parent.id => at,
            Some((_, at, length)) => {
                let trace = &traces[at].0;
                let fork = Trace {
                    key: format!("{key}/fork-{}", traces.len()),
                    frames: trace.frames[..length].to_vec(),
                    branch: Some(Branch {
                        parent: trace.key.clone(),
                        at: length,
                    }),
                    ..Trace::default()
                };
                traces.push((fork, checkpoint));
                traces.len() - 1
            }
            None if traces.is_empty() => {
                traces.push((
                    Trace {
                        key: key.to_owned(),
                        ..Trace::default()
                    },
                    checkpoint,
                ));
                0
            }
            // The checkpoints between were not kept.
            None => traces.len() - 1,
        };
        let (trace, head) = &mut traces[at];
        let parent = parent.map(|(parent, ..)| parent);
        if let Some(mut frame) = frame(checkpoint, parent) {
            frame.note = parent
                .and_then(|own| inner.get(&*own.id))
                .cloned()
                .unwrap_or_default();
            reconstruct(&mut frame, checkpoint, parent, trace);
            trace.frames.push(frame);
        }
        *head = checkpoint;
        places.insert(&checkpoint.id, (checkpoint, at, trace.frames.len()));
    }
    traces
        .into_iter()
        .map(|(trace, head)| conclude(trace, head))
        .collect()
}

/// The row that only holds the input, and the copy that a replay starts from, are no steps.
fn frame(checkpoint: &Checkpoint, parent: Option<&Checkpoint>) -> Option<Frame> {
    let node = Some(checkpoint.nodes(parent).join(" + ")).filter(|name| !name.is_empty());
    let (cause, node, writes) = match checkpoint.source() {
        "input" | "fork" => return None,
        "update" => (Cause::Edit, Some("update_state".to_owned()), None),
        _ if parent.is_some_and(|parent| parent.source() == "input") => (Cause::Input, None, None),
        _ => (Cause::Step, node, checkpoint.written(parent)),
    };
    let (state, at, file) = (
        checkpoint.state.clone(),
        checkpoint.at,
        checkpoint.file.clone(),
    );
    Some(Frame {
        state,
        cause,
        node,
        writes,
        at,
        file,
        ..Frame::default()
    })
}

/// Works out from the writes what the checkpoint itself does not give.
fn reconstruct(
    frame: &mut Frame,
    checkpoint: &Checkpoint,
    parent: Option<&Checkpoint>,
    trace: &mut Trace,
) {
    let before = trace
        .frames
        .last()
        .map(|frame| frame.state.clone())
        .unwrap_or_default();
    let writes = || parent.into_iter().flat_map(Checkpoint::task_writes);
    let copy = |state: &State| fields(state.without(|_| false));
    let mut state = None;
    let mut warnings = Vec::new();
    if let Some(sealed) = checkpoint.sealed {
        let fields = state.insert(copy(&before));
        for write in writes().filter(|write| is_users(&write.channel)) {
            let value = write
                .value
                .clone()
                .unwrap_or_else(|why| format!("‹{why}›").into());
            fields.insert(write.channel.clone(), value);
        }
        let never = if sealed == Sealed::Pickled {
            ", and a pickle is never loaded"
        } else {
            ""
        };
        warnings.push(format!(
            "some checkpoints are {sealed}{never}; their state is reconstructed from what the \
             nodes wrote, without the graph's reducers"
        ));
    }
    for (channel, _) in fields_of(&checkpoint.metadata[DELTAS]) {
        let fields = state.get_or_insert_with(|| copy(&frame.state));
        let own = writes().filter(|write| write.channel == *channel);
        let mut items = before[channel].as_array().cloned().unwrap_or_default();
        for value in own.filter_map(|write| write.value.as_ref().ok()) {
            let replacement = value.get("__overwrite__").inspect(|_| items.clear());
            match replacement.unwrap_or(value) {
                Value::Array(more) => items.extend(more.iter().cloned()),
                one => items.push(one.clone()),
            }
        }
        fields.entry(channel).or_insert(Value::Array(items));
        warnings.push(format!(
            "`{channel}` is a DeltaChannel, reconstructed by appending its writes; another \
             reducer would give another value"
        ));
    }
    if let Some(fields) = state {
        frame.state = Value::Object(fields).into();
    }
    warnings.retain(|warning| !trace.warnings.contains(warning));
    trace.warnings.extend(warnings);
}

/// Says how the branch stands, from the tasks that started at its last checkpoint.
fn conclude(mut trace: Trace, head: &Checkpoint) -> Trace {
    let special = |channel: &str| {
        let write = head.writes.iter().find(|write| write.channel == channel)?;
        let value = write
            .value
            .clone()
            .unwrap_or_else(|why| why.to_string().into());
        Some((
            write.node(),
            preview(channel, value.pointer("/0/value").unwrap_or(&value)),
        ))
    };
    let next = indexmap::IndexSet::<_>::from_iter(head.next.iter().flatten().map(String::as_str));
    let next = Vec::from_iter(next).join(" + ");
    let name = |node: Option<&str>| node.unwrap_or(&next).to_owned();
    let (standing, unreturned) = match (special("__error__"), special("__interrupt__")) {
        (Some((node, error)), _) => (
            Standing::Failed(format!("{} raised {error}", name(node))),
            Some((name(node), Cause::Failure(error))),
        ),
        (None, Some((node, question))) => (
            Standing::Waiting(format!("{} waits for an answer to {question}", name(node))),
            Some((name(node), Cause::Pending)),
        ),
        _ if head.next.is_none() => (Standing::Unknown, None),
        _ if next.is_empty() => (Standing::Ended, None),
        _ => (Standing::Before(next.clone()), None),
    };
    trace.standing = standing;
    if let Some(((node, cause), last)) = unreturned.zip(trace.frames.last()) {
        let state = last.state.clone();
        trace.frames.push(Frame {
            state,
            cause,
            node: Some(node),
            ..Frame::default()
        });
    }
    let step = head.metadata["step"].as_i64().unwrap_or_default();
    if trace.frames.len() == 1 && step > 0 && head.parent.is_none() {
        trace.warnings.push(
            "only the last checkpoint was saved, as with durability=\"exit\"; leave that out to \
             see every round"
                .to_owned(),
        );
    }
    let config = fields_of(&head.metadata).filter(|(key, _)| !BOOKKEEPING.contains(&key.as_str()));
    let config =
        Vec::from_iter(config.map(|(key, value)| format!("{key} = {}", preview(key, value))));
    trace.details = vec![
        ("thread".into(), head.thread.clone()),
        ("metadata".into(), config.join(", ")),
    ];
    trace
}
