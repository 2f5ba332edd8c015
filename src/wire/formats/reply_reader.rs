//! Puts a reply of any format together from the pieces of its body, streamed or not.

use serde_json::{Deserializer, Value, json};

use super::Format;
use crate::wire::{ChatStream, Completion, ErrorReply, http, sse};

pub struct ReplyReader {
    format: Format,
    /// Known from the first byte: `true` for server-sent events, `false` for plain JSON values.
    is_events: Option<bool>,
    events: sse::Decoder,
    /// The plain JSON that has yet to be read.
    unread: Vec<u8>,
    stream: ChatStream,
    error: Option<ErrorReply>,
}

impl ReplyReader {
    pub fn new(request: &http::Request) -> Self {
        Self {
            format: Format::of(request),
            is_events: None,
            events: sse::Decoder::default(),
            unread: Vec::new(),
            stream: ChatStream::default(),
            error: None,
        }
    }

    /// Returns the text that a `piece` of a stream brought.
    pub fn push(&mut self, piece: &[u8]) -> String {
        let first = piece.trim_ascii_start().first();
        self.is_events = self.is_events.or(first.map(|byte| !b"{[".contains(byte)));
        if self.is_events == Some(true) {
            let events = self.events.push(piece);
            return events.iter().map(|data| self.absorb_event(data)).collect();
        }
        self.unread.extend_from_slice(piece);
        // Only a line that holds a whole value can be shown before the end.
        match piece.ends_with(b"}\n") && !self.unread.starts_with(b"[") {
            true => self.absorb_values(),
            false => String::new(),
        }
    }

    /// The reply, and any error that it holds despite its status.
    pub(in crate::wire) fn read(mut self, body: &[u8]) -> (Completion, Option<ErrorReply>) {
        self.push(body);
        self.absorb_values();
        if let Some(data) = self.events.finish() {
            self.absorb_event(&data);
        }
        (self.stream.finish(), self.error)
    }

    fn absorb_event(&mut self, data: &str) -> String {
        let value = serde_json::from_str(data).ok();
        let value = value.or_else(|| self.stream.parse_split(data));
        value.map(|value| self.absorb(value)).unwrap_or_default()
    }

    fn absorb_values(&mut self) -> String {
        let mut parser = Deserializer::from_slice(&self.unread).into_iter::<Value>();
        let values: Vec<_> = parser.by_ref().map_while(Result::ok).collect();
        let read = parser.byte_offset();
        self.unread.drain(..read);
        let events = values.into_iter().flat_map(|value| match value {
            Value::Array(events) => events,
            whole => vec![whole],
        });
        events.map(|event| self.absorb(event)).collect()
    }

    fn absorb(&mut self, event: Value) -> String {
        // The Responses API nests its error in the response, or has it as an event of its own.
        let error = ErrorReply::inside(&event).or_else(|| ErrorReply::inside(&event["response"]));
        let is_error = event["type"] == "error" || event["status"] == "failed";
        let bare = || ErrorReply::inside(&json!({ "error": event }));
        self.error = (self.error.take().or(error)).or_else(|| is_error.then(bare)?);
        self.stream.absorb(&(self.format.chunk)(event))
    }
}
