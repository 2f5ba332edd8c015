//! What a source does that has both states and calls, as a recording and a trace do.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::infer::json_within;
use crate::run::{
    Call, CallKind, FieldRole, Round, Run, Standing, Status, Step, StepKind, StepStatus,
};

/// Whether one reading has scores, or else gaps, that the other lacks.
pub fn tells_more(reading: &[Run], other: &[Run]) -> bool {
    let tells = |runs: &[Run]| {
        let rounds = || runs.iter().flat_map(|run| &run.rounds);
        let has_scores = rounds().any(|round| round.score().is_some());
        (
            has_scores,
            has_scores || rounds().any(|round| round.gaps.is_some()),
        )
    };
    tells(reading) > tells(other)
}

/// The replies to `calls`, as fields that can be mapped beside those of the state.
pub fn replies(calls: &[Arc<Call>]) -> Value {
    let answers = calls
        .iter()
        .map(|call| call.exchange().answer())
        .filter(|text| !text.is_empty());
    let replies = answers
        .map(|text| json_within(text).unwrap_or(text.into()))
        .collect_vec();
    let verdict = replies
        .iter()
        .rfind(|reply| reply.is_object())
        .or(replies.last());
    verdict.map_or(
        Value::Null,
        |reply| json!({ "reply": reply, "replies": replies }),
    )
}

/// Calls that no state has followed are the next round's, or the last one's if the program went on
/// to end well.
pub fn add_unsaved(run: &mut Run, calls: Vec<Arc<Call>>) {
    let last = run.rounds.last();
    let state = last.and_then(|round| round.state()).or(run.start.as_ref());
    let has_ended_well = run.status == Status::External(Standing::Ended);
    let step = Step {
        name: Step::UNSAVED.to_owned(),
        kind: StepKind::Unsaved,
        status: has_ended_well.then_some(StepStatus::Done),
        note: "no state was saved after these".to_owned(),
        state: Some(state.cloned().unwrap_or_default()),
        calls,
        ..Step::default()
    };
    if last.is_none_or(|last| last.is_finished && !has_ended_well) {
        run.rounds.push(Arc::new(Round {
            number: last.map_or(1, |round| round.number + 1),
            docs: last.map(|round| round.docs.clone()).unwrap_or_default(),
            is_finished: has_ended_well,
            ..Round::default()
        }));
    }
    if let Some(last) = run.rounds.last_mut() {
        Arc::make_mut(last).steps.push(step);
    }
}

/// Gives each call its place, and each step the failures of its calls.
pub fn place_calls(run: &mut Run) {
    for round in run.rounds.iter_mut().map(Arc::make_mut) {
        for step in &mut round.steps {
            for call in step.calls.iter_mut().map(Arc::make_mut) {
                (call.place.round, call.place.step) = (round.number, step.name.clone());
                if let Some(failure) = &call.failure {
                    step.warnings.push(format!("{}: {failure}", call.label));
                }
            }
        }
    }
}

/// Gives each round the tokens of its calls. `source` says what those are.
pub fn count_tokens(run: &mut Run, source: &'static str) {
    for round in run.rounds.iter_mut().filter(|round| round.has_calls()) {
        Arc::make_mut(round).usage = Some(round.steps.iter().map(Step::usage).sum());
    }
    if run.calls().next().is_some() {
        run.stand_in(FieldRole::Tokens, source);
    }
}

/// The models that `calls` went to; absent where none is named.
pub fn models<'a>(calls: impl IntoIterator<Item = &'a Arc<Call>>) -> Option<Vec<String>> {
    let to_models = calls
        .into_iter()
        .filter(|call| call.kind == CallKind::Model);
    let models = to_models.filter_map(|call| call.exchange().model.clone());
    Some(models.unique().collect_vec()).filter(|models| !models.is_empty())
}
