//! `gaps`: turns every criticism into a section, a problem and a query, without a call.

use super::queries::fresh;
use super::state::State;
use crate::config::{Feedback, Settings};
use crate::engine::Done;
use crate::run::Gap;
use crate::text::Terms;
use crate::text::format::plural;

pub fn step(state: &mut State, settings: &Settings, round: u32) -> Done {
    let Some(evaluation) = &state.evaluation else {
        return Done::skipped("no report");
    };
    let is_judged = evaluation.score().is_some();
    let mut before = std::mem::take(&mut state.gaps);
    for criticism in std::mem::take(&mut state.criticisms) {
        let mut gap = Gap {
            id: state.last_gap + 1,
            section: criticism.section,
            problem: criticism.problem,
            query: criticism.query,
            rule: criticism.rule,
            since: round,
        };
        if settings.report.feedback == Feedback::Descriptive {
            (gap.section, gap.query) = (None, None);
        } else if gap.query.is_none() {
            gap.query = Some(query_for(&gap, state, &settings.goal));
        }
        let is_same = |listed: &Gap| keeps_number(listed, &gap) && listed.problem == gap.problem;
        if state.gaps.iter().any(is_same) {
            continue;
        }
        let cited = before
            .iter()
            .position(|old| Some(old.id) == criticism.continues);
        if let Some(at) = cited.or_else(|| before.iter().position(|old| keeps_number(old, &gap))) {
            let old = before.remove(at);
            (gap.id, gap.since) = (old.id, old.since);
        }
        state.last_gap = state.last_gap.max(gap.id);
        state.gaps.push(gap);
    }
    if !is_judged {
        // With no verdict, nothing says that the judge's gaps have been closed.
        let of_judge = before.extract_if(.., |gap| gap.rule.is_none());
        state.gaps.extend(of_judge);
    }
    let open = plural(state.gaps.len(), "gap");
    Done::ok(format!("{open}, {} closed", before.len()))
}

/// Whether `gap` is about the section with that title, or about the whole report.
pub fn applies_to(gap: &Gap, title: &str) -> bool {
    gap.section.as_ref().is_none_or(|section| section == title)
}

/// Whether `new` takes over the number of `old`. Numbers are part of the state that a replay
/// compares, so this rule stays fixed while the run's gap matcher improves.
fn keeps_number(old: &Gap, new: &Gap) -> bool {
    const SHARED_TERMS: f64 = 0.5;
    let similarity = || Terms::of(&old.problem).similarity(&Terms::of(&new.problem));
    (&old.section, &old.rule) == (&new.section, &new.rule)
        && (old.rule.is_some() || similarity() >= SHARED_TERMS)
}

fn query_for(gap: &Gap, state: &State, goal: &str) -> String {
    match &gap.section {
        Some(title) => fresh(state, goal, title).unwrap_or_else(|| format!("{goal} {title}")),
        None => format!("{goal} {}", gap.problem),
    }
}
