//! `judge`: holds the answer to the rules and, where there is one, to the rubric.

use serde_json::json;

use super::state::State;
use crate::engine::{Context, Done, Halt};
use crate::loops::checks::{self, Output};
use crate::run::{Dimension, Evaluation};
use crate::text::format::plural;

const ANSWER: &str = "answer";

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let attempt = &mut state.attempt;
    let Some(answer) = &attempt.answer else {
        let turns = plural(attempt.turns.len(), "turn");
        let why = (attempt.obstacle.clone()).unwrap_or(format!(
            "there is none after {turns}, the most that agent.max_turns allows"
        ));
        state.gaps.renew(
            cx.round,
            [(ANSWER.to_owned(), ANSWER.to_owned(), why.clone())],
        );
        attempt.evaluation = Some(Evaluation {
            not_judged: Some(format!("no answer: {why}")),
            ..Evaluation::default()
        });
        return Ok(Done::skipped("no answer"));
    };
    let output = Output {
        goal: &cx.settings.goal,
        item: None,
        context: &[],
        output: &json!(answer),
    };
    let mut lane = cx.lane();
    let violations = checks::violations(&mut lane, ANSWER, &output).await?;
    let verdict = match cx.settings.rubric.is_empty() {
        true => unjudged(),
        false => checks::verdict(&mut lane, "verdict", &output).await?,
    };
    let broken = violations
        .iter()
        .map(|own| (own.rule.clone(), own.rule.clone(), own.text.clone()));
    let short = verdict
        .dimensions
        .iter()
        .filter(|own| own.score < 100.0)
        .map(|own| ("rubric".to_owned(), own.name.clone(), own.reason.clone()));
    state.gaps.renew(cx.round, broken.chain(short));
    let done = match &verdict.not_judged {
        Some(error) => Done::failed(format!("not judged: {error}")),
        None => Done::ok(format!("{} broken", plural(violations.len(), "rule"))),
    };
    attempt.evaluation = Some(Evaluation {
        violations,
        ..verdict
    });
    Ok(done)
}

fn unjudged() -> Evaluation {
    let dimension = Dimension {
        name: ANSWER.to_owned(),
        weight: Some(1.0),
        score: 100.0,
        reason: "With no rubric, only the rules take points off an answer.".to_owned(),
    };
    Evaluation {
        dimensions: vec![dimension],
        ..Evaluation::default()
    }
}
