//! Runs a user's code, to record its calls or to answer them from a recording.
//!
//! Python and Node are hooked as they start, and send their own requests once the relay allows it.
//! Any other program is pointed at a proxy. Both ways lead to the same [`Relay`].

mod caller;
mod destination;
mod environment;
mod hooks;
mod program;
mod proxy;
mod recorded_calls;
mod relay;
mod servers;
pub mod state_backup;
mod state_comparison;
mod state_files;
mod state_reader;
mod state_watcher;
mod telemetry;
mod upstream;
mod volatile;

pub use environment::Environment;
pub use program::{Outcome, ProgramOptions, ProgramRun, Replayed, script};
pub use recorded_calls::RecordedCalls;
pub use relay::{CallEdit, CallSink, HeldCall, HoldOrder, Holder, Relay};
pub use servers::Servers;
pub use state_comparison::{compare_states, differing_fields};
