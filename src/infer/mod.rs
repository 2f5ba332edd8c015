//! Turns a trace into rounds. Nothing here does I/O on a source or knows where one is kept.
//!
//! - `decode` parses the bytes of a file, `names` its name, and `prose` what a text says of a round.
//! - `layouts` finds the rounds in files, and `trace` is what any source makes of its contents.
//! - `fields` guesses which field plays which role, unless the user has mapped it.
//! - `values` reads a field's value as a score, gaps, docs and so on.
//! - `cut` finds where runs and rounds begin and end.
//! - `assemble` builds a run from all of these.
//! - `traffic` makes a trace from the calls of a program that saves no state.

mod assemble;
mod cut;
pub mod decode;
pub mod fields;
pub mod layouts;
pub mod names;
pub mod prose;
pub mod trace;
mod traffic;
mod values;

pub use assemble::{KnownRounds, runs, runs_after, verdict_in};
pub use decode::{json_within, parse_answer};
pub use fields::{Mapping, field_paths};
pub use traffic::Traffic;
