//! `plan`: under plan-execute, the steps that are left, at first and whenever one has failed.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::reason::next_step;
use super::state::{AgentAttempt, PlanStep, State};
use super::tools::{self, ToolOffer};
use crate::config::{Settings, Strategy};
use crate::engine::{Context, Done, Halt};
use crate::loops::task::{self, Reply, Task};
use crate::loops::{answer, schema, template};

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
    let task = PlanTask {
        goal: &settings.goal,
        lessons: &state.lessons,
        feedback: &state.feedback,
        plan: &attempt.plan,
        tools: tools::offered(settings),
        failure,
        count: MOST_STEPS,
    };
    match task::ask(cx.lane(), "plan", task).await? {
        Ok(steps) => {
            let note = steps.join("; ");
            let pending = |text| PlanStep { text, result: None };
            attempt.plan.extend(steps.into_iter().map(pending));
            announce_step(attempt, settings)?;
            Ok(Done::ok(note).then(next_step(state, settings)?))
        }
        Err(error) => {
            attempt.obstacle = Some(format!("there is no plan, as {error}"));
            Ok(Done::failed(error).then("judge"))
        }
    }
}

/// Takes a reply that calls no tool: the answer, or the end of a step of the plan.
pub fn take_answer(state: &mut State, settings: &Settings, text: String) -> Result<Done> {
    let attempt = &mut state.attempt;
    let done = attempt.steps_done();
    if text.starts_with(FAILED) && done < attempt.plan.len() {
        fail(attempt, &text);
        return Ok(Done::failed(text).then(next_step(state, settings)?));
    }
    if let Some(step) = attempt.plan.get_mut(done) {
        step.result = Some(text.clone());
    }
    if done + 1 >= attempt.plan.len() {
        attempt.answer = Some(text);
        return Ok(Done::ok("answered").then("judge"));
    }
    announce_step(attempt, settings)?;
    let note = format!("step {} of {} is done", done + 1, attempt.plan.len());
    Ok(Done::ok(note).then(next_step(state, settings)?))
}

/// Voids the rest of the plan, if there is one.
pub fn fail(attempt: &mut AgentAttempt, cause: &str) {
    let step = attempt.plan.get(attempt.steps_done());
    attempt.failure = step.map(|step| format!("{}: {cause}", step.text));
}

/// Tells the next turn which step of the plan it is to take.
fn announce_step(attempt: &mut AgentAttempt, settings: &Settings) -> Result<()> {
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
struct PlanTask<'a> {
    goal: &'a str,
    lessons: &'a [String],
    feedback: &'a [String],
    plan: &'a [PlanStep],
    tools: Vec<ToolOffer<'a>>,
    failure: Option<String>,
    count: usize,
}

impl Task for PlanTask<'_> {
    type Output = Vec<String>;
    const NAME: &'static str = "plan";

    fn schema(&self) -> Option<Value> {
        let steps = schema::list(schema::text(), self.count);
        Some(schema::object(json!({ "steps": steps })))
    }

    fn parse(&self, reply: &Reply) -> Result<Vec<String>, String> {
        let steps = reply.list("steps").into_iter().flatten();
        let steps: Option<Vec<_>> = steps.map(answer::words).collect();
        let steps = steps.filter(|steps| (1..=self.count).contains(&steps.len()));
        steps.ok_or_else(|| format!("`steps` must be a list of 1 to {} texts", self.count))
    }
}
