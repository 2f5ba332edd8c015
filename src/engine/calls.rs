//! The calls that a step can make. Those of one lane follow one another; lanes overlap.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::context::Request;
use super::retry::OnText;
use super::sub_loop::{self, SubLoopResult};
use super::{Context, Halt, hash};
use crate::config::{Model, Role, Settings};
use crate::run::{
    Call, CallKind, Failure, FailureKind, Message, Place, Response, SuspendReason, Suspension,
    Usage,
};
use crate::services::{
    AttemptError, Chat, Command, Excerpt, Fields, Next, Ran, Results, Service, Services, Tree,
    Wanted, Workdir,
};
use crate::text::estimate_tokens;
use crate::text::secrets::each_string;
use crate::wire::Completion;

/// The inner error is the step's to handle; the outer one ends the step.
pub type Answer<T> = Result<Result<T, Failure>, Halt>;

pub struct Lane<'a> {
    pub cx: &'a Context<'a>,
    /// The place of the lane's next call.
    next: Place,
}

impl<'a> Lane<'a> {
    pub(super) fn new(cx: &'a Context<'a>, index: u32) -> Self {
        let next = Place {
            round: cx.round,
            step: cx.step.to_owned(),
            lane: index,
            number: 0,
        };
        Self { cx, next }
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.cx.warn_in(self.next.lane, warning.into());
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
        let most = Usage::estimate(chat.estimated_input(), chat.max_output_tokens);
        let request = self.request(CallKind::Model, label, body);
        let request = request.for_model(role, model, most);
        self.call(request, async |services, on_text| {
            services.model(role)?.chat(chat, on_text).await
        })
        .await
    }

    pub async fn embed(&mut self, model: &Model, label: &str, text: &str) -> Answer<Vec<f32>> {
        let body = json!({ "model": model.model, "input": text, "extra": model.extra });
        let most = Usage::estimate(estimate_tokens(text), 0);
        let request = self.request(CallKind::Embedding, label, body);
        let request = request.for_model(Role::Embed, model, most);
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
        let tokens = |message: &Message| estimate_tokens(&message.content);
        let prompt = messages.iter().map(tokens).sum();
        let body = json!({ "messages": messages, "input": input });
        let request = self.request(CallKind::Extractive, label, body);
        let cx = self.cx;
        self.take(request, async |request, services| {
            let reply = Completion {
                content: work(),
                ..Completion::default()
            };
            let most = Usage::estimate(prompt, estimate_tokens(&reply.content));
            let answer = async |_: &Services, _: OnText<'_>| Ok((&reply, most));
            let request = Request { most, ..request };
            cx.call_live(request, services, answer).await
        })
        .await
    }

    pub async fn search(&mut self, query: &str) -> Answer<Results> {
        let request = self.request(CallKind::Search, query, json!({ "query": query }));
        let search = async |services: &Services| services.searxng()?.search(query).await;
        self.call_free(request, search).await
    }

    pub async fn page(&mut self, url: &str, wanted: &[Wanted]) -> Answer<Excerpt> {
        let request = self.request(CallKind::Page, url, json!({ "url": url, "wanted": wanted }));
        let read = async |services: &Services| services.pages()?.read(url, wanted).await;
        self.call_free(request, read).await
    }

    pub async fn folder(&mut self, wanted: &Wanted, limit: usize) -> Answer<Vec<Excerpt>> {
        let folder = &self.cx.settings.search.folder;
        let body = json!({ "folder": folder, "wanted": wanted, "limit": limit });
        let request = self.request(CallKind::Folder, &wanted.query, body);
        let search = async |services: &Services| Ok(services.folder()?.search(wanted, limit)?);
        self.call_free(request, search).await
    }

    /// Runs a command that the step cannot do without. If it cannot be started, `resume` tries
    /// again.
    pub async fn command(&mut self, label: &str, command: &Command) -> Answer<Ran> {
        self.run(label, command, outage).await
    }

    /// Runs a command whose failure to start is a result like any other.
    pub async fn tool(&mut self, label: &str, command: &Command) -> Answer<Ran> {
        self.run(label, command, AttemptError::from).await
    }

    async fn run(
        &mut self,
        label: &str,
        command: &Command,
        on_error: fn(anyhow::Error) -> AttemptError,
    ) -> Answer<Ran> {
        let request = self.request(CallKind::Command, label, json!(command));
        let run =
            async |services: &Services| services.workdir()?.run(command).await.map_err(on_error);
        self.call_free(request, run).await
    }

    pub async fn tree(&mut self, exclude: &[String]) -> Answer<Tree> {
        let body = json!({ "exclude": exclude });
        self.read("the tree", body, |dir| dir.tree(exclude)).await
    }

    /// Reads a file of the tree whose digest is `tree`. `None` where there is no such file.
    pub async fn file(&mut self, name: &str, tree: &str) -> Answer<Option<String>> {
        let body = json!({ "file": name, "tree": tree });
        self.read(name, body, |dir| dir.read(name)).await
    }

    pub async fn items(&mut self, name: &str) -> Answer<Vec<Fields>> {
        let body = json!({ "items": name });
        self.read(name, body, |dir| Ok(dir.items(name)?.all)).await
    }

