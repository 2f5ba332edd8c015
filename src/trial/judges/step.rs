//! Judges with a built-in loop's `judge` step: that of the run, or the report loop's as a stand-in.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::future::LocalBoxFuture;
use serde_json::json;

use super::{About, Judge, Judged};
use crate::config::{Kind, Layer, Model, Role, Settings};
use crate::engine::{Controls, Engine, Halt, Recorder, Tape};
use crate::launch::{self, trust};
use crate::loops;
use crate::record::CallSink;
use crate::run::{Call, CallKind, Round, Run, Usage};
use crate::services::Services;
use crate::sources::Followed;
use crate::store::{Event, Header, History, Position};
use crate::trial::{JudgeOptions, Rejudging, tuned};

const STEP: &str = "judge";

pub struct JudgeStep<'a> {
    followed: &'a Followed,
    options: &'a JudgeOptions,
    settings: Arc<Settings>,
    services: Services,
}

impl Judge for JudgeStep<'_> {
    fn about(&self) -> About {
        let name_of = |settings: &Settings| model(settings).map(|model| model.model.clone());
        let (history, name) = (self.followed.history(), name_of(&self.settings));
        let has_another_model = history.is_some_and(|history| name_of(&history.settings) != name);
        let name = name.unwrap_or("extractive, no model".to_owned());
        let server = model(&self.settings)
            .map(|model| format!("{}, key from {}", model.base_url, model.api_key_env));
        About {
            name: match history {
                Some(_) if has_another_model => format!("{name}, in place of the run's judge"),
                Some(_) => format!("the run's judge ({name})"),
                None => format!("loopscope's judge ({name}), not yours, out of 100"),
            },
            server: server.unwrap_or_default(),
            unpriced: "; a verdict that cannot be read is asked for again",
            is_stand_in: history.is_none(),
            has_another_model,
        }
    }

    fn connect(&mut self) -> Result<()> {
        // Only the judge's server was shown, so no other may be trusted on its account.
        self.services = match self.options.is_confirmed || self.followed.history().is_none() {
            true => Services::connect(&self.settings, None)?,
            false => trust::named_services(
                &self.followed.run().id,
                &self.settings,
                &self.options.layers,
            )?,
        };
        model(&self.settings).map_or(Ok(()), |_| self.services.model(Role::Judge).map(drop))
    }

    fn price<'a>(&'a self, round: &'a Round) -> LocalBoxFuture<'a, Result<Usage>> {
        Box::pin(async move {
            match self.take(&self.recorder(round)?, round, None).await {
                Err(Halt::Unrecorded(misses)) => Ok(misses.iter().map(|miss| miss.most).sum()),
                Err(Halt::Error(error)) => Err(error),
                _ => Ok(Usage::default()),
            }
        })
    }

    fn judge<'a>(
        &'a self,
        round: &'a Round,
        sink: &'a dyn CallSink,
    ) -> LocalBoxFuture<'a, Result<Judged>> {
        Box::pin(async move {
            let calls = PassedOn(self.recorder(round)?, sink);
            (self.take(&calls.0, round, Some(&self.services)).await).map_err(Halt::into_error)?;
            // The report loop makes its gaps of the verdict in a step of its own, which asks nobody.
            if self.settings.kind == Kind::Report {
                let (tape, controls) = (Tape::default(), Controls::default());
                Engine::new(&calls.0, None, &tape, &controls)
                    .step_named("gaps".to_owned())
                    .await
                    .map_err(Halt::into_error)?;
            }
            let recorder = calls.0.borrow();
            let record = recorder
                .history()
                .unfinished()
                .context("the step left no round")?;
            let round = recorder.kind().view(record)?;
            Ok((round.evaluation.unwrap_or_default(), round.gaps))
        })
    }
}

/// Gives the step's calls to the sink however the step ends, Ctrl-C included.
struct PassedOn<'a>(RefCell<Recorder>, &'a dyn CallSink);

