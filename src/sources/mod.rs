//! Where runs are kept. Nothing here runs a user's code, or writes any file but a saved mapping.
//!
//! ```text
//! Location ─▶ Source ─▶ traces ─▶ secrets hidden ─▶ infer ─▶ runs
//!                └─ a built-in run's journal ─────────────────▲
//! ```

mod address;
mod calls;
mod catalogue;
mod copies;
mod discovery;
mod files;
mod follow;
pub mod journal;
mod langgraph;
mod listing;
mod loaded;
mod location;
mod open;
mod secrets;
#[cfg(test)]
mod tests;
mod traces;

use std::path::PathBuf;

use anyhow::Result;

pub use address::Address;
pub use catalogue::Catalogue;
pub use files::FileSet;
pub use follow::Followed;
pub use langgraph::exit_without_copies;
pub use listing::{Listing, Outline};
pub use loaded::{Loaded, Reading, warm_up};
pub use location::Location;
pub use open::{Opened, open, open_alone, open_pair, open_run, split_round};

use self::loaded::Reader;
use crate::run::Run;
use crate::store::History;

/// Gives a source if the location holds its kind.
type Kind = fn(&Location) -> Option<Box<dyn Source>>;

/// The first kind that takes a location reads it.
const KINDS: &[Kind] = &[
    journal::JournalSource::at,
    journal::SnapshotSource::at,
    langgraph::Database::at,
    langgraph::Postgres::at,
    traces::TraceFiles::at,
    files::Files::at,
];

trait Source: Send {
    /// Reads what is new, and says whether there was any. `files` are the location's right now.
    /// With `is_live`, what is half written is waited for, and is no error.
    fn refresh(&mut self, files: &[PathBuf], is_live: bool) -> Result<bool>;

    /// The runs in what has been read. An external source hands its traces to `reader` for this.
    fn runs(&self, reader: &mut Reader) -> Vec<Run>;

    /// The history of its run, if that is built in.
    fn history(&self) -> Option<&History> {
        None
    }

    /// Where its runs go on, if it has more than it has read.
    fn next_page(&self) -> Option<Address> {
        None
    }

    /// Has the refreshes that follow read the next page too.
    fn read_more(&mut self) {}

    /// Whether a folder may fill with its kind, so that a list should not hold them all in full.
    fn is_bulky(&self) -> bool {
        false
    }

    /// Whether it may hold anything at all, so that only its contents show that it is a loop's.
    fn is_plain_data(&self) -> bool {
        false
    }
}
