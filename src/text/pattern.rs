//! Regular expressions that are part of the program.

use regex::Regex;

/// Compiles `source`, which must be a constant that some test uses.
#[expect(clippy::expect_used, reason = "a test compiles each")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
