//! The loop holds as many docs as it may, and throws away what its searches find.

use super::{Finding, LintContext, LintResult, Spot};
use crate::run::{Fate, Round};
use crate::text::format::{plural, rounds};

pub fn lint(cx: &LintContext) -> LintResult {
    let keeps_nothing = |round: &Round| !round.finds.iter().any(|find| find.fate.is_new());
    let full = cx.rounds.iter().filter(|round| evicted(round) > 0);
    // An eviction that makes room for a better doc is what the limit is for.
    let Some(last) = full.clone().rfind(|round| keeps_nothing(round)) else {
        return Ok(Vec::new());
    };
    let numbers = Vec::from_iter(full.clone().map(|round| round.number));
    let evidence = format!(
        "It holds {}, which is its limit. In {} it evicted {}, and round {} kept none that it found",
        plural(last.docs.len(), "doc"),
        rounds(&numbers),
        plural(full.map(|round| evicted(round)).sum(), "doc"),
        last.number
    );
    let finding = Finding::warning(numbers, evidence, "Raise report.max_docs.").at(Spot::Round);
    Ok(vec![finding.note_if(cx.is_accepted)])
}

fn evicted(round: &Round) -> usize {
    let fates = round.finds.iter().map(|find| &find.fate);
    fates
        .filter(|fate| matches!(fate, Fate::Evicted { .. }))
        .count()
}
