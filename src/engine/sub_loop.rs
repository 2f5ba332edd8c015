//! A call that is a whole run: it has a folder inside its parent's, and spends its parent's budget.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::context::Request;
use super::{Context, Controls, Engine, Halt, Live, Recorder, Tape, hash};
use crate::config::Settings;
use crate::run::{Call, Failure, FailureKind, Parent, Status, Usage};
use crate::services::Services;
use crate::store::{Header, History, Journal, RunFolder, Tail};

/// How a sub-loop ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct SubLoopResult {
    pub id: String,
    pub is_accepted: bool,
    /// The report of its last round, or else what stood in the way.
    pub text: String,
}

/// Starts the sub-loop, or goes on with it. If it is suspended, so is its parent.
pub(super) async fn call(
    cx: &Context<'_>,
    request: Request<'_>,
    services: &Services,
    settings: &Settings,
) -> Result<Arc<Call>, Halt> {
    let (started, lane) = (Instant::now(), request.place.lane);
    let request_hash = request.hash();
    let recorder = RefCell::new(open(cx, &request, settings)?);
    let round = cx.engine.history.unfinished();
    let booked: Usage = (round.iter().flat_map(|round| &round.calls))
        .filter(|call| call.place == request.place && call.hash == request_hash)
        .map(|call| call.spent())
        .sum();
    let unbooked = || recorder.borrow().history().usage().without(booked);
    // What it spent before a crash counts, and must before any of its siblings spends more.
    cx.ledger.settle(Usage::default(), unbooked());
    tokio::task::yield_now().await;

    let label = request.label.to_owned();
    cx.tell(Live::Dispatched { lane, label });
    let (tape, controls) = (Tape::default(), Controls::default());
    let suspension = loop {
        match recorder.borrow().history().status(true) {
            Status::Running => {}
            Status::Suspended(why) => break Some(why),
            _ => break None,
        }
        let mut engine = Engine::new(&recorder, Some(services), &tape, &controls);
        engine.ledger = Some(cx.ledger.clone());
        if let Err(Halt::Error(error)) = engine.step().await {
            return Err(Halt::Error(error));
        }
    };
    let result = match &suspension {
        Some(why) => Err(Failure::new(FailureKind::Outage, &why.message)),
        None => Ok(json!(result_of(cx, recorder.borrow().history())?)),
    };
    let call = cx.record(request.answered(result, unbooked(), started))?;
    let spent = cx.ledger.spent();
    cx.tell(Live::Answered { lane, spent });
    suspension.map_or(Ok(call), |why| Err(Halt::Suspend(why)))
}

/// Finds or makes the sub-loop's run. Its id follows from its place and its request, so that a
/// resumed parent finds it again.
fn open(cx: &Context, request: &Request, settings: &Settings) -> Result<Recorder> {
    let (kind, parent, place) = (cx.engine.kind, &cx.engine.history.header, &request.place);
    let parent_recorder = cx.engine.recorder.borrow();
    let home = parent_recorder.folder().map(RunFolder::sub_loops);
    let home = home.context("a sub-loop needs a run on disk")?;
    let id = hash(&json!([parent.id, place, request.hash()]))[..16].to_owned();
    let is_it = |folder: &RunFolder| {
        Tail::open(folder)
            .is_ok_and(|(_, log)| log.history().is_some_and(|history| history.header.id == id))
    };
    if let Some(folder) = RunFolder::all_in(&home).into_iter().find(is_it) {
        let (journal, history) = Journal::recover(&folder, |_| kind.first_state())?;
        let mut recorder = Recorder::on_disk(kind, journal, history)?;
        if !recorder.history().is_finished() {
            recorder.amend(settings.clone())?;
            recorder.resume()?;
        }
        return Ok(recorder);
    }
    let mut parent = Parent::of_fork(&parent.id, place.round, &place.step, Vec::new());
    parent.task = Some(settings.goal.clone());
    let mut header = Header::new(kind.revision());
    header.id = id;
    header.parent = Some(parent);
    Recorder::start(kind, header, settings.clone(), &home)
}

fn result_of(cx: &Context, history: &History) -> Result<SubLoopResult> {
    let last = history.rounds.last().context("the sub-loop has no round")?;
    let last = cx.engine.kind.view(last)?;
    Ok(SubLoopResult {
        id: history.header.id.clone(),
        is_accepted: history.status(false).is_accepted() == Some(true),
        text: last.report.unwrap_or(last.gaps.iter().flatten().join("; ")),
    })
}
