//! A file for each vendor's format. Each turns a call's JSON into one typed exchange.

mod anthropic;
pub mod openai_chat;
mod openai_responses;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::Value;

use super::chat_stream::content_and_thoughts;
use super::{ChatStream, Completion, http, sse};
use crate::run::{Call, CallKind, Exchange, ToolCall, Turn};

const FORMATS: [Format; 3] = [
    openai_chat::FORMAT,
    openai_responses::FORMAT,
    anthropic::FORMAT,
];

#[derive(Clone, Copy)]
pub(super) struct Format {
    /// How the path of a request ends.
    endpoint: &'static str,
    prompt: fn(&Value) -> Vec<Turn>,
    /// Translates a whole reply, or one event of a stream, into a chunk of an OpenAI chat.
    chunk: fn(Value) -> Value,
}

impl Format {
    pub fn at(path: &str) -> Option<Self> {
        (FORMATS.into_iter()).find(|format| path.ends_with(format.endpoint))
    }

    fn of(request: &http::Request) -> Self {
        Self::at(request.path()).unwrap_or(openai_chat::FORMAT)
    }
}

/// Puts a reply together from the pieces of its body, streamed or not.
pub struct ReplyReader {
    format: Format,
    events: sse::Decoder,
    stream: ChatStream,
}

impl ReplyReader {
    pub fn new(request: &http::Request) -> Self {
        Self {
            format: Format::of(request),
            events: sse::Decoder::default(),
            stream: ChatStream::default(),
        }
    }

    /// Returns the text that a `piece` of a stream brought.
    pub fn push(&mut self, piece: &[u8]) -> String {
        let events = self.events.push(piece);
        events.iter().filter_map(|data| self.absorb(data)).collect()
    }

    fn absorb(&mut self, json: &str) -> Option<String> {
        let value = serde_json::from_str(json).ok();
        let value = value.or_else(|| self.stream.parse_split(json))?;
        Some(self.stream.absorb(&(self.format.chunk)(value)))
    }

    pub(super) fn read(mut self, body: &[u8]) -> Completion {
        if body.trim_ascii_start().starts_with(b"{") {
            self.absorb(&String::from_utf8_lossy(body));
        } else {
            self.push(body);
            self.events.finish().and_then(|data| self.absorb(&data));
        }
        self.stream.finish()
    }
}

impl Call {
    /// What was said, worked out from the journal's raw request and reply when it is first wanted.
    pub fn exchange(&self) -> &Exchange {
        self.cache.0.get_or_init(|| read(self))
    }
}

fn read(call: &Call) -> Exchange {
    let is_chat = matches!(call.kind, CallKind::Model | CallKind::Extractive);
    if !is_chat && call.kind != CallKind::Embedding {
        return Exchange::default();
    }
    // A built-in step's request has the shape of a chat, and its reply is already put together.
    let request = http::Request::of(call);
    let body = request
        .as_ref()
        .map_or(&*call.request, |request| &request.body);
    let format = request.as_ref().map_or(openai_chat::FORMAT, Format::of);
    let reply = match &request {
        _ if !is_chat || call.failure.is_some() => None,
        Some(request) => Some(ReplyReader::new(request).read(&http::Reply::of(call).body)),
        None => Completion::deserialize(&*call.reply).ok(),
    };
    let response_format = [&body["response_format"], &body["text"]["format"]];
    let mut exchange = Exchange {
        model: body["model"].as_str().map(String::from),
        temperature: body["temperature"].as_f64(),
        max_output_tokens: output_limit(body),
        wants_json: (response_format.iter())
            .any(|format| text(&format["type"]).starts_with("json")),
        prompt: (format.prompt)(body),
        ..Exchange::default()
    };
    if let Some(reply) = reply {
        (exchange.reasoning, exchange.finish_reason) = (reply.reasoning.text, reply.finish_reason);
        exchange.reply = Some(Turn {
            tool_calls: reply.tool_calls,
            ..turn("assistant", &reply.content.into())
        });
    }
    exchange
}

pub(super) fn output_limit(body: &Value) -> Option<u64> {
    let names = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
    names.into_iter().find_map(|name| body[name].as_u64())
}

/// `content` is a text, or a list of parts.
fn turn(role: &str, content: &Value) -> Turn {
    Turn {
        role: role.to_owned(),
        text: content_and_thoughts(content).0,
        ..Turn::default()
    }
}

fn tool_call(id: &Value, name: &Value, arguments: &Value) -> ToolCall {
    let arguments = (arguments.as_str()).map_or_else(|| arguments.to_string(), String::from);
    ToolCall {
        id: text(id).to_owned(),
        ..ToolCall::new(text(name), arguments)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}
