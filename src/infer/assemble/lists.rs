//! The queries and gaps of a round, from lists that may also hold those of earlier rounds.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use crate::infer::cut::{CutTrace, RoundSpan};
use crate::infer::fields::FieldPath;
use crate::infer::fields::vocabulary::{is_log, spelling};
use crate::infer::values::{self, items};
use crate::run::FieldRole::{self, Gaps, Queries, Report};
use crate::run::{Gap, GapThreads, Query, QueryResult, Round};

/// Whether the list only ever grows. Gaps can do that by chance, so they need to do it twice.
pub fn accumulates(role: FieldRole, path: &FieldPath, cuts: &[CutTrace]) -> bool {
    let (mut pairs, mut growths) = (0, 0);
    for cut in cuts.iter().filter(|cut| !cut.trace.is_events) {
        let lists = cut.spans.iter().filter_map(|span| cut.value(role, span));
        for pair in lists.collect_vec().windows(2) {
            let (old, new) = (items(&pair[0]), items(&pair[1]));
            if !new.starts_with(old) {
                return false;
            }
            pairs += 1;
            growths += usize::from(!old.is_empty() && new.len() > old.len());
        }
    }
    let picks_one = path.keys().iter().any(|key| key.parse::<isize>().is_ok());
    if !picks_one && path.keys().iter().any(|key| is_log(key)) {
        let has_states = cuts.first().is_some_and(|cut| !cut.trace.is_events);
        return growths > 0 || (pairs == 0 && has_states);
    }
    let is_gaps = spelling(path.name()).ends_with("gaps");
    growths >= if is_gaps { 2 } else { 1 }
}

/// Whether the list has a list for each round, so that the last one is this round's.
pub fn is_by_round(cut: &CutTrace, role: FieldRole, span: &RoundSpan) -> bool {
    let has_lists = |list: Cow<Value>| items(&list).iter().all(Value::is_array);
    role == Queries && cut.value(role, span).is_some_and(has_lists)
}

/// The items that the round with the index `at` added to a list that accumulates.
fn added(cut: &CutTrace, role: FieldRole, at: usize) -> Vec<Value> {
    let span = &cut.spans[at];
    let list = cut.value(role, span).unwrap_or_default();
    let list = items(&list);
    let earlier = match &cut.spans[..at] {
        [] => cut.value_before(role, span),
        spans => spans.iter().rev().find_map(|span| cut.value(role, span)),
    };
    let skipped = match earlier.as_deref().map(items) {
        Some(earlier) if list.starts_with(earlier) => earlier.len(),
        None if cut.starts_midway() && is_by_round(cut, role, span) => list.len().saturating_sub(1),
        _ => 0,
    };
    list[skipped..].to_vec()
}

pub fn queries(cut: &CutTrace, at: usize, accumulates: bool) -> Vec<Query> {
    let query = |text| Query {
        text,
        section: None,
        gap: None,
        result: QueryResult::Unknown,
    };
    if accumulates {
        let added = added(cut, Queries, at);
        return added.iter().flat_map(values::queries).map(query).collect();
    }
    let lists = query_lists(cut, &cut.spans[at]);
    let texts = lists.iter().flat_map(|list| values::queries(list));
    texts.unique().map(query).collect()
}

/// Each value that the round's steps gave its queries. What the last of several steps writes is for
/// the next round to search.
fn query_lists<'a>(cut: &CutTrace<'a>, span: &RoundSpan) -> Vec<Cow<'a, Value>> {
    if cut.trace.is_events || (span.frames.len() == 1 && span.is_finished) {
        return cut.values(Queries, span).collect();
    }
    let key = cut.fields.path(Queries).and_then(FieldPath::first_key);
    let value = |at| cut.value_at(Queries, at);
    let is_written = |&at: &usize| {
        at == 0
            || value(at) != value(at - 1)
            || key.is_some_and(|key| cut.trace.frames[at].singles_out(key))
    };
    let mut steps = span.frames.clone();
    if span.is_finished {
        steps.end = span.close;
    }
    let mut lists = steps.filter(is_written).filter_map(value).collect_vec();
    if lists.is_empty() && span.is_finished {
        // A last step that writes the report as well has done the whole round.
        let before = span.close.saturating_sub(1);
        let writes_report = cut.value_at(Report, span.close) != cut.value_at(Report, before);
        lists.extend(value(if writes_report { span.close } else { before }));
    }
    lists
}

pub fn gaps(cut: &CutTrace, at: usize, accumulates: bool) -> Option<Vec<Gap>> {
    let span = &cut.spans[at];
    if !span.is_judged || span.lacks_critique {
        return None;
    }
    let path = cut.fields.path(Gaps)?;
    let state = &cut.trace.frames[span.close].state;
    // A field that is there and null has been cleared.
    let cleared = || match path.keys() {
        [name] => state.get(name).map(|_| Cow::default()),
        _ => (path.parent().get(state)?.get(path.name())).map(|_| Cow::default()),
    };
    let list = cut.value(Gaps, span).or_else(cleared)?;
    // With no score to say that the judge spoke, an empty text may as well be its failure.
    if *list == "" && !cut.fields.has(FieldRole::Score) {
        return None;
    }
    let listed: Cow<[Value]> = match accumulates {
        true => added(cut, Gaps, at).into(),
        false => items(&list).into(),
    };
    Some(match cut.fields.has_separate(Gaps) {
        true if !accumulates => values::gaps_in(&list),
        true => values::gaps(&listed),
        false => values::gaps(&values::feedback(&listed)),
    })
}

/// Numbers each gap by its thread, and ties each query to the gap that it is for, in all
/// rounds but the first `numbered`.
pub fn number_gaps(rounds: &mut [Arc<Round>], numbered: usize, threads: &GapThreads) {
    let (done, rounds) = rounds.split_at_mut(numbered);
    let mut open = (done.last().and_then(|round| round.gaps.clone())).unwrap_or_default();
    for round in rounds.iter_mut().map(Arc::make_mut) {
        for query in &mut round.queries {
            let is_for = |gap: &&Gap| {
                gap.query.as_ref() == Some(&query.text) || query.text.contains(&gap.problem)
            };
            query.gap = open.iter().find(is_for).map(|gap| gap.id);
        }
        let threads = threads.of(round);
        for (gap, thread) in round.gaps.iter_mut().flatten().zip(threads) {
            gap.id = *thread as u32 + 1;
            let earlier = open.iter().find(|earlier| earlier.id == gap.id);
            gap.since = earlier.map_or(round.number, |earlier| earlier.since);
        }
        open = round.gaps.clone().unwrap_or_default();
    }
}
