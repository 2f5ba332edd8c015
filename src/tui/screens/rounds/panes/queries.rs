//! The queries of a round, and what each brought.

use super::{Room, View};
use crate::render::Role;
use crate::run::{FieldRole, Query, QueryResult, Round};
use crate::text;
use crate::text::format::plural;
use crate::tui::screens::title;
use crate::tui::target::Item;
use crate::tui::widgets::{Piece, Sheet, piece, width_of};

/// Enter shows the rest.
const MOST_ROWS: usize = 6;

pub(super) fn queries(sheet: &mut Sheet, view: View) -> Vec<Piece> {
    if view.lacks(sheet, FieldRole::Queries) {
        return title(view.run.labels.queries, []);
    }
    for (at, query) in view.round.queries.iter().enumerate() {
        sheet.link(view.target(Item::Query(at)), |sheet| {
            let (text, result) = (
                query_text(&query.text, &view.run.goal),
                query_result(view.round, at, query),
            );
            let is_bare = query.result == QueryResult::Unknown;
            if view.room == Room::Short
                && !is_bare
                && width_of(&text) + text::width(result.text()) < sheet.width
            {
                return sheet.spread(text, [result]);
            }
            let brief = |own: Piece| {
                piece(
                    own.role,
                    text::truncate(own.text(), MOST_ROWS * sheet.width),
                )
            };
            let text = Vec::from_iter(text.into_iter().map(brief));
            sheet.hanging(
                Vec::from_iter(is_bare.then(|| piece(Role::Muted, "• "))),
                text,
            );
            if !result.text().is_empty() {
                sheet.line([piece(Role::Text, "  "), result]);
            }
        });
    }
    if view.round.queries.is_empty() {
        let is_research = view.run.labels.is_research;
        view.nothing(
            sheet,
            if is_research {
                "nothing new to search for"
            } else {
                "none"
            },
        );
    }
    title(
        view.run.labels.queries,
        [piece(
            Role::Text,
            view.round.sent_queries().count().to_string(),
        )],
    )
}

/// The goal opens most queries, so what follows it is what stands out.
pub(super) fn query_text(query: &str, goal: &str) -> Vec<Piece> {
    match query
        .strip_prefix(goal)
        .filter(|rest| rest.starts_with(' '))
    {
        Some(rest) => vec![piece(Role::Muted, "…"), piece(Role::Text, rest)],
        None => vec![piece(Role::Text, query)],
    }
}

pub fn query_result(round: &Round, at: usize, query: &Query) -> Piece {
    let purpose = query
        .gap
        .map_or(String::new(), |gap| format!("gap {gap}: "));
    let new = round.finds_of(at).filter(|find| find.fate.is_new()).count();
    match &query.result {
        QueryResult::Unknown => piece(
            Role::Muted,
            query
                .gap
                .map_or(String::new(), |gap| format!("for gap {gap}")),
        ),
        QueryResult::Acted { is_ok, note } => {
            piece(if *is_ok { Role::Muted } else { Role::Warn }, note)
        }
        QueryResult::Planned => piece(Role::Muted, purpose + "planned"),
        QueryResult::Repeats { round } => {
            piece(Role::Warn, format!("repeats round {round}, not sent"))
        }
        QueryResult::Failed { .. } => piece(Role::Bad, purpose + "search failed"),
        QueryResult::Found { hits: 0 } => piece(Role::Warn, purpose + "nothing found"),
        QueryResult::Found { hits } if round.finds.is_empty() => {
            piece(Role::Muted, purpose + &plural(*hits, "hit"))
        }
        QueryResult::Found { hits } => piece(
            if new == 0 { Role::Warn } else { Role::Muted },
            format!("{purpose}{new} new of {hits}"),
        ),
    }
}
