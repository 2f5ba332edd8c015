//! The scores, reasons and gaps of a judging again, beside the recorded ones.

use itertools::Itertools;

use super::marks::gain;
use super::tuning::field;
use super::{Sheet, Styled};
use crate::run::{Evaluation, Run, Scale, match_gaps};
use crate::store::Verdict;
use crate::trial::Rejudged;

/// Writes old scores beside new.
pub fn write(sheet: &mut Sheet, run: &Run, done: &Rejudged) {
    let scale = run.scale();
    let new_scale = match done.is_comparable {
        true => scale,
        false => Scale::default(),
    };
    let label = |scale: Scale, evaluation: &Evaluation| match evaluation.score() {
        Some(score) => scale.label(score),
        None => "not judged".to_owned(),
    };
    let tokens = format!(", {} tokens", done.usage.label());
    field(sheet, "judge", [done.judge.heading(), tokens.muted()]);
    for samples in done.rows.chunk_by(|a, b| a.1.round == b.1.round) {
        let (old, verdict) = &samples[0];
        let (round, new) = (verdict.round, &verdict.evaluation);
        let mut scores = samples
            .iter()
            .map(|(_, new)| label(new_scale, &new.evaluation));
        let is_a_change = done.is_comparable && !done.is_noise;
        let mut row = vec![
            format!("{} → {} ", label(scale, old), scores.join(", ")).plain(),
            gain(run, new.score(), old.score()).only_if(is_a_change),
            new.not_judged.as_deref().unwrap_or_default().bad(),
        ];
        for dimension in new.dimensions.iter().filter(|_| !done.is_noise) {
            let (name, now) = (&dimension.name, new_scale.label(dimension.score));
            let before = old.dimensions.iter().find(|old| old.name == *name);
            let before = before.map_or("·".to_owned(), |old| scale.label(old.score));
            row.push(format!("  {name} {before}→{now}").muted());
        }
        field(sheet, &format!("round {round}"), row);
        if !done.is_noise {
            reasons(sheet, old, new);
            new_gaps(sheet, run, verdict);
        }
    }
    field(sheet, "fork", [done.fork.to_string_lossy().muted()]);
    sheet.blank();
}

fn reasons(sheet: &mut Sheet, old: &Evaluation, new: &Evaluation) {
    for dimension in new.dimensions.iter().filter(|it| !it.reason.is_empty()) {
        let before = old.dimensions.iter().find(|old| old.name == dimension.name);
        let before = before.map_or("", |old| &old.reason);
        if before != dimension.reason {
            let was = format!("  (was: {before})")
                .muted()
                .only_if(!before.is_empty());
            field(
                sheet,
                "",
                [
                    format!("{}: ", dimension.name).muted(),
                    dimension.reason.plain(),
                    was,
                ],
            );
        }
    }
}

/// Writes the gaps that are new (+), that are raised again (=), and that are no longer (−).
fn new_gaps(sheet: &mut Sheet, run: &Run, verdict: &Verdict) -> Option<()> {
    let (old, new) = (
        run.round(verdict.round)?
            .gaps
            .as_deref()
            .unwrap_or_default(),
        verdict.gaps.as_ref()?,
    );
    let partners = match_gaps(old, new, &run.goal);
    for (gap, partner) in new.iter().zip(&partners) {
        let row = if partner.is_some() {
            format!("= {gap}").muted()
        } else {
            format!("+ {gap}").warn()
        };
        field(sheet, "", [row]);
    }
    for (_, gap) in old
        .iter()
        .enumerate()
        .filter(|(at, _)| !partners.contains(&Some(*at)))
    {
        field(sheet, "", [format!("− {gap}").good()]);
    }
    Some(())
}
