//! A list for each field, with an item for each round: `{"score_history": [...], "drafts": [...]}`.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::records::surround;
use super::{Candidate, Document, Input, Standard, name_apart};
use crate::infer::decode::entries;
use crate::infer::fields::Measure;
use crate::infer::fields::vocabulary::{has_word, is_counter, is_one_of, words};
use crate::infer::trace::Trace;

/// Words that say that a list has an item for each round.
const OVER_TIME: &str = "history curve trajectory progression trend per by round rounds iteration \
                         iterations 历史 每轮 各轮";
/// A list of objects tells more of each round than a list of numbers does.
const PRIOR: f64 = -1.5;

pub fn propose(input: Input) -> Vec<Candidate> {
    let of_document = |document: &Document| {
        let records = document.records().iter();
        records
            .filter_map(|record| trace(document, record))
            .collect_vec()
    };
    let lone = input.documents.iter().filter(|it| it.file.round.is_none());
    let mut traces = lone.flat_map(of_document).collect_vec();
    name_apart(&mut traces);
    let layout = "a round for each place in its lists";
    let candidate =
        |traces| Candidate::new("lists", layout, traces, Standard::Scores).weighing(PRIOR);
    Vec::from_iter((!traces.is_empty()).then(|| candidate(traces)))
}

fn trace(document: &Document, record: &Value) -> Option<Trace> {
    let lists = || entries(record).filter_map(|(name, list)| Some((name, list.as_array()?)));
    // Without such a sign, the numbers may be those of several judges.
    let is_counted = |count: usize| {
        let length = |value: &Value| {
            value
                .as_u64()
                .or(value.as_array().map(|it| it.len() as u64))
        };
        entries(record).any(|(name, value)| is_counter(name) && length(value) == Some(count as u64))
    };
    let (_, scores) = lists().find(|(name, items)| {
        items.len() > 1
            && items.iter().all(Value::is_number)
            && Measure::of(&singular(name)) == Some(Measure::Quality)
            && (has_word(name, OVER_TIME) || is_counted(items.len()))
    })?;
    let columns = lists()
        .filter(|(_, items)| items.len() == scores.len())
        .collect_vec();
    let frame = |at: usize| {
        let cells = columns
            .iter()
            .map(|(name, items)| (singular(name), items[at].clone()));
        document.frame(Value::from_iter(cells))
    };
    let mut trace = Trace::new("", (0..scores.len()).map(frame).collect());
    let others = entries(record).filter(|(key, _)| columns.iter().all(|(name, _)| name != key));
    surround(
        &mut trace,
        Map::from_iter(others.map(|(key, value)| (key.clone(), value.clone()))),
    );
    Some(trace)
}

/// The name of one item: `score` for `scores_by_round`.
fn singular(name: &str) -> String {
    let own = words(name)
        .into_iter()
        .filter(|word| !is_one_of(word, OVER_TIME));
    let name = Some(own.collect_vec().join("_"))
        .filter(|own| !own.is_empty())
        .unwrap_or(name.to_owned());
    match (
        name.strip_suffix("sses"),
        name.strip_suffix("ies"),
        name.strip_suffix('s'),
    ) {
        (Some(stem), ..) => format!("{stem}ss"),
        (_, Some(stem), _) => format!("{stem}y"),
        (.., Some(stem)) if !stem.ends_with('s') => stem.to_owned(),
        _ => name,
    }
}
