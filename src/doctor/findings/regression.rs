//! A rewrite loses a section, or facts that nobody disputed.

use std::sync::LazyLock;

use itertools::Itertools;
use rayon::prelude::*;
use regex::Regex;

use super::{Finding, LintContext, LintResult, Spot, quote};
use crate::doctor::context::Draft;
use crate::run::FieldRole;
use crate::text::facts::{Fact, FactKind, Facts};
use crate::text::format::plural;
use crate::text::markdown::by_heading;
use crate::text::{Vocabulary, pattern};

/// Least share of a passage's words that a text must have to say it still.
const KEPT: f64 = 0.5;
/// Most share of a draft's words that is left in a text which is no version of it.
const REPLACED: f64 = 0.15;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Report)?;
    let kept = cx
        .drafts
        .iter()
        .filter(|draft| !draft.round.outcome().is_discarded)
        .collect_vec();
    Ok(kept
        .par_windows(2)
        .filter_map(|pair| losses(cx, pair[0], pair[1]))
        .collect())
}

fn losses(cx: &LintContext, old: &Draft, new: &Draft) -> Option<Finding> {
    static SHORTEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)too long|shorten|shorter|concise|trim|cut |remove|redundan|过长|太长|精简|删|冗",
        )
    });
    let (before, after) = (old.round, new.round);
    let criticism = before
        .gaps
        .iter()
        .flatten()
        .map(|gap| &gap.problem)
        .join("\n");
    let disputed = Facts::of(&criticism);
    let is_firm = |fact: &&Fact| fact.kind != FactKind::Name;
    let changes = new.facts.changes_since(&old.facts);
    let lost = changes.lost.iter().filter(is_firm).filter(|fact| {
        let corrected = |other: &Fact| other.sentence == fact.sentence && disputed.has(other);
        criticism.is_empty()
            || !changes
                .lost
                .iter()
                .filter(|it| disputed.has(it))
                .take(32)
                .any(corrected)
    });
    let lost = lost.unique_by(|fact| &fact.sentence).collect_vec();
    let stated = |draft: &Draft| {
        draft
            .facts
            .iter()
            .filter(is_firm)
            .unique_by(|fact| &fact.sentence)
            .count()
    };
    let (had, has) = (stated(old), stated(new));

    let has_collapsed = is_no_draft(new) && !is_no_draft(old)
        || (old.words.share_in(&new.words) < REPLACED && new.words.size() * 2 < old.words.size());
    let sections = lost_sections(old, new);
    let mut losses = sections
        .iter()
        .map(|title| format!("the section {}", quote(title)))
        .collect_vec();
    if has_collapsed {
        losses = vec![format!("the whole draft, for {}", quote(&new.body))];
    } else if let Some(first) = lost.first() {
        losses.push(format!(
            "{} of its {}, such as {}",
            lost.len(),
            plural(had, "fact"),
            quote(&first.sentence)
        ));
    }

    // Swapping a fact for a better one is what a rewrite is for.
    let (is_gutted, is_large) = (has_collapsed || !sections.is_empty(), lost.len() * 3 >= had);
    let gain =
        (before.score().zip(after.score())).map(|(old, new)| cx.run.direction.merit(new - old));
    if losses.is_empty()
        || !(is_gutted || has < had || (is_large && gain.is_none_or(|gain| gain <= 0.0)))
    {
        return None;
    }
    let evidence = format!("Round {} lost {}", after.number, losses.join(" and "));
    let advice = cx.advice(
        "Keep report.incremental on, so that only sections with gaps are rewritten, and raise \
         models.worker.max_output_tokens.",
        "Give the writer the last draft to edit, rewrite only the sections with gaps, and keep \
         the earlier docs in its prompt.",
    );
    let has_fallen = gain.is_some_and(|gain| gain < 0.0);
    let was_wanted =
        !has_collapsed && !has_fallen && (SHORTEN.is_match(&criticism) || gain > Some(0.0));
    let is_serious = (is_gutted || is_large || has_fallen) && !was_wanted;
    let finding = Finding::warning([before.number, after.number], evidence, advice).at(Spot::Diff);
    Some(finding.note_if(cx.is_accepted || !is_serious))
}

/// Whether the writer has talked about its task in place of doing it.
fn is_no_draft(draft: &Draft) -> bool {
    static EXCUSE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\A\W*(?:(?:i'm |i am )?sorry|i apologi[sz]e|as an ai|i (?:cannot|can't|am unable)|(?:很|非常)?抱歉|对不起|作为一个)|",
            r"\A.{0,80}(?:no (?:further )?(?:changes?|revisions?|edits?) (?:are |is )?(?:needed|required|necessary)|",
            r"please provide (?:the|me|a)|there is no \w+ (?:provided|given)|无需(?:进一步)?修改|请提供)",
        ))
    });
    EXCUSE.is_match(&draft.body)
}

/// A section that is renamed or merged keeps its figures, or else most of its words.
fn lost_sections<'a>(old: &'a Draft, new: &Draft) -> Vec<&'a str> {
    let (before, after) = (by_heading(&old.body), by_heading(&new.body));
    let is_gone = |text: &str| {
        let figures = Facts::of(text);
        let figures = figures
            .iter()
            .filter(|fact| fact.kind == FactKind::Figure)
            .collect_vec();
        match figures.iter().filter(|fact| new.facts.has(fact)).count() {
            _ if figures.is_empty() => {
                after.len() < before.len() && Vocabulary::of(text).share_in(&new.words) < KEPT
            }
            kept => kept * 2 < figures.len() && Vocabulary::of(text).share_in(&new.words) < KEPT,
        }
    };
    let gone = before
        .iter()
        .filter(|(title, text)| !title.is_empty() && !after.contains_key(*title) && is_gone(text));
    gone.map(|(title, _)| *title).collect()
}
