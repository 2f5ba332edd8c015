//! Attributes, to and from plain JSON.

use std::borrow::Cow;

use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json;
use crate::text::secrets::{HIDDEN, by_shape, is_name};

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default)]
pub struct KeyValue {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

/// At most one field is set. On the wire, that is the same as a `oneof`.
#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AnyValue {
    #[prost(string, optional, tag = "1")]
    #[serde(skip_serializing_if = "Option::is_none", alias = "string_value")]
    string_value: Option<String>,
    #[prost(bool, optional, tag = "2")]
    #[serde(skip_serializing_if = "Option::is_none", alias = "bool_value")]
    bool_value: Option<bool>,
    #[prost(int64, optional, tag = "3")]
    #[serde(skip_serializing_if = "Option::is_none", alias = "int_value")]
    #[serde(
        serialize_with = "json::integer",
        deserialize_with = "json::any_number"
    )]
    int_value: Option<i64>,
    #[prost(double, optional, tag = "4")]
    #[serde(skip_serializing_if = "Option::is_none", alias = "double_value")]
    #[serde(deserialize_with = "json::any_number")]
    double_value: Option<f64>,
    #[prost(message, optional, tag = "5")]
    #[serde(skip_serializing_if = "Option::is_none", alias = "array_value")]
    array_value: Option<ArrayValue>,
    #[prost(message, optional, tag = "6")]
    #[serde(skip_serializing_if = "Option::is_none", alias = "kvlist_value")]
    kvlist_value: Option<KeyValueList>,
    #[prost(bytes, optional, tag = "7")]
    #[serde(skip_serializing_if = "Option::is_none", alias = "bytes_value")]
    #[serde(with = "json::bytes")]
    bytes_value: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default)]
struct ArrayValue {
    #[prost(message, repeated, tag = "1")]
    values: Vec<AnyValue>,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default)]
struct KeyValueList {
    #[prost(message, repeated, tag = "1")]
    values: Vec<KeyValue>,
}

/// The attributes as the fields of an object.
pub fn fields(attributes: Vec<KeyValue>) -> Map<String, Value> {
    let field = |pair: KeyValue| (pair.key, pair.value.unwrap_or_default().into_json());
    attributes.into_iter().map(field).collect()
}

/// The fields of `object`, without nulls. A structure becomes JSON, which every back end takes.
pub fn key_values(object: Value) -> Vec<KeyValue> {
    let Value::Object(fields) = object else {
        return Vec::new();
    };
    let pair = |(key, field): (String, Value)| {
        let mut value = AnyValue::default();
        match field {
            Value::Null => return None,
            Value::Bool(flag) => value.bool_value = Some(flag),
            Value::Number(number) if number.is_i64() => value.int_value = number.as_i64(),
            Value::Number(number) => value.double_value = number.as_f64(),
            Value::String(text) => value.string_value = Some(text),
            structure => value.string_value = Some(structure.to_string()),
        }
        let value = Some(value);
        Some(KeyValue { key, value })
    };
    fields.into_iter().filter_map(pair).collect()
}

impl KeyValue {
    /// Hides secrets by the attribute's name, and by their shape.
    pub fn hide_secrets(&mut self) {
        if let Some(value) = &mut self.value {
            value.hide_secrets(is_name(&self.key));
        }
    }
}

impl AnyValue {
    fn into_json(self) -> Value {
        let list = |list: ArrayValue| list.values.into_iter().map(Self::into_json).collect();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into();
        (self.string_value.map(Value::from))
            .or(self.bool_value.map(Value::from))
            .or(self.int_value.map(Value::from))
            .or(self.double_value.map(Value::from))
            .or(self.array_value.map(list))
            .or(self.kvlist_value.map(|list| fields(list.values).into()))
            .or(self.bytes_value.map(text))
            .unwrap_or_default()
    }

    fn hide_secrets(&mut self, is_secret: bool) {
        if let Some(bytes) = self.bytes_value.take_if(|it| str::from_utf8(it).is_ok()) {
            self.string_value = String::from_utf8(bytes).ok();
        }
        if let Some(text) = &mut self.string_value {
            if is_secret {
                *text = HIDDEN.to_owned();
            } else if let Cow::Owned(clean) = by_shape(text) {
                *text = clean;
            }
        }
        let items = self.array_value.iter_mut().flat_map(|it| &mut it.values);
        items.for_each(|item| item.hide_secrets(is_secret));
        let pairs = self.kvlist_value.iter_mut().flat_map(|it| &mut it.values);
        for KeyValue { key, value } in pairs {
            value
                .iter_mut()
                .for_each(|value| value.hide_secrets(is_secret || is_name(key)));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn all_that_is_under_a_secret_name_is_hidden() {
        let inner = json!({ "key": "prod", "value": { "stringValue": "plain" } });
        let pair = json!({ "key": "api_key", "value": { "kvlistValue": { "values": [inner] } } });
        let mut pair: KeyValue = serde_json::from_value(pair).unwrap();
        pair.hide_secrets();
        assert_eq!(fields(vec![pair])["api_key"], json!({ "prod": HIDDEN }));
    }
}
