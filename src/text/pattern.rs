//! Regular expressions that are part of the program.

use regex::Regex;

/// Letters and digits, by whole blocks of Unicode. The exact class has some 800 ranges, and takes
/// longer to compile than a short command takes to run.
const WORD: &str = concat!(
    "0-9A-Z_a-zÀ-ÖØ-öø-ſȘ-țẠ-ỹΑ-ωЀ-џ０-９Ａ-Ｚａ-ｚ",
    // Hebrew to Myanmar, kana, Han and Hangul, which have no letter case.
    r"\u0590-\u109f\u3040-\u30fa\u30fc-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff",
);

/// Compiles `source`, which must be a constant that some test uses. `\w` and `\W` go by [`WORD`].
#[expect(clippy::expect_used, reason = "a test compiles each")]
pub fn pattern(source: &str) -> Regex {
    let mut source = source.to_owned();
    for (escape, class) in [(r"\w", format!("[{WORD}]")), (r"\W", format!("[^{WORD}]"))] {
        // The class has both cases, and to fold them again is much of the work of compiling.
        for repeat in ["+", "*"] {
            source = source.replace(
                &[escape, repeat].concat(),
                &format!("(?-i:{class}){repeat}"),
            );
        }
        source = source.replace(escape, &class);
    }
    Regex::new(&source).expect("a valid pattern")
}
