//! Regular expressions that are part of the program.

use regex::Regex;

#[expect(
    clippy::expect_used,
    reason = "the source is our own, and a test uses each"
)]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
