//! Which step comes next, and what it is called.
//!
//! That follows from the records of the steps alone, so no edit of the state can rename a step.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{DECIDE, Loop};
use crate::config::nearest;
use crate::run::Step;
use crate::store::{History, StepRecord};

/// Each kind of step, once.
pub fn step_names(kind: &dyn Loop) -> Vec<&'static str> {
    kind.steps().iter().copied().chain([DECIDE]).collect()
}

/// Where `name` is among `names`.
pub fn step_index(names: &[&str], name: &str) -> Result<usize> {
    let index = names.iter().position(|known| *known == name);
    index.with_context(|| {
        let meant = nearest(name, names.iter().copied()).unwrap_or_default();
        let all = names.join(", ");
        format!("there is no step `{name}`; did you mean `{meant}`? The steps are {all}")
    })
}

/// The round and the name of the step that comes next.
pub fn next_step(kind: &dyn Loop, history: &History) -> (u32, String) {
    let next = to_come(kind, history.unfinished_steps()).next();
    (history.next_round(), next.unwrap_or(DECIDE.to_owned()))
}

/// The names of `taken`, and then of the rest of its round if no further step jumps.
pub fn steps_in_sight(kind: &dyn Loop, taken: &[Arc<StepRecord>]) -> Vec<String> {
    let names = taken.iter().map(|record| record.step.clone());
    names.chain(to_come(kind, taken)).collect()
}

/// The names of the steps after `taken`. A repeat is numbered, as in `act#3`, so that a name stands
/// for one step of a round.
fn to_come(kind: &dyn Loop, taken: &[Arc<StepRecord>]) -> impl Iterator<Item = String> {
    let names = step_names(kind);
    let index = |name: &str| names.iter().take_while(|known| **known != name).count();
    let first = taken.last().map_or(0, |last| match &last.next {
        Some(next) => index(next),
        None => index(Step::stem(&last.step)) + 1,
    });
    names.into_iter().skip(first).map(move |name| {
        let stems = taken.iter().map(|record| Step::stem(&record.step));
        match stems.filter(|stem| *stem == name).count() {
            0 => name.to_owned(),
            earlier => format!("{name}#{}", earlier + 1),
        }
    })
}
