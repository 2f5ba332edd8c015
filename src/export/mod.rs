//! Runs in the formats of other tools.

pub mod collector;
pub mod otlp;
pub mod post_mortem;
