//! Answers a program's requests: from a recording where it can, and else from the real servers.

mod answer;
mod hold;
mod rewrite;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

pub use self::hold::{CallEdit, HeldCall, HoldOrder, Holder};
pub use self::rewrite::Rewriter;
use super::caller::Incoming;
use super::environment::{Mode, environment};
use super::hooks::{GraphState, Hooks, Line, Message};
use super::proxy::{Proxy, Responder, Route};
use super::telemetry::is_telemetry;
use super::upstream::{Proxied, Upstream};
use super::{Environment, RecordedCalls, Servers};
use crate::engine::{Controls, Halt, Ledger, Live, Miss};
use crate::run::{Call, CallKind, Conditions, Place};
use crate::services::process::Process;
use crate::text::secrets::{Known, STAND_IN};

/// How long to wait for the replies that have been paid for, once no more may be sent.
const DRAIN: Duration = Duration::from_secs(120);
/// How long a program has to clean up before it is killed.
const GRACE: Duration = Duration::from_secs(3);
/// How long a hook's line stays open after the signal, which should reach the program first.
const LINGER: Duration = Duration::from_millis(200);

/// Takes the calls that go through a relay.
pub trait CallSink {
    /// A request has come. All that the program has saved by now came before it.
    fn catch_up(&self) -> Result<()> {
        Ok(())
    }

    /// Says why `call` should be held back, if it should. `recorded` would answer it.
    fn breakpoint(&self, _call: &Call, _recorded: Option<&Call>) -> Option<String> {
        None
    }

    /// The round and the step that `call` belongs to.
    fn place(&self, _call: &Call, _recorded: Option<&Call>) -> Option<Place> {
        None
    }

    /// A person has made these changes to a call, which now goes on.
    fn edited(&self, _: Option<Place>, _changes: Vec<String>) -> Result<()> {
        Ok(())
    }

    /// The first request that no recording answers is about to go out.
    fn before_going_live(&self, _: Miss) -> Result<()> {
        Ok(())
    }

    fn call(&self, call: Call) -> Result<()>;

    fn graph_state(&self, _: GraphState, _: Value) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Running,
    /// Nothing more may be sent.
    Halted,
    /// The program is being ended, or has ended.
    Ending,
}

