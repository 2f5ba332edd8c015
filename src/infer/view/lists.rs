//! A round's own queries, docs and gaps, and how they follow from the round before.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::Value;

use super::Cut;
use crate::infer::fields::{is_log, spelling};
use crate::infer::roles::{self, items};
use crate::infer::rounds::Span;
use crate::run::FieldRole::{self, Docs, Gaps, Queries, Report};
use crate::run::{Doc, Fate, Find, Gap, GapThreads, Query, QueryResult, Round};

/// Whether the list only ever grows. Gaps can do that by chance, so they need to do it twice.
pub fn accumulates(role: FieldRole, cuts: &[Cut]) -> bool {
    let Some((choice, path)) = cuts
        .first()
        .and_then(|cut| cut.fields.choice(role).zip(cut.fields.path(role)))
    else {
        return false;
    };
    if let Some(said) = choice.accumulates {
        return said;
    }
    let (mut pairs, mut growths) = (0, 0);
    for cut in cuts.iter().filter(|cut| !cut.trace.is_events) {
        let lists = Vec::from_iter(cut.spans.iter().filter_map(|span| cut.value(role, span)));
        for pair in lists.windows(2) {
            let (old, new) = (items(&pair[0]), items(&pair[1]));
            if !new.starts_with(old) {
                return false;
            }
            pairs += 1;
            growths += usize::from(!old.is_empty() && new.len() > old.len());
        }
    }
    let picks_one = path.keys().iter().any(|key| key.parse::<isize>().is_ok());
    let is_named_so = !picks_one && path.keys().iter().any(|key| is_log(key));
    let needed = if spelling(path.name()).ends_with("gaps") && !is_named_so {
        2
    } else {
        1
    };
    growths >= needed || (is_named_so && pairs == 0 && !cuts[0].trace.is_events)
}

/// Whether the list has a list for each round, so that the last one is this round's.
pub fn is_by_round(cut: &Cut, role: FieldRole, span: &Span) -> bool {
    role == Queries
        && cut
            .value(role, span)
            .is_some_and(|list| items(&list).iter().all(Value::is_array))
}

/// What the round added to a list that accumulates.
fn added(cut: &Cut, role: FieldRole, at: usize) -> Vec<Value> {
    let span = &cut.spans[at];
    let list = cut.value(role, span).unwrap_or_default();
    let earlier = match at.checked_sub(1) {
        Some(previous) => cut.spans[..=previous]
            .iter()
            .rev()
            .find_map(|span| cut.value(role, span)),
        None => cut
            .before(span)
            .and_then(|frame| cut.fields.get(role, frame)),
    };
    let skipped = match earlier {
        Some(earlier) if items(&list).starts_with(items(&earlier)) => items(&earlier).len(),
        None if cut.starts_midway() && is_by_round(cut, role, span) => {
            items(&list).len().saturating_sub(1)
        }
        _ => 0,
    };
    items(&list)[skipped..].to_vec()
}

pub fn queries(cut: &Cut, at: usize, accumulates: bool) -> Vec<Query> {
    let span = &cut.spans[at];
    let texts = match accumulates {
        true => roles::queries(&added(cut, Queries, at)),
        false => {
            let texts = written(cut, span)
                .into_iter()
                .flat_map(|list| roles::queries(items(&list)));
            Vec::from_iter(IndexSet::<_>::from_iter(texts))
        }
    };
    let query = |text| Query {
        text,
        section: None,
        gap: None,
        result: QueryResult::Unknown,
    };
    texts.into_iter().map(query).collect()
}

/// Each value that the round's steps gave its queries. What the last of several steps writes is for
/// the next round to search.
fn written<'a>(cut: &Cut<'a>, span: &Span) -> Vec<Cow<'a, Value>> {
    if cut.trace.is_events || (span.frames.len() == 1 && span.is_finished) {
        return cut.values(Queries, span).collect();
    }
    let (frames, key) = (
        &cut.trace.frames,
        cut.fields.path(Queries).and_then(|path| path.first_key()),
    );
    let value = |at: usize| cut.fields.get(Queries, &frames[at]);
    let is_written = |at: &usize| {
        *at == 0
            || value(*at) != value(*at - 1)
            || key.is_some_and(|key| frames[*at].singles_out(key))
    };
    let end = if span.is_finished {
        span.close
    } else {
        span.frames.end
    };
    let own = Vec::from_iter(
        (span.frames.start..end)
            .filter(is_written)
            .filter_map(value),
    );
    let report = |at: usize| cut.fields.get(Report, &frames[at]);
    let writes_report = report(span.close) != report(span.close.saturating_sub(1));
    match own.is_empty() && span.is_finished {
        // A last step that writes the report as well has done the whole round.
        true if writes_report => value(span.close).into_iter().collect(),
        true => value(span.close.saturating_sub(1)).into_iter().collect(),
        false => own,
    }
}

