//! Which request fields a server takes, as learnt from its refusals and never from a model's name.

use serde_json::{Value, json};

use super::Chat;
use crate::config::Model;

/// The default is what most servers take. Each field only ever moves away from it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Dialect {
    renames_max_tokens: bool,
    drops_temperature: bool,
    drops_stream_options: bool,
    format: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    #[default]
    Schema,
    Object,
    Text,
}

impl Dialect {
    pub fn body(self, model: &Model, chat: &Chat) -> Value {
        let mut body = json!({ "model": model.model, "messages": chat.messages, "stream": true });
        let limit = if self.renames_max_tokens {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        body[limit] = chat.max_output_tokens.into();
        if let Some(temperature) = model.temperature.filter(|_| !self.drops_temperature) {
            body["temperature"] = temperature.into();
        }
        if !self.drops_stream_options {
            body["stream_options"] = json!({ "include_usage": true });
        }
        match (&chat.schema, self.format) {
            (Some(schema), Format::Schema) => {
                let named = json!({ "name": "reply", "strict": true, "schema": schema });
                body["response_format"] = json!({ "type": "json_schema", "json_schema": named });
            }
            (Some(_), Format::Object) => body["response_format"] = json!({ "type": "json_object" }),
            _ => {}
        }
        json_patch::merge(&mut body, &model.extra.clone().into());
        body
    }

    /// The dialect without what `complaint` names, and the change in words.
    pub fn adjusted(mut self, complaint: &str) -> Option<(Self, &'static str)> {
        let names = |field: &str| complaint.contains(field);
        let names_format = ["response_format", "json_schema", "json_object"]
            .into_iter()
            .any(names);
        let change = if names("max_tokens") && !self.renames_max_tokens {
            self.renames_max_tokens = true;
            "sending max_completion_tokens in place of max_tokens"
        } else if names("temperature") && !self.drops_temperature {
            self.drops_temperature = true;
            "sending no temperature"
        } else if names("stream_options") && !self.drops_stream_options {
            self.drops_stream_options = true;
            "sending no stream_options"
        } else if names_format && self.format == Format::Schema {
            self.format = Format::Object;
            "asking for json_object in place of json_schema"
        } else if names_format && self.format == Format::Object {
            self.format = Format::Text;
            "sending no response_format"
        } else {
            return None;
        };
        Some((self, change))
    }

    /// All that either has learnt, since concurrent requests are refused for different reasons.
    pub fn max(self, other: Self) -> Self {
        Self {
            renames_max_tokens: self.renames_max_tokens || other.renames_max_tokens,
            drops_temperature: self.drops_temperature || other.drops_temperature,
            drops_stream_options: self.drops_stream_options || other.drops_stream_options,
            format: self.format.max(other.format),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_response_format_steps_down_and_then_gives_up() {
        let complaint = "response_format kind not offered";
        let (object, _) = Dialect::default().adjusted(complaint).unwrap();
        let (text, _) = object.adjusted(complaint).unwrap();
        assert_eq!((object.format, text.format), (Format::Object, Format::Text));
        assert_eq!(text.adjusted(complaint), None);
    }
}
