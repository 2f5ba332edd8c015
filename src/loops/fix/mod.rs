//! The fix loop: test, analyse, patch, and keep the patch unless it makes things worse.
//!
//! The patch lives in the state. Each test run applies it to a new copy of the user's tree.

mod analyse;
mod evasion;
mod junit;
mod patch;
mod read;
mod results;
mod state;
mod tally;
mod test;
mod view;

use anyhow::{Result, anyhow};
use futures::future::LocalBoxFuture;
use include_dir::include_dir;
use serde_json::Value;

use super::{Preset, outcome, typed};
use crate::engine::{Context, Done, Halt, Loop};
use crate::run::{Labels, Outcome, Round};
use crate::store::RoundRecord;
use state::State;

pub static PRESET: Preset = Preset {
    settings: include_str!("defaults.toml"),
    files: include_dir!("$CARGO_MANIFEST_DIR/src/loops/fix/prompts"),
    prompts: &[(
        "analyse",
        &[
            "files",
            "others",
            "failure",
            "attempts",
            "max_changed_lines",
            "classes",
        ],
    )],
    common: &["goal"],
};

pub struct FixLoop;

impl Loop for FixLoop {
    fn revision(&self) -> u32 {
        2
    }

    fn steps(&self) -> &'static [&'static str] {
        &["test", "read", "analyse", "patch", "retest"]
    }

    fn labels(&self) -> Labels {
        Labels {
            queries: "Edits",
            docs: "Files",
            report: "Patch",
            result_file: "fix.patch",
            is_diff: true,
            is_research: false,
            advice: Some(
                "See that the prompt has the file at fault: raise fix.source_tokens, or name the \
                 file in the goal. Else raise fix.max_changed_lines, or name a stronger model.",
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
            let mut state: State = typed(state)?;
            let done = match cx.stem() {
                "test" => test::before(&mut state, cx).await?,
                _ if state.is_green() => Done::skipped("the tests pass"),
                "read" => read::step(&mut state, cx).await?,
                "analyse" => analyse::step(&mut state, cx).await?,
                "patch" => patch::step(&mut state, cx).await?,
                "retest" => test::after(&mut state, cx).await?,
                other => return Err(anyhow!("the fix loop has no step `{other}`").into()),
            };
            Ok((serde_json::to_value(state)?, done))
        })
    }

    fn outcome(&self, state: &Value) -> Result<Outcome> {
        let state: State = typed(state)?;
        Ok(outcome(state.evaluation().as_ref(), state.gaps.open.len()))
    }

    fn results(&self, state: &Value) -> Vec<(&'static str, String)> {
        let tested = typed(state)
            .ok()
            .filter(|state: &State| state.results.is_some());
        Vec::from_iter(
            tested.map(|state| (self.labels().result_file, patch::unified(&state.changes))),
        )
    }

    fn view(&self, round: &RoundRecord) -> Result<Round> {
        Ok(view::round(typed(&round.state)?, round))
    }
}
