//! One request: held if it must be, then answered from the recording or sent, and journalled.

use std::time::Instant;

use super::{CallSink, Phase, Relay};
use crate::engine::{Halt, Live, Miss};
use crate::record::caller::{Caller, Incoming, Sent};
use crate::record::recorded_calls::Found;
use crate::record::telemetry::is_telemetry;
use crate::run::{Call, CallKind, Suspension, Usage};
use crate::text::secrets;
use crate::wire::ReplyReader;
use crate::wire::http::{Loss, Reply, Request};

/// The tokens that a call with no limit on its output sets aside, until a reply has had more.
const LIKELY_OUTPUT: u64 = 4096;

/// The program's request as it came and as it is saved, with the recorded call that answers it.
pub(super) struct Asked {
    pub incoming: Incoming,
    /// The body to send in place of the program's.
    pub edited: Option<Vec<u8>>,
    pub request: Request,
    pub call: Call,
    pub recorded: Option<Found>,
}

impl Relay<'_> {
    /// Returns whether the caller has had its answer. `kind` holds unless the request shows another.
    pub(super) async fn answer(
        &self,
        caller: &mut impl Caller,
        incoming: Incoming,
        kind: CallKind,
        sink: &dyn CallSink,
    ) -> bool {
        let answered = self.try_answer(caller, incoming, kind, sink).await;
        answered
            .map_err(|halt| self.halt(halt))
            .is_ok_and(|answered| answered.is_some())
    }

    /// Absent if the relay has halted, or the program has stopped waiting.
    async fn try_answer(
        &self,
        caller: &mut impl Caller,
        incoming: Incoming,
        kind: CallKind,
        sink: &dyn CallSink,
    ) -> Result<Option<()>, Halt> {
        if is_telemetry(&incoming) {
            let request = Request::new(
                "POST",
                "",
                &incoming.headers,
                &[],
                &mut self.secrets.borrow_mut(),
            );
            match self.mode.is_replay {
                true => caller.answer(&Reply::empty()).await,
                false => caller.pass(incoming, &request).await,
            }
            return Ok(Some(()));
        }
        sink.catch_up()?;
        let request = self.saved_form(&incoming, &incoming.body);
        let call = request.to_call(kind);
        let recorded = self.recorded.borrow_mut().take(&call, &request);
        let mut asked = Asked {
            incoming,
            edited: None,
            request,
            call,
            recorded,
        };
        let held = self.unless_halted(self.hold(&mut asked, sink)).await;
        // A client that has timed out during a pause will ask again.
        if held.transpose()?.is_none() || caller.is_abandoned() {
            asked
                .recorded
                .inspect(|found| self.recorded.borrow_mut().put_back(found));
            return Ok(None);
        }
        let Some(found) = asked.recorded else {
            let body = asked.edited.as_deref().unwrap_or(&asked.incoming.body);
            if let Some(body) = self.rewriter.rewritten(body) {
                self.put_body(&mut asked, &body);
            }
            return self.send(caller, asked, sink).await;
        };
        let turn = self.recorded.borrow().turn_of(&found);
        let turn = turn.await;
        self.rewriter.hear(&found.call);
        sink.call(found.as_reply_to(asked.call))?;
        caller.answer(&found.reply()).await;
        drop(turn);
        Ok(Some(()))
    }

    pub(super) fn saved_form(&self, incoming: &Incoming, body: &[u8]) -> Request {
        let Incoming {
            method,
            target,
            headers,
            ..
        } = incoming;
        let mut known = self.secrets.borrow_mut();
        let credentials = headers
            .iter()
            .filter(|(name, _)| secrets::is_name(name.as_str()));
        known.extend(credentials.filter_map(|(_, value)| value.to_str().ok()));
        Request::new(method.as_str(), target, headers, body, &mut known)
    }

    async fn send(
        &self,
        caller: &mut impl Caller,
        Asked {
            incoming,
            edited,
            request,
            mut call,
            ..
        }: Asked,
        sink: &dyn CallSink,
    ) -> Result<Option<()>, Halt> {
        let most = self.servers.priced(request.model(), call.usage);
        if self.mode.is_sealed {
            return Err(Halt::Unrecorded(vec![self.miss(&call, most)]));
        }
        caller.check()?;
        let Some(reserved) = self.unless_halted(self.reserve(&call, &request)).await else {
            return Ok(None);
        };
        let reserved = reserved.map_err(Halt::Suspend)?;
        let lane = self.sent.replace(self.sent.get() + 1);
        if lane == 0 {
            sink.before_going_live(self.miss(&call, most))?;
        }
        let label = call.label.clone();
        self.controls.tell(Live::Dispatched { lane, label });
        let mut in_flight = InFlight::new(self, sink, &call);
        let (began, mut reader) = (Instant::now(), ReplyReader::new(&request));
        let hear = |piece: &[u8]| {
            let text = reader.push(piece);
            self.controls.tell(Live::Text { lane, text });
        };
        let Sent { reply, body } = tokio::select! {
            biased;
            sent = caller.send(incoming, edited, &request, hear) => sent,
            halt = self.cut_off() => return Err(halt),
        };
        if let Some(why) = reply.broken.as_ref().filter(|_| reply.is_oversized) {
            let text = format!("{why}, and is not recorded whole");
            self.controls.tell(Live::Trouble { lane, text });
        }

        reply.complete(&mut call, &request, &mut self.secrets.borrow_mut());
        let usage = self.servers.priced(request.model(), call.usage);
        if body.as_ref().is_some_and(|body| body.is_unheard())
            && *self.phase.borrow() == Phase::Running
        {
            // The program went on without this reply, and so must a replay.
            let lost = Reply::lost(
                Loss::Timeout,
                "the program had stopped waiting for the reply",
            );
            lost.complete(&mut call, &request, &mut self.secrets.borrow_mut());
        }
        self.longest_reply.update(|tokens| tokens.max(usage.output));
        self.ledger.settle(reserved, usage);
        (call.usage, call.ms, in_flight.call) = (usage, began.elapsed().as_millis() as u64, None);
        self.rewriter.hear(&call);
        sink.call(call)?;
        let spent = self.ledger.spent();
        self.controls.tell(Live::Answered { lane, spent });
        // Only now does the reply end, so that the call is saved before the program acts on it.
        if let Some(body) = body {
            body.end(&reply).await;
        }
        Ok(Some(()))
    }

    /// Sets aside what `call` may cost, and returns that. With no limit on its output that is a
    /// guess. Where the guess does not fit, the call goes alone, on its input.
    async fn reserve(&self, call: &Call, request: &Request) -> Result<Usage, Suspension> {
        let least = self.servers.priced(request.model(), call.usage);
        if call.kind == CallKind::Model && !request.limits_output() {
            let output = self.longest_reply.get().max(LIKELY_OUTPUT);
            let likely = self.servers.priced(
                request.model(),
                Usage {
                    output,
                    ..call.usage
                },
            );
            if self.ledger.reserve(likely).await.is_ok() {
                return Ok(likely);
            }
        }
        self.ledger.reserve(least).await.map(|()| least)
    }

    /// Its place is that of the nearest recorded call, if there is one.
    fn miss(&self, call: &Call, most: Usage) -> Miss {
        let recorded = self.recorded.borrow();
        let nearest = recorded.nearest(call);
        let (request, then) = recorded.to_compare(call, nearest);
        Miss {
            place: nearest.map(|call| call.place.clone()).unwrap_or_default(),
            label: call.label.clone(),
            request,
            recorded: then,
            server: Request::of(call).and_then(|request| request.origin()),
            service: None,
            most,
        }
    }
}

/// A call that has been sent is journalled, even if loopscope is stopped before its reply.
struct InFlight<'a> {
    relay: &'a Relay<'a>,
    sink: &'a dyn CallSink,
    call: Option<Call>,
}

impl<'a> InFlight<'a> {
    fn new(relay: &'a Relay<'a>, sink: &'a dyn CallSink, call: &Call) -> Self {
        relay.in_flight.send_modify(|calls| *calls += 1);
        let call = Some(call.clone());
        Self { relay, sink, call }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        drop(self.call.take().map(|call| self.sink.call(call)));
        self.relay.in_flight.send_modify(|calls| *calls -= 1);
    }
}
