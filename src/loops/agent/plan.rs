//! `plan`: under plan-execute, the steps that are left, at first and whenever one has failed.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::reason::next_turn;
use super::state::{Attempt, PlanStep, State};
use super::tools::{self, Offer};
use crate::config::{Settings, Strategy};
use crate::engine::{Context, Done, Halt};
use crate::loops::task::{self, Reply, Task, object_schema};
use crate::loops::{answer, template};

const MOST_STEPS: usize = 8;
const FAILED: &str = "FAILED";

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let (settings, failure) = (cx.settings, state.attempt.failure.take());
    if settings.agent.strategy == Strategy::React {
        state.attempt.plan.clear();
        return Ok(Done::skipped("react needs no plan").then("reason"));
    }
    let attempt = &mut state.attempt;
    attempt.plan.truncate(attempt.steps_done());
    let planning = Planning {
        goal: &settings.goal,
        lessons: &state.lessons,
        feedback: &state.feedback,
        plan: &attempt.plan,
        tools: tools::offered(settings),
        failure,
        count: MOST_STEPS,
    };
    match task::ask(cx.lane(), "plan", planning).await? {
        Ok(steps) => {
            let note = steps.join("; ");
            attempt.plan.extend(
                steps
                    .into_iter()
                    .map(|text| PlanStep { text, result: None }),
            );
            cue(attempt, settings)?;
            Ok(Done::ok(note).then(next_turn(state, settings)?))
        }
        Err(error) => {
            attempt.obstacle = Some(format!("there is no plan, as {error}"));
            Ok(Done::failed(error).then("judge"))
        }
    }
}

/// Takes a reply that calls no tool: the answer, or the end of a step of the plan.
pub fn hear(state: &mut State, settings: &Settings, text: String) -> Result<Done> {
    let attempt = &mut state.attempt;
    let done = attempt.steps_done();
    if text.starts_with(FAILED) && done < attempt.plan.len() {
        fail(attempt, &text);
        return Ok(Done::failed(text).then(next_turn(state, settings)?));
    }
    if let Some(step) = attempt.plan.get_mut(done) {
        step.result = Some(text.clone());
    }
    if done + 1 >= attempt.plan.len() {
        attempt.answer = Some(text);
        return Ok(Done::ok("answered").then("judge"));
    }
    cue(attempt, settings)?;
    let note = format!("step {} of {} is done", done + 1, attempt.plan.len());
    Ok(Done::ok(note).then(next_turn(state, settings)?))
}

/// Voids the rest of the plan, if there is one.
pub fn fail(attempt: &mut Attempt, cause: &str) {
    let step = attempt.plan.get(attempt.steps_done());
    attempt.failure = step.map(|step| format!("{}: {cause}", step.text));
}

fn cue(attempt: &mut Attempt, settings: &Settings) -> Result<()> {
    let at = attempt.steps_done();
    let values = json!({
        "goal": settings.goal,
        "number": at + 1,
        "step": attempt.plan.get(at).map(|step| &step.text),
        "is_last": at + 1 == attempt.plan.len(),
    });
    attempt.cue = Some(template::prompt(settings, "execute", &values)?);
    Ok(())
}

#[derive(Serialize)]
struct Planning<'a> {
    goal: &'a str,
    lessons: &'a [String],
    feedback: &'a [String],
    plan: &'a [PlanStep],
    tools: Vec<Offer<'a>>,
    failure: Option<String>,
    count: usize,
}

impl Task for Planning<'_> {
    type Output = Vec<String>;
    const NAME: &'static str = "plan";

    fn schema(&self) -> Option<Value> {
        let steps =
            json!({ "type": "array", "items": { "type": "string" }, "maxItems": self.count });
        Some(object_schema(json!({ "steps": steps })))
    }

    fn parse(&self, reply: &Reply) -> Result<Vec<String>, String> {
        let steps = reply.json["steps"]
            .as_array()
            .into_iter()
            .flatten()
            .map(answer::words);
        let steps = steps
            .collect::<Option<Vec<_>>>()
            .filter(|own| (1..=self.count).contains(&own.len()));
        steps.ok_or_else(|| format!("`steps` must be a list of 1 to {} texts", self.count))
    }
}
