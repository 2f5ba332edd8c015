//! The loop goes on after its best round.

use super::{Finding, LintContext, LintResult};
use crate::run::{FieldRole, Round, Usage};
use crate::text::format::rounds;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Score)?;
    let Some(best) = cx.run.best_round.and_then(|number| cx.run.round(number)) else {
        return Ok(Vec::new());
    };
    // Some harnesses go on saving a run that they no longer work on.
    let did_work = |round: &Round| {
        round.usage.is_some_and(|usage| usage.tokens() > 0)
            || !round.queries.is_empty()
            || round.report != best.report
            || round.score() != best.score()
    };
    let mut later = cx.rounds.clone();
    later.retain(|round| round.number > best.number && did_work(round));
    // A streak asks for rounds after the first that passes.
    let streak = cx.run.policy.map_or(0, |policy| policy.streak);
    if later.is_empty() || (cx.is_accepted && later.len() < streak) {
        return Ok(Vec::new());
    }
    let wasted: Option<Usage> = later.iter().map(|round| round.usage).sum();
    let cost = (wasted.zip(cx.run.usage())).map(|(part, all)| {
        format!(
            ", which took {} of its {} tokens",
            part.label(),
            all.label()
        )
    });
    let numbers = Vec::from_iter(later.iter().map(|round| round.number));
    let evidence = format!(
        "Round {} is the best, at {}, and the loop went on with {}{}",
        best.number,
        cx.score_label(best),
        rounds(&numbers),
        cost.unwrap_or_default()
    );
    let advice = cx.advice(
        "Set stop.patience to 1 or 2, or lower stop.threshold; Tune shows what each would have \
         saved.",
        "Stop after two rounds without a gain, and return the best draft, not the last. Tune \
         shows what that would have saved.",
    );
    // Most experiments fail, and that is their point.
    let least = if cx.reverts() {
        5.max(cx.rounds.len() / 3)
    } else {
        2
    };
    let finding = Finding::warning(numbers, evidence, advice);
    Ok(vec![finding.note_if(cx.is_accepted || later.len() < least)])
}
