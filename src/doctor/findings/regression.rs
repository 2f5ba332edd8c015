//! A rewrite loses a section or cited facts.

use super::{Finding, LintContext, LintResult, Spot, quote};
use crate::compare::diff::by_heading;
use crate::run::{FieldRole, Round};
use crate::text::figures::{self, Figures};
use crate::text::format::plural;
use crate::text::{Terms, citations, sentences};

/// Least share of a passage's terms that a text must have to say it still.
const KEPT: f64 = 0.5;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Report)?;
    let reports = cx.reports();
    let rewrites = reports.array_windows();
    Ok(rewrites.filter_map(|pair| losses(cx, pair)).collect())
}

fn losses(cx: &LintContext, rewrite: &[(&Round, String); 2]) -> Option<Finding> {
    let [(before, old), (after, new)] = rewrite;
    let terms = Terms::of(new);
    let is_gone = |text: &str| Terms::of(&citations::strip(text)).share_in(&terms) < KEPT;
    let (old_sections, new_sections) = (by_heading(old), by_heading(new));
    let mut losses = Vec::new();
    // A rewrite that renames its sections has as many as before.
    if new_sections.len() < old_sections.len() {
        let sections = old_sections.iter();
        let lost =
            sections.filter(|(title, text)| !new_sections.contains_key(*title) && is_gone(text));
        losses.extend(lost.map(|(title, _)| format!("the section {}", quote(title))));
    }
    let has_lost_section = !losses.is_empty();

    let criticism = before.gaps.iter().flatten().map(|gap| gap.problem.as_str());
    let disputed = Figures::of(&Vec::from_iter(criticism).join("\n"));
    let held = Figures::of(&citations::strip(new));
    let is_lost = |fact: &&&str| match &figures::claimed(&citations::strip(fact))[..] {
        [] => is_gone(fact),
        claimed if claimed.iter().any(|figure| disputed.contain(figure)) => false,
        claimed => (claimed.iter()).any(|figure| !figure.is_label() && !held.support(figure)),
    };
    let old_facts = cited_facts(old);
    let lost = Vec::from_iter(old_facts.iter().filter(is_lost));
    if let Some(example) = lost.first().map(|fact| quote(fact)) {
        let all = plural(old_facts.len(), "cited fact");
        losses.push(format!("{} of its {all}, such as {example}", lost.len()));
    }

    // Swapping a fact for a better one is what a rewrite is for.
    let is_poorer = has_lost_section || cited_facts(new).len() < old_facts.len();
    let is_large = lost.len() * 3 >= old_facts.len();
    let has_gained =
        (before.score().zip(after.score())).map(|(old, new)| cx.run.direction.is_better(new, old));
    if losses.is_empty() || !(is_poorer || (is_large && has_gained != Some(true))) {
        return None;
    }
    let evidence = format!("Round {} lost {}", after.number, losses.join(" and "));
    let advice = cx.advice(
        "Keep report.incremental on, so that only sections with gaps are rewritten, and raise \
         models.worker.max_output_tokens.",
        "Give the writer the last draft to edit, rewrite only the sections with gaps, and keep \
         the earlier docs in its prompt.",
    );
    let is_serious = has_lost_section || is_large || has_gained == Some(false);
    let finding = Finding::warning([before.number, after.number], evidence, advice).at(Spot::Diff);
    Some(finding.note_if(cx.is_accepted || !is_serious))
}

fn cited_facts(body: &str) -> Vec<&str> {
    let is_fact = |sentence: &&str| {
        !citations::cited(sentence).is_empty()
            && Terms::of(&citations::strip(sentence)).iter().count() >= 3
    };
    sentences(body).into_iter().filter(is_fact).collect()
}
