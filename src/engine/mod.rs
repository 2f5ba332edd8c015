//! Runs any loop: it takes the steps in order, records them, and decides when to stop.
//!
//! The engine lives on one thread. Calls overlap by being awaited together, so nothing is locked.

mod breakpoint;
mod budget;
mod calls;
mod context;
mod controls;
mod order;
mod recorded_calls;
mod recorder;
mod repeated_failures;
mod retry;
mod sub_loop;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use serde_json::Value;

pub use breakpoint::{Breakpoint, Progress};
pub use budget::Ledger;
pub use calls::Lane;
pub use context::Context;
pub use controls::{Controls, Live};
pub use order::{next_step, step_index, step_names, steps_in_sight};
pub use recorded_calls::{Miss, Tape, is_intact};
pub use recorder::Recorder;

use crate::run::{Call, Labels, Outcome, Round, Status, StepStatus, SuspendReason, Suspension};
use crate::services::Services;
use crate::store::{Event, History, RoundRecord, StepRecord};
use crate::text;

/// The engine's own step, which closes every round.
pub const DECIDE: &str = "decide";
/// Failures in a row that suspend a run.
const STRIKES: usize = 3;

/// One kind of loop. Its state is JSON here, so that the engine can record how it changes.
pub trait Loop: Sync {
    /// Raised whenever a step would make other calls or changes from the same state. The steps must
    /// still take the state of an earlier revision, since its runs can be resumed.
    fn revision(&self) -> u32;
    /// The steps of a round, before [`DECIDE`]. They follow in this order unless one names another.
    fn steps(&self) -> &'static [&'static str];
    fn labels(&self) -> Labels;

    fn first_state(&self) -> Result<Value>;
    /// Runs `cx.step`. It may reach the outside through `cx` alone.
    fn step<'a>(
        &self,
        state: &'a Value,
        cx: &'a Context,
    ) -> LocalBoxFuture<'a, Result<(Value, Done), Halt>>;
    /// What the policy needs to know, once the steps of a round are done.
    fn outcome(&self, state: &Value) -> Result<Outcome>;
    /// The files that hold the result, by name; none before there is one.
    fn results(&self, state: &Value) -> Vec<(&'static str, String)>;
    /// What a round holds, without its steps and decision.
    fn view(&self, round: &RoundRecord) -> Result<Round>;
}

/// How a step went.
#[derive(Debug)]
pub struct Done {
    pub status: StepStatus,
    pub note: String,
    next: Option<&'static str>,
}

impl Done {
    fn new(status: StepStatus, note: impl Into<String>) -> Self {
        Self {
            status,
            note: note.into(),
            next: None,
        }
    }

    pub fn ok(note: impl Into<String>) -> Self {
        Self::new(StepStatus::Done, note)
    }

    pub fn skipped(note: impl Into<String>) -> Self {
        Self::new(StepStatus::Skipped, note)
    }

    pub fn failed(note: impl Into<String>) -> Self {
        Self::new(StepStatus::Failed, note)
    }

    /// Has `step` follow, which may be one that the round has taken before.
    pub fn then(self, step: &'static str) -> Self {
        Self {
            next: Some(step),
            ..self
        }
    }
}

/// Why a step could not finish. Its calls stay in the journal, and `resume` runs it again.
#[derive(Debug)]
pub enum Halt {
    Suspend(Suspension),
    /// A replay needs calls that were never recorded, and may not make them.
    Unrecorded(Vec<Miss>),
    Error(anyhow::Error),
}

impl Halt {
    pub fn suspend(reason: SuspendReason, message: impl Into<String>) -> Self {
        Self::Suspend(Suspension::new(reason, message))
    }

