//! A live call, from its first attempt until it is in the journal. This is the only retry loop.
//!
//! However the call ends, by a reply, by the budget or by the user quitting, what its attempts
//! have cost is recorded.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::context::Request;
use super::{Context, Live, MAX_FAILURES};
use crate::run::{Attempt, Call, Failure, FailureKind, Suspension, Usage};
use crate::services::{AttemptError, Next, Services};
use crate::text::secrets::{Known, each_string};
use crate::text::{estimate_tokens, format};

/// How often a wait is counted down, and can notice that the run has been suspended.
const TICK: Duration = Duration::from_secs(1);
/// What a reply that outgrows its reservation reserves at a time.
const MORE_TOKENS: u64 = 256;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const WAIT_GROWTH: u32 = 4;
/// The longest wait, whatever `Retry-After` says: a longer outage suspends the run instead.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// Takes the text of a reply as it comes in.
pub(super) type OnText<'a> = &'a dyn Fn(&str);

pub(super) struct LiveCall<'a> {
    cx: &'a Context<'a>,
    services: &'a Services,
    request: Request<'a>,
    started: Instant,
    /// The attempts that have ended and are not in the journal yet, and their cost.
    attempts: RefCell<(Vec<Attempt>, Usage)>,
    open: RefCell<Option<OpenAttempt>>,
    /// Notified when a reply outgrows the budget.
    overrun: Notify,
    /// The secrets to hide in a reply. An error hides shorter ones too.
    keys: Known,
}

/// The attempt that is out.
struct OpenAttempt {
    dispatched: Instant,
    reserved: Usage,
    text: String,
    /// How much of `text` has been shown.
    shown: usize,
    /// Up to this length, `text` is sure to be within `reserved`.
    covered: usize,
}

impl<'a> LiveCall<'a> {
    pub fn new(cx: &'a Context<'a>, services: &'a Services, request: Request<'a>) -> Self {
        Self {
            cx,
            services,
            request,
            started: Instant::now(),
            attempts: RefCell::default(),
            open: RefCell::default(),
            overrun: Notify::new(),
            keys: services.secrets.sure(),
        }
    }

    /// Tries until there is a reply or no hope of one. `None` if nothing could be sent at all.
    pub async fn send<T: Serialize>(
        self,
        attempt: impl AsyncFn(&Services, OnText) -> Result<(T, Usage), AttemptError>,
    ) -> anyhow::Result<Option<Arc<Call>>> {
        let result = tokio::select! {
            biased;
            result = self.retry(attempt) => result,
            () = self.overrun.notified() => None,
            refusal = self.cx.ledger.deadline() => {
                self.cx.suspend(refusal);
                None
            }
        };
        let result = result.or_else(|| self.break_off("broken off, as the budget is spent"));
        result.map(|result| self.record(result)).transpose()
    }

    /// Makes attempts until one ends the call. `None` where the run was suspended first.
    async fn retry<T: Serialize>(
        &self,
        attempt: impl AsyncFn(&Services, OnText) -> Result<(T, Usage), AttemptError>,
    ) -> Option<Result<Value, Failure>> {
        let mut waits = 0;
        loop {
            self.dispatch().await?;
            // Boxed, since it is large: inlined in every future above, it can overflow the stack.
            let failed = match Box::pin(attempt(self.services, &|text| self.receive(text))).await {
                Ok((reply, usage)) => {
                    let mut reply = json!(reply);
                    each_string(&mut reply, &mut |text| *text = self.keys.hide_values(text));
                    self.close(Some(usage), None, None);
                    return Some(Ok(reply));
                }
                Err(failed) => failed,
            };
            let error = self.services.secrets.hide_values(&failed.error);
            let plan = back_off(failed.next, &mut waits);
            let remedy = plan.as_ref().ok().map(|(_, remedy)| remedy.clone());
            self.close(Some(failed.usage), Some(&error), remedy);
            match plan {
                Err(fault) => return Some(Err(Failure::new(fault, error))),
                Ok((wait, remedy)) => self.wait(wait, &remedy, &error).await,
            }
        }
    }

    async fn dispatch(&self) -> Option<()> {
        let (cx, most) = (self.cx, self.request.most);
        let reserved = cx.ledger.reserve(most).await;
        reserved.map_err(|refusal| cx.suspend(refusal)).ok()?;
        if cx.is_suspended() {
            cx.ledger.settle(most, Usage::default());
            return None;
        }
        self.open.replace(Some(OpenAttempt {
            dispatched: Instant::now(),
            reserved: most,
            text: String::new(),
            shown: 0,
            covered: 0,
        }));
        let (lane, label) = (self.request.place.lane, self.request.label.to_owned());
        cx.tell(Live::Dispatched { lane, label });
        Some(())
    }

