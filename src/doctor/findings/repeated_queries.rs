//! A query asks what an earlier round has asked.

use super::{Finding, LintContext, LintResult, Spot, examples, quote};
use crate::run::FieldRole;
use crate::text::Terms;
use crate::text::lexicon::Subject;

/// Least similarity of their subjects at which two queries ask the same.
const SAME: f64 = 0.75;
/// How many of the latest queries each is compared with.
const REMEMBERED: usize = 500;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Queries)?;
    let mut earlier: Vec<(u32, &str, Terms)> = Vec::new();
    let (mut rounds, mut repeats, mut last) = (Vec::new(), Vec::new(), None);
    for round in &cx.rounds {
        let (number, before_round) = (round.number, earlier.len());
        let queries = round.queries.iter().enumerate();
        for (at, query) in queries.filter(|(_, query)| query.was_answered()) {
            let terms = Subject::of(&query.text, &cx.run.goal).terms();
            let mut recent = earlier[..before_round].iter().rev().take(REMEMBERED);
            let same = recent.find(|(_, text, other)| {
                *text == query.text || (!terms.is_empty() && terms.similarity(other) >= SAME)
            });
            if let Some((first, text, _)) = same {
                let original = match *text == query.text {
                    true => format!("round {first}"),
                    false => format!("round {first}'s {}", quote(text)),
                };
                let repeat = quote(&query.text);
                repeats.push(format!("{repeat} in round {number} repeats {original}"));
                rounds.push(number);
                last = Some((round, at));
            }
            earlier.push((number, &query.text, terms));
        }
    }
    let Some((round, at)) = last else {
        return Ok(Vec::new());
    };
    let advice = cx.advice(
        "Keep report.deduplicate on, and have prompts.plan ask for another angle.",
        "Keep a list of the queries so far, show it in the planner's prompt, and drop any that \
         repeats one.",
    );
    let is_one_of_many = repeats.len() == 1 && round.sent_queries().count() > 2;
    let finding = Finding::warning(rounds, examples(repeats), advice).at(Spot::Query(at));
    Ok(vec![finding.note_if(cx.is_accepted || is_one_of_many)])
}
