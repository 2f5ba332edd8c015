//! Pure functions over text, in English and Chinese alike.
//!
//! Everything that reaches the terminal passes through [`inert`] and is measured in cells.

mod cells;
pub mod citations;
mod complaints;
mod decode;
mod digest;
pub mod facts;
pub mod figures;
pub mod format;
mod language;
pub mod lexicon;
mod likeness;
pub mod markdown;
mod pattern;
pub mod references;
mod remark;
mod repetition;
pub mod secrets;
mod sentences;
mod table;
mod terms;
mod vocabulary;

pub use cells::{inert, one_line, pad, pad_left, steers, tail, truncate, width, wrap};
pub use complaints::{complaints, faults, listed_complaints};
pub use decode::{decode, decode_data};
pub use digest::digest;
pub use format::{preview, quote};
pub use language::{Language, Script, count_words, estimate_tokens, is_han, least_tokens, slug};
pub use likeness::Likeness;
pub use pattern::pattern;
pub use remark::is_review;
pub use repetition::is_looping;
pub use sentences::sentences;
pub use table::Table;
pub use terms::{Shingles, Terms, content_words, phrases, terms};
pub use vocabulary::Vocabulary;
