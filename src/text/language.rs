//! Which language a text is in, and how long it is in words and tokens.

use encoding_rs::{BIG5, Encoding, GBK, SHIFT_JIS};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The languages that have default sections and prompts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Language {
    /// Also stands for any other language: its prompts ask for the language of the goal.
    #[default]
    #[serde(rename = "en")]
    English,
    #[serde(rename = "zh")]
    Chinese,
}

impl Language {
    /// Chinese prose is full of Latin names, so capitalised words do not count against it.
    pub fn of(text: &str) -> Self {
        let han = text.chars().filter(|c| is_han(*c)).count();
        let kana = text.chars().filter(|c| ('ぁ'..='ヺ').contains(c)).count();
        if han > plain_words(text) && kana * 10 < han && !is_in_japanese_kanji(text) {
            Self::Chinese
        } else {
            Self::English
        }
    }

    pub fn pick<T>(self, english: T, chinese: T) -> T {
        match self {
            Self::English => english,
            Self::Chinese => chinese,
        }
    }
}

/// The writing system of a text, which is as much of its language as a few words can tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Script {
    Latin,
    Chinese,
    Japanese,
    Other(whatlang::Script),
}

impl Script {
    pub fn of(text: &str) -> Self {
        use whatlang::Script::{Hangul, Hiragana, Katakana, Latin, Mandarin};
        if Language::of(text) == Language::Chinese {
            return Self::Chinese;
        }
        let is_latin = |c: &char| matches!(c, '\0'..='\u{24f}' | '\u{1e00}'..='\u{1eff}');
        let is_other = |c: &char| c.is_alphabetic() && !is_latin(c);
        let others: String = text.chars().filter(is_other).collect();
        let (script, letters_per_word) = match whatlang::detect_script(&others) {
            None | Some(Latin) => return Self::Latin,
            Some(Mandarin | Hiragana | Katakana) => (Self::Japanese, 1),
            Some(Hangul) => (Self::Other(Hangul), 2),
            Some(script) => (Self::Other(script), 4),
        };
        let prevails = others.chars().count() / letters_per_word > plain_words(text);
        if prevails { script } else { Self::Latin }
    }
}

/// Counts the Latin words that are no names.
fn plain_words(text: &str) -> usize {
    let is_plain = |word: &&str| word.starts_with(|c: char| c.is_ascii_lowercase());
    text.split_whitespace().filter(is_plain).count()
}

/// Whether a short text's characters are all used in Japan, and not all in either kind of Chinese.
fn is_in_japanese_kanji(text: &str) -> bool {
    /// Longer Japanese has kana.
    const MOST_CHARACTERS: usize = 40;
    let han = String::from_iter(text.chars().filter(|c| is_han(*c)));
    let is_in = |encoding: &'static Encoding, is_in_use: fn(&[u8]) -> bool| {
        let (bytes, _, is_lossy) = encoding.encode(&han);
        !is_lossy && bytes.chunks(2).all(is_in_use)
    };
    // GBK has simplified Chinese in its upper quarter, and Big5 its common characters first.
    han.chars().count() <= MOST_CHARACTERS
        && !is_in(GBK, |code| matches!(code, [0xa1..=0xff, 0xa1..=0xff]))
        && !is_in(BIG5, |code| matches!(code, [0..0xc7, _]))
        && is_in(SHIFT_JIS, |_| true)
}

pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// Words as a word processor counts them: each Chinese character is one.
pub fn count_words(text: &str) -> usize {
    let others = text
        .split(|c: char| c.is_whitespace() || is_han(c))
        .filter(|word| word.chars().any(char::is_alphanumeric));
    others.count() + text.chars().filter(|c| is_han(*c)).count()
}

/// A token count that needs no tokenizer: a token is four ASCII characters, one Chinese, Japanese
/// or Korean character, or two of any other script.
pub fn estimate_tokens(text: &str) -> u64 {
    let quarters = |c| match c {
        '\0'..='\x7f' => 1,
        '\u{80}'..'\u{2e80}' => 2,
        _ => 4,
    };
    text.chars().map(quarters).sum::<u64>().div_ceil(4)
}

/// A bound below any real count: a word is a token or more, and five Chinese characters are two.
pub fn least_tokens(text: &str) -> u64 {
    let han = text.chars().filter(|c| is_han(*c)).count();
    ((count_words(text) - han) * 9 / 10 + han * 2 / 5) as u64
}

/// Letters and digits joined by hyphens: safe as part of a file name on every system.
pub fn slug(text: &str) -> String {
    const MAX_CHARS: usize = 40;
    let lower = text.to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric());
    let joined = words.filter(|word| !word.is_empty()).join("-");
    let short: String = joined.chars().take(MAX_CHARS).collect();
    short.trim_end_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_foreign_names_do_not_change_the_language() {
        use Language::{Chinese, English};
        for (text, language) in [
            ("Debian APT 配置", Chinese),
            ("使用 apt-get 和 dpkg 管理软件包", Chinese),
            ("How fast is the share of 宁德时代 growing", English),
            ("全固体電池の市場について", English),
            ("潮力発電", English),
            ("全固体電池市場", English),
            ("固態電池市場", Chinese),
            ("市场", Chinese),
            ("", English),
        ] {
            assert_eq!(Language::of(text), language, "{text}");
        }
    }

    #[test]
    fn chinese_characters_count_as_words_and_tokens() {
        assert_eq!(count_words("密度达 450 Wh/kg。"), 5);
        assert_eq!(estimate_tokens("固态电池 cell"), 6);
    }

    #[test]
    fn a_slug_cannot_steer_a_path() {
        assert_eq!(slug("../../Etc/pass wd\x1b"), "etc-pass-wd");
        assert_eq!(slug("固态电池：行业"), "固态电池-行业");
    }
}
