//! async-openai, with its retries replaced by a service that keeps what the server really said.

use std::time::Duration;

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use reqwest::Response;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use serde_json::Value;

use crate::config::Address;
use crate::services::http;
use crate::wire::{ErrorReply, sse};

/// The start of an added event that says why a stream broke, as the crate would lose the cause.
const CUT_OFF: &str = "cut off: ";

/// The client words each of these for the user. `Error` only lets one pass through async-openai.
#[derive(Debug, thiserror::Error)]
#[error("the request failed")]
pub(super) enum TransportError {
    Unreachable(String),
    /// The server began to answer, and then did as this says.
    BrokenOff(String),
    /// Asking again would bring no usable reply, for the reason given.
    Declined(String),
    TimedOut(Duration),
    Refused(ErrorReply),
}

impl From<OpenAIError> for TransportError {
    fn from(error: OpenAIError) -> Self {
        match error {
            OpenAIError::Boxed(error) => match error.downcast() {
                Ok(failure) => *failure,
                Err(other) => Self::Unreachable(other.to_string()),
            },
            OpenAIError::Reqwest(error) => Self::Unreachable(http::cause(&error)),
            OpenAIError::JSONDeserialize(_, body) => match body.strip_prefix(CUT_OFF) {
                Some(cause) => cut_off(cause),
                None => not_json(&body),
            },
            _ => Self::BrokenOff("closed the connection before the reply was finished".to_owned()),
        }
    }
}

fn cut_off(cause: &str) -> TransportError {
    match cause == http::too_large(http::MAX_BODY_BYTES) {
        true => TransportError::Declined(format!("sent too much: {cause}")),
        false => TransportError::BrokenOff(format!("was cut off: {cause}")),
    }
}

fn not_json(body: &str) -> TransportError {
    TransportError::Refused(ErrorReply::new(404, format!("not an API reply: {body}")))
}

pub(super) fn client(address: &Address, key: &str) -> anyhow::Result<Client<OpenAIConfig>> {
    // Left alone, these come from the environment and go to whichever server is set.
    let config = OpenAIConfig::new().with_org_id("").with_project_id("");
    let config = config
        .with_api_base(address.for_request())
        .with_api_key(key);
    let http = http::builder_for(address).build()?;
    // With no key, the crate's empty bearer token gives way to the address's own password, if any.
    let bare = http.get(address.for_request()).build()?;
    let password = bare.headers().get(AUTHORIZATION).cloned();
    let client = Client::build(http.clone(), config);
    let service = tower::service_fn(move |request| {
        send(http.clone(), request, password.clone())
            .map_err(|failure| OpenAIError::Boxed(failure.into()))
    });
    Ok(client.with_http_service(service))
}

async fn send(
    http: reqwest::Client,
    request: HttpRequestFactory,
    password: Option<HeaderValue>,
) -> Result<Response, TransportError> {
    let mut request = request.build().await?;
    let headers = request.headers_mut();
    if headers.get(AUTHORIZATION) == Some(&HeaderValue::from_static("Bearer ")) {
        headers.remove(AUTHORIZATION);
        headers.extend(password.map(|password| (AUTHORIZATION, password)));
    }
    let wants_stream = request.url().path().ends_with("/chat/completions");
    let response = http.execute(request).await.map_err(OpenAIError::Reqwest)?;
    let (status, retry_after) = (response.status(), http::retry_after(&response));
    let is_stream =
        http::header(&response, CONTENT_TYPE).is_some_and(|kind| kind.contains("event-stream"));
    if status.is_success() && is_stream && wants_stream {
        let last_word = async |cause| Ok::<_, String>(event(&format!("{CUT_OFF}{cause}")));
        let events = reqwest::Body::wrap_stream(whole_events(response).or_else(last_word));
        return Ok(::http::Response::new(events).into());
    }
    let body = http::body(response).await.map_err(|why| cut_off(&why))?;
    let body = String::from_utf8_lossy(&body).into_owned();
    if !status.is_success() {
        let mut refusal = ErrorReply::new(status.as_u16(), body);
        refusal.retry_after = retry_after;
        return Err(TransportError::Refused(refusal));
    }
    let body = match body.trim_start() {
        _ if !wants_stream => body,
        // The crate would read a whole reply to a stream request as an empty stream.
        whole if whole.starts_with(['{', '[']) => event(whole),
        events if events.contains("data:") => format!("{events}\n\n"),
        _ => return Err(not_json(&body)),
    };
    Ok(::http::Response::new(body).into())
}

/// Hands the crate one whole event at a time. It would hold an event of any length, scan it again
/// for each piece of it, and drop a last one that no empty line follows.
fn whole_events(response: Response) -> impl Stream<Item = Result<String, String>> {
    let mut decoder = sse::Decoder::default();
    let pieces = response.bytes_stream().map_ok(Some);
    pieces.chain(stream::iter([Ok(None)])).map(move |piece| {
        let events = match piece.map_err(|error| http::cause(&error))? {
            Some(piece) => decoder.push(&piece),
            None => Vec::from_iter(decoder.finish()),
        };
        match decoder.held_bytes() {
            ..=http::MAX_BODY_BYTES => Ok(events.iter().map(|data| event(data)).collect()),
            _ => Err(http::too_large(http::MAX_BODY_BYTES)),
        }
    })
}

fn event(data: &str) -> String {
    format!("data: {}\n\n", data.replace(['\r', '\n'], " "))
}

/// The chunk in `event`; `None` for an empty one, which some servers send as a keep-alive.
pub(super) fn chunk(event: Result<Value, OpenAIError>) -> Result<Option<Value>, TransportError> {
    match event {
        Ok(chunk) => ErrorReply::inside(&chunk)
            .map_or(Ok(Some(chunk)), |error| Err(TransportError::Refused(error))),
        Err(OpenAIError::JSONDeserialize(_, data)) if data.trim().is_empty() => Ok(None),
        Err(error) => Err(error.into()),
    }
}
