//! Answers a program's requests: from a recording where it can, and else from the real servers.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use indexmap::IndexMap;
use itertools::Itertools;
use tokio::sync::watch;
use tokio::time::timeout;

use super::proxy::{Incoming, Proxy, Responder, Route, Variable};
use super::upstream::Upstream;
use super::{RecordedCalls, Servers};
use crate::engine::{Controls, Halt, Ledger, Live, Miss};
use crate::run::{Call, CallKind, Usage};
use crate::text::secrets::{self, Known};
use crate::wire::ReplyReader;
use crate::wire::http::{Reply, Request};

/// How long to wait for the replies that are still coming in when the program has ended.
const DRAIN: Duration = Duration::from_secs(120);

/// The environment variables that point a program at the proxy.
pub type Environment = IndexMap<&'static str, String>;

/// Takes the calls that go through a relay.
pub trait CallSink {
    /// A request has come. All that the program has saved by now came before it.
    fn catch_up(&self) -> Result<()> {
        Ok(())
    }

    /// The first request that no recording answers is about to go out.
    fn before_going_live(&self, _: Miss) -> Result<()> {
        Ok(())
    }

    fn call(&self, call: Call) -> Result<()>;
}

pub struct Relay<'a> {
    pub recorded: RefCell<RecordedCalls>,
    pub secrets: RefCell<Known>,
    servers: &'a Servers,
    upstream: Upstream,
    /// How many calls have gone out. Each has a lane of its own.
    sent: Cell<u32>,
    /// Whether the program has ended or is being ended, so that nothing more may be sent.
    is_over: watch::Sender<bool>,
    ledger: Ledger,
    controls: &'a Controls,
}

impl<'a> Relay<'a> {
    /// The `earlier` calls count against the budget.
    pub fn new(
        servers: &'a Servers,
        recorded: RecordedCalls,
        earlier: &[&Call],
        controls: &'a Controls,
    ) -> Result<Self> {
        let spent = earlier.iter().map(|call| call.usage).sum();
        let taken = earlier
            .iter()
            .map(|call| call.ms)
            .fold(0, u64::saturating_add);
        Ok(Self {
            recorded: RefCell::new(recorded),
            secrets: RefCell::new(servers.secrets()),
            servers,
            upstream: Upstream::new()?,
            sent: Cell::new(0),
            is_over: watch::Sender::new(false),
            ledger: Ledger::after(servers.budget, spent, Duration::from_millis(taken)),
            controls,
        })
    }

    /// Runs `program` behind a proxy. On a halt it is dropped, and no more is sent.
    pub async fn serve<T>(
        &self,
        sink: &dyn CallSink,
        program: impl AsyncFnOnce(Environment) -> Result<T>,
    ) -> Result<T, Halt> {
        let mut proxy = Proxy::listen().await?;
        let mut open = FuturesUnordered::new();
        let outcome = {
            let mut program = std::pin::pin!(program(self.environment(&proxy)));
            loop {
                tokio::select! {
                    biased;
                    Some(answered) = open.next() => if let Err(halt) = answered {
                        break Err(halt);
                    },
                    Some((incoming, responder)) = proxy.requests.recv() => {
                        open.push(self.answer(incoming, responder, sink));
                    }
                    ended = &mut program => break ended.map_err(Halt::from),
                }
            }
        };
        self.is_over.send_replace(true);
        let mut drained = std::pin::pin!(timeout(DRAIN, open.count()));
        if timeout(Duration::from_secs(1), &mut drained).await.is_err() {
            let text = "waiting for the replies to calls that have been sent".to_owned();
            self.controls.tell(Live::Retrying {
                lane: u32::MAX,
                text,
            });
            drop(drained.await);
        }
        outcome
    }

    fn environment(&self, proxy: &Proxy) -> Environment {
        let exempt = ["NO_PROXY", "no_proxy"].into_iter().flat_map(std::env::var);
        let exempt = exempt.chain(["127.0.0.1".to_owned()]).join(",");
        let mut variables = Environment::from([
            (
                "OPENAI_BASE_URL",
                proxy.address(Route::Model(Variable::BaseUrl)),
            ),
            (
                "OPENAI_API_BASE",
                proxy.address(Route::Model(Variable::ApiBase)),
            ),
            ("LOOPSCOPE_PAGE_URL", proxy.address(Route::Page)),
            ("PYTHONUNBUFFERED", "1".to_owned()),
            ("NO_PROXY", exempt.clone()),
            ("no_proxy", exempt),
        ]);
        let recorded = self.recorded.borrow();
        if self.servers.search.is_some()
            || recorded.unused().any(|call| call.kind == CallKind::Search)
        {
            variables.insert("SEARXNG_URL", proxy.address(Route::Search));
        }
        // A client will not start without a key, though no request will need one.
        if !recorded.is_live && std::env::var_os("OPENAI_API_KEY").is_none() {
            variables.insert("OPENAI_API_KEY", "replay".to_owned());
        }
        variables
    }

