//! What a server's error means, whatever shape it comes in.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::services::http;

const NO_CREDIT: [&str; 4] = [
    "insufficient_quota",
    "credit_balance",
    "spend_limit",
    "usage_limit",
];
const TOO_LONG: [&str; 7] = [
    "context_length",
    "context length",
    "context_size",
    "context size",
    "context window",
    "too long",
    "too large",
];

#[derive(Debug)]
pub(super) struct Refusal {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Cause {
    /// Waiting may help.
    Busy,
    Key,
    Credit,
    /// No such path or model.
    Route,
    TooLong,
    /// Something in this request, such as a field or a moderated word.
    Request,
}

impl Refusal {
    /// The error that a reply with status 200 may hold instead of an answer.
    pub fn inside(reply: &Value) -> Option<Self> {
        let error = reply.get("error").filter(|error| !error.is_null())?;
        let code = error["code"]
            .as_u64()
            .or_else(|| error["code"].as_str()?.parse().ok());
        let status = code
            .filter(|code| (400..600).contains(code))
            .map_or(500, |code| code as u16);
        Some(Self {
            status,
            retry_after: None,
            body: reply.to_string(),
        })
    }

    pub fn lowercase(&self) -> String {
        self.body.to_lowercase()
    }

    pub fn cause(&self) -> Cause {
        let body = self.lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        match self.status {
            401 | 403 => Cause::Key,
            402 => Cause::Credit,
            _ if says(&NO_CREDIT) => Cause::Credit,
            413 => Cause::TooLong,
            400 | 422 | 429 | 500 if says(&TOO_LONG) => Cause::TooLong,
            300..400 | 404 | 405 => Cause::Route,
            408 | 409 | 429 | 500.. => Cause::Busy,
            _ => Cause::Request,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let places = [
            &json["error"]["message"],
            &json["error"],
            &json["message"],
            &json["detail"],
        ];
        let message = places
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or(&self.body);
        match http::quote(message).trim_end_matches('.') {
            "" => write!(f, "{}", self.status),
            message => write!(f, "{}: {message}", self.status),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_classified_by_status_and_body() {
        for (status, body, cause) in [
            (401, "", Cause::Key),
            (402, "", Cause::Credit),
            (
                429,
                r#"{"error":{"code":"credit_balance_exhausted"}}"#,
                Cause::Credit,
            ),
            (
                429,
                "Request too large: Limit 8000, Requested 12500",
                Cause::TooLong,
            ),
            (429, "<html>slow</html>", Cause::Busy),
            (
                400,
                r#"{"error":{"code":400,"type":"exceed_context_size_error"}}"#,
                Cause::TooLong,
            ),
            (400, r#"{"error":"too long"}"#, Cause::TooLong),
            (400, "Content Exists Risk", Cause::Request),
            (404, "no such route", Cause::Route),
            (503, "", Cause::Busy),
        ] {
            let refusal = Refusal {
                status,
                retry_after: None,
                body: body.into(),
            };
            assert_eq!(refusal.cause(), cause, "{status} {body}");
        }
    }

    #[test]
    fn an_error_inside_a_200_is_classified_by_its_own_code() {
        let reply = serde_json::json!({ "error": { "code": 429, "message": "upstream busy" } });
        assert_eq!(
            Refusal::inside(&reply).unwrap().to_string(),
            "429: upstream busy"
        );
    }
}
