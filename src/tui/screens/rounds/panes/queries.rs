//! The queries of a round, and what each brought.

use super::{Room, View};
use crate::render::{Piece, Role, Sheet, Styled, piece, width_of};
use crate::run::{FieldRole, Query, QueryResult, Round};
use crate::text::format::plural;
use crate::text::{self, truncate};
use crate::tui::pages::Item;
use crate::tui::widgets::{Title, title};

/// Most rows for one query. Enter shows the rest.
const MOST_ROWS: usize = 6;

pub(super) fn write(sheet: &mut Sheet, view: View) -> Title {
    let (round, labels) = (view.round, view.run.labels);
    if view.lacks(sheet, FieldRole::Queries) {
        return title(labels.queries, []);
    }
    for (at, query) in round.queries.iter().enumerate() {
        let [goal, rest] = without_goal(&query.text, &view.run.goal);
        let text = [
            goal.muted(),
            truncate(rest, MOST_ROWS * sheet.width).plain(),
        ];
        let (result, is_bare) = (
            result(round, at, query),
            query.result == QueryResult::Unknown,
        );
        let fits = width_of(&text) + text::width(result.text()) < sheet.width;
        sheet.link(view.link(Item::Query(at)), |sheet| {
            if view.room == Room::Short && fits && !is_bare {
                return sheet.spread(text, [result]);
            }
            sheet.hanging(["• ".muted().only_if(is_bare)], text);
            if !result.text().is_empty() {
                sheet.line(["  ".plain(), result]);
            }
        });
    }
    if round.queries.is_empty() {
        let nothing = if labels.is_research {
            "nothing new to search for"
        } else {
            "none"
        };
        view.nothing(sheet, nothing);
    }
    title(
        labels.queries,
        [round.sent_queries().count().to_string().plain()],
    )
}

/// An ellipsis for the goal, which opens most queries, and the rest of the query.
pub(super) fn without_goal<'a>(query: &'a str, goal: &str) -> [&'a str; 2] {
    match query.strip_prefix(goal) {
        Some(rest) if rest.starts_with(' ') => ["…", rest],
        _ => ["", query],
    }
}

/// What the query at index `at` brought.
pub fn result(round: &Round, at: usize, query: &Query) -> Piece {
    let about_gap = |words: fn(u32) -> String| query.gap.map(words).unwrap_or_default();
    let purpose = about_gap(|gap| format!("gap {gap}: "));
    let new = round.finds_of(at).filter(|find| find.fate.is_new()).count();
    let role = |is_ok| if is_ok { Role::Muted } else { Role::Warn };
    match &query.result {
        QueryResult::Unknown => about_gap(|gap| format!("for gap {gap}")).muted(),
        QueryResult::Acted { is_ok, note } => piece(role(*is_ok), note),
        QueryResult::Planned => (purpose + "planned").muted(),
        QueryResult::Repeats { round } => format!("repeats round {round}, not sent").warn(),
        QueryResult::Failed { .. } => (purpose + "search failed").bad(),
        QueryResult::Found { hits: 0 } => (purpose + "nothing found").warn(),
        QueryResult::Found { hits } if round.finds.is_empty() => {
            (purpose + &plural(*hits, "hit")).muted()
        }
        QueryResult::Found { hits } => {
            piece(role(new > 0), format!("{purpose}{new} new of {hits}"))
        }
    }
}
