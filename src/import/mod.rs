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
mod origin;
mod recorded;
mod roles;
mod rounds;
mod source;
mod state_files;
#[cfg(test)]
mod tests;
mod trace;
mod tracker;
mod view;

pub use decode::{json_within, parse_answer};
pub use langgraph::exit_without_copies;
use mapping::Mapping;
pub use mapping::field_paths;
pub use origin::Origin;
pub use source::{Reading, Source};
pub use state_files::saved_states;
pub use tracker::Tracker;
pub use view::evaluation_of;
