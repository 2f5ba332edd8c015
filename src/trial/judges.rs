//! Who judges a report again: the run's own judge where that is at hand, and else ours.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::node::run_node;
use super::{JudgeOptions, Rejudging, judge_call, tuned};
use crate::compare::what_if;
use crate::config::{Layer, Role, Settings};
use crate::engine::{self, Controls, Engine, Recorder, Tape, step_names};
use crate::infer::{evaluation_of, json_within};
use crate::launch::{self, trust};
use crate::record::{Resend, Servers};
use crate::replay::Stepper;
use crate::run::{CallKind, Evaluation, FieldRole, Round, Run, Usage};
use crate::services::Services;
use crate::sources::Followed;
use crate::store::{Event, History, Position, SeenCall, StepRecord};
use crate::{loops, text};

const STEP: &str = "judge";

pub(super) struct Judge<'a> {
    followed: &'a Followed,
    asked: &'a Rejudging,
    means: &'a JudgeOptions,
    kind: Kind<'a>,
}

enum Kind<'a> {
    /// The `judge` step of our loop, on a run of ours or on another program's report.
    Step(Arc<Settings>),
    /// The request that the user's program made.
    Request(Box<Servers>),
    /// The user's code, with the run as that may see it.
    Node(&'a Stepper, Box<Run>),
}

impl<'a> Judge<'a> {
    pub fn choose(
        followed: &'a Followed,
        asked: &'a Rejudging,
        means: &'a JudgeOptions,
    ) -> Result<Self> {
        let run = followed.run();
        let is_reworded = asked.tuning.rewords();
        let has_requests = asked
            .rounds
            .iter()
            .all(|number| run.round(*number).and_then(judge_call).is_some());
        let kind = match (followed.history(), &means.stepper) {
            (Ok(history), _) => {
                let flags = means.layers.without_file();
                Kind::Step(Arc::new(tuned(
                    &flags.amend(&history.settings)?,
                    &asked.tuning,
                )?))
            }
            (_, Some(stepper)) => Kind::Node(stepper, Box::new(followed.unhidden())),
            _ if has_requests && !is_reworded => Kind::Request(Box::new(match &means.servers {
                Some(servers) => servers.clone(),
                None => Servers::new(&means.layers, Vec::new(), None)?,
            })),
            _ => Kind::Step(Arc::new(our_settings(run, asked, means)?)),
        };
        ensure!(
            asked.replacements.is_empty() || matches!(kind, Kind::Request(_)),
            "only a recorded judge request can have its text replaced; give the folder that \
             `loopscope record` made, and leave the rubric's wording as it is"
        );
        if matches!(&kind, Kind::Step(settings) if settings.models.get(Role::Judge).is_none()) {
            ensure!(
                !is_reworded,
                "only a model can read a dimension's wording; name one with --judge-model or in \
                 loop.toml"
            );
            ensure!(
                followed.history().is_ok(),
                "your judge is not at hand: give the folder that `loopscope record` made, or name \
                 your code with --function. For loopscope's judge, name a model with \
                 --judge-model or in loop.toml"
            );
        }
        Ok(Self {
            followed,
            asked,
            means,
            kind,
        })
    }

    pub fn is_the_run_s(&self) -> bool {
        !matches!(self.kind, Kind::Step(_)) || self.followed.history().is_ok()
    }

    /// Whether it is the very judge that gave the recorded scores, asked the same.
    pub fn is_unchanged(&self) -> bool {
        let (tuning, edits) = (&self.asked.tuning, &self.asked.replacements);
        let is_edited = tuning.touches("rubric") || tuning.touches("rules") || !edits.is_empty();
        !is_edited && self.is_the_run_s() && !self.has_another_model()
    }

    fn has_another_model(&self) -> bool {
        let model = |own: &Settings| own.models.get(Role::Judge).map(|own| own.model.clone());
        match (&self.kind, self.followed.history()) {
            (Kind::Step(settings), Ok(history)) => model(settings) != model(&history.settings),
            (Kind::Request(_), _) => self.named_model().is_some(),
            _ => false,
        }
    }

    /// By a flag.
    fn named_model(&self) -> Option<&Value> {
        self.means
            .layers
            .flags
            .iter()
            .find_map(|flag| flag.get("models.judge.model"))
    }

