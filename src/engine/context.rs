//! The one handle through which a step reaches the outside. It records, or reuses what is recorded.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::budget::Ledger;
use super::recorded_calls::{self, Miss};
use super::retry::{LiveCall, OnText};
use super::{Engine, Halt, Lane, Live};
use crate::config::{Price, Settings};
use crate::run::{Call, CallKind, Failure, Place, Step, SuspendReason, Suspension, Usage};
use crate::services::{AttemptError, Service, Services};
use crate::store::Event;

/// All that a step may know beside its state.
pub struct Context<'a> {
    pub round: u32,
    /// Its name in this round, such as `act#3`.
    pub step: &'a str,
    pub settings: &'a Settings,
    pub(super) engine: &'a Engine<'a>,
    pub(super) ledger: Rc<Ledger>,
    /// From an earlier try at this step, and from the tape.
    own: Vec<Arc<Call>>,
    taped: Vec<Arc<Call>>,
    misses: RefCell<Vec<Miss>>,
    lanes: Cell<u32>,
    made: RefCell<Vec<Arc<Call>>>,
    /// By lane, so that their order does not depend on which call finished first.
    warnings: RefCell<Vec<(u32, String)>>,
    /// Once one lane has suspended the run, the others send nothing more.
    suspension: RefCell<Option<Suspension>>,
}

/// A call that is about to be made.
pub(super) struct Request<'a> {
    pub kind: CallKind,
    pub label: &'a str,
    pub body: Value,
    /// Absent where nothing is reached, as by the extractive back end.
    pub service: Option<Service>,
    /// The most that one attempt can cost.
    pub most: Usage,
    pub price: Option<Price>,
    /// A reply that counts only when it is given anew.
    pub perishable: Option<Value>,
}

impl<'a> Request<'a> {
    /// One that costs no tokens.
    pub fn free(kind: CallKind, service: Option<Service>, label: &'a str, body: Value) -> Self {
        Self {
            kind,
            label,
            body,
            service,
            most: Usage::default(),
            price: None,
            perishable: None,
        }
    }

    pub fn hash(&self) -> String {
        recorded_calls::request_hash(self.kind, &self.body)
    }

    /// The call that it has become.
    pub fn answered(
        &self,
        place: Place,
        result: Result<Value, Failure>,
        usage: Usage,
        started: Instant,
    ) -> Call {
        let mut call = Call {
            place,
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
        call.reply_hash = recorded_calls::reply_hash(&call);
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
            own: recorded_calls::paid_for(&engine.history, step),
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
        self.made
            .borrow()
            .iter()
            .map(|call| call.usage.tokens())
            .sum()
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
        let distinct: indexmap::IndexSet<_> = warnings.into_iter().map(|(_, text)| text).collect();
        (calls, distinct.into_iter().collect())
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

    /// The call with that hash from an earlier try at this step, and the one from the tape.
    pub(super) fn recorded(&self, place: &Place, hash: &str) -> [Option<&Arc<Call>>; 2] {
        let is_exact = |call: &&Arc<Call>| call.place == *place && call.hash == hash;
        let elsewhere = || self.taped.iter().rfind(|call| call.hash == hash);
        [
            self.own.iter().rfind(is_exact),
            self.taped.iter().rfind(is_exact).or_else(elsewhere),
        ]
    }

    /// The recorded call for this request if there is one, else the new one that `live` makes.
    pub(super) async fn call(
        &self,
        place: Place,
        request: Request<'_>,
        live: impl AsyncFnOnce(Place, Request<'_>, &Services) -> Result<Arc<Call>, Halt>,
    ) -> Result<Arc<Call>, Halt> {
        let is_good = |call: &&Arc<Call>| {
            self.engine.services.is_none() || request.perishable.as_ref() != Some(&*call.reply)
        };
        let [own, taped] = self
            .recorded(&place, &request.hash())
            .map(|call| call.filter(is_good));
        let call = match (own, taped, self.engine.services) {
            (Some(own), ..) => own.clone(),
            (None, Some(taped), _) => self.record(Call {
                place,
                inherited: true,
                ..Call::clone(taped)
            })?,
            (None, None, Some(services)) => live(place, request, services).await?,
            (None, None, None) => {
                let recorded = self.taped.iter().rfind(|call| call.place == place);
                let is_paid = matches!(request.service, Some(Service::Model(_)));
                self.misses.borrow_mut().push(Miss {
                    label: request.label.to_owned(),
                    request: request.body,
                    service: request.service,
                    most: if is_paid {
                        request.most
                    } else {
                        Usage::default()
                    },
                    recorded: recorded.map(|call| call.asked()),
                    page: None,
                    place,
                });
                return Err(Halt::Unrecorded(Vec::new()));
            }
        };
        self.made.borrow_mut().push(call.clone());
        Ok(call)
    }

    pub(super) fn record(&self, call: Call) -> anyhow::Result<Arc<Call>> {
        let call = Arc::new(call);
        self.engine
            .recorder
            .borrow_mut()
            .record(Event::Call(call.clone()))?;
        Ok(call)
    }

    pub(super) async fn call_live(
        &self,
        place: Place,
        request: Request<'_>,
        services: &Services,
        attempt: impl AsyncFn(&Services, OnText) -> Result<(Value, Usage), AttemptError>,
    ) -> Result<Arc<Call>, Halt> {
        let (service, lane) = (request.service, place.lane);
        service
            .map(|service| services.require(service))
            .transpose()?;
        if service == Some(Service::Workdir) {
            services.workdir()?.admit(self.settings)?;
        }
        let _slot = match service {
            Some(Service::Model(role)) => services.model(role)?.slot().await,
            _ => None,
        };
        let flight = LiveCall::new(self, services, place, request);
        let call = flight.fly(attempt).await?.ok_or_else(|| self.halt())?;
        self.tell(Live::Answered {
            lane,
            spent: self.ledger.spent(),
        });

        let Some(outage) = call.failure.as_ref().filter(|_| call.is_outage()) else {
            return Ok(call);
        };
        // A round can do without one search, but not without its model.
        if matches!(service, Some(Service::Model(_))) {
            self.suspend(Suspension::new(SuspendReason::Outage, &outage.message));
        }
        if self.is_suspended() {
            Err(self.halt())
        } else {
            Ok(call)
        }
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.suspension.borrow().is_some()
    }

    pub(super) fn suspend(&self, suspension: Suspension) {
        self.suspension.borrow_mut().get_or_insert(suspension);
    }

    fn halt(&self) -> Halt {
        let suspension = self.suspension.borrow().clone();
        suspension.map_or_else(
            || anyhow::anyhow!("a call was held back for no reason").into(),
            Halt::Suspend,
        )
    }
}
