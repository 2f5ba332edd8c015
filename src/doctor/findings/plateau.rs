//! The score has stopped rising, short of acceptance.

use super::{Finding, LintContext, LintResult, Spot};
use crate::run::{FieldRole, Round};
use crate::text::format::rounds;

/// Widest band, as a share of the scale, within which scores are flat.
const FLAT: f64 = 0.03;
const FLAT_ROUNDS: usize = 3;
/// Rounds without a new best that are a plateau, however the score moves among them.
const IDLE_ROUNDS: usize = 5;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Score)?;
    if cx.is_accepted || cx.kept().last().is_some_and(|last| cx.passes(last)) {
        return Ok(Vec::new());
    }
    let Some((stretch, what)) = flat(cx)
        .zip(Some("is flat"))
        .or(idle(cx).zip(Some("gains nothing")))
    else {
        return Ok(Vec::new());
    };
    let numbers = Vec::from_iter(stretch.iter().map(|(round, _)| round.number));
    let short = cx
        .threshold
        .map(|threshold| format!(", and {threshold} is needed"));
    let evidence = format!(
        "The score {what} in {}: {}{}",
        rounds(&numbers),
        cx.course(stretch),
        short.unwrap_or_default()
    );
    let advice = cx.report_advice(
        "Add a source, or name a stronger models.worker. More rounds of the same will not help.",
        "Give the loop something new to work from, or stop sooner. More rounds of the same will not help.",
    );
    Ok(vec![
        Finding::warning(numbers, evidence, advice).at(Spot::Score),
    ])
}

fn flat<'a>(cx: &'a LintContext) -> Option<&'a [(&'a Round, f64)]> {
    let (mut low, mut high) = (f64::MAX, f64::MIN);
    let fits = |(_, share): &&(&Round, f64)| {
        (low, high) = (low.min(*share), high.max(*share));
        high - low <= cx.margin(FLAT) + 2e-9
    };
    let length = cx.scored.iter().rev().take_while(fits).count();
    let stretch = &cx.scored[cx.scored.len() - length..];
    // A measurement that gains a little each time is doing what it should.
    let creeps = stretch.is_sorted_by(|a, b| a.1 < b.1)
        || (cx.reverts()
            && stretch
                .iter()
                .rev()
                .take(FLAT_ROUNDS)
                .any(|(it, _)| cx.run.best_round == Some(it.number)));
    let is_rating = cx.run.scale().limit().is_some() && !cx.reverts();
    (length >= FLAT_ROUNDS && (!creeps || (is_rating && length > FLAT_ROUNDS))).then_some(stretch)
}

fn idle<'a>(cx: &'a LintContext) -> Option<&'a [(&'a Round, f64)]> {
    let best = cx
        .scored
        .iter()
        .position(|(round, _)| Some(round.number) == cx.run.best_round)?;
    let idle = cx.scored.len() - best - 1;
    (idle >= IDLE_ROUNDS.max(cx.scored.len() / 5)).then(|| &cx.scored[best..])
}
