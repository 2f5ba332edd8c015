//! The agent loop: reason, act, observe. A round is one attempt, in which these steps repeat.

mod act;
mod judge;
mod plan;
mod reason;
mod reflect;
mod state;
mod tools;
mod trim;
mod view;

use anyhow::{Result, anyhow};
use futures::future::LocalBoxFuture;
use include_dir::include_dir;
use serde_json::Value;

use super::checks::JUDGE_PROMPT;
use super::{Preset, outcome, typed};
use crate::engine::{Context, Done, Halt, Loop};
use crate::run::{Labels, Outcome, Round};
use crate::store::RoundRecord;
use state::State;

pub static PRESET: Preset = Preset {
    settings: include_str!("defaults.toml"),
    files: include_dir!("$CARGO_MANIFEST_DIR/src/loops/agent/prompts"),
    prompts: &[
        (
            "task",
            &["lessons", "feedback", "plan", "dropped", "earlier"],
        ),
        (
            "plan",
            &["lessons", "feedback", "plan", "tools", "failure", "count"],
        ),
        ("execute", &["number", "step", "is_last"]),
        ("summarise", &["earlier", "turns"]),
        ("reflect", &["lessons", "feedback", "turns"]),
        JUDGE_PROMPT,
    ],
    common: &["goal"],
};

pub struct AgentLoop;

impl Loop for AgentLoop {
    fn revision(&self) -> u32 {
        2
    }

    fn steps(&self) -> &'static [&'static str] {
        &["reflect", "plan", "trim", "reason", "act", "judge"]
    }

    fn labels(&self) -> Labels {
        Labels {
            queries: "Actions",
            docs: "Results",
            report: "Answer",
            result_file: "answer.md",
            is_diff: false,
            is_research: false,
            advice: Some(
                "Say in the goal what the rules ask for, sharpen the tools' descriptions, or turn \
                 on agent.reflexion. agent.context_tokens sets how long a prompt may grow.",
            ),
        }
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
            let done = match cx.stem() {
                "reflect" => reflect::step(&mut state, cx).await?,
                "plan" => plan::step(&mut state, cx).await?,
                "trim" => trim::step(&mut state, cx).await?,
                "reason" => reason::step(&mut state, cx).await?,
                "act" => act::step(&mut state, cx).await?,
                "judge" => judge::step(&mut state, cx).await?,
                other => return Err(anyhow!("the agent loop has no step `{other}`").into()),
            };
            Ok((serde_json::to_value(state)?, done))
        })
    }

    fn outcome(&self, state: &Value) -> Result<Outcome> {
        let state: State = typed(state)?;
        Ok(outcome(
            state.attempt.evaluation.as_ref(),
            state.gaps.open.len(),
        ))
    }

    fn results(&self, state: &Value) -> Vec<(&'static str, String)> {
        let answer = state["attempt"]["answer"].as_str();
        Vec::from_iter(answer.map(|answer| (self.labels().result_file, format!("{answer}\n"))))
    }

    fn view(&self, round: &RoundRecord) -> Result<Round> {
        Ok(view::round(typed(&round.state)?, round))
    }
}
