//! What follows a number and multiplies it: a word such as "million", a power of ten, or the prefix
//! of a unit.

use super::spelled;

/// The words for each scale. One that ends in `*` may go on with any ending.
const WORDS: [(f64, &str); 9] = [
    (1e12, "trillion* tn billionen billones trilh*"),
    (1e12, "трлн триллион*"),
    (1e9, "billion bn milliard* mrd md miliard* miljard* bilh*"),
    (1e9, "млрд миллиард*"),
    (1e7, "crore*"),
    (1e6, "million* mn mio mln millón millones milhão milhões"),
    (1e6, "milion* miljoen miljon* млн миллион*"),
    (1e5, "lakh*"),
    (1e3, "thousand tausend tsd mille mila duizend тыс*"),
];
/// The spellings of each prefix of a unit. The last is no prefix at all.
const PREFIXES: [(f64, &str); 9] = [
    (1e12, "T tera 太"),
    (1e9, "G giga 吉"),
    (1e6, "M mega 兆"),
    (1e3, "k K kilo 千"),
    (1e-2, "c"),
    (1e-3, "m milli 毫"),
    (1e-6, "µ"),
    (1e-9, "n"),
    (1.0, ""),
];
/// The spellings of each unit. One whose name begins another's comes after it.
const UNITS: [&str; 10] = [
    "Wh watt-hour watt-hours 瓦时",
    "W Wp We Wth watt watts 瓦",
    "Hz hertz 赫兹",
    "Ah 安时",
    "V volt volts 伏",
    "B byte bytes 字节",
    "g gram grams 克",
    "t tonne tonnes 吨",
    "m metre metres meter meters 米",
    "s second seconds 秒",
];

/// The scale that opens `text`, and what follows it; 1 where there is none.
pub fn scale(text: &str, is_money: bool) -> (f64, &str) {
    let spaced = without_space(text);
    let (word, rest) = spelled::first_word(spaced);
    let is_attached = spaced.len() == text.len();
    let letter = match word {
        "k" | "K" if is_attached => Some(1e3),
        "M" if is_attached => Some(1e6),
        "m" if is_attached && is_money => Some(1e6),
        "B" | "b" if is_attached && is_money => Some(1e9),
        _ => None,
    };
    let scaled = power_of_ten(text)
        .or(letter.map(|scale| (scale, rest)))
        .or_else(|| scale_word(spaced))
        .or_else(|| spelled::cjk_scale(spaced));
    scaled.unwrap_or((1.0, text))
}

fn without_space(text: &str) -> &str {
    text.strip_prefix([' ', '-', '\u{a0}', '\u{202f}'])
        .unwrap_or(text)
}

fn scale_word(text: &str) -> Option<(f64, &str)> {
    if let Some(rest) = text.strip_prefix("mil millones") {
        return Some((1e9, rest));
    }
    let ends_word = |c: char| !(c.is_alphabetic() && c < '\u{530}');
    let (word, rest) = text.split_at(text.find(ends_word).unwrap_or(text.len()));
    let word = word.to_lowercase();
    let is_word = |known: &str| {
        known.strip_suffix('*').map_or(known == word, |stem| {
            word.starts_with(stem) && word.chars().count() <= stem.chars().count() + 3
        })
    };
    let in_list = |(scale, words): (f64, &str)| words.split(' ').any(is_word).then_some(scale);
    Some((WORDS.into_iter().find_map(in_list)?, rest))
}

/// The power of ten that opens `text`, as after the first number of `3e-3` and `1.2 × 10^6`.
fn power_of_ten(text: &str) -> Option<(f64, &str)> {
    let times = text.trim_start_matches(' ').strip_prefix(['×', 'x', '*']);
    let exponent = match times {
        Some(rest) => rest.trim_start_matches(' ').strip_prefix("10^")?,
        None => text.strip_prefix(['e', 'E'])?,
    };
    let unsigned = exponent.strip_prefix(['-', '+']).unwrap_or(exponent);
    let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
    let power: i8 = exponent[..exponent.len() - rest.len()].parse().ok()?;
    (!rest.starts_with(|c: char| c.is_ascii_alphabetic())).then(|| (10f64.powi(power.into()), rest))
}

/// The unit that opens `text`, and what its prefix multiplies by.
pub fn unit(text: &str) -> Option<(&'static str, f64)> {
    let (is_spaced, text) = (without_space(text) != text, without_space(text));
    let goes_on = |c: char| c.is_ascii_alphanumeric() || "²³".contains(c);
    let after_prefix = |prefix: &str| {
        let rest = text.strip_prefix(prefix)?;
        let is_spelt = |name: &str| match rest.strip_prefix(name) {
            // Right after its number, such a letter may stand for a million or a decade.
            _ if prefix.is_empty() && !is_spaced && ["m", "B", "s", "t"].contains(&name) => false,
            after => after.is_some_and(|after| !name.is_ascii() || !after.starts_with(goes_on)),
        };
        UNITS.into_iter().find(|unit| unit.split(' ').any(is_spelt))
    };
    PREFIXES.into_iter().find_map(|(factor, prefixes)| {
        let unit = prefixes.split(' ').find_map(after_prefix)?;
        Some((unit, factor))
    })
}
