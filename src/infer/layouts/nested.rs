//! Rounds in a list within a record, such as `history`, or under a key each, such as `round_1`.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::records::{surround, trace_of, unwrapped};
use super::{Candidate, Document, Input, Standard, name_apart};
use crate::infer::decode::{entries, is_message};
use crate::infer::fields::vocabulary::{
    NameMatch, has_word, is_one_of, is_settings_or_docs, name_match,
};
use crate::infer::fields::{FieldPath, Mapping};
use crate::infer::names::round_in;
use crate::infer::trace::Trace;
use crate::infer::values;
use crate::run::{FieldRole, State};
use crate::text::{preview, truncate};

/// Lists that hold rounds, whatever is in them.
const ROUNDS: &str = "rounds iterations attempts trials 轮次";
/// Words in the names of lists whose items follow one another.
const SEQUENCES: &str = "round rounds iteration iterations attempts trials history generations \
                         revisions versions trajectory cycles 轮次 历史 迭代";
/// Most keys and lists that lead to the rounds.
const DEPTH: usize = 4;
/// How many lists are weighed.
const MOST_LISTS: usize = 12;
const NAME_CELLS: usize = 60;

/// One list of items that may be rounds, and the object that holds it.
struct List<'a> {
    document: &'a Document,
    holder: &'a Value,
    /// The holder's fields that the items are in.
    keys: Vec<&'a str>,
    /// The key that the run has in a map of runs.
    label: Option<&'a str>,
    /// Each item, with the round that its key gives.
    items: Vec<(Option<u32>, &'a Value)>,
}

struct Finder<'a> {
    document: &'a Document,
    mapping: &'a Mapping,
    /// By their path, which leaves out the lists and maps on the way.
    found: IndexMap<FieldPath, Vec<List<'a>>>,
}

pub fn propose(input: Input) -> Vec<Candidate> {
    let mut found = IndexMap::new();
    for document in input.documents.iter().filter(|it| it.content.is_json()) {
        let mut finder = Finder {
            document,
            mapping: input.mapping,
            found,
        };
        for record in document.records() {
            finder.search(record, &FieldPath::default(), None, DEPTH);
        }
        found = finder.found;
    }
    let is_wanted =
        |path: &FieldPath| input.mapping.rounds.is_none() || is_mapped(path, input.mapping);
    let likeliest = (found.into_iter())
        .sorted_by_key(|(path, _)| (!is_wanted(path), !has_word(path.name(), SEQUENCES)));
    let candidate = |(path, lists)| candidate(&path, lists, input.mapping);
    likeliest.take(MOST_LISTS).map(candidate).collect()
}

/// `--map round=history.n` names the list too.
fn is_mapped(path: &FieldPath, mapping: &Mapping) -> bool {
    let named = mapping.rounds.as_deref().map(FieldPath::parse);
    let named = named.or_else(|| mapping.path(FieldRole::Round).cloned());
    named.is_some_and(|named| !path.keys().is_empty() && named.keys().starts_with(path.keys()))
}

impl<'a> Finder<'a> {
    fn search(
        &mut self,
        holder: &'a Value,
        path: &FieldPath,
        label: Option<&'a str>,
        depth: usize,
    ) {
        let Some(depth) = depth.checked_sub(1) else {
            return;
        };
        if holder.is_array() {
            self.take(path, &Value::Null, Vec::new(), label, objects(holder));
        }
        let keyed = keyed_rounds(holder);
        if !keyed.is_empty() {
            let (keys, items) = keyed.into_iter().unzip();
            return self.take(path, holder, keys, label, items);
        }
        let is_map = is_map_of_runs(holder);
        for (key, value) in entries(holder).filter(|(_, it)| it.is_array() || it.is_object()) {
            let (path, label) = match is_map {
                true => (path.clone(), Some(key.as_str())),
                false => (path.join(key), label),
            };
            if holds_no_rounds(key) && !is_mapped(&path, self.mapping) {
                continue;
            }
            let is_hit = |item: &Value| item.get("url").is_some() && values::is_doc(item);
            if value
                .as_array()
                .is_some_and(|items| items.iter().all(is_hit))
                && !is_mapped(&path, self.mapping)
            {
                continue;
            }
            let holder = if is_map { &Value::Null } else { holder };
            let keyed = keyed_rounds(value);
            match value.as_array() {
                Some(items) => {
                    self.take(&path, holder, vec![key], label, objects(value));
                    (items.iter()).for_each(|item| self.search(item, &path, None, depth));
                }
                None if !keyed.is_empty() && keyed.len() == entries(value).count() => {
                    let items = keyed.into_iter().map(|(_, item)| item);
                    self.take(&path, holder, vec![key], label, items.collect());
                }
                None => self.search(value, &path, label, depth),
            }
        }
    }

