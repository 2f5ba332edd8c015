//! The searches of a round bring nothing new.

use super::{Finding, LintContext, LintResult, Spot, examples, quote};
use crate::run::{FieldRole, Round};
use crate::text::format::rounds;

pub fn lint(cx: &LintContext) -> LintResult {
    if !cx.run.has_field(FieldRole::Docs) {
        return Err("docs");
    }
    let dry = Vec::from_iter(cx.rounds.iter().skip(1).filter(|round| is_dry(round)));
    let Some(last) = dry.last() else {
        return Ok(Vec::new());
    };
    let numbers = Vec::from_iter(dry.iter().map(|round| round.number));
    let evidence = format!(
        "The searches of {} brought no new doc; the last were {}",
        rounds(&numbers),
        examples(last.queries.iter().map(|query| quote(&query.text)))
    );
    let advice = cx.advice(
        "Raise search.results or budget.research_tokens_per_round, or add a source. If there is \
         no more to find, lower stop.patience.",
        "Leave out the addresses already seen and ask for more results; if there is no more to \
         find, stop the loop there.",
    );
    let has_recovered = dry.len() == 1 && cx.rounds.iter().any(|round| round.number > last.number);
    let finding = Finding::warning(numbers, evidence, advice).at(Spot::Query(0));
    Ok(vec![finding.note_if(cx.is_accepted || has_recovered)])
}

fn is_dry(round: &Round) -> bool {
    // A loop that is given its docs once, and never searches, is not at fault.
    let has_searched = (round.queries.iter()).any(|query| query.was_answered() || !query.is_sent());
    has_searched && !round.finds.iter().any(|find| find.fate.is_new())
}
