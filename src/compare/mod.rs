//! Compares rounds with each other, and runs with what other settings would have made of them.

pub mod calibration;
pub mod diff;
mod tuning;
pub mod what_if;

pub use diff::{Diff, Section, SectionChange, Side};
pub use tuning::Tuning;
