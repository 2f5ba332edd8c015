//! The parts that screens are made of. None of them knows what a run is.

mod cursor;
mod input;
mod panel;

pub use crate::render::marks::bar;
pub use crate::render::{Piece, Sheet, changes, markdown, piece, width_of};
pub use cursor::{Cursor, Motion};
pub use input::Input;
pub use panel::{Panel, draw_row};

/// A column for each score from 0 to 100, and a dot for a round that has none.
pub fn sparkline(scores: impl Iterator<Item = Option<f64>>) -> String {
    let column = |score: f64| {
        ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(score.clamp(0.0, 99.0) * 0.08) as usize]
    };
    scores.map(|score| score.map_or('·', column)).collect()
}
