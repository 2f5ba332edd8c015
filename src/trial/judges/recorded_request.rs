//! Judges by sending the program's recorded judge request again, through the same relay.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::LocalBoxFuture;
use serde_json::json;

use super::{About, Judge, Judged, judge_call, verdict_fields};
use crate::engine::{Controls, Halt};
use crate::infer::{json_within, prose, verdict_in};
use crate::record::{CallSink, Environment, RecordedCalls, Relay, Servers};
use crate::run::{Call, CallKind, Evaluation, Rewrite, Round, Run, Usage};
use crate::services::http;
use crate::text::{one_line, truncate};
use crate::trial::{JudgeOptions, Rejudging};
use crate::wire::http::Request;

/// The timeout of OpenAI's own client, with which the request was most likely made.
const TIMEOUT: Duration = Duration::from_secs(600);

pub struct RecordedRequest<'a> {
    run: &'a Run,
    asked: &'a Rejudging,
    servers: Servers,
    /// The model that a flag names in place of the recorded one.
    model: Option<&'a str>,
}

/// Passes the call on, and keeps it to be read.
struct LastCall<'a>(&'a dyn CallSink, RefCell<Call>);

impl CallSink for LastCall<'_> {
    fn call(&self, call: Call) -> Result<()> {
        self.1.replace(call.clone());
        self.0.call(call)
    }
}

impl Judge for RecordedRequest<'_> {
    fn about(&self) -> About {
        let first = self
            .asked
            .rounds
            .first()
            .and_then(|number| self.run.round(*number));
        let call = first
            .and_then(|round| self.request(round).ok())
            .map(|request| request.to_call(CallKind::Model));
        let call = call.unwrap_or_default();
        let (model, prompt) = (
            call.exchange().model.as_deref(),
            one_line(&call.exchange().prompt_text()),
        );
        About {
            name: format!(
                "your recorded judge request ({}: “{}”)",
                model.unwrap_or_default(),
                truncate(&prompt, 30)
            ),
            server: format!(
                "{}, key from {}",
                self.servers.model, self.servers.key_variable
            ),
            has_another_model: self.model.is_some(),
            ..About::default()
        }
    }

    fn price<'a>(&'a self, round: &'a Round) -> LocalBoxFuture<'a, Result<Usage>> {
        Box::pin(async move {
            let request = self.request(round)?;
            Ok(self
                .servers
                .priced(request.model(), request.to_call(CallKind::Model).usage))
        })
    }

    fn judge<'a>(
        &'a self,
        round: &'a Round,
        sink: &'a dyn CallSink,
    ) -> LocalBoxFuture<'a, Result<Judged>> {
        Box::pin(async move {
            let (request, sink) = (self.request(round)?, LastCall(sink, RefCell::default()));
            let (recorded, controls) = (
                RecordedCalls::new(Vec::new(), &[], true),
                Controls::default(),
            );
            let relay = Relay::new(&self.servers, recorded, &[], &controls);
            let send = async |environment| self.send(&request, environment).await;
            relay.serve(&sink, send).await.map_err(Halt::into_error)?;
            let call = sink.1.into_inner();
            if let Some(failure) = &call.failure {
                bail!(
                    "{} answered {failure}; name the server with --base-url",
                    self.servers.model
                );
            }
            Ok(self.read(&call))
        })
    }

    fn recorded(&self, round: &Round) -> Evaluation {
        judge_call(round)
            .map(|call| self.read(call).0)
            .unwrap_or_default()
    }
}

impl<'a> RecordedRequest<'a> {
    pub fn new(run: &'a Run, asked: &'a Rejudging, options: &'a JudgeOptions) -> Result<Self> {
        let mut servers = (options.servers.clone())
            .map_or_else(|| Servers::new(&options.layers, Vec::new(), None), Ok)?;
        // The server and the price have been shown.
        servers.destinations.flag = Some(servers.model.clone());
        servers.destinations.azure = None;
        servers.budget = Default::default();
        let model =
            (options.layers.flags.iter()).find_map(|flag| flag.get("models.judge.model")?.as_str());
        Ok(Self {
            run,
            asked,
            servers,
            model,
        })
    }

    fn request(&self, round: &Round) -> Result<Request> {
        let request = judge_call(round).and_then(|call| Request::of(call));
        let mut request = request.context("its judge request is not on record")?;
        request.address = request.address_below_server()?;
        self.model.inspect(|model| request.set_model(model));
        for (old, new) in &self.asked.replacements {
            ensure!(
                Rewrite::new(old, new).apply(&mut request.body, None),
                "the judge request of round {} has no “{old}” to replace",
                round.number
            );
        }
        Ok(request)
    }

    /// Does what the program did.
    async fn send(&self, request: &Request, environment: Environment) -> Result<()> {
        let client = http::builder().no_proxy().timeout(TIMEOUT).build()?;
        let address = format!("{}{}", environment["OPENAI_BASE_URL"], request.address);
        let mut sent = client.post(address).body(request.body.to_string());
        let json = ("content-type".to_owned(), "application/json".to_owned());
        let mut headers = request.headers.clone();
        headers.extend([json]);
        headers.extend(
            self.servers
                .key()
                .map(|key| ("authorization".to_owned(), format!("Bearer {key}"))),
        );
        for (name, value) in headers {
            sent = sent.header(name, value);
        }
        // The relay has the reply, and knows if it broke off.
        drop(
            sent.send()
                .await
                .map_err(reqwest::Error::without_url)?
                .bytes()
                .await,
        );
        Ok(())
    }

    fn read(&self, call: &Call) -> Judged {
        let text = call.exchange().answer();
        let in_prose = || {
            let mut fields = prose::review(text);
            fields.entry("score").or_insert(text.into());
            fields.into()
        };
        let state = json_within(text).map_or_else(in_prose, |verdict| json!({ "reply": verdict }));
        let (mut evaluation, gaps) =
            verdict_in(state, &verdict_fields(self.run, |name| name == "reply"));
        let is_in_points = self
            .run
            .dimensions()
            .iter()
            .any(|(_, weight)| weight.is_none());
        if is_in_points && evaluation.total.is_none() && !evaluation.dimensions.is_empty() {
            evaluation.total = Some(evaluation.dimensions.iter().map(|part| part.score).sum());
            evaluation
                .dimensions
                .iter_mut()
                .for_each(|part| part.weight = None);
        }
        (evaluation, gaps)
    }
}
