//! Where runs are kept. Nothing here writes to a user's files or runs their code.

mod catalogue;
mod files;
mod follow;
mod journal;
mod langgraph;
mod location;
mod open;
mod source;
mod state_files;
#[cfg(test)]
mod tests;

pub use catalogue::{Catalogue, Listing, Outline};
pub use follow::Followed;
pub use langgraph::exit_without_copies;
pub use location::Location;
pub use open::{Opened, open, open_alone, open_run};
pub use source::{Reading, Source};
pub use state_files::saved_states;
