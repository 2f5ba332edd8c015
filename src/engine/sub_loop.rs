//! A call that is a whole run: it has a folder inside its parent's, and spends its parent's budget.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::Request;
use super::{Context, Controls, Engine, Halt, Live, Recorder, Tape, hash};
use crate::config::{Role, Settings};
use crate::run::{Call, Failure, FailureKind, Parent, Place, Status, Usage};
use crate::services::Services;
use crate::store::{Header, History, Journal, RunFolder, Tail};

/// How a sub-loop ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct Delegated {
    pub id: String,
    pub is_accepted: bool,
    /// The report of its last round, or else what stood in the way.
    pub text: String,
}

/// All that shapes a sub-loop's work, without its servers and its limits.
pub(super) fn request(settings: &Settings) -> Value {
    let Settings {
        agent,
        tools,
        prompts,
        workdir,
        search,
        ..
    } = settings;
    let model = (settings.models.get(Role::Worker)).map(|own| {
        json!([
            own.model,
            own.temperature,
            own.extra,
            own.max_output_tokens,
            own.context_tokens
        ])
    });
    let search = json!([search.folder, search.searxng.is_some(), search.results]);
    let rest = json!([agent, tools, prompts, workdir, search, model]);
    json!({ "task": settings.goal, "settings": hash(&rest) })
}

/// Starts the sub-loop, or goes on with it. If it is suspended, so is its parent.
pub(super) async fn call(
    cx: &Context<'_>,
    place: Place,
    request: Request<'_>,
    services: &Services,
    settings: &Settings,
) -> Result<Arc<Call>, Halt> {
    let (started, lane) = (Instant::now(), place.lane);
    let recorder = RefCell::new(open(cx, &place, &request.hash(), settings)?);
    let earlier = cx
        .engine
        .history
        .unfinished()
        .into_iter()
        .flat_map(|round| &round.calls);
    let booked: Usage = earlier
        .filter(|own| own.place == place && own.hash == request.hash())
        .map(|own| own.spent())
        .sum();
    let unbooked = || recorder.borrow().history().usage().without(booked);
    // What it spent before a crash counts, and must before any of its siblings spends more.
    cx.ledger.settle(Usage::default(), unbooked());
    tokio::task::yield_now().await;

    cx.tell(Live::Dispatched {
        lane,
        label: request.label.to_owned(),
    });
    let (tape, controls) = (Tape::default(), Controls::default());
    let suspension = loop {
        match recorder.borrow().history().status(true) {
            Status::Running => {}
            Status::Suspended(why) => break Some(why),
            _ => break None,
        }
        let engine = Engine {
            ledger: Some(cx.ledger.clone()),
            ..Engine::new(&recorder, Some(services), &tape, &controls)
        };
        if let Err(Halt::Error(error)) = engine.step().await {
            return Err(Halt::Error(error));
        }
    };
    let result = match &suspension {
        Some(why) => Err(Failure::new(FailureKind::Outage, &why.message)),
        None => Ok(json!(ending(cx, recorder.borrow().history())?)),
    };
    let call = cx.record(request.answered(place, result, unbooked(), started))?;
    cx.tell(Live::Answered {
        lane,
        spent: cx.ledger.spent(),
    });
    suspension.map_or(Ok(call), |why| Err(Halt::Suspend(why)))
}

/// Its id follows from its place and its request, so that a resumed parent finds it again.
fn open(cx: &Context, place: &Place, request: &str, settings: &Settings) -> Result<Recorder> {
    let (kind, parent) = (cx.engine.kind, &cx.engine.history.header);
    let home = cx
        .engine
        .recorder
        .borrow()
        .folder()
        .map(RunFolder::sub_loops)
        .context("a sub-loop needs a run on disk")?;
    let id = hash(&json!([parent.id, place, request]))[..16].to_owned();
    let is_it = |folder: &RunFolder| {
        Tail::open(folder)
            .is_ok_and(|(_, log)| log.history().is_some_and(|history| history.header.id == id))
    };
    if let Some(folder) = RunFolder::all_in(&home).into_iter().find(is_it) {
        let (journal, history) = Journal::recover(&folder, |_| kind.first_state())?;
        let mut recorder = Recorder::on_disk(kind, journal, history)?;
        if !matches!(recorder.history().status(false), Status::Finished { .. }) {
            recorder.amend(settings.clone())?;
            recorder.resume()?;
        }
        return Ok(recorder);
    }
    let parent = Parent {
        task: Some(settings.goal.clone()),
        ..Parent::of_fork(&parent.id, place.round, &place.step, Vec::new())
    };
    let header = Header {
        id,
        parent: Some(parent),
        ..Header::new(kind.revision())
    };
    Recorder::start(kind, header, settings.clone(), &home)
}

fn ending(cx: &Context, history: &History) -> Result<Delegated> {
    let last = cx
        .engine
        .kind
        .view(history.rounds.last().context("the sub-loop has no round")?)?;
    let gaps = Vec::from_iter(last.gaps.iter().flatten().map(ToString::to_string));
    Ok(Delegated {
        id: history.header.id.clone(),
        is_accepted: history.status(false).is_accepted() == Some(true),
        text: last.report.unwrap_or(gaps.join("; ")),
    })
}
