//! A client for one model on any OpenAI-compatible server.

mod dialect;
mod refusal;
mod reply;
mod transport;

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_openai::config::OpenAIConfig;
use futures::StreamExt;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};

pub use reply::Completion;

use self::dialect::Dialect;
use self::refusal::{Cause, Refusal};
use self::transport::Mishap;
use super::{Next, Setback};
use crate::config::{Model, Role, nearest};
use crate::run::{Fault, Message, Usage};
use crate::text::estimate_tokens;

const PROBE_TIMEOUT: Duration = Duration::from_secs(15);
/// Characters per allowed token, beyond which a server is taken to ignore the output limit.
const RUNAWAY_BYTES_PER_TOKEN: u64 = 40;
/// Local servers take any word as a key; hiding such a word would only garble errors.
const MIN_SECRET_CHARS: usize = 8;

/// A request as the loop means it, before any server's dialect is applied.
#[derive(Clone, Debug, Serialize)]
pub struct Chat {
    pub messages: Vec<Message>,
    /// A JSON schema for the reply.
    pub schema: Option<Value>,
    pub max_output_tokens: u64,
}

impl Chat {
    pub fn estimated_input(&self) -> u64 {
        self.messages
            .iter()
            .map(|message| estimate_tokens(&message.content))
            .sum()
    }
}

pub struct ModelClient {
    role: Role,
    model: Model,
    key: String,
    client: async_openai::Client<OpenAIConfig>,
    dialect: Cell<Dialect>,
    slots: Semaphore,
}

impl ModelClient {
    pub fn new(role: Role, model: &Model) -> Result<Self> {
        let variable = &model.api_key_env;
        let key = std::env::var(variable)
            .unwrap_or_default()
            .trim()
            .to_owned();
        ensure!(
            key.chars().all(|c| c.is_ascii_graphic()),
            "the key in {variable} holds a space or a character that is not ASCII; set it again"
        );
        Ok(Self {
            role,
            client: transport::client(&model.base_url, &key)?,
            key,
            dialect: Cell::default(),
            slots: Semaphore::new(model.concurrency),
            model: model.clone(),
        })
    }

