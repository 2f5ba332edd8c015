//! Sends traces to an OpenTelemetry collector, as OTLP/JSON over HTTP.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::percent_decode_str;
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName};
use serde::Deserialize;
use serde_json::Value;

use crate::config::Address;
use crate::services::http;
use crate::text::quote;
use crate::text::secrets::Known;

const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const ROUTE: &str = "/v1/traces";
const TIMEOUT: Duration = Duration::from_secs(60);

/// A collector's answer to traces that it has taken.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Receipt {
    /// Null, unless this is some other server's refusal.
    error: Value,
    #[serde(alias = "partialSuccess")]
    partial_success: Option<PartialSuccess>,
}

#[derive(Deserialize)]
struct PartialSuccess {
    /// A count, as a number or as text.
    #[serde(default, alias = "rejectedSpans")]
    rejected_spans: Value,
}

pub async fn send(address: &Address, traces: &Value) -> Result<()> {
    let headers = headers(&std::env::var(HEADERS).unwrap_or_default()).with_context(|| {
        format!("{HEADERS} is not a list such as Authorization=Basic%20abc,x-team=a")
    })?;
    let url = format!("{}{ROUTE}", address.for_request().trim_end_matches(ROUTE));
    let client = http::builder_for(address).timeout(TIMEOUT).build()?;
    let request = client.post(url).headers(headers).build()?;
    let mut secrets = Known::default();
    let values = (request.headers().values()).filter_map(|value| value.to_str().ok());
    let words = values.flat_map(str::split_whitespace);
    secrets.add(words.chain(address.password()));
    let request =
        RequestBuilder::from_parts(client, request).header(CONTENT_TYPE, "application/json");
    let sent = request.body(traces.to_string()).send().await;
    let response = sent.map_err(|error| {
        let cause = http::cause(&error);
        anyhow!("{address} does not answer: {cause}; start the collector, or correct --endpoint")
    })?;
    let status = response.status().as_u16();
    let body = (http::body(response).await).map_err(|cause| anyhow!("{address}: {cause}"))?;
    let body = secrets.hide_values(&String::from_utf8_lossy(&body));
    let remedy = match status {
        200..300 => match kept_every_span(body.trim()) {
            Some(true) => return Ok(()),
            Some(false) => "it kept only some of the spans",
            None => "that is no collector's receipt, so check --endpoint",
        },
        429 | 500.. => "try again later",
        401 | 403 => &format!("give it its key in {HEADERS}"),
        413 => "leave the prompts out with --no-content",
        415 => "it takes no JSON, so put an OpenTelemetry Collector in front of it",
        _ => "--endpoint must be that of OTLP over HTTP, often on port 4318",
    };
    bail!("{address} answered {status}: {}; {remedy}", quote(&body))
}

/// Whether the collector took all of the spans. Absent where `body` is no receipt.
fn kept_every_span(body: &str) -> Option<bool> {
    if !body.starts_with('{') {
        return body.is_empty().then_some(true);
    }
    let receipt: Receipt = serde_json::from_str(body).ok()?;
    let rejected = receipt.partial_success.map(|part| part.rejected_spans);
    let is_whole = rejected.is_none_or(|count| count.is_null() || count == 0 || count == "0");
    receipt.error.is_null().then_some(is_whole)
}

fn headers(list: &str) -> Option<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let value = percent_decode_str(value.trim()).decode_utf8().ok()?;
        Some((name.trim().parse::<HeaderName>().ok()?, value.parse().ok()?))
    };
    let pairs = list.split(',').filter(|pair| !pair.trim().is_empty());
    pairs.map(header).collect()
}
