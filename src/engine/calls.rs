//! The calls that a step can make. Those of one lane follow one another; lanes overlap.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::context::Request;
use super::retry::OnText;
use super::sub_loop::{self, Delegated};
use super::{Context, Halt};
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
            perishable: None,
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
            perishable: None,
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
        let prompt = messages
            .iter()
            .map(|message| estimate_tokens(&message.content))
            .sum();
        let body = json!({ "messages": messages, "input": input });
        let request = Request {
            most: Usage::estimate(prompt, 0),
            ..Request::free(CallKind::Extractive, None, label, body)
        };
        let cx = self.cx;
        self.take(request, async |place, request, services| {
            let content = work();
            let most = Usage::estimate(prompt, estimate_tokens(&content));
            let reply = json!(Completion {
                content,
                ..Completion::default()
            });
            let answer = async |_: &Services, _: OnText<'_>| Ok((reply.clone(), most));
            cx.call_live(place, Request { most, ..request }, services, answer)
                .await
        })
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

    /// One that the step cannot do without, so that `resume` tries again if it cannot be started.
    pub async fn command(&mut self, label: &str, command: &Command) -> Answer<Ran> {
        self.run(label, command, out_of_reach).await
    }

    /// One whose failure to start is a result like any other.
    pub async fn tool(&mut self, label: &str, command: &Command) -> Answer<Ran> {
        self.run(label, command, AttemptError::from).await
    }

    async fn run(
        &mut self,
        label: &str,
        command: &Command,
        setback: fn(anyhow::Error) -> AttemptError,
    ) -> Answer<Ran> {
        let request = self.in_workdir(CallKind::Command, label, json!(command));
        self.call(request, async |services, _| {
            let ran = services.workdir()?.run(command).await;
            Ok((ran.map_err(setback)?, Usage::default()))
        })
        .await
    }

    fn in_workdir<'r>(&self, kind: CallKind, label: &'r str, mut body: Value) -> Request<'r> {
        body["workdir"] = json!(self.cx.settings.workdir);
        free(kind, Service::Workdir, label, body)
    }

    pub async fn tree(&mut self, exclude: &[String]) -> Answer<Tree> {
        self.look("the tree", json!({ "exclude": exclude }), |workdir| {
            workdir.tree(exclude)
        })
        .await
    }

    /// `tree` is the digest of the tree that it is in. `None` where there is no such file.
    pub async fn file(&mut self, name: &str, tree: &str) -> Answer<Option<String>> {
        self.look(name, json!({ "file": name, "tree": tree }), |workdir| {
            workdir.read(name)
        })
        .await
    }

    pub async fn items(&mut self, name: &str) -> Answer<Vec<Fields>> {
        self.look(name, json!({ "items": name }), |workdir| {
            Ok(workdir.items(name)?.all)
        })
        .await
    }

    pub async fn has_quotation(&mut self, name: &str, quotation: &str) -> Answer<bool> {
        let body = json!({ "file": name, "quotation": quotation });
        self.look(name, body, |workdir| workdir.has_quotation(name, quotation))
            .await
    }

    async fn look<T: Serialize + DeserializeOwned>(
        &mut self,
        label: &str,
        body: Value,
        look: impl Fn(&Workdir) -> anyhow::Result<T>,
    ) -> Answer<T> {
        let request = self.in_workdir(CallKind::File, label, body);
        self.call(request, async |services, _| {
            Ok((
                look(services.workdir()?).map_err(out_of_reach)?,
                Usage::default(),
            ))
        })
        .await
    }

    /// For the `command` that this lane runs next. A recorded approval releases only a recorded
    /// command, so nothing runs twice, or on the word of a journal.
    pub async fn approval(&mut self, question: &str, command: &Command) -> Answer<Response> {
        let next = Place {
            number: self.calls + 1,
            ..self.place()
        };
        let hash = self
            .in_workdir(CallKind::Command, "", json!(command))
            .hash();
        let will_run =
            !command.command.is_empty() && self.cx.recorded(&next, &hash) == [None, None];
        self.person(
            SuspendReason::Approval,
            question,
            will_run.then_some(Response::Approved),
        )
        .await
    }

    pub async fn signal(&mut self, question: &str) -> Answer<Response> {
        self.person(SuspendReason::Signal, question, None).await
    }

    /// Suspends the run for `reason`, unless a person has just responded to this very `question`.
    async fn person(
        &mut self,
        reason: SuspendReason,
        question: &str,
        perishable: Option<Response>,
    ) -> Answer<Response> {
        let (cx, body) = (self.cx, json!({ "for": reason, "question": question }));
        let ask = async |place, request: Request<'_>, services: &Services| {
            let hash = request.hash();
            let given = services
                .response
                .borrow_mut()
                .take_if(|(own, _)| *own == hash);
            let Some((_, response)) = given else {
                return Err(Halt::Suspend(Suspension {
                    awaits: Some(hash),
                    ..Suspension::new(reason, question)
                }));
            };
            let mut reply = json!(response);
            each_string(&mut reply, &mut |text| {
                *text = services.secrets.sure().hide_values(text)
            });
            Ok(cx.record(request.answered(place, Ok(reply), Usage::default(), Instant::now()))?)
        };
        let request = Request {
            perishable: perishable.map(|own| json!(own)),
            ..Request::free(CallKind::Person, None, question, body)
        };
        self.take(request, ask).await
    }

    /// Runs this kind of loop under `settings`, out of this run's budget.
    pub async fn sub_loop(&mut self, settings: Settings) -> Answer<Delegated> {
        let cx = self.cx;
        let request = Request::free(
            CallKind::SubLoop,
            Some(Service::Model(Role::Worker)),
            &settings.goal,
            sub_loop::request(&settings),
        );
        self.take(request, async |place, request, services| {
            sub_loop::call(cx, place, request, services, &settings).await
        })
        .await
    }

    /// Of its next call.
    fn place(&self) -> Place {
        Place {
            round: self.cx.round,
            step: self.cx.step.to_owned(),
            lane: self.index,
            number: self.calls,
        }
    }

    /// A call that is retried, and paid for out of the budget.
    async fn call<T: Serialize + DeserializeOwned>(
        &mut self,
        request: Request<'_>,
        attempt: impl AsyncFn(&Services, OnText) -> Result<(T, Usage), AttemptError>,
    ) -> Answer<T> {
        let as_json = async |services: &Services, on_text: OnText<'_>| {
            attempt(services, on_text)
                .await
                .map(|(reply, usage)| (json!(reply), usage))
        };
        let cx = self.cx;
        self.take(request, async |place, request, services| {
            cx.call_live(place, request, services, as_json).await
        })
        .await
    }

    /// A live reply goes through its recorded form too, so that a replay cannot differ from it.
    async fn take<T: DeserializeOwned>(
        &mut self,
        request: Request<'_>,
        live: impl AsyncFnOnce(Place, Request<'_>, &Services) -> Result<Arc<Call>, Halt>,
    ) -> Answer<T> {
        let place = self.place();
        self.calls += 1;
        let call = self.cx.call(place, request, live).await?;
        match &call.failure {
            Some(failure) => Ok(Err(failure.clone())),
            None => Ok(Ok(T::deserialize(&*call.reply)?)),
        }
    }
}

fn free(kind: CallKind, service: Service, label: &str, body: Value) -> Request<'_> {
    Request::free(kind, Some(service), label, body)
}

/// The user can put this right, and `resume` then tries again.
fn out_of_reach(error: anyhow::Error) -> AttemptError {
    AttemptError::new(Next::GiveUp(FailureKind::Outage), format!("{error:#}"))
}
