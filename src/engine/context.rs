//! The one handle through which a step reaches the outside. It records, or reuses what is recorded.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::budget::Ledger;
use super::retry::{LiveCall, OnText};
use super::{Engine, Halt, Lane, Live};
use super::{Miss, tape};
use crate::config::{Model, Price, Role, Settings};
use crate::run::{Call, CallKind, Failure, Place, Step, SuspendReason, Suspension, Usage};
use crate::services::{AttemptError, Service, Services};
use crate::store::Event;

/// All that a step may know beside its state.
pub struct Context<'a> {
    pub round: u32,
    /// The step's name in this round, such as `act#3`.
    pub step: &'a str,
    pub settings: &'a Settings,
    pub(super) engine: &'a Engine<'a>,
    pub(super) ledger: Rc<Ledger>,
    /// The calls of an earlier try at this step.
    paid_for: Vec<Arc<Call>>,
    /// The tape's calls for this step.
    taped: Vec<Arc<Call>>,
    misses: RefCell<Vec<Miss>>,
    lanes: Cell<u32>,
    made: RefCell<Vec<Arc<Call>>>,
    /// Each warning with its lane, so that their order does not depend on which call ended first.
    warnings: RefCell<Vec<(u32, String)>>,
    /// Once one lane has suspended the run, the others send nothing more.
    suspension: RefCell<Option<Suspension>>,
}

/// A call that is about to be made.
#[derive(Default)]
pub(super) struct Request<'a> {
    pub place: Place,
    pub kind: CallKind,
    pub label: &'a str,
    pub body: Value,
    /// Absent where nothing is reached, as by the extractive back end.
    pub service: Option<Service>,
    /// The most that one attempt can cost.
    pub most: Usage,
    pub price: Option<Price>,
    /// A reply that a live run does not take from a recording, but asks for again.
    pub stale_reply: Option<Value>,
}

impl Request<'_> {
    /// Addresses the request to `model`, where one attempt takes up to `most`.
    pub fn for_model(mut self, role: Role, model: &Model, most: Usage) -> Self {
        self.service = Some(Service::Model(role));
        self.most = model.priced(most);
        self.price = model.price;
        self
    }

    pub fn hash(&self) -> String {
        tape::request_hash(self.kind, &self.body)
    }

    /// The call to record, once the request has its result.
    pub fn answered(&self, result: Result<Value, Failure>, usage: Usage, started: Instant) -> Call {
        let mut call = Call {
            place: self.place.clone(),
            started: jiff::Timestamp::now().checked_sub(started.elapsed()).ok(),
            kind: self.kind,
            label: self.label.to_owned(),
            hash: self.hash(),
            request: Arc::new(self.body.clone()),
            failure: result.as_ref().err().cloned(),
            reply: Arc::new(result.unwrap_or_default()),
            usage,
            ms: started.elapsed().as_millis() as u64,
            ..Call::default()
        };
        call.reply_hash = tape::reply_hash(&call);
        call
    }
}

impl<'a> Context<'a> {
    pub(super) fn new(engine: &'a Engine<'a>, round: u32, step: &'a str) -> Self {
        Self {
            round,
            step,
            settings: &engine.history.settings,
            engine,
            ledger: (engine.ledger.clone())
                .unwrap_or_else(|| Rc::new(Ledger::new(&engine.history))),
            paid_for: tape::paid_for(&engine.history, step),
            taped: engine.tape.of_step(round, step),
            misses: RefCell::default(),
            lanes: Cell::new(0),
            made: RefCell::default(),
            warnings: RefCell::default(),
            suspension: RefCell::default(),
        }
    }

