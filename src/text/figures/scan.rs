//! Finds the figures in a text, with the scale, percent sign and words around each.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::digits::Notation;
use super::{Figure, Kind, scale, spelled};
use crate::text::pattern;
use crate::text::terms::is_stop_word;

const HEDGES: [&str; 14] = [
    "about",
    "almost",
    "approximately",
    "around",
    "nearly",
    "over",
    "roughly",
    "some",
    "than",
    "~",
    "约",
    "近",
    "超过",
    "逾",
];
const CURRENCIES: [&str; 10] = ["$", "€", "£", "¥", "￥", "usd", "eur", "gbp", "rmb", "cny"];
const VERSION_WORDS: [&str; 8] = [
    "v", "version", "release", "firmware", "kernel", "版本", "固件", "内核",
];
const RANGE_WORDS: [&str; 9] = ["-", "–", "—", "~", "～", "to", "and", "至", "到"];
const PERCENT_SIGNS: [&str; 4] = ["%", "percent", "per cent", "个百分点"];
const PERCENT_PREFIX: &str = "百分之";

pub fn figures(text: &str) -> Vec<Figure> {
    let text = half_width(text);
    let notation = Notation::of(&text);
    let mut found: Vec<Figure> = Vec::new();
    let (mut at, mut previous_end) = (0, 0);
    while let Some(c) = text[at..].chars().next() {
        if text[at..].starts_with(PERCENT_PREFIX) {
            at += PERCENT_PREFIX.len();
            continue;
        }
        let Some((mut figure, rest)) = read(&text[..at], &text[at..], &notation) else {
            at += c.len_utf8();
            continue;
        };
        let end = text.len() - rest.len();
        figure.text = text[at..end].to_owned();
        match found.last_mut() {
            Some(last) if continues(last, &text[previous_end..at], &figure) => add(last, &figure),
            Some(last) if RANGE_WORDS.contains(&text[previous_end..at].trim()) => {
                share_unit(last, &figure);
                found.push(figure);
            }
            _ => found.push(figure),
        }
        (at, previous_end) = (end, end);
    }
    found
}

/// Other scripts' digits and signs as ASCII. A Chinese comma changes only after such a digit.
fn half_width(text: &str) -> String {
    let mut previous = ' ';
    let convert = |c: char| {
        let digit = ['０', '٠', '۰', '०']
            .into_iter()
            .find_map(|zero| char::from_digit((c as u32).checked_sub(zero as u32)?, 10));
        let sign = match c {
            '％' | '٪' => '%',
            '．' | '٫' => '.',
            '٬' => ',',
            '，' if ('０'..='９').contains(&previous) => ',',
            _ => c,
        };
        previous = c;
        digit.unwrap_or(sign)
    };
    let plain = String::from_iter(text.chars().map(convert));
    in_plain_notation(&plain).into_owned()
}

/// Without emphasis around a number, and with `.75`, `10⁶`, `2019–21` and "half a million" in full.
fn in_plain_notation(text: &str) -> Cow<'_, str> {
    static ODD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\*\*|(?<before>^|[ (])\.(?<decimals>[0-9])|10(?<power>[⁻⁰¹²³⁴-⁹]+)|(?-u:\b)(?<century>19|20)(?<from>[0-9]{2})[–/-](?<to>[0-9]{2})(?<after>$|[^0-9/–-])|[Hh]alf a (?<scale>[mb]illion)",
        )
    });
    ODD.replace_all(text, |found: &Captures| {
        let part = |name| found.name(name).map_or("", |part| part.as_str());
        let lowered = |c: char| {
            "⁰¹²³⁴⁵⁶⁷⁸⁹"
                .chars()
                .position(|digit| digit == c)
                .map_or("-".to_owned(), |at| at.to_string())
        };
        match () {
            _ if !part("decimals").is_empty() => {
                format!("{}0.{}", part("before"), part("decimals"))
            }
            _ if !part("power").is_empty() => format!(
                "10^{}",
                String::from_iter(part("power").chars().map(lowered))
            ),
            _ if !part("scale").is_empty() => format!("0.5 {}", part("scale")),
            _ if part("to") > part("from") => format!(
                "{0}{1}–{0}{2}{3}",
                part("century"),
                part("from"),
                part("to"),
                part("after")
            ),
            _ => found[0].replace("**", ""),
        }
    })
}

