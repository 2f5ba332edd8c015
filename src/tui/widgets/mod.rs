//! The parts that screens are made of.

pub mod chart;
mod cursor;
mod panel;
mod panes;

pub use cursor::{Cursor, Motion};
pub use panel::{Pane, Panel, Title, draw_row, title};
pub use panes::Panes;

/// The index `by` places from `at` in a ring of `length`.
pub fn around(at: usize, by: isize, length: usize) -> usize {
    (at as isize + by).rem_euclid(length.max(1) as isize) as usize
}
