//! A reply as it went over the wire.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, StatusCode};
use serde_json::{Value, json};

use super::unpack::unpack;
use super::{Request, credentials, rewrite};
use crate::run::{Call, CallKind, Failure, FailureKind, Usage};
use crate::text::secrets::{HIDDEN, Known};
use crate::text::{one_line, quote};
use crate::wire::{Completion, ErrorReply, Finish, ReplyReader};

/// Most bytes that are kept of a request, and of its reply.
pub const MAX_BODY_BYTES: usize = 100 << 20;
/// How much is kept of a reply past that limit: enough to see what it was.
const KEPT_OF_OVERSIZED: usize = 64 << 10;
/// Why a reply is broken that nobody waited for.
pub const ABANDONED: &str = "the program stopped reading";

/// Marks a reply that stands in for one that never came.
const LOSS_HEADER: &str = "x-loopscope-failure";
/// The only headers that a replay needs. The others may hold cookies.
const KEPT_HEADERS: [&str; 10] = [
    LOSS_HEADER,
    "content-type",
    "content-encoding",
    "content-disposition",
    "etag",
    "last-modified",
    "link",
    "mcp-session-id",
    "retry-after",
    "x-should-retry",
];
/// These are kept too, and hold an address. A hook adds the second where its client was redirected.
const ADDRESS_HEADERS: [&str; 2] = ["location", "x-loopscope-url"];

/// Why no reply came.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Loss {
    Connect,
    Timeout,
}

#[derive(Default)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Why the body did not come to its end.
    pub broken: Option<String>,
    pub is_oversized: bool,
    /// The exception that the program's client raised, as its hook describes it.
    pub raised: Value,
}

impl Reply {
    /// A reply in the shape of OpenAI's errors, in place of one that never came.
    pub fn lost(loss: Loss, message: &str) -> Self {
        let error = json!({ "message": format!("loopscope: {message}"), "type": "loopscope" });
        let headers = json!({ "content-type": "application/json", LOSS_HEADER: loss.to_string() });
        Self {
            status: StatusCode::BAD_GATEWAY,
            headers: header_map(&headers),
            body: json!({ "error": error }).to_string().into(),
            ..Self::default()
        }
    }

    /// An empty object, with status 200.
    pub fn empty() -> Self {
        Self {
            headers: header_map(&json!({ "content-type": "application/json" })),
            body: "{}".into(),
            ..Self::default()
        }
    }

    pub fn of(call: &Call) -> Self {
        let reply = &call.reply;
        if reply.is_null() {
            return Self::lost(Loss::Timeout, "the run ended before the reply came");
        }
        let status = (reply["status"].as_u64())
            .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
        let binary =
            (reply["body_base64"].as_str()).and_then(|text| BASE64_STANDARD.decode(text).ok());
        Self {
            status: status.unwrap_or(StatusCode::BAD_GATEWAY),
            headers: header_map(&reply["headers"]),
            body: binary.unwrap_or_else(|| reply["body"].as_str().unwrap_or_default().into()),
            broken: reply["broken"].as_str().map(String::from),
            raised: reply["raised"].clone(),
            is_oversized: false,
        }
    }

