//! Checkpoints as traces: one for each branch of each thread, and for each subgraph that loops.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde_json::Value;

use super::checkpoint::{Checkpoint, DELTAS, into_object, is_user_channel};
use super::msgpack::Unreadable;
use crate::infer::decode::entries;
use crate::infer::trace::{Branch, Cause, Frame, Trace};
use crate::run::{Standing, State};
use crate::sources::secrets::preview;

/// The metadata that LangGraph writes, besides [`DELTAS`]. The rest is from the user's config.
const BOOKKEEPING: &str = "source step parents writes thread_id checkpoint_id checkpoint_ns";

/// The traces of one graph in one thread go together, since they have the same fields.
pub fn traces<'a>(checkpoints: impl IntoIterator<Item = &'a Checkpoint>) -> Vec<Vec<Trace>> {
    let mut graphs: BTreeMap<(&str, &str), BTreeMap<&str, &Checkpoint>> = BTreeMap::new();
    for checkpoint in checkpoints {
        let graph = graphs.entry((&checkpoint.thread, &checkpoint.namespace));
        graph.or_default().insert(&checkpoint.id, checkpoint);
    }
    let (roots, subgraphs): (Vec<_>, Vec<_>) = (graphs.into_values())
        .map(|by_id| by_id.into_values().collect_vec())
        .sorted_by_key(|graph| &graph[0].id)
        .partition(|graph| graph[0].namespace.is_empty());

    let (mut notes, mut looping) = (HashMap::new(), Vec::new());
    for graph in subgraphs {
        let first = graph[0];
        let frames = branches(&graph, "", &HashMap::new()).swap_remove(0).frames;
        let mut nodes = frames.iter().filter_map(|frame| frame.node.as_deref());
        let note = if nodes.clone().all_unique() {
            format!("ran the subgraph {}", nodes.join(" → "))
        } else {
            let name = first.namespace.split(':').next().unwrap_or_default();
            let key = format!("{}/{name}-{}", first.thread, looping.len() + 1);
            looping.push(branches(&graph, &key, &HashMap::new()));
            format!("ran a subgraph that loops, which is the run {key}")
        };
        if let Some(caller) = first.metadata["parents"][""].as_str() {
            notes.insert(caller, note);
        }
    }
    let threads = (roots.iter()).map(|graph| branches(graph, &graph[0].thread, &notes));
    threads.chain(looping).collect()
}

/// The oldest child of a checkpoint goes on with its branch, and each later one starts a fork.
///
/// `graph` is in order of time, and not empty. `notes` has one for each checkpoint that a subgraph
/// was called from.
fn branches(graph: &[&Checkpoint], key: &str, notes: &HashMap<&str, String>) -> Vec<Trace> {
    // Each trace, with its latest checkpoint.
    let mut traces = vec![(Trace::new(key, Vec::new()), graph[0])];
    // For each checkpoint, the index of its trace and how many frames that had with it.
    let mut places: HashMap<&str, (&Checkpoint, usize, usize)> = HashMap::new();
    for &checkpoint in graph {
        let place = (checkpoint.parent.as_deref()).and_then(|id| places.get(id).copied());
        let index = match place {
            Some((parent, index, _)) if traces[index].1.id == parent.id => index,
            Some((_, index, at)) => {
                let trace = &traces[index].0;
                let key = format!("{key}/fork-{}", traces.len());
                let mut fork = Trace::new(&key, trace.frames[..at].to_vec());
                let parent = trace.key.clone();
                fork.branch = Some(Branch { parent, at });
                traces.push((fork, checkpoint));
                traces.len() - 1
            }
            // It is the first, or the checkpoints before it were not kept.
            None => traces.len() - 1,
        };
        let (trace, head) = &mut traces[index];
        let parent = place.map(|(parent, ..)| parent);
        if let Some(mut frame) = frame(checkpoint, parent) {
            let note = parent.and_then(|parent| notes.get(&*parent.id));
            frame.note = note.cloned().unwrap_or_default();
            frame.state = reconstruct(checkpoint, parent, trace).unwrap_or(frame.state);
            trace.frames.push(frame);
        }
        *head = checkpoint;
        places.insert(&checkpoint.id, (checkpoint, index, trace.frames.len()));
    }
    let concluded = |(trace, head)| conclude(trace, head);
    traces.into_iter().map(concluded).collect()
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
    Some(Frame {
        cause,
        node,
        writes,
        at: checkpoint.at,
        file: checkpoint.file.clone(),
        ..Frame::of(checkpoint.state.clone())
    })
}

