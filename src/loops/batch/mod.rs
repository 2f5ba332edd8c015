//! The batch loop: many items, one standard. A round works on those that have not passed yet.

mod revise;
mod state;
mod view;
mod work;

use anyhow::{Result, anyhow};
use futures::future::LocalBoxFuture;
use include_dir::include_dir;
use serde_json::Value;

use super::checks::JUDGE_PROMPT;
use super::{Preset, needed, outcome, typed};
use crate::engine::{Context, Done, Halt, Loop};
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

impl Loop for BatchLoop {
    fn revision(&self) -> u32 {
        2
    }

    fn steps(&self) -> &'static [&'static str] {
        &["load", "revise", "work", "gaps"]
    }

    fn labels(&self) -> Labels {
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
                "load" => load(&mut state, cx).await?,
                "revise" => revise::step(&mut state, cx).await?,
                "work" => work::step(&mut state, cx).await?,
                "gaps" => gaps(&mut state, cx.round),
                other => return Err(anyhow!("the batch loop has no step `{other}`").into()),
            };
            Ok((serde_json::to_value(state)?, done))
        })
    }

    fn outcome(&self, state: &Value) -> Result<Outcome> {
        let state: State = typed(state)?;
        Ok(outcome(Some(&state.evaluation()), state.gaps.open.len()))
    }

    fn results(&self, state: &Value) -> Vec<(&'static str, String)> {
        let loaded = typed(state)
            .ok()
            .filter(|state: &State| !state.items.is_empty());
        let files = loaded.map(|state| {
            [
                (self.labels().result_file, view::report(&state)),
                ("results.jsonl", view::lines(&state)),
            ]
        });
        files.into_iter().flatten().collect()
    }

    fn view(&self, round: &RoundRecord) -> Result<Round> {
        Ok(view::round(typed(&round.state)?, round))
    }
}

async fn load(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    if !state.items.is_empty() {
        let left = state.items.iter().filter(|item| !item.has_passed()).count();
        return Ok(Done::skipped(format!("{} left", plural(left, "item"))));
    }
    let items = needed(cx.lane().items(&cx.settings.batch.items).await?)?;
    state.items = items
        .into_iter()
        .map(|fields| Item {
            fields,
            ..Item::default()
        })
        .collect();
    Ok(Done::ok(plural(state.items.len(), "item")))
}

fn gaps(state: &mut State, round: u32) -> Done {
    let causes = state.causes().into_iter().map(|(cause, cases)| {
        let example = cases
            .first()
            .map(|(number, _, text)| format!(", such as item {number}: {text}"));
        (
            cause.to_owned(),
            cause.to_owned(),
            plural(cases.len(), "item") + &example.unwrap_or_default(),
        )
    });
    let causes = Vec::from_iter(causes);
    state.gaps.renew(round, causes);
    Done::ok(format!("{} of {} pass", state.passed(), state.items.len()))
}
