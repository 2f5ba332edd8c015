//! The four panes of a round. Both orientations of the screen are made of them.

pub mod docs;
pub mod gaps;
pub mod queries;
mod score;

use crate::render::{Piece, Role, Sheet, Styled, width_of};
use crate::run::{FieldRole, Round, Run};
use crate::text;
use crate::tui::pages::{Item, RoundItem, fields};
use crate::tui::widgets::{Pane, Title, title};

/// Writes a pane, and returns its title.
pub type Write = fn(&mut Sheet, View) -> Title;

pub struct PaneKind {
    pub pane: Pane,
    role: FieldRole,
    /// Its share of a wide screen.
    pub share: u16,
    pub write: Write,
}

const fn kind(name: &'static str, role: FieldRole, share: u16, write: Write) -> PaneKind {
    PaneKind {
        pane: Pane::Named(name),
        role,
        share,
        write,
    }
}

static ALL: [PaneKind; 4] = [
    kind("queries", FieldRole::Queries, 26, queries::write),
    kind("docs", FieldRole::Docs, 31, docs::write),
    kind("score", FieldRole::Score, 34, score::write),
    kind("gaps", FieldRole::Gaps, 29, gaps::write),
];

/// The panes that `run` has something for, or may yet have.
///
/// A loop is steered by its score, so that pane stays, to say what would fill it.
pub fn of(run: &Run) -> impl Iterator<Item = &'static PaneKind> {
    let is_starting = fields::is_starting(run);
    (ALL.iter())
        .filter(move |kind| is_starting || !run.lacks(kind.role) || kind.role == FieldRole::Score)
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub run: &'a Run,
    pub round: &'a Round,
    pub room: Room,
    /// The row to write in full, where no panel is left to show it.
    pub unfolded: Option<&'a RoundItem>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Room {
    /// A tall, narrow pane: rows wrap, and reasons are given.
    Tall,
    /// A short, wide pane: a row for each thing where that will do.
    Short,
    /// A column beside other rounds, so what they show already is left out.
    Column,
}

impl<'a> View<'a> {
    fn link(self, item: Item) -> RoundItem {
        RoundItem(self.round.number, item)
    }

    /// Adds a selectable row, which is cut short unless it is the unfolded one.
    fn row(self, sheet: &mut Sheet, item: RoundItem, mark: Piece, text: &[Piece], end: &[Piece]) {
        let is_unfolded = self.unfolded == Some(&item);
        let left = [std::slice::from_ref(&mark), text].concat();
        let is_cut = width_of(&left) + width_of(end) + end.len() > sheet.width;
        sheet.link(item, |sheet| match is_unfolded && is_cut {
            true => sheet.hanging([mark], [text, &[" ".plain()], end].concat()),
            false => sheet.spread(left, end),
        });
    }

    fn previous(self) -> Option<&'a Round> {
        self.run.round_before(self.round)
    }

    /// Shows the last round's pane, dimmed, while an unfinished round has nothing for it yet.
    fn stand_in(self, sheet: &mut Sheet, name: &str, write: Write) -> Title {
        let is_waiting = !self.round.is_finished && self.room != Room::Column;
        let Some(round) = self.previous().filter(|_| is_waiting) else {
            match self.run.provenance.is_built_in() {
                true => self.nothing(sheet, "no report to judge"),
                false => self.nothing(sheet, "not saved in this round"),
            }
            return title(name, []);
        };
        write(sheet, Self { round, ..self });
        for piece in sheet.rows.iter_mut().flatten() {
            piece.role = Role::Muted;
        }
        title(name, [format!("round {}", round.number).muted()])
    }

    /// Says whether the run has no field for `role`, and then writes which would fill the pane.
    fn lacks(self, sheet: &mut Sheet, role: FieldRole) -> bool {
        match self.room {
            Room::Column => self.run.lacks(role),
            _ => fields::advise(sheet, self.run, role),
        }
    }

    fn nothing(self, sheet: &mut Sheet, when_finished: &str) {
        let text = if self.round.is_finished {
            when_finished
        } else {
            "not yet"
        };
        sheet.paragraph(text.muted());
    }
}

/// Writes as much of `text` as two rows hold, after `mark`.
fn two_lines(sheet: &mut Sheet, mark: Piece, text: &Piece) {
    let room = sheet.width.saturating_sub(text::width(mark.text()));
    let rows = text::wrap(text.text(), room.max(1));
    sheet.line([mark, text.slice(rows[0].clone())]);
    if let Some(second) = rows.get(1) {
        sheet.line(["  ".plain(), text.slice(second.start..text.text().len())]);
    }
}
