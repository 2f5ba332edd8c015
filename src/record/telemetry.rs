//! Knows the requests of tracing exporters. They hold times and ids, and no loop depends on them.

use http::Method;
use http::header::{CONTENT_TYPE, USER_AGENT};

use super::caller::Incoming;

/// Where LangSmith, Langfuse and OpenAI take traces.
const PATHS: [&str; 4] = [
    "/runs/multipart",
    "/runs/batch",
    "/api/public/ingestion",
    "/traces/ingest",
];
/// Any API may have these paths, so the body must be OTLP's too.
const OTLP_PATHS: [&str; 3] = ["/v1/traces", "/v1/metrics", "/v1/logs"];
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
        _ if OTLP_PATHS.iter().any(|end| path.ends_with(end)) => is_tracer || is_otlp(request),
        _ => is_tracer || PATHS.iter().any(|end| path.ends_with(end)),
    }
}

fn is_otlp(request: &Incoming) -> bool {
    let opening = String::from_utf8_lossy(&request.body[..request.body.len().min(32)]);
    let kind = request.headers.get(CONTENT_TYPE);
    kind.is_some_and(|kind| kind == "application/x-protobuf")
        || ["Spans", "Metrics", "Logs"]
            .iter()
            .any(|what| opening.contains(&format!("resource{what}")))
}
