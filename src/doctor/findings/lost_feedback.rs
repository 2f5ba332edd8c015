//! The judge's feedback never reaches the writer.

use super::{Finding, LintContext, LintResult, quote};
use crate::text::format::rounds;

pub fn lint(cx: &LintContext) -> LintResult {
    if cx.prompts.is_empty() {
        return Err("calls");
    }
    let deaf = Vec::from_iter(
        cx.prompts
            .iter()
            .filter(|prompt| prompt.has_feedback == Some(false)),
    );
    let Some(last) = deaf.last().filter(|_| cx.run.provenance.is_external()) else {
        return Ok(Vec::new());
    };
    let numbers = Vec::from_iter(deaf.iter().map(|prompt| prompt.round));
    let before = cx.run.round_beside(last.round, -1);
    let gap = before.and_then(|round| round.gaps.as_ref()?.first());
    let example = gap.map(|gap| format!(", such as {}", quote(&gap.problem)));
    let evidence = format!(
        "No prompt of {} has the feedback of the round before{}",
        rounds(&numbers),
        example.unwrap_or_default()
    );
    let advice = "Put the gaps of the last verdict in the writer's prompt.";
    let is_rare = cx
        .prompts
        .iter()
        .filter(|prompt| prompt.has_feedback == Some(true))
        .count()
        > deaf.len();
    Ok(vec![
        Finding::warning(numbers, evidence, advice)
            .at(last.spot.clone())
            .note_if(cx.is_accepted || is_rare),
    ])
}
