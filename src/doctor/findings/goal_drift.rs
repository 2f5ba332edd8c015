//! The report strays from its goal, or from its first outline.

use super::{Finding, LintContext, LintResult, Spot, examples, quote};
use crate::run::FieldRole;
use crate::text::markdown::by_heading;
use crate::text::{Language, Terms, sentences};

/// How many sentences of a report are read.
const SAMPLED: usize = 400;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Report)?;
    cx.needs(FieldRole::Goal)?;
    let (goal, reports) = (Terms::of(&cx.run.goal), &cx.drafts);
    let ([first, .., last], false) = (&reports[..], goal.is_empty()) else {
        return Ok(Vec::new());
    };
    let (old, new) = (&first.body, &last.body);
    if Language::of(new) != Language::of(&cx.run.goal) {
        return Err("report in the language of its goal");
    }
    let (first, last) = (first.round.number, last.round.number);
    let [then, now] = [old, new].map(|body| on_goal(body, &goal));
    let [share_then, share_now] = [then, now].map(|(on, all)| on as f64 / all.max(1) as f64);
    let outline = by_heading(old);
    let headings = Vec::from_iter(by_heading(new).into_keys().map(Terms::of));
    let is_kept = |title: &str| (headings.iter()).any(|new| Terms::of(title).shared(new) > 0);
    let dropped = Vec::from_iter(outline.keys().filter(|title| !is_kept(title)));

    let evidence = if share_then >= 0.3 && share_now <= share_then / 3.0 && now.0 < then.0 {
        let [then, now] = [then, now].map(|(on, all)| format!("{on} of {all}"));
        format!("{then} sentences touch the goal in round {first}, and {now} in round {last}")
    } else if outline.len() >= 3 && dropped.len() * 3 >= outline.len() * 2 {
        let titles = examples(dropped.iter().map(|title| quote(title)));
        format!("Round {last} has left the outline of round {first}: {titles}")
    } else {
        return Ok(Vec::new());
    };
    let advice = cx.advice(
        "Have prompts.write and prompts.plan start from the goal, and add a dimension for \
         relevance to the rubric.",
        "Put the goal and the outline at the top of every prompt, not just the last feedback, and \
         have the judge score relevance.",
    );
    let finding = Finding::warning([first, last], evidence, advice);
    Ok(vec![finding.at(Spot::Diff).note_if(
        cx.is_accepted && cx.run.provenance.is_external(),
    )])
}

/// How many sentences touch the goal, and how many there are.
fn on_goal(body: &str, goal: &Terms) -> (usize, usize) {
    let mut prose = sentences(body);
    // A title goes on naming the goal long after the text has left it.
    prose.retain(|sentence| !sentence.starts_with('#'));
    prose.truncate(SAMPLED);
    let all = prose.len();
    prose.retain(|sentence| goal.shared(&Terms::of(sentence)) > 0);
    (prose.len(), all)
}
