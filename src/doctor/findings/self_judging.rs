//! One model both writes and judges.

use super::{Finding, LintContext, LintResult, Spot, calls};
use crate::run::{CallKind, Round};

pub fn lint(cx: &LintContext) -> LintResult {
    let models = cx.run.models.as_ref().ok_or("calls")?;
    let mut judged = cx.rounds.clone();
    judged.retain(|round| round.score().is_some() || round.gaps.is_some());
    judged.retain(|round| model_calls(round).count() > 1);
    let last_call = judged.last().and_then(|round| model_calls(round).last());
    let ([model], Some(spot)) = (&models[..], last_call) else {
        return Ok(Vec::new());
    };
    let evidence = format!("{model} both writes and judges: every model call goes to it");
    let advice = cx.advice(
        "A model favours its own writing. Name another in models.judge, or with --judge-model.",
        "A model favours its own writing. If one of these calls is the judge's, give it to \
         another model.",
    );
    let rounds = judged.iter().map(|round| round.number);
    // It is a risk. Where it does harm, that shows as inflation.
    Ok(vec![
        Finding::warning(rounds, evidence, advice)
            .at(spot)
            .note_if(true),
    ])
}

fn model_calls(round: &Round) -> impl Iterator<Item = Spot> {
    calls(round).filter_map(|(spot, call)| (call.kind == CallKind::Model).then_some(spot))
}
