//! Receives OTLP over HTTP on loopback, and acknowledges spans once they are on disk.

mod spool;

use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use axum::Router;
use axum::body::{BodyDataStream, HttpBody};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use flate2::read::MultiGzDecoder;
use futures::StreamExt;
use http::header::{ALLOW, CONTENT_ENCODING, CONTENT_TYPE, ORIGIN};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use self::spool::Spool;
use crate::wire::otlp::{self, Encoding, PartialSuccess, ROUTE, Receipt, Traces};

/// The most that a request may hold, both as it is sent and unpacked. The specification advises it.
const MOST_BYTES: usize = 20 << 20;
/// How many requests are held in memory at one time. The others wait, unread.
const MOST_REQUESTS: usize = 4;
/// How long a body may take to arrive.
const PATIENCE: Duration = Duration::from_secs(10);

/// What the user is to be told of.
pub enum Event {
    /// Spans are being saved in this new file.
    NewFile(PathBuf),
    /// Spans were turned away, for this reason.
    Refusal(String),
}

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

struct Receiver {
    spool: Mutex<Spool>,
    turns: Semaphore,
    tell: Box<dyn Fn(Event) + Send + Sync>,
}

/// The status of a request that is not taken, and the reason.
struct Refusal(StatusCode, String);

impl Listener {
    /// Port 0 lets the system choose.
    pub async fn bind(port: u16) -> Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let socket = socket.map_err(|error| {
            anyhow!("cannot listen on 127.0.0.1:{port}: {error}; choose another port with --port")
        })?;
        let address = socket.local_addr()?;
        Ok(Self { socket, address })
    }

    /// Saves what arrives in `folder`, until the future is dropped.
    pub async fn serve(self, folder: PathBuf, tell: impl Fn(Event) + Send + Sync + 'static) {
        let receiver = Arc::new(Receiver {
            spool: Mutex::new(Spool::new(folder)),
            turns: Semaphore::new(MOST_REQUESTS),
            tell: Box::new(tell),
        });
        let socket = self.socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        let answer = move |request| receiver.clone().answer(request);
        drop(axum::serve(socket, Router::new().fallback(answer)).await);
    }
}

impl Receiver {
    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let length = body.size_hint().lower();
        let mut body = body.into_data_stream();
        let encoding = Encoding::of(header(&head, CONTENT_TYPE));
        let taken = match check(&head, encoding, length) {
            Ok(encoding) => self.clone().take(&head, encoding, &mut body).await,
            Err(refusal) => Err(refusal),
        };
        let encoding = encoding.unwrap_or(Encoding::Json);
        let content_type = [(CONTENT_TYPE, encoding.content_type())];
        let Refusal(status, message) = match taken {
            Ok(receipt) => return (content_type, encoding.encode(&receipt)).into_response(),
            Err(refusal) => refusal,
        };
        // A client that is cut off while it sends never sees the status.
        tokio::spawn(timeout(PATIENCE, async move {
            while let Some(Ok(_)) = body.next().await {}
        }));
        // An instrumented program may post its metrics and logs here too, which is no fault.
        if status != StatusCode::NOT_FOUND {
            (self.tell)(Event::Refusal(message.clone()));
        }
        let refusal = encoding.encode(&otlp::Refusal { message });
        let mut response = (status, content_type, refusal).into_response();
        (response.headers_mut()).insert(ALLOW, HeaderValue::from_static("POST"));
        response
    }

    async fn take(
        self: Arc<Self>,
        head: &Parts,
        encoding: Encoding,
        body: &mut BodyDataStream,
    ) -> Result<Receipt, Refusal> {
        let receiver = self.clone();
        let _turn = self.turns.acquire().await;
        let late = |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body took too long".into());
        let bytes = timeout(PATIENCE, read(body)).await.map_err(late)??;
        let is_packed = header(head, CONTENT_ENCODING).eq_ignore_ascii_case("gzip");
        let save = move || {
            let bytes = if is_packed { unpack(&bytes)? } else { bytes };
            let traces = encoding.decode(&bytes).map_err(malformed)?;
            drop(bytes);
            receiver.save(traces)
        };
        tokio::task::spawn_blocking(save).await.map_err(unsaved)?
    }

    fn save(&self, traces: Traces) -> Result<Receipt, Refusal> {
        let mut by_validity = traces.split_by(otlp::Span::has_ids);
        let rejected = by_validity
            .remove(&false)
            .map(|mut invalid| PartialSuccess {
                rejected_spans: invalid.spans_mut().count() as u64,
                error_message: "a span needs a trace id of 16 bytes and a span id of 8".to_owned(),
            });
        if let Some(mut valid) = by_validity.remove(&true) {
            valid.hide_secrets();
            let mut spool = self.spool.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(file) = spool.save(valid).map_err(unsaved)? {
                (self.tell)(Event::NewFile(file));
            }
        }
        if let Some(rejected) = &rejected {
            (self.tell)(Event::Refusal(rejected.error_message.clone()));
        }
        Ok(Receipt {
            partial_success: rejected,
        })
    }
}

/// Refuses what can be refused unread. `length` is what the request says of its body.
fn check(head: &Parts, encoding: Option<Encoding>, length: u64) -> Result<Encoding, Refusal> {
    let refuse = |status, why: &str| Err(Refusal(status, why.to_owned()));
    let coding = header(head, CONTENT_ENCODING).to_lowercase();
    match encoding {
        // The SDKs of Langfuse and LangSmith put a path of their own in front.
        _ if !head.uri.path().ends_with(ROUTE) => refuse(
            StatusCode::NOT_FOUND,
            "only traces are taken, at /v1/traces",
        ),
        _ if head.method != Method::POST => refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            "traces must be sent with POST",
        ),
        _ if head.headers.contains_key(ORIGIN) => {
            refuse(StatusCode::FORBIDDEN, "a web page may not send traces here")
        }
        _ if length > MOST_BYTES as u64 => Err(too_large()),
        Some(encoding) if ["", "identity", "gzip"].contains(&&*coding) => Ok(encoding),
        _ => refuse(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send application/x-protobuf or application/json, plain or with gzip",
        ),
    }
}

fn header(head: &Parts, name: HeaderName) -> &str {
    let value = head.headers.get(name).and_then(|it| it.to_str().ok());
    value.unwrap_or_default()
}

async fn read(body: &mut BodyDataStream) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    while let Some(chunk) = body.next().await {
        bytes.extend_from_slice(&chunk.map_err(malformed)?);
        if bytes.len() > MOST_BYTES {
            return Err(too_large());
        }
    }
    Ok(bytes)
}

fn unpack(packed: &[u8]) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    let mut decoder = MultiGzDecoder::new(packed).take(MOST_BYTES as u64 + 1);
    match decoder.read_to_end(&mut bytes).map_err(malformed)? > MOST_BYTES {
        true => Err(too_large()),
        false => Ok(bytes),
    }
}

fn too_large() -> Refusal {
    let megabytes = MOST_BYTES >> 20;
    let why = format!("the request is over {megabytes} MB; lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE");
    Refusal(StatusCode::PAYLOAD_TOO_LARGE, why)
}

fn malformed(cause: impl ToString) -> Refusal {
    let cause = crate::text::format::quote(&cause.to_string());
    Refusal(
        StatusCode::BAD_REQUEST,
        format!("the request is not OTLP: {cause}"),
    )
}

/// Exporters try again after this status.
fn unsaved(cause: impl ToString) -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
}
