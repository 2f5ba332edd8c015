//! The frames of a round as its steps.

use serde_json::Value;

use super::Cut;
use crate::infer::rounds::Span;
use crate::infer::trace::{Cause, Frame};
use crate::run::{Step, StepKind, StepStatus};

pub fn of(cut: &Cut, span: &Span) -> Vec<Step> {
    let mut before = cut.before(span);
    let frames = Vec::from_iter(
        cut.trace.frames[span.frames.clone()]
            .iter()
            .filter(|frame| frame.cause != Cause::Input),
    );
    let is_events = cut.trace.is_events;
    let is_whole_round = |frame: &Frame| {
        frame.node.is_none() && frame.file.as_ref().is_some_and(|file| file.round.is_some())
    };
    let mut merged = Value::Null;
    let mut steps = Vec::new();
    for group in frames.chunk_by(|a, b| a.node == b.node && (is_events || is_whole_round(a))) {
        let [.., frame] = group else { continue };
        let changed = changed(before, frame).join(", ");
        let (status, note) = match &frame.cause {
            Cause::Failure(error) => (Some(StepStatus::Failed), error.clone()),
            Cause::Pending => (None, String::new()),
            _ if is_events => (
                Some(StepStatus::Done),
                crate::text::format::plural(group.len(), "event"),
            ),
            _ if changed.is_empty() => (Some(StepStatus::Done), "changed nothing".to_owned()),
            _ => (Some(StepStatus::Done), format!("changed {changed}")),
        };
        let is_part = frames.len() > group.len() && before.is_some() && !changed.is_empty();
        let (kind, name) = match (&frame.cause, &frame.node) {
            (Cause::Unsaved, _) => (StepKind::Unsaved, Step::UNSAVED),
            (Cause::Edit, Some(node)) => (StepKind::Edit, &**node),
            (_, Some(node)) => (StepKind::Named, &**node),
            _ if is_part => (StepKind::Named, &*changed),
            _ => (StepKind::WholeRound, Step::UNNAMED),
        };
        let state = match is_events {
            true => {
                group
                    .iter()
                    .for_each(|event| json_patch::merge(&mut merged, &event.state.value()));
                merged.clone().into()
            }
            false => frame.state.clone(),
        };
        let started = before
            .and_then(|before| before.at)
            .or(group[0].at.filter(|_| is_events));
        let took = started
            .zip(frame.at)
            .map(|(started, ended)| ended.as_millisecond() - started.as_millisecond());
        steps.push(Step {
            name: name.to_owned(),
            kind,
            status,
            ms: took
                .and_then(|ms| ms.try_into().ok())
                .filter(|_| frame.cause == Cause::Step),
            note: if frame.note.is_empty() {
                note
            } else {
                format!("{}; {note}", frame.note)
            },
            state: Some(state),
            calls: group.iter().flat_map(|frame| frame.calls.clone()).collect(),
            ..Step::default()
        });
        before = Some(frame);
    }
    steps
}

/// The names of the fields that `frame` has otherwise than `before`.
pub fn changed<'a>(before: Option<&Frame>, frame: &'a Frame) -> Vec<&'a str> {
    let is_new = |name: &&str| before.is_none_or(|own| !own.state.agrees_with(&frame.state, name));
    frame
        .state
        .names()
        .map(String::as_str)
        .filter(is_new)
        .collect()
}
