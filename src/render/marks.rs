//! Small marks that recur: bars, changes of score, and the colours of a status or a score.

use super::{Piece, Role, piece};
use crate::run::{Run, Scale, Standing, Status};

/// A bar of `cells` cells, filled to `share` in halves of a cell.
pub fn bar(role: Role, share: f64, cells: usize) -> [Piece; 2] {
    let halves = (share.clamp(0.0, 1.0) * cells as f64 * 2.0).round() as usize;
    let filled = "━".repeat(halves / 2) + &"╸".repeat(halves % 2);
    let track = "─".repeat(cells - halves.div_ceil(2));
    [piece(role, filled), piece(Role::Border, track)]
}

/// A column for each share from 0 to 1, and a dot where there is none.
pub fn sparkline(shares: impl Iterator<Item = Option<f64>>) -> String {
    const COLUMNS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let column = |share: f64| COLUMNS[(share.clamp(0.0, 0.99) * 8.0) as usize];
    shares.map(|share| share.map_or('·', column)).collect()
}

/// The difference from an earlier score, as the two are shown; empty where there is none.
pub fn gain(run: &Run, now: Option<f64>, before: Option<f64>) -> Piece {
    let Some((now, before)) = now.zip(before) else {
        return Piece::default();
    };
    let scale = run.scale();
    let gain = scale.gain(now, before);
    let is_worse = run.direction.is_better(before, now);
    let role = if is_worse { Role::Bad } else { Role::Good };
    piece(role, format!("{gain:+}")).only_if(gain != 0.0 && scale != Scale::PassFail)
}

pub fn status_role(status: &Status) -> Role {
    match status {
        Status::Running | Status::External(Standing::Before(_)) => Role::Accent,
        Status::Finished { accepted: true, .. } => Role::Good,
        Status::Finished { .. } | Status::External(Standing::Failed(_)) => Role::Bad,
        Status::Interrupted | Status::Suspended(_) => Role::Warn,
        Status::External(Standing::Waiting(_)) => Role::Warn,
        Status::Unknown | Status::External(_) => Role::Muted,
    }
}

/// The role that says whether a score reaches the run's threshold.
pub fn score_role(run: &Run, score: f64) -> Role {
    match run.policy.and_then(|policy| policy.known_threshold()) {
        Some(threshold) if run.direction.reaches(score, threshold) => Role::Good,
        Some(_) => Role::Warn,
        None if run.scale == Some(Scale::PassFail) && score < 1.0 => Role::Warn,
        None if run.scale == Some(Scale::PassFail) => Role::Good,
        None => Role::Text,
    }
}
