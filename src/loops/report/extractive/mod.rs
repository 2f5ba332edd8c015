//! The back end that uses no model: it quotes sentences of the sources, and scores by counting.
//!
//! It answers in the form that a model would, so the steps cannot tell the two apart.

mod judge;
mod quotes;
mod rank;
mod read;
mod write;

pub use judge::judge;
pub use read::read;
pub use write::write;