    /// What `wait` gives, unless the program is over first.
    async fn unless_over<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        let mut is_over = self.is_over.subscribe();
        tokio::select! {
            biased;
            _ = is_over.wait_for(|is_over| *is_over) => None,
            value = wait => Some(value),
        }
    }

    async fn answer(
        &self,
        incoming: Incoming,
        responder: Responder,
        sink: &dyn CallSink,
    ) -> Result<(), Halt> {
        sink.catch_up()?;
        let Incoming {
            method,
            target,
            headers,
            body,
            route,
        } = &incoming;
        let credentials = headers
            .iter()
            .filter(|(name, _)| secrets::is_name(name.as_str()));
        (self.secrets.borrow_mut())
            .extend(credentials.filter_map(|(_, value)| value.to_str().ok()));
        let request = Request::new(
            method.as_str(),
            target,
            headers,
            body,
            &self.secrets.borrow(),
        );
        let mut call = request.to_call(route.kind());
        // A client that has timed out during a pause will ask again.
        let is_unpaused = self.unless_over(self.controls.wait_while_paused()).await;
        if is_unpaused.is_none() || responder.is_abandoned() {
            return Ok(());
        }
        let Some(recorded) = self.recorded.borrow_mut().take(&call) else {
            return self
                .pass_on(incoming, responder, &request, call, sink)
                .await;
        };
        let reply = Reply::of(&recorded);
        reply.complete(&mut call, &request, &mut self.secrets.borrow_mut());
        (call.inherited, call.usage, call.ms) = (true, recorded.usage, recorded.ms);
        sink.call(call)?;
        responder.begin(&reply).end(&reply).await;
        Ok(())
    }

    async fn pass_on(
        &self,
        incoming: Incoming,
        responder: Responder,
        request: &Request,
        mut call: Call,
        sink: &dyn CallSink,
    ) -> Result<(), Halt> {
        let priced = |usage: Usage| self.servers.priced(request.model(), usage);
        let most = priced(call.usage);
        if !self.recorded.borrow().is_live {
            return Err(Halt::Unrecorded(vec![self.miss(&call, most)]));
        }
        let server = match incoming.route {
            Route::Model(variable) => Some(self.servers.destinations.of(&incoming, variable)?),
            Route::Search => self.servers.search.clone(),
            Route::Page => None,
        };
        let Some(reserved) = self.unless_over(self.ledger.reserve(most)).await else {
            return Ok(());
        };
        reserved.map_err(Halt::Suspend)?;
        let lane = self.sent.replace(self.sent.get() + 1);
        if lane == 0 {
            sink.before_going_live(self.miss(&call, most))?;
        }
        let label = call.label.clone();
        self.controls.tell(Live::Dispatched { lane, label });
        let mut in_flight = InFlight(sink, Some(call.clone()));
        let (sent, mut reader) = (Instant::now(), ReplyReader::new(request));
        let hear = |piece: &[u8]| {
            self.controls.tell(Live::Text {
                lane,
                text: reader.push(piece),
            })
        };
        let (reply, body) = tokio::select! {
            exchanged = self.upstream.exchange(server, incoming, responder, hear) => exchanged,
            spent = self.ledger.deadline() => return Err(Halt::Suspend(spent)),
        };
        if let Some(why) = reply
            .broken
            .as_ref()
            .filter(|why| Upstream::is_too_large(why))
        {
            let text = format!("{why}, and was broken off");
            self.controls.tell(Live::Retrying { lane, text });
        }

        reply.complete(&mut call, request, &mut self.secrets.borrow_mut());
        let usage = priced(call.usage);
        if body.is_unheard() && !*self.is_over.borrow() {
            // The program went on without this reply, and so must a replay.
            let lost = Reply::lost("timeout", "the program had stopped waiting for the reply");
            lost.complete(&mut call, request, &mut self.secrets.borrow_mut());
        }
        self.ledger.settle(most, usage);
        (call.usage, call.ms, in_flight.1) = (usage, sent.elapsed().as_millis() as u64, None);
        sink.call(call)?;
        let spent = self.ledger.spent();
        self.controls.tell(Live::Answered { lane, spent });
        // Only now does the reply end, so that the call is on disk before the program acts on it.
        body.end(&reply).await;
        Ok(())
    }

    /// Its place is that of the nearest recorded call, if there is one.
    fn miss(&self, call: &Call, most: Usage) -> Miss {
        let recorded = self.recorded.borrow();
        let nearest = recorded.nearest(call);
        Miss {
            place: nearest.map(|call| call.place.clone()).unwrap_or_default(),
            label: call.label.clone(),
            request: recorded.masked(call).0,
            recorded: nearest.map(|call| recorded.masked(call).0),
            page: Request::of(call).and_then(|request| request.origin()),
            service: None,
            most,
        }
    }
}

/// A call that has been sent is journalled, even if loopscope is stopped before its reply.
struct InFlight<'a>(&'a dyn CallSink, Option<Call>);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        drop(self.1.take().map(|call| self.0.call(call)));
    }
}
