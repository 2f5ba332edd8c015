//! The docs of a round, and which of them came and went.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::infer::cut::{CutTrace, RoundSpan};
use crate::infer::values::docs;
use crate::run::FieldRole::Docs;
use crate::run::{Doc, Fate, Find, Round};

/// The items of the list of docs that was read last, each with the docs in it.
#[derive(Default)]
pub struct DocCache<'a>(Vec<(&'a Arc<Value>, Vec<Doc>)>);

impl<'a> DocCache<'a> {
    /// Absent where the state has no field for docs.
    pub fn docs(&mut self, cut: &CutTrace<'a>, span: &RoundSpan) -> Option<Vec<Doc>> {
        let state = &cut.trace.frames[span.close].state;
        let shared = match cut.fields.paths(Docs) {
            [] => return None,
            [path] if path.keys().len() == 1 => state.shared_items(path.name()),
            _ => None,
        };
        let in_events = cut.values(Docs, span).flat_map(|value| docs(&value));
        Some(match shared {
            _ if cut.trace.is_events => in_events.collect(),
            Some(items) => self.read(items),
            None => docs(&cut.value(Docs, span).unwrap_or_default()),
        })
    }

    /// A round keeps most docs of the one before it, in their order, and those are not read again.
    fn read(&mut self, items: &'a [Arc<Value>]) -> Vec<Doc> {
        let mut cached = std::mem::take(&mut self.0).into_iter();
        for item in items {
            let known = cached.find(|(old, _)| Arc::ptr_eq(old, item));
            self.0.push(known.unwrap_or_else(|| (item, docs(item))));
        }
        self.0.iter().flat_map(|(_, docs)| docs).cloned().collect()
    }
}

/// Lists the docs that `round` added and dropped.
pub fn changes(round: &Round, previous: Option<&Round>) -> Vec<Find> {
    let before = match previous {
        Some(previous) => &previous.docs[..],
        None if round.number > 1 => return Vec::new(),
        None => &[],
    };
    let mut finds = only_in(&round.docs, before, |doc| Fate::Added { doc });
    if round.is_finished {
        finds.extend(only_in(before, &round.docs, |doc| Fate::Dropped { doc }));
    }
    finds
}

fn only_in(docs: &[Doc], others: &[Doc], fate: fn(u32) -> Fate) -> Vec<Find> {
    let mut texts = FxHashMap::<_, Vec<&Arc<str>>>::default();
    texts.reserve(others.len());
    for doc in others {
        texts.entry(key(doc)).or_default().push(&doc.text);
    }
    let is_missing = |doc: &&Doc| {
        let mut alike = texts.get(&key(doc)).into_iter().flatten();
        !alike.any(|text| Arc::ptr_eq(text, &doc.text) || **text == doc.text)
    };
    let find = |doc: &Doc| Find {
        url: doc.url.clone(),
        title: doc.title.clone(),
        queries: Vec::new(),
        fate: fate(doc.id),
    };
    docs.iter().filter(is_missing).map(find).collect()
}

/// What tells most docs apart, without the cost of hashing their whole texts.
fn key(doc: &Doc) -> (&str, &str, usize) {
    let opening = &doc.text[..doc.text.floor_char_boundary(64)];
    (&doc.url, opening, doc.text.len())
}
