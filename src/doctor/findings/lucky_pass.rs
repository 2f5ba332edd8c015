//! The run ends on an empty gap list at a low score, or on one good round.

use super::{Finding, LintContext, LintResult, Spot};
use crate::run::{Direction, FieldRole, Round, Scale, Status, StopReason};
use crate::text::format::plural;

/// Share of the scale below which a score is low, where no threshold is known.
const LOW: f64 = 0.7;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Score)?;
    let finding = match cx.scored.last().copied() {
        Some((last, share)) if cx.has_ended() && cx.run.round_beside(last.number, 1).is_none() => {
            ran_out_of_gaps(cx, last, share).or_else(|| one_good_round(cx, last))
        }
        _ => None,
    };
    Ok(Vec::from_iter(finding.map(|found| found.at(Spot::Score))))
}

fn ran_out_of_gaps(cx: &LintContext, last: &Round, share: f64) -> Option<Finding> {
    let (run, outcome) = (cx.run, last.outcome());
    let has_no_gaps = match run.status {
        Status::Finished { reason, .. } => reason == StopReason::NoGaps,
        _ => last.gaps.as_ref().is_some_and(Vec::is_empty),
    };
    let is_low = match cx.threshold {
        Some(threshold) => !outcome.passes(threshold, run.direction) && !outcome.blocked,
        None => {
            share < LOW
                && !cx.is_accepted
                && !cx.reverts()
                && (run.scale.and_then(Scale::limit)).is_some_and(|most| most > 1.0 || share > 0.0)
        }
    };
    let below = match cx.threshold {
        Some(threshold) => format!(
            "{} the threshold of {threshold}",
            match run.direction {
                Direction::Higher => "below",
                Direction::Lower => "above",
            }
        ),
        None => format!("out of {}", run.scale().most()),
    };
    let score = cx.score_label(last);
    let evidence = format!("The run ended on an empty gap list at {score}, {below}");
    let advice = cx.advice(
        "The judge marks down what it does not name. Have prompts.judge give a gap for every low \
         dimension, or raise stop.min_rounds.",
        "Stop on the score as well as on the gaps, and treat an empty list under a low score as a \
         failed evaluation.",
    );
    (has_no_gaps && is_low).then(|| Finding::warning([last.number], evidence, advice))
}

fn one_good_round(cx: &LintContext, last: &Round) -> Option<Finding> {
    let threshold = cx.threshold?;
    let passes = |round: &Round| round.outcome().passes(threshold, cx.run.direction);
    let is_first_pass = passes(last) && !cx.run.round_before(last).is_some_and(passes);
    let (rounds, score) = (plural(cx.scored.len(), "round"), cx.score_label(last));
    let evidence = format!("It was accepted on one good round of {rounds}, at {score}");
    let advice = cx.advice(
        "Set stop.streak and stop.min_rounds to 2, unless Tune shows the judge's noise to be small.",
        "Ask for two passes in a row, unless Tune shows the judge's noise to be small.",
    );
    (is_first_pass && cx.run.status.is_accepted() != Some(false))
        .then(|| Finding::warning([last.number], evidence, advice).note_if(true))
}