    async fn wait(&self, mut left: Duration, remedy: &str, error: &str) {
        let (lane, text) = (self.request.place.lane, format!("{remedy}: {error}"));
        self.cx.tell(Live::Trouble { lane, text });
        while !left.is_zero() && !self.cx.is_suspended() {
            let text = format!("{}: {error}", trying_again(left));
            self.cx.tell(Live::Waiting { lane, text });
            sleep(left.min(TICK)).await;
            left = left.saturating_sub(TICK);
        }
    }

    fn receive(&self, more: &str) {
        let mut open = self.open.borrow_mut();
        let Some(open) = open.as_mut() else { return };
        open.text += more;

        let ready = self.keys.without_opening(&open.text[open.shown..]);
        open.shown += ready.len();
        let (lane, text) = (self.request.place.lane, self.keys.hide_values(ready));
        self.cx.tell(Live::Text { lane, text });
        if let Err(refusal) = self.extend_reservation(open) {
            self.cx.suspend(refusal);
            self.overrun.notify_one();
        }
    }

    /// A server that ignores the output limit may go on only as far as the budget allows.
    fn extend_reservation(&self, open: &mut OpenAttempt) -> Result<(), Suspension> {
        if open.text.len() <= open.covered {
            return Ok(());
        }
        let tokens = estimate_tokens(&open.text);
        if tokens > open.reserved.output {
            let more = self.priced(0, tokens - open.reserved.output + MORE_TOKENS);
            self.cx.ledger.reserve_more(more)?;
            open.reserved = open.reserved + more;
        }
        // No byte is more than a token.
        let room = usize::try_from(open.reserved.output - tokens).unwrap_or(usize::MAX);
        open.covered = open.text.len().saturating_add(room);
        Ok(())
    }

    fn priced(&self, input: u64, output: u64) -> Usage {
        let usage = Usage::estimate(input, output);
        let cost = self.request.price.map(|price| price.of(usage));
        Usage { cost, ..usage }
    }

    /// Ends the attempt that is out, if any. With no `usage`, it cost its prompt and what came.
    fn close(&self, usage: Option<Usage>, error: Option<&str>, remedy: Option<String>) {
        let Some(open) = self.open.take() else { return };
        let usage = usage.unwrap_or_else(|| match open.reserved.input {
            0 => Usage::default(),
            input => self.priced(input, estimate_tokens(&open.text)),
        });
        self.cx.ledger.settle(open.reserved, usage);

        let partial = error.map_or("", |_| &open.text[..open.shown]);
        let (attempts, spent) = &mut *self.attempts.borrow_mut();
        *spent = *spent + usage;
        attempts.push(Attempt {
            ms: open.dispatched.elapsed().as_millis() as u64,
            error: error.map(String::from),
            remedy,
            partial: self.services.secrets.hide_values(partial),
        });
    }

    /// Ends the call as an outage, so that `resume` makes it again.
    fn break_off(&self, why: &str) -> Option<Result<Value, Failure>> {
        self.close(None, Some(why), None);
        let error = self.attempts.borrow().0.last()?.error.clone()?;
        Some(Err(Failure::new(FailureKind::Outage, error)))
    }

    fn record(&self, result: Result<Value, Failure>) -> anyhow::Result<Arc<Call>> {
        let (attempts, usage) = self.attempts.take();
        let call = self.request.answered(result, usage, self.started);
        self.cx.record(Call { attempts, ..call })
    }
}

impl Drop for LiveCall<'_> {
    /// Records a call that the user has quit. If that fails, it is lost, as when killed.
    fn drop(&mut self) {
        let result = self.break_off("broken off, as the run was stopped");
        if let Some(result) = result.filter(|_| self.attempts.borrow().1.tokens() > 0) {
            drop(self.record(result));
        }
    }
}

/// How long to wait before the next attempt, and the remedy in words; or why there is no next.
/// `waits` counts the failures of the call that waiting might have cured.
fn back_off(next: Next, waits: &mut u32) -> Result<(Duration, String), FailureKind> {
    match next {
        Next::GiveUp(fault) => Err(fault),
        Next::Adjusted(change) => Ok((Duration::ZERO, change)),
        Next::Wait(_) if *waits + 1 >= MAX_FAILURES as u32 => Err(FailureKind::Outage),
        Next::Wait(asked) => {
            let grown = FIRST_WAIT * WAIT_GROWTH.pow(*waits);
            let wait = asked.unwrap_or(grown).min(MAX_WAIT);
            *waits += 1;
            Ok((wait, trying_again(wait)))
        }
    }
}

fn trying_again(wait: Duration) -> String {
    let wait = format::duration(wait.as_millis() as u64);
    format!("trying again in {wait}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_up_to_a_cap_and_three_failures_are_an_outage() {
        for (asked, expected) in [(None, [1, 4]), (Some(86_400), [60, 60]), (Some(0), [0, 0])] {
            let mut waits = 0;
            let mut wait = || {
                let next = back_off(Next::Wait(asked.map(Duration::from_secs)), &mut waits);
                next.map(|(wait, _)| wait.as_secs())
            };
            assert_eq!([wait(), wait()], expected.map(Ok));
            assert_eq!(wait(), Err(FailureKind::Outage));
        }
    }
}
