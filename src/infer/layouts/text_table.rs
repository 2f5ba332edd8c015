//! A Markdown table with a row for each round.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Map;

use super::records::surround;
use super::{Candidate, Input, Standard, name_apart};
use crate::infer::decode::typed_rows;
use crate::infer::trace::Trace;
use crate::text::markdown;

/// Most bytes of the text around a table that are kept, for what they say of its measure.
const PREFACE_BYTES: usize = 2000;

pub fn propose(input: Input) -> Vec<Candidate> {
    let Some((document, text)) = input.log() else {
        return Vec::new();
    };
    // Tables with the same columns are runs of one kind.
    let mut kinds: IndexMap<Vec<String>, Vec<Trace>> = IndexMap::new();
    for table in markdown::tables(text) {
        let cells = |row: &Vec<String>| {
            table
                .header
                .iter()
                .cloned()
                .zip(row.iter().map(|cell| cell.as_str().into()))
                .collect()
        };
        let rows = typed_rows(table.rows.iter().map(cells).collect(), false);
        let mut trace = Trace::new(
            table.heading,
            rows.into_iter()
                .map(|row: Arc<_>| document.frame(row))
                .collect(),
        );
        let preface = &text[..text.floor_char_boundary(PREFACE_BYTES)];
        surround(
            &mut trace,
            Map::from_iter([("preface".into(), preface.into())]),
        );
        if trace.frames.len() > 1 {
            kinds.entry(table.header).or_default().push(trace);
        }
    }
    let candidate = |(nth, mut traces): (usize, Vec<Trace>)| {
        name_apart(&mut traces);
        let name = if nth == 1 {
            "table".to_owned()
        } else {
            format!("table-{nth}")
        };
        Candidate::new(
            &name,
            "a round for each row of its table",
            traces,
            Standard::CountedScores,
        )
        .weighing(0.5)
    };
    (1..).zip(kinds.into_values()).map(candidate).collect()
}
