//! `trim`: takes the oldest turns out of the prompt. The goal and the last turns stay whole.

use serde::Serialize;

use super::state::{ActionStatus, State, Turn};
use crate::config::Trimming;
use crate::engine::{Context, Done, Halt};
use crate::loops::task::{self, Reply, Task};
use crate::loops::view::short_line;

const RESULT_CELLS: usize = 400;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let (attempt, agent) = (&mut state.attempt, &cx.settings.agent);
    let held = attempt.kept().len();
    let keep = match std::mem::take(&mut attempt.is_overfull) {
        true => agent.keep_turns.min(held.saturating_sub(1)),
        false => agent.keep_turns,
    };
    let going = &attempt.kept()[..held.saturating_sub(keep)];
    let (first, last) = (attempt.dropped + 1, attempt.dropped + going.len());
    let turns = match going.len() {
        0 => return Ok(Done::skipped("nothing to drop")),
        1 => format!("turn {first}"),
        _ => format!("turns {first} to {last}"),
    };
    let with_results = attempt.earlier.clone() + &key_results(going);
    let (earlier, lost) = match agent.context {
        Trimming::Window => (attempt.earlier.clone(), "all"),
        Trimming::Results => (with_results, "all but the key results"),
        Trimming::Summary => {
            let task = SummariseTask {
                goal: &cx.settings.goal,
                earlier: &attempt.earlier,
                turns: going.iter().map(Turn::transcript).collect(),
            };
            match task::ask(cx.lane(), "summary", task).await? {
                Ok(summary) => (summary + "\n", "all but a summary"),
                Err(error) => {
                    cx.warn(format!("there is no summary of {turns}: {error}"));
                    (with_results, "all but the key results")
                }
            }
        }
    };
    (attempt.earlier, attempt.dropped) = (earlier, last);
    Ok(Done::ok(format!("dropped {lost} of {turns}")))
}

fn key_results(turns: &[Turn]) -> String {
    let actions = turns.iter().flat_map(|turn| &turn.actions);
    let lines = actions.filter_map(|action| {
        let result = action.result.as_ref()?;
        let title = short_line(&action.title(), RESULT_CELLS);
        let text = short_line(&result.text, RESULT_CELLS);
        (result.is == ActionStatus::Done).then(|| format!("- {title}: {text}\n"))
    });
    lines.collect()
}

#[derive(Serialize)]
struct SummariseTask<'a> {
    goal: &'a str,
    earlier: &'a str,
    turns: Vec<String>,
}

impl Task for SummariseTask<'_> {
    type Output = String;
    const NAME: &'static str = "summarise";

    fn parse(&self, reply: &Reply) -> Result<String, String> {
        reply.whole_text()
    }
}
