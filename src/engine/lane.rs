//! The calls that a step can make. Those of one lane follow one another; lanes overlap.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::calls::Request;
use super::{Context, Halt, Live};
use crate::config::{Model, Role};
use crate::run::{CallKind, Failure, Message, Place, Usage};
use crate::services::{Chat, Completion, Excerpt, Results, Setback, Wanted};
use crate::text::estimate_tokens;

/// The inner error is the step's to handle; the outer one ends the step.
pub type Answer<T> = Result<Result<T, Failure>, Halt>;

pub struct Lane<'a> {
    pub cx: &'a Context<'a>,
    index: u32,
    calls: u32,
}

impl<'a> Lane<'a> {
    pub(super) fn new(cx: &'a Context<'a>, index: u32) -> Self {
        Self {
            cx,
            index,
            calls: 0,
        }
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.cx.warn_in(self.index, warning.into());
    }

    pub async fn chat(
        &mut self,
        role: Role,
        model: &Model,
        label: &str,
        chat: &Chat,
    ) -> Answer<Completion> {
        let mut body =
            json!({ "model": model.model, "temperature": model.temperature, "extra": model.extra });
        json_patch::merge(&mut body, &json!(chat));
        let most = model.priced(Usage::estimate(
            chat.estimated_input(),
            chat.max_output_tokens,
        ));
        let (cx, lane) = (self.cx, self.index);
        let client = cx.services().model(role)?;
        let _slot = client.slot().await;
        let on_text = |text: &str| {
            cx.tell(Live::Text {
                lane,
                text: text.to_owned(),
            })
        };
        self.call(CallKind::Model, label, body, most, async || {
            client.chat(chat, &on_text).await
        })
        .await
    }

    pub async fn embed(&mut self, model: &Model, label: &str, text: &str) -> Answer<Vec<f32>> {
        let body = json!({ "model": model.model, "input": text, "extra": model.extra });
        let most = model.priced(Usage::estimate(estimate_tokens(text), 0));
        let client = self.cx.services().model(Role::Embed)?;
        let _slot = client.slot().await;
        self.call(CallKind::Embedding, label, body, most, async || {
            client.embed(text).await
        })
        .await
    }

    /// Has `work` stand in for a model that would have been sent `messages`.
    ///
    /// `input` is a digest of all that `work` reads. The tokens are those a model would have used.
    pub async fn extract(
        &mut self,
        label: &str,
        messages: &[Message],
        input: &str,
        work: impl Fn() -> String,
    ) -> Answer<Completion> {
        let body = json!({ "messages": messages, "input": input });
        let content = work();
        let prompt = messages
            .iter()
            .map(|message| estimate_tokens(&message.content))
            .sum();
        let usage = Usage::estimate(prompt, estimate_tokens(&content));
        let reply = Completion {
            content,
            ..Completion::default()
        };
        self.call(CallKind::Extractive, label, body, usage, async || {
            Ok((reply.clone(), usage))
        })
        .await
    }

    pub async fn search(&mut self, query: &str) -> Answer<Results> {
        let searxng = self.cx.services().searxng()?;
        self.free(
            CallKind::Search,
            query,
            json!({ "query": query }),
            async || searxng.search(query).await,
        )
        .await
    }

    pub async fn page(&mut self, url: &str, wanted: &[Wanted]) -> Answer<Excerpt> {
        let pages = self.cx.services().pages()?;
        let body = json!({ "url": url, "wanted": wanted });
        self.free(CallKind::Page, url, body, async || {
            pages.read(url, wanted).await
        })
        .await
    }

    pub async fn folder(&mut self, wanted: &Wanted, limit: usize) -> Answer<Vec<Excerpt>> {
        let folder = self.cx.services().folder()?;
        let body = json!({ "wanted": wanted, "limit": limit });
        self.free(CallKind::Folder, &wanted.query, body, async || {
            folder.search(wanted, limit)
        })
        .await
    }

    async fn free<T: Serialize + DeserializeOwned>(
        &mut self,
        kind: CallKind,
        label: &str,
        body: Value,
        attempt: impl AsyncFn() -> Result<T, Setback>,
    ) -> Answer<T> {
        let nothing = Usage::default();
        self.call(kind, label, body, nothing, async || {
            Ok((attempt().await?, nothing))
        })
        .await
    }

    /// A live reply goes through its recorded form too, so that a replay cannot differ from it.
    async fn call<T: Serialize + DeserializeOwned>(
        &mut self,
        kind: CallKind,
        label: &str,
        body: Value,
        most: Usage,
        attempt: impl AsyncFn() -> Result<(T, Usage), Setback>,
    ) -> Answer<T> {
        let (round, step) = (self.cx.round, self.cx.step.to_owned());
        let place = Place {
            round,
            step,
            lane: self.index,
            number: self.calls,
        };
        self.calls += 1;
        let as_json = async || attempt().await.map(|(reply, usage)| (json!(reply), usage));
        let call = self
            .cx
            .call(
                Request {
                    place,
                    kind,
                    label,
                    body,
                    most,
                },
                as_json,
            )
            .await?;
        match &call.failure {
            Some(failure) => Ok(Err(failure.clone())),
            None => Ok(Ok(T::deserialize(&call.reply)?)),
        }
    }
}
