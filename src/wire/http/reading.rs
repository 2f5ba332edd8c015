//! Works out what a journal's calls mean as today's formats read them.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Reply, Request};
use crate::run::{Call, CallKind, Messages, Usage};
use crate::text::secrets::Known;
use crate::wire::formats::Format;

/// How many conversations may take turns and still each share its messages.
const CONVERSATIONS: usize = 32;

/// Takes the calls of one journal in order.
#[derive(Debug, Default)]
pub struct CallReader {
    /// The messages of the latest calls, the newest first.
    recent: VecDeque<Messages>,
}

impl CallReader {
    pub fn read(&mut self, mut call: Call) -> Call {
        let Some(mut request) = Request::of(&call) else {
            return call;
        };
        call.kind = request.kind(call.kind);
        if !call.reply.is_null() {
            let (failure, usage) = Reply::of(&call).outcome(&request, call.kind, &Known::default());
            call.failure = call.failure.take().or(failure);
            if call.usage.estimated || call.usage.tokens() == 0 {
                let cost = call.usage.cost;
                call.usage = usage.map_or(call.usage, |usage| Usage { cost, ..usage });
            }
        }
        let format = Format::of(&request);
        if call.kind == CallKind::Model
            && let Some(Value::Array(list)) = request.body.get_mut(format.list)
        {
            call.messages = self.share(std::mem::take(list), format);
            call.request = Arc::new(json!(request));
        }
        call
    }

    fn share(&mut self, list: Vec<Value>, format: Format) -> Messages {
        let starts = self.recent.iter().map(|known| known.common_start(&list));
        let best = starts.enumerate().max_by_key(|(_, (count, _))| *count);
        let (at, (count, mut messages)) = best.unwrap_or_default();
        // A conversation that has gone on is known by its newer list.
        if self.recent.get(at).map(|known| known.in_order().count()) == Some(count) {
            self.recent.remove(at);
        }
        for message in list.into_iter().skip(count) {
            let turns = (format.prompt)(&json!({ format.list: [message] }));
            messages = messages.followed_by(message, turns);
        }
        self.recent.push_front(messages.clone());
        self.recent.truncate(CONVERSATIONS);
        messages
    }
}
