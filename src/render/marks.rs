//! Small marks that recur: bars, changes of score, and the colours of a status or a score.

use itertools::Itertools;

use super::{Piece, Role, piece};
use crate::run::{Run, Scale, Standing, Status};

/// A bar of `cells` cells, filled to `share` in halves of a cell.
pub fn bar(role: Role, share: f64, cells: usize) -> [Piece; 2] {
    let halves = (share.clamp(0.0, 1.0) * cells as f64 * 2.0).round() as usize;
    let filled = "━".repeat(halves / 2) + &"╸".repeat(halves % 2);
    let track = "─".repeat(cells - halves.div_ceil(2));
    [piece(role, filled), piece(Role::Border, track)]
}

/// The shape of `scores` in at most `cells` columns, from their lowest to their highest. A column
/// shows the last score of the rounds that it stands for, and a dot where they have none.
pub fn sparkline(scores: &[Option<f64>], scale: Scale, cells: usize) -> String {
    // A full block would run into the row above.
    const COLUMNS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];
    let count = scores.len().min(cells);
    let last_of = |column: usize| {
        let rounds = column * scores.len() / count..(column + 1) * scores.len() / count;
        scores[rounds].iter().rev().find_map(|score| *score)
    };
    let shown = Vec::from_iter((0..count).map(last_of));
    let ends = shown.iter().flatten().minmax().into_option();
    let (low, high) = ends.map_or((0.0, 0.0), |(low, high)| (*low, *high));
    let span = (high - low).max(scale.least_span());
    let share = |score: f64| 0.5 + (score - low.midpoint(high)) / span;
    let column = |score: f64| COLUMNS[(share(score).clamp(0.0, 0.99) * 7.0) as usize];
    shown
        .iter()
        .map(|score| score.map_or('·', column))
        .collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparkline_shows_the_shape_of_the_whole_run() {
        let long = Vec::from_iter((0..70).map(f64::from));
        for (scores, expected) in [
            (&[60.0, 80.0, 60.0, 80.0][..], "▁▇▁▇"),
            (&[82.0, 82.5, 82.0], "▄▄▄"),
            (&long, "▁▂▃▄▅▆▇"),
            (&[], ""),
        ] {
            let scores = Vec::from_iter(scores.iter().copied().map(Some));
            assert_eq!(sparkline(&scores, Scale::default(), 7), expected);
        }
    }
}