impl Drop for PassedOn<'_> {
    fn drop(&mut self) {
        let round = self.0.get_mut().history().unfinished();
        for call in round
            .iter()
            .flat_map(|round| &round.calls)
            .filter(|call| call.place.step == STEP)
        {
            drop(self.1.call(Call::clone(call)));
        }
    }
}

impl<'a> JudgeStep<'a> {
    pub fn new(
        followed: &'a Followed,
        asked: &Rejudging,
        options: &'a JudgeOptions,
    ) -> Result<Self> {
        let settings = match followed.history() {
            Some(history) => tuned(
                &options.layers.without_file().amend(&history.settings)?,
                &asked.tuning,
            )?,
            None => stand_in_settings(followed.run(), asked, options)?,
        };
        ensure!(
            model(&settings).is_some() || !asked.tuning.rewords(),
            "only a model can read a dimension's wording; name one with --judge-model or in loop.toml"
        );
        ensure!(
            model(&settings).is_some() || followed.history().is_some(),
            "your judge is not at hand: give the folder that `loopscope record` made, or name your \
             code with --function. For loopscope's judge, name a model with --judge-model or in \
             loop.toml"
        );
        // The price is shown first, and what the run itself spent is beside the point.
        let settings = Arc::new(Settings {
            budget: Default::default(),
            ..settings
        });
        Ok(Self {
            followed,
            options,
            settings,
            services: Services::default(),
        })
    }

    /// A run in memory that stands before the step.
    fn recorder(&self, round: &Round) -> Result<RefCell<Recorder>> {
        let kind = loops::of(self.settings.kind);
        let mut history = match self.followed.history() {
            Some(history) => {
                let step = round.steps.iter().position(|step| step.name == STEP).context(
                    "this loop's score is counted, and it has no `judge` step to take again; fork it \
                     with `loopscope replay --set`",
                )?;
                history.before(Position {
                    round: round.number,
                    step,
                })?
            }
            None => History::new(Event::start(
                Header::new(kind.revision()),
                self.settings.clone(),
                loops::state_to_judge(round)?,
            ))?,
        };
        history.settings = self.settings.clone();
        Ok(RefCell::new(Recorder::in_memory(kind, history)))
    }

    async fn take(
        &self,
        recorder: &RefCell<Recorder>,
        round: &Round,
        services: Option<&Services>,
    ) -> Result<(), Halt> {
        // Only the judge is asked again; what the rules' commands said stands.
        let (mut tape, controls) = (Tape::default(), Controls::default());
        let calls = round.steps.iter().flat_map(|step| &step.calls);
        tape.extend(calls.filter(|call| matches!(call.kind, CallKind::Command | CallKind::File)));
        let engine = Engine::new(recorder, services, &tape, &controls);
        engine.step_named(STEP.to_owned()).await.map(drop)
    }
}

fn model(settings: &Settings) -> Option<&Model> {
    settings.models.get(Role::Judge)
}

/// The settings of loop.toml and the flags, for an external run's goal.
fn stand_in_settings(run: &Run, asked: &Rejudging, options: &JudgeOptions) -> Result<Settings> {
    let mut layers = options.layers.clone();
    let of_run = [
        ("goal", json!(run.goal)),
        ("search.folder", json!("sample:en")),
        ("report.sections", json!([loops::WHOLE_REPORT])),
    ];
    (layers.flags).extend(of_run.map(|(key, value)| Layer::new("the run", key, value)));
    let settings = launch::resolve(&layers)?;
    // Weights for the external run's dimensions have nothing to weigh here.
    let mut tuning = asked.tuning.clone();
    for (name, _) in run.dimensions() {
        if !settings.rubric.contains_key(name)
            && tuning.get(&["rubric", name, "criterion"]).is_none()
        {
            tuning.unset(&["rubric".to_owned(), name.to_owned()]);
        }
    }
    tuning.unset(&["stop".to_owned()]);
    tuned(&settings, &tuning)
}
