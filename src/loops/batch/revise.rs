//! `revise`: between rounds, the model rewrites the instructions from the failures.

use serde::Serialize;
use serde_json::{Value, json};

use super::state::{FailedItem, State, causes};
use super::work::SERVICE_FAILURES;
use crate::engine::{Context, Done, Halt};
use crate::loops::task::{self, Reply, Task};
use crate::loops::view::short_line;
use crate::loops::{answer, schema};
use crate::text::format::{as_text, plural};

const EXAMPLES: usize = 3;
const EXAMPLE_CELLS: usize = 400;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let given = &cx.settings.batch.instructions;
    if state.given.as_ref() != Some(given) {
        (state.instructions, state.given) = (given.trim().to_owned(), Some(given.clone()));
        return Ok(Done::skipped("the instructions are as given"));
    }
    let example = |(_, item, problem): &FailedItem| Example {
        output: short_line(&as_text(&item.output), EXAMPLE_CELLS),
        problem: short_line(problem, EXAMPLE_CELLS),
    };
    let mut causes = causes(&state.items);
    causes.retain(|name, _| !SERVICE_FAILURES.contains(name));
    if causes.is_empty() {
        return Ok(Done::skipped("no output has failed"));
    }
    let note = format!("for {}", plural(causes.len(), "cause"));
    let causes = causes.into_iter().map(|(name, failed)| CommonFailure {
        name,
        count: failed.len(),
        examples: failed.iter().take(EXAMPLES).map(example).collect(),
    });
    let task = ReviseTask {
        goal: &cx.settings.goal,
        instructions: &state.instructions,
        causes: causes.collect(),
    };
    Ok(match task::ask(cx.lane(), "instructions", task).await? {
        Ok(instructions) => {
            state.instructions = instructions;
            Done::ok(note)
        }
        Err(error) => Done::failed(format!("the instructions stay as they were: {error}")),
    })
}

#[derive(Serialize)]
struct ReviseTask<'a> {
    goal: &'a str,
    instructions: &'a str,
    causes: Vec<CommonFailure<'a>>,
}

#[derive(Serialize)]
struct CommonFailure<'a> {
    name: &'a str,
    count: usize,
    examples: Vec<Example>,
}

#[derive(Serialize)]
struct Example {
    output: String,
    problem: String,
}

impl Task for ReviseTask<'_> {
    type Output = String;
    const NAME: &'static str = "revise";

    fn schema(&self) -> Option<Value> {
        Some(schema::object(json!({ "instructions": schema::text() })))
    }

    fn parse(&self, reply: &Reply) -> Result<String, String> {
        let given = &reply.json["instructions"];
        answer::words(given).ok_or("it has no `instructions`")?;
        Ok(as_text(given).trim().to_owned())
    }
}
