//! Runs any loop: it takes the steps in order, records them, and decides when to stop.
//!
//! The engine lives on one thread. Calls overlap by being awaited together, so nothing is locked.

mod attempts;
mod budget;
mod calls;
mod controls;
mod lane;
mod recorder;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use serde_json::Value;

pub use calls::Context;
pub use controls::{Controls, Live};
pub use lane::Lane;
pub use recorder::Recorder;

use crate::run::{Call, Fault, Outcome, Round, Status, StepStatus, SuspendReason, Suspension};
use crate::services::Services;
use crate::store::{Event, History, RoundRecord, StepRecord};
use crate::text;

/// The engine's own step, which closes every round.
pub const DECIDE: &str = "decide";
/// Failures in a row that suspend a run.
const STRIKES: usize = 3;

/// One kind of loop. Its state is JSON here, so that the engine can record how it changes.
pub trait Loop: Sync {
    /// Raised whenever a step would make other calls or changes from the same state.
    fn revision(&self) -> u32;
    /// The steps of a round, before [`DECIDE`].
    fn steps(&self) -> &'static [&'static str];
    fn first_state(&self) -> Result<Value>;
    /// Runs `cx.step`. It may reach the outside through `cx` alone.
    fn step<'a>(
        &self,
        state: &'a Value,
        cx: &'a Context,
    ) -> LocalBoxFuture<'a, Result<(Value, Done), Halt>>;
    /// What the policy needs to know, once the steps of a round are done.
    fn outcome(&self, state: &Value) -> Result<Outcome>;
    fn report<'a>(&self, state: &'a Value) -> Option<&'a str>;
    /// What a round holds, without its steps and decision.
    fn view(&self, round: &RoundRecord) -> Result<Round>;
}

/// How a step went.
#[derive(Debug)]
pub struct Done {
    pub status: StepStatus,
    pub note: String,
}

impl Done {
    pub fn ok(note: impl Into<String>) -> Self {
        Self {
            status: StepStatus::Done,
            note: note.into(),
        }
    }

    pub fn skipped(note: impl Into<String>) -> Self {
        Self {
            status: StepStatus::Skipped,
            note: note.into(),
        }
    }

    pub fn failed(note: impl Into<String>) -> Self {
        Self {
            status: StepStatus::Failed,
            note: note.into(),
        }
    }
}

/// Why a step could not finish. Its calls stay in the journal, and `resume` runs it again.
#[derive(Debug)]
pub enum Halt {
    Suspend(Suspension),
    Error(anyhow::Error),
}

impl Halt {
    pub fn suspend(reason: SuspendReason, message: impl Into<String>) -> Self {
        Self::Suspend(Suspension::new(reason, message))
    }
}

impl<E: Into<anyhow::Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

pub struct Engine {
    kind: &'static dyn Loop,
    recorder: RefCell<Recorder>,
    services: Services,
    controls: Controls,
}

impl Engine {
    pub fn new(recorder: Recorder, services: Services, controls: Controls) -> Self {
        Self {
            kind: recorder.kind(),
            recorder: RefCell::new(recorder),
            services,
            controls,
        }
    }

    /// Runs until the policy stops the run or something suspends it.
    ///
    /// Dropping the future leaves the run resumable, and loses only the calls in flight.
    pub async fn run(self) -> Result<Status> {
        loop {
            let status = self.recorder.borrow().history().status(true);
            if status != Status::Running {
                return Ok(status);
            }
            self.controls.wait_while_paused().await;
            let history = self.recorder.borrow().history().clone();
            let (round, step) = next_step(self.kind, &history);
            self.controls.tell(Live::Step {
                round,
                step,
                spent: history.usage(),
            });
            let started = Instant::now();
            let event = match self.take(&history, round, step).await {
                Ok(record) => Event::Step(Arc::new(record)),
                Err(Halt::Suspend(suspension)) => Event::Suspended {
                    round,
                    step: step.to_owned(),
                    ms: started.elapsed().as_millis() as u64,
                    suspension,
                },
                Err(Halt::Error(error)) => return Err(error),
            };
            self.recorder.borrow_mut().record(event.clone())?;
            if let Event::Step(record) = event {
                self.controls.tell(Live::Recorded(record));
            }
        }
    }

    async fn take(
        &self,
        history: &History,
        round: u32,
        step: &'static str,
    ) -> Result<StepRecord, Halt> {
        let before = history.state();
        let mut record = StepRecord {
            round,
            step: step.to_owned(),
            input_hash: hash(before),
            ..StepRecord::default()
        };
        if step == DECIDE {
            let earlier = history
                .summaries()
                .into_iter()
                .map(|round| round.decision.outcome);
            let outcomes: Vec<Outcome> = earlier.chain([self.kind.outcome(before)?]).collect();
            let decision = history.settings.stop.decide(&outcomes);
            self.controls.linger(&[], history.usage()).await;
            return Ok(StepRecord {
                note: decision.text.clone(),
                decision: Some(decision),
                ..record
            });
        }

        let started = Instant::now();
        let cx = Context::new(self, history, round, step);
        let (after, Done { status, note }) = self.kind.step(before, &cx).await?;
        record.ms = started.elapsed().as_millis() as u64;
        if status == StepStatus::Failed && failures_in_a_row(history, step) + 1 >= STRIKES {
            let message = format!("`{step}` has failed in {STRIKES} rounds in a row: {note}");
            return Err(Halt::suspend(SuspendReason::Failures, message));
        }
        let (calls, warnings) = cx.finish();
        let spent = self.recorder.borrow().history().usage();
        self.controls.linger(&calls, spent).await;
        let tokens = calls.iter().map(|call| call.usage.tokens()).sum();
        Ok(StepRecord {
            status,
            note,
            warnings,
            tokens,
            changes: json_patch::diff(before, &after),
            ..record
        })
    }
}

/// The round and the name of the step that comes next.
pub fn next_step(kind: &dyn Loop, history: &History) -> (u32, &'static str) {
    let done = history.unfinished().map_or(0, |round| round.steps.len());
    (
        history.next_round(),
        kind.steps().get(done).unwrap_or(&DECIDE),
    )
}

/// In how many of the latest finished rounds `step` failed.
fn failures_in_a_row(history: &History, step: &str) -> usize {
    let finished = history
        .rounds
        .iter()
        .rev()
        .filter(|round| round.decision().is_some());
    let failed =
        |record: &Arc<StepRecord>| record.step == step && record.status == StepStatus::Failed;
    finished
        .take_while(|round| round.steps.iter().any(failed))
        .count()
}

/// The calls that an earlier try at `step` has paid for, without those that suspended the run.
fn reusable_calls(history: &History, step: &str) -> Vec<Arc<Call>> {
    let Some(round) = history.unfinished() else {
        return Vec::new();
    };
    let is_outage = |call: &Call| {
        call.failure
            .as_ref()
            .is_some_and(|failure| failure.fault == Fault::Outage)
    };
    let calls = round.calls.iter().skip(round.abandoned_calls);
    calls
        .filter(|call| call.place.step == step && !is_outage(call))
        .cloned()
        .collect()
}

/// The same for equal values, whatever the order of their keys.
pub fn hash(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    text::digest(&sorted.to_string())
}
