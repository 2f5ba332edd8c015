//! Pure functions over runs. They know the round model, and nothing of where a run came from.

pub mod blame;
pub mod calibration;
mod diff;
pub mod doctor;
pub mod ledger;
pub mod otlp;
pub mod post_mortem;
pub mod prose;
pub mod structure;
mod tuning;
pub mod what_if;

pub use diff::{Diff, Section, SectionChange, Side};
pub use tuning::Tuning;
