//! A server on loopback that hands each request to whoever listens, to answer as they will.

use std::io;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, Method, StatusCode};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::run::CallKind;
use crate::wire::http::Reply;

/// Of a request, and of its reply.
pub const MAX_RELAYED_BYTES: usize = 100 << 20;
/// For [`Route::Page`]: the address that the request is really for.
const ADDRESS_HEADER: &str = "x-loopscope-url";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Model(Variable),
    Search,
    Page,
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
    /// What a request on this route is for, unless it shows otherwise.
    pub fn kind(self) -> CallKind {
        match self {
            Self::Model(_) => CallKind::Model,
            Self::Search => CallKind::Search,
            Self::Page => CallKind::Page,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Model(Variable::BaseUrl) => "v1",
            Self::Model(Variable::ApiBase) => "api-base/v1",
            Self::Search => "searxng",
            Self::Page => "page",
        }
    }
}

pub struct Proxy {
    /// It has a random part, so that no other user of this machine can send requests through it.
    base: String,
    pub requests: mpsc::UnboundedReceiver<(Incoming, Responder)>,
    server: JoinHandle<()>,
}

pub struct Incoming {
    pub route: Route,
    pub method: Method,
    /// The path and the query after the route's own; for a page, its whole address.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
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
        let secret = format!("/{:032x}/", u128::from_ne_bytes(random));
        let base = format!("http://{}{secret}", listener.local_addr()?);
        let (sender, requests) = mpsc::unbounded_channel();
        let accept = move |request| accept(request, secret.clone(), sender.clone());
        let server = axum::serve(listener, Router::new().fallback(accept));
        Ok(Self {
            base,
            requests,
            server: tokio::spawn(async { drop(server.await) }),
        })
    }

    pub fn address(&self, route: Route) -> String {
        format!("{}{}", self.base, route.name())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn accept(
    request: Request,
    secret: String,
    listener: mpsc::UnboundedSender<(Incoming, Responder)>,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let path = parts
        .uri
        .path_and_query()
        .and_then(|path| path.as_str().strip_prefix(&secret));
    let routed = [
        Route::Model(Variable::BaseUrl),
        Route::Model(Variable::ApiBase),
        Route::Search,
        Route::Page,
    ]
    .into_iter()
    .find_map(|route| {
        let rest = path?
            .strip_prefix(route.name())
            .filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))?;
        match route {
            Route::Page => Some((
                route,
                parts
                    .headers
                    .remove(ADDRESS_HEADER)?
                    .to_str()
                    .ok()?
                    .to_owned(),
            )),
            _ => Some((route, rest.to_owned())),
        }
    });
    let Some((route, target)) = routed else {
        let advice = "loopscope: use the whole of OPENAI_BASE_URL or SEARXNG_URL, path included";
        return (StatusCode::NOT_FOUND, advice).into_response();
    };
    let Ok(body) = to_bytes(body, MAX_RELAYED_BYTES).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    let (responder, response) = oneshot::channel();
    let incoming = Incoming {
        route,
        method: parts.method,
        target,
        headers: parts.headers,
        body,
    };
    drop(listener.send((incoming, Responder(responder))));
    response
        .await
        .unwrap_or_else(|_| StatusCode::SERVICE_UNAVAILABLE.into_response())
}

impl Responder {
    /// Whether the program has stopped waiting.
    pub fn is_abandoned(&self) -> bool {
        self.0.is_closed()
    }

    /// Sends all that there is of `reply`. More of its body may follow.
    pub fn begin(self, reply: &Reply) -> ReplyBody {
        let (sender, mut chunks) = mpsc::unbounded_channel();
        let body = Body::from_stream(futures::stream::poll_fn(move |context| {
            chunks.poll_recv(context)
        }));
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers.clone());
        if !reply.body.is_empty() {
            drop(sender.send(Ok(reply.body.clone().into())));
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
