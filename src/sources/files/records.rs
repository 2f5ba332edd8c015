//! Takes the values of some files out of whatever they were wrapped in, and lines them up.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::Name;
use crate::infer::Mapping;
use crate::infer::fields::{OUTER, is_counter, spelling};
use crate::infer::trace::{FileFacts, Frame, Trace};
use crate::run::FieldRole;
use crate::sources::langgraph::{self, Item};

/// Where a wrapper keeps the state.
const STATE: [&str; 5] = ["state", "values", "snapshot", "状态", "graphstate"];
const NODE: [&str; 7] = [
    "node", "nodename", "step", "stepname", "stage", "phase", "节点",
];
const EVENT: [&str; 4] = ["eventtype", "event", "type", "kind"];
const TIME: [&str; 5] = ["timestamp", "time", "ts", "createdat", "时间"];
/// Lists that hold rounds even where those are not numbered.
const ROUNDS: [&str; 5] = ["rounds", "iterations", "attempts", "trials", "轮次"];

/// `files` are in order.
pub fn traces<'a>(
    files: impl IntoIterator<Item = (Arc<FileFacts>, &'a [Value])>,
    mapping: &Mapping,
) -> Vec<Vec<Trace>> {
    let (mut sources, mut items) = (Vec::new(), Vec::new());
    for (file, values) in files {
        for item in values.iter().flat_map(items_of) {
            sources.push(file.clone());
            items.push(item);
        }
    }
    Item::or_updates(&mut items);

    let checkpoints = items
        .iter_mut()
        .zip(&sources)
        .filter_map(|(item, file)| match item {
            Item::Checkpoint(checkpoint) => {
                checkpoint.file = Some(Arc::clone(file));
                Some(&**checkpoint)
            }
            _ => None,
        });
    let threads = langgraph::traces(checkpoints);
    if !threads.is_empty() {
        return threads;
    } else if items
        .iter()
        .any(|item| matches!(item, Item::Updates(_) | Item::Input(_)))
    {
        let mut trace = langgraph::fold(items.into_iter());
        trace
            .frames
            .iter_mut()
            .for_each(|frame| frame.file = sources.last().cloned());
        return vec![vec![trace]];
    }
    let records = items
        .into_iter()
        .zip(&sources)
        .filter_map(|(item, file)| match item {
            Item::State(Value::Object(record)) => Some((unwrapped(record), file)),
            _ => None,
        });
    let records = records.flat_map(|(record, file)| {
        let rounds = if file.round.is_some() {
            vec![record]
        } else {
            rounds_in(record, mapping)
        };
        rounds.into_iter().map(move |state| (state, file))
    });
    let trace = trace(records.collect());
    Vec::from_iter((!trace.frames.is_empty()).then(|| vec![trace]))
}

/// A list is its items, unless it is one of LangGraph's tuples.
fn items_of(value: &Value) -> Vec<Item> {
    match Item::of(value.clone()) {
        Item::State(Value::Array(items)) => items.into_iter().map(Item::of).collect(),
        item => vec![item],
    }
}

/// What the wrapper says beside the state is kept, unless the state has a field of that name.
fn unwrapped(mut record: Map<String, Value>) -> Map<String, Value> {
    let key = record
        .iter()
        .find(|(key, value)| STATE.contains(&&*spelling(key)) && value.is_object());
    let key = key.map(|(key, _)| key.clone());
    let Some(Value::Object(mut state)) = key.and_then(|key| record.shift_remove(&key)) else {
        return record;
    };
    for (key, value) in record {
        state.entry(key).or_insert(value);
    }
    state
}

/// A map such as `{"round_1": {…}, "round_2": {…}}`, as a list of numbered rounds.
fn keyed_rounds(fields: &Map<String, Value>) -> Option<Vec<Value>> {
    let round = |(key, state): (&String, &Value)| {
        let number = key.parse().ok().or(Name::of(key.as_ref()).round)?;
        let mut state = state.as_object()?.clone();
        state.entry("round").or_insert(number.into());
        Some(Value::Object(state))
    };
    fields
        .iter()
        .map(round)
        .collect::<Option<Vec<_>>>()
        .filter(|rounds| !rounds.is_empty())
}

/// The items of a list of rounds in `record`, the last with the rest of it; or just `record`.
fn rounds_in(mut record: Map<String, Value>, mapping: &Mapping) -> Vec<Map<String, Value>> {
    let (keyed, rest): (Map<_, _>, Map<_, _>) = record
        .clone()
        .into_iter()
        .partition(|(key, own)| own.is_object() && Name::of(key.as_ref()).round.is_some());
    if let Some(rounds) = keyed_rounds(&record).or(keyed_rounds(&keyed).filter(|own| own.len() > 1))
    {
        record = if rounds.len() == record.len() {
            Map::new()
        } else {
            rest
        };
        record.insert("rounds".to_owned(), rounds.into());
    }
    for (_, own) in record
        .iter_mut()
        .filter(|(key, _)| ROUNDS.contains(&&*spelling(key)))
    {
        own.as_object()
            .and_then(keyed_rounds)
            .into_iter()
            .for_each(|rounds| *own = rounds.into());
    }
    let has_counter = |fields: &Map<String, Value>| {
        fields
            .iter()
            .any(|(key, value)| is_counter(key) && value.is_number())
    };
    let named = mapping.first_key(FieldRole::Round);
    let holds_rounds = |(key, list): &(&String, &Value)| {
        let Some(first) = list.get(0).and_then(Value::as_object) else {
            return false;
        };
        let is_likely = has_counter(first) || ROUNDS.contains(&&*spelling(key));
        named == Some(key.as_str()) || (is_likely && !has_counter(&record))
    };
    let key = record.iter().find(holds_rounds).map(|(key, _)| key.clone());
    let Some(Value::Array(rounds)) = key.and_then(|key| record.shift_remove(&key)) else {
        return vec![record];
    };
    let states = rounds.iter().filter_map(Value::as_object).cloned();
    let mut states = Vec::from_iter(states.map(unwrapped));
    if let Some(last) = states.last_mut().filter(|_| !record.is_empty()) {
        last.insert(OUTER.to_owned(), Value::Object(record));
    }
    states
}

fn trace(records: Vec<(Map<String, Value>, &Arc<FileFacts>)>) -> Trace {
    let kinds = Vec::from_iter(records.iter().map(|(record, _)| text_at(record, &EVENT)));
    let is_events = kinds.iter().all(Option::is_some) && HashSet::<_>::from_iter(&kinds).len() > 1;
    let frames = records
        .into_iter()
        .zip(kinds)
        .map(|((record, file), kind)| Frame {
            node: text_at(&record, &NODE).or(kind.filter(|_| is_events)),
            at: text_at(&record, &TIME).and_then(|time| parse_time(&time)),
            file: Some(file.clone()),
            ..Frame::of(Value::Object(record))
        });
    Trace {
        frames: frames.collect(),
        is_events,
        ..Trace::default()
    }
}

fn text_at(record: &Map<String, Value>, names: &[&str]) -> Option<String> {
    let named = |name: &&str| {
        record
            .iter()
            .find(|(key, value)| value.is_string() && spelling(key) == *name)
    };
    names.iter().find_map(named)?.1.as_str().map(String::from)
}

/// Only the time between two matters, so one without a zone may be taken as UTC.
fn parse_time(text: &str) -> Option<jiff::Timestamp> {
    text.parse().or_else(|_| format!("{text}Z").parse()).ok()
}
