//! Sends a request that came through the proxy on to the real server, and each part of the reply
//! back as it comes.

use std::cell::OnceCell;

use ::http::HeaderMap;
use anyhow::Result;
use reqwest::{Client, Response};

use super::caller::{Caller, Incoming, Sent};
use super::proxy::Responder;
use crate::config::Address;
use crate::services::http;
use crate::wire::http::{ABANDONED, Loss, Reply, Request};

/// The headers that describe one connection, or how a body was packed for it.
const HOP_HEADERS: [&str; 8] = [
    "host",
    "connection",
    "keep-alive",
    "transfer-encoding",
    "content-length",
    "accept-encoding",
    "proxy-connection",
    "expect",
];

/// The clients are made when they are first needed, which with a hooked program is never.
#[derive(Default)]
pub(super) struct Upstream {
    loopback: OnceCell<reqwest::Result<Client>>,
    /// This client heeds the system's proxy, which cannot reach loopback.
    remote: OnceCell<reqwest::Result<Client>>,
}

/// A client of the proxy, with one request.
pub(super) struct Proxied<'a> {
    /// Absent where the request has its whole address, and an error where it has none.
    pub server: Result<Option<Address>, String>,
    pub responder: Option<Responder>,
    pub upstream: &'a Upstream,
    /// The proxy's address for pages, through which a redirect is led.
    pub pages: &'a str,
}

impl Caller for Proxied<'_> {
    fn is_abandoned(&self) -> bool {
        self.responder.as_ref().is_none_or(Responder::is_abandoned)
    }

    fn check(&self) -> Result<()> {
        self.server.clone().map(drop).map_err(anyhow::Error::msg)
    }

    async fn answer(&mut self, reply: &Reply) {
        if let Some(responder) = self.responder.take() {
            responder
                .begin(&self.head_of(reply), &reply.body)
                .end(reply)
                .await;
        }
    }

    async fn send(
        &mut self,
        mut incoming: Incoming,
        edited: Option<Vec<u8>>,
        request: &Request,
        mut hear: impl FnMut(&[u8]),
    ) -> Sent {
        incoming.body = edited.map_or(incoming.body, Into::into);
        let (mut reply, response) = match self.request(incoming).await {
            Ok(response) => (head(&response), Some(response)),
            Err(why) => (Reply::lost(Loss::Connect, &why), None),
        };
        let body = (self.responder.take())
            .map(|waiting| waiting.begin(&self.head_of(&reply), &reply.body));
        let Some((mut response, open)) = response.zip(body.as_ref()) else {
            return Sent { reply, body };
        };
        loop {
            // A stream stops costing when it is dropped; any other reply has been paid for in full.
            let piece = tokio::select! {
                biased;
                piece = response.chunk() => piece.map_err(|error| http::cause(&error)),
                () = open.abandoned(), if reply.is_stream() => Err(ABANDONED.to_owned()),
            };
            match piece {
                Ok(Some(piece)) if reply.extend(&piece) => {
                    if reply.is_stream() {
                        hear(&piece);
                    }
                    open.send(piece);
                    continue;
                }
                Ok(_) => reply.unpack(),
                Err(why) => reply.break_off(why, request),
            }
            return Sent { reply, body };
        }
    }
}

impl Proxied<'_> {
    async fn request(&self, incoming: Incoming) -> Result<Response, String> {
        let server = self.server.clone()?;
        let address =
            server.as_ref().map_or("", Address::for_request).to_owned() + &incoming.target;
        let origin = url::Url::parse(&address).map(|url| url.origin().ascii_serialization());
        let origin = origin.unwrap_or_default();
        let client = match Address::try_from(origin.clone())?.is_loopback() {
            true => (self.upstream.loopback).get_or_init(|| http::builder().no_proxy().build()),
            false => self.upstream.remote.get_or_init(|| http::builder().build()),
        };
        let client = client.as_ref().map_err(http::cause)?;
        let request = client.request(incoming.method, address).body(incoming.body);
        let sent = request.headers(end_to_end(incoming.headers)).send().await;
        sent.map_err(|error| format!("cannot reach {origin}: {}", http::cause(&error)))
    }

    /// The status and the headers for the program. A client that follows a redirect within its
    /// server must come back to the proxy.
    fn head_of(&self, reply: &Reply) -> (::http::StatusCode, HeaderMap) {
        let mut headers = reply.headers.clone();
        if let Some(value) = headers.get_mut(::http::header::LOCATION)
            && let Some(inner) = (value.to_str().ok()).and_then(|to| self.within_server(to))
            && let Ok(led) = format!("{}/{inner}", self.pages).parse()
        {
            *value = led;
        }
        (reply.status, headers)
    }

    /// The whole address of `location`, if that is on the same server. A client would take its
    /// key from a request to any other, which it cannot do once both are the proxy.
    fn within_server(&self, location: &str) -> Option<url::Url> {
        let server = url::Url::parse(self.server.as_ref().ok()?.as_ref()?.for_request()).ok()?;
        let address = server.join(location).ok()?;
        (address.origin() == server.origin()).then_some(address)
    }
}

fn head(response: &Response) -> Reply {
    Reply {
        status: response.status(),
        headers: end_to_end(response.headers().clone()),
        ..Reply::default()
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in HOP_HEADERS {
        headers.remove(name);
    }
    headers
}
