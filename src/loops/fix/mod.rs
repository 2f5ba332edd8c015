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

use include_dir::include_dir;

use super::{LoopKind, Preset, kind, score};
use crate::engine::{Context, Done, Halt};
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

impl LoopKind for FixLoop {
    type State = State;
    const REVISION: u32 = 2;
    const STEPS: &[&str] = &["test", "read", "analyse", "patch", "retest"];

    fn labels() -> Labels {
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

    async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
        match cx.stem() {
            "test" => test::before(state, cx).await,
            _ if state.is_green() => Ok(Done::skipped("the tests pass")),
            "read" => read::step(state, cx).await,
            "analyse" => analyse::step(state, cx).await,
            "patch" => patch::step(state, cx).await,
            "retest" => test::after(state, cx).await,
            other => Err(kind::no_such_step("fix", other)),
        }
    }

    fn outcome(state: &State) -> Outcome {
        score::outcome(state.evaluation().as_ref(), state.gaps.open.len())
    }

    fn results(state: State) -> Vec<(&'static str, String)> {
        let file = (Self::labels().result_file, patch::unified(&state.changes));
        Vec::from_iter(state.results.is_some().then_some(file))
    }

    fn view(state: State, record: &RoundRecord) -> Round {
        view::round(state, record)
    }
}
