//! The screen turned round: rounds are columns, and the four panes are aligned rows.

use std::ops::Range;

use ratatui::layout::Rect;

use super::panes::{self, Room, View};
use crate::render::Role;
use crate::run::{Round, Run};
use crate::tui::screens::{Pane, Panels, title};
use crate::tui::target::{Item, Target};
use crate::tui::widgets::{Panel, Sheet, piece, width_of};

const MIN_COLUMN: usize = 26;
const SEPARATOR: &str = " │ ";
const SEPARATOR_CELLS: usize = 3;

/// The indexes of the rounds that fit, and the width of each.
fn window(run: &Run, selected: &Round, width: usize) -> (Range<usize>, usize) {
    let room = width + SEPARATOR_CELLS;
    let count = (room / (MIN_COLUMN + SEPARATOR_CELLS))
        .min(run.rounds.len())
        .max(1);
    let at = run
        .rounds
        .partition_point(|round| round.number < selected.number);
    let first = at
        .saturating_sub(count / 2)
        .min(run.rounds.len().saturating_sub(count));
    (
        first..(first + count).min(run.rounds.len()),
        room / count - SEPARATOR_CELLS,
    )
}

/// The round whose column holds the screen column `x`.
pub fn round_at(run: &Run, selected: &Round, area: Rect, x: u16) -> Option<u32> {
    let inside = Panel::inside(area);
    let (mut shown, width) = window(run, selected, inside.width.into());
    let at = shown.nth(usize::from(x.checked_sub(inside.x)?) / (width + SEPARATOR_CELLS))?;
    Some(run.rounds[at].number)
}

/// Which of the four rows a target is in.
pub fn band(target: &Target) -> usize {
    match target {
        Target::Item(_, Item::Query(_)) => 0,
        Target::Item(_, Item::Find(_) | Item::Doc(_)) => 1,
        Target::Item(_, Item::Gap(_)) => 3,
        _ => 2,
    }
}

pub fn panels(run: &Run, selected: &Round, area: Rect) -> Panels {
    let fill = |sheet: &mut Sheet| {
        let (shown, width) = window(run, selected, sheet.width);
        let rounds = &run.rounds[shown];
        for (_, fill) in panes::ALL {
            let columns = rounds.iter().map(|round| {
                let is_selected = round.number == selected.number;
                let mut body = Sheet::new(width);
                let name = fill(
                    &mut body,
                    View {
                        run,
                        round,
                        room: Room::Column,
                    },
                );
                if !is_selected {
                    body.unlink();
                }
                // Each row names its round, so that the columns can be told apart however far it is
                // scrolled.
                let number = match is_selected {
                    true => piece(Role::Accent, format!("[round {}]", round.number)),
                    false => piece(Role::Muted, format!("round {}", round.number)),
                };
                let rule =
                    "─".repeat(width.saturating_sub(width_of(&name) + number.text().len() + 2));
                let mut column = Sheet::new(width);
                column.spread(
                    [
                        name,
                        vec![piece(
                            Role::Border,
                            if rule.is_empty() {
                                rule
                            } else {
                                format!(" {rule}")
                            },
                        )],
                    ]
                    .concat(),
                    [number],
                );
                column.beside(vec![body], "");
                column
            });
            sheet.beside(columns.collect(), SEPARATOR);
        }
        let [first, last] = [rounds.first(), rounds.last()]
            .map(|round| round.map_or(selected.number, |r| r.number));
        let all = run
            .rounds
            .last()
            .map_or(selected.number, |round| round.number);
        title(
            &format!("Rounds {first} to {last}"),
            [piece(Role::Text, format!("of {all}"))],
        )
    };
    vec![(Pane::Comparison, Panel::new(area, fill))]
}
