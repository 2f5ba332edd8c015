//! The chat requests of built-in loops, and which of their fields a server takes. That is learnt
//! from its error replies, never from a model's name.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::ErrorReply;
use crate::run::{Message, Speaker};
use crate::text::{estimate_tokens, least_tokens};

/// A request as the loop means it, before any server's dialect is applied.
#[derive(Clone, Debug, Serialize)]
pub struct Chat {
    pub messages: Vec<Message>,
    /// A JSON schema for the reply.
    pub schema: Option<Value>,
    pub max_output_tokens: u64,
    /// The functions that the model may call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Value>,
}

impl Chat {
    pub fn estimated_input(&self) -> u64 {
        let texts = self.messages.iter().flat_map(|message| {
            let reasoning = message.reasoning.values().filter_map(Value::as_str);
            reasoning.chain([message.content.as_str()])
        });
        let calls = self.messages.iter().flat_map(|message| &message.tool_calls);
        let structured = calls.chain(&self.tools).map(Value::to_string);
        let structured = structured.map(|json| estimate_tokens(&json));
        texts.map(estimate_tokens).chain(structured).sum()
    }

    /// Fewer tokens than any tokenizer makes of the prompt.
    pub fn least_input(&self) -> u64 {
        let least = |message: &Message| least_tokens(&message.content);
        self.messages.iter().map(least).sum()
    }
}

/// The fields of a turn or a tool call that hand reasoning back.
const REASONING_FIELDS: [&str; 7] = [
    "reasoning_content",
    "reasoning_opaque",
    "encrypted_content",
    "reasoning_details",
    "extra_content",
    "reasoning",
    THINKING,
];
/// Mistral's name for reasoning, which is no field on the wire but a part of the content.
const THINKING: &str = "thinking";

/// The features that one server has refused. Requests start out as most servers take them.
#[derive(Debug, Default)]
pub struct Dialect(HashSet<Feature>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Feature {
    MaxTokens,
    Temperature,
    StreamOptions,
    Stream,
    Schema,
    Format,
    /// One of [`REASONING_FIELDS`].
    Reasoning(&'static str),
    /// An assistant's turn with no `reasoning_content`.
    BareTurn,
}

const FORMAT: &[&str] = &["response_format", "json_schema", "json_object"];

/// Each feature's place in a request, the words by which a refusal may name it, and what we do
/// without it. Earlier rows are tried first.
#[rustfmt::skip]
const FIELDS: [(Feature, &str, &[&str], &str); 6] = [
    (Feature::MaxTokens, "/max_tokens", &["max_tokens"], "sending max_completion_tokens in place of max_tokens"),
    (Feature::Temperature, "/temperature", &["temperature"], "sending no temperature"),
    (Feature::StreamOptions, "/stream_options", &["stream_options", "include_usage"], "sending no stream_options"),
    (Feature::Stream, "/stream", &["stream", "streaming"], "asking for the whole reply at once"),
    (Feature::Schema, "/response_format/json_schema", FORMAT, "asking for json_object in place of json_schema"),
    (Feature::Format, "/response_format", FORMAT, "sending no response_format"),
];

impl Dialect {
    /// The body of the request, without `extra`, which only the user changes.
    pub fn body(&self, model: &str, temperature: Option<f64>, chat: &Chat) -> Value {
        let lacks = |feature| self.0.contains(&feature);
        let messages = Vec::from_iter(chat.messages.iter().map(|message| self.message(message)));
        let mut body = json!({ "model": model, "messages": messages });
        let limit = match lacks(Feature::MaxTokens) {
            true => "max_completion_tokens",
            false => "max_tokens",
        };
        body[limit] = chat.max_output_tokens.into();
        if !chat.tools.is_empty() {
            body["tools"] = chat.tools.clone().into();
        }
        if let Some(temperature) = temperature.filter(|_| !lacks(Feature::Temperature)) {
            body["temperature"] = temperature.into();
        }
        if !lacks(Feature::Stream) {
            body["stream"] = true.into();
            if !lacks(Feature::StreamOptions) {
                body["stream_options"] = json!({ "include_usage": true });
            }
        }
        if let Some(schema) = chat.schema.as_ref().filter(|_| !lacks(Feature::Format)) {
            let named = json!({ "name": "reply", "strict": true, "schema": schema });
            body["response_format"] = match lacks(Feature::Schema) {
                true => json!({ "type": "json_object" }),
                false => json!({ "type": "json_schema", "json_schema": named }),
            };
        }
        body
    }

    fn message(&self, message: &Message) -> Value {
        let mut message = message.clone();
        let is_taken = |name: &str| {
            let mut fields = REASONING_FIELDS.into_iter();
            fields.any(|field| field == name && !self.0.contains(&Feature::Reasoning(field)))
        };
        message.reasoning.retain(|name, _| is_taken(name));
        let calls = message.tool_calls.iter_mut();
        for call in calls.filter_map(Value::as_object_mut) {
            call.retain(|name, _| name != "extra_content" || is_taken(name));
        }
        if message.role == Speaker::Assistant && self.0.contains(&Feature::BareTurn) {
            let reasoning = message.reasoning.entry("reasoning_content");
            reasoning.or_insert(" ".into());
        }
        let thinking = message.reasoning.remove(THINKING);
        let mut sent = json!(message);
        if let Some(thinking) = thinking {
            let part = |text| json!({ "type": "text", "text": text });
            let thought = json!({ "type": THINKING, THINKING: [part(thinking)] });
            sent["content"] = json!([thought, part(message.content.into())]);
        }
        sent
    }

    /// Gives up the one field of `sent` that `refusal` names, and says what has changed. A field
    /// that `extra` sets would be sent all the same.
    pub fn learn(
        &mut self,
        sent: &Value,
        extra: &Map<String, Value>,
        refusal: &ErrorReply,
    ) -> Option<String> {
        let of_request = FIELDS.iter().find_map(|&(feature, place, names, change)| {
            let field = place.split('/').nth(1)?;
            let is_removable = sent.pointer(place).is_some() && !extra.contains_key(field);
            let is_named = names.iter().any(|name| refusal.names(name));
            (is_removable && is_named).then(|| (feature, change.to_owned()))
        });
        let (feature, change) = of_request.or_else(|| reasoning_refused(sent, refusal))?;
        self.0.insert(feature);
        Some(change)
    }
}

/// The reasoning feature that `refusal` is about. One that names `reasoning_content` may object to
/// that field, or to a turn that lacks it.
fn reasoning_refused(sent: &Value, refusal: &ErrorReply) -> Option<(Feature, String)> {
    let messages = sent["messages"].as_array()?;
    let mut turns = messages.iter().filter(|turn| turn["role"] == "assistant");
    let mentions = |word: &str| refusal.mentions(word);
    if mentions("reasoning_content") && ["missing", "back", "required"].into_iter().any(mentions) {
        let change = "sending reasoning_content with every turn".to_owned();
        let has_bare_turn = turns.any(|turn| turn["reasoning_content"].is_null());
        return has_bare_turn.then_some((Feature::BareTurn, change));
    }
    let has = |turn: &Value, field: &str| {
        let calls = turn["tool_calls"].as_array().into_iter().flatten();
        let mut places = calls.chain([turn, &turn["content"][0]]);
        places.any(|place| !place[field].is_null())
    };
    let is_refused = |field: &&str| {
        let is_named = mentions(field) || (*field == THINKING && mentions("reasoning"));
        is_named && turns.clone().any(|turn| has(turn, field))
    };
    let field = REASONING_FIELDS.into_iter().find(is_refused)?;
    Some((Feature::Reasoning(field), format!("sending no {field}")))
}
