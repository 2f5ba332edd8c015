//! The one handle through which a step reaches the outside. It records, or reuses what is recorded.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use serde_json::Value;

use super::attempts::{self, Attempted};
use super::budget::Ledger;
use super::tape::{self, Miss};
use super::{Engine, Halt, Lane, Live};
use crate::config::Settings;
use crate::run::{Call, CallKind, Fault, Place, SuspendReason, Suspension, Usage};
use crate::services::{Service, Services, Setback};
use crate::store::Event;

/// All that a step may know beside its state.
pub struct Context<'a> {
    pub round: u32,
    pub step: &'static str,
    pub settings: &'a Settings,
    engine: &'a Engine<'a>,
    ledger: Ledger,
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
        attempt: impl AsyncFn(&Services) -> Result<(Value, Usage), Setback>,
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

    fn record(&self, call: Call) -> anyhow::Result<Arc<Call>> {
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
        attempt: impl AsyncFn(&Services) -> Result<(Value, Usage), Setback>,
    ) -> Result<Arc<Call>, Halt> {
        let Request {
            kind,
            label,
            body,
            service,
            most,
        } = request;
        let lane = place.lane;
        service
            .map(|service| services.require(service))
            .transpose()?;
        let _slot = match service {
            Some(Service::Model(role)) => services.model(role)?.slot().await,
            _ => None,
        };
        let within_budget = async || {
            if let Err(refusal) = self.ledger.reserve(most).await {
                self.suspend(refusal);
                return None;
            }
            if self.suspension.borrow().is_some() {
                self.ledger.settle(most, Usage::default());
                return None;
            }
            self.tell(Live::Dispatched {
                lane,
                label: label.to_owned(),
            });
            let result = attempt(services).await;
            let used = result
                .as_ref()
                .map_or_else(|setback| setback.usage, |(_, usage)| *usage);
            self.ledger.settle(most, used);
            Some(result)
        };
        let on_retry = |text| self.tell(Live::Retrying { lane, text });
        let Some(Attempted {
            result,
            attempts,
            usage,
            ms,
        }) = attempts::retry(within_budget, on_retry).await
        else {
            return Err(self.halt());
        };

        let (reply, failure) = result.map_or_else(
            |failure| (Value::Null, Some(failure)),
            |reply| (reply, None),
        );
        let hash = tape::request_hash(kind, &body);
        let mut call = Call {
            place,
            kind,
            label: label.to_owned(),
            hash,
            request: body,
            reply,
            failure,
            reply_hash: String::new(),
            inherited: false,
            attempts,
            usage,
            ms,
        };
        call.reply_hash = tape::reply_hash(&call);
        let call = self.record(call)?;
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
        if self.suspension.borrow().is_some() {
            Err(self.halt())
        } else {
            Ok(call)
        }
    }

    fn suspend(&self, suspension: Suspension) {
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
