//! The research-report loop: search, write, evaluate, and feed the gaps back.

mod built_in_rules;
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
mod search;
mod section_reply;
mod state;
mod topic;
mod view;
mod write;

pub use external::{WHOLE_REPORT, state_to_judge};
pub use prompts::PRESET;

use self::state::State;
use super::{LoopKind, kind, score};
use crate::engine::{Context, Done, Halt};
use crate::run::{Labels, Outcome, Round};
use crate::store::RoundRecord;

pub struct ReportLoop;

impl LoopKind for ReportLoop {
    type State = State;
    const REVISION: u32 = 3;
    const STEPS: &[&str] = &["plan", "search", "read", "write", "rules", "judge", "gaps"];

    fn labels() -> Labels {
        Labels::default()
    }

    async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
        match cx.step {
            "plan" => plan::step(state, cx).await,
            "search" => search::step(state, cx).await,
            "read" => read::step(state, cx).await,
            "write" => write::step(state, cx).await,
            "rules" => Ok(built_in_rules::step(state, cx.settings)),
            "judge" => judge::step(state, cx).await,
            "gaps" => Ok(gaps::step(state, cx.settings, cx.round)),
            other => Err(kind::no_such_step("report", other)),
        }
    }

    fn outcome(state: &State) -> Outcome {
        Outcome {
            searches_failed: state.searches_failed(),
            no_evidence: state.has_no_evidence(),
            ..score::outcome(state.evaluation.as_ref(), state.gaps.len())
        }
    }

    fn results(state: State) -> Vec<(&'static str, String)> {
        Vec::from_iter(state.report.map(|text| (Self::labels().result_file, text)))
    }

    fn view(state: State, record: &RoundRecord) -> Round {
        view::round(state, record)
    }
}