    /// Waits until fewer than `concurrency` requests are out.
    pub async fn slot(&self) -> Option<SemaphorePermit<'_>> {
        self.slots.acquire().await.ok()
    }

    /// Checks for free that the server answers and takes the key. It may return a warning.
    pub async fn probe(&self) -> Result<Option<String>, Setback> {
        let Model {
            model, base_url, ..
        } = &self.model;
        let models = self.client.models();
        let list = match within(PROBE_TIMEOUT, async {
            Ok(models.list_byot::<Value>().await?)
        })
        .await
        {
            Ok(list) => list,
            Err(Mishap::Refused(refusal)) if matches!(refusal.status, 400 | 404 | 405 | 501) => {
                return Ok(Some(format!(
                    "{base_url} lists no models, so it could not be checked; most addresses end \
                     in /v1"
                )));
            }
            Err(mishap) => return Err(self.setback(mishap, None)),
        };
        let names = list["data"].as_array().into_iter().flatten();
        let names: Vec<&str> = names.filter_map(|entry| entry["id"].as_str()).collect();
        let is_listed = names
            .iter()
            .any(|name| name.trim_end_matches(":latest") == model || name == model);
        let closest = nearest(model, names).filter(|_| !is_listed);
        Ok(closest.map(|closest| {
            format!(
                "{base_url} does not list the model {model}; the closest that it lists is \
                 {closest}"
            )
        }))
    }

    /// Streams one reply, passing its text and its reasoning to `on_text` as they come.
    pub async fn chat(
        &self,
        chat: &Chat,
        on_text: &dyn Fn(&str),
    ) -> Result<(Completion, Usage), Setback> {
        let dialect = self.dialect.get();
        let mut completion = Completion::default();
        let receive = async {
            let body = dialect.body(&self.model, chat);
            let mut chunks = self
                .client
                .chat()
                .create_stream_byot::<_, Value>(body)
                .await?;
            while let Some(chunk) = chunks.next().await {
                let Some(chunk) = transport::chunk(chunk)? else {
                    continue;
                };
                on_text(&completion.absorb(&chunk));
                if completion.bytes() / RUNAWAY_BYTES_PER_TOKEN > chat.max_output_tokens {
                    completion.finish_reason = Some("length".to_owned());
                    break;
                }
            }
            Ok(())
        };
        let received = within(Duration::from_secs_f64(self.model.timeout), receive).await;
        let usage = self.model.priced(completion.usage(chat.estimated_input()));
        let mishap = match received {
            _ if completion.is_whole(received.is_ok()) => return Ok((completion, usage)),
            Ok(()) => Mishap::Unreachable("the reply ended before it was finished".to_owned()),
            Err(mishap) => mishap,
        };
        let was_served = completion.bytes() > 0 || matches!(mishap, Mishap::TimedOut(_));
        let usage = if was_served { usage } else { Usage::default() };
        Err(Setback {
            usage,
            ..self.setback(mishap, Some(dialect))
        })
    }

    pub async fn embed(&self, text: &str) -> Result<(Vec<f32>, Usage), Setback> {
        let mut body = json!({ "model": self.model.model, "input": text });
        json_patch::merge(&mut body, &self.model.extra.clone().into());
        let receive = async {
            let reply = self.client.embeddings().create_byot::<_, Value>(body).await;
            Ok(transport::chunk(reply)?.unwrap_or_default())
        };
        let reply = within(Duration::from_secs_f64(self.model.timeout), receive).await;
        let reply = reply.map_err(|mishap| self.setback(mishap, None))?;
        let vector = serde_json::from_value(reply["data"][0]["embedding"].clone())
            .map_err(|_| Setback::refused(format!("{} sent no embedding", self.model.base_url)))?;
        let usage = match reply["usage"]["prompt_tokens"]
            .as_u64()
            .filter(|tokens| *tokens > 0)
        {
            Some(input) => Usage {
                input,
                ..Usage::default()
            },
            None => Usage::estimate(estimate_tokens(text), 0),
        };
        Ok((vector, self.model.priced(usage)))
    }

    /// `sent` is the dialect of the request that failed, if it was one that can be adjusted.
    fn setback(&self, mishap: Mishap, sent: Option<Dialect>) -> Setback {
        let key = |name: &str| format!("models.{}.{name}", self.role.name());
        let (next, what) = match mishap {
            Mishap::Unreachable(cause) => (
                Next::Wait(None),
                format!(
                    "does not answer: {cause}; start the server, or correct {}",
                    key("base_url")
                ),
            ),
            Mishap::TimedOut(limit) => (
                Next::Wait(None),
                format!(
                    "took more than {} s; raise {} or lower its concurrency",
                    limit.as_secs_f64(),
                    key("timeout")
                ),
            ),
            Mishap::Refused(refusal) => {
                let (next, remedy) = self.response_to(&refusal, sent);
                (
                    next,
                    format!(
                        "answered {refusal}{}",
                        remedy.map_or(String::new(), |r| format!("; {r}"))
                    ),
                )
            }
        };
        let error = format!("{} at {} {what}", self.model.model, self.model.base_url);
        let is_secret = self.key.len() >= MIN_SECRET_CHARS;
        Setback::new(
            next,
            if is_secret {
                error.replace(&self.key, "[key]")
            } else {
                error
            },
        )
    }

    fn response_to(&self, refusal: &Refusal, sent: Option<Dialect>) -> (Next, Option<String>) {
        let (role, variable) = (self.role.name(), &self.model.api_key_env);
        let outage = |remedy: String| (Next::GiveUp(Fault::Outage), Some(remedy));
        match refusal.cause() {
            Cause::Busy => (Next::Wait(refusal.retry_after), None),
            Cause::Key if self.key.is_empty() => {
                outage(format!("put your key in {variable}, which is not set"))
            }
            Cause::Key => outage(format!("check the key in {variable}")),
            Cause::Credit => outage("add credit to the account".to_owned()),
            Cause::Route => outage(format!(
                "check models.{role}.model and models.{role}.base_url"
            )),
            Cause::TooLong => (Next::GiveUp(Fault::TooLong), None),
            Cause::Request => match sent.and_then(|sent| sent.adjusted(&refusal.lowercase())) {
                Some((dialect, change)) => {
                    self.dialect.set(dialect.max(self.dialect.get()));
                    (Next::Adjusted(change.to_owned()), None)
                }
                None => (Next::GiveUp(Fault::Refused), None),
            },
        }
    }
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Mishap>>,
) -> Result<T, Mishap> {
    tokio::time::timeout(limit, work)
        .await
        .unwrap_or(Err(Mishap::TimedOut(limit)))
}