    pub async fn has_quotation(&mut self, name: &str, quotation: &str) -> Answer<bool> {
        let body = json!({ "file": name, "quotation": quotation });
        let find = |dir: &Workdir| dir.has_quotation(name, quotation);
        self.read(name, body, find).await
    }

    async fn read<T: Serialize + DeserializeOwned>(
        &mut self,
        label: &str,
        body: Value,
        read: impl Fn(&Workdir) -> anyhow::Result<T>,
    ) -> Answer<T> {
        let request = self.request(CallKind::File, label, body);
        let read = async |services: &Services| read(services.workdir()?).map_err(outage);
        self.call_free(request, read).await
    }

    /// Asks a person to approve the `command` that this lane runs next. A recorded approval
    /// releases only a recorded command, so nothing runs twice, or on the word of a journal.
    pub async fn approval(&mut self, question: &str, command: &Command) -> Answer<Response> {
        let mut request = self.request(CallKind::Command, "", json!(command));
        request.place.number += 1;
        let is_recorded = self.cx.recorded(&request) != [None, None];
        let stale = (!command.command.is_empty() && !is_recorded).then_some(Response::Approved);
        self.ask(SuspendReason::Approval, question, stale).await
    }

    pub async fn signal(&mut self, question: &str) -> Answer<Response> {
        self.ask(SuspendReason::Signal, question, None).await
    }

    /// Suspends the run for `reason`, unless a person has just responded to this very `question`.
    async fn ask(
        &mut self,
        reason: SuspendReason,
        question: &str,
        stale: Option<Response>,
    ) -> Answer<Response> {
        let body = json!({ "for": reason, "question": question });
        let mut request = self.request(CallKind::Person, question, body);
        request.stale_reply = stale.map(|response| json!(response));
        let cx = self.cx;
        self.take(request, async |request, services| {
            let hash = request.hash();
            let given = (services.response.borrow_mut()).take_if(|(asked, _)| *asked == hash);
            let Some((_, response)) = given else {
                let mut suspension = Suspension::new(reason, question);
                suspension.awaits = Some(hash);
                return Err(Halt::Suspend(suspension));
            };
            let mut reply = json!(response);
            let keys = services.secrets.sure();
            each_string(&mut reply, &mut |text| *text = keys.hide_values(text));
            Ok(cx.record(request.answered(Ok(reply), Usage::default(), Instant::now()))?)
        })
        .await
    }

    /// Runs this kind of loop under `settings`, out of this run's budget. A recorded sub-loop is
    /// reused if it had the same goal and the same `inputs`.
    pub async fn sub_loop(&mut self, settings: &Settings, inputs: &Value) -> Answer<SubLoopResult> {
        let body = json!({ "task": settings.goal, "settings": hash(inputs) });
        let request = self.request(CallKind::SubLoop, &settings.goal, body);
        let cx = self.cx;
        self.take(request, async |request, services| {
            sub_loop::call(cx, request, services, settings).await
        })
        .await
    }

    /// A request at the lane's next place, which so far takes no tokens.
    fn request<'r>(&self, kind: CallKind, label: &'r str, mut body: Value) -> Request<'r> {
        let service = match kind {
            CallKind::Model | CallKind::SubLoop => Some(Service::Model(Role::Worker)),
            CallKind::Embedding => Some(Service::Model(Role::Embed)),
            CallKind::Search | CallKind::Page => Some(Service::Web),
            CallKind::Folder => Some(Service::Folder),
            CallKind::File | CallKind::Command => Some(Service::Workdir),
            CallKind::Extractive | CallKind::Person => None,
        };
        if service == Some(Service::Workdir) {
            body["workdir"] = json!(self.cx.settings.workdir);
        }
        Request {
            place: self.next.clone(),
            kind,
            label,
            body,
            service,
            ..Request::default()
        }
    }

    /// Makes a call that takes no tokens.
    async fn call_free<T: Serialize + DeserializeOwned>(
        &mut self,
        request: Request<'_>,
        attempt: impl AsyncFn(&Services) -> Result<T, AttemptError>,
    ) -> Answer<T> {
        self.call(request, async |services, _| {
            Ok((attempt(services).await?, Usage::default()))
        })
        .await
    }

    /// Makes a call that is retried, and paid for out of the budget.
    async fn call<T: Serialize + DeserializeOwned>(
        &mut self,
        request: Request<'_>,
        attempt: impl AsyncFn(&Services, OnText) -> Result<(T, Usage), AttemptError>,
    ) -> Answer<T> {
        let cx = self.cx;
        self.take(request, async |request, services| {
            cx.call_live(request, services, attempt).await
        })
        .await
    }

    /// Makes or reuses the lane's next call. A live reply goes through its recorded form too, so
    /// that a replay cannot differ from it.
    async fn take<T: DeserializeOwned>(
        &mut self,
        request: Request<'_>,
        live: impl AsyncFnOnce(Request<'_>, &Services) -> Result<Arc<Call>, Halt>,
    ) -> Answer<T> {
        self.next.number += 1;
        let call = self.cx.call(request, live).await?;
        match &call.failure {
            Some(failure) => Ok(Err(failure.clone())),
            None => Ok(Ok(T::deserialize(&*call.reply)?)),
        }
    }
}

/// An error that the user can put right, after which `resume` tries again.
fn outage(error: anyhow::Error) -> AttemptError {
    AttemptError::new(Next::GiveUp(FailureKind::Outage), format!("{error:#}"))
}
