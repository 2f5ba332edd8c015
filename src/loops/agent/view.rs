//! An attempt as the round that screens and commands show.

use super::state::{Ending, State};
use crate::run::{Doc, Fate, Find, Query, QueryResult, Round};
use crate::store::RoundRecord;
use crate::text::{one_line, truncate};

const NOTE_CELLS: usize = 200;

pub fn round(state: State, record: &RoundRecord) -> Round {
    let mut round = Round {
        number: record.number,
        ..Round::default()
    };
    // Until then, the state still holds the attempt before.
    if !record.has_taken("reflect") {
        return round;
    }
    let attempt = state.attempt;
    let turns = attempt.turns.iter().enumerate();
    for (turn, action) in turns.flat_map(|(at, turn)| turn.actions.iter().map(move |own| (at, own)))
    {
        let (at, title) = (round.queries.len(), action.title());
        let mut result = QueryResult::Planned;
        if let Some(observed) = &action.result {
            let opening = truncate(&one_line(&observed.text), NOTE_CELLS).into_owned();
            let doc = hold(&mut round, &title, &opening, &observed.text);
            round.finds.push(Find {
                url: title.clone(),
                title: opening,
                queries: vec![at],
                fate: if turn < attempt.dropped {
                    Fate::Trimmed { doc }
                } else {
                    Fate::Added { doc }
                },
            });
            let note = match observed.is {
                Ending::Done => "done",
                Ending::Failed => "failed",
                Ending::Rejected => "rejected",
            };
            result = QueryResult::Acted {
                is_ok: observed.is == Ending::Done,
                note: format!("turn {}: {note}", turn + 1),
            };
        }
        round.queries.push(Query {
            text: title,
            section: None,
            gap: None,
            result,
        });
    }
    let plan = attempt
        .plan
        .iter()
        .zip(1..)
        .map(|(step, number)| format!("{number}. {}\n", step.text));
    for (name, text) in [
        ("the plan", plan.collect()),
        ("lessons", state.lessons.join("\n")),
        ("kept of the dropped turns", attempt.earlier),
    ] {
        if !text.is_empty() {
            hold(&mut round, name, name, &text);
        }
    }
    Round {
        report: attempt.answer,
        gaps: attempt.evaluation.is_some().then_some(state.gaps.open),
        evaluation: attempt.evaluation,
        ..round
    }
}

/// Returns the number of the new doc.
fn hold(round: &mut Round, url: &str, title: &str, text: &str) -> u32 {
    let id = round.docs.len() as u32 + 1;
    round.docs.push(Doc {
        id,
        url: url.to_owned(),
        title: title.to_owned(),
        text: text.into(),
        ..Doc::default()
    });
    id
}