    /// For a caller that can neither suspend nor go live.
    pub fn into_error(self) -> anyhow::Error {
        match self {
            Self::Suspend(why) => anyhow::anyhow!(why.message),
            Self::Unrecorded(_) => anyhow::anyhow!("a call is not on record"),
            Self::Error(error) => error,
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

/// A finished step, and its calls in lane order.
pub type Taken = (Arc<StepRecord>, Vec<Arc<Call>>);

/// A live run has services and no tape, a replay a tape and no services, a fork both.
pub struct Engine<'a> {
    kind: &'static dyn Loop,
    /// A copy, since the recorder's own changes as calls come in.
    history: History,
    recorder: &'a RefCell<Recorder>,
    services: Option<&'a Services>,
    tape: &'a Tape,
    controls: &'a Controls,
    /// Its parent's, for a sub-loop.
    ledger: Option<Rc<Ledger>>,
}

/// Runs until the policy stops the run or something suspends it.
///
/// Dropping the future leaves the run resumable, and loses only the calls in flight.
pub async fn run(
    recorder: Recorder,
    services: &Services,
    controls: &Controls,
    mut is_past_breakpoint: bool,
) -> Result<Status> {
    let (kind, tape) = (recorder.kind(), Tape::spare(recorder.history()));
    let recorder = RefCell::new(recorder);
    loop {
        let status = recorder.borrow().history().status(true);
        if status != Status::Running {
            return Ok(status);
        }
        let hit = Breakpoint::first_hit_in(
            &controls.breakpoints.borrow(),
            kind,
            recorder.borrow().history(),
        );
        if let Some(hit) = hit.filter(|_| !is_past_breakpoint)
            && !controls.pause_at(&hit)
        {
            let (round, step) = next_step(kind, recorder.borrow().history());
            let suspension = Suspension::new(
                SuspendReason::Breakpoint,
                format!("at the breakpoint {hit}"),
            );
            recorder.borrow_mut().record(Event::Suspended {
                round,
                step,
                ms: 0,
                suspension,
            })?;
            continue;
        }
        is_past_breakpoint = false;
        controls.wait_while_paused().await;
        recorder.borrow_mut().take_changes()?;
        if let Err(Halt::Error(error)) = Engine::new(&recorder, Some(services), &tape, controls)
            .step()
            .await
        {
            return Err(error);
        }
    }
}

impl<'a> Engine<'a> {
    pub fn new(
        recorder: &'a RefCell<Recorder>,
        services: Option<&'a Services>,
        tape: &'a Tape,
        controls: &'a Controls,
    ) -> Self {
        let (kind, history) = (
            recorder.borrow().kind(),
            recorder.borrow().history().clone(),
        );
        Self {
            kind,
            history,
            recorder,
            services,
            tape,
            controls,
            ledger: None,
        }
    }

    /// Takes the next step, and records it or its suspension.
    pub async fn step(self) -> Result<Taken, Halt> {
        let (_, step) = next_step(self.kind, &self.history);
        self.step_named(step).await
    }

    /// Takes `step`, whether or not it comes next.
    pub async fn step_named(self, step: String) -> Result<Taken, Halt> {
        let round = self.history.next_round();
        self.controls.tell(Live::Step {
            round,
            step: step.clone(),
            spent: self.history.usage(),
        });
        let started = Instant::now();
        match self.take(round, &step).await {
            Ok((record, calls)) => {
                let record = Arc::new(record);
                self.recorder
                    .borrow_mut()
                    .record(Event::Step(record.clone()))?;
                self.controls.tell(Live::Recorded(record.clone()));
                Ok((record, calls))
            }
            Err(Halt::Suspend(suspension)) => {
                let ms = started.elapsed().as_millis() as u64;
                self.recorder.borrow_mut().record(Event::Suspended {
                    round,
                    step,
                    ms,
                    suspension: suspension.clone(),
                })?;
                Err(Halt::Suspend(suspension))
            }
            Err(halt) => Err(halt),
        }
    }

    async fn take(&self, round: u32, step: &str) -> Result<(StepRecord, Vec<Arc<Call>>), Halt> {
        let (history, before) = (&self.history, self.history.state());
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
            (record.note, record.decision) = (decision.text.clone(), Some(decision));
            return Ok((record, Vec::new()));
        }

        // A recording shows that the run went on, and so a replay does.
        if let Some(message) =
            repeated_failures::within_round(history).filter(|_| self.services.is_some())
        {
            return Err(Halt::suspend(SuspendReason::Failures, message));
        }
        let started = Instant::now();
        let cx = Context::new(self, round, step);
        let (after, Done { status, note, next }) = match self.kind.step(before, &cx).await {
            Err(Halt::Unrecorded(_)) => return Err(Halt::Unrecorded(cx.misses())),
            result => result?,
        };
        record.ms = started.elapsed().as_millis() as u64;
        if status == StepStatus::Failed
            && next.is_none()
            && repeated_failures::failed_rounds(history, step) + 1 >= STRIKES
        {
            let message = format!("`{step}` has failed in {STRIKES} rounds in a row: {note}");
            return Err(Halt::suspend(SuspendReason::Failures, message));
        }
        let (calls, warnings) = cx.finish();
        let spent = self.recorder.borrow().history().usage();
        self.controls.linger(&calls, spent).await;
        record.tokens = calls.iter().map(|call| call.usage.tokens()).sum();
        record.changes = json_patch::diff(before, &after);
        Ok((
            StepRecord {
                status,
                note,
                warnings,
                next: next.map(String::from),
                ..record
            },
            calls,
        ))
    }
}

/// The same for equal values, whatever the order of their keys.
pub fn hash(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    text::digest(&sorted.to_string())
}