pub struct Relay<'a> {
    pub recorded: RefCell<RecordedCalls>,
    pub secrets: RefCell<Known>,
    pub conditions: Conditions,
    pub mode: Mode,
    pub holder: Holder,
    pub rewriter: Rewriter,
    /// The libraries and programs whose requests no hook sees.
    pub unhooked: RefCell<BTreeSet<String>>,
    /// Whether a hook has asked about any request.
    pub is_hooked: Cell<bool>,
    servers: &'a Servers,
    upstream: Upstream,
    /// How many calls have gone out. Each has a lane of its own.
    sent: Cell<u32>,
    in_flight: watch::Sender<usize>,
    /// The most tokens that a reply has had.
    longest_reply: Cell<u64>,
    phase: watch::Sender<Phase>,
    halt: RefCell<Option<Halt>>,
    is_interrupted: watch::Sender<bool>,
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
    ) -> Self {
        let spent = earlier.iter().map(|call| call.usage).sum();
        let taken = earlier
            .iter()
            .map(|call| call.ms)
            .fold(0, u64::saturating_add);
        let mut secrets = servers.secrets();
        secrets.add([STAND_IN].into_iter());
        Self {
            mode: Mode {
                is_replay: true,
                is_sealed: !recorded.is_live,
                wants_states: false,
            },
            conditions: servers.conditions(),
            recorded: RefCell::new(recorded),
            secrets: RefCell::new(secrets),
            holder: Holder::default(),
            rewriter: Rewriter::default(),
            unhooked: RefCell::default(),
            is_hooked: Cell::new(false),
            servers,
            upstream: Upstream::default(),
            sent: Cell::new(0),
            in_flight: watch::Sender::new(0),
            longest_reply: Cell::new(0),
            phase: watch::Sender::new(Phase::Running),
            halt: RefCell::default(),
            is_interrupted: watch::Sender::new(false),
            ledger: Ledger::after(servers.budget, spent, Duration::from_millis(taken)),
            controls,
        }
    }

    /// Runs `program` with the variables that lead its requests here. After a halt nothing more
    /// is sent, and it has a moment to end before it is dropped.
    pub async fn serve<T>(
        &self,
        sink: &dyn CallSink,
        program: impl AsyncFnOnce(Environment) -> Result<T>,
    ) -> Result<T, Halt> {
        let (mut proxy, hooks) = (Proxy::listen().await?, Hooks::install().await?);
        let variables = environment(self.servers, &proxy, &hooks, &self.conditions, self.mode)?;
        let (secret, pages) = (proxy.secret().to_owned(), proxy.address(Route::Page));
        let mut open = FuturesUnordered::new();
        let ended = {
            let (mut program, mut stop) = (pin!(program(variables)), pin!(self.stop(&hooks)));
            loop {
                tokio::select! {
                    biased;
                    Some(()) = open.next() => {}
                    Some((route, incoming, responder)) = proxy.requests.recv() => {
                        open.push(self.attend_proxy(route, incoming, responder, &pages, sink).left_future());
                    }
                    line = hooks.accept() => {
                        open.extend(line.map(|line| self.attend_hook(line, &secret, sink).right_future()));
                    }
                    ended = &mut program => break ended,
                    () = &mut stop => break Err(anyhow!("the program was ended")),
                }
            }
        };
        self.phase.send_replace(Phase::Ending);
        self.drain(open.count()).await;
        self.halt.take().map_or_else(|| Ok(ended?), Err)
    }

    /// Runs the program's `process`, and asks it to end when that is due.
    pub async fn attend(
        &self,
        process: Process,
        input: &[u8],
        hear: impl Fn(&[u8], bool),
    ) -> io::Result<ExitStatus> {
        process
            .run_until(input, hear, self.reached(Phase::Ending))
            .await
    }

    /// Sends nothing more, and ends the program. The first halt is the one that counts.
    pub fn halt(&self, halt: Halt) {
        self.halt.borrow_mut().get_or_insert(halt);
        if *self.phase.borrow() == Phase::Running {
            self.phase.send_replace(Phase::Halted);
        }
    }

    /// Ends the program at the user's wish, without waiting for its calls.
    pub fn interrupt(&self) {
        self.halt(Halt::Error(anyhow!("interrupted")));
        self.is_interrupted.send_replace(true);
    }

    async fn reached(&self, phase: Phase) {
        drop(self.phase.subscribe().wait_for(|now| *now >= phase).await);
    }

    /// What `wait` gives, unless the relay halts first.
    async fn unless_halted<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.reached(Phase::Halted) => None,
            value = wait => Some(value),
        }
    }

    /// Resolves when a halted program has had its time. A hooked one receives its own replies, so
    /// those that are under way come first.
    async fn stop(&self, hooks: &Hooks) {
        self.reached(Phase::Halted).await;
        if self.is_hooked.get() {
            self.drain(self.in_flight.subscribe().wait_for(|calls| *calls == 0))
                .await;
        }
        hooks.announce_stop();
        self.phase.send_replace(Phase::Ending);
        sleep(GRACE).await;
    }

    async fn drain(&self, replies: impl Future) {
        let mut drained = pin!(timeout(DRAIN, replies));
        if timeout(Duration::from_secs(1), &mut drained).await.is_err() {
            let text = "waiting for the replies to calls that have been sent".to_owned();
            self.controls.tell(Live::Trouble {
                lane: u32::MAX,
                text,
            });
            drop(drained.await);
        }
    }

    async fn attend_proxy(
        &self,
        route: Route,
        incoming: Incoming,
        responder: Responder,
        pages: &str,
        sink: &dyn CallSink,
    ) {
        let mut caller = Proxied {
            server: self.servers.server_for(route, &incoming),
            responder: Some(responder),
            upstream: &self.upstream,
            pages,
        };
        if route != Route::Stray || is_telemetry(&incoming) {
            let kind = if route == Route::Search {
                CallKind::Search
            } else {
                CallKind::Page
            };
            self.answer(&mut caller, incoming, kind, sink).await;
        } else if self.mode.is_sealed {
            let address = incoming.target.split('?').next().unwrap_or_default();
            self.refuse_escape(&format!("{} {address}", incoming.method));
        }
        if caller.responder.is_some() && self.halt.borrow().is_some() {
            self.after_signal().await;
        }
    }

    async fn attend_hook(&self, mut line: Line, secret: &str, sink: &dyn CallSink) {
        let mut is_open = self.while_running(line.knows(secret)).await == Some(true);
        while is_open && let Some(Some((message, body))) = self.while_running(line.receive()).await
        {
            match message {
                Message::Ask {
                    method,
                    url,
                    headers,
                } => {
                    self.is_hooked.set(true);
                    let incoming = Incoming::from_hook(&method, url, headers, body);
                    is_open = self.answer(&mut line, incoming, CallKind::Page, sink).await;
                }
                Message::State(facts) => {
                    let state = serde_json::from_slice(&body);
                    if let Ok(Err(error)) = state.map(|state| sink.graph_state(facts, state)) {
                        self.halt(Halt::Error(error));
                    }
                }
                Message::Unhooked { name } => drop(self.unhooked.borrow_mut().insert(name)),
                Message::Escape { request } => {
                    self.refuse_escape(&request);
                    is_open = false;
                }
                Message::Head { .. } | Message::Data | Message::End { .. } => return,
            }
        }
        if !is_open && self.halt.borrow().is_some() {
            self.reached(Phase::Ending).await;
            line.linger(LINGER).await;
        }
    }

    /// What `wait` gives, unless the program is over first. What it had sent by then is still read.
    async fn while_running<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            value = wait => Some(value),
            () = self.after_signal() => None,
        }
    }

    async fn after_signal(&self) {
        self.reached(Phase::Ending).await;
        sleep(LINGER).await;
    }

    /// Resolves when the time of the budget is spent, or the user has ended the program.
    async fn cut_off(&self) -> Halt {
        let mut is_interrupted = self.is_interrupted.subscribe();
        tokio::select! {
            spent = self.ledger.deadline() => Halt::Suspend(spent),
            _ = is_interrupted.wait_for(|is_it| *is_it) => Halt::Error(anyhow!("interrupted")),
        }
    }

    fn refuse_escape(&self, request: &str) {
        let request = self.secrets.borrow().hide(request);
        self.halt(Halt::Error(anyhow!(
            "the program was stopped at a request that loopscope cannot answer: {request}. It does \
             not go through a client that loopscope hooks, so it was never recorded. Nothing was \
             sent; --live lets it through"
        )));
    }
}
