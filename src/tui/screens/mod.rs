//! The screens. Each is a function from what is open to panels.

pub mod diff;
pub mod doctor;
pub mod replay;
pub mod report;
pub mod rounds;
pub mod runs;
pub mod tune;

use super::widgets::{Panel, Piece, piece};
use crate::render::Role;
pub use crate::render::marks::{gain, score_role, status_role};

/// From this width on, panes stand side by side.
pub const WIDE: u16 = 110;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Screen {
    Rounds,
    Report,
    Diff,
    Replay,
    Tune,
    Doctor,
    Runs,
}

impl Screen {
    pub const ALL: [(Self, &str); 7] = [
        (Self::Rounds, "Rounds"),
        (Self::Report, "Report"),
        (Self::Diff, "Diff"),
        (Self::Replay, "Replay"),
        (Self::Tune, "Tune"),
        (Self::Doctor, "Doctor"),
        (Self::Runs, "Runs"),
    ];
}

/// Names a panel, so that its cursor outlives any one layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pane {
    Queries,
    Docs,
    Score,
    Gaps,
    Steps,
    Comparison,
    Report,
    Source,
    Coverage,
    Diff,
    Timeline,
    Tree,
    LastStep,
    Knobs,
    Outcome,
    Sweep,
    Findings,
    Ledger,
    Detail,
    Runs,
    /// The page at this depth.
    Page(usize),
}

/// In the order in which Tab visits them.
pub type Panels = Vec<(Pane, Panel)>;

/// A name in the heading style, and then remarks.
pub fn title(name: &str, remarks: impl IntoIterator<Item = Piece>) -> Vec<Piece> {
    let remarks = remarks
        .into_iter()
        .filter(|remark| !remark.text().is_empty());
    let spaced = remarks.flat_map(|remark| {
        [
            piece(
                Role::Muted,
                if remark.role == Role::Muted {
                    " · "
                } else {
                    " "
                },
            ),
            remark,
        ]
    });
    [piece(Role::Heading, name)]
        .into_iter()
        .chain(spaced)
        .collect()
}
