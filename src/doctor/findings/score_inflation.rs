//! The judge's score rises while the report states nothing new.

use super::{Finding, LintContext, LintResult, Spot};
use crate::doctor::context::Draft;
use crate::run::FieldRole;
use crate::text::facts::FactKind;
use crate::text::format::plural;

/// Least rise that counts, as a share of the scale.
const RISE: f64 = 0.08;
/// Least similarity of their words at which two reports are the same text.
const SAME_TEXT: f64 = 0.92;
/// Fewest figures of a report whose worth lies in its facts.
const FACTUAL: usize = 3;
/// Most growth of a report's words that is still only rewording.
const GROWTH: f64 = 1.4;

type Judged<'a> = (&'a Draft<'a>, f64);

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Score)?;
    cx.needs(FieldRole::Report)?;
    let judged = Vec::from_iter(cx.drafts.iter().filter_map(|draft| {
        // Penalties are left out: one that is lifted is a real gain.
        let evaluation = draft.round.evaluation.as_ref()?;
        Some((draft, evaluation.total.or(evaluation.judge_score())?))
    }));
    let stretches = judged.chunk_by(|(old, from), (new, to)| {
        cx.run.direction.reaches(*to, *from) && says_no_more(old, new)
    });
    Ok(stretches.filter_map(|still| inflated(cx, still)).collect())
}

fn figures(draft: &Draft) -> usize {
    draft
        .facts
        .iter()
        .filter(|fact| fact.kind == FactKind::Figure)
        .count()
}

fn says_no_more(old: &Draft, new: &Draft) -> bool {
    let is_reworded =
        figures(old) >= FACTUAL && (new.words.size() as f64) < GROWTH * old.words.size() as f64;
    (is_reworded || old.words.similarity(&new.words) >= SAME_TEXT)
        && new.facts.iter().all(|fact| old.facts.has(fact))
        // To take out a claim that has no source is a gain too.
        && old.facts.iter().all(|fact| fact.kind != FactKind::Figure || new.facts.has(fact))
}

fn inflated(cx: &LintContext, still: &[Judged]) -> Option<Finding> {
    let [(old, from), .., (new, to)] = still else {
        return None;
    };
    let scale = cx.run.scale();
    let how = match old.words.similarity(&new.words) {
        same if same >= SAME_TEXT => format!("stayed {:.0}% the same", same * 100.0),
        _ => format!("only reworded its {}", plural(figures(old), "figure")),
    };
    let evidence = format!(
        "The judge went from {} to {} between rounds {} and {}, while the report {how} and stated nothing new",
        scale.label(*from),
        scale.label(*to),
        old.round.number,
        new.round.number,
    );
    let advice = cx.advice(
        "Measure the judge's noise in Tune. Name a stronger models.judge, set its temperature to \
         0, and add rubric.NAME.anchors.",
        "Keep the round number and earlier scores out of the judge's prompt, anchor it with \
         examples, and measure its noise in Tune.",
    );
    let rounds = still.iter().map(|(draft, _)| draft.round.number);
    (cx.run.direction.merit(to - from) >= cx.margin(RISE) * scale.most() && says_no_more(old, new))
        .then(|| Finding::warning(rounds, evidence, advice).at(Spot::Score))
}
