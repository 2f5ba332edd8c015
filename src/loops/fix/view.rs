//! The fix loop's state as the round that screens and commands show.

use super::patch::unified;
use super::state::{FileEdit, PatchAttempt, State};
use crate::loops::view;
use crate::run::{Query, QueryResult, Round};
use crate::store::RoundRecord;
use crate::text::one_line;

const OUTPUT: &str = "test output";

pub fn round(state: State, record: &RoundRecord) -> Round {
    let mut round = Round::default();
    if let Some(attempt) = state.attempt_of(record.number) {
        round.queries = edits(attempt);
    }
    if state.results.is_some() {
        round.docs = vec![view::doc(1, OUTPUT, OUTPUT, state.test_output())];
    }
    for (path, shown) in &state.files {
        // A file that the patch has made comes after those of the tree.
        let paths = state.tree.files.keys().chain(state.changes.keys());
        let id = 2 + paths.take_while(|other| *other != path).count();
        let text = state.changes.get(path).map_or(shown, |file| &file.text);
        round.docs.push(view::doc(id, path, path, text));
    }
    let is_tested = record.has_taken("retest");
    round.report = is_tested.then(|| unified(&state.changes));
    if is_tested || record.number == 1 {
        round.evaluation = state.evaluation();
        round.gaps = Some(state.gaps.open);
    }
    round
}

fn edits(attempt: &PatchAttempt) -> Vec<Query> {
    let result = match attempt.outcome.lines().next() {
        Some(note) => QueryResult::Acted {
            is_ok: attempt.is_kept,
            note: note.to_owned(),
        },
        None => QueryResult::Planned,
    };
    let section = format!("{}: {}", attempt.class, attempt.cause);
    let query = |edit: &FileEdit| {
        let (find, replace) = (one_line(&edit.find), one_line(&edit.replace));
        let text = format!("{}: {find} → {replace}", edit.file);
        view::query(text, Some(section.clone()), result.clone())
    };
    attempt.edits.iter().map(query).collect()
}
