//! An HTTP request and its reply, as a call in the journal and back again.

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, StatusCode};
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use super::proxy::{Incoming, Route};
use crate::run::{CallKind, Failure, FailureKind, Usage};
use crate::store::SeenCall;
use crate::text::secrets::{self, HIDDEN, Known};
use crate::text::{self, estimate_tokens, one_line, preview};
use crate::wire::{ChatStream, Completion};

/// The only headers of a reply that a replay needs; the others may hold cookies.
const KEPT_HEADERS: [&str; 5] = [
    FAILURE_HEADER,
    "content-type",
    "location",
    "retry-after",
    "x-should-retry",
];
/// Those of a request that choose what it gets.
const ASKING_HEADERS: [&str; 2] = ["accept-language", "range"];
/// On a reply of ours, in place of one that never came: `connect` or `timeout`.
const FAILURE_HEADER: &str = "x-loopscope-failure";
const MODEL_ENDPOINTS: [&str; 3] = ["/completions", "/responses", "/v1/messages"];
const LABEL_CELLS: usize = 60;

/// What was asked, without where or by whom.
pub struct Asked {
    pub kind: CallKind,
    pub label: String,
    /// The fields of its body and its query, and its `endpoint`.
    pub request: Value,
}

/// A reply as it went over the wire.
pub struct Wire {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Why it did not come to its end.
    pub broken: Option<String>,
}

impl Asked {
    pub fn of(incoming: &Incoming, known: &Known) -> Self {
        let (path, query) = incoming
            .target
            .split_once('?')
            .unwrap_or((&incoming.target, ""));
        let content_type = incoming
            .headers
            .get("content-type")
            .and_then(|own| own.to_str().ok());
        let mut fields = form(query.as_bytes());
        match (
            serde_json::from_slice(&incoming.body),
            str::from_utf8(&incoming.body),
        ) {
            _ if incoming.body.is_empty() => {}
            (Ok(Value::Object(body)), _) => fields.extend(body),
            _ if content_type.is_some_and(|own| own.contains("urlencoded")) => {
                fields.extend(form(&incoming.body))
            }
            (_, body) => {
                let body = body.map_or_else(
                    |_| text::digest(&BASE64_STANDARD.encode(&incoming.body)),
                    String::from,
                );
                // A multipart boundary is random, and says nothing.
                let boundary = content_type.and_then(|own| own.split_once("boundary="));
                fields.insert(
                    "body".into(),
                    boundary
                        .map_or(body.clone(), |(_, own)| body.replace(own, ""))
                        .into(),
                );
            }
        }
        // Further in, such names are part of a schema. A `pageToken` may be no secret, and must
        // still tell two requests apart.
        for (name, own) in &mut fields {
            if name == "key" || name.to_lowercase().ends_with("token") {
                *own = secrets::fingerprint(&preview(own)).into();
            } else if secrets::is_name(name) {
                *own = HIDDEN.into();
            }
        }
        let telling = ASKING_HEADERS
            .into_iter()
            .filter_map(|name| Some((name, incoming.headers.get(name)?.to_str().ok()?)));
        fields.extend(telling.map(|(name, value)| (name.to_owned(), value.into())));
        fields.insert(
            "endpoint".into(),
            format!("{} {path}", incoming.method).into(),
        );
        let mut request = Value::Object(fields);
        secrets::each_string(&mut request, &mut |text| {
            *text = secrets::by_shape_apart(&known.hide_values(text)).into_owned()
        });

        let kind = match incoming.route {
            _ if path.ends_with("/embeddings") && request.get("input").is_some() => {
                CallKind::Embedding
            }
            Route::Model(_) => CallKind::Model,
            Route::Search => CallKind::Search,
            Route::Page
                if request.get("model").is_some()
                    && MODEL_ENDPOINTS.iter().any(|end| path.ends_with(end)) =>
            {
                CallKind::Model
            }
            Route::Page => CallKind::Page,
        };
        let prompt = request["messages"].get(0).map(|first| &first["content"]);
        let telling = [
            prompt,
            request.get("q"),
            request.get("input"),
            request.get("prompt"),
            request.get("endpoint"),
        ];
        let label = telling
            .into_iter()
            .flatten()
            .next()
            .map(preview)
            .unwrap_or_default();
        Self {
            kind,
            label: text::truncate(&label, LABEL_CELLS).into_owned(),
            request,
        }
    }

