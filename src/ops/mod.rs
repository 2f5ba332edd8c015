//! What the command line and the workbench both offer, with no output of its own.

mod check;
mod follow;
mod launch;
mod library;
mod open;
mod permit;
pub mod record;
pub mod replay;
mod settings;
pub mod tune;

pub use check::{Check, Verdict, check};
pub use follow::Followed;
pub use launch::{Answering, Launch, kind_at, resume, resume_command, start};
pub use library::{Library, Listing, Outline};
pub use open::{Opened, open, open_alone, open_run};
pub use settings::{demo, resolve, setup, starter};

/// Where runs go, and are looked for, unless the user says otherwise.
pub const RUNS_FOLDER: &str = "snapshots";
