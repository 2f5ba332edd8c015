//! Turns a trace into rounds. Nothing here does I/O on a source or knows where one is kept.
//!
//! `fields` gives each field a role, `rounds` cuts the trace, and `view` builds the run with the
//! readers in `roles`.

pub mod decode;
pub mod fields;
mod roles;
mod rounds;
pub mod trace;
mod view;

pub use decode::{json_within, parse_answer};
pub use fields::{Mapping, field_paths};
pub use view::{evaluation_of, runs};
