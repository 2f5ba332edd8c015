//! An attempt as the round that screens and commands show.

use super::state::{ActionStatus, State};
use crate::loops::view::{self, short_line};
use crate::run::{Fate, QueryResult, Round};
use crate::store::RoundRecord;

const TITLE_CELLS: usize = 200;

pub fn round(state: State, record: &RoundRecord) -> Round {
    let mut round = Round::default();
    // Until then, the state still holds the attempt before.
    if !record.has_taken("reflect") {
        return round;
    }
    let attempt = state.attempt;
    for (number, turn) in (1..).zip(&attempt.turns) {
        for action in &turn.actions {
            let (at, call) = (round.queries.len(), action.title());
            let mut result = QueryResult::Planned;
            if let Some(observed) = &action.result {
                let title = short_line(&observed.text, TITLE_CELLS);
                let doc = add_doc(&mut round, &call, &title, &observed.text);
                let fate = match number <= attempt.dropped {
                    true => Fate::Trimmed { doc },
                    false => Fate::Added { doc },
                };
                round.finds.push(view::find(&call, &title, &[at], fate));
                result = QueryResult::Acted {
                    is_ok: observed.is == ActionStatus::Done,
                    note: format!("turn {number}: {}", observed.is),
                };
            }
            round.queries.push(view::query(call, None, result));
        }
    }
    let steps = (1..).zip(&attempt.plan);
    let plan = steps.map(|(number, step)| format!("{number}. {}\n", step.text));
    for (name, text) in [
        ("the plan", plan.collect()),
        ("lessons", state.lessons.join("\n")),
        ("kept of the dropped turns", attempt.earlier),
    ] {
        if !text.is_empty() {
            add_doc(&mut round, name, name, &text);
        }
    }
    round.report = attempt.answer;
    round.gaps = attempt.evaluation.is_some().then_some(state.gaps.open);
    round.evaluation = attempt.evaluation;
    round
}

/// Returns the number of the new doc.
fn add_doc(round: &mut Round, url: &str, title: &str, text: &str) -> u32 {
    let id = round.docs.len() + 1;
    round.docs.push(view::doc(id, url, title, text));
    id as u32
}
