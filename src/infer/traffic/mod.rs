//! Finds the rounds of a program that saves no state, from its calls alone.
//!
//! - `calls` reads what each call quotes, with `shingles`, and what it asks, with `instructions`.
//! - `reply` gives a reply's fields, and `verdict` finds the score and gaps among them.
//! - `judges` picks the calls that pass a verdict on an earlier reply.
//! - `runs` and `rounds` cut the calls, and `outcome` sums a round up.
//! - `states` makes frames of all that, which are then read as any saved states are, so that the
//!   user can map their fields. `reading` says what was taken.

mod calls;
mod instructions;
mod judges;
mod outcome;
mod reading;
mod reply;
mod rounds;
mod runs;
mod shingles;
mod states;
#[cfg(test)]
mod tests;
mod verdict;

use std::sync::Arc;

use itertools::Itertools;

use self::calls::ReadCall;
use self::judges::Judge;
use self::outcome::Panel;
use self::reading::Reading;
use self::rounds::Role;
use self::states::{States, is_under_way};
use super::Mapping;
use super::trace::Trace;
use crate::run::{Call, Direction, FieldRole, Run, Standing, StepKind, StepStatus};
use crate::text::format::plural;
use crate::text::{one_line, truncate};

const LABEL_CELLS: usize = 60;

/// The calls of a recording in the order of asking, with what is known of each.
pub struct Traffic<'a> {
    calls: Vec<ReadCall<'a>>,
    judges: Vec<Option<Judge>>,
    roles: Vec<Role>,
}

impl<'a> Traffic<'a> {
    /// A score that `mapping` takes from `reply` marks the replies that have it as verdicts.
    pub fn of(calls: &'a [Arc<Call>], mapping: &Mapping) -> Self {
        let calls = calls::read(calls);
        let score = mapping
            .path(FieldRole::Score)
            .and_then(|path| path.tails().nth(1));
        let mut traffic = Self {
            judges: judges::find(&calls, score.as_ref()),
            calls,
            roles: Vec::new(),
        };
        traffic.roles = traffic.roles();
        traffic
    }

    /// The runs, of which there is none where there is no call. `has_ended` is whether the program
    /// has come to a good end.
    pub fn to_runs(&self, mapping: &Mapping, has_ended: bool) -> Vec<Run> {
        let all = self.runs();
        let read = |(nth, calls): (usize, &Vec<usize>)| {
            let has_ended = has_ended || nth < all.len();
            let (trace, reading) = self.trace(calls, has_ended);
            let has = |name: &str| trace.frames.iter().any(|it| it.state.get(name).is_some());
            let direction = Some(reading.direction).filter(|it| *it == Direction::Lower);
            let mapping = Mapping::of_own_names(has, None, direction).overridden(mapping);
            let mut run = super::runs(vec![trace], &mapping).pop()?;
            run.reading = Some(reading.line(&run, has_ended));
            run.is_from_calls = true;
            reword_for_calls(&mut run);
            Some(run)
        };
        (1..).zip(&all).filter_map(read).collect()
    }

    /// The call with its role.
    pub fn with_role(&self, at: usize) -> Call {
        let role = Some(self.roles[at]).filter(|role| *role != Role::Other);
        Call {
            role: role.map(Into::into),
            ..Call::clone(self.calls[at].call)
        }
    }

    /// The call with its role, and with the program's own words as its label, since a prompt may
    /// well open with a draft or with JSON.
    fn labelled(&self, at: usize) -> Arc<Call> {
        let (mut call, read) = (self.with_role(at), &self.calls[at]);
        if read.is_to_model() {
            let parts = [call.role, read.instructions.opening()];
            let label = parts.into_iter().flatten().join(": ");
            if !label.is_empty() {
                call.label = truncate(&one_line(&label), LABEL_CELLS).into_owned();
            }
        }
        Arc::new(call)
    }

    fn is_judge(&self, at: usize) -> bool {
        self.judges[at].is_some()
    }

    fn trace(&self, run: &[usize], has_ended: bool) -> (Trace, Reading) {
        let rounds = self.rounds(run, has_ended);
        let panels = Panel::of_each(self, &rounds);
        let reading = Reading::of(self, run, &panels);
        let mut states = States::new(self);
        let started = run
            .first()
            .and_then(|first| self.calls[*first].call.started);
        states.start(reading.is_loop().then(|| self.goal(run)).flatten(), started);
        for (number, (round, panel)) in (1..).zip(rounds.iter().zip(&panels)) {
            let is_waiting = round.iter().any(|at| is_under_way(self.calls[*at].call));
            let is_finished =
                has_ended || number < rounds.len() || (panel.has_verdict() && !is_waiting);
            states.add_round(number as u32, round, panel, is_finished);
        }
        if !reading.is_loop() {
            states.add_calls(run, has_ended);
        }
        let trace = Trace {
            standing: match has_ended {
                true => Standing::Ended,
                false => Standing::Before(String::new()),
            },
            ..Trace::new("", states.frames)
        };
        (trace, reading)
    }
}

/// The states are ours, so what is said of them would mean nothing to the user.
fn reword_for_calls(run: &mut Run) {
    for round in run.rounds.iter_mut().map(Arc::make_mut) {
        let is_judged = round.gaps.is_some();
        if let Some(why) = round
            .evaluation
            .as_mut()
            .and_then(|it| it.not_judged.as_mut())
        {
            *why = match is_judged {
                true => "no score was found in the verdict".to_owned(),
                false => "no call gave a verdict on this round".to_owned(),
            };
        }
        for step in &mut round.steps {
            if step.status != Some(StepStatus::Failed) {
                step.note = plural(step.calls.len(), "call");
            }
            if step.kind == StepKind::Unsaved && !round.is_finished {
                step.status = None;
            }
        }
    }
}