    /// What the price leaves out.
    pub fn unpriced(&self) -> &'static str {
        match self.kind {
            Kind::Step(_) => "; a verdict that cannot be read is asked for again",
            Kind::Request(_) => "",
            Kind::Node(..) => "; that is the first call of your code, which may make more",
        }
    }

    pub fn scale(&self) -> f64 {
        if self.is_the_run_s() {
            self.followed.run().scale().most()
        } else {
            100.0
        }
    }

    pub fn name(&self) -> String {
        match &self.kind {
            Kind::Step(settings) => {
                let model = settings
                    .models
                    .get(Role::Judge)
                    .map_or("extractive, no model", |model| &model.model);
                match self.is_the_run_s() {
                    true if self.has_another_model() => {
                        format!("{model}, in place of the run's judge")
                    }
                    true => format!("the run's judge ({model})"),
                    false => format!("loopscope's judge ({model}), not yours, out of 100"),
                }
            }
            Kind::Request(_) => {
                let first = self
                    .asked
                    .rounds
                    .first()
                    .and_then(|own| self.followed.run().round(*own));
                let request = first
                    .and_then(|round| self.request(round).ok())
                    .unwrap_or_default();
                let [model, prompt] = [&request["model"], &request["messages"][0]["content"]]
                    .map(|own| own.as_str().unwrap_or_default());
                let opening = text::one_line(prompt);
                format!(
                    "your recorded judge request ({model}: “{}”)",
                    text::truncate(&opening, 30)
                )
            }
            Kind::Node(stepper, _) => format!("your code ({})", stepper.name()),
        }
    }

    pub fn server(&self) -> String {
        match &self.kind {
            Kind::Step(settings) => settings
                .models
                .get(Role::Judge)
                .map_or(String::new(), |model| {
                    format!("{}, key from {}", model.base_url, model.api_key_env)
                }),
            Kind::Request(servers) => {
                format!("{}, key from {}", servers.model, servers.key_variable)
            }
            Kind::Node(stepper, _) => stepper.servers.usual.to_string(),
        }
    }

    /// Fails, before anything is written, if the judge's server may not be used.
    pub fn connect(&self) -> Result<Services> {
        let Kind::Step(settings) = &self.kind else {
            return Ok(Services::default());
        };
        let (id, means) = (&self.followed.run().id, self.means);
        // Only the judge's server was shown, so no other may be trusted on its account.
        let services = match means.is_confirmed || !self.is_the_run_s() {
            true => Services::connect(settings, None)?,
            false => trust::named_services(id, settings, &means.layers)?,
        };
        settings
            .models
            .get(Role::Judge)
            .map(|_| services.model(Role::Judge))
            .transpose()?;
        Ok(services)
    }

    /// The most that judging `round` should cost.
    pub async fn most(&self, round: &Round) -> Result<Usage> {
        match &self.kind {
            Kind::Step(settings) => match self.take_step(round, settings, None).await?.0 {
                Err(engine::Halt::Unrecorded(misses)) => Ok(misses
                    .iter()
                    .filter(|miss| miss.service.is_some())
                    .map(|miss| miss.most)
                    .sum()),
                Err(engine::Halt::Error(error)) => Err(error),
                _ => Ok(Usage::default()),
            },
            Kind::Request(servers) => Ok(Resend::new(servers, self.request(round)?).most()),
            Kind::Node(stepper, run) => {
                match run_node(stepper, run, round, false, &mut Vec::new()).await? {
                    Err(first) => Ok(Resend::new(&stepper.servers, first.actual).most()),
                    Ok(_) => Ok(Usage::default()),
                }
            }
        }
    }

    /// What the run has for `round`. A recorded reply is read as a new one is, so that
    /// they compare.
    pub fn recorded(&self, round: &Round) -> Evaluation {
        let reply = judge_call(round).filter(|_| matches!(self.kind, Kind::Request(_)));
        reply
            .map(|call| self.read_reply(&call.reply))
            .or(round.evaluation.clone())
            .unwrap_or_default()
    }

    /// `calls` get what was sent, even if it then fails.
    pub async fn judge(
        &self,
        round: &Round,
        services: &Services,
        calls: &mut Vec<SeenCall>,
    ) -> Result<Evaluation> {
        let new = match &self.kind {
            Kind::Step(settings) => {
                let (taken, after) = self.take_step(round, settings, Some(services)).await?;
                let record = after.unfinished().context("the step left no round")?;
                let made = record.calls.iter().filter(|call| call.place.step == STEP);
                calls.extend(made.map(|call| SeenCall {
                    inherited: false,
                    ..SeenCall::inherited(call)
                }));
                match taken {
                    Err(engine::Halt::Suspend(why)) => bail!("{}", why.message),
                    Err(engine::Halt::Error(error)) => return Err(error),
                    _ => loops::of(settings.kind)
                        .view(record)?
                        .evaluation
                        .unwrap_or_default(),
                }
            }
            Kind::Request(servers) => {
                calls.push(Resend::new(servers, self.request(round)?).send().await?);
                let call = calls.last().context("no call was made")?;
                call.failure
                    .as_ref()
                    .map_or(Ok(self.read_reply(&call.reply)), |failure| {
                        Err(anyhow!("{} answered {failure}", servers.model))
                    })?
            }
            Kind::Node(stepper, run) => {
                let state = run_node(stepper, run, round, true, calls)
                    .await?
                    .map_err(|found| anyhow!("{}", found.cause))?;
                evaluation_of(state, &self.mapped(|path| !is_in_replies(path)))
            }
        };
        Ok(what_if::evaluation(&new, round, &self.asked.tuning))
    }

    /// The run's fields for its score and its breakdown, as for `--map`.
    fn mapped(&self, is_wanted: fn(&str) -> bool) -> Vec<String> {
        let fields = self
            .followed
            .run()
            .fields
            .iter()
            .filter(|own| [FieldRole::Score, FieldRole::Dimensions].contains(&own.role));
        fields
            .filter(|own| own.path.as_deref().is_some_and(is_wanted))
            .map(|own| format!("{}={}", own.role.name(), own.choice))
            .collect()
    }

    fn read_reply(&self, reply: &Value) -> Evaluation {
        let text = reply["content"].as_str().unwrap_or_default();
        let state = json_within(text).map_or(
            json!({ "score": text }),
            |verdict| json!({ "reply": verdict }),
        );
        let mut evaluation = evaluation_of(
            state,
            &self.mapped(|path| path.split('.').next() == Some("reply")),
        );
        let dimensions = self.followed.run().dimensions();
        if evaluation.total.is_none()
            && !evaluation.dimensions.is_empty()
            && dimensions.iter().any(|(_, weight)| weight.is_none())
        {
            evaluation.total = Some(evaluation.dimensions.iter().map(|own| own.score).sum());
            evaluation
                .dimensions
                .iter_mut()
                .for_each(|own| own.weight = None);
        }
        evaluation
    }

    fn request(&self, round: &Round) -> Result<Value> {
        let mut request = judge_call(round)
            .context("its judge request is not on record")?
            .request
            .clone();
        if let (Some(model), Value::Object(fields)) = (self.named_model(), &mut request) {
            fields.insert("model".to_owned(), model.clone());
        }
        for (old, new) in &self.asked.replacements {
            let before = request.clone();
            text::secrets::each_string(&mut request, &mut |text| *text = text.replace(old, new));
            ensure!(
                request != before,
                "the judge request of round {} has no “{old}” to replace",
                round.number
            );
        }
        Ok(request)
    }

    /// With the real engine, in memory. Returns how that went, and the history after it.
    async fn take_step(
        &self,
        round: &Round,
        settings: &Arc<Settings>,
        services: Option<&Services>,
    ) -> Result<(Result<(), engine::Halt>, History)> {
        let kind = loops::of(settings.kind);
        let names = match self.followed.history() {
            Ok(_) => self.followed.run().steps_of(round.number),
            Err(_) => step_names(kind),
        };
        let step = names
            .iter()
            .position(|name| *name == STEP)
            .with_context(|| {
                format!(
                    "this loop's score is counted, and it has no `{STEP}` step to take again; \
                     fork it with `loopscope replay --set`"
                )
            })?;
        let mut history = match self.followed.history() {
            Ok(history) => history.before(Position {
                round: round.number,
                step,
            })?,
            Err(_) => {
                let (header, state) = (
                    launch::header(kind, &jiff::ZonedDateTime::now(), Vec::new()),
                    Arc::new(loops::state_to_judge(round)?),
                );
                let skipped = kind.steps()[..step].iter().map(|name| {
                    Event::Step(Arc::new(StepRecord {
                        round: 1,
                        step: name.to_string(),
                        ..StepRecord::default()
                    }))
                });
                History::from_events(
                    [Event::Run {
                        header,
                        settings: settings.clone(),
                        state,
                        earlier: Vec::new(),
                    }]
                    .into_iter()
                    .chain(skipped),
                )?
            }
        };
        // The price has been shown, and what the run itself spent is beside the point.
        history.settings = Arc::new(Settings {
            budget: Default::default(),
            ..Settings::clone(settings)
        });
        let recorder = RefCell::new(Recorder::in_memory(kind, history));
        // Only the judge is asked again; what the rules' commands said stands.
        let mut tape = Tape::default();
        let calls = round.steps.iter().flat_map(|step| &step.calls);
        tape.extend(calls.filter(|call| matches!(call.kind, CallKind::Command | CallKind::File)));
        let taken = Engine::new(&recorder, services, &tape, &Controls::default())
            .step()
            .await;
        Ok((taken.map(drop), recorder.borrow().history().clone()))
    }
}

/// Those of loop.toml and the flags, for another program's goal.
fn our_settings(run: &Run, asked: &Rejudging, means: &JudgeOptions) -> Result<Settings> {
    let mut layers = means.layers.clone();
    let own = [
        ("goal", json!(run.goal)),
        ("search.folder", json!("sample:en")),
        ("report.sections", json!([loops::WHOLE_REPORT])),
    ];
    layers
        .flags
        .extend(own.map(|(key, value)| Layer::new("the run", key, value)));
    let settings = launch::resolve(&layers)?;
    // Weights for the other program's dimensions have nothing to weigh here.
    let mut tuning = asked.tuning.clone();
    for (name, _) in run.dimensions().into_iter().filter(|(name, _)| {
        !settings.rubric.contains_key(*name)
            && asked.tuning.get(&["rubric", name, "criterion"]).is_none()
    }) {
        tuning.unset(&["rubric".to_owned(), name.to_owned()]);
    }
    tuning.unset(&["stop".to_owned()]);
    tuned(&settings, &tuning)
}

/// Whether a mapped field is one of those that hold what the model said, and not the state's own.
fn is_in_replies(path: &str) -> bool {
    matches!(path.split('.').next(), Some("reply" | "replies"))
}
