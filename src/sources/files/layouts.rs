//! The ways in which files lay out their states: in wrappers, lists of rounds or event logs.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::Name;
use crate::infer::Mapping;
use crate::infer::fields::OUTER;
use crate::infer::fields::vocabulary::{is_counter, is_one_of, spelling};
use crate::infer::trace::{FileFacts, Frame, Trace};
use crate::run::FieldRole;
use crate::sources::langgraph::{self, StreamItem};

/// The fields in which a wrapper keeps the state.
const STATE: &str = "state values snapshot 状态 graphstate";
const NODE: &str = "node nodename step stepname stage phase 节点";
const EVENT: &str = "eventtype event type kind";
const TIME: &str = "timestamp time ts createdat 时间";
/// Lists that hold rounds even where those are not numbered.
const ROUNDS: &str = "rounds iterations attempts trials 轮次";

type Object = Map<String, Value>;

/// Lines up the values of `files`, which are in order. The traces of a group have the same fields.
pub fn traces<'a>(
    files: impl IntoIterator<Item = (Arc<FileFacts>, &'a [Value])>,
    mapping: &Mapping,
) -> Vec<Vec<Trace>> {
    let (mut items, mut item_files) = (Vec::new(), Vec::new());
    for (file, values) in files {
        items.extend(values.iter().flat_map(items_of));
        item_files.resize(items.len(), file);
    }
    StreamItem::recognise_bare_updates(&mut items);

    let mut checkpoints = Vec::new();
    for (item, file) in items.iter_mut().zip(&item_files) {
        if let StreamItem::Checkpoint(checkpoint) = item {
            checkpoint.file = Some(file.clone());
            checkpoints.push(&**checkpoint);
        }
    }
    let threads = langgraph::traces(checkpoints);
    if !threads.is_empty() {
        return threads;
    }
    let is_step = |item: &_| matches!(item, StreamItem::Updates(_) | StreamItem::Input(_));
    if items.iter().any(is_step) {
        let mut trace = langgraph::apply_updates(items);
        for frame in &mut trace.frames {
            frame.file = item_files.last().cloned();
        }
        return vec![vec![trace]];
    }
    let mut states = Vec::new();
    for (item, file) in items.into_iter().zip(&item_files) {
        if let StreamItem::State(Value::Object(record)) = item {
            let rounds = match file.round {
                Some(_) => vec![unwrapped(record)],
                None => rounds_in(unwrapped(record), mapping),
            };
            states.extend(rounds.into_iter().map(|state| (state, file)));
        }
    }
    Vec::from_iter((!states.is_empty()).then(|| vec![trace_of(states)]))
}

/// A list is its items, unless it is one of LangGraph's tuples.
fn items_of(value: &Value) -> Vec<StreamItem> {
    match StreamItem::of(value.clone()) {
        StreamItem::State(Value::Array(items)) => items.into_iter().map(StreamItem::of).collect(),
        item => vec![item],
    }
}

/// Takes the state out of its wrapper, with those fields of the wrapper that the state lacks.
fn unwrapped(mut record: Object) -> Object {
    let is_state = |(key, value): &(&String, &Value)| value.is_object() && is_one_of(key, STATE);
    let key = record.iter().find(is_state).map(|(key, _)| key.clone());
    let Some(Value::Object(mut state)) = key.and_then(|key| record.shift_remove(&key)) else {
        return record;
    };
    for (key, value) in record {
        state.entry(key).or_insert(value);
    }
    state
}

/// Turns a map such as `{"round_1": {…}, "round_2": {…}}` into a list of numbered rounds.
fn keyed_rounds<'a>(map: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Option<Vec<Value>> {
    let mut rounds = Vec::new();
    for (key, state) in map {
        let number = key.parse().ok().or(Name::of(key.as_ref()).round)?;
        let mut state = state.as_object()?.clone();
        state.entry("round").or_insert(number.into());
        rounds.push(state.into());
    }
    (!rounds.is_empty()).then_some(rounds)
}

/// Makes a list of the rounds that `record` keeps under a key each, at its top or one level down.
fn list_keyed_rounds(record: &mut Object) {
    let is_round =
        |key: &str, value: &Value| value.is_object() && Name::of(key.as_ref()).round.is_some();
    let among_others = record.iter().filter(|(key, value)| is_round(key, value));
    if let Some(rounds) = keyed_rounds(&*record) {
        *record = Object::from_iter([("rounds".to_owned(), rounds.into())]);
    } else if let Some(rounds) = keyed_rounds(among_others).filter(|rounds| rounds.len() > 1) {
        record.retain(|key, value| !is_round(key, value));
        record.insert("rounds".to_owned(), rounds.into());
    }
    for (_, value) in record.iter_mut().filter(|(key, _)| is_one_of(key, ROUNDS)) {
        if let Some(rounds) = value.as_object().and_then(keyed_rounds) {
            *value = rounds.into();
        }
    }
}

/// The items of a list of rounds in `record`, the last with the rest of it; or just `record`.
fn rounds_in(mut record: Object, mapping: &Mapping) -> Vec<Object> {
    list_keyed_rounds(&mut record);
    let has_counter =
        |state: &Object| (state.iter()).any(|(key, value)| value.is_number() && is_counter(key));
    let mapped = mapping.first_key(FieldRole::Round);
    let key = record.iter().find_map(|(key, list)| {
        let is_likely = has_counter(list.get(0)?.as_object()?) || is_one_of(key, ROUNDS);
        (mapped == Some(key) || (is_likely && !has_counter(&record))).then(|| key.clone())
    });
    let Some(Value::Array(rounds)) = key.and_then(|key| record.shift_remove(&key)) else {
        return vec![record];
    };
    let states = rounds.iter().filter_map(Value::as_object).cloned();
    let mut states = states.map(unwrapped).collect_vec();
    if let Some(last) = states.last_mut().filter(|_| !record.is_empty()) {
        last.insert(OUTER.to_owned(), Value::Object(record));
    }
    states
}

/// The states are events if each says what kind it is, and the kinds differ.
fn trace_of(states: Vec<(Object, &Arc<FileFacts>)>) -> Trace {
    let kinds = Vec::from_iter(states.iter().map(|(state, _)| text_at(state, EVENT)));
    let is_events = kinds.iter().all(Option::is_some) && !kinds.iter().all_equal();
    let frames = std::iter::zip(states, kinds).map(|((state, file), kind)| Frame {
        node: text_at(&state, NODE).or(kind.filter(|_| is_events)),
        at: text_at(&state, TIME).and_then(|time| parse_time(&time)),
        file: Some(file.clone()),
        ..Frame::of(Value::Object(state))
    });
    Trace {
        is_events,
        ..Trace::new("", frames.collect())
    }
}

fn text_at(state: &Object, names: &str) -> Option<String> {
    let texts = || (state.iter()).filter_map(|(key, value)| Some((key, value.as_str()?)));
    let named = |name| texts().find(|(key, _)| spelling(key) == name);
    Some(names.split(' ').find_map(named)?.1.to_owned())
}

/// Only the time between two matters, so one without a zone may be taken as UTC.
fn parse_time(text: &str) -> Option<jiff::Timestamp> {
    text.parse().or_else(|_| format!("{text}Z").parse()).ok()
}
