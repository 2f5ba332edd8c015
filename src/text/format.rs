//! Numbers and values as people read them.

use std::path::MAIN_SEPARATOR;

use itertools::Itertools;
use serde_json::Value;

/// `410`, `6.3k`, `300k`, `1.2M`.
pub fn count(n: u64) -> String {
    match n {
        0..1_000 => n.to_string(),
        1_000..100_000 => format!("{}k", decimal(n as f64 / 1e3)),
        100_000..999_500 => format!("{:.0}k", n as f64 / 1e3),
        _ => format!("{}M", decimal(n as f64 / 1e6)),
    }
}

/// At most one decimal place, and none for a whole number.
pub fn decimal(value: f64) -> String {
    rounded(value, 1).to_string()
}

pub fn rounded(value: f64, places: i32) -> f64 {
    let factor = 10f64.powi(places);
    // Adding zero turns a negative zero into a plain one.
    (value * factor).round() / factor + 0.0
}

/// The first few items, and how many more there are.
pub fn some_of(items: impl Iterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 20;
    let all = Vec::from_iter(items.map(|item| item.to_string()));
    match all.len() {
        0 => "none".to_owned(),
        1..=SHOWN => all.join(", "),
        more => format!("{} and {} more", all[..SHOWN].join(", "), more - SHOWN),
    }
}

pub fn duration(ms: u64) -> String {
    match ms / 1000 {
        0..10 => format!("{:.1}s", ms as f64 / 1e3),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn cost(dollars: f64) -> String {
    let is_below_a_cent = dollars > 0.0 && dollars < 0.01;
    let places = if is_below_a_cent { 4 } else { 2 };
    format!("${dollars:.places$}")
}

/// Text without its quotes, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    let text = value.as_str();
    text.map_or_else(|| value.to_string(), String::from)
}

/// [`as_text`], on one line.
pub fn preview(value: &Value) -> String {
    super::one_line(&as_text(value))
}

/// A server's or a command's words, short enough for an error.
pub fn quote(words: &str) -> String {
    const QUOTED_CELLS: usize = 300;
    super::truncate(&super::one_line(words), QUOTED_CELLS).into_owned()
}

/// `round 3`, `rounds 1, 3`, `rounds 2–5`.
pub fn rounds(numbers: &[u32]) -> String {
    let spans = numbers.chunk_by(|a, b| a + 1 == *b).map(|span| match span {
        [first, _, .., last] => format!("{first}–{last}"),
        few => few.iter().join(", "),
    });
    let ending = if numbers.len() == 1 { "" } else { "s" };
    format!("round{ending} {}", some_of(spans))
}

/// `1 doc`, `2 docs`, `2 queries`.
pub fn plural(n: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if n == 1 => format!("1 {noun}"),
        Some(stem) => format!("{n} {stem}ies"),
        None => format!("{n} {noun}s"),
    }
}

/// `text` as one word of a command that the user may paste into a shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/-_.:=".contains(c) || c == MAIN_SEPARATOR;
    match !text.is_empty() && text.chars().all(is_plain) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short() {
        let counts = [410, 6_300, 300_000, 999_999].map(count);
        assert_eq!(counts, ["410", "6.3k", "300k", "1M"]);
        assert_eq!([82.0, 84.96, -0.01].map(decimal), ["82", "85", "0"]);
        let durations = [900, 42_000, 125_000].map(duration);
        assert_eq!(durations, ["0.9s", "42s", "2m05"]);
        assert_eq!([0.19, 0.0004].map(cost), ["$0.19", "$0.0004"]);
    }
}
