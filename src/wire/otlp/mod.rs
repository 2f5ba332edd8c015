//! OTLP's messages for traces. One set of types serves both protobuf and JSON.

mod attributes;
mod json;

use std::collections::BTreeMap;

use prost::Message;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use attributes::{KeyValue, fields, key_values};
pub use json::{from_hex, hex};

use crate::text::secrets::by_shape;

/// The path to which traces are posted.
pub const ROUTE: &str = "/v1/traces";
pub const KIND_INTERNAL: i32 = 1;
pub const KIND_CLIENT: i32 = 3;
pub const STATUS_ERROR: i32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    pub fn of(content_type: &str) -> Option<Self> {
        match content_type.parse::<mime::Mime>().ok()?.essence_str() {
            "application/json" => Some(Self::Json),
            "application/x-protobuf" | "application/protobuf" => Some(Self::Protobuf),
            _ => None,
        }
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/x-protobuf",
        }
    }

    pub fn encode(self, message: &(impl Message + Serialize)) -> Vec<u8> {
        match self {
            // Only a map whose keys are not text can fail, and no message has a map.
            Self::Json => serde_json::to_vec(message).unwrap_or_default(),
            Self::Protobuf => message.encode_to_vec(),
        }
    }

    pub fn decode<T: Message + Default + DeserializeOwned>(self, body: &[u8]) -> anyhow::Result<T> {
        Ok(match self {
            Self::Json => serde_json::from_slice(body)?,
            Self::Protobuf => T::decode(body)?,
        })
    }
}

/// The body of a request, and a line of a Collector's file.
#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Traces {
    #[prost(message, repeated, tag = "1")]
    #[serde(alias = "resource_spans", alias = "batches")]
    pub resource_spans: Vec<ResourceSpans>,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSpans {
    #[prost(message, optional, tag = "1")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<Resource>,
    #[prost(message, repeated, tag = "2")]
    #[serde(alias = "scope_spans")]
    pub scope_spans: Vec<ScopeSpans>,
}

/// The process that made some spans.
#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default)]
pub struct Resource {
    #[prost(message, repeated, tag = "1")]
    pub attributes: Vec<KeyValue>,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default)]
pub struct ScopeSpans {
    #[prost(message, optional, tag = "1")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[prost(message, repeated, tag = "2")]
    pub spans: Vec<Span>,
}

/// The library that made some spans.
#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub version: String,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Span {
    #[prost(bytes, tag = "1")]
    #[serde(with = "json::id", alias = "trace_id")]
    pub trace_id: Vec<u8>,
    #[prost(bytes, tag = "2")]
    #[serde(with = "json::id", alias = "span_id")]
    pub span_id: Vec<u8>,
    /// Empty in a root.
    #[prost(bytes, tag = "4")]
    #[serde(with = "json::id", alias = "parent_span_id")]
    pub parent_span_id: Vec<u8>,
    #[prost(string, tag = "5")]
    pub name: String,
    #[prost(int32, tag = "6")]
    #[serde(deserialize_with = "json::constant")]
    pub kind: i32,
    #[prost(fixed64, tag = "7")]
    #[serde(with = "json::long", alias = "start_time_unix_nano")]
    pub start_time_unix_nano: u64,
    #[prost(fixed64, tag = "8")]
    #[serde(with = "json::long", alias = "end_time_unix_nano")]
    pub end_time_unix_nano: u64,
    #[prost(message, repeated, tag = "9")]
    pub attributes: Vec<KeyValue>,
    #[prost(message, repeated, tag = "11")]
    pub events: Vec<Event>,
    #[prost(message, optional, tag = "15")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
}

impl Span {
    pub fn has_ids(&self) -> bool {
        let is_id = |id: &[u8], length| id.len() == length && id.iter().any(|byte| *byte != 0);
        is_id(&self.trace_id, 16) && is_id(&self.span_id, 8)
    }
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    #[prost(fixed64, tag = "1")]
    #[serde(with = "json::long", alias = "time_unix_nano")]
    pub time_unix_nano: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "3")]
    pub attributes: Vec<KeyValue>,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(int32, tag = "3")]
    #[serde(deserialize_with = "json::constant")]
    pub code: i32,
}

/// The answer to a request that was taken, at least in part.
#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Receipt {
    #[prost(message, optional, tag = "1")]
    #[serde(alias = "partial_success", skip_serializing_if = "Option::is_none")]
    pub partial_success: Option<PartialSuccess>,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PartialSuccess {
    #[prost(uint64, tag = "1")]
    #[serde(with = "json::long", alias = "rejected_spans")]
    pub rejected_spans: u64,
    #[prost(string, tag = "2")]
    #[serde(alias = "error_message")]
    pub error_message: String,
}

/// The answer to a request that was not taken: a `google.rpc.Status`.
#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
#[serde(default)]
pub struct Refusal {
    #[prost(string, tag = "2")]
    pub message: String,
}

impl Traces {
    pub fn spans_mut(&mut self) -> impl Iterator<Item = &mut Span> {
        let resources = self.resource_spans.iter_mut();
        let scopes = resources.flat_map(|resource| &mut resource.scope_spans);
        scopes.flat_map(|scope| &mut scope.spans)
    }

    pub fn hide_secrets(&mut self) {
        let resources = self
            .resource_spans
            .iter_mut()
            .flat_map(|it| &mut it.resource);
        (resources.flat_map(|resource| &mut resource.attributes)).for_each(KeyValue::hide_secrets);
        for span in self.spans_mut() {
            let of_events = span.events.iter_mut().flat_map(|it| &mut it.attributes);
            (of_events.chain(&mut span.attributes)).for_each(KeyValue::hide_secrets);
            let message = span.status.as_mut().map(|status| &mut status.message);
            for text in message.into_iter().chain([&mut span.name]) {
                *text = by_shape(text).into_owned();
            }
        }
    }

    /// Deals the spans out by `key`, each under its own resource and scope.
    pub fn split_by<K: Ord>(self, mut key: impl FnMut(&Span) -> K) -> BTreeMap<K, Self> {
        let mut parts: BTreeMap<K, Self> = BTreeMap::new();
        for ResourceSpans {
            resource,
            scope_spans,
        } in self.resource_spans
        {
            let mut scopes: BTreeMap<K, Vec<ScopeSpans>> = BTreeMap::new();
            for ScopeSpans { scope, spans } in scope_spans {
                let mut groups: BTreeMap<K, Vec<Span>> = BTreeMap::new();
                for span in spans {
                    groups.entry(key(&span)).or_default().push(span);
                }
                for (key, spans) in groups {
                    let scope = scope.clone();
                    (scopes.entry(key).or_default()).push(ScopeSpans { scope, spans });
                }
            }
            for (key, scope_spans) in scopes {
                (parts.entry(key).or_default().resource_spans).push(ResourceSpans {
                    resource: resource.clone(),
                    scope_spans,
                });
            }
        }
        parts
    }
}
