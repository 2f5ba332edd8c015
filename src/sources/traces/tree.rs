//! The spans of one trace, each followed by those within it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::span::Span;
use crate::run::{Call, CallKind};

/// A span whose parent has not arrived stands at the top. Spans are named by their index.
pub struct Tree<'a> {
    pub spans: Vec<&'a Span>,
    parents: Vec<Option<usize>>,
    /// For each span, the index after the last one within it.
    ends: Vec<usize>,
}

impl<'a> Tree<'a> {
    /// `spans` may be in any order. Of those with one id, the last counts.
    pub fn of(spans: &[&'a Span]) -> Self {
        let ids = spans.iter().map(|span| &*span.id);
        let ids: HashSet<&str> = ids.filter(|id| !id.is_empty()).collect();
        let unique = spans.iter().rev().copied().unique_by(|span| &span.id);
        let mut children: HashMap<Option<&str>, Vec<&Span>> = unique
            .sorted_by_key(|span| std::cmp::Reverse((span.start, span.end, &span.id)))
            .into_group_map_by(|span| ids.get(&*span.parent).copied());
        let mut take = |id, at| {
            children
                .remove(&id)
                .into_iter()
                .flatten()
                .map(move |it| (it, at))
        };
        let (mut pending, mut spans, mut parents) =
            (take(None, None).collect_vec(), vec![], vec![]);
        while let Some((span, parent)) = pending.pop() {
            pending.extend(take(Some(&span.id), Some(spans.len())));
            spans.push(span);
            parents.push(parent);
        }
        let mut ends = Vec::from_iter(1..=spans.len());
        for (at, parent) in parents.iter().enumerate().rev() {
            if let Some(parent) = *parent {
                ends[parent] = ends[parent].max(ends[at]);
            }
        }
        Self {
            spans,
            parents,
            ends,
        }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.spans.len()
    }

    /// The span `at`, and all that are within it.
    pub fn within(&self, at: usize) -> Range<usize> {
        at..self.ends[at]
    }

    pub fn parent(&self, at: usize) -> Option<usize> {
        self.parents[at]
    }

    pub fn children(&self, at: usize) -> impl Iterator<Item = usize> {
        let next = |child: &usize| self.ends.get(*child).copied();
        std::iter::successors(Some(at + 1), next).take_while(move |child| *child < self.ends[at])
    }

    /// The root leaves last, so a run that crashed or is still going has none.
    pub fn root(&self) -> Option<&'a Span> {
        self.spans
            .iter()
            .copied()
            .find(|span| span.parent.is_empty())
    }

    /// The call of the span `at`. Where both a framework and the client under it were
    /// instrumented, one call to a model has two spans, of which the outer counts.
    pub fn call(&self, at: usize) -> Option<&'a Arc<Call>> {
        let is_to_model = |at: usize| {
            self.spans[at]
                .to_call()
                .is_some_and(|it| it.kind == CallKind::Model)
        };
        let is_repeat = is_to_model(at) && self.parent(at).is_some_and(is_to_model);
        self.spans[at].to_call().filter(|_| !is_repeat)
    }

    /// The calls of those spans, in the order of asking.
    pub fn calls(&self, spans: impl IntoIterator<Item = usize>) -> Vec<Arc<Call>> {
        let calls = spans.into_iter().filter_map(|at| self.call(at)).cloned();
        calls.sorted_by_key(|call| call.started).collect()
    }
}
