//! Pure functions over runs. They know the round model, and nothing of where a run came from.

mod diff;
pub mod prose;
pub mod structure;

pub use diff::{Diff, Section, SectionChange, Side};
