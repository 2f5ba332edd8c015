//! Scores that mean less than they seem to, and rounds that did not raise them.

use super::{Case, Finding, Spot};
use crate::run::{FieldRole, Round, Status, StopReason, Usage};
use crate::text::Shingles;
use crate::text::format::{plural, rounds};

/// Shares of the scale.
const RISE: f64 = 0.08;
const LOW: f64 = 0.7;
/// Of their shingles, for two reports to be the same text.
const STILL: f64 = 0.85;

pub(super) fn wasted_rounds(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.needs(FieldRole::Score)?;
    let Some(best) = case
        .run
        .best_round
        .and_then(|number| case.run.round(number))
    else {
        return Ok(Vec::new());
    };
    // Some harnesses go on saving a run that they no longer work on.
    let did_work = |round: &&Round| {
        round.usage.is_some_and(|usage| usage.tokens() > 0)
            || !round.queries.is_empty()
            || round.report != best.report
            || round.score() != best.score()
    };
    let later = Vec::from_iter(
        case.rounds
            .iter()
            .copied()
            .filter(|round| round.number > best.number)
            .filter(did_work),
    );
    // A streak asks for rounds after the first that passes.
    if later.is_empty()
        || (case.is_accepted() && later.len() < case.run.policy.map_or(0, |policy| policy.streak))
    {
        return Ok(Vec::new());
    }
    let numbers = Vec::from_iter(later.iter().map(|round| round.number));
    let spent = later
        .iter()
        .map(|round| round.usage)
        .sum::<Option<Usage>>()
        .zip(case.run.usage());
    let spent = spent.map_or("cannot tell what that cost".to_owned(), |(own, all)| {
        format!("that took {} of its {} tokens", own.label(), all.label())
    });
    let evidence = format!(
        "Round {} is the best, at {}. The loop went on with {}, and {spent}",
        best.number,
        case.score(best),
        rounds(&numbers)
    );
    let advice = case.advice(
        "Set stop.patience to 1 or 2, or lower stop.threshold; Tune shows what each would have \
 saved.",
        "Stop after two rounds without a gain, and return the best draft, not the last. Tune \
         shows what that would have saved.",
    );
    Ok(vec![Finding::new(
        later.len() > 1 && !case.is_accepted(),
        numbers,
        evidence,
        advice,
    )])
}

pub(super) fn score_inflation(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.needs(FieldRole::Score)
        .and(case.needs(FieldRole::Report))?;
    // Penalties are left out: one that is lifted is a real gain.
    let judged = |round: &Round| {
        round
            .evaluation
            .as_ref()
            .and_then(|own| own.total.or(own.judge_score()))
    };
    let reports = case.reports();
    let scored = Vec::from_iter(
        reports
            .iter()
            .filter_map(|(round, body)| Some((*round, judged(round)?, Shingles::of(body)))),
    );
    let cited = |round: &Round| std::collections::BTreeSet::from_iter(round.cited());
    let stands_still = |a: &(&Round, f64, Shingles), b: &(&Round, f64, Shingles)| {
        b.1 >= a.1 && a.2.similarity(&b.2) >= STILL && cited(b.0).is_subset(&cited(a.0))
    };
    let inflated = scored.chunk_by(stands_still).filter_map(|still| {
        let [(first, from, old), .., (last, to, new)] = still else {
            return None;
        };
        let (scale, likeness) = (case.run.scale(), old.similarity(new));
        (to - from >= RISE * scale.most() && likeness >= STILL).then(|| {
            let evidence = format!(
                "The judge went from {} to {} between rounds {} and {}, while the report stayed \
                 {:.0}% the same and cited nothing new",
                scale.label(*from),
                scale.label(*to),
                first.number,
                last.number,
                likeness * 100.0
            );
            let advice = case.advice(
                "Measure the judge's noise in Tune. Name a stronger models.judge, set its \
                 temperature to 0, and add rubric.NAME.anchors.",
                "Keep the round number and earlier scores out of the judge's prompt, anchor it \
                 with examples, and measure its noise in Tune.",
            );
            Finding::new(true, still.iter().map(|own| own.0.number), evidence, advice)
                .at(Spot::Score)
        })
    });
    Ok(inflated.collect())
}

pub(super) fn lucky_pass(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.needs(FieldRole::Score)?;
    let (run, scored) = (case.run, case.scored());
    let has_ended = match &run.status {
        Status::Finished { .. } => true,
        Status::External(standing) => matches!(
            standing,
            crate::run::Standing::Ended | crate::run::Standing::Unknown
        ),
        _ => false,
    };
    let Some((last, share)) = scored
        .last()
        .filter(|(last, _)| has_ended && run.round_beside(last.number, 1).is_none())
    else {
        return Ok(Vec::new());
    };
    let passes = |round: &Round| {
        case.threshold
            .is_some_and(|own| round.outcome().passes(own))
    };
    let is_low = case.threshold.map_or(
        *share < LOW
            && run
                .scale
                .is_some_and(|own| own.most() > 1.0 || *share > 0.0),
        |_| !passes(last) && !last.outcome().blocked,
    );
    let ran_out_of_gaps = match run.status {
        Status::Finished { reason, .. } => reason == StopReason::NoGaps,
        _ => last.gaps.as_ref().is_some_and(Vec::is_empty),
    };
    let found = if ran_out_of_gaps && is_low {
        let below = case
            .threshold
            .map_or(format!("out of {}", run.scale().most()), |threshold| {
                format!("below the threshold of {threshold}")
            });
        let advice = case.advice(
            "The judge marks down what it does not name. Have prompts.judge give a gap for every \
             low dimension, or raise stop.min_rounds.",
            "Stop on the score as well as on the gaps, and treat an empty list under a low score \
             as a failed evaluation.",
        );
        Finding::new(
            true,
            [last.number],
            format!(
                "The run ended on an empty gap list at {}, {below}",
                case.score(last)
            ),
            advice,
        )
    } else if passes(last)
        && run.status.is_accepted() != Some(false)
        && !run.round_before(last).is_some_and(passes)
    {
        let evidence = format!(
            "It was accepted on one good round of {}, at {}",
            plural(scored.len(), "round"),
            case.score(last)
        );
        let advice = case.advice(
            "Set stop.streak and stop.min_rounds to 2, unless Tune shows the judge's noise to be \
             small.",
            "Ask for two passes in a row, unless Tune shows the judge's noise to be small.",
        );
        Finding::new(false, [last.number], evidence, advice)
    } else {
        return Ok(Vec::new());
    };
    Ok(vec![found.at(Spot::Score)])
}
