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

use include_dir::include_dir;

use super::checks::rubric::JUDGE_PROMPT;
use super::{LoopKind, Preset, kind, score};
use crate::engine::{Context, Done, Halt};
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

impl LoopKind for AgentLoop {
    type State = State;
    const REVISION: u32 = 2;
    const STEPS: &[&str] = &["reflect", "plan", "trim", "reason", "act", "judge"];

    fn labels() -> Labels {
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

    async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
        match cx.stem() {
            "reflect" => reflect::step(state, cx).await,
            "plan" => plan::step(state, cx).await,
            "trim" => trim::step(state, cx).await,
            "reason" => reason::step(state, cx).await,
            "act" => act::step(state, cx).await,
            "judge" => judge::step(state, cx).await,
            other => Err(kind::no_such_step("agent", other)),
        }
    }

    fn outcome(state: &State) -> Outcome {
        score::outcome(state.attempt.evaluation.as_ref(), state.gaps.open.len())
    }

    fn results(state: State) -> Vec<(&'static str, String)> {
        let file = |answer| (Self::labels().result_file, format!("{answer}\n"));
        Vec::from_iter(state.attempt.answer.map(file))
    }

    fn view(state: State, record: &RoundRecord) -> Round {
        view::round(state, record)
    }
}
