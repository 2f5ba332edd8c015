//! `gaps`: turns every criticism into a section, a problem and a query, without a call.

use super::queries::fresh;
use super::state::{Criticism, State};
use crate::config::{Feedback, Settings};
use crate::engine::Done;
use crate::run::Gap;
use crate::text::Terms;
use crate::text::format::plural;

/// Two of the judge's problems in one section that share this much of their terms are one.
const SAME_PROBLEM: f64 = 0.5;

pub fn step(state: &mut State, settings: &Settings, round: u32) -> Done {
    let Some(evaluation) = &state.evaluation else {
        return Done::skipped("no report");
    };
    let is_judged = evaluation.score().is_some();
    let mut before = std::mem::take(&mut state.gaps);
    for criticism in std::mem::take(&mut state.criticisms) {
        let criticism = complete(criticism, state, settings);
        if state
            .gaps
            .iter()
            .any(|gap| is_same(gap, &criticism) && gap.problem == criticism.problem)
        {
            continue;
        }
        let earlier = before
            .iter()
            .position(|gap| is_same(gap, &criticism))
            .map(|at| before.remove(at));
        let (id, since) = earlier.map_or((state.last_gap + 1, round), |gap| (gap.id, gap.since));
        state.last_gap = state.last_gap.max(id);
        let Criticism {
            section,
            problem,
            query,
            rule,
        } = criticism;
        state.gaps.push(Gap {
            id,
            section,
            problem,
            query,
            rule,
            since,
        });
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

fn is_same(gap: &Gap, criticism: &Criticism) -> bool {
    let is_alike =
        || Terms::of(&gap.problem).similarity(&Terms::of(&criticism.problem)) >= SAME_PROBLEM;
    gap.section == criticism.section
        && gap.rule == criticism.rule
        && (gap.rule.is_some() || is_alike())
}
