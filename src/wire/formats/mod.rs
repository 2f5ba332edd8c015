//! A file for each vendor's format. Each turns a call's JSON into one typed exchange.

mod anthropic;
mod gemini;
mod ollama;
pub mod openai_chat;
mod openai_responses;
mod reply_reader;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::Value;

pub use reply_reader::ReplyReader;

use super::chat_stream::content_and_thoughts;
use super::{Completion, Finish, http, search};
use crate::run::{Call, CallKind, Exchange, Prompt, ToolCall, Turn};

const FORMATS: [Format; 5] = [
    openai_chat::FORMAT,
    openai_responses::FORMAT,
    anthropic::FORMAT,
    gemini::FORMAT,
    ollama::FORMAT,
];

/// Where the formats put the schema of a structured reply.
const SCHEMAS: [&str; 7] = [
    "/response_format/json_schema/schema",
    "/text/format/schema",
    "/output_config/format/schema",
    "/output_format/schema",
    "/generationConfig/responseSchema",
    "/generationConfig/responseJsonSchema",
    "/format",
];
/// Where they ask for JSON of any shape.
const REPLY_TYPES: [&str; 4] = [
    "/response_format/type",
    "/text/format/type",
    "/generationConfig/responseMimeType",
    "/format",
];
const OUTPUT_LIMITS: [&str; 5] = [
    "/max_tokens",
    "/max_completion_tokens",
    "/max_output_tokens",
    "/generationConfig/maxOutputTokens",
    "/options/num_predict",
];
const TEMPERATURES: [&str; 3] = [
    "/temperature",
    "/generationConfig/temperature",
    "/options/temperature",
];

#[derive(Clone, Copy)]
pub(super) struct Format {
    /// How the path of a request may end.
    endpoints: &'static [&'static str],
    /// The field of the body that lists the messages.
    pub list: &'static str,
    pub prompt: fn(&Value) -> Vec<Turn>,
    /// Translates a whole reply, or one event of a stream, into a chunk of an OpenAI chat.
    chunk: fn(Value) -> Value,
}

impl Format {
    pub fn at(path: &str) -> Option<Self> {
        let is_at = |format: &Self| format.endpoints.iter().any(|end| path.ends_with(end));
        FORMATS.into_iter().find(is_at)
    }

    pub fn of(request: &http::Request) -> Self {
        Self::at(request.path()).unwrap_or(openai_chat::FORMAT)
    }
}

impl Call {
    /// What was said, worked out from the journal's raw request and reply when it is first wanted.
    pub fn exchange(&self) -> &Exchange {
        self.cache.0.get_or_init(|| match self.kind {
            CallKind::Model | CallKind::Extractive | CallKind::Embedding => read(self),
            CallKind::Search => Exchange {
                search: search::of(self),
                ..Exchange::default()
            },
            _ => Exchange::default(),
        })
    }
}

fn read(call: &Call) -> Exchange {
    // A built-in step's request has the shape of a chat, and its reply is already put together.
    let request = http::Request::without_messages(call);
    let body = request.as_ref().map_or(&*call.request, |sent| &sent.body);
    let format = request.as_ref().map_or(openai_chat::FORMAT, Format::of);
    let reply = match &request {
        _ if call.kind == CallKind::Embedding || call.failure.is_some() => None,
        Some(request) => Some(http::Reply::of(call).read(request).0),
        None => Completion::deserialize(&*call.reply).ok(),
    };
    let model = request.as_ref().and_then(http::Request::model);
    let schema = found(body, &SCHEMAS).find(|schema| schema.is_object());
    let asks_for_json = found(body, &REPLY_TYPES).any(|kind| text(kind).contains("json"));
    let mut exchange = Exchange {
        model: model.or(body["model"].as_str()).map(String::from),
        temperature: found(body, &TEMPERATURES).find_map(Value::as_f64),
        max_output_tokens: output_limit(body),
        wants_json: asks_for_json || schema.is_some(),
        schema: schema.cloned(),
        prompt: Prompt::new((format.prompt)(body), call.messages.clone()),
        ..Exchange::default()
    };
    if let Some(reply) = reply {
        if let Some(call) = reply.tool_calls.first() {
            exchange.schema = parameters_of(&body["tools"], &call.name).cloned();
        }
        exchange.is_whole = reply.finish(true) == Finish::Whole;
        (exchange.reasoning, exchange.finish_reason) = (reply.reasoning.text, reply.finish_reason);
        exchange.reply = Some(Turn {
            tool_calls: reply.tool_calls,
            ..Turn::new("assistant", reply.content)
        });
    }
    exchange
}

fn found<'a>(body: &'a Value, places: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    places.iter().filter_map(|place| body.pointer(place))
}

pub(super) fn output_limit(body: &Value) -> Option<u64> {
    found(body, &OUTPUT_LIMITS).find_map(Value::as_u64)
}

/// The schema of the arguments of the tool `name`, however deep in `tools` it is declared.
fn parameters_of<'a>(tools: &'a Value, name: &str) -> Option<&'a Value> {
    let within = |inner| parameters_of(inner, name);
    match tools {
        Value::Object(tool) if tools["name"] == name => {
            let spellings = ["parameters", "input_schema", "parametersJsonSchema"];
            spellings.into_iter().find_map(|field| tool.get(field))
        }
        Value::Object(fields) => fields.values().find_map(within),
        _ => items(tools).find_map(within),
    }
}

/// `content` is a text, or a list of parts.
fn turn(role: &str, content: &Value) -> Turn {
    Turn::new(role, content_and_thoughts(content).0)
}

fn tool_call(id: &Value, name: &Value, arguments: &Value) -> ToolCall {
    ToolCall {
        id: text(id).to_owned(),
        ..ToolCall::new(text(name), crate::text::format::as_text(arguments))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}
