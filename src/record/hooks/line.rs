//! A connection from a hook. It opens with the secret, and then carries one call at a time.
//!
//! A message is the lengths of its head and its body, a JSON head, and the body. The hook asks, and
//! is told to take a `reply`, to `pass` unrecorded, or to `send` and report what comes back.

use std::time::Duration;

use futures::FutureExt;
use http::{HeaderMap, HeaderName, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::record::caller::{Caller, Incoming, Sent};
use crate::wire::http::{ABANDONED, Loss, MAX_BODY_BYTES, Reply, Request};

pub struct Line(BufReader<TcpStream>);

#[derive(Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Message {
    Ask {
        method: String,
        url: String,
        headers: Vec<(String, String)>,
    },
    /// The body is the state.
    State(GraphState),
    /// The program uses a library, or runs a program, whose requests no hook sees.
    Unhooked {
        name: String,
    },
    /// A replay is about to send a request that no hook has seen.
    Escape {
        request: String,
    },

    Head {
        status: u16,
        headers: Vec<(String, String)>,
    },
    Data,
    End {
        #[serde(default)]
        raised: Value,
        #[serde(default)]
        is_abandoned: bool,
    },
}

/// A LangGraph graph has taken a step.
#[derive(Deserialize)]
pub struct GraphState {
    /// Tells one execution of a graph from another.
    pub trace: String,
    /// Absent for the input.
    pub node: Option<String>,
    pub writes: Vec<String>,
}

impl Line {
    pub(super) fn new(stream: TcpStream) -> Option<Self> {
        stream.set_nodelay(true).ok()?;
        Some(Self(BufReader::with_capacity(1 << 16, stream)))
    }

    /// Whether it opens with `secret`, which no other user of this machine knows.
    pub async fn knows(&mut self, secret: &str) -> bool {
        let mut given = vec![0; secret.len()];
        self.0.read_exact(&mut given).await.is_ok() && given == secret.as_bytes()
    }

    /// Absent once the line has closed. Of a body past the limit, only the start is given.
    pub async fn receive(&mut self) -> Option<(Message, Vec<u8>)> {
        let lengths = [self.0.read_u32().await.ok()?, self.0.read_u32().await.ok()?];
        let mut parts = [Vec::new(), Vec::new()];
        for (part, length) in parts.iter_mut().zip(lengths) {
            let mut rest = (&mut self.0).take(length.into());
            part.resize(MAX_BODY_BYTES.min(length as usize), 0);
            rest.read_exact(part).await.ok()?;
            tokio::io::copy_buf(&mut rest, &mut tokio::io::sink())
                .await
                .ok()?;
        }
        let [head, body] = parts;
        Some((serde_json::from_slice(&head).ok()?, body))
    }

    /// Closes the line when the program does, or after `patience`.
    pub async fn linger(mut self, patience: Duration) {
        drop(tokio::time::timeout(patience, self.0.fill_buf()).await);
    }

    async fn tell(&mut self, head: Value, body: &[u8]) {
        let head = head.to_string();
        let lengths = [head.len(), body.len()].map(|length| (length as u32).to_be_bytes());
        let message = [lengths.as_flattened(), head.as_bytes(), body].concat();
        drop(self.0.write_all(&message).await);
    }
}

impl Caller for Line {
    fn is_abandoned(&self) -> bool {
        let peeked = self.0.get_ref().peek(&mut [0]).now_or_never();
        matches!(peeked, Some(Ok(0) | Err(_)))
    }

    async fn answer(&mut self, reply: &Reply) {
        let headers = (reply.headers.iter())
            .filter_map(|(name, value)| Some([name.as_str(), value.to_str().ok()?]));
        let head = json!({
            "is": "reply",
            "status": reply.status.as_u16(),
            "reason": reply.status.canonical_reason().unwrap_or_default(),
            "headers": Vec::from_iter(headers),
            "failure": reply.loss().or(reply.broken.as_ref().map(|_| "broken")),
            "raised": reply.raised,
        });
        self.tell(head, &reply.body).await;
    }

    async fn send(
        &mut self,
        _: Incoming,
        edited: Option<Vec<u8>>,
        request: &Request,
        mut hear: impl FnMut(&[u8]),
    ) -> Sent {
        self.tell(json!({ "is": "send" }), &edited.unwrap_or_default())
            .await;
        let mut begun: Option<Reply> = None;
        let (raised, is_abandoned) = loop {
            match (self.receive().await, &mut begun) {
                (Some((Message::Head { status, headers }, _)), _) => {
                    let reply = begun.insert(Reply::default());
                    reply.status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
                    reply.headers = header_map(headers);
                }
                (Some((Message::Data, piece)), Some(reply)) => {
                    if reply.extend(&piece) && reply.is_stream() {
                        hear(&piece);
                    }
                }
                (
                    Some((
                        Message::End {
                            raised,
                            is_abandoned,
                        },
                        _,
                    )),
                    _,
                ) => break (raised, is_abandoned),
                _ => break (Value::Null, true),
            }
        };
        let name = raised["name"].as_str();
        let said = [name, raised["text"].as_str()].into_iter().flatten();
        let why = Some(Vec::from_iter(said).join(": ")).filter(|why| !why.is_empty());
        let why = why.or(is_abandoned.then(|| ABANDONED.to_owned()));
        let is_timeout =
            is_abandoned || name.is_some_and(|name| name.to_lowercase().contains("timeout"));
        let loss = if is_timeout {
            Loss::Timeout
        } else {
            Loss::Connect
        };
        let reply = match begun {
            None => Reply::lost(loss, &why.unwrap_or_default()),
            Some(mut reply) => {
                reply.unpack();
                why.into_iter()
                    .for_each(|why| reply.break_off(why, request));
                reply
            }
        };
        let reply = Reply { raised, ..reply };
        Sent { reply, body: None }
    }

    async fn pass(&mut self, _: Incoming, _: &Request) {
        self.tell(json!({ "is": "pass" }), &[]).await;
    }
}

impl Incoming {
    pub fn from_hook(
        method: &str,
        url: String,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    ) -> Self {
        Self {
            method: method.parse().unwrap_or_default(),
            target: url,
            headers: header_map(headers),
            body: body.into(),
        }
    }
}

fn header_map(headers: Vec<(String, String)>) -> HeaderMap {
    let parse = |(name, value): (String, String)| {
        Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?))
    };
    headers.into_iter().filter_map(parse).collect()
}
