//! The parts that screens are made of. None of them knows what a run is.

mod cursor;
mod input;
pub mod markdown;
mod panel;
mod sheet;

pub use cursor::{Cursor, Motion};
pub use input::Input;
pub use panel::{Panel, draw_row};
pub use sheet::{Piece, Sheet, piece, width_of};

/// A bar of `cells` cells, filled to `share` in eighths of a cell.
pub fn bar(share: f64, cells: usize) -> String {
    let eighths = (share.clamp(0.0, 1.0) * cells as f64 * 8.0).round() as usize;
    let partial = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
    crate::text::pad(&("█".repeat(eighths / 8) + partial), cells)
}

/// A column for each score from 0 to 100, and a dot for a round that has none.
pub fn sparkline(scores: impl Iterator<Item = Option<f64>>) -> String {
    let column = |score: f64| {
        ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(score.clamp(0.0, 99.0) * 0.08) as usize]
    };
    scores.map(|score| score.map_or('·', column)).collect()
}
