//! `revise`: between rounds, the model rewrites the instructions from the failures.

use serde::Serialize;
use serde_json::{Value, json};

use super::state::{Case, State};
use super::work::MISHAPS;
use crate::engine::{Context, Done, Halt};
use crate::loops::answer;
use crate::loops::task::{self, Reply, Task, object_schema};
use crate::text::format::{as_text, plural};
use crate::text::{one_line, truncate};

const EXAMPLES: usize = 3;
const EXAMPLE_CELLS: usize = 400;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let given = &cx.settings.batch.instructions;
    if state.given.as_ref() != Some(given) {
        (state.instructions, state.given) = (given.trim().to_owned(), Some(given.clone()));
        return Ok(Done::skipped("the instructions are as given"));
    }
    let short = |text: &str| truncate(&one_line(text), EXAMPLE_CELLS).into_owned();
    let example = |(_, item, problem): &Case| Example {
        output: short(&as_text(&item.output)),
        problem: short(problem),
    };
    let causes = state
        .causes()
        .into_iter()
        .filter(|(name, _)| !MISHAPS.contains(name));
    let causes = Vec::from_iter(causes.map(|(name, cases)| Cause {
        name,
        count: cases.len(),
        examples: cases.iter().take(EXAMPLES).map(example).collect(),
    }));
    if causes.is_empty() {
        return Ok(Done::skipped("no output has failed"));
    }
    let note = format!("for {}", plural(causes.len(), "cause"));
    let revising = Revising {
        goal: &cx.settings.goal,
        instructions: &state.instructions,
        causes,
    };
    Ok(
        match task::ask(cx.lane(), "instructions", revising).await? {
            Ok(instructions) => {
                state.instructions = instructions;
                Done::ok(note)
            }
            Err(error) => Done::failed(format!("the instructions stay as they were: {error}")),
        },
    )
}

#[derive(Serialize)]
struct Revising<'a> {
    goal: &'a str,
    instructions: &'a str,
    causes: Vec<Cause<'a>>,
}

#[derive(Serialize)]
struct Cause<'a> {
    name: &'a str,
    count: usize,
    examples: Vec<Example>,
}

#[derive(Serialize)]
struct Example {
    output: String,
    problem: String,
}

impl Task for Revising<'_> {
    type Output = String;
    const NAME: &'static str = "revise";

    fn schema(&self) -> Option<Value> {
        Some(object_schema(
            json!({ "instructions": { "type": "string" } }),
        ))
    }

    fn parse(&self, reply: &Reply) -> Result<String, String> {
        let given = &reply.json["instructions"];
        answer::words(given)
            .map(|_| as_text(given).trim().to_owned())
            .ok_or("it has no `instructions`".to_owned())
    }
}
