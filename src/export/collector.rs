//! Sends traces to an OpenTelemetry collector, as OTLP over HTTP.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::percent_decode_str;
use prost::Message;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use crate::config::Address;
use crate::services::http;
use crate::text::quote;
use crate::text::secrets::Known;
use crate::wire::otlp::{Encoding, ROUTE, Receipt, Refusal, Traces};

const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_PROTOCOL";
const TIMEOUT: Duration = Duration::from_secs(60);
/// About how much one request holds. Hosted back ends take only a few megabytes at a time.
const REQUEST_BYTES: usize = 2 << 20;
/// The statuses after which the specification has a request sent again.
const RETRIED: [u16; 4] = [429, 502, 503, 504];
/// The wait before each further try, unless the collector names its own.
const WAITS: [Duration; 4] = [
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(4),
];
/// The longest wait that a collector may ask for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Collector {
    address: Address,
    client: Client,
    headers: HeaderMap,
    encoding: Encoding,
}

/// A collector's answer, with our secrets hidden in its text.
struct Answer {
    status: u16,
    wait: Option<Duration>,
    /// Absent where the body is no receipt.
    receipt: Option<Receipt>,
    text: String,
}

impl Collector {
    pub fn at(address: Address) -> Result<Self> {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let mut headers = headers(&variable(HEADERS)).with_context(|| {
            format!("{HEADERS} is not a list such as Authorization=Basic%20abc,x-team=a")
        })?;
        // Without this, Langfuse may show spans minutes late.
        if address.for_request().contains("/api/public/otel") {
            let version = headers.entry("x-langfuse-ingestion-version");
            version.or_insert(HeaderValue::from_static("4"));
        }
        Ok(Self {
            client: http::builder_for(&address).timeout(TIMEOUT).build()?,
            address,
            headers,
            encoding: match variable(PROTOCOL).as_str() {
                "http/protobuf" => Encoding::Protobuf,
                _ => Encoding::Json,
            },
        })
    }

    /// Tells `on_wait` whenever it is about to wait for the collector.
    pub async fn send(&mut self, traces: Traces, on_wait: impl Fn(&str)) -> Result<()> {
        let mut bytes = 0;
        let requests = traces.split_by(|span| {
            bytes += span.encoded_len();
            bytes / REQUEST_BYTES
        });
        for request in requests.values() {
            self.deliver(request, &on_wait).await?;
        }
        Ok(())
    }

    async fn deliver(&mut self, traces: &Traces, on_wait: impl Fn(&str)) -> Result<()> {
        let (address, mut waits) = (self.address.clone(), WAITS.into_iter());
        loop {
            let answer = self.post(traces).await?;
            let status = answer.status;
            if status == 415 && self.encoding == Encoding::Json {
                self.encoding = Encoding::Protobuf;
                continue;
            }
            let wait = waits.next().map(|usual| answer.wait.unwrap_or(usual));
            match wait.filter(|wait| RETRIED.contains(&status) && *wait <= LONGEST_WAIT) {
                Some(wait) => {
                    let seconds = wait.as_secs_f64();
                    on_wait(&format!(
                        "{address} answered {status}; trying again in {seconds:.1} s"
                    ));
                    tokio::time::sleep(wait).await;
                }
                None => match remedy(&answer) {
                    Some(remedy) => {
                        bail!(
                            "{address} answered {status}: {}; {remedy}",
                            quote(&answer.text)
                        )
                    }
                    None => return Ok(()),
                },
            }
        }
    }

    async fn post(&self, traces: &Traces) -> Result<Answer> {
        let address = &self.address;
        let url = format!("{}{ROUTE}", address.for_request().trim_end_matches(ROUTE));
        let request = self
            .client
            .post(url)
            .headers(self.headers.clone())
            .build()?;
        let mut secrets = Known::default();
        let values = (request.headers().values()).filter_map(|value| value.to_str().ok());
        let words = values.flat_map(str::split_whitespace);
        secrets.add(words.chain(address.password()));
        let request = RequestBuilder::from_parts(self.client.clone(), request)
            .header(CONTENT_TYPE, self.encoding.content_type())
            .body(self.encoding.encode(traces));
        let response = request.send().await.map_err(|error| {
            let cause = http::cause(&error);
            anyhow!(
                "{address} does not answer: {cause}; start the collector, or correct --endpoint"
            )
        })?;
        let (status, wait) = (response.status().as_u16(), http::retry_after(&response));
        let encoding = http::header(&response, CONTENT_TYPE).and_then(|it| Encoding::of(&it));
        let body = (http::body(response).await).map_err(|cause| anyhow!("{address}: {cause}"))?;
        let (receipt, text) = read(&body, encoding, status);
        let text = secrets.hide_values(&text);
        Ok(Answer {
            status,
            wait,
            receipt,
            text,
        })
    }
}

/// The receipt that `body` is, if any, and what it says in words.
fn read(body: &[u8], encoding: Option<Encoding>, status: u16) -> (Option<Receipt>, String) {
    let text = String::from_utf8_lossy(body).into_owned();
    if encoding != Some(Encoding::Protobuf) {
        // Some other server may refuse with a 200.
        let is_receipt = |json: &Value| json.is_object() && json["error"].is_null();
        let json = serde_json::from_str(&text).ok().filter(is_receipt);
        let receipt = json.and_then(|json| serde_json::from_value(json).ok());
        return (
            receipt.or(text.trim().is_empty().then(Receipt::default)),
            text,
        );
    }
    let receipt = Receipt::decode(body).ok().filter(|_| status < 300);
    let words = match &receipt {
        Some(receipt) => receipt.partial_success.clone().map(|it| it.error_message),
        None => Refusal::decode(body).ok().map(|refusal| refusal.message),
    };
    (receipt, words.unwrap_or(text))
}

/// Absent where the collector kept every span.
fn remedy(answer: &Answer) -> Option<String> {
    let remedy = match (answer.status, &answer.receipt) {
        (200..300, Some(receipt)) => {
            (receipt.partial_success.as_ref()).filter(|part| part.rejected_spans > 0)?;
            "it kept only some of the spans"
        }
        (200..300, None) => "that is no collector's receipt, so check --endpoint",
        (429 | 500.., _) => "try again later",
        (401 | 403, _) => &format!("give it its key in {HEADERS}"),
        (413, _) => "leave the prompts out with --no-content",
        _ => "--endpoint must be that of OTLP over HTTP, often on port 4318",
    };
    Some(remedy.to_owned())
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
