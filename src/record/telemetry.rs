//! Knows the requests of tracing exporters. They hold times and ids, and no loop depends on them.

use http::Method;
use http::header::USER_AGENT;

use super::caller::Incoming;

/// OTLP, LangSmith, Langfuse, OpenAI's traces and Sentry.
const PATHS: [&str; 8] = [
    "/v1/traces",
    "/v1/metrics",
    "/v1/logs",
    "/runs/multipart",
    "/runs/batch",
    "/api/public/ingestion",
    "/traces/ingest",
    "/envelope",
];
/// These clients also fetch prompts and data, which are calls like any other.
const CLIENTS: [&str; 5] = ["langsmith", "langfuse", "otel-otlp", "posthog", "sentry"];
/// Of a tunnel, only the server shows.
const SERVERS: [&str; 4] = [
    ":4317",
    ":4318",
    "smith.langchain.com:443",
    "langfuse.com:443",
];

pub(super) fn is_telemetry(request: &Incoming) -> bool {
    let path = request
        .target
        .split('?')
        .next()
        .unwrap_or_default()
        .trim_end_matches('/');
    let client = request
        .headers
        .get(USER_AGENT)
        .and_then(|name| name.to_str().ok());
    let client = client.unwrap_or_default().to_lowercase();
    let is_tracer = CLIENTS.iter().any(|name| client.starts_with(name));
    match request.method {
        Method::CONNECT => SERVERS.iter().any(|end| path.ends_with(end)),
        Method::GET => is_tracer && path.ends_with("/info"),
        _ => is_tracer || PATHS.iter().any(|end| path.ends_with(end)),
    }
}
