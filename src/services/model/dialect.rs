//! Which request fields a server takes, as learnt from its refusals and never from a model's name.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::Chat;
use super::refusal::Refusal;
use crate::config::Model;

/// It starts as what most servers take, and holds the features that this one has refused.
#[derive(Debug, Default)]
pub(super) struct Dialect(HashSet<Feature>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Feature {
    MaxTokens,
    Temperature,
    StreamOptions,
    Stream,
    Schema,
    Format,
}

impl Feature {
    /// The first is looked for first.
    const ALL: [Self; 6] = [
        Self::MaxTokens,
        Self::Temperature,
        Self::StreamOptions,
        Self::Stream,
        Self::Schema,
        Self::Format,
    ];

    /// Its place in a request, the words by which a refusal may name it, and what we do without it.
    fn facts(self) -> (&'static str, &'static [&'static str], &'static str) {
        const FORMAT: &[&str] = &["response_format", "json_schema", "json_object"];
        match self {
            Self::MaxTokens => (
                "/max_tokens",
                &["max_tokens"],
                "sending max_completion_tokens in place of max_tokens",
            ),
            Self::Temperature => ("/temperature", &["temperature"], "sending no temperature"),
            Self::StreamOptions => (
                "/stream_options",
                &["stream_options", "include_usage"],
                "sending no stream_options",
            ),
            Self::Stream => (
                "/stream",
                &["stream", "streaming"],
                "asking for the whole reply at once",
            ),
            Self::Schema => (
                "/response_format/json_schema",
                FORMAT,
                "asking for json_object in place of json_schema",
            ),
            Self::Format => ("/response_format", FORMAT, "sending no response_format"),
        }
    }
}

impl Dialect {
    /// Without the user's `extra`, which is theirs to change.
    pub fn body(&self, model: &Model, chat: &Chat) -> Value {
        let lacks = |feature| self.0.contains(&feature);
        let mut body = json!({ "model": model.model, "messages": chat.messages });
        let limit = match lacks(Feature::MaxTokens) {
            true => "max_completion_tokens",
            false => "max_tokens",
        };
        body[limit] = chat.max_output_tokens.into();
        if !chat.tools.is_empty() {
            body["tools"] = chat.tools.clone().into();
        }
        if let Some(temperature) = model.temperature.filter(|_| !lacks(Feature::Temperature)) {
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

    /// Gives up the one field of `sent` that `refusal` names, and says what has changed. A field
    /// that `extra` sets would be sent all the same.
    pub fn learn(
        &mut self,
        sent: &Value,
        extra: &Map<String, Value>,
        refusal: &Refusal,
    ) -> Option<&'static str> {
        Feature::ALL.into_iter().find_map(|feature| {
            let (place, names, change) = feature.facts();
            let field = place.split('/').nth(1)?;
            sent.pointer(place).filter(|_| !extra.contains_key(field))?;
            names.iter().find(|name| refusal.names(name))?;
            self.0.insert(feature);
            Some(change)
        })
    }
}