/// Works out the state from the writes, with a warning, where the checkpoint does not give it all.
fn reconstruct(
    checkpoint: &Checkpoint,
    parent: Option<&Checkpoint>,
    trace: &mut Trace,
) -> Option<State> {
    let before = trace.last_state();
    let writes = || parent.into_iter().flat_map(Checkpoint::task_writes);
    let copy = |state: &State| into_object(state.without(|_| false));
    let mut state = None;
    let mut warnings = Vec::new();
    if let Some(why) = checkpoint.unreadable {
        let fields = state.insert(copy(&before));
        for write in writes().filter(|write| is_user_channel(&write.channel)) {
            let value = (write.value.clone()).unwrap_or_else(|why| format!("‹{why}›").into());
            fields.insert(write.channel.clone(), value);
        }
        let never = match why {
            Unreadable::Pickled => ", and a pickle is never loaded",
            _ => "",
        };
        warnings.push(format!(
            "some checkpoints are {why}{never}; their state is reconstructed from what the nodes \
             wrote, without the graph's reducers"
        ));
    }
    let left_out = checkpoint.unreadable_channels.iter();
    for (channel, why) in left_out.filter(|(channel, _)| is_user_channel(channel)) {
        warnings.push(format!(
            "`{channel}` is {why}, and is left out of the state"
        ));
    }
    for (channel, _) in entries(&checkpoint.metadata[DELTAS]) {
        let fields = state.get_or_insert_with(|| copy(&checkpoint.state));
        let deltas = writes().filter(|write| write.channel == *channel);
        let mut items = before[channel].as_array().cloned().unwrap_or_default();
        for value in deltas.flat_map(|write| &write.value) {
            let replacement = value.get("__overwrite__").inspect(|_| items.clear());
            match replacement.unwrap_or(value) {
                Value::Array(more) => items.extend_from_slice(more),
                one => items.push(one.clone()),
            }
        }
        fields.entry(channel).or_insert(Value::Array(items));
        warnings.push(format!(
            "`{channel}` is a DeltaChannel, reconstructed by appending its writes; another \
             reducer would give another value"
        ));
    }
    warnings.retain(|warning| !trace.warnings.contains(warning));
    trace.warnings.extend(warnings);
    Some(Value::Object(state?).into())
}

/// Says how the branch stands, from the tasks that started at its last checkpoint.
fn conclude(mut trace: Trace, head: &Checkpoint) -> Trace {
    let next = head.next.iter().flatten().unique().join(" + ");
    let node_and_text = |channel: &str| {
        let write = head.writes.iter().find(|write| write.channel == channel)?;
        let value = (write.value.clone()).unwrap_or_else(|why| why.to_string().into());
        let text = preview(channel, value.pointer("/0/value").unwrap_or(&value));
        Some((write.node().unwrap_or(&next).to_owned(), text))
    };
    let mut unreturned = None;
    if let Some((node, error)) = node_and_text("__error__") {
        trace.standing = Standing::Failed(format!("{node} raised {error}"));
        unreturned = Some((node, Cause::Failure(error)));
    } else if let Some((node, question)) = node_and_text("__interrupt__") {
        trace.standing = Standing::Waiting(format!("{node} waits for an answer to {question}"));
        unreturned = Some((node, Cause::Pending));
    } else {
        trace.standing = match head.next {
            None => Standing::Unknown,
            Some(_) if next.is_empty() => Standing::Ended,
            Some(_) => Standing::Before(next),
        };
    }
    if let Some((node, cause)) = unreturned.filter(|_| !trace.frames.is_empty()) {
        trace.push_unreturned(node, cause);
    }
    let step = head.metadata["step"].as_i64().unwrap_or_default();
    if trace.frames.len() == 1 && step > 0 && head.parent.is_none() {
        let warning = "only the last checkpoint was saved, as with durability=\"exit\"; leave \
                       that out to see every round";
        trace.warnings.push(warning.to_owned());
    }
    let config = entries(&head.metadata)
        .filter(|(key, _)| *key != DELTAS && !BOOKKEEPING.split(' ').contains(key.as_str()))
        .map(|(key, value)| format!("{key} = {}", preview(key, value)))
        .join(", ");
    trace.details.push(("thread".into(), head.thread.clone()));
    trace.details.push(("metadata".into(), config));
    trace
}