    /// The [`Loss`] in words, if this stands in for a reply that never came.
    pub fn loss(&self) -> Option<&str> {
        self.header(LOSS_HEADER)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn is_stream(&self) -> bool {
        let kind = self.header(CONTENT_TYPE.as_str()).unwrap_or_default();
        kind.starts_with("text/event-stream") || kind.contains("ndjson")
    }

    /// Adds to the body. Returns false once that has passed the limit, and the reply is broken.
    pub fn extend(&mut self, piece: &[u8]) -> bool {
        if self.broken.is_none() && self.body.len() + piece.len() > MAX_BODY_BYTES {
            self.body.truncate(KEPT_OF_OVERSIZED);
            self.is_oversized = true;
            self.broken = Some(format!(
                "the reply is larger than {} MB",
                MAX_BODY_BYTES >> 20
            ));
        } else if self.broken.is_none() {
            self.body.extend_from_slice(piece);
        }
        self.broken.is_none()
    }

    /// Notes that the connection was lost, which does no harm after a stream's last event.
    pub fn break_off(&mut self, why: String, request: &Request) {
        let has_ended = self.body.trim_ascii_end().ends_with(b"[DONE]")
            || (self.read(request).0.finish_reason).is_some_and(|reason| !reason.is_empty());
        self.broken = self.broken.take().or((!has_ended).then_some(why));
    }

    /// Undoes the body's packing, so that it can be read and its credentials found.
    pub fn unpack(&mut self) {
        let coding = self.header(CONTENT_ENCODING.as_str());
        if let Some(body) = coding.and_then(|coding| unpack(coding, &self.body)) {
            self.body = body;
            self.headers.remove(CONTENT_ENCODING);
        }
    }

    pub(in crate::wire) fn read(&self, request: &Request) -> (Completion, Option<ErrorReply>) {
        ReplyReader::new(request).read(&self.body)
    }

    /// Puts this reply in `call`, with its failure and its tokens. Credentials that it hands out,
    /// as a token endpoint does, are left out and added to `known`.
    pub fn complete(&self, call: &mut Call, request: &Request, known: &mut Known) {
        let text = str::from_utf8(&self.body).ok();
        let issuing = text.filter(|_| call.kind == CallKind::Page);
        let clean = issuing.and_then(|text| credentials::without_issued(text, known));
        let clean = clean.or_else(|| text.map(|text| self.without_known(text, request, known)));

        let plain = KEPT_HEADERS.map(|name| Some((name, known.hide_values(self.header(name)?))));
        let addresses = ADDRESS_HEADERS.map(|name| {
            Some((
                name,
                credentials::hide_in_address(self.header(name)?, known),
            ))
        });
        let headers = Value::from_iter(plain.into_iter().chain(addresses).flatten());
        let mut reply = json!({ "status": self.status.as_u16(), "headers": headers });
        if let Some(why) = &self.broken {
            reply["broken"] = known.hide(why).into();
        }
        if !self.raised.is_null() {
            reply["raised"] = self.raised.clone();
            known.hide_in(&mut reply["raised"]);
        }
        match clean {
            Some(text) => reply["body"] = text.into(),
            None => reply["body_base64"] = BASE64_STANDARD.encode(&self.body).into(),
        }
        call.reply = Arc::new(reply);
        let (failure, usage) = self.outcome(request, call.kind, known);
        (call.failure, call.usage) = (failure, usage.unwrap_or_default());
    }

    fn without_known(&self, text: &str, request: &Request, known: &Known) -> String {
        let text = known.hide_values(text);
        let is_said = || {
            let (reply, _) = ReplyReader::new(request).read(text.as_bytes());
            let arguments = reply.tool_calls.iter().map(|call| &call.arguments);
            (arguments.chain([&reply.content, &reply.reasoning.text])).any(|said| known.is_in(said))
        };
        match self.is_stream() && is_said() {
            true => rewrite::texts(&text, |said| known.places_in(said), HIDDEN),
            false => text,
        }
    }

    /// Why the reply is of no use, if it is not, and its tokens if a model has answered.
    pub(super) fn outcome(
        &self,
        request: &Request,
        kind: CallKind,
        known: &Known,
    ) -> (Option<Failure>, Option<Usage>) {
        let failure = |kind, text: String| Some(Failure::new(kind, one_line(&known.hide(&text))));
        let broken = (self.broken.as_ref())
            .filter(|why| kind == CallKind::Model || *why != ABANDONED)
            .and_then(|why| failure(FailureKind::Outage, format!("the reply broke off: {why}")));
        let status = self.status.as_u16();
        if status >= 400 {
            let body = quote(&known.hide(&String::from_utf8_lossy(&self.body)));
            return (
                failure(failure_kind(status), format!("HTTP {status}: {body}")),
                None,
            );
        } else if status >= 300 || !matches!(kind, CallKind::Model | CallKind::Embedding) {
            return (broken, None);
        }
        let (reply, error) = self.read(request);
        let usage = match reply.counted_input() {
            Some(input) => Some(reply.usage(input)),
            None => Some(request.estimated_input())
                .filter(|input| *input > 0)
                .map(|input| reply.usage(input)),
        };
        let failure = match (error, reply.finish(true), &reply.finish_reason) {
            (Some(error), ..) => failure(
                failure_kind(error.status),
                format!("under HTTP {status}, error {error}"),
            ),
            (_, Finish::Filtered, Some(why)) => failure(
                FailureKind::Refused,
                format!("the reply was withheld: {why}"),
            ),
            _ => broken,
        };
        (failure, usage)
    }
}

impl Call {
    /// The call with `new` as its [answer](crate::run::Exchange::answer), in the reply's own
    /// format. Absent where the reply has no place for it.
    pub fn answering(&self, new: &str) -> Option<Self> {
        let (old, body) = (self.exchange().answer(), self.reply["body"].as_str()?);
        let as_object = |text: &str| serde_json::from_str(text).ok().filter(Value::is_object);
        // A short answer may also be the end of an id, so a text that equals it is tried first.
        let in_texts = |must_be_whole: bool| {
            let find = |text: &str| {
                let start = text
                    .rfind(old)
                    .filter(|_| !must_be_whole || text.trim() == old.trim());
                Vec::from_iter(start.map(|start| start..start + old.len()))
            };
            rewrite::texts(body, find, new)
        };
        let objects = as_object(old).zip(as_object(new));
        let in_objects = objects.map(|(old, new)| rewrite::objects(body, &old, &new));
        let with_body = |body: String| {
            let mut call = Self {
                cache: Default::default(),
                ..self.clone()
            };
            Arc::make_mut(&mut call.reply)["body"] = body.into();
            call
        };
        let bodies = [Some(in_texts(true)), in_objects, Some(in_texts(false))];
        bodies.into_iter().flatten().map(with_body).find(|call| {
            let now = call.exchange().answer();
            now.trim() == new.trim()
                || as_object(now).is_some_and(|now| Some(now) == as_object(new))
        })
    }
}

fn failure_kind(status: u16) -> FailureKind {
    match status {
        401..=403 | 408 | 429 | 500.. => FailureKind::Outage,
        _ => FailureKind::Refused,
    }
}

fn header_map(headers: &Value) -> HeaderMap {
    let header = |(name, value): (&String, &Value)| {
        Some((
            name.parse::<HeaderName>().ok()?,
            value.as_str()?.parse().ok()?,
        ))
    };
    (headers.as_object().into_iter().flatten().filter_map(header)).collect()
}