pub fn gaps(cut: &Cut, at: usize, accumulates: bool) -> Option<Vec<Gap>> {
    let span = &cut.spans[at];
    // A field that is there and null has been cleared.
    let is_cleared = || {
        let path = cut.fields.path(Gaps)?;
        let state = &cut.trace.frames[span.close].state;
        let is_there = match path.keys() {
            [name] => state.get(name).is_some(),
            _ => path.parent().get(state)?.get(path.name()).is_some(),
        };
        is_there.then(Cow::default)
    };
    let list = cut
        .value(Gaps, span)
        .or_else(is_cleared)
        .filter(|_| span.is_judged && !span.lacks_critique)?;
    let mut own = if accumulates {
        added(cut, Gaps, at)
    } else {
        items(&list).to_vec()
    };
    if cut.fields.path(Gaps) == cut.fields.path(Report) {
        own = roles::feedback(&own);
    }
    Some(roles::gaps(&own))
}

/// The items of the list of docs that was read last, with what each came to.
#[derive(Default)]
pub struct Held<'a>(Vec<(&'a Arc<Value>, Vec<Doc>)>);

impl<'a> Held<'a> {
    /// Absent where the state has no field for them.
    pub fn docs(&mut self, cut: &Cut<'a>, span: &Span) -> Option<Vec<Doc>> {
        let shared = match cut.fields.paths(Docs) {
            [] => return None,
            [path] if path.keys().len() == 1 => {
                cut.trace.frames[span.close].state.shared_items(path.name())
            }
            _ => None,
        };
        Some(match shared {
            _ if cut.trace.is_events => cut
                .values(Docs, span)
                .flat_map(|own| roles::docs(&own))
                .collect(),
            Some(items) => self.read(items),
            None => roles::docs(&cut.value(Docs, span).unwrap_or_default()),
        })
    }

    /// A round keeps most docs of the one before it, in their order, and those are not read again.
    fn read(&mut self, items: &'a [Arc<Value>]) -> Vec<Doc> {
        let mut old = std::mem::take(&mut self.0).into_iter();
        self.0.extend(items.iter().map(|item| {
            old.find(|(own, _)| Arc::ptr_eq(own, item))
                .unwrap_or_else(|| (item, roles::docs(item)))
        }));
        self.0.iter().flat_map(|(_, docs)| docs).cloned().collect()
    }
}

/// Numbers each gap by its thread, and ties each query to the gap that it is for.
pub fn number_gaps(rounds: &mut [Arc<Round>], threads: &GapThreads) {
    let mut open: Vec<Gap> = Vec::new();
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
            gap.since = open
                .iter()
                .find(|open| open.id == gap.id)
                .map_or(round.number, |open| open.since);
        }
        open = round.gaps.clone().unwrap_or_default();
    }
}

/// Says which docs came and went.
pub fn find_changes(round: &mut Round, previous: Option<&Round>) {
    if previous.is_none() && round.number > 1 {
        return;
    }
    let held = previous.map_or(&[][..], |previous| &previous.docs);
    let only_in = |own: &[Doc], other: &[Doc], fate: fn(u32) -> Fate| {
        let other = BTreeSet::from_iter(other.iter().map(|doc| (&doc.url, &doc.text)));
        let find = |doc: &Doc| Find {
            url: doc.url.clone(),
            title: doc.title.clone(),
            queries: Vec::new(),
            fate: fate(doc.id),
        };
        Vec::from_iter(
            own.iter()
                .filter(|doc| !other.contains(&(&doc.url, &doc.text)))
                .map(find),
        )
    };
    round.finds = only_in(&round.docs, held, |doc| Fate::Added { doc });
    if round.is_finished {
        round
            .finds
            .extend(only_in(held, &round.docs, |doc| Fate::Dropped { doc }));
    }
}
