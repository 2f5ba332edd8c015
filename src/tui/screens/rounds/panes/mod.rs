//! The four panes of a round. Both orientations of the screen are made of them.

mod docs;
mod gaps;
mod queries;
mod score;

pub use docs::find_pieces;
pub use gaps::place;
pub use queries::query_result;

use self::docs::docs;
use self::gaps::gaps;
use self::queries::queries;
use self::score::score;
use crate::render::Role;
use crate::run::{FieldRole, Round, Run};
use crate::text;
use crate::tui::pages::fields;
use crate::tui::screens::{Pane, title};
use crate::tui::target::{Item, Target};
use crate::tui::widgets::{Piece, Sheet, piece};

/// Writes a pane, and returns its title.
type Fill = fn(&mut Sheet, View) -> Vec<Piece>;

pub const ALL: [(Pane, Fill); 4] = [
    (Pane::Queries, queries),
    (Pane::Docs, docs),
    (Pane::Score, score),
    (Pane::Gaps, gaps),
];

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub run: &'a Run,
    pub round: &'a Round,
    pub room: Room,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Room {
    /// A tall, narrow pane: rows wrap, and reasons are given.
    Tall,
    /// A short, wide pane: a row for each thing where that will do.
    Short,
    /// Beside other rounds, so what they show already is left out.
    Column,
}

impl<'a> View<'a> {
    fn target(self, item: Item) -> Target {
        Target::Item(self.round.number, item)
    }

    fn previous(self) -> Option<&'a Round> {
        self.run.round_before(self.round)
    }

    /// An unfinished round that has nothing yet for a pane shows the last round's in the meantime.
    fn stand_in(self, sheet: &mut Sheet, name: &str, fill: Fill) -> Vec<Piece> {
        match self
            .previous()
            .filter(|_| !self.round.is_finished && self.room != Room::Column)
        {
            Some(round) => {
                fill(sheet, Self { round, ..self });
                sheet
                    .rows
                    .iter_mut()
                    .flatten()
                    .for_each(|piece| piece.role = Role::Muted);
                title(
                    name,
                    [piece(Role::Muted, format!("round {}", round.number))],
                )
            }
            None => {
                self.nothing(
                    sheet,
                    if self.run.provenance.is_built_in() {
                        "no report to judge"
                    } else {
                        "not saved in this round"
                    },
                );
                title(name, [])
            }
        }
    }

    /// Says whether the run has no field for `role`, and then which would fill the pane.
    fn lacks(self, sheet: &mut Sheet, role: FieldRole) -> bool {
        match self.room {
            Room::Column => self.run.lacks(role),
            _ => fields::advise(sheet, self.run, role),
        }
    }

    fn nothing(self, sheet: &mut Sheet, when_finished: &str) {
        sheet.paragraph(piece(
            Role::Muted,
            if self.round.is_finished {
                when_finished
            } else {
                "not yet"
            },
        ));
    }
}

/// As much of `text` as two rows hold, after `mark`.
fn two_lines(sheet: &mut Sheet, mark: Piece, text: &Piece) {
    let rows = text::wrap(
        text.text(),
        sheet.width.saturating_sub(text::width(mark.text())).max(1),
    );
    sheet.line([mark, text.slice(rows[0].clone())]);
    if let Some(second) = rows.get(1) {
        sheet.line([
            piece(Role::Text, "  "),
            text.slice(second.start..text.text().len()),
        ]);
    }
}
