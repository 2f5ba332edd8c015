//! The one handle through which a step reaches the outside. It records, or reuses what is recorded.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use serde_json::Value;

use super::budget::Ledger;
use super::flight::{Flight, OnText};
use super::tape::{self, Miss};
use super::{Engine, Halt, Lane, Live};
use crate::config::{Price, Settings};
use crate::run::{Call, CallKind, Fault, Place, SuspendReason, Suspension, Usage};
use crate::services::{Service, Services, Setback};
use crate::store::Event;

/// All that a step may know beside its state.
pub struct Context<'a> {
    pub round: u32,
    pub step: &'static str,
    pub settings: &'a Settings,
    engine: &'a Engine<'a>,
    pub(super) ledger: Ledger,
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
    /// Absent for the extractive back end.
    pub service: Option<Service>,
    /// The most that one attempt can cost.
    pub most: Usage,
    pub price: Option<Price>,
}

impl<'a> Context<'a> {
    pub(super) fn new(engine: &'a Engine<'a>, round: u32, step: &'static str) -> Self {
        Self {
            round,
            step,
            settings: &engine.history.settings,
            engine,
            ledger: Ledger::new(&engine.history),
            own: tape::paid_for(&engine.history, step),
            taped: engine.tape.of_step(round, step),
            misses: RefCell::default(),
            lanes: Cell::new(0),
            made: RefCell::default(),
            warnings: RefCell::default(),
            suspension: RefCell::default(),
        }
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

    /// The recorded call for this request if there is one, else a new one, made by `attempt`.
    pub(super) async fn call(
        &self,
        place: Place,
        request: Request<'_>,
        attempt: impl AsyncFn(&Services, OnText) -> Result<(Value, Usage), Setback>,
    ) -> Result<Arc<Call>, Halt> {
        let hash = tape::request_hash(request.kind, &request.body);
        let is_exact = |call: &&Arc<Call>| call.place == place && call.hash == hash;
        let taped = self
            .taped
            .iter()
            .rfind(is_exact)
            .or(self.taped.iter().rfind(|call| call.hash == hash));
        let call = match (self.own.iter().rfind(is_exact), taped, self.engine.services) {
            (Some(own), ..) => own.clone(),
            (None, Some(taped), _) => self.record(Call {
                place,
                inherited: true,
                ..Call::clone(taped)
            })?,
            (None, None, Some(services)) => {
                self.call_live(place, request, services, attempt).await?
            }
            (None, None, None) => {
                let recorded = self.taped.iter().rfind(|call| call.place == place).cloned();
                let Request {
                    label,
                    body,
                    service,
                    most,
                    ..
                } = request;
                self.misses.borrow_mut().push(Miss {
                    place,
                    label: label.to_owned(),
                    request: body,
                    service,
                    most,
                    recorded,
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

    async fn call_live(
        &self,
        place: Place,
        request: Request<'_>,
        services: &Services,
        attempt: impl AsyncFn(&Services, OnText) -> Result<(Value, Usage), Setback>,
    ) -> Result<Arc<Call>, Halt> {
        let (service, lane) = (request.service, place.lane);
        service
            .map(|service| services.require(service))
            .transpose()?;
        let _slot = match service {
            Some(Service::Model(role)) => services.model(role)?.slot().await,
            _ => None,
        };
        let flight = Flight::new(self, services, place, request);
        let call = flight.fly(attempt).await?.ok_or_else(|| self.halt())?;
        self.tell(Live::Answered {
            lane,
            spent: self.ledger.spent(),
        });

        let Some(outage) = call
            .failure
            .as_ref()
            .filter(|failure| failure.fault == Fault::Outage)
        else {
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
