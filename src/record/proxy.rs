//! A server on loopback that hands each request to whoever listens, to answer as they will.

use std::io;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use http::{HeaderMap, Method, StatusCode};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use super::caller::Incoming;
use super::destination::{VENDORS, Vendor};
use crate::wire::http::{MAX_BODY_BYTES, Reply};

/// For [`Route::Page`]: the address that the request is really for. Without it, that is the rest
/// of the path.
const ADDRESS_HEADER: &str = "x-loopscope-url";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Model(Variable),
    Vendor(&'static Vendor),
    Search,
    Page,
    /// A request for another server, from a client that takes this for the system's proxy.
    Stray,
}

/// Each variable that names the model server has a route, as the user's two may differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variable {
    /// `OPENAI_BASE_URL`
    BaseUrl,
    /// `OPENAI_API_BASE`
    ApiBase,
}

impl Route {
    fn name(self) -> &'static str {
        match self {
            Self::Model(Variable::BaseUrl) => "v1",
            Self::Model(Variable::ApiBase) => "api-base/v1",
            Self::Vendor(vendor) => vendor.variable,
            Self::Search => "searxng",
            Self::Page | Self::Stray => "page",
        }
    }
}

type Requests = mpsc::UnboundedSender<(Route, Incoming, Responder)>;

pub struct Proxy {
    origin: String,
    /// Every route lies below this, so that no other user of this machine can send through it.
    secret: String,
    pub requests: mpsc::UnboundedReceiver<(Route, Incoming, Responder)>,
    server: JoinHandle<()>,
}

pub struct Responder(oneshot::Sender<Response>);

/// The reply ends when this is dropped.
pub struct ReplyBody {
    chunks: mpsc::UnboundedSender<io::Result<Bytes>>,
    is_unheard: bool,
}

impl Proxy {
    pub async fn listen() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")
            .await
            .context("cannot listen on 127.0.0.1")?;
        let mut random = [0; 16];
        getrandom::fill(&mut random).context("cannot read the system's random source")?;
        let secret = format!("{:032x}", u128::from_ne_bytes(random));
        let origin = format!("http://{}", listener.local_addr()?);
        let ((sender, requests), root) = (mpsc::unbounded_channel(), format!("/{secret}/"));
        let accept = move |request| accept(request, root.clone(), sender.clone());
        // Otherwise the end of a reply waits 40 ms for the client to acknowledge its start.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = axum::serve(listener, Router::new().fallback(accept));
        Ok(Self {
            origin,
            secret,
            requests,
            server: tokio::spawn(async { drop(server.await) }),
        })
    }

    pub fn origin(&self) -> String {
        self.origin.clone()
    }

    pub fn secret(&self) -> &str {
        &self.secret
    }

    pub fn address(&self, route: Route) -> String {
        format!("{}/{}/{}", self.origin, self.secret, route.name())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn accept(request: Request, root: String, listener: Requests) -> Response {
    let (mut parts, body) = request.into_parts();
    let Some((route, target)) = route_of(&mut parts, &root) else {
        let advice = "loopscope: use the whole of OPENAI_BASE_URL or SEARXNG_URL, path included";
        return (StatusCode::NOT_FOUND, advice).into_response();
    };
    let Ok(body) = to_bytes(body, MAX_BODY_BYTES).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    let (responder, response) = oneshot::channel();
    let (method, headers) = (parts.method, parts.headers);
    let incoming = Incoming {
        method,
        target,
        headers,
        body,
    };
    drop(listener.send((route, incoming, Responder(responder))));
    (response.await).unwrap_or_else(|_| StatusCode::SERVICE_UNAVAILABLE.into_response())
}

/// The route, and the target below it.
fn route_of(request: &mut http::request::Parts, root: &str) -> Option<(Route, String)> {
    let Some(path) = request
        .uri
        .path_and_query()
        .and_then(|path| path.as_str().strip_prefix(root))
    else {
        let is_stray = request.method == Method::CONNECT || request.uri.authority().is_some();
        return is_stray.then(|| (Route::Stray, request.uri.to_string()));
    };
    let models = [Variable::BaseUrl, Variable::ApiBase].map(Route::Model);
    let routes = models.into_iter().chain([Route::Search, Route::Page]);
    let (route, rest) = routes
        .chain(VENDORS.iter().map(Route::Vendor))
        .find_map(|route| {
            let rest = path.strip_prefix(route.name())?;
            (rest.is_empty() || rest.starts_with(['/', '?'])).then_some((route, rest))
        })?;
    let target = match (route, request.headers.remove(ADDRESS_HEADER)) {
        (Route::Page, Some(address)) => address.to_str().ok()?.to_owned(),
        (Route::Page, None) => rest.strip_prefix('/')?.to_owned(),
        _ => rest.to_owned(),
    };
    Some((route, target))
}

impl Responder {
    /// Whether the program has stopped waiting.
    pub fn is_abandoned(&self) -> bool {
        self.0.is_closed()
    }

    /// Sends the head, and the `start` of the body. More of that may follow.
    pub fn begin(self, head: &(StatusCode, HeaderMap), start: &[u8]) -> ReplyBody {
        let (sender, mut chunks) = mpsc::unbounded_channel();
        let body = Body::from_stream(futures::stream::poll_fn(move |context| {
            chunks.poll_recv(context)
        }));
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = head.clone();
        if !start.is_empty() {
            drop(sender.send(Ok(Bytes::copy_from_slice(start))));
        }
        ReplyBody {
            chunks: sender,
            is_unheard: self.0.send(response).is_err(),
        }
    }
}

impl ReplyBody {
    pub fn send(&self, chunk: Bytes) {
        drop(self.chunks.send(Ok(chunk)));
    }

    /// Whether the program had stopped waiting before the reply began.
    pub fn is_unheard(&self) -> bool {
        self.is_unheard
    }

    /// Resolves if the program stops reading.
    pub async fn abandoned(&self) {
        self.chunks.closed().await;
    }

    /// For a `reply` that broke off, drops the connection as its server did.
    pub async fn end(self, reply: &Reply) {
        if reply.broken.is_some() {
            // An error that is ready at once would discard what has not been flushed.
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            drop(
                self.chunks
                    .send(Err(io::ErrorKind::ConnectionAborted.into())),
            );
        }
    }
}
