//! Regular expressions that are part of the program.

use regex::Regex;

/// Letters and digits, by whole blocks of Unicode. The exact class has some 800 ranges, and takes
/// longer to compile than a short command takes to run.
const WORD: &str = "0-9A-Za-z_À-ÖØ-öø-\u{1fff}\u{3040}-\u{30fa}\u{30fc}-\u{9fff}가-힣０-９Ａ-Ｚａ-ｚ\
                    \u{20000}-\u{3ffff}";

/// Compiles `source`, which must be a constant that some test uses. `\w` and `\W` go by [`WORD`].
#[expect(clippy::expect_used, reason = "a test compiles each")]
pub fn pattern(source: &str) -> Regex {
    let source = source.replace(r"\w", &format!("[{WORD}]"));
    Regex::new(&source.replace(r"\W", &format!("[^{WORD}]"))).expect("a valid pattern")
}
