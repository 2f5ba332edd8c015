//! The loop tries again a draft or an experiment that it has tried before.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Finding, LintContext, LintResult, Spot, examples};
use crate::infer::decode::entries;
use crate::infer::fields::vocabulary::is_one_of;
use crate::run::{FieldRole, Mark, Round};
use crate::text::content_words;

/// The fields in which an experiment log says what was tried.
const DESCRIPTIONS: &str = "description hypothesis change changes experiment idea 描述 改动 假设";
/// Fewest words of a description that names one experiment.
const LEAST_WORDS: usize = 3;

pub fn lint(cx: &LintContext) -> LintResult {
    let drafts = cx
        .drafts
        .iter()
        .map(|draft| (draft.round, draft.body.split_whitespace().join(" ")));
    let mut attempts = drafts.collect_vec();
    if cx.run.lacks(FieldRole::Report) {
        attempts.extend(
            cx.rounds
                .iter()
                .filter_map(|round| Some((*round, description(round)?))),
        );
        if attempts.is_empty() {
            return Err("report");
        }
    } else {
        // The very next round's repeat is an unchanged draft.
        attempts.dedup_by(|new, old| new.1 == old.1);
    }
    let (mut first_tried, mut repeats) = (HashMap::new(), Vec::new());
    // To run a crashed attempt again is only sense.
    for (round, attempt) in attempts
        .into_iter()
        .filter(|(round, _)| round.mark != Some(Mark::Crashed))
    {
        let first = *first_tried.entry(attempt).or_insert(round.number);
        repeats.extend((first != round.number).then_some((round.number, first)));
    }
    if repeats.is_empty() {
        return Ok(Vec::new());
    }
    let evidence = examples(
        repeats
            .iter()
            .map(|(round, first)| format!("Round {round} repeats round {first}")),
    );
    let advice = "Show the writer what has been tried and what came of it, and skip an attempt that repeats one.";
    let is_rare = repeats.len() * 10 < cx.rounds.len();
    let finding =
        Finding::warning(repeats.iter().map(|(round, _)| *round), evidence, advice).at(Spot::Round);
    Ok(vec![finding.note_if(cx.is_accepted || is_rare)])
}

fn description(round: &Round) -> Option<String> {
    let (_, text) = entries(&round.other_state).find(|(name, _)| is_one_of(name, DESCRIPTIONS))?;
    let text = text.as_str()?;
    (content_words(text).len() >= LEAST_WORDS).then(|| text.to_lowercase())
}
