//! Rounds side by side: each is a column, and the four panes are aligned bands.

use std::sync::Arc;

use itertools::Itertools;
use ratatui::layout::Rect;

use super::panes::{self, Room, View};
use crate::render::{Role, Sheet, Styled, piece, width_of};
use crate::run::{Round, Run};
use crate::tui::pages::{Item, RoundItem};
use crate::tui::ui::Ui;
use crate::tui::widgets::{Cursor, Pane, Panel, around, title};

const COLUMNS: Pane = Pane::Named("columns");
const MIN_COLUMN_CELLS: usize = 26;
const SEPARATOR: &str = " │ ";
const SEPARATOR_CELLS: usize = 3;

/// The rounds that fit around the selected one, and the width of each.
fn window<'a>(run: &'a Run, selected: &Round, area: Rect) -> (&'a [Arc<Round>], usize) {
    let (all, room) = (
        &run.rounds,
        usize::from(Panel::inside(area).width) + SEPARATOR_CELLS,
    );
    let count = (room / (MIN_COLUMN_CELLS + SEPARATOR_CELLS))
        .min(all.len())
        .max(1);
    let at = all.partition_point(|round| round.number < selected.number);
    let first = at
        .saturating_sub(count / 2)
        .min(all.len().saturating_sub(count));
    (
        &all[first..all.len().min(first + count)],
        room / count - SEPARATOR_CELLS,
    )
}

/// The round whose column holds the screen column `x`.
pub fn round_at(run: &Run, selected: &Round, area: Rect, x: u16) -> Option<u32> {
    let (rounds, width) = window(run, selected, area);
    let x = usize::from(x.checked_sub(Panel::inside(area).x)?);
    Some(rounds.get(x / (width + SEPARATOR_CELLS))?.number)
}

/// Moves the cursor to the start of another band.
pub fn step_band(ui: &mut Ui, by: isize) {
    ui.panes.move_cursor(COLUMNS, |cursor, panel| {
        let links = &panel.sheet.links;
        let band = |at: usize| match links[at].target.downcast_ref() {
            Some(RoundItem(_, Item::Query(_))) => 0,
            Some(RoundItem(_, Item::Find(_) | Item::Doc(_))) => 1,
            Some(RoundItem(_, Item::Gap(_))) => 3,
            _ => 2,
        };
        let starts = (0..links.len())
            .dedup_by(|a, b| band(*a) == band(*b))
            .collect_vec();
        let current = starts.partition_point(|start| *start <= cursor.link);
        let next = around(current.saturating_sub(1), by, starts.len());
        let link = starts.get(next).copied().unwrap_or(0);
        let top = links
            .get(link)
            .map_or(0, |link| link.rows.start.saturating_sub(1));
        Cursor { top, link }.clamped(panel)
    });
}

pub fn panel(run: &Run, selected: &Round, area: Rect) -> Panel {
    let (rounds, width) = window(run, selected, area);
    COLUMNS.panel(area, |sheet| {
        for kind in panes::of(run) {
            let cell = |round: &Arc<Round>| {
                let view = View {
                    unfolded: None,
                    run,
                    round,
                    room: Room::Column,
                };
                cell(kind.write, view, round.number == selected.number, width)
            };
            sheet.beside(rounds.iter().map(cell).collect(), SEPARATOR);
        }
        let [first, last, all] = [rounds.first(), rounds.last(), run.rounds.last()]
            .map(|round| round.map_or(selected.number, |round| round.number));
        title(
            &format!("Rounds {first} to {last}"),
            [format!("of {all}").plain()],
        )
    })
}

/// One pane of one round. It names its round, so that it is known however far the sheet scrolls.
fn cell(write: panes::Write, view: View, is_selected: bool, width: usize) -> Sheet {
    let mut body = Sheet::new(width);
    let mut name = write(&mut body, view);
    let number = if is_selected {
        format!("[round {}]", view.round.number).accent()
    } else {
        body.unlink();
        format!("round {}", view.round.number).muted()
    };
    let rule = width.saturating_sub(width_of(&name) + number.text().len() + 2);
    name.push(piece(Role::Border, format!(" {}", "─".repeat(rule))).only_if(rule > 0));
    let mut cell = Sheet::new(width);
    cell.spread(name, [number]);
    cell.beside(vec![body], "");
    cell
}
