//! Answers a program's requests: from a recording where it can, and else from the real servers.

use std::cell::{Cell, RefCell};
use std::future::Future;
use std::time::{Duration, Instant};

use ::http::HeaderMap;
use anyhow::Result;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use reqwest::Client;
use serde_json::Value;
use tokio::process::Command;
use tokio::sync::watch;

use super::Servers;
use super::exchange::{Asked, Wire, completion};
use super::proxy::{Incoming, MAX_RELAYED_BYTES, Proxy, ReplyBody, Responder, Route, Variable};
use super::recorded_calls::Answers;
use crate::config::Address;
use crate::engine::{Controls, Ledger, Live};
use crate::replay::{Cause, Divergence};
use crate::run::{CallKind, Place, Step, Suspension, Usage};
use crate::services::http;
use crate::store::SeenCall;
use crate::text::secrets::{self, Known};

/// Those that describe one connection, or how a body was packed for it.
const HOP_HEADERS: [&str; 8] = [
    "host",
    "connection",
    "keep-alive",
    "transfer-encoding",
    "content-length",
    "accept-encoding",
    "proxy-connection",
    "expect",
];
/// Of a reply past the limit, enough to see what it was.
const KEPT_OF_OVERSIZED: usize = 64 << 10;
/// For the replies that are still coming in when the program has ended.
const DRAIN: Duration = Duration::from_secs(120);

/// Whoever keeps the journal.
pub trait CallSink {
    /// A request has come. All that the program has saved by now came before it.
    fn catch_up(&self) -> Result<()> {
        Ok(())
    }

    /// The first request that no recording answers is about to go out.
    fn before_going_live(&self, _: &Divergence) -> Result<()> {
        Ok(())
    }

    fn call(&self, call: SeenCall) -> Result<()>;
}

/// Why the program may not go on.
pub enum Halt {
    Diverged(Box<Divergence>),
    Suspended(Suspension),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

pub struct Relay<'a> {
    pub answers: RefCell<Answers>,
    pub secrets: RefCell<Known>,
    servers: &'a Servers,
    is_live: bool,
    has_gone_live: Cell<bool>,
    /// The program has ended or is being ended, so nothing more may be sent.
    is_over: watch::Sender<bool>,
    ledger: Ledger,
    lanes: Cell<u32>,
    controls: &'a Controls,
    near: Client,
    /// It heeds the system's proxy, which cannot reach loopback.
    far: Client,
}

impl<'a> Relay<'a> {
    pub fn new(
        servers: &'a Servers,
        answers: Answers,
        is_live: bool,
        (spent, taken): (Usage, Duration),
        controls: &'a Controls,
    ) -> Result<Self> {
        Ok(Self {
            answers: RefCell::new(answers),
            secrets: RefCell::new(servers.secrets()),
            servers,
            is_live,
            has_gone_live: Cell::new(false),
            is_over: watch::Sender::new(false),
            ledger: Ledger::after(servers.budget, spent, taken),
            lanes: Cell::new(0),
            controls,
            near: http::builder().no_proxy().build()?,
            far: http::builder().build()?,
        })
    }

    /// Points `command` at `proxy`.
    pub fn redirect(&self, command: &mut Command, proxy: &Proxy) {
        command.env(
            "OPENAI_BASE_URL",
            proxy.address(Route::Model(Variable::BaseUrl)),
        );
        command.env(
            "OPENAI_API_BASE",
            proxy.address(Route::Model(Variable::ApiBase)),
        );
        command
            .env("LOOPSCOPE_PAGE_URL", proxy.address(Route::Page))
            .env("PYTHONUNBUFFERED", "1");
        if self.servers.search.is_some()
            || self
                .answers
                .borrow()
                .unused()
                .any(|call| call.kind == CallKind::Search)
        {
            command.env("SEARXNG_URL", proxy.address(Route::Search));
        }
        // A client will not start without a key, though no request will need one.
        if !self.is_live && std::env::var_os("OPENAI_API_KEY").is_none() {
            command.env("OPENAI_API_KEY", "replay");
        }
        let exempt = ["NO_PROXY", "no_proxy"]
            .into_iter()
            .filter_map(|name| std::env::var(name).ok());
        let exempt = Vec::from_iter(exempt.chain(["127.0.0.1".to_owned()])).join(",");
        command.envs([("NO_PROXY", &exempt), ("no_proxy", &exempt)]);
    }

