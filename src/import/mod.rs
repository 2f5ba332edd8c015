//! Other people's state, as runs. Nothing here writes to their files or runs their code.
//!
//! ```text
//! files ─┬─ decode ─▶ values ─ files::records ─┬─▶ traces ─ mapping ─▶ rounds ─ view ─▶ runs
//!        └─ langgraph ─▶ checkpoints ──────────┘
//! ```

mod decode;
mod files;
mod langgraph;
mod mapping;
mod roles;
mod rounds;
mod source;
#[cfg(test)]
mod tests;
mod trace;
mod view;

use mapping::Mapping;
pub use mapping::field_paths;
pub use source::{Origin, Reading, Source};