/// The figure that opens `text`, and what follows it.
fn read<'a>(before: &str, text: &'a str, notation: &Notation) -> Option<(Figure, &'a str)> {
    let glued = before.ends_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let is_spelled = !text.starts_with(|c: char| c.is_ascii_digit());
    let (digits, after_digits) = match is_spelled {
        true if glued && text.starts_with(|c: char| c.is_ascii()) => return None,
        true => spelled::number(text).map(|(n, rest)| (n.to_string(), rest))?,
        false => notation.read(text),
    };
    let word = last_word(before);
    let lowercase = word.to_lowercase();
    let follows = |words: &[&str]| {
        let ends_chinese = |w: &&str| !w.is_ascii() && lowercase.ends_with(w);
        words.contains(&lowercase.as_str()) || words.iter().any(ends_chinese)
    };
    let is_money = follows(&CURRENCIES) || before.ends_with('$');
    let (scale, rest) = scale::scale(after_digits, is_money);
    let unit = scale::unit(rest);
    let after_percent = PERCENT_SIGNS
        .iter()
        .find_map(|sign| rest.trim_start_matches(' ').strip_prefix(sign));
    let percent = after_percent.is_some() || before.ends_with(PERCENT_PREFIX);

    let number = digits.parse::<f64>().ok().filter(|n| n.is_finite());
    let hedged = follows(&HEDGES);
    let has_unit = scale != 1.0 || percent || is_money || (unit.is_some() && !is_spelled && !glued);
    let subscripted = before
        .strip_suffix('[')
        .filter(|_| after_digits.starts_with([']', ':', ',']));
    let is_index = subscripted.is_some_and(|name| {
        name.ends_with(|c: char| c.is_ascii_alphanumeric() || "_])".contains(c))
    });
    let is_plain = text.len() - after_digits.len() == digits.len();
    let is_year = is_plain && digits.len() == 4 && ("1900"..="2100").contains(&digits.as_str());
    let follows_name = word.contains(|c: char| c.is_ascii_uppercase()) && !is_stop_word(&lowercase);
    let is_version = follows(&VERSION_WORDS)
        || (glued && !is_spelled)
        || (follows_name && is_plain && digits.len() <= 5);
    let kind = if is_index {
        Kind::Incidental
    } else if has_unit {
        Kind::Amount { hedged }
    } else if is_spelled {
        // Small numbers in words are mostly prose: "one of", 十分, 一二.
        if number.is_some_and(|n| n > 12.0) {
            Kind::Amount { hedged }
        } else {
            Kind::Incidental
        }
    } else if glued && !follows(&VERSION_WORDS) && !digits.contains('.') {
        Kind::Incidental
    } else if number.is_none() || (!hedged && (is_year || is_version)) {
        Kind::Label
    } else {
        Kind::Amount { hedged }
    };
    let figure = Figure {
        text: String::new(),
        digits,
        number,
        scale,
        percent,
        unit,
        kind,
    };
    Some((figure, after_percent.unwrap_or(rest)))
}

/// The word just before a figure, across one space or hyphen.
fn last_word(before: &str) -> &str {
    let before = before.strip_suffix([' ', '-']).unwrap_or(before);
    let in_word = |c: &char| c.is_alphabetic() || "~€£¥￥".contains(*c);
    let ascii = before.ends_with(|c: char| c.is_ascii());
    let word = before
        .chars()
        .rev()
        .take_while(|c| in_word(c) && c.is_ascii() == ascii);
    &before[before.len() - word.take(20).map(char::len_utf8).sum::<usize>()..]
}

/// Whether `next` is the lower part of `last`, as in 1亿2000万, 1万2000 and 1억 2000만.
fn continues(last: &Figure, between: &str, next: &Figure) -> bool {
    let is_joined =
        between.is_empty() || (between == " " && last.text.ends_with(['조', '억', '만']));
    // In speech, 1万2 is 12,000.
    let is_whole_part = next.scale > 1.0 || next.digits.len() >= 3;
    is_joined && is_whole_part && next.number.is_some_and(|low| low * next.scale < last.scale)
}

fn add(last: &mut Figure, next: &Figure) {
    let sum = last
        .number
        .zip(next.number)
        .map(|(high, low)| high * (last.scale / next.scale) + low);
    last.digits = sum.map(|sum| sum.to_string()).unwrap_or_default();
    (last.number, last.scale, last.unit) = (sum, next.scale, next.unit);
    last.text.push_str(&next.text);
}

/// In "10-15%" and "3 to 5 billion" the unit belongs to both ends.
fn share_unit(low: &mut Figure, high: &Figure) {
    let is_bare = matches!(low.kind, Kind::Amount { .. }) && low.is_bare();
    if is_bare && low.number < high.number {
        (low.scale, low.percent, low.unit) = (high.scale, high.percent, high.unit);
    }
}