    /// What it may cost. With no limit on its output, only its input is known.
    pub fn most(&self) -> Usage {
        let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        let output = limits
            .into_iter()
            .find_map(|name| self.request[name].as_u64());
        match self.kind {
            CallKind::Model | CallKind::Embedding => {
                Usage::estimate(self.input(), output.unwrap_or(0))
            }
            _ => Usage::default(),
        }
    }

    /// With no reply yet, and all that it may cost.
    pub fn to_call(&self, started: Timestamp) -> SeenCall {
        SeenCall {
            started,
            kind: self.kind,
            label: self.label.clone(),
            request: self.request.clone(),
            reply: Value::Null,
            failure: Some(Failure::new(
                FailureKind::Outage,
                "the run ended before the reply came",
            )),
            usage: self.most(),
            ms: 0,
            inherited: false,
        }
    }

    fn input(&self) -> u64 {
        let sent = [
            "system",
            "instructions",
            "messages",
            "input",
            "prompt",
            "tools",
        ]
        .into_iter();
        sent.filter_map(|name| self.request.get(name))
            .map(|own| estimate_tokens(&preview(own)))
            .sum()
    }
}

fn form(bytes: &[u8]) -> Map<String, Value> {
    let mut fields = Map::new();
    for (name, value) in form_urlencoded::parse(bytes) {
        let all = fields
            .get(&*name)
            .and_then(Value::as_str)
            .map(|earlier| format!("{earlier}&{value}"));
        fields.insert(name.into_owned(), all.unwrap_or(value.into_owned()).into());
    }
    fields
}

impl Wire {
    /// A reply of our own in the shape of OpenAI's errors, in place of one that never came.
    pub fn lost(how: &str, message: &str) -> Self {
        let body =
            json!({ "error": { "message": format!("loopscope: {message}"), "type": "loopscope" } });
        let headers = json!({ "content-type": "application/json", FAILURE_HEADER: how });
        Self {
            status: StatusCode::BAD_GATEWAY,
            headers: header_map(&headers),
            body: body.to_string().into(),
            broken: None,
        }
    }

    pub fn from_reply(reply: &Value) -> Self {
        let status = reply["status"]
            .as_u64()
            .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
        let binary = reply["body_base64"]
            .as_str()
            .and_then(|own| BASE64_STANDARD.decode(own).ok());
        Self {
            status: status.unwrap_or(StatusCode::BAD_GATEWAY),
            headers: header_map(&reply["headers"]),
            body: binary.unwrap_or_else(|| reply["body"].as_str().unwrap_or_default().into()),
            broken: reply["broken"].as_str().map(String::from),
        }
    }