    /// Serves until `program` is done. On a halt, `program` is dropped and no more is sent.
    pub async fn serve<T>(
        &self,
        proxy: &mut Proxy,
        scribe: &impl CallSink,
        program: impl Future<Output = Result<T>>,
    ) -> Result<T, Halt> {
        let mut open = FuturesUnordered::new();
        let outcome = {
            let mut program = std::pin::pin!(program);
            loop {
                tokio::select! {
                    biased;
                    Some(answered) = open.next() => if let Err(halt) = answered {
                        break Err(halt);
                    },
                    Some((incoming, responder)) = proxy.requests.recv() => {
                        open.push(self.answer(incoming, responder, scribe));
                    }
                    ended = &mut program => break ended.map_err(Halt::from),
                }
            }
        };
        self.is_over.send_replace(true);
        let mut drained = std::pin::pin!(tokio::time::timeout(DRAIN, open.count()));
        if tokio::time::timeout(Duration::from_secs(1), &mut drained)
            .await
            .is_err()
        {
            let text = "waiting for the replies to calls that have been sent".to_owned();
            self.controls.tell(Live::Retrying {
                lane: u32::MAX,
                text,
            });
            drop(drained.await);
        }
        outcome
    }

    /// What `wait` gives, unless the program is over first.
    async fn unless_over<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        let mut is_over = self.is_over.subscribe();
        tokio::select! {
            biased;
            _ = is_over.wait_for(|is| *is) => None,
            value = wait => Some(value),
        }
    }

    async fn answer(
        &self,
        incoming: Incoming,
        responder: Responder,
        scribe: &impl CallSink,
    ) -> Result<(), Halt> {
        scribe.catch_up()?;
        let credentials = incoming
            .headers
            .iter()
            .filter(|(name, _)| secrets::is_name(name.as_str()));
        self.secrets
            .borrow_mut()
            .extend(credentials.filter_map(|(_, value)| value.to_str().ok()));
        let asked = Asked::of(&incoming, &self.secrets.borrow());
        let call = asked.to_call(Timestamp::now());
        // A client that has timed out during a pause will ask again.
        if self
            .unless_over(self.controls.wait_while_paused())
            .await
            .is_none()
            || responder.is_abandoned()
        {
            return Ok(());
        }
        let recorded = self.answers.borrow_mut().take(&asked);
        let Some(recorded) = recorded else {
            return self
                .pass_on(incoming, responder, &asked, call, scribe)
                .await;
        };
        scribe.call(SeenCall {
            started: call.started,
            request: call.request,
            ..SeenCall::inherited(&recorded)
        })?;
        let wire = Wire::from_reply(&recorded.reply);
        wire.note_issued(&asked, &mut self.secrets.borrow_mut());
        send_whole(responder, &wire).await;
        Ok(())
    }

    async fn pass_on(
        &self,
        incoming: Incoming,
        responder: Responder,
        asked: &Asked,
        call: SeenCall,
        scribe: &impl CallSink,
    ) -> Result<(), Halt> {
        let model = asked.request["model"].as_str();
        let most = self.servers.priced(model, asked.most());
        if !self.is_live {
            return Err(Halt::Diverged(Box::new(
                self.divergence(asked, &incoming, most),
            )));
        }
        let server = match incoming.route {
            Route::Model(variable) => Some(self.servers.destinations.of(&incoming, variable)?),
            Route::Search => self.servers.search.clone(),
            Route::Page => None,
        };
        let Some(reserved) = self.unless_over(self.ledger.reserve(most)).await else {
            return Ok(());
        };
        reserved.map_err(Halt::Suspended)?;
        if !self.has_gone_live.replace(true) {
            scribe.before_going_live(&self.divergence(asked, &incoming, most))?;
        }
        let lane = self.lanes.replace(self.lanes.get() + 1);
        self.controls.tell(Live::Dispatched {
            lane,
            label: asked.label.clone(),
        });
        let mut in_flight = InFlight {
            scribe,
            call: Some(call.clone()),
        };
        let sent = Instant::now();
        let (mut wire, body) = self.exchange(server, incoming, responder, lane).await;

        wire.note_issued(asked, &mut self.secrets.borrow_mut());
        let (mut reply, usage) = wire.to_reply(asked, &self.secrets.borrow());
        if body.is_unheard() && !*self.is_over.borrow() {
            // The program went on without this reply, and so must a replay.
            wire = Wire::lost("timeout", "the program had stopped waiting for the reply");
            reply = wire.to_reply(asked, &self.secrets.borrow()).0;
        }
        let usage = self.servers.priced(model, usage);
        self.ledger.settle(most, usage);
        in_flight.call = None;
        let failure = wire.failure(&self.secrets.borrow());
        scribe.call(SeenCall {
            reply,
            failure,
            usage,
            ms: sent.elapsed().as_millis() as u64,
            ..call
        })?;
        self.controls.tell(Live::Answered {
            lane,
            spent: self.ledger.spent(),
        });
        // Only now does the reply end, so that the call is on disk before the program acts on it.
        if wire.broken.is_some() {
            body.break_off().await;
        }
        Ok(())
    }

    /// Each part of the reply is passed back as it comes.
    async fn exchange(
        &self,
        server: Option<Address>,
        incoming: Incoming,
        responder: Responder,
        lane: u32,
    ) -> (Wire, ReplyBody) {
        let mut response = match self.send(server.as_ref(), incoming).await {
            Ok(response) => response,
            Err(why) => {
                let wire = Wire::lost("connect", &why);
                let body = responder.begin(wire.status, wire.headers.clone());
                body.send(wire.bytes());
                return (wire, body);
            }
        };
        let (status, headers) = (response.status(), end_to_end(response.headers().clone()));
        // A stream stops costing when it is dropped; any other reply has been paid for in full.
        let is_stream = headers
            .get("content-type")
            .is_some_and(|own| own.as_bytes().starts_with(b"text/event-stream"));
        let body = responder.begin(status, headers.clone());
        let mut wire = Wire {
            status,
            headers,
            body: Vec::new(),
            broken: None,
        };
        loop {
            let chunk = tokio::select! {
                biased;
                chunk = response.chunk() => chunk.map_err(|error| http::cause(&error)),
                () = body.abandoned(), if is_stream => Err("the program stopped reading".to_owned()),
            };
            match chunk {
                Ok(Some(chunk)) if wire.body.len() + chunk.len() > MAX_RELAYED_BYTES => {
                    wire.body.truncate(KEPT_OF_OVERSIZED);
                    let why = wire.broken.insert(http::too_large(MAX_RELAYED_BYTES));
                    let text = format!("{why}, and was broken off");
                    self.controls.tell(Live::Retrying { lane, text });
                    return (wire, body);
                }
                Ok(Some(chunk)) => {
                    let text = completion(&String::from_utf8_lossy(&chunk)).content;
                    self.controls.tell(Live::Text { lane, text });
                    wire.body.extend_from_slice(&chunk);
                    body.send(chunk);
                }
                Ok(None) => return (wire, body),
                Err(why) => {
                    wire.broken = (!wire.body.trim_ascii_end().ends_with(b"[DONE]")).then_some(why);
                    return (wire, body);
                }
            }
        }
    }

    async fn send(
        &self,
        server: Option<&Address>,
        incoming: Incoming,
    ) -> Result<reqwest::Response, String> {
        if incoming.route == Route::Search && server.is_none() {
            return Err("no search server is named; set SEARXNG_URL".to_owned());
        }
        let address = format!(
            "{}{}",
            server.map_or("", Address::for_request),
            incoming.target
        );
        let origin = url::Url::parse(&address)
            .map(|url| url.origin().ascii_serialization())
            .unwrap_or_default();
        let is_near = Address::try_from(origin.clone())?.is_loopback();
        let request =
            if is_near { &self.near } else { &self.far }.request(incoming.method, address);
        let sent = request
            .headers(end_to_end(incoming.headers))
            .body(incoming.body)
            .send()
            .await;
        sent.map_err(|error| format!("cannot reach {origin}: {}", http::cause(&error)))
    }

    fn divergence(&self, asked: &Asked, incoming: &Incoming, most: Usage) -> Divergence {
        let answers = self.answers.borrow();
        let nearest = answers.nearest(asked);
        let first = match most.input {
            0 => format!("a {} call at first, with no tokens", asked.kind.name()),
            _ => format!("a call at first: {}", most.as_quote()),
        };
        let label = asked.label.clone();
        let (cause, place, recorded) = match nearest {
            Some(call) => (
                Cause::Request(label),
                call.place.clone(),
                answers.masked(&call.request).0,
            ),
            None => (Cause::Unrecorded(label), Place::default(), Value::Null),
        };
        let host = url::Url::parse(&incoming.target)
            .ok()
            .map(|url| ("page".to_owned(), url.origin().ascii_serialization()));
        Divergence {
            round: place.round,
            step: if place.step == Step::UNFILED {
                Step::WHOLE_ROUND.to_owned()
            } else {
                place.step
            },
            cause,
            recorded,
            actual: answers.masked(&asked.request).0,
            is_outdated: false,
            offer: [("this step".to_owned(), first)]
                .into_iter()
                .chain(host)
                .chain(self.servers.lines())
                .collect(),
        }
    }
}

/// A call that has been sent is journalled, even if loopscope is stopped before its reply.
struct InFlight<'a, S: CallSink> {
    scribe: &'a S,
    call: Option<SeenCall>,
}

impl<S: CallSink> Drop for InFlight<'_, S> {
    fn drop(&mut self) {
        drop(self.call.take().map(|call| self.scribe.call(call)));
    }
}

async fn send_whole(responder: Responder, wire: &Wire) {
    let body = responder.begin(wire.status, wire.headers.clone());
    body.send(wire.bytes());
    if wire.broken.is_some() {
        body.break_off().await;
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    HOP_HEADERS
        .into_iter()
        .for_each(|name| drop(headers.remove(name)));
    headers
}
