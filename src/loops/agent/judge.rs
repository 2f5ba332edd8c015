//! `judge`: holds the answer to the rules and, where there is one, to the rubric.

use serde_json::json;

use super::state::State;
use crate::engine::{Context, Done, Halt};
use crate::loops::checks::{Submission, rubric, rules};
use crate::loops::score;
use crate::text::format::plural;

const ANSWER: &str = "answer";
const NO_RUBRIC: &str = "With no rubric, only the rules take points off an answer.";

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let attempt = &mut state.attempt;
    let Some(answer) = &attempt.answer else {
        let turns = plural(attempt.turns.len(), "turn");
        let why = format!("there is none after {turns}, the most that agent.max_turns allows");
        let why = attempt.obstacle.clone().unwrap_or(why);
        attempt.evaluation = Some(rubric::evaluation(Err(format!("no answer: {why}"))));
        state.gaps.renew(cx.round, [(ANSWER, ANSWER, why)]);
        return Ok(Done::skipped("no answer"));
    };
    let submission = Submission {
        goal: &cx.settings.goal,
        item: None,
        context: &[],
        output: &json!(answer),
    };
    let mut lane = cx.lane();
    let violations = rules::violations(&mut lane, ANSWER, &submission).await?;
    let mut evaluation = match cx.settings.rubric.is_empty() {
        true => score::single(ANSWER, 100.0, NO_RUBRIC.to_owned()),
        false => rubric::judge(&mut lane, "verdict", &submission).await?,
    };
    let broken = violations
        .iter()
        .map(|broken| (&*broken.rule, &*broken.rule, broken.text.clone()));
    let short = evaluation
        .dimensions
        .iter()
        .filter(|dimension| dimension.score < 100.0)
        .map(|dimension| ("rubric", &*dimension.name, dimension.reason.clone()));
    state.gaps.renew(cx.round, broken.chain(short));
    let done = match &evaluation.not_judged {
        Some(error) => Done::failed(format!("not judged: {error}")),
        None => Done::ok(format!("{} broken", plural(violations.len(), "rule"))),
    };
    evaluation.violations = violations;
    attempt.evaluation = Some(evaluation);
    Ok(done)
}
