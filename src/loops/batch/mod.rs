//! The batch loop: many items, one standard. A round works on those that have not passed yet.

mod revise;
mod state;
mod view;
mod work;

use include_dir::include_dir;
use json_patch::Patch;
use serde_json::Value;

use super::checks::rubric::JUDGE_PROMPT;
use super::{LoopKind, Preset, kind, needed, score};
use crate::engine::{Context, Done, Halt};
use crate::run::{Labels, Outcome, Round};
use crate::store::RoundRecord;
use crate::text::format::plural;
use state::{Item, State};

pub static PRESET: Preset = Preset {
    settings: include_str!("defaults.toml"),
    files: include_dir!("$CARGO_MANIFEST_DIR/src/loops/batch/prompts"),
    prompts: &[
        (
            "item",
            &[
                "instructions",
                "item",
                "context",
                "fields",
                "output",
                "failures",
            ],
        ),
        ("revise", &["instructions", "causes"]),
        JUDGE_PROMPT,
    ],
    common: &["goal"],
};

pub struct BatchLoop;

impl LoopKind for BatchLoop {
    type State = State;
    const REVISION: u32 = 2;
    const STEPS: &[&str] = &["load", "revise", "work", "gaps"];

    fn labels() -> Labels {
        Labels {
            queries: "Instructions",
            docs: "Items",
            report: "Result",
            result_file: "report.md",
            is_diff: false,
            is_research: false,
            advice: Some(
                "Open the items that fail. If their outputs are right, loosen the rule; if not, \
                 put an example in batch.instructions, or name a stronger model.",
            ),
        }
    }

    async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
        match cx.stem() {
            "load" => load(state, cx).await,
            "revise" => revise::step(state, cx).await,
            "gaps" => Ok(gaps(state, cx.round)),
            other => Err(kind::no_such_step("batch", other)),
        }
    }

    async fn changes(state: &Value, cx: &Context<'_>) -> Result<(Patch, Done), Halt> {
        match cx.stem() {
            "work" => work::step(state, cx).await,
            _ => kind::changes_by(state, async |state| Self::step(state, cx).await).await,
        }
    }

    fn outcome(state: &State) -> Outcome {
        score::outcome(Some(&state.evaluation()), state.gaps.open.len())
    }

    fn results(state: State) -> Vec<(&'static str, String)> {
        if state.items.is_empty() {
            return Vec::new();
        }
        let report = (Self::labels().result_file, view::report(&state));
        vec![report, ("results.jsonl", view::json_lines(&state))]
    }

    fn view(state: State, record: &RoundRecord) -> Round {
        view::round(state, record)
    }
}

async fn load(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    if !state.items.is_empty() {
        let left = state.items.len() - state.passed();
        return Ok(Done::skipped(format!("{} left", plural(left, "item"))));
    }
    for fields in needed(cx.lane().items(&cx.settings.batch.items).await?)? {
        state.items.push(Item {
            fields,
            ..Item::default()
        });
    }
    Ok(Done::ok(plural(state.items.len(), "item")))
}

fn gaps(state: &mut State, round: u32) -> Done {
    let causes = state::causes(&state.items);
    let found = causes.into_iter().filter_map(|(cause, failed)| {
        let (number, _, text) = failed.first()?;
        let items = plural(failed.len(), "item");
        let problem = format!("{items}, such as item {number}: {text}");
        Some((cause, cause, problem))
    });
    state.gaps.renew(round, found);
    Done::ok(format!("{} of {} pass", state.passed(), state.items.len()))
}
