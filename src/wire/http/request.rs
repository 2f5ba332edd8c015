//! A request that came through the proxy.

use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use crate::run::{Call, CallKind, Failure, FailureKind, Usage};
use crate::text::secrets::{self, HIDDEN, Known};
use crate::text::{self, estimate_tokens, preview};
use crate::wire::formats::{Format, output_limit};

/// The headers that choose what a request gets. The others may hold credentials.
const ASKING_HEADERS: [&str; 2] = ["accept-language", "range"];
const CONTENT_TYPE: &str = "content-type";
const PROMPT_FIELDS: [&str; 6] = [
    "system",
    "instructions",
    "messages",
    "input",
    "prompt",
    "tools",
];
const LABEL_CELLS: usize = 60;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    /// The path and the query below the server's base URL; for a page, the whole address.
    pub address: String,
    pub headers: IndexMap<String, String>,
    /// A JSON object as it was sent, any other text as a string, and a digest of other bytes.
    pub body: Value,
}

impl Request {
    pub fn new(
        method: &str,
        address: &str,
        headers: &HeaderMap,
        body: &[u8],
        known: &Known,
    ) -> Self {
        let header = |name| Some((name, headers.get(name)?.to_str().ok()?));
        let content_type = header(CONTENT_TYPE).unwrap_or_default().1;
        // A multipart boundary is random, and says nothing.
        let (content_type, boundary) = content_type
            .split_once("boundary=")
            .unwrap_or((content_type, ""));
        let body = match (serde_json::from_slice(body), str::from_utf8(body)) {
            (_, Ok("")) => Value::Null,
            (Ok(Value::Object(mut fields)), _) => {
                fields
                    .iter_mut()
                    .for_each(|(name, value)| hide_field(name, value, known));
                fields.into()
            }
            (_, Ok(form)) if content_type.contains("urlencoded") => {
                hide_in_form(form, known).into()
            }
            (_, Ok(text)) => hide(&text.replace(boundary, ""), known).into(),
            _ => text::digest(&BASE64_STANDARD.encode(body)).into(),
        };
        let headers = (ASKING_HEADERS.into_iter().filter_map(header))
            .chain((!content_type.is_empty()).then_some((CONTENT_TYPE, content_type)));
        Self {
            method: method.to_owned(),
            address: match address.split_once('?') {
                Some((path, query)) => hide(path, known) + "?" + &hide_in_form(query, known),
                None => hide(address, known),
            },
            headers: headers
                .map(|(name, value)| (name.to_owned(), hide(value, known)))
                .collect(),
            body,
        }
    }

    /// Absent for a built-in step's call.
    pub fn of(call: &Call) -> Option<Self> {
        Self::deserialize(&*call.request).ok()
    }

    pub fn path(&self) -> &str {
        self.address.split('?').next().unwrap_or_default()
    }

    /// The server of a page.
    pub fn origin(&self) -> Option<String> {
        Some(
            url::Url::parse(&self.address)
                .ok()?
                .origin()
                .ascii_serialization(),
        )
    }

    fn query(&self) -> &str {
        self.address.split_once('?').unwrap_or_default().1
    }

    pub fn model(&self) -> Option<&str> {
        self.body["model"].as_str()
    }

    pub fn set_model(&mut self, model: &str) {
        if let Value::Object(fields) = &mut self.body {
            fields.insert("model".to_owned(), model.into());
        }
    }

    /// The query, the body, the asking headers and the endpoint as one object. Two requests are
    /// the same if these are.
    pub fn fields(&self) -> Value {
        let mut fields = form(self.query());
        let is_form =
            (self.headers.get(CONTENT_TYPE)).is_some_and(|kind| kind.contains("urlencoded"));
        match &self.body {
            Value::Null => {}
            Value::Object(body) => fields.extend(body.clone()),
            Value::String(body) if is_form => fields.extend(form(body)),
            body => drop(fields.insert("body".to_owned(), body.clone())),
        }
        let asking = self
            .headers
            .iter()
            .filter(|(name, _)| *name != CONTENT_TYPE);
        fields.extend(asking.map(|(name, value)| (name.clone(), json!(value))));
        let endpoint = format!("{} {}", self.method, self.path());
        fields.insert("endpoint".to_owned(), endpoint.into());
        fields.into()
    }

