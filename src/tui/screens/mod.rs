//! The screens. Each is a function from what is open to panels.

pub mod diff;
pub mod doctor;
pub mod replay;
pub mod report;
pub mod rounds;
pub mod runs;
pub mod tune;

use super::theme::Role;
use super::widgets::{Panel, Piece, piece};
use crate::run::{Run, Scale, Standing, Status};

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

pub fn status_role(status: &Status) -> Role {
    match status {
        Status::Running => Role::Accent,
        Status::Finished { accepted: true, .. } => Role::Good,
        Status::Finished { .. } => Role::Bad,
        Status::Interrupted | Status::Suspended(_) => Role::Warn,
        Status::External(Standing::Before(_)) => Role::Accent,
        Status::External(Standing::Waiting(_)) => Role::Warn,
        Status::External(Standing::Failed(_)) => Role::Bad,
        Status::Unknown | Status::External(_) => Role::Muted,
    }
}

/// Whether a score reaches the run's threshold.
pub fn score_role(run: &Run, score: f64) -> Role {
    match run.policy {
        Some(policy) if score >= policy.threshold => Role::Good,
        Some(_) => Role::Warn,
        None if run.scale == Some(Scale::PassFail) && score < 1.0 => Role::Warn,
        None if run.scale == Some(Scale::PassFail) => Role::Good,
        None => Role::Text,
    }
}

/// The difference from an earlier score, as the two are shown; empty where there is none.
pub fn gain(scale: Scale, now: Option<f64>, before: Option<f64>) -> Piece {
    let delta = now
        .zip(before)
        .map_or(0.0, |(now, before)| scale.gain(now, before));
    let is_shown = delta != 0.0 && scale != Scale::PassFail;
    piece(
        if delta < 0.0 { Role::Bad } else { Role::Good },
        if is_shown {
            format!("{delta:+}")
        } else {
            String::new()
        },
    )
}
