//! Holds a call at a breakpoint or in a pause, for a person to read, edit and let go.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::answer::Asked;
use super::{CallSink, Relay};
use crate::compare::diff::edit::{describe, put};
use crate::engine::{Breakpoint, Halt};
use crate::run::{Call, Place, Suspension};
use crate::text::format::as_text;

/// A path that starts with `request` or is `reply`, and its new value.
pub type CallEdit = (Vec<String>, Option<Value>);

/// Whoever decides about a held call. With neither edits nor a screen, a breakpoint ends the run.
#[derive(Default)]
pub struct Holder {
    /// The edits for the first call that hits a breakpoint.
    edits: RefCell<Vec<CallEdit>>,
    /// Whether there were edits, so that later hits are passed over.
    had_edits: bool,
    /// Is given the held call whenever that changes, and nothing once it has gone on.
    show: Option<Box<dyn Fn(Option<HeldCall>)>>,
    /// The round after which to pause again.
    last_round: Cell<Option<u32>>,
    /// Parallel calls are held one at a time.
    gate: Mutex<()>,
}

impl Holder {
    pub fn editing(edits: Vec<CallEdit>) -> Self {
        Self {
            had_edits: !edits.is_empty(),
            edits: edits.into(),
            ..Self::default()
        }
    }

    pub fn has_edits_left(&self) -> bool {
        !self.edits.borrow().is_empty()
    }

    pub fn showing(show: impl Fn(Option<HeldCall>) + 'static) -> Self {
        Self {
            show: Some(Box::new(show)),
            ..Self::default()
        }
    }
}

#[derive(Clone)]
pub struct HeldCall {
    pub call: Call,
    pub place: Option<Place>,
    /// The texts of the request, and then that of any recorded reply, each with its path.
    pub texts: Vec<(Vec<String>, String)>,
    pub is_recorded: bool,
    pub may_be_sent: bool,
    /// The edits so far, in words.
    pub changes: Vec<String>,
    /// Why the last edit was not made.
    pub refusal: Option<String>,
    pub orders: UnboundedSender<HoldOrder>,
}

pub enum HoldOrder {
    Edit(CallEdit),
    /// Lets this call go, and holds the next.
    NextCall,
    /// Lifts the pause until the round has ended.
    NextRound,
}

impl Asked {
    fn recorded_call(&self) -> Option<&Call> {
        self.recorded.as_ref().map(|found| &*found.call)
    }

    fn recorded_answer(&self) -> Option<&str> {
        let answer = self.recorded_call()?.exchange().answer();
        Some(answer).filter(|answer| !answer.is_empty())
    }

    fn texts(&self) -> Vec<(Vec<String>, String)> {
        let in_request = |(path, text): (Vec<String>, &str)| {
            ([vec!["request".to_owned()], path].concat(), text.to_owned())
        };
        let reply = self
            .recorded_answer()
            .map(|text| (vec!["reply".to_owned()], text.to_owned()));
        self.request
            .texts()
            .into_iter()
            .map(in_request)
            .chain(reply)
            .collect()
    }
}

