//! Runs any loop: it takes the steps in order, records them, and decides when to stop.
//!
//! The engine lives on one thread. Calls overlap by being awaited together, so nothing is locked.

mod breakpoint;
mod budget;
mod calls;
mod context;
mod controls;
mod miss;
mod order;
mod recorder;
mod repeated_failures;
mod retry;
mod sub_loop;
mod tape;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use json_patch::Patch;
use serde_json::Value;

pub use breakpoint::{Breakpoint, Progress};
pub use budget::Ledger;
pub use calls::Lane;
pub use context::Context;
pub use controls::{Controls, Live};
pub use miss::Miss;
pub use order::{next_step, step_index, step_names, steps_in_sight};
pub use recorder::Recorder;
pub use tape::{Tape, is_intact};

use crate::run::{Call, Labels, Outcome, Round, Status, StepStatus, SuspendReason, Suspension};
use crate::services::Services;
use crate::store::{Event, History, RoundRecord, StepRecord};
use crate::text;

/// The step that the engine adds to close every round.
pub const DECIDE: &str = "decide";
/// Failures in a row that suspend a run.
const MAX_FAILURES: usize = 3;

/// One kind of loop. Its state is JSON here, so that the engine can record how it changes.
pub trait Loop: Sync {
    /// The revision of the steps. Raise it whenever a step would make other calls or changes from
    /// the same state. The steps must still take an earlier revision's state, to resume its runs.
    fn revision(&self) -> u32;
    /// The steps of a round, before [`DECIDE`]. They follow in this order unless one names another.
    fn steps(&self) -> &'static [&'static str];
    fn labels(&self) -> Labels;

    fn first_state(&self) -> Result<Value>;
    /// Runs `cx.step`, and says how it changes `state`. It may reach the outside through `cx` alone.
    fn step<'a>(
        &self,
        state: &'a Value,
        cx: &'a Context,
    ) -> LocalBoxFuture<'a, Result<(Patch, Done), Halt>>;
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
    pub fn then(mut self, step: &'static str) -> Self {
        self.next = Some(step);
        self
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

    /// The halt as an error, for a caller that can neither suspend nor go live.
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

/// A step that has run and is not on record yet, and its calls in lane order.
pub type UnrecordedStep = (StepRecord, Vec<Arc<Call>>);

/// A live run has services and no tape, a replay a tape and no services, a fork both.
pub struct Engine<'a> {
    kind: &'static dyn Loop,
    /// The history before the step. It is a copy, since the recorder's grows as calls come in.
    history: History,
    recorder: &'a RefCell<Recorder>,
    services: Option<&'a Services>,
    tape: &'a Tape,
    controls: &'a Controls,
    /// The parent's ledger, in a sub-loop.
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
        let breakpoints = controls.breakpoints.borrow().clone();
        let hit = Breakpoint::first_hit_in(&breakpoints, kind, recorder.borrow().history());
        if let Some(hit) = hit.filter(|_| !is_past_breakpoint)
            && !controls.pause_at(&hit)
        {
            let (_, step) = next_step(kind, recorder.borrow().history());
            let suspension = Suspension::at_breakpoint(&hit);
            recorder.borrow_mut().suspend(step, 0, suspension)?;
            continue;
        }
        is_past_breakpoint = false;
        controls.wait_while_paused().await;
        recorder.borrow_mut().take_changes()?;
        let engine = Engine::new(&recorder, Some(services), &tape, controls);
        if let Err(Halt::Error(error)) = engine.step().await {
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
        Self {
            kind: recorder.borrow().kind(),
            history: recorder.borrow().history().clone(),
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
        let (record, calls) = self.attempt(step).await?;
        let record = self.recorder.borrow_mut().record_step(record)?;
        self.controls.tell(Live::Recorded(record.clone()));
        Ok((record, calls))
    }

    /// Runs `step` and records its calls or its suspension, but leaves the state as it is.
    pub async fn attempt(&self, step: String) -> Result<UnrecordedStep, Halt> {
        let round = self.history.next_round();
        self.controls.tell(Live::Step {
            round,
            step: step.clone(),
            spent: self.history.usage(),
        });
        let mut record = StepRecord {
            round,
            step: step.clone(),
            ..StepRecord::default()
        };
        let started = Instant::now();
        let calls = match step.as_str() {
            DECIDE => self.decide(&mut record).await.map(|()| Vec::new()),
            _ => self.run_step(&step, &mut record).await,
        };
        if let Err(Halt::Suspend(why)) = &calls {
            let ms = started.elapsed().as_millis() as u64;
            self.recorder.borrow_mut().suspend(step, ms, why.clone())?;
        }
        Ok((record, calls?))
    }

    fn record(&self, event: Event) -> Result<()> {
        self.recorder.borrow_mut().record(event)
    }

    /// Fills in `record` with the policy's decision.
    async fn decide(&self, record: &mut StepRecord) -> Result<(), Halt> {
        let mut outcomes = self.history.outcomes();
        outcomes.push(self.kind.outcome(self.history.state())?);
        let decision = self.history.settings.stop.decide(&outcomes);
        self.controls.play_replies(&[], self.history.usage()).await;
        record.note = decision.text.clone();
        record.decision = Some(decision);
        Ok(())
    }

    /// Runs one of the loop's steps and fills in `record`. Returns the step's calls.
    async fn run_step(&self, step: &str, record: &mut StepRecord) -> Result<Vec<Arc<Call>>, Halt> {
        let history = &self.history;
        // A recording shows that the run went on, and so a replay does.
        if self.services.is_some() {
            repeated_failures::check_within_round(history)?;
        }
        let started = Instant::now();
        let cx = Context::new(self, record.round, step);
        let (changes, done) = match self.kind.step(history.state(), &cx).await {
            Err(Halt::Unrecorded(_)) => return Err(Halt::Unrecorded(cx.misses())),
            result => result?,
        };
        record.ms = started.elapsed().as_millis() as u64;
        repeated_failures::check_across_rounds(history, step, &done)?;
        let (calls, warnings) = cx.finish();
        let spent = self.recorder.borrow().history().usage();
        self.controls.play_replies(&calls, spent).await;
        record.tokens = calls.iter().map(|call| call.usage.tokens()).sum();
        record.changes = changes;
        record.status = done.status;
        record.note = done.note;
        record.next = done.next.map(String::from);
        record.warnings = warnings;
        Ok(calls)
    }
}

/// A hash that is the same for equal values, whatever the order of their keys.
pub fn hash(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    text::digest(&sorted.to_string())
}
