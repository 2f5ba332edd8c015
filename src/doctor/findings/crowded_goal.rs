//! The goal drops out of the writer's prompt, or is lost among all else in it.

use super::{Finding, LintContext, LintResult};
use crate::doctor::prompts::Ingredient;
use crate::text::format::count;

/// Fewest tokens of a prompt in which a goal can get lost.
const LARGE: u64 = 3000;
/// By how many times the goal's share must have shrunk.
const SHRUNK: u64 = 5;

pub fn lint(cx: &LintContext) -> LintResult {
    let [first, .., last] = &cx.prompts[..] else {
        return if cx.prompts.is_empty() {
            Err("calls")
        } else {
            Ok(Vec::new())
        };
    };
    let of_past = [
        Ingredient::Drafts,
        Ingredient::Feedback,
        Ingredient::History,
    ]
    .map(|it| last.tokens[it as usize]);
    let is_crowded = last.total() >= LARGE.max(SHRUNK * first.total())
        && of_past.iter().sum::<u64>() * 2 > last.total();
    let evidence = match (first.has_goal, last.has_goal) {
        (true, false) => format!(
            "The writer's prompt has the goal in round {}, and no longer in round {}",
            first.round, last.round
        ),
        (true, true) if is_crowded => format!(
            "The writer's prompt has grown from {} to {} tokens around the same goal, mostly with earlier drafts and feedback",
            count(first.total()),
            count(last.total())
        ),
        _ => return Ok(Vec::new()),
    };
    let advice = "Send the goal, the last draft and the open gaps, and leave the older rounds out.";
    // A draft to be edited carries its subject along.
    let has_draft = !is_crowded && last.tokens[Ingredient::Drafts as usize] > 0;
    let finding =
        Finding::warning([first.round, last.round], evidence, advice).at(last.spot.clone());
    Ok(vec![finding.note_if(cx.is_accepted || has_draft)])
}
