//! A round hands in the draft of the round before.

use itertools::Itertools;

use super::{Finding, LintContext, LintResult, Spot};
use crate::run::FieldRole;
use crate::text::format::rounds;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Report)?;
    let pairs = cx.drafts.iter().tuple_windows();
    let same = pairs.filter(|(old, new)| {
        // A round that passes is judged again as it stands, to make a streak.
        !cx.was_satisfied(old.round) && old.body.split_whitespace().eq(new.body.split_whitespace())
    });
    let numbers = same.map(|(_, new)| new.round.number).collect_vec();
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    let evidence = format!(
        "The draft of {} is the one before it, word for word",
        rounds(&numbers)
    );
    let advice = cx.report_advice(
        "Nothing new was found for the gaps. Add a source, or lower stop.patience.",
        "Check that the feedback is in the writer's prompt, and stop when a draft comes back unchanged.",
    );
    let has_moved_on = numbers.len() == 1 && cx.is_climbing();
    let finding = Finding::warning(numbers, evidence, advice).at(Spot::Diff);
    Ok(vec![
        finding.note_if(cx.is_accepted || cx.reverts() || has_moved_on),
    ])
}