    /// The reverse of [`Self::fields`]. What was in the query of a request with a body is a guess,
    /// which makes no difference to its fields.
    pub fn from_fields(fields: &Value) -> Option<Self> {
        let mut body = fields.as_object()?.clone();
        let endpoint = body.shift_remove("endpoint")?;
        let (method, path) = endpoint.as_str()?.split_once(' ')?;
        let (mut headers, mut query) = (
            IndexMap::new(),
            form_urlencoded::Serializer::new(String::new()),
        );
        body.retain(|name, value| {
            match value.as_str() {
                Some(text) if ASKING_HEADERS.contains(&name.as_str()) => {
                    drop(headers.insert(name.clone(), text.to_owned()))
                }
                Some(text) if method == "GET" || name == "api-version" => {
                    _ = query.append_pair(name, text)
                }
                _ => return true,
            }
            false
        });
        Some(Self {
            method: method.to_owned(),
            address: with_query(path, &query.finish()),
            headers,
            body: if body.is_empty() {
                Value::Null
            } else {
                body.into()
            },
        })
    }

    /// The address at which to send the request again, below a server that the user names. The
    /// recording may choose the path, and never the server.
    pub fn address_below_server(&self) -> Result<String> {
        let compatible = ["/chat/completions", "/responses"]
            .into_iter()
            .find(|end| self.path().ends_with(end));
        let path = Some(self.path())
            .filter(|path| path.starts_with('/'))
            .or(compatible);
        let path = path.context(
            "the recorded judge request is not one for an OpenAI-compatible server; name your code \
             with --function",
        )?;
        let is_hidden = |value: &str| value.starts_with(HIDDEN.trim_end_matches('›'));
        let pairs =
            form_urlencoded::parse(self.query().as_bytes()).filter(|(_, value)| !is_hidden(value));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish();
        Ok(with_query(path, &query))
    }

    /// `routed` is what the proxy's route says that the request is for.
    pub(super) fn kind(&self, routed: CallKind) -> CallKind {
        if self.path().ends_with("/embeddings") && self.body.get("input").is_some() {
            CallKind::Embedding
        } else if self.model().is_some() && Format::at(self.path()).is_some() {
            CallKind::Model
        } else {
            routed
        }
    }

    pub(super) fn estimated_input(&self) -> u64 {
        let parts = PROMPT_FIELDS
            .into_iter()
            .filter_map(|name| self.body.get(name));
        parts.map(|part| estimate_tokens(&preview(part))).sum()
    }

    /// A call that has no reply yet, with the most that it may cost as its usage. With no limit on
    /// the output, that is the input alone.
    pub fn to_call(&self, routed: CallKind) -> Call {
        let (kind, fields) = (self.kind(routed), self.fields());
        let subjects = [
            "/messages/0/content",
            "/q",
            "/input",
            "/prompt",
            "/endpoint",
        ];
        let subject = subjects.into_iter().find_map(|place| fields.pointer(place));
        let unanswered = Failure::new(FailureKind::Outage, "the run ended before the reply came");
        let usage = match kind {
            CallKind::Model | CallKind::Embedding => Usage::estimate(
                self.estimated_input(),
                output_limit(&self.body).unwrap_or(0),
            ),
            _ => Usage::default(),
        };
        Call {
            started: Some(jiff::Timestamp::now()),
            kind,
            label: text::truncate(&subject.map(preview).unwrap_or_default(), LABEL_CELLS)
                .into_owned(),
            request: Arc::new(json!(self)),
            failure: Some(unanswered),
            usage,
            ..Call::default()
        }
    }
}

fn with_query(path: &str, query: &str) -> String {
    let mark = if query.is_empty() { "" } else { "?" };
    format!("{path}{mark}{query}")
}

fn form(text: &str) -> Map<String, Value> {
    let mut fields = Map::new();
    for (name, value) in form_urlencoded::parse(text.as_bytes()) {
        match fields.get_mut(&*name) {
            Some(Value::String(earlier)) => *earlier += &format!("&{value}"),
            _ => drop(fields.insert(name.into_owned(), value.into())),
        }
    }
    fields
}

fn hide(text: &str, known: &Known) -> String {
    secrets::by_shape_apart(&known.hide_values(text)).into_owned()
}

/// Only a top-level name marks a secret, as deeper ones are part of a schema. A `pageToken` may be
/// no secret, and must still tell two requests apart.
fn hide_field(name: &str, value: &mut Value, known: &Known) {
    if name == "key" || name.to_lowercase().ends_with("token") {
        *value = secrets::fingerprint(&preview(value)).into();
    } else if secrets::is_name(name) {
        *value = HIDDEN.into();
    }
    secrets::each_string(value, &mut |text| *text = hide(text, known));
}

fn hide_in_form(text: &str, known: &Known) -> String {
    let mut hidden = form_urlencoded::Serializer::new(String::new());
    for (name, value) in form_urlencoded::parse(text.as_bytes()) {
        let mut value = Value::from(value);
        hide_field(&name, &mut value, known);
        hidden.append_pair(&hide(&name, known), value.as_str().unwrap_or_default());
    }
    hidden.finish()
}
