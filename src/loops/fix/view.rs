//! The fix loop's state as the round that screens and commands show.

use super::patch::unified;
use super::state::{Attempt, State};
use crate::run::{Doc, Query, QueryResult, Round};
use crate::store::RoundRecord;
use crate::text::one_line;

const OUTPUT: &str = "test output";

pub fn round(state: State, record: &RoundRecord) -> Round {
    let attempt = state
        .attempts
        .last()
        .filter(|own| own.round == record.number);
    let is_tested = record.has_taken("retest");
    let output = state.results.iter().map(|own| (OUTPUT, &own.output));
    let files = state.files.iter().map(|(path, text)| {
        (
            path.as_str(),
            state.changes.get(path).map_or(text, |own| &own.text),
        )
    });
    let doc = |(name, text): (&str, &String)| Doc {
        // A file that the patch has made comes after those of the tree.
        id: match name {
            OUTPUT => 1,
            _ => {
                2 + state
                    .tree
                    .files
                    .keys()
                    .chain(state.changes.keys())
                    .take_while(|own| *own != name)
                    .count() as u32
            }
        },
        url: name.to_owned(),
        title: name.to_owned(),
        text: text.as_str().into(),
        ..Doc::default()
    };
    Round {
        number: record.number,
        queries: attempt.map(edits).unwrap_or_default(),
        docs: output.chain(files).map(doc).collect(),
        report: is_tested.then(|| unified(&state.changes)),
        evaluation: state
            .evaluation()
            .filter(|_| is_tested || record.number == 1),
        gaps: (is_tested || record.number == 1).then_some(state.gaps.open),
        ..Round::default()
    }
}

fn edits(attempt: &Attempt) -> Vec<Query> {
    let result = match attempt.outcome.lines().next() {
        Some(note) => QueryResult::Acted {
            is_ok: attempt.is_kept,
            note: note.to_owned(),
        },
        None => QueryResult::Planned,
    };
    let texts = attempt.edits.iter().map(|edit| {
        format!(
            "{}: {} → {}",
            edit.file,
            one_line(&edit.find),
            one_line(&edit.replace)
        )
    });
    let section = Some(format!("{}: {}", attempt.class, attempt.cause));
    texts
        .map(|text| Query {
            text,
            section: section.clone(),
            gap: None,
            result: result.clone(),
        })
        .collect()
}
