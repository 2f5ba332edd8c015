//! The loop hands over a result that is clearly worse than an earlier one.

use super::{Finding, LintContext, LintResult, Spot};
use crate::doctor::context::stated;
use crate::run::FieldRole;

/// Least fall, as a share of the scale, that is clear.
const FALL: f64 = 0.08;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Score)?;
    let best = cx
        .scored
        .iter()
        .find(|(round, _)| Some(round.number) == cx.run.best_round);
    let Some((&(best, high), &(last, end))) = best.zip(cx.scored.last()) else {
        return Ok(Vec::new());
    };
    // A built-in loop hands over its best round, and so does one that keeps track of it.
    let hands_over_best = cx.run.provenance.is_built_in()
        || cx.reverts()
        || stated(cx.run, "bestscore bestmetric") == best.score();
    if hands_over_best || !cx.has_ended() || high - end < cx.margin(FALL) {
        return Ok(Vec::new());
    }
    let evidence = format!(
        "Round {} scored {}, down from {} in round {}",
        last.number,
        cx.score_label(last),
        cx.score_label(best),
        best.number
    );
    let advice = "Keep the best draft so far, revise from that one, and return it at the end.";
    Ok(vec![
        Finding::warning([best.number, last.number], evidence, advice).at(Spot::Score),
    ])
}
