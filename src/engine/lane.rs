//! The calls that a step can make. Those of one lane follow one another; lanes overlap.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::calls::Request;
use super::flight::OnText;
use super::{Context, Halt};
use crate::config::{Model, Role};
use crate::run::{CallKind, Failure, Message, Place, Usage};
use crate::services::{Chat, Completion, Excerpt, Results, Service, Services, Setback, Wanted};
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
        let request = Request {
            kind: CallKind::Model,
            label,
            body,
            service: Some(Service::Model(role)),
            most,
            price: model.price,
        };
        self.call(request, async |services, on_text| {
            services.model(role)?.chat(chat, on_text).await
        })
        .await
    }

    pub async fn embed(&mut self, model: &Model, label: &str, text: &str) -> Answer<Vec<f32>> {
        let request = Request {
            kind: CallKind::Embedding,
            label,
            body: json!({ "model": model.model, "input": text, "extra": model.extra }),
            service: Some(Service::Model(Role::Embed)),
            most: model.priced(Usage::estimate(estimate_tokens(text), 0)),
            price: model.price,
        };
        self.call(request, async |services, _| {
            services.model(Role::Embed)?.embed(text).await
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
        let content = work();
        let prompt = messages
            .iter()
            .map(|message| estimate_tokens(&message.content))
            .sum();
        let most = Usage::estimate(prompt, estimate_tokens(&content));
        let body = json!({ "messages": messages, "input": input });
        let reply = Completion {
            content,
            ..Completion::default()
        };
        let request = Request {
            kind: CallKind::Extractive,
            label,
            body,
            service: None,
            most,
            price: None,
        };
        self.call(request, async |_, _| Ok((reply.clone(), most)))
            .await
    }

    pub async fn search(&mut self, query: &str) -> Answer<Results> {
        let request = free(
            CallKind::Search,
            Service::Web,
            query,
            json!({ "query": query }),
        );
        self.call(request, async |services, _| {
            Ok((services.searxng()?.search(query).await?, Usage::default()))
        })
        .await
    }

    pub async fn page(&mut self, url: &str, wanted: &[Wanted]) -> Answer<Excerpt> {
        let request = free(
            CallKind::Page,
            Service::Web,
            url,
            json!({ "url": url, "wanted": wanted }),
        );
        self.call(request, async |services, _| {
            Ok((services.pages()?.read(url, wanted).await?, Usage::default()))
        })
        .await
    }

    pub async fn folder(&mut self, wanted: &Wanted, limit: usize) -> Answer<Vec<Excerpt>> {
        let request = free(
            CallKind::Folder,
            Service::Folder,
            &wanted.query,
            json!({ "folder": self.cx.settings.search.folder, "wanted": wanted, "limit": limit }),
        );
        self.call(request, async |services, _| {
            Ok((services.folder()?.search(wanted, limit)?, Usage::default()))
        })
        .await
    }

    /// A live reply goes through its recorded form too, so that a replay cannot differ from it.
    async fn call<T: Serialize + DeserializeOwned>(
        &mut self,
        request: Request<'_>,
        attempt: impl AsyncFn(&Services, OnText) -> Result<(T, Usage), Setback>,
    ) -> Answer<T> {
        let place = Place {
            round: self.cx.round,
            step: self.cx.step.to_owned(),
            lane: self.index,
            number: self.calls,
        };
        self.calls += 1;
        let as_json = async |services: &Services, on_text: OnText<'_>| {
            attempt(services, on_text)
                .await
                .map(|(reply, usage)| (json!(reply), usage))
        };
        let call = self.cx.call(place, request, as_json).await?;
        match &call.failure {
            Some(failure) => Ok(Err(failure.clone())),
            None => Ok(Ok(T::deserialize(&call.reply)?)),
        }
    }
}

fn free(kind: CallKind, service: Service, label: &str, body: Value) -> Request<'_> {
    Request {
        kind,
        label,
        body,
        service: Some(service),
        most: Usage::default(),
        price: None,
    }
}
