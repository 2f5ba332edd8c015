//! A server's error, whatever shape it comes in.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::{Value, json};

use super::vendor_errors::{self, ErrorKind};
use crate::text::format::as_text;
use crate::text::{pattern, quote};

/// What gateways put for a `param` that they do not know.
const NO_PARAM: [&str; 4] = ["", "None", "null", "body"];
const SOON: Duration = Duration::from_secs(60);
const OUTPUT_LIMITS: [&str; 3] = ["max_tokens", "max_completion_tokens", "maxOutputTokens"];

#[derive(Debug)]
pub struct ErrorReply {
    pub status: u16,
    /// The wait in the `Retry-After` header.
    pub retry_after: Option<Duration>,
    pub body: String,
}

impl ErrorReply {
    pub fn new(status: u16, body: String) -> Self {
        Self {
            status,
            retry_after: None,
            body,
        }
    }

    /// The error that a reply with status 200 may hold instead of an answer.
    pub fn inside(reply: &Value) -> Option<Self> {
        let error = error_in(reply)?;
        let is = |name: &str| error["type"] == name || error["code"] == name;
        let status = match code_of(error).parse() {
            Ok(code @ 400..600) => code,
            _ if is("invalid_api_key") || is("authentication_error") => 401,
            _ if is("model_not_found") => 404,
            _ if is("rate_limit_exceeded") => 429,
            _ if is("invalid_request_error") => 400,
            _ => 500,
        };
        // Without any text that had come, which could say anything.
        Some(Self::new(status, json!({ "error": error }).to_string()))
    }

    /// The object or text that describes the error; null where the body is no JSON.
    fn error(&self) -> Value {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        error_in(&body).unwrap_or(&body).clone()
    }

    /// Whether it is about the request's `field`: by its `param` if it has one, else by its words.
    pub fn names(&self, field: &str) -> bool {
        let error = self.error();
        let param = error["param"].as_str();
        let param = param.filter(|param| !NO_PARAM.contains(param));
        has_word(param.unwrap_or(&self.body), field)
    }

    pub fn mentions(&self, word: &str) -> bool {
        has_word(&self.body, word)
    }

    pub fn kind(&self) -> ErrorKind {
        let mut error = self.error();
        // OpenRouter quotes the prompt there.
        if let Some(prompt) = error.pointer_mut("/metadata/flagged_input") {
            prompt.take();
        }
        let body = match error.is_object() {
            true => error.to_string(),
            false => self.body.clone(),
        };
        let is_about_limit = OUTPUT_LIMITS.iter().any(|field| self.names(field));
        let (code, body) = (code_of(&error), body.to_lowercase());
        // A daily allowance may be a rolling one. Gemini's short delay in the body is no such
        // promise.
        let is_back_soon = self.retry_after.is_some_and(|wait| wait <= SOON);
        match vendor_errors::kind_of(self.status, &code, &body, is_about_limit) {
            ErrorKind::Quota if is_back_soon => ErrorKind::Busy,
            kind => kind,
        }
    }

    /// How long the server asks us to wait, in a header or in the body.
    pub fn wait(&self) -> Option<Duration> {
        static WAIT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?:[Rr]etry|[Tt]ry again) (?:in|after) ((?:[0-9.]+ ?(?:seconds?|ms|[hms]))+)|"retryDelay\\?": ?\\?"([0-9.]+s)"#,
            )
        });
        let in_words = WAIT.captures_iter(&self.body).filter_map(|found| {
            let words = found.get(1).or(found.get(2))?.as_str();
            Duration::try_from(words.parse::<jiff::SignedDuration>().ok()?).ok()
        });
        let seconds = self.error()["metadata"]["retry_after_seconds"].as_f64();
        let in_field = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        self.retry_after.or(in_field).or(in_words.max())
    }
}

fn error_in(body: &Value) -> Option<&Value> {
    let is_given = |error: &&Value| match error {
        Value::Object(fields) => !fields.is_empty(),
        Value::String(text) => !text.is_empty(),
        _ => false,
    };
    let minimax = &body["base_resp"];
    match minimax["status_code"].as_u64() {
        Some(1..) => Some(minimax),
        // The shape of Mistral, and of an older vLLM.
        _ if body["object"] == "error" => Some(body),
        // Gemini wraps it in a list, and OpenRouter may put it in a choice.
        _ => [body, &body[0], &body["choices"][0]]
            .into_iter()
            .map(|place| &place["error"])
            .find(is_given),
    }
}

fn code_of(error: &Value) -> String {
    let code = error.get("code").or(error.get("status_code"));
    code.map(as_text).unwrap_or_default()
}

fn has_word(text: &str, word: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|found| found.eq_ignore_ascii_case(word))
}

impl fmt::Display for ErrorReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let error = self.error();
        // OpenRouter's own message only says that a provider failed.
        let places = ["/metadata/raw", "/message", "", "/detail", "/status_msg"];
        let message = places.iter().find_map(|at| error.pointer(at)?.as_str());
        match quote(message.unwrap_or(&self.body)).trim_end_matches('.') {
            "" => write!(f, "{}", self.status),
            message => write!(f, "{}: {message}", self.status),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_from_the_body() {
        let gemini = r#"[{"error":{"details":[{"retryDelay": "26s"}]}}]"#;
        let open_router = r#"{"error":{"metadata":{"retry_after_seconds":3.5}}}"#;
        for (body, ms) in [
            (gemini, Some(26_000)),
            (open_router, Some(3500)),
            ("Please try again in 2m32.064s. Need more?", Some(152_064)),
            ("Please retry in 267ms", Some(267)),
            ("max RPM: 3, please try again after 1 seconds", Some(1000)),
            ("Please try again later", None),
        ] {
            let wait = ErrorReply::new(429, body.into()).wait();
            assert_eq!(wait, ms.map(Duration::from_millis), "{body}");
        }
    }
}
