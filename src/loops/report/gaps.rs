//! `gaps`: turns every criticism into a section, a problem and a query, without a call.

use super::queries::fresh;
use super::state::{Criticism, State};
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
        let Criticism {
            section,
            problem,
            query,
            rule,
        } = complete(criticism, state, settings);
        let mut gap = Gap {
            id: state.last_gap + 1,
            section,
            problem,
            query,
            rule,
            since: round,
        };
        if state
            .gaps
            .iter()
            .any(|listed| keeps_number(listed, &gap) && listed.problem == gap.problem)
        {
            continue;
        }
        if let Some(at) = before
            .iter()
            .position(|earlier| keeps_number(earlier, &gap))
        {
            let earlier = before.remove(at);
            (gap.id, gap.since) = (earlier.id, earlier.since);
        }
        state.last_gap = state.last_gap.max(gap.id);
        state.gaps.push(gap);
    }
    if !is_judged {
        // With no verdict, nothing says that the judge's gaps have been closed.
        state
            .gaps
            .extend(before.extract_if(.., |gap| gap.rule.is_none()));
    }
    Done::ok(format!(
        "{}, {} closed",
        plural(state.gaps.len(), "gap"),
        before.len()
    ))
}

/// Whether `new` takes over the number of `old`. Numbers are part of the state that a replay
/// compares, so this rule stays fixed while the run's gap matcher improves.
fn keeps_number(old: &Gap, new: &Gap) -> bool {
    const SHARED_TERMS: f64 = 0.5;
    let similarity = || Terms::of(&old.problem).similarity(&Terms::of(&new.problem));
    (&old.section, &old.rule) == (&new.section, &new.rule)
        && (old.rule.is_some() || similarity() >= SHARED_TERMS)
}

fn complete(criticism: Criticism, state: &State, settings: &Settings) -> Criticism {
    if settings.report.feedback == Feedback::Descriptive {
        return Criticism {
            section: None,
            query: None,
            ..criticism
        };
    }
    let goal = &settings.goal;
    let for_section = || {
        fresh(state, goal, criticism.section.as_ref()?)
            .into_iter()
            .next()
    };
    let query = criticism.query.clone().or_else(for_section);
    let query = query.unwrap_or_else(|| {
        format!(
            "{goal} {}",
            criticism.section.as_ref().unwrap_or(&criticism.problem)
        )
    });
    Criticism {
        query: Some(query),
        ..criticism
    }
}
