//! Run folders on disk. The journal is authoritative; every other file is derived from it.
//!
//! The state of a loop is opaque JSON here: only the loop's own code gives it a meaning.

mod event;
mod folder;
mod history;
mod journal;
pub mod notes;
mod program;
mod rewind;
mod snapshot;
pub mod trust;

use anyhow::{Result, bail};

pub use event::{Amendment, Event, Header, StepRecord};
pub use folder::{RoundSummary, RunFolder, Summary};
pub use history::{History, RoundRecord};
pub use journal::{Journal, Tail};
pub use program::{
    Cause, Ending, ProgramEvent, ProgramHeader, ProgramJournal, ProgramLog, SeenCall, StateFacts,
};
pub use rewind::Position;
pub use snapshot::Snapshot;

/// The version of the files in a run folder. Raise it only together with a migration.
pub const FORMAT: u32 = 1;

/// Parses one of our JSON documents, refusing a newer format before trying to make sense of it.
fn parse_versioned<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Versioned { format } = serde_json::from_slice(bytes)?;
    if format > FORMAT {
        bail!(
            "it is in format {format}, and this loopscope reads up to {FORMAT}; upgrade loopscope"
        );
    }
    Ok(serde_json::from_slice(bytes)?)
}
