//! Sends traces to an OpenTelemetry collector, as OTLP/JSON over HTTP.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::percent_decode_str;
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName};
use serde_json::Value;

use crate::config::Address;
use crate::services::http;
use crate::text::secrets::Known;

const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const ROUTE: &str = "/v1/traces";
const TIMEOUT: Duration = Duration::from_secs(60);

pub async fn send(address: &Address, traces: &Value) -> Result<()> {
    let headers = headers(&std::env::var(HEADERS).unwrap_or_default()).with_context(|| {
        format!("{HEADERS} is not a list such as Authorization=Basic%20abc,x-team=a")
    })?;
    let url = format!("{}{ROUTE}", address.for_request().trim_end_matches(ROUTE));
    let client = http::builder_for(address).timeout(TIMEOUT).build()?;
    let request = client.post(url).headers(headers).build()?;
    let mut secrets = Known::default();
    let values = request
        .headers()
        .values()
        .filter_map(|own| own.to_str().ok());
    secrets.add(
        values
            .flat_map(str::split_whitespace)
            .chain(address.password()),
    );
    let request =
        RequestBuilder::from_parts(client, request).header(CONTENT_TYPE, "application/json");
    let sent = request.body(traces.to_string()).send().await;
    let response = sent.map_err(|error| {
        anyhow!(
            "{address} does not answer: {}; start the collector, or correct --endpoint",
            http::cause(&error)
        )
    })?;
    let status = response.status();
    let body = http::body(response)
        .await
        .map_err(|cause| anyhow!("{address}: {cause}"))?;
    let body = secrets.hide_values(&String::from_utf8_lossy(&body));
    let reply: Value = serde_json::from_str(&body).unwrap_or_default();
    let is_receipt = body.trim().is_empty() || (reply.is_object() && reply["error"].is_null());
    let rejected = [
        &reply["partialSuccess"]["rejectedSpans"],
        &reply["partial_success"]["rejected_spans"],
    ];
    let is_whole = rejected
        .into_iter()
        .all(|own| own.is_null() || own == 0 || own == "0");
    let remedy = match status.as_u16() {
        200..300 if is_receipt && is_whole => return Ok(()),
        200..300 if is_receipt => "it kept only some of the spans".to_owned(),
        200..300 => "that is no collector's receipt, so check --endpoint".to_owned(),
        429 | 500.. => "try again later".to_owned(),
        401 | 403 => format!("give it its key in {HEADERS}"),
        413 => "leave the prompts out with --no-content".to_owned(),
        415 => "it takes no JSON, so put an OpenTelemetry Collector in front of it".to_owned(),
        _ => "--endpoint must be that of OTLP over HTTP, often on port 4318".to_owned(),
    };
    bail!(
        "{address} answered {}: {}; {remedy}",
        status.as_u16(),
        crate::text::quote(&body)
    )
}

fn headers(list: &str) -> Option<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let value = percent_decode_str(value.trim()).decode_utf8().ok()?;
        Some((name.trim().parse::<HeaderName>().ok()?, value.parse().ok()?))
    };
    list.split(',')
        .filter(|pair| !pair.trim().is_empty())
        .map(header)
        .collect()
}
