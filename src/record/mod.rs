//! Runs a user's code behind a proxy, to record its calls or to answer them from a recording.

mod destination;
mod program;
mod proxy;
mod recorded_calls;
mod relay;
mod servers;
pub mod state_backup;
mod state_comparison;
mod state_files;
mod state_watcher;
mod upstream;

pub use program::{Outcome, ProgramOptions, ProgramRun, script};
pub use recorded_calls::RecordedCalls;
pub use relay::{CallSink, Environment, Relay};
pub use servers::Servers;
pub use state_comparison::{compare_states, differing_fields};