    fn take(
        &mut self,
        path: &FieldPath,
        holder: &'a Value,
        keys: Vec<&'a str>,
        label: Option<&'a str>,
        items: Vec<(Option<u32>, &'a Value)>,
    ) {
        if items.is_empty() {
            return;
        }
        let lists = self.found.entry(path.clone()).or_default();
        // Each snapshot of a run repeats the history of the one before.
        lists.pop_if(|last| {
            last.label == label && last.items.len() < items.len() && items.starts_with(&last.items)
        });
        lists.push(List {
            document: self.document,
            holder,
            keys,
            label,
            items,
        });
    }
}

fn holds_no_rounds(key: &str) -> bool {
    let is_role = |role| matches!(name_match(role, key), Some(NameMatch::Usual(_)));
    is_settings_or_docs(key) || is_role(FieldRole::Gaps)
}

fn objects(list: &Value) -> Vec<(Option<u32>, &Value)> {
    let items = list.as_array().into_iter().flatten();
    let objects = items.filter(|item| item.is_object() && !is_message(item));
    objects.map(|item| (None, item)).collect()
}

/// The objects under keys such as `round_1`, or under numbers in a row if there are no other keys.
fn keyed_rounds(map: &Value) -> Vec<(&str, (Option<u32>, &Value))> {
    let has_list =
        |item: &Value| entries(item).any(|(key, it)| it.is_array() && has_word(key, SEQUENCES));
    let numbers =
        entries(map).map(|(key, item)| key.parse::<u32>().ok().filter(|_| !has_list(item)));
    let numbers = numbers.collect::<Option<Vec<_>>>().unwrap_or_default();
    // Keys such as 1, 2, 4 and 8 are sizes.
    let are_numbers = numbers
        .iter()
        .sorted()
        .tuple_windows()
        .all(|(a, b)| b - a == 1)
        && !numbers.is_empty();
    let objects = entries(map).filter(|(_, item)| item.is_object());
    let numbered = objects.filter_map(|(key, item)| {
        let number = key
            .parse()
            .ok()
            .filter(|_| are_numbers)
            .or_else(|| round_in(key))?;
        Some((key.as_str(), (Some(number), item)))
    });
    let rounds = numbered.collect_vec();
    match rounds.len() > 1 || rounds.len() == entries(map).count() {
        true => rounds,
        false => Vec::new(),
    }
}

/// Whether the keys name runs, as those of `{"task-1": [...], "task-2": [...]}` do.
fn is_map_of_runs(map: &Value) -> bool {
    let shape = |(key, run): (&String, &'_ Value)| {
        let names = entries(run.get(0).unwrap_or(run)).map(|(name, _)| name.clone());
        let names = names.take(2).collect_vec();
        (!names.is_empty() && !has_word(key, SEQUENCES)).then(|| (run.is_array(), names))
    };
    entries(map).count() > 1 && matches!(entries(map).map(shape).all_equal_value(), Ok(Some(_)))
}

fn candidate(path: &FieldPath, lists: Vec<List>, mapping: &Mapping) -> Candidate {
    let is_keyed = lists.iter().all(|list| list.items[0].0.is_some());
    let outers = lists.iter().map(List::outer).collect_vec();
    let names = run_names(&lists, &outers, mapping);
    let trace = |((list, outer), key): ((&List, _), _)| {
        let frames = list.items.iter().map(|(number, item)| {
            let mut state = unwrapped(&Arc::new(Value::clone(item)));
            if let Some((fields, number)) = Arc::make_mut(&mut state).as_object_mut().zip(*number) {
                fields.entry("round").or_insert(number.into());
            }
            let mut frame = list.document.frame(state);
            // The number in the file's name is not that of these rounds.
            frame
                .file
                .iter_mut()
                .filter(|file| file.round.is_some())
                .for_each(|file| {
                    (Arc::make_mut(file).round, Arc::make_mut(file).score) = (None, None);
                });
            frame
        });
        let mut trace = Trace {
            key,
            ..trace_of(frames.collect())
        };
        surround(&mut trace, outer);
        trace
    };
    let mut traces = lists.iter().zip(outers).zip(names).map(trace).collect_vec();
    if mapping.path(FieldRole::Run).is_none() || traces.iter().any(|it| it.key.is_empty()) {
        name_apart(&mut traces);
    } else {
        traces = by_name(traces);
    }
    let standard = match path.name() {
        name if is_one_of(name, ROUNDS) || is_mapped(path, mapping) => Standard::Declared,
        "" if is_keyed => Standard::Declared,
        name if has_word(name, SEQUENCES) => Standard::Verdicts,
        _ => Standard::OrderAndVerdicts,
    };
    let prior = if is_mapped(path, mapping) {
        f64::from(u8::MAX)
    } else {
        0.0
    };
    match path.keys() {
        [] => Candidate::new("items", "a round for each item", traces, standard),
        _ => Candidate::new(
            &path.to_string(),
            &format!("a round for each item of `{path}`"),
            traces,
            standard,
        ),
    }
    .weighing(prior)
}

/// Records that the user's field gives one name are one run.
fn by_name(traces: Vec<Trace>) -> Vec<Trace> {
    let mut runs: IndexMap<String, Trace> = IndexMap::new();
    for mut trace in traces {
        let frames = std::mem::take(&mut trace.frames);
        runs.entry(trace.key.clone())
            .or_insert(trace)
            .frames
            .extend(frames);
    }
    runs.into_values().collect()
}

/// The mapped field, else the key in a map of runs, else the likeliest field that differs in each.
fn run_names(lists: &[List], outers: &[Map<String, Value>], mapping: &Mapping) -> Vec<String> {
    let named = |value: &Value| truncate(&preview(value), NAME_CELLS).into_owned();
    if let Some(path) = mapping.path(FieldRole::Run) {
        let name =
            |outer: &Map<_, _>| Some(named(&*path.get(&State::from(Value::from(outer.clone())))?));
        return outers
            .iter()
            .map(|outer| name(outer).unwrap_or_default())
            .collect();
    }
    let mut values: HashMap<&String, Vec<String>> = HashMap::new();
    for (key, value) in outers.iter().flatten() {
        if (value.is_string() || value.is_number()) && name_match(FieldRole::Run, key).is_some() {
            values.entry(key).or_default().push(named(value));
        }
    }
    values.retain(|_, names| names.len() == lists.len() && names.iter().all_unique());
    let best = values
        .into_iter()
        .min_by_key(|(key, _)| (name_match(FieldRole::Run, key), *key));
    match lists
        .iter()
        .map(|list| list.label.map(String::from))
        .collect()
    {
        Some(labels) => labels,
        None => best.map_or_else(
            || lists.iter().map(|list| list.document.run_name()).collect(),
            |(_, names)| names,
        ),
    }
}

impl List<'_> {
    fn outer(&self) -> Map<String, Value> {
        let others = entries(self.holder).filter(|(key, _)| !self.keys.contains(&key.as_str()));
        others
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}
