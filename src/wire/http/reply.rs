//! A reply as it went over the wire.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, StatusCode};
use serde_json::{Value, json};

use super::Request;
use crate::run::{Call, CallKind, Failure, FailureKind, Usage};
use crate::text::secrets::{self, Known};
use crate::text::{one_line, quote};
use crate::wire::ReplyReader;

/// Marks a reply that stands in for one that never came, with `connect` or `timeout`.
const FAILURE_HEADER: &str = "x-loopscope-failure";
/// The only headers that a replay needs. The others may hold cookies.
const KEPT_HEADERS: [&str; 5] = [
    FAILURE_HEADER,
    "content-type",
    "location",
    "retry-after",
    "x-should-retry",
];

#[derive(Default)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Why the body did not come to its end.
    pub broken: Option<String>,
}

impl Reply {
    /// A reply in the shape of OpenAI's errors, in place of one that never came.
    pub fn lost(how: &str, message: &str) -> Self {
        let error = json!({ "message": format!("loopscope: {message}"), "type": "loopscope" });
        Self {
            status: StatusCode::BAD_GATEWAY,
            headers: header_map(
                &json!({ "content-type": "application/json", FAILURE_HEADER: how }),
            ),
            body: json!({ "error": error }).to_string().into(),
            broken: None,
        }
    }

    pub fn of(call: &Call) -> Self {
        let reply = &call.reply;
        let status = (reply["status"].as_u64())
            .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
        let binary =
            (reply["body_base64"].as_str()).and_then(|text| BASE64_STANDARD.decode(text).ok());
        Self {
            status: status.unwrap_or(StatusCode::BAD_GATEWAY),
            headers: header_map(&reply["headers"]),
            body: binary.unwrap_or_else(|| reply["body"].as_str().unwrap_or_default().into()),
            broken: reply["broken"].as_str().map(String::from),
        }
    }

    pub fn is_stream(&self) -> bool {
        let kind = self.headers.get("content-type");
        kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
    }

    /// Notes that the connection was lost, which does no harm after a stream's last event.
    pub fn break_off(&mut self, why: String) {
        self.broken = (!self.body.trim_ascii_end().ends_with(b"[DONE]")).then_some(why);
    }

    /// Puts this reply in `call`, with its failure and its tokens. Credentials that it hands out,
    /// as a token endpoint does, are left out and added to `known`.
    pub fn complete(&self, call: &mut Call, request: &Request, known: &mut Known) {
        let issuing = (call.kind == CallKind::Page).then(|| self.without_issued(known));
        let header = |name| {
            Some((
                name,
                known.hide_values(self.headers.get(name)?.to_str().ok()?),
            ))
        };
        let headers = Value::from_iter(KEPT_HEADERS.into_iter().filter_map(header));
        let mut reply = json!({ "status": self.status.as_u16(), "headers": headers });
        if let Some(why) = &self.broken {
            reply["broken"] = why.as_str().into();
        }
        match (issuing.flatten(), str::from_utf8(&self.body)) {
            (Some(json), _) => reply["body"] = json.to_string().into(),
            (None, Ok(text)) => reply["body"] = known.hide_values(text).into(),
            (None, Err(_)) => reply["body_base64"] = BASE64_STANDARD.encode(&self.body).into(),
        }
        call.reply = Arc::new(reply);
        call.failure = self.failure(known);
        call.usage = self.usage(request, call.kind).unwrap_or_default();
    }

    /// Absent unless a model has answered.
    pub(super) fn usage(&self, request: &Request, kind: CallKind) -> Option<Usage> {
        let is_paid =
            matches!(kind, CallKind::Model | CallKind::Embedding) && self.status.is_success();
        let input = is_paid
            .then(|| request.estimated_input())
            .filter(|input| *input > 0)?;
        Some(ReplyReader::new(request).read(&self.body).usage(input))
    }

    fn without_issued(&self, known: &mut Known) -> Option<Value> {
        let mut json = serde_json::from_slice(&self.body).ok()?;
        let issued = Some(secrets::take_issued(&mut json)).filter(|issued| !issued.is_empty())?;
        known.add(issued.iter().map(String::as_str));
        secrets::each_string(&mut json, &mut |text| {
            if text != secrets::STAND_IN {
                *text = known.hide_values(text);
            }
        });
        Some(json)
    }

    fn failure(&self, known: &Known) -> Option<Failure> {
        let status = self.status.as_u16();
        let kind = match (&self.broken, status) {
            (Some(why), _) => {
                return Some(Failure::new(
                    FailureKind::Outage,
                    format!("the reply broke off: {why}"),
                ));
            }
            (_, ..=399) => return None,
            (_, 401..=403 | 408 | 429 | 500..) => FailureKind::Outage,
            _ => FailureKind::Refused,
        };
        let body = quote(&known.hide(&String::from_utf8_lossy(&self.body)));
        Some(Failure::new(
            kind,
            one_line(&format!("HTTP {status}: {body}")),
        ))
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
