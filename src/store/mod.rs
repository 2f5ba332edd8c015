//! Run folders on disk. The journal is authoritative; every other file is derived from it.
//!
//! The state of a loop is opaque JSON here: only the loop's own code gives it a meaning.

mod event;
mod folder;
mod fork;
mod history;
mod journal;
mod log;
mod migration;
pub mod notes;
mod recording;
mod rewind;
mod snapshot;
mod tail;

use anyhow::{Context, Result, bail};
use json_patch::{Patch, PatchOperation};
use serde_json::Value;

pub use event::{
    Amendment, Cause, Ending, Event, Header, Program, StateFacts, StepRecord, Verdict,
};
pub use folder::{RoundSummary, RunFolder, Summary};
pub use fork::fork;
pub use history::{History, RoundRecord};
pub use journal::Journal;
pub use log::{Judging, Log, Logged};
pub use recording::{Recording, SavedState};
pub use rewind::Position;
pub use snapshot::Snapshot;
pub use tail::Tail;

/// The version of the files in a run folder. Raise it only together with a migration.
const FORMAT: u32 = 2;

/// Where runs go, and are looked for, unless the user says otherwise.
pub const RUNS_FOLDER: &str = "snapshots";

/// How deep a line of a journal may nest, so that a snapshot can wrap it and still be read.
const MAX_DEPTH: usize = 120;
/// The longest line of a journal. The journal itself may be of any length.
const MAX_LINE_BYTES: usize = 256 << 20;

/// Parses one of our JSON documents, refusing a newer format before trying to make sense of it.
fn parse_versioned<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    refuse_newer(bytes)?;
    Ok(serde_json::from_slice(bytes)?)
}

fn refuse_newer(bytes: &[u8]) -> Result<()> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u64,
    }
    match serde_json::from_slice(bytes) {
        Ok(Versioned { format }) if format > FORMAT.into() => bail!(
            "it is in format {format}, and this loopscope reads up to {FORMAT}; upgrade loopscope"
        ),
        _ => Ok(()),
    }
}

/// Applies recorded `changes`, which may come from anyone.
///
/// We never record a copy or a move, by which a few lines could grow a state beyond any memory.
pub fn patch(state: &mut Value, changes: &Patch) -> Result<()> {
    for change in changes.iter() {
        if matches!(change, PatchOperation::Copy(_) | PatchOperation::Move(_)) {
            bail!("a change may only add, remove or replace");
        } else if change.path().count() > MAX_DEPTH {
            bail!("it is nested more than {MAX_DEPTH} levels deep");
        }
    }
    Ok(json_patch::patch(state, changes)?)
}

/// Where loopscope keeps what belongs to this user and to no run.
pub fn state_folder() -> Result<std::path::PathBuf> {
    let state = dirs::state_dir().or_else(dirs::data_local_dir);
    let state = state.context("there is no home folder; set HOME")?;
    Ok(state.join("loopscope"))
}
