//! Sends a program's request on to the real server, and each part of the reply back as it comes.

use ::http::HeaderMap;
use anyhow::Result;
use reqwest::{Client, Response};

use super::proxy::{Incoming, MAX_RELAYED_BYTES, ReplyBody, Responder, Route};
use crate::config::Address;
use crate::services::http;
use crate::wire::http::Reply;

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
/// How much is kept of a reply past the limit: enough to see what it was.
const KEPT_OF_OVERSIZED: usize = 64 << 10;

pub(super) struct Upstream {
    loopback: Client,
    /// This client heeds the system's proxy, which cannot reach loopback.
    remote: Client,
}

impl Upstream {
    pub fn new() -> Result<Self> {
        Ok(Self {
            loopback: http::builder().no_proxy().build()?,
            remote: http::builder().build()?,
        })
    }

    pub fn is_too_large(why_broken: &str) -> bool {
        why_broken == http::too_large(MAX_RELAYED_BYTES)
    }

    /// `hear` gets the pieces of a stream. The program's reply stays open until its body is ended.
    pub async fn exchange(
        &self,
        server: Option<Address>,
        incoming: Incoming,
        responder: Responder,
        mut hear: impl FnMut(&[u8]),
    ) -> (Reply, ReplyBody) {
        let mut response = match self.send(server.as_ref(), incoming).await {
            Ok(response) => response,
            Err(why) => {
                let reply = Reply::lost("connect", &why);
                let body = responder.begin(&reply);
                return (reply, body);
            }
        };
        let mut reply = Reply {
            status: response.status(),
            headers: end_to_end(response.headers().clone()),
            ..Reply::default()
        };
        let body = responder.begin(&reply);
        loop {
            // A stream stops costing when it is dropped; any other reply has been paid for in full.
            let piece = tokio::select! {
                biased;
                piece = response.chunk() => piece.map_err(|error| http::cause(&error)),
                () = body.abandoned(), if reply.is_stream() => Err("the program stopped reading".to_owned()),
            };
            match piece {
                Ok(Some(piece)) if reply.body.len() + piece.len() <= MAX_RELAYED_BYTES => {
                    if reply.is_stream() {
                        hear(&piece);
                    }
                    reply.body.extend_from_slice(&piece);
                    body.send(piece);
                    continue;
                }
                Ok(Some(_)) => {
                    reply.body.truncate(KEPT_OF_OVERSIZED);
                    reply.broken = Some(http::too_large(MAX_RELAYED_BYTES));
                }
                Ok(None) => {}
                Err(why) => reply.break_off(why),
            }
            return (reply, body);
        }
    }

    async fn send(&self, server: Option<&Address>, incoming: Incoming) -> Result<Response, String> {
        if incoming.route == Route::Search && server.is_none() {
            return Err("no search server is named; set SEARXNG_URL".to_owned());
        }
        let address = server.map_or("", Address::for_request).to_owned() + &incoming.target;
        let origin = url::Url::parse(&address).map(|url| url.origin().ascii_serialization());
        let origin = origin.unwrap_or_default();
        let client = match Address::try_from(origin.clone())?.is_loopback() {
            true => &self.loopback,
            false => &self.remote,
        };
        let request = client.request(incoming.method, address).body(incoming.body);
        let sent = request.headers(end_to_end(incoming.headers)).send().await;
        sent.map_err(|error| format!("cannot reach {origin}: {}", http::cause(&error)))
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in HOP_HEADERS {
        headers.remove(name);
    }
    headers
}
