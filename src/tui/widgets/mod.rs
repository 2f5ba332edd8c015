//! The parts that screens are made of. None of them knows what a run is.

pub mod changes;
mod cursor;
mod input;
pub mod markdown;
mod panel;
mod sheet;

pub use cursor::{Cursor, Motion};
pub use input::Input;
pub use panel::{Panel, draw_row};
pub use sheet::{Piece, Sheet, piece, width_of};

use super::theme::Role;

/// A bar of `cells` cells, filled to `share` in halves of a cell.
pub fn bar(role: Role, share: f64, cells: usize) -> [Piece; 2] {
    let halves = (share.clamp(0.0, 1.0) * cells as f64 * 2.0).round() as usize;
    let filled = "━".repeat(halves / 2) + &"╸".repeat(halves % 2);
    [
        piece(role, filled),
        piece(Role::Border, "─".repeat(cells - halves.div_ceil(2))),
    ]
}

/// A column for each score from 0 to 100, and a dot for a round that has none.
pub fn sparkline(scores: impl Iterator<Item = Option<f64>>) -> String {
    let column = |score: f64| {
        ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(score.clamp(0.0, 99.0) * 0.08) as usize]
    };
    scores.map(|score| score.map_or('·', column)).collect()
}
