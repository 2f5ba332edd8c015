//! A request of an external program's.

use std::sync::Arc;

use anyhow::{Context, Result};
use http::HeaderMap;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use super::credentials::{hide, hide_in_address, hide_in_body, hide_in_form};
use crate::run::{Call, CallKind, Failure, FailureKind, Usage};
use crate::text::secrets::{HIDDEN, Known};
use crate::text::{self, estimate_tokens, preview};
use crate::wire::formats::{Format, output_limit};
use crate::wire::search;

/// The headers that choose what a request gets. The others may hold credentials.
const ASKING_HEADERS: [&str; 2] = ["accept-language", "range"];
const CONTENT_TYPE: &str = "content-type";
const PROMPT_FIELDS: [&str; 8] = [
    "system",
    "instructions",
    "systemInstruction",
    "messages",
    "contents",
    "input",
    "prompt",
    "tools",
];
/// The fields that hold the words of a prompt, at any depth.
const TEXT_FIELDS: [&str; 7] = [
    "system",
    "instructions",
    "prompt",
    "input",
    "content",
    "text",
    "output",
];
const EMBEDDING_ENDPOINTS: [&str; 4] = [
    "/embeddings",
    "/api/embed",
    ":embedContent",
    ":batchEmbedContents",
];
/// The fields of a model's request that hold the conversation, where no name marks a credential.
const CONVERSATION_FIELDS: [&str; 3] = ["messages", "contents", "input"];
const LABEL_CELLS: usize = 60;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    /// The whole address; through the proxy, the path and the query below the server's base URL.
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
        known: &mut Known,
    ) -> Self {
        let header = |name| Some((name, headers.get(name)?.to_str().ok()?));
        let content_type = header(CONTENT_TYPE).unwrap_or_default().1;
        // A multipart boundary is random, and says nothing.
        let (content_type, boundary) = content_type
            .split_once("boundary=")
            .unwrap_or((content_type, ""));
        let path = address.split('?').next().unwrap_or_default();
        let conversation = Format::at(path).map(|_| &CONVERSATION_FIELDS[..]);
        let body = match (serde_json::from_slice(body), str::from_utf8(body)) {
            (_, Ok("")) => Value::Null,
            (Ok(mut json @ (Value::Object(_) | Value::Array(_))), _) => {
                hide_in_body(&mut json, known, conversation);
                json
            }
            (_, Ok(form)) if content_type.contains("urlencoded") => {
                hide_in_form(form, known).into()
            }
            (_, Ok(text)) => hide(&text.replace(boundary, ""), known).into(),
            _ => {
                let bytes: String = body.iter().copied().map(char::from).collect();
                text::digest(&bytes.replace(boundary, "")).into()
            }
        };
        let headers = (ASKING_HEADERS.into_iter().filter_map(header))
            .chain((!content_type.is_empty()).then_some((CONTENT_TYPE, content_type)));
        Self {
            method: method.to_owned(),
            address: hide_in_address(address, known),
            headers: headers
                .map(|(name, value)| (name.to_owned(), hide(value, known)))
                .collect(),
            body,
        }
    }

    /// Absent for a built-in step's call.
    pub fn of(call: &Call) -> Option<Self> {
        let mut request = Self::without_messages(call)?;
        let list = Format::of(&request).list;
        if let Some(Value::Array(list)) = request.body.get_mut(list) {
            list.extend(call.messages.in_order().map(|message| message.json.clone()));
        }
        Some(request)
    }

    /// The request as the program made it, before any edit.
    pub fn as_asked(call: &Call) -> Option<Self> {
        match &call.edited_from {
            Some(asked) => Self::deserialize(&**asked).ok(),
            None => Self::of(call),
        }
    }

    /// The request without the messages that `call` shares with others.
    pub(in crate::wire) fn without_messages(call: &Call) -> Option<Self> {
        Self::deserialize(&*call.request).ok()
    }

    pub fn path(&self) -> &str {
        self.address.split('?').next().unwrap_or_default()
    }

    /// The server; absent for a request to the proxy's own routes.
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
        // Gemini names it in the path, and so does Azure.
        let after = |folder| self.path().split_once(folder)?.1.split([':', '/']).next();
        let in_path = || after("/models/").or_else(|| after("/deployments/"));
        self.body["model"].as_str().or_else(in_path)
    }

    /// Whether the request sets a limit on its reply's tokens.
    pub fn limits_output(&self) -> bool {
        output_limit(&self.body).is_some()
    }

    /// [`Self::fields`] with only the end of the path, since the server may be another in a replay.
    pub fn fields_for_any_server(&self) -> Value {
        let mut fields = self.fields();
        let end = self.path().rsplit('/').next();
        fields["endpoint"] = json!([self.method, end, self.model()]);
        fields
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

    /// `otherwise` is what the request is taken for if it does not show.
    pub(super) fn kind(&self, otherwise: CallKind) -> CallKind {
        let (path, has_model) = (self.path(), self.model().is_some() && self.body.is_object());
        let has_prompt = PROMPT_FIELDS
            .iter()
            .any(|name| self.body.get(name).is_some());
        if has_model && EMBEDDING_ENDPOINTS.iter().any(|end| path.ends_with(end)) {
            CallKind::Embedding
        } else if has_prompt
            && Format::at(path).is_some()
            && (has_model || path.ends_with("/completions"))
        {
            CallKind::Model
        } else if search::query(self).is_some() {
            CallKind::Search
        } else {
            otherwise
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
    pub fn to_call(&self, otherwise: CallKind) -> Call {
        let kind = self.kind(otherwise);
        let subject = match kind {
            CallKind::Model => self.last_turn(),
            CallKind::Search => search::query(self),
            _ => self.body.get("input").map(preview),
        };
        let subject = subject.unwrap_or_else(|| format!("{} {}", self.method, self.path()));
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
            label: text::truncate(&text::one_line(&subject), LABEL_CELLS).into_owned(),
            request: Arc::new(json!(self)),
            failure: Some(unanswered),
            usage,
            ..Call::default()
        }
    }

    /// The texts in the body that a person would read or edit, each with its path.
    pub fn texts(&self) -> Vec<(Vec<String>, &str)> {
        let is_prompt = Format::at(self.path()).is_some();
        let (mut texts, mut pending) = (Vec::new(), vec![(Vec::<String>::new(), &self.body)]);
        while let Some((path, value)) = pending.pop() {
            let below = |key: String| [&path[..], &[key]].concat();
            match (value, path.last()) {
                (_, Some(key)) if key == "tools" => {}
                (Value::String(text), Some(key)) if !is_prompt || TEXT_FIELDS.contains(&&**key) => {
                    texts.push((path, text.as_str()));
                }
                (Value::Object(fields), _) => {
                    pending.extend(
                        fields
                            .iter()
                            .rev()
                            .map(|(key, inner)| (below(key.clone()), inner)),
                    );
                }
                (Value::Array(items), _) => {
                    let items = items.iter().enumerate().rev();
                    pending.extend(items.map(|(at, item)| (below(at.to_string()), item)));
                }
                _ => {}
            }
        }
        texts
    }

    /// The opening of what the model was last told.
    fn last_turn(&self) -> Option<String> {
        let format = Format::of(self);
        let turns = match self.body[format.list]
            .as_array()
            .and_then(|list| list.last())
        {
            Some(last) => (format.prompt)(&json!({ format.list: [last] })),
            None => (format.prompt)(&self.body),
        };
        Some(turns.last()?.text.chars().take(4 * LABEL_CELLS).collect())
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
