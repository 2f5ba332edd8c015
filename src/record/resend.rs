//! Sends a recorded request again, with no program behind it.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde_json::Value;

use super::Servers;
use super::exchange::{Asked, Wire};
use super::proxy::{Incoming, Route, Variable};
use crate::run::Usage;
use crate::services::http;
use crate::store::SeenCall;

/// That of OpenAI's own client, with which the request was most likely made.
const TIMEOUT: Duration = Duration::from_secs(600);

/// A recorded request to a model, to be sent to the server that the user names.
pub struct Resend<'a> {
    servers: &'a Servers,
    incoming: Incoming,
    asked: Asked,
}

impl<'a> Resend<'a> {
    pub fn new(servers: &'a Servers, mut request: Value) -> Self {
        // The recording may choose the path, and never the server.
        let path = request["endpoint"]
            .as_str()
            .and_then(|own| own.strip_prefix("POST "))
            .filter(|path| path.starts_with('/'));
        let target = path.unwrap_or("/chat/completions").to_owned();
        if let Value::Object(fields) = &mut request {
            fields.retain(|name, _| {
                !["endpoint", "stream", "stream_options"].contains(&name.as_str())
            });
        }
        let incoming = Incoming {
            route: Route::Model(Variable::BaseUrl),
            method: ::http::Method::POST,
            target,
            headers: Default::default(),
            body: request.to_string().into(),
        };
        Self {
            asked: Asked::of(&incoming, &servers.secrets()),
            servers,
            incoming,
        }
    }

    fn priced(&self, usage: Usage) -> Usage {
        self.servers
            .priced(self.asked.request["model"].as_str(), usage)
    }

    pub fn most(&self) -> Usage {
        self.priced(self.asked.most())
    }

    pub async fn send(&self) -> Result<SeenCall> {
        let (server, secrets) = (&self.servers.model, self.servers.secrets());
        let (call, sent) = (self.asked.to_call(Timestamp::now()), Instant::now());
        let request = http::builder_for(server)
            .timeout(TIMEOUT)
            .build()?
            .post(format!("{}{}", server.for_request(), self.incoming.target));
        let request = request
            .header("content-type", "application/json")
            .body(self.incoming.body.clone());
        let request = self
            .servers
            .key()
            .into_iter()
            .fold(request, |request, key| request.bearer_auth(key));
        let response = request.send().await.map_err(|error| {
            anyhow!(
                "cannot reach {server}: {}; name the server with --base-url",
                http::cause(&error)
            )
        })?;
        let (status, headers) = (response.status(), response.headers().clone());
        let (body, broken) = http::body(response)
            .await
            .map_or_else(|why| (Vec::new(), Some(why)), |body| (body, None));
        let wire = Wire {
            status,
            headers,
            body,
            broken,
        };
        let (reply, usage) = wire.to_reply(&self.asked, &secrets);
        Ok(SeenCall {
            reply,
            failure: wire.failure(&secrets),
            usage: self.priced(usage),
            ms: sent.elapsed().as_millis() as u64,
            ..call
        })
    }
}
