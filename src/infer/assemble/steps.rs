//! The frames of a round as its steps.

use itertools::Itertools;
use serde_json::Value;

use crate::infer::cut::{CutTrace, RoundSpan};
use crate::infer::trace::{Cause, Frame};
use crate::run::{Step, StepKind, StepStatus};
use crate::text::format::plural;

pub fn of(cut: &CutTrace, span: &RoundSpan) -> Vec<Step> {
    let is_events = cut.trace.is_events;
    let is_step = |frame: &&Frame| frame.cause != Cause::Input;
    let frames = cut.frames(span).iter().filter(is_step).collect_vec();
    let is_whole_round = |frame: &Frame| frame.node.is_none() && frame.file_round().is_some();
    let mut before = cut.before(span);
    let mut merged = Value::Null;
    let mut steps = Vec::new();
    for group in frames.chunk_by(|a, b| a.node == b.node && (is_events || is_whole_round(a))) {
        let [.., frame] = group else { continue };
        let changed = changed_fields(before, frame).join(", ");
        let (status, mut note) = match &frame.cause {
            Cause::Failure(error) => (Some(StepStatus::Failed), error.clone()),
            Cause::Pending => (None, String::new()),
            _ if is_events => (Some(StepStatus::Done), plural(group.len(), "event")),
            _ if changed.is_empty() => (Some(StepStatus::Done), "changed nothing".to_owned()),
            _ => (Some(StepStatus::Done), format!("changed {changed}")),
        };
        if !frame.note.is_empty() {
            note = format!("{}; {note}", frame.note);
        }
        let is_part = frames.len() > group.len() && before.is_some() && !changed.is_empty();
        let (kind, name) = match (&frame.cause, &frame.node) {
            (Cause::Unsaved, _) => (StepKind::Unsaved, Step::UNSAVED),
            (Cause::Edit, Some(node)) => (StepKind::Edit, &**node),
            (_, Some(node)) => (StepKind::Named, &**node),
            _ if is_part => (StepKind::Named, &*changed),
            _ => (StepKind::WholeRound, Step::UNNAMED),
        };
        let mut state = frame.state.clone();
        let mut started = before.and_then(|before| before.at);
        if is_events {
            for event in group {
                json_patch::merge(&mut merged, &event.state.value());
            }
            state = merged.clone().into();
            started = started.or(group[0].at);
        }
        let times = started.zip(frame.at).filter(|_| frame.cause == Cause::Step);
        let ms = times.map(|(started, ended)| ended.as_millisecond() - started.as_millisecond());
        steps.push(Step {
            name: name.to_owned(),
            kind,
            status,
            ms: ms.and_then(|ms| ms.try_into().ok()),
            note,
            state: Some(state),
            calls: group.iter().flat_map(|frame| frame.calls.clone()).collect(),
            ..Step::default()
        });
        before = Some(frame);
    }
    steps
}

pub fn changed_fields<'a>(before: Option<&Frame>, frame: &'a Frame) -> Vec<&'a str> {
    let is_new = |name: &&str| before.is_none_or(|old| !old.state.agrees_with(&frame.state, name));
    let names = frame.state.names().map(String::as_str);
    names.filter(is_new).collect()
}
