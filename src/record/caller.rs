//! A request of the program's, and whoever waits for its reply: a hook, or a client of the proxy.

use anyhow::Result;
use axum::body::Bytes;
use http::{HeaderMap, Method};

use super::proxy::ReplyBody;
use crate::wire::http::{Reply, Request};

pub struct Incoming {
    pub method: Method,
    /// The whole address; on a route of the proxy, the path and the query below it.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// What came of a request that went out.
pub struct Sent {
    pub reply: Reply,
    /// The program's copy of the reply, where that has yet to be ended.
    pub body: Option<ReplyBody>,
}

pub(super) trait Caller {
    /// Whether the program has stopped waiting.
    fn is_abandoned(&self) -> bool;

    /// Fails, before anything is reserved, if nothing shows where the request is to go.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Gives the program a reply, with nothing sent.
    async fn answer(&mut self, reply: &Reply);

    /// Lets the request go out, with any `edited` body. `hear` gets the pieces of a stream.
    async fn send(
        &mut self,
        incoming: Incoming,
        edited: Option<Vec<u8>>,
        request: &Request,
        hear: impl FnMut(&[u8]),
    ) -> Sent;

    /// Lets the request go out unrecorded.
    async fn pass(&mut self, incoming: Incoming, request: &Request) {
        self.send(incoming, None, request, |_| ()).await;
    }
}
