//! The research-report loop: search, write, evaluate, and feed the gaps back.

mod document;
mod duplicates;
mod external;
mod extractive;
mod gaps;
mod judge;
mod plan;
mod prompts;
mod queries;
mod read;
mod rules;
mod search;
mod section_reply;
mod state;
mod topic;
mod view;
mod write;

use anyhow::{Result, anyhow};
use futures::future::LocalBoxFuture;
use serde_json::Value;

pub use external::{WHOLE_REPORT, state_to_judge};
pub use prompts::PRESET;

use self::state::State;
use super::{outcome, typed};
use crate::engine::{Context, Done, Halt, Loop};
use crate::run::{Labels, Outcome, Round};
use crate::store::RoundRecord;

pub struct ReportLoop;

impl Loop for ReportLoop {
    fn revision(&self) -> u32 {
        3
    }

    fn steps(&self) -> &'static [&'static str] {
        &["plan", "search", "read", "write", "rules", "judge", "gaps"]
    }

    fn labels(&self) -> Labels {
        Labels::default()
    }

    fn first_state(&self) -> Result<Value> {
        Ok(serde_json::to_value(State::default())?)
    }

    fn step<'a>(
        &self,
        state: &'a Value,
        cx: &'a Context,
    ) -> LocalBoxFuture<'a, Result<(Value, Done), Halt>> {
        Box::pin(async move {
            let mut state = typed(state)?;
            let done = match cx.step {
                "plan" => plan::step(&mut state, cx).await?,
                "search" => search::step(&mut state, cx).await?,
                "read" => read::step(&mut state, cx).await?,
                "write" => write::step(&mut state, cx).await?,
                "rules" => rules::step(&mut state, cx.settings),
                "judge" => judge::step(&mut state, cx).await?,
                "gaps" => gaps::step(&mut state, cx.settings, cx.round),
                other => return Err(anyhow!("the report loop has no step `{other}`").into()),
            };
            Ok((serde_json::to_value(state)?, done))
        })
    }

    fn outcome(&self, state: &Value) -> Result<Outcome> {
        let state: State = typed(state)?;
        Ok(Outcome {
            searches_failed: state.searches_failed(),
            no_evidence: state.has_no_evidence(),
            ..outcome(state.evaluation.as_ref(), state.gaps.len())
        })
    }

    fn results(&self, state: &Value) -> Vec<(&'static str, String)> {
        Vec::from_iter(
            state["report"]
                .as_str()
                .map(|report| (self.labels().result_file, report.to_owned())),
        )
    }

    fn view(&self, round: &RoundRecord) -> Result<Round> {
        Ok(view::round(typed(&round.state)?, round))
    }
}
