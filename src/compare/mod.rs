//! Compares rounds with each other, groups of runs with each other, and runs with what other settings would have made of them.

pub mod calibration;
pub mod diff;
pub mod groups;
mod interval;
mod tuning;
pub mod what_if;
pub mod yardstick;

pub use diff::{Diff, Section, SectionChange, Side};
pub use tuning::Tuning;
