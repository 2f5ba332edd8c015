//! A fork whose reports were judged again: its parent's rounds, under the new verdicts.

use std::sync::Arc;

use serde_json::json;

use super::external::status;
use crate::run::{Call, FieldRole, Provenance, Round, Run, Scale, Step, StepStatus, best_judged};
use crate::store::{Judging, Verdict};

/// Only the rounds that were judged are kept, so that old and new scores are never mixed.
pub fn run(mut run: Run, judging: &Judging, is_running: bool) -> Run {
    let view = |(verdict, calls): &(Verdict, Vec<_>)| Arc::new(round(&run, verdict, calls));
    let mut rounds: Vec<_> = judging.verdicts.iter().map(view).collect();
    // The calls of a verdict that never came were paid for all the same.
    if !judging.calls.is_empty() {
        let number = rounds.last().map_or(1, |last| last.number + 1);
        rounds.push(Arc::new(judged_by(
            &judging.calls,
            number,
            None,
            Round::default(),
        )));
    }
    for role in [FieldRole::Score, FieldRole::Dimensions, FieldRole::Tokens] {
        run.stand_in(role, "the new verdicts");
    }
    let scale = judging.verdicts.first().map(|(verdict, _)| verdict.scale);
    if scale.is_some() && scale != run.scale.map(Scale::most) {
        run.scale = scale.map(Scale::OutOf);
    }
    Run {
        provenance: Provenance::JudgedAgain,
        status: status(judging.ending.as_ref(), is_running),
        best_round: best_judged(&rounds, run.policy, run.direction),
        setup: vec![("judge".to_owned(), judging.judge.clone())],
        step_names: Vec::new(),
        earlier: Vec::new(),
        threads: Arc::default(),
        rounds,
        ..run
    }
}

fn round(parent: &Run, verdict: &Verdict, calls: &[Arc<Call>]) -> Round {
    let round = Round {
        evaluation: Some(verdict.evaluation.clone()),
        is_finished: true,
        ..parent.round(verdict.round).cloned().unwrap_or_default()
    };
    let number = verdict.sample.unwrap_or(verdict.round);
    judged_by(calls, number, Some(StepStatus::Done), round)
}

/// `round` with the judging as its only step.
fn judged_by(calls: &[Arc<Call>], number: u32, status: Option<StepStatus>, round: Round) -> Round {
    let shown = || json!({ "report": round.report, "evaluation": round.evaluation }).into();
    let step = Step {
        name: "judge".to_owned(),
        status,
        calls: calls.to_vec(),
        state: Some(round.state().cloned().unwrap_or_else(shown)),
        ..Step::default()
    };
    Round {
        number,
        usage: Some(step.usage()),
        steps: vec![step],
        step_names: Vec::new(),
        decision: None,
        ..round
    }
}
