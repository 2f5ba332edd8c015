//! The prompts swell from round to round, or are mostly the text of docs.

use itertools::Itertools;

use super::{Finding, LintContext, LintResult, Spot, calls};
use crate::run::{CallKind, FieldRole, Round};
use crate::text::estimate_tokens;
use crate::text::format::count;

/// Tokens below which a prompt does no harm, however it has grown.
const LARGE_PROMPT: u64 = 4000;
/// Least share of a prompt at which docs crowd it.
const MOSTLY: f64 = 0.7;

/// The largest prompt of a round. Where no call is on record, the whole round stands in for it.
struct LargestPrompt<'a> {
    round: &'a Round,
    spot: Spot,
    tokens: u64,
    text: String,
}

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Tokens)?;
    let prompts = Vec::from_iter(cx.rounds.iter().copied().filter_map(largest_prompt));
    let Some(last) = prompts.last().filter(|last| last.tokens >= LARGE_PROMPT) else {
        return Ok(Vec::new());
    };
    let Some((rounds, evidence)) = growth(&prompts).or_else(|| mostly_docs(last)) else {
        return Ok(Vec::new());
    };
    let advice = cx.report_advice(
        "Lower report.max_docs, report.summary_words or report.passage_words, and keep \
         report.incremental on.",
        "Summarise each doc once as it is found, and send the writer only the summaries that bear \
         on the open gaps.",
    );
    let finding = Finding::warning(rounds, evidence, advice).at(last.spot.clone());
    let is_harmless = cx.is_accepted && last.tokens < 2 * LARGE_PROMPT;
    Ok(vec![finding.note_if(is_harmless)])
}

fn largest_prompt(round: &Round) -> Option<LargestPrompt<'_>> {
    let largest = calls(round)
        .filter(|(_, call)| matches!(call.kind, CallKind::Model | CallKind::Extractive))
        .max_by_key(|(_, call)| call.usage.input);
    let (spot, tokens, text) = match largest {
        Some((spot, call)) => (spot, call.usage.input, call.exchange().prompt_text()),
        None if round.has_calls() => return None,
        None => (Spot::Round, round.usage?.tokens(), String::new()),
    };
    Some(LargestPrompt {
        round,
        spot,
        tokens,
        text,
    })
}

fn growth(prompts: &[LargestPrompt]) -> Option<(Vec<u32>, String)> {
    let growing = prompts.chunk_by(|a, b| a.tokens < b.tokens).next_back()?;
    let (first, last) = (growing.first()?, growing.last()?);
    if growing.len() < 3 || last.tokens < 2 * first.tokens {
        return None;
    }
    let what = match last.text.is_empty() {
        true => "A round's tokens keep",
        false => "The largest prompt keeps",
    };
    let sizes = (growing.iter().map(|prompt| count(prompt.tokens))).join(" → ");
    let rounds = growing.iter().map(|prompt| prompt.round.number).collect();
    Some((rounds, format!("{what} growing: {sizes} tokens")))
}

fn mostly_docs(prompt: &LargestPrompt) -> Option<(Vec<u32>, String)> {
    let is_quoted = |line: &&str| prompt.text.contains(line);
    let quoted = (prompt.round.docs.iter())
        .filter(|doc| doc.text.len() > 40 && doc.text.lines().next().iter().all(is_quoted))
        .collect_vec();
    let lines = quoted.iter().flat_map(|doc| doc.text.lines());
    let in_docs: u64 = lines.filter(is_quoted).map(estimate_tokens).sum();
    let share = in_docs as f64 / estimate_tokens(&prompt.text).max(1) as f64;
    let evidence = format!(
        "{:.0}% of a prompt of {} tokens is the text of {} docs",
        (share * 100.0).min(100.0),
        count(prompt.tokens),
        quoted.len()
    );
    (quoted.len() >= 3 && share >= MOSTLY).then(|| (vec![prompt.round.number], evidence))
}
