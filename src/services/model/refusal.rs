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
const CONTEXT: [&str; 6] = [
    "context_length",
    "context length",
    "context_size",
    "context size",
    "context window",
    "maximum model length",
];
const TOO_MUCH: [&str; 3] = ["too long", "too large", "input length"];
const OUT_OF_RANGE: [&str; 6] = [
    "too large",
    "range",
    "at most",
    "less than",
    "maximum",
    "<=",
];

/// What gateways put for a `param` that they do not know.
const NO_PARAM: [&str; 4] = ["", "None", "null", "body"];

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
    /// The model cannot write as much as the request allows it to.
    OutputLimit,
    /// Something in this request, such as a field or a moderated word.
    Request,
}

impl Refusal {
    /// The error that a reply with status 200 may hold instead of an answer.
    pub fn inside(reply: &Value) -> Option<Self> {
        let error = match &reply["error"] {
            // The shape of an older vLLM.
            _ if reply["object"] == "error" => reply,
            error @ Value::Object(fields) if !fields.is_empty() => error,
            error @ Value::String(text) if !text.is_empty() => error,
            _ => return None,
        };
        let is = |name: &str| error["type"] == name || error["code"] == name;
        let code = (error["code"].as_u64()).or_else(|| error["code"].as_str()?.parse().ok());
        let status = match code {
            Some(code @ 400..600) => code as u16,
            _ if is("invalid_api_key") || is("authentication_error") => 401,
            _ if is("model_not_found") => 404,
            _ if is("rate_limit_exceeded") => 429,
            _ if is("invalid_request_error") || is("content_filter") => 400,
            _ => 500,
        };
        Some(Self {
            status,
            retry_after: None,
            body: reply.to_string(),
        })
    }

    /// Whether it is about the request's `field`: by its `param` if it has one, else by its words.
    pub fn names(&self, field: &str) -> bool {
        let json: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let param = json["error"]["param"]
            .as_str()
            .filter(|param| !NO_PARAM.contains(param));
        let mut words =
            (param.unwrap_or(&self.body)).split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.any(|word| word.eq_ignore_ascii_case(field))
    }

    pub fn cause(&self) -> Cause {
        let body = self.body.to_lowercase();
        let names_limit = self.names("max_tokens") || self.names("max_completion_tokens");
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        match self.status {
            401 | 403 => Cause::Key,
            402 => Cause::Credit,
            _ if says(&NO_CREDIT) => Cause::Credit,
            413 => Cause::TooLong,
            400 | 422 | 429 | 500 if says(&CONTEXT) => Cause::TooLong,
            400 | 422 if names_limit && says(&OUT_OF_RANGE) => Cause::OutputLimit,
            400 | 422 if says(&TOO_MUCH) => Cause::TooLong,
            429 | 500 if says(&["request too large", "input is too large"]) => Cause::TooLong,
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