impl Relay<'_> {
    /// Returns once the call may go on, with any edits made to it.
    pub(super) async fn hold(&self, asked: &mut Asked, sink: &dyn CallSink) -> Result<(), Halt> {
        let _gate = self.holder.gate.lock().await;
        let place = |asked: &Asked| sink.place(&asked.call, asked.recorded_call());
        let round_has_ended = self.holder.last_round.get().and_then(|last| {
            let round = place(asked)?.round;
            (round > last).then(|| Breakpoint::Round(round).to_string())
        });
        let hit = sink
            .breakpoint(&asked.call, asked.recorded_call())
            .or(round_has_ended);
        if let Some(hit) = &hit
            && !self.controls.pause_at(hit)
            && !self.holder.had_edits
        {
            return Err(Halt::Suspend(Suspension::at_breakpoint(hit)));
        } else if hit.is_none() && !self.controls.is_paused() {
            return Ok(());
        }
        let (place, mut changes) = (place(asked), Vec::new());
        for edit in self.holder.edits.take() {
            changes.extend(self.edit(asked, edit).context("--edit")?);
        }
        match &self.holder.show {
            Some(show) => self.take_orders(asked, &place, &mut changes, show).await,
            None => self.controls.wait_while_paused().await,
        }
        if !changes.is_empty() {
            sink.edited(place, changes)?;
        }
        Ok(())
    }

    async fn take_orders(
        &self,
        asked: &mut Asked,
        place: &Option<Place>,
        changes: &mut Vec<String>,
        show: &dyn Fn(Option<HeldCall>),
    ) {
        let (orders, mut inbox) = unbounded_channel();
        let mut refusal = None;
        self.holder.last_round.set(None);
        loop {
            show(Some(HeldCall {
                call: asked.call.clone(),
                place: place.clone(),
                texts: asked.texts(),
                is_recorded: asked.recorded.is_some(),
                may_be_sent: !self.mode.is_sealed,
                changes: changes.clone(),
                refusal: refusal.take(),
                orders: orders.clone(),
            }));
            let order = tokio::select! {
                biased;
                order = inbox.recv() => order,
                () = self.controls.wait_while_paused() => None,
            };
            match order {
                Some(HoldOrder::Edit(edit)) => match self.edit(asked, edit) {
                    Ok(made) => changes.extend(made),
                    Err(error) => refusal = Some(format!("{error:#}")),
                },
                Some(HoldOrder::NextRound) => {
                    self.holder
                        .last_round
                        .set(place.as_ref().map(|place| place.round));
                    self.controls.lift_pause();
                    break;
                }
                Some(HoldOrder::NextCall) | None => break,
            }
        }
        show(None);
    }

    /// Makes an edit, and returns it in words. A bad edit changes nothing.
    fn edit(&self, asked: &mut Asked, (path, value): CallEdit) -> Result<Vec<String>> {
        ensure!(
            !self.mode.is_sealed,
            "the calls after an edit will differ from the recording; run it again with --live"
        );
        match path.split_first() {
            Some((part, [])) if part == "reply" => edit_reply(asked, value),
            Some((part, path)) if part == "request" => self.edit_request(asked, path, value),
            _ => bail!(
                "`{}` is not in the call; name one of: {}",
                path.join("."),
                Vec::from_iter(asked.texts().iter().map(|(path, _)| path.join("."))).join(", ")
            ),
        }
    }

    fn edit_request(
        &self,
        asked: &mut Asked,
        path: &[String],
        value: Option<Value>,
    ) -> Result<Vec<String>> {
        let sent = asked.edited.as_deref().unwrap_or(&asked.incoming.body);
        let mut body: Value = serde_json::from_slice(sent)
            .ok()
            .context("only a request in JSON can be edited")?;
        put(&mut body, path, value)?;
        Ok(self.put_body(asked, &body))
    }

    /// Has `body` go out in place of the program's, and returns the difference in words.
    pub(super) fn put_body(&self, asked: &mut Asked, body: &Value) -> Vec<String> {
        let body = body.to_string().into_bytes();
        let request = self.saved_form(&asked.incoming, &body);
        let [old, new] =
            [&asked.request, &request].map(|request| json!({ "request": request.body }));
        if old == new {
            return Vec::new();
        }
        let original = asked
            .call
            .edited_from
            .take()
            .unwrap_or(asked.call.request.clone());
        asked.call = Call {
            started: asked.call.started,
            edited_from: Some(original),
            ..request.to_call(asked.call.kind)
        };
        (asked.edited, asked.request) = (Some(body), request);
        if let Some(superseded) = asked.recorded.take() {
            self.recorded.borrow().pass_over(&superseded);
        }
        describe(&old, &new)
    }
}

fn edit_reply(asked: &mut Asked, value: Option<Value>) -> Result<Vec<String>> {
    let old = json!({ "reply": asked.recorded_answer() });
    let found = asked.recorded.as_mut().filter(|_| !old["reply"].is_null()).context(
        "this call has no recorded reply of a model; edit it in a replay, with `record --replay RUN --live`",
    )?;
    let new = as_text(&value.context("a reply cannot be removed; give its new text")?);
    let edited = found.call.answering(&new);
    found.call = Arc::new(
        edited
            .context("the reply has no place for that text; a tool's arguments must stay JSON")?,
    );
    Ok(describe(&old, &json!({ "reply": new })))
}
