//! Searching the same ground.

use super::{Case, Finding, Spot, examples, quote};
use crate::run::{FieldRole, Query, Round};
use crate::text::format::rounds;
use crate::text::lexicon::Subject;

/// Of their subjects, for two queries to ask the same.
const SAME: f64 = 0.75;
/// How many earlier queries, the latest, each is compared with.
const REMEMBERED: usize = 500;

pub(super) fn repeated_queries(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.needs(FieldRole::Queries)?;
    let (mut earlier, mut repeats) = (Vec::<(u32, &str, _)>::new(), Vec::new());
    for round in &case.rounds {
        let own = round
            .queries
            .iter()
            .enumerate()
            .filter(|(_, query)| query.was_answered());
        let own = Vec::from_iter(own.map(|(at, query)| {
            (
                at,
                query.text.as_str(),
                Subject::of(&query.text, &case.run.goal).terms(),
            )
        }));
        for (at, text, terms) in &own {
            let mut recent = earlier.iter().rev().take(REMEMBERED);
            let same = recent.find(|(_, old, theirs)| {
                old == text || (!terms.is_empty() && terms.similarity(theirs) >= SAME)
            });
            repeats.extend(same.map(|(number, old, _)| {
                let was = if old == text {
                    String::new()
                } else {
                    format!("'s {}", quote(old))
                };
                (
                    round.number,
                    *at,
                    format!(
                        "{} in round {} repeats round {number}{was}",
                        quote(text),
                        round.number
                    ),
                )
            }));
        }
        earlier.extend(
            own.into_iter()
                .map(|(_, text, terms)| (round.number, text, terms)),
        );
    }
    let Some((last, at, _)) = repeats.last() else {
        return Ok(Vec::new());
    };
    let in_last = case
        .run
        .round(*last)
        .map_or(0, |round| round.sent_queries().count());
    let is_warning = !case.is_accepted() && (repeats.len() > 1 || in_last <= 2);
    let advice = case.advice(
        "Keep report.deduplicate on, and have prompts.plan ask for another angle.",
        "Keep a list of the queries so far, show it in the planner's prompt, and drop any that \
         repeats one.",
    );
    let evidence = examples(repeats.iter().map(|(.., text)| text.clone()));
    Ok(vec![
        Finding::new(
            is_warning,
            repeats.iter().map(|(round, ..)| *round),
            evidence,
            advice,
        )
        .at(Spot::Query(*at)),
    ])
}

pub(super) fn no_new_docs(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.run
        .has_field(FieldRole::Docs)
        .then_some(())
        .ok_or("docs")?;
    // A loop that is given its docs once, and never searches, is not at fault.
    let searched = |round: &Round| {
        round.queries.iter().any(Query::was_answered)
            || round.queries.iter().any(|query| !query.is_sent())
    };
    let is_dry =
        |round: &&&Round| searched(round) && !round.finds.iter().any(|find| find.fate.is_new());
    let dry = Vec::from_iter(
        case.rounds
            .iter()
            .skip(1)
            .filter(is_dry)
            .map(|round| round.number),
    );
    let Some(last) = dry.last().and_then(|number| case.run.round(*number)) else {
        return Ok(Vec::new());
    };
    let evidence = format!(
        "The searches of {} brought no new doc; the last were {}",
        rounds(&dry),
        examples(last.queries.iter().map(|query| quote(&query.text)))
    );
    let advice = case.advice(
        "Raise search.results or budget.research_tokens_per_round, or add a source. If there is \
         no more to find, lower stop.patience.",
        "Leave out the addresses already seen and ask for more results; if there is no more to \
         find, stop the loop there.",
    );
    let is_lasting = dry.len() > 1
        || case
            .rounds
            .last()
            .is_some_and(|own| own.number == last.number);
    Ok(vec![
        Finding::new(is_lasting && !case.is_accepted(), dry, evidence, advice).at(Spot::Query(0)),
    ])
}
