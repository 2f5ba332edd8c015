//! A client for one model on any OpenAI-compatible server.

mod transport;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use futures::StreamExt;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout, timeout_at};

use self::transport::TransportError::{self, BrokenOff, Declined, Refused, TimedOut, Unreachable};
use super::{AttemptError, Next, http};
use crate::config::{Model, Role, nearest};
use crate::run::{FailureKind, Usage};
use crate::text::secrets::Known;
use crate::text::{estimate_tokens, format};
use crate::wire::{self, Chat, ChatStream, Completion, Dialect, ErrorKind, ErrorReply, Finish};

const PROBE_TIMEOUT: Duration = Duration::from_secs(15);
/// Bytes per allowed token, beyond which a server is taken to ignore the output limit.
const RUNAWAY_BYTES_PER_TOKEN: u64 = 20;
/// A reply that has begun has stalled once it is silent for this share of the timeout.
const STALL_SHARE: f64 = 1.0 / 3.0;

const UNFINISHED: &str = "sent a reply that ended before it was finished";

pub struct ModelClient {
    role: Role,
    model: Model,
    key: String,
    client: async_openai::Client<OpenAIConfig>,
    dialect: Arc<Mutex<Dialect>>,
    slots: Semaphore,
}

impl ModelClient {
    pub fn new(role: Role, model: &Model) -> Result<Self> {
        let variable = &model.api_key_env;
        let key = std::env::var(variable).unwrap_or_default();
        let key = key.trim();
        ensure!(
            key.chars().all(|c| c.is_ascii_graphic()),
            "the key in {variable} holds a space or a character that is not ASCII; set it again"
        );
        Ok(Self {
            role,
            client: transport::client(&model.base_url, key)?,
            key: key.to_owned(),
            dialect: Arc::default(),
            slots: Semaphore::new(model.concurrency),
            model: model.clone(),
        })
    }

    /// Shares what is learnt from refusals, if `other` is for the same model on the same server.
    pub fn learn_with(&mut self, other: &Self) {
        if self.model.base_url == other.model.base_url && self.model.model == other.model.model {
            self.dialect = other.dialect.clone();
        }
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn credentials(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.key.as_str()).chain(self.model.base_url.password())
    }

