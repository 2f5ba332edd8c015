//! The judge's score rises while the report stands still.

use super::{Finding, LintContext, LintResult, Spot};
use crate::run::{FieldRole, Round};
use crate::text::Shingles;

/// Least rise that counts, as a share of the scale.
const RISE: f64 = 0.08;
/// Least similarity of their shingles at which two reports are the same text.
const SAME_TEXT: f64 = 0.85;

/// A round with the judge's score and the text that it was given for.
type JudgedReport<'a> = (&'a Round, f64, Shingles);

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Score)?;
    cx.needs(FieldRole::Report)?;
    let judged = Vec::from_iter(cx.reports().into_iter().filter_map(|(round, body)| {
        // Penalties are left out: one that is lifted is a real gain.
        let evaluation = round.evaluation.as_ref()?;
        let score = evaluation.total.or(evaluation.judge_score())?;
        Some((round, score, Shingles::of(&body)))
    }));
    let stretches = judged.chunk_by(|before, after| stands_still(cx, before, after));
    Ok(stretches.filter_map(|still| inflated(cx, still)).collect())
}

fn stands_still(
    cx: &LintContext,
    (before, from, old): &JudgedReport,
    (after, to, new): &JudgedReport,
) -> bool {
    let cited = before.cited();
    let cites_nothing_new = after.cited().iter().all(|id| cited.contains(id));
    cx.run.direction.reaches(*to, *from) && old.similarity(new) >= SAME_TEXT && cites_nothing_new
}

fn inflated(cx: &LintContext, still: &[JudgedReport]) -> Option<Finding> {
    let [(first, from, old), .., (last, to, new)] = still else {
        return None;
    };
    let (scale, similarity) = (cx.run.scale(), old.similarity(new));
    let evidence = format!(
        "The judge went from {} to {} between rounds {} and {}, while the report stayed \
         {:.0}% the same and cited nothing new",
        scale.label(*from),
        scale.label(*to),
        first.number,
        last.number,
        similarity * 100.0
    );
    let advice = cx.advice(
        "Measure the judge's noise in Tune. Name a stronger models.judge, set its temperature to \
         0, and add rubric.NAME.anchors.",
        "Keep the round number and earlier scores out of the judge's prompt, anchor it with \
         examples, and measure its noise in Tune.",
    );
    let rounds = still.iter().map(|(round, ..)| round.number);
    (cx.run.direction.merit(to - from) >= RISE * scale.most() && similarity >= SAME_TEXT)
        .then(|| Finding::warning(rounds, evidence, advice).at(Spot::Score))
}