    /// The reply for the journal, and what it cost.
    pub fn to_reply(&self, asked: &Asked, known: &Known) -> (Value, Usage) {
        let header = |name| {
            Some((
                name,
                known.hide_values(self.headers.get(name)?.to_str().ok()?),
            ))
        };
        let mut reply = json!({
            "status": self.status.as_u16(),
            "headers": Value::from_iter(KEPT_HEADERS.into_iter().filter_map(header)),
        });
        if let Some(why) = &self.broken {
            reply["broken"] = why.as_str().into();
        }
        let Ok(body) = str::from_utf8(&self.body).map(|body| known.hide_values(body)) else {
            reply["body_base64"] = BASE64_STANDARD.encode(&self.body).into();
            return (reply, Usage::default());
        };
        let mut usage = Usage::default();
        if self.status.is_success()
            && asked.input() > 0
            && matches!(asked.kind, CallKind::Model | CallKind::Embedding)
        {
            let completion = completion(&body);
            usage = completion.usage(asked.input());
            let texts = [
                ("reasoning", completion.reasoning.text),
                ("content", completion.content),
            ];
            texts
                .into_iter()
                .filter(|(_, text)| !text.is_empty())
                .for_each(|(name, text)| reply[name] = text.into());
        }
        reply["body"] = self
            .without_issued(asked)
            .map_or(body, |(mut json, _)| {
                secrets::each_string(&mut json, &mut |text| {
                    if text != secrets::STAND_IN {
                        *text = known.hide_values(text)
                    }
                });
                json.to_string()
            })
            .into();
        (reply, usage)
    }

    /// A reply that hands out credentials, as a token endpoint does, without them; and those.
    fn without_issued(&self, asked: &Asked) -> Option<(Value, Vec<String>)> {
        let body = (asked.kind == CallKind::Page).then_some(&self.body)?;
        let mut json = serde_json::from_slice(body).ok()?;
        let issued = secrets::take_issued(&mut json);
        (!issued.is_empty()).then_some((json, issued))
    }

    /// So that they are hidden wherever the program puts them next.
    pub fn note_issued(&self, asked: &Asked, known: &mut Known) {
        let issued = self.without_issued(asked).unwrap_or_default().1;
        known.add(issued.iter().map(String::as_str));
    }

    pub fn failure(&self, known: &Known) -> Option<Failure> {
        let is_passing =
            self.status.is_server_error() || matches!(self.status.as_u16(), 401..=403 | 408 | 429);
        let body = || crate::text::quote(&known.hide(&String::from_utf8_lossy(&self.body)));
        let message = match &self.broken {
            Some(why) => {
                return Some(Failure::new(
                    FailureKind::Outage,
                    format!("the reply broke off: {why}"),
                ));
            }
            None if self.status.as_u16() < 400 => return None,
            None => one_line(&format!("HTTP {}: {}", self.status.as_u16(), body())),
        };
        Some(Failure::new(
            if is_passing {
                FailureKind::Outage
            } else {
                FailureKind::Refused
            },
            message,
        ))
    }

    pub fn bytes(&self) -> Bytes {
        self.body.clone().into()
    }
}

fn header_map(headers: &Value) -> HeaderMap {
    let header = |(name, value): (&String, &Value)| {
        Some((
            name.parse::<HeaderName>().ok()?,
            value.as_str()?.parse().ok()?,
        ))
    };
    headers
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(header)
        .collect()
}

/// From a whole reply or a stream, of chat completions or of the Responses API.
pub fn completion(body: &str) -> Completion {
    let events = || {
        body.lines()
            .filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok())
            .collect()
    };
    let chunks: Vec<Value> =
        serde_json::from_str(body).map_or_else(|_| events(), |whole| vec![whole]);
    let mut stream = ChatStream::default();
    for chunk in &chunks {
        stream.absorb(chunk);
    }
    let mut completion = stream.finish();
    for response in chunks
        .iter()
        .map(|chunk| chunk.get("response").unwrap_or(chunk))
    {
        if response["usage"].get("input_tokens").is_some() {
            completion.usage = response["usage"].clone();
            let messages = response["output"]
                .as_array()
                .into_iter()
                .flatten()
                .chain([response]);
            let parts = messages
                .filter_map(|message| message["content"].as_array())
                .flatten();
            completion
                .content
                .extend(parts.filter_map(|part| part["text"].as_str()));
        }
    }
    // Structured output often comes as a call of a tool.
    if completion.content.is_empty() && !completion.tool_calls.is_empty() {
        completion.content = completion.tool_calls.remove(0).arguments;
    }
    completion
}