    /// Waits until fewer than `concurrency` requests are out.
    pub async fn slot(&self) -> Option<SemaphorePermit<'_>> {
        self.slots.acquire().await.ok()
    }

    /// Checks for free that the server answers and takes the key. It may return a warning.
    pub async fn probe(&self) -> Result<Option<String>, AttemptError> {
        let (model, base_url) = (&self.model.model, &self.model.base_url);
        let list = async { Ok(self.client.models().list_byot::<Value>().await?) };
        let list = match within(PROBE_TIMEOUT, list).await {
            Ok(list) => list,
            Err(Refused(refusal)) if matches!(refusal.status, 400 | 404 | 405 | 501) => {
                return Ok(Some(format!(
                    "{base_url} lists no models, so it could not be checked; most addresses end \
                     in /v1"
                )));
            }
            Err(error) => return Err(self.attempt_error(error, None)),
        };
        let names = wire::model_names(&list);
        let is_model = |name: &&str| name.trim_end_matches(":latest") == model || name == model;
        if names.iter().any(is_model) {
            return Ok(None);
        }
        let unlisted = format!("{base_url} does not list the model {model}");
        let closest = nearest(model, names);
        Ok(closest.map(|name| format!("{unlisted}; the closest that it lists is {name}")))
    }

    /// Streams one reply, passing its text and its reasoning to `on_text` as they come.
    pub async fn chat(
        &self,
        chat: &Chat,
        on_text: &dyn Fn(&str),
    ) -> Result<(Completion, Usage), AttemptError> {
        let (model, temperature) = (&self.model.model, self.model.temperature);
        let body = self.dialect().body(model, temperature, chat);
        let mut stream = ChatStream::default();
        let receive = self.receive(&body, chat.max_output_tokens, &mut stream, on_text);
        let received = within(self.timeout(), receive).await;
        let (has_begun, completion) = (stream.bytes() > 0, stream.finish());
        let usage = self.model.priced(completion.usage(chat.estimated_input()));

        let reason = completion.finish_reason.as_deref().unwrap_or_default();
        let refusal = &completion.refusal;
        let error = match (completion.finish(received.is_ok()), received) {
            _ if !refusal.is_empty() => Declined(format!("declined: {}", format::quote(refusal))),
            (Finish::Whole | Finish::CutOff, _) => return Ok((completion, usage)),
            (Finish::Filtered, _) => Declined("stopped the reply with its content filter".into()),
            (Finish::Broken, Err(error)) => error,
            _ if reason.is_empty() => BrokenOff(UNFINISHED.to_owned()),
            _ => BrokenOff(format!("{UNFINISHED} ({})", format::quote(reason))),
        };
        let was_served = has_begun || !matches!(error, Unreachable(_) | Refused(_));
        Err(AttemptError {
            usage: if was_served { usage } else { Usage::default() },
            ..self.attempt_error(error, Some(&body))
        })
    }

    async fn receive(
        &self,
        body: &Value,
        max_output_tokens: u64,
        stream: &mut ChatStream,
        on_text: &dyn Fn(&str),
    ) -> Result<(), TransportError> {
        let (chat, body) = (self.client.chat(), self.with_extra(body.clone()));
        let mut chunks = chat.create_stream_byot::<_, Value>(body).await?;
        let stall = self.timeout().mul_f64(STALL_SHARE);
        let silence = format::duration(stall.as_millis() as u64);
        let stalled = |_| BrokenOff(format!("stalled for {silence} in the middle of a reply"));
        // Before the first word, a server may be reading the prompt or thinking in silence.
        let mut deadline = None;
        loop {
            let next = match deadline {
                None => chunks.next().await,
                Some(deadline) => timeout_at(deadline, chunks.next()).await.map_err(stalled)?,
            };
            let Some(next) = next else { return Ok(()) };
            let next = next.or_else(|error| match &error {
                OpenAIError::JSONDeserialize(_, data) => stream.parse_split(data).ok_or(error),
                _ => Err(error),
            });
            let text = transport::chunk(next)?.map(|chunk| stream.absorb(&chunk));
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                deadline = Some(Instant::now() + stall);
                on_text(&text);
            }
            let bytes = stream.bytes();
            if bytes / RUNAWAY_BYTES_PER_TOKEN > max_output_tokens
                || bytes > http::MAX_BODY_BYTES as u64
            {
                stream.cut_off();
                return Ok(());
            }
        }
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.model.timeout)
    }

    fn with_extra(&self, mut body: Value) -> Value {
        json_patch::merge(&mut body, &self.model.extra.clone().into());
        body
    }

    pub async fn embed(&self, text: &str) -> Result<(Vec<f32>, Usage), AttemptError> {
        let body = self.with_extra(wire::embedding_request(&self.model.model, text));
        let receive = async {
            let reply = self.client.embeddings().create_byot::<_, Value>(body).await;
            Ok(transport::chunk(reply)?.unwrap_or_default())
        };
        let reply = within(self.timeout(), receive).await;
        let reply = reply.map_err(|error| self.attempt_error(error, None))?;
        let Some((vector, input)) = wire::embedding(&reply) else {
            let server = &self.model.base_url;
            return Err(AttemptError::refused(format!("{server} sent no embedding")));
        };
        let mut usage = Usage::estimate(input.unwrap_or_else(|| estimate_tokens(text)), 0);
        usage.estimated = input.is_none();
        Ok((vector, self.model.priced(usage)))
    }

    /// Words `error` and decides what comes next. `sent` is the request, if it can be adjusted.
    fn attempt_error(&self, error: TransportError, sent: Option<&Value>) -> AttemptError {
        let table = format!("models.{}", self.role.name());
        let (next, what) = match error {
            Unreachable(cause) => (
                Next::Wait(None),
                format!("does not answer: {cause}; start the server, or correct {table}.base_url"),
            ),
            BrokenOff(how) => (Next::Wait(None), how),
            Declined(why) => (Next::GiveUp(FailureKind::Refused), why),
            TimedOut(limit) => {
                let remedy = format!("raise {table}.timeout or lower its concurrency");
                let what = format!("took more than {} s; {remedy}", limit.as_secs_f64());
                (Next::Wait(None), what)
            }
            Refused(mut refusal) => {
                // Before the body is cut short, which could leave half a key in it.
                let mut secrets = Known::default();
                secrets.add(self.credentials());
                refusal.body = secrets.hide(&refusal.body);
                let (next, remedy) = self.response_to(&refusal, sent);
                let remedy = remedy.map_or(String::new(), |remedy| format!("; {remedy}"));
                (next, format!("answered {refusal}{remedy}"))
            }
        };
        let error = format!("{} at {} {what}", self.model.model, self.model.base_url);
        AttemptError::new(next, error)
    }

    /// What comes after `refusal`, and the remedy where only the user can end the outage.
    fn response_to(&self, refusal: &ErrorReply, sent: Option<&Value>) -> (Next, Option<String>) {
        let (role, variable) = (self.role.name(), &self.model.api_key_env);
        let remedy = match refusal.kind() {
            ErrorKind::Busy => return (Next::Wait(refusal.wait()), None),
            ErrorKind::Moderation => return (Next::GiveUp(FailureKind::Refused), None),
            ErrorKind::TooLong => return (Next::GiveUp(FailureKind::TooLong), None),
            ErrorKind::Key if self.key.is_empty() => {
                format!("put your key in {variable}, which is not set")
            }
            ErrorKind::Key if refusal.status == 403 => format!(
                "check the key in {variable}, and that it may use this model from this region"
            ),
            ErrorKind::Key => format!("check the key in {variable}"),
            ErrorKind::Credit => "add credit to the account".to_owned(),
            ErrorKind::Quota => "wait until its quota is renewed, or raise that".to_owned(),
            ErrorKind::Region => {
                format!("set models.{role}.base_url to a server that serves this region")
            }
            ErrorKind::Route if refusal.status < 400 => format!(
                "a redirect is not followed, so set models.{role}.base_url to where it leads"
            ),
            ErrorKind::Route => format!("check models.{role}.model and models.{role}.base_url"),
            ErrorKind::OutputLimit => format!("lower models.{role}.max_output_tokens"),
            ErrorKind::Request => {
                let extra = &self.model.extra;
                let learnt = sent.and_then(|sent| self.dialect().learn(sent, extra, refusal));
                match (learnt, extra.keys().find(|field| refusal.names(field))) {
                    (Some(change), _) => return (Next::Adjusted(change), None),
                    (None, Some(field)) => format!("correct models.{role}.extra.{field}"),
                    (None, None) => return (Next::GiveUp(FailureKind::Refused), None),
                }
            }
        };
        (Next::GiveUp(FailureKind::Outage), Some(remedy))
    }
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, TransportError>>,
) -> Result<T, TransportError> {
    timeout(limit, work).await.map_err(|_| TimedOut(limit))?
}
