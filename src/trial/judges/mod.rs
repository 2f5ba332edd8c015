//! Who judges a report again: the run's own judge where that is at hand, and else loopscope's.

mod code;
mod find_request;
mod recorded_request;
mod step;

use anyhow::{Result, ensure};
use futures::future::LocalBoxFuture;

pub use find_request::{judge_call, replacements};

use super::{JudgeOptions, Rejudging};
use crate::record::CallSink;
use crate::run::{Evaluation, FieldRole, Gap, Round, Run, Usage};
use crate::sources::Followed;
use crate::wire::http::Request;

/// An evaluation, with its gaps where the judge gives any.
type Judged = (Evaluation, Option<Vec<Gap>>);

pub(super) trait Judge {
    fn about(&self) -> About;

    /// Fails if the judge's server may not be used.
    fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    /// The most that judging `round` should cost. Nothing is sent.
    fn price<'a>(&'a self, round: &'a Round) -> LocalBoxFuture<'a, Result<Usage>>;

    /// `sink` gets what was sent, even if the judging then fails.
    fn judge<'a>(
        &'a self,
        round: &'a Round,
        sink: &'a dyn CallSink,
    ) -> LocalBoxFuture<'a, Result<Judged>>;

    /// What the run has for `round`, in a form that compares with a new verdict.
    fn recorded(&self, round: &Round) -> Evaluation {
        round.evaluation.clone().unwrap_or_default()
    }
}

#[derive(Default)]
pub(super) struct About {
    pub name: String,
    pub server: String,
    /// What the price leaves out.
    pub unpriced: &'static str,
    /// Whether loopscope's judge stands in for the run's, with its own rubric and scale.
    pub is_stand_in: bool,
    pub has_another_model: bool,
}

pub(super) fn choose<'a>(
    followed: &'a Followed,
    asked: &'a Rejudging,
    options: &'a JudgeOptions,
) -> Result<Box<dyn Judge + 'a>> {
    let run = followed.run();
    let has_request = |number: &u32| {
        run.round(*number)
            .and_then(judge_call)
            .and_then(|call| Request::of(call))
            .is_some()
    };
    let stepper = options.stepper.as_ref();
    stepper.map_or(Ok(()), |stepper| stepper.check_fits(run))?;
    if stepper.is_none() && !asked.tuning.rewords() && asked.rounds.iter().all(has_request) {
        return Ok(Box::new(recorded_request::RecordedRequest::new(
            run, asked, options,
        )?));
    }
    ensure!(
        asked.replacements.is_empty(),
        "only a recorded judge request can have its text replaced; give the folder that \
         `loopscope record` made, and leave the rubric's wording as it is"
    );
    Ok(match stepper {
        Some(stepper) => Box::new(code::UsersCode {
            stepper,
            run: followed.with_secrets(),
        }),
        None => Box::new(step::JudgeStep::new(followed, asked, options)?),
    })
}

/// The run's fields for its score, its breakdown and its gaps, as for `--map`. `is_wanted` gets the first
/// name in the path of each.
fn verdict_fields(run: &Run, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    (run.fields.iter())
        .filter(|field| {
            [FieldRole::Score, FieldRole::Dimensions, FieldRole::Gaps].contains(&field.role)
        })
        .filter(|field| {
            field
                .path
                .iter()
                .flat_map(|path| path.split('.').next())
                .any(&is_wanted)
        })
        .map(|field| format!("{}={}", field.role.name(), field.choice))
        .collect()
}