    /// Which of the loop's steps this is.
    pub fn stem(&self) -> &'a str {
        Step::stem(self.step)
    }

    /// A new lane. Take lanes in input order, before awaiting any of them.
    pub fn lane(&self) -> Lane<'_> {
        Lane::new(self, self.lanes.replace(self.lanes.get() + 1))
    }

    /// The tokens of this step's calls so far, whether recorded or live.
    pub fn tokens(&self) -> u64 {
        let made = self.made.borrow();
        made.iter().map(|call| call.usage.tokens()).sum()
    }

    /// Notes something that went wrong without stopping the step.
    pub fn warn(&self, warning: impl Into<String>) {
        self.warn_in(u32::MAX, warning.into());
    }

    pub(super) fn warn_in(&self, lane: u32, warning: String) {
        self.warnings.borrow_mut().push((lane, warning));
    }

    /// The step's calls and warnings, in lane order.
    pub(super) fn finish(&self) -> (Vec<Arc<Call>>, Vec<String>) {
        let (mut calls, mut warnings) = (self.made.take(), self.warnings.take());
        calls.sort_by_key(|call| (call.place.lane, call.place.number));
        warnings.sort_by_key(|(lane, _)| *lane);
        let texts = warnings.into_iter().map(|(_, text)| text);
        (calls, texts.unique().collect())
    }

    /// The requests that a replay could not answer, in lane order.
    pub(super) fn misses(&self) -> Vec<Miss> {
        let mut misses = self.misses.take();
        misses.sort_by_key(|miss| miss.place.lane);
        misses
    }

    pub(super) fn tell(&self, news: Live) {
        self.engine.controls.tell(news);
    }

    /// The call for `request` from an earlier try at this step, and the one from the tape.
    pub(super) fn recorded(&self, request: &Request) -> [Option<&Arc<Call>>; 2] {
        let hash = request.hash();
        let is_exact = |call: &&Arc<Call>| call.place == request.place && call.hash == hash;
        let at_other_place = || self.taped.iter().rfind(|call| call.hash == hash);
        [
            self.paid_for.iter().rfind(is_exact),
            self.taped.iter().rfind(is_exact).or_else(at_other_place),
        ]
    }

    /// The recorded call for this request if there is one, else the new one that `live` makes.
    pub(super) async fn call(
        &self,
        request: Request<'_>,
        live: impl AsyncFnOnce(Request<'_>, &Services) -> Result<Arc<Call>, Halt>,
    ) -> Result<Arc<Call>, Halt> {
        let services = self.engine.services;
        let is_usable = |call: &&Arc<Call>| {
            services.is_none() || request.stale_reply.as_ref() != Some(&*call.reply)
        };
        let [paid_for, taped] = self.recorded(&request);
        let call = match (paid_for.filter(is_usable), taped.filter(is_usable)) {
            (Some(paid_for), _) => paid_for.clone(),
            (None, Some(taped)) => self.record(Call {
                place: request.place,
                inherited: true,
                ..Call::clone(taped)
            })?,
            (None, None) => match services {
                Some(services) => live(request, services).await?,
                None => return Err(self.miss(request)),
            },
        };
        self.made.borrow_mut().push(call.clone());
        Ok(call)
    }

    /// Notes a request that a replay cannot answer.
    fn miss(&self, request: Request) -> Halt {
        let recorded = self.taped.iter().rfind(|call| call.place == request.place);
        self.misses.borrow_mut().push(Miss {
            label: request.label.to_owned(),
            request: request.body,
            service: request.service,
            most: request.most,
            recorded: recorded.map(|call| call.asked()),
            server: None,
            place: request.place,
        });
        Halt::Unrecorded(Vec::new())
    }

    pub(super) fn record(&self, call: Call) -> anyhow::Result<Arc<Call>> {
        let call = Arc::new(call);
        self.engine.record(Event::Call(call.clone()))?;
        Ok(call)
    }

    pub(super) async fn call_live<T: Serialize>(
        &self,
        request: Request<'_>,
        services: &Services,
        attempt: impl AsyncFn(&Services, OnText) -> Result<(T, Usage), AttemptError>,
    ) -> Result<Arc<Call>, Halt> {
        let (service, lane) = (request.service, request.place.lane);
        if let Some(service) = service {
            services.require(service)?;
        }
        if service == Some(Service::Workdir) {
            services.workdir()?.admit(self.settings)?;
        }
        let _slot = match service {
            Some(Service::Model(role)) => services.model(role)?.slot().await,
            _ => None,
        };
        let live = LiveCall::new(self, services, request);
        let call = live.send(attempt).await?.ok_or_else(|| self.halt())?;
        let spent = self.ledger.spent();
        self.tell(Live::Answered { lane, spent });

        if let Some(outage) = call.failure.as_ref().filter(|_| call.is_outage()) {
            // A round can do without one search, but not without its model.
            if matches!(service, Some(Service::Model(_))) {
                self.suspend(Suspension::new(SuspendReason::Outage, &outage.message));
            }
            if self.is_suspended() {
                return Err(self.halt());
            }
        }
        Ok(call)
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.suspension.borrow().is_some()
    }

    pub(super) fn suspend(&self, suspension: Suspension) {
        self.suspension.borrow_mut().get_or_insert(suspension);
    }

    fn halt(&self) -> Halt {
        match self.suspension.borrow().clone() {
            Some(suspension) => Halt::Suspend(suspension),
            None => anyhow::anyhow!("a call was held back for no reason").into(),
        }
    }
}
