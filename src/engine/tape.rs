//! Recorded calls that a step may reuse.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{hash, next_step};
use crate::run::{Call, CallKind};
use crate::store::History;

/// The calls of other runs, for a replay or a fork to draw on.
#[derive(Clone, Default)]
pub struct Tape(Vec<Arc<Call>>);

impl Tape {
    /// All that a replay of `history` could use.
    pub fn of(kind: &dyn super::Loop, history: &History) -> Self {
        let mut tape = Self::spare(history);
        for round in &history.rounds {
            let taken: HashSet<_> = round.steps.iter().map(|step| &step.step).collect();
            let is_done = |call: &&Arc<Call>| taken.contains(&call.place.step);
            tape.extend(round.calls.iter().filter(is_done));
        }
        tape.extend(&paid_for(history, &next_step(kind, history).1));
        tape
    }

    /// What a fork has from its parent and has not used yet.
    pub(super) fn spare(history: &History) -> Self {
        let mut tape = Self::default();
        tape.extend(&history.spare_calls);
        tape
    }

    /// Adds `calls`, but for any that has been altered.
    pub fn extend<'a>(&mut self, calls: impl IntoIterator<Item = &'a Arc<Call>>) {
        let intact = calls.into_iter().filter(|call| is_intact(call));
        self.0.extend(intact.cloned());
    }

    /// The tape for going live, where a model that refused a request deserves another try.
    pub fn without_refusals(&self) -> Self {
        Self(self.calls_where(|call| call.failure.is_none() || call.kind != CallKind::Model))
    }

    pub fn calls(&self) -> &[Arc<Call>] {
        &self.0
    }

    pub(super) fn of_step(&self, round: u32, step: &str) -> Vec<Arc<Call>> {
        self.calls_where(|call| call.place.round == round && call.place.step == step)
    }

    fn calls_where(&self, test: impl Fn(&Call) -> bool) -> Vec<Arc<Call>> {
        self.0.iter().filter(|call| test(call)).cloned().collect()
    }
}

/// The calls that an earlier try at the unfinished `step` made, without those that suspended it.
pub(super) fn paid_for(history: &History, step: &str) -> Vec<Arc<Call>> {
    let Some(round) = history.unfinished() else {
        return Vec::new();
    };
    let (abandoned, later) = round.calls.split_at(round.abandoned_calls);
    // What has had an effect outside is not done again for the sake of a better reply.
    let with_effect = [CallKind::Command, CallKind::Person, CallKind::SubLoop];
    let kept = (abandoned.iter()).filter(|call| with_effect.contains(&call.kind));
    kept.chain(later)
        .filter(|call| call.place.step == step && !call.is_outage())
        .cloned()
        .collect()
}

pub(super) fn request_hash(kind: CallKind, request: &Value) -> String {
    hash(&json!([kind, request]))
}

pub(super) fn reply_hash(call: &Call) -> String {
    hash(&json!([call.reply, call.failure, call.usage]))
}

/// Whether a call still says what it said when it was recorded.
pub fn is_intact(call: &Call) -> bool {
    call.hash == request_hash(call.kind, &call.request) && call.reply_hash == reply_hash(call)
}
