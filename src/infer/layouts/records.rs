//! A round for each record: a line of a log, a row of a table, or a file of a series.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::{Candidate, Input, Standard, name_apart};
use crate::infer::decode::{Content, entries};
use crate::infer::fields::OUTER;
use crate::infer::fields::vocabulary::{is_one_of, spelling};
use crate::infer::trace::{Frame, Trace};
use crate::run::State;

/// The fields in which a wrapper keeps the state.
const STATE: &str = "state values snapshot 状态 graphstate";
const NODE: &str = "node nodename step stepname stage phase 节点";
const EVENT: &str = "eventtype event type kind";
const TIME: &str = "timestamp time ts createdat 时间";
/// How many records show which fields are usual.
const SAMPLED: usize = 200;
/// A file that is named as one round is that round, whatever lists it holds.
const NAMED_ROUND: f64 = 6.0;
/// Records that follow one another are likelier to be the rounds than a list in each is.
const SERIES: f64 = 1.5;

pub fn propose(input: Input) -> Vec<Candidate> {
    let mut frames = Vec::new();
    for document in input.documents {
        let records = document
            .records()
            .iter()
            .filter(|record| record.is_object());
        frames.extend(records.map(|record| document.frame(unwrapped(record))));
    }
    let Some(first) = input.documents.first().filter(|_| !frames.is_empty()) else {
        return Vec::new();
    };
    let has_numbers = first.file.round.is_some();
    let (layout, traces) = match &*first.content {
        Content::Table { titles, .. } => {
            let mut trace = Trace::new("", frames);
            surround(
                &mut trace,
                Map::from_iter([("title".into(), titles.join("\n").into())]),
            );
            ("a round for each row", vec![trace])
        }
        _ if has_numbers => ("a round for each file", vec![trace_of(frames)]),
        _ => ("a round for each record", between_headers(frames)),
    };
    let is_events = traces.iter().any(|trace| trace.is_events);
    let has_nodes =
        (traces.iter().flat_map(|trace| &trace.frames)).any(|frame| frame.node.is_some());
    let layout = match () {
        () if is_events => "rounds gathered from their events",
        () if has_nodes => "rounds from the order of its steps",
        () => layout,
    };
    let is_one_state =
        first.content.is_json() && traces.iter().map(|it| it.frames.len()).sum::<usize>() == 1;
    let (standard, prior) = match first.name.round {
        Some(_) if input.documents.len() == 1 => (Standard::Declared, NAMED_ROUND),
        Some(_) => (Standard::Declared, SERIES),
        None if is_one_state => (Standard::Declared, 0.0),
        None => (Standard::Order, SERIES),
    };
    vec![Candidate::new("records", layout, traces, standard).weighing(prior)]
}

/// Takes the state out of its wrapper, with those fields of the wrapper that the state lacks.
pub fn unwrapped(record: &Arc<Value>) -> Arc<Value> {
    let is_state = |(key, value): &(&String, &Value)| value.is_object() && is_one_of(key, STATE);
    let Some((wrapper, Value::Object(state))) = entries(record).find(is_state) else {
        return record.clone();
    };
    let mut state = state.clone();
    for (key, value) in entries(record).filter(|(key, _)| *key != wrapper) {
        state.entry(key).or_insert_with(|| value.clone());
    }
    Arc::new(state.into())
}

/// Gives the last frame what its file says of the whole run.
pub fn surround(trace: &mut Trace, mut outer: Map<String, Value>) {
    outer.retain(|_, value| value != "");
    if let Some(State::Whole(last)) = trace.frames.last_mut().map(|frame| &mut frame.state)
        && !outer.is_empty()
        && let Some(fields) = Arc::make_mut(last).as_object_mut()
    {
        fields.insert(OUTER.to_owned(), outer.into());
    }
}

/// A record that is unlike the rest speaks of the whole run, and one like the first begins another.
fn between_headers(frames: Vec<Frame>) -> Vec<Trace> {
    let sample = &frames[..frames.len().min(SAMPLED)];
    let uses = sample.iter().flat_map(|frame| frame.state.names()).counts();
    let usual: HashSet<_> = (uses
        .into_iter()
        .filter(|(_, count)| count * 2 > sample.len()))
    .map(|(name, _)| name)
    .collect();
    let is_header = |frame: &Frame| {
        let known = frame.state.names().filter(|name| usual.contains(name));
        let known = known.count();
        known * 2 < frame.state.names().count() && known * 3 < usual.len() * 2
    };
    let body = frames.iter().filter(|frame| !is_header(frame));
    if usual.len() < 2 || are_events(body) {
        return vec![trace_of(frames)];
    }
    let mut runs = vec![(Map::new(), Vec::new())];
    for frame in &frames {
        let opens = is_header(frame) && frame.state.names().eq(frames[0].state.names());
        if opens && runs.last().is_some_and(|(_, body)| !body.is_empty()) {
            runs.push(Default::default());
        }
        let Some((outer, body)) = runs.last_mut() else {
            continue;
        };
        match is_header(frame) {
            true => outer.extend(frame.state.fields().map(|(k, v)| (k.clone(), v.clone()))),
            false => body.push(frame.clone()),
        }
    }
    let trace = |(outer, body): (Map<_, _>, _)| {
        let mut trace = trace_of(body);
        trace.key = outer
            .get("name")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned();
        surround(&mut trace, outer);
        trace
    };
    runs.retain(|(_, body)| !body.is_empty());
    let mut traces = runs.into_iter().map(trace).collect_vec();
    name_apart(&mut traces);
    traces
}

/// Records are events if each says what kind it is, and the kinds differ in their fields.
fn are_events<'a>(frames: impl Iterator<Item = &'a Frame> + Clone) -> bool {
    let mut kinds = frames.clone().map(|frame| text_at(&frame.state, EVENT));
    let has_verdicts = || {
        frames
            .clone()
            .all(|frame| frame.state.get("status").is_some())
    };
    kinds.clone().all(|kind| kind.is_some())
        && !kinds.all_equal()
        && !(frames
            .clone()
            .map(|frame| frame.state.names().collect_vec())
            .all_equal()
            && has_verdicts())
}

pub fn trace_of(mut frames: Vec<Frame>) -> Trace {
    let is_events = are_events(frames.iter());
    for frame in &mut frames {
        let kind = || text_at(&frame.state, EVENT).filter(|_| is_events);
        frame.node = text_at(&frame.state, NODE).or_else(kind).map(String::from);
        frame.at = text_at(&frame.state, TIME).and_then(parse_time);
    }
    // Steps take turns. A name that holds for several rounds is a phase of the work.
    let stays = frames
        .iter()
        .tuple_windows()
        .filter(|(a, b)| a.node == b.node);
    if !is_events && frames.len() > 2 && stays.count() * 2 >= frames.len() {
        frames.iter_mut().for_each(|frame| frame.node = None);
    }
    Trace {
        is_events,
        ..Trace::new("", frames)
    }
}

fn text_at<'a>(state: &'a State, names: &str) -> Option<&'a str> {
    let is_short = |(key, _): &(&String, _)| key.len() <= 12;
    let texts = state.fields().filter(is_short).filter_map(|(key, value)| {
        let (text, spelled) = (value.as_str()?, spelling(key));
        Some((names.split(' ').position(|name| name == spelled)?, text))
    });
    Some(texts.min()?.1)
}

/// Only the time between two matters, so one without a zone may be taken as UTC.
fn parse_time(text: &str) -> Option<jiff::Timestamp> {
    text.parse().or_else(|_| format!("{text}Z").parse()).ok()
}
