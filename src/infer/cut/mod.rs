//! Cuts traces into runs, and each run into rounds.

mod rounds;
mod runs;

pub use rounds::RoundSpan;
pub use runs::separate_runs;

use std::borrow::Cow;

use serde_json::Value;

use super::fields::RoleFields;
use super::trace::{Frame, Trace};
use crate::run::{FieldRole, Mark};

/// The trace of one run, cut into rounds, with the means to read their fields.
pub struct CutTrace<'a> {
    pub trace: &'a Trace,
    pub spans: Vec<RoundSpan>,
    pub fields: &'a RoleFields,
}

impl<'a> CutTrace<'a> {
    pub fn all(traces: &'a [Trace], fields: &'a RoleFields) -> Vec<Self> {
        let evaluators = rounds::Evaluators::of(traces, fields);
        let cut = |trace| Self {
            trace,
            spans: rounds::spans(trace, fields, &evaluators),
            fields,
        };
        traces.iter().map(cut).collect()
    }

    pub fn frames(&self, span: &RoundSpan) -> &'a [Frame] {
        &self.trace.frames[span.frames.clone()]
    }

    /// The frame that the round starts from.
    pub fn before(&self, span: &RoundSpan) -> Option<&'a Frame> {
        self.trace.frames.get(span.frames.start.checked_sub(1)?)
    }

    /// The value of `role` in the frame with the index `at`.
    pub fn value_at(&self, role: FieldRole, at: usize) -> Option<Cow<'a, Value>> {
        self.fields.get(role, &self.trace.frames[at])
    }

    pub fn value_before(&self, role: FieldRole, span: &RoundSpan) -> Option<Cow<'a, Value>> {
        self.fields.get(role, self.before(span)?)
    }

    /// The value of `role` at the end of a round. In a log, that of the last event to have one.
    pub fn value(&self, role: FieldRole, span: &RoundSpan) -> Option<Cow<'a, Value>> {
        if !self.trace.is_events {
            return self.value_at(role, span.close);
        }
        let mut latest_first = (span.frames.start..=span.close).rev();
        latest_first.find_map(|at| self.value_at(role, at))
    }

    pub fn values(
        &self,
        role: FieldRole,
        span: &RoundSpan,
    ) -> impl Iterator<Item = Cow<'a, Value>> {
        (span.frames.clone()).filter_map(move |at| self.value_at(role, at))
    }

    pub fn mark(&self, span: &RoundSpan) -> Option<Mark> {
        self.fields.mark(&self.trace.frames[span.close])
    }

    /// Whether the trace starts after rounds that are not in it.
    pub fn starts_midway(&self) -> bool {
        matches!(&self.spans[..], [first, ..] if first.number > 1 && first.frames.start == 0)
    }
}
