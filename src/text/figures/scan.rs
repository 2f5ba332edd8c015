//! Finds the figures in a text, with the scale, percent sign and words around each.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::{Figure, FigureKind, digits, scale, spelled};
use crate::text::pattern;
use crate::text::terms::is_stop_word;

const HEDGES: &str =
    "about almost approximately around nearly over roughly some than ~ 约 近 超过 逾";
const CURRENCIES: &str = "$ € £ ¥ ￥ usd eur gbp rmb cny";
const VERSION_WORDS: &str = "v version release firmware kernel 版本 固件 内核";
const RANGE_WORDS: [&str; 9] = ["-", "–", "—", "~", "～", "to", "and", "至", "到"];
const PERCENT_SIGNS: [&str; 4] = ["%", "percent", "per cent", "个百分点"];
const PERCENT_PREFIX: &str = "百分之";

pub fn figures(text: &str) -> Vec<Figure> {
    let text = half_width(text);
    let usual_comma = LazyCell::new(|| digits::uses_decimal_comma(&text));
    let mut found: Vec<Figure> = Vec::new();
    let (mut at, mut previous_end) = (0, 0);
    while let Some(c) = text[at..].chars().next() {
        if text[at..].starts_with(PERCENT_PREFIX) {
            at += PERCENT_PREFIX.len();
            continue;
        }
        let Some((mut figure, rest)) = read(&text[..at], &text[at..], || *usual_comma) else {
            // No number starts within a word.
            at += c.len_utf8().max(spelled::first_word(&text[at..]).0.len());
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
    if text.is_ascii() {
        return in_plain_notation(text).into_owned();
    }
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

/// Drops emphasis marks, and writes out `.75`, `10⁶`, `2019–21` and "half a million" in full.
fn in_plain_notation(text: &str) -> Cow<'_, str> {
    static ODD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\*\*|(?<before>^|[ (])\.(?<decimals>[0-9])|10(?<power>[⁻⁰¹²³⁴-⁹]+)|(?-u:\b)(?<century>19|20)(?<from>[0-9]{2})[–/-](?<to>[0-9]{2})(?<after>$|[^0-9/–-])|[Hh]alf a (?<scale>[mb]illion)",
        )
    });
    ODD.replace_all(text, |found: &Captures| {
        let part = |name| found.name(name).map_or("", |part| part.as_str());
        let (century, from, to) = (part("century"), part("from"), part("to"));
        let lowered = |c| match "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().position(|digit| digit == c) {
            Some(digit) => char::from(b'0' + digit as u8),
            None => '-',
        };
        if let Some(decimals) = found.name("decimals") {
            format!("{}0.{}", part("before"), decimals.as_str())
        } else if let Some(power) = found.name("power") {
            format!("10^{}", power.as_str().chars().map(lowered).format(""))
        } else if let Some(scale) = found.name("scale") {
            format!("0.5 {}", scale.as_str())
        } else if to > from {
            format!("{century}{from}–{century}{to}{}", part("after"))
        } else {
            found[0].replace("**", "")
        }
    })
}

/// The figure that opens `text`, and what follows it.
fn read<'a>(before: &str, text: &'a str, comma: impl Fn() -> bool) -> Option<(Figure, &'a str)> {
    let glued = before.ends_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let is_spelled = !text.starts_with(|c: char| c.is_ascii_digit());
    let (digits, after_digits) = match is_spelled {
        true if glued && text.starts_with(|c: char| c.is_ascii()) => return None,
        true => spelled::number(text).map(|(n, rest)| (n.to_string(), rest))?,
        false => digits::read(text, comma),
    };
    let word = last_word(before);
    let lowercase = word.to_lowercase();
    let follows = |words: &str| {
        // Chinese has no spaces, so such a word need only end what comes before.
        let mut words = words.split(' ');
        words.any(|word| word == lowercase || (!word.is_ascii() && lowercase.ends_with(word)))
    };
    let is_money = follows(CURRENCIES) || before.ends_with('$');
    let (scale, rest) = scale::scale(after_digits, is_money);
    let unit = scale::unit(rest);
    let mut signs = PERCENT_SIGNS.iter();
    let after_percent = signs.find_map(|sign| rest.trim_start_matches(' ').strip_prefix(sign));
    let percent = after_percent.is_some() || before.ends_with(PERCENT_PREFIX);

    let number = digits.parse::<f64>().ok().filter(|n| n.is_finite());
    let hedged = follows(HEDGES);
    let has_unit = scale != 1.0 || percent || is_money || (unit.is_some() && !is_spelled && !glued);
    let ends_name = |c: char| c.is_ascii_alphanumeric() || "_])".contains(c);
    let indexed = before.strip_suffix('[').unwrap_or_default();
    let is_index = indexed.ends_with(ends_name) && after_digits.starts_with([']', ':', ',']);
    let is_plain = text.len() - after_digits.len() == digits.len();
    let is_year = is_plain && digits.len() == 4 && ("1900"..="2100").contains(&digits.as_str());
    let follows_name = word.contains(|c: char| c.is_ascii_uppercase()) && !is_stop_word(&lowercase);
    let is_version = follows(VERSION_WORDS)
        || (glued && !is_spelled)
        || (follows_name && is_plain && digits.len() <= 5);
    let is_in_name = glued && !follows(VERSION_WORDS) && !digits.contains('.');
    let kind = match number {
        _ if is_index => FigureKind::Incidental,
        _ if has_unit => FigureKind::Amount { hedged },
        // Small numbers in words are mostly prose: "one of", 十分, 一二.
        Some(number) if is_spelled && number > 12.0 => FigureKind::Amount { hedged },
        _ if is_spelled || is_in_name => FigureKind::Incidental,
        Some(_) if hedged || !(is_year || is_version) => FigureKind::Amount { hedged },
        _ => FigureKind::Label,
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
    let is_ascii = before.ends_with(|c: char| c.is_ascii());
    let in_word =
        |c: &char| (c.is_alphabetic() || "~€£¥￥".contains(*c)) && c.is_ascii() == is_ascii;
    let word = before.chars().rev().take_while(in_word).take(20);
    &before[before.len() - word.map(char::len_utf8).sum::<usize>()..]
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
    let parts = last.number.zip(next.number);
    let sum = parts.map(|(high, low)| high * (last.scale / next.scale) + low);
    last.digits = sum.map(|sum| sum.to_string()).unwrap_or_default();
    (last.number, last.scale, last.unit) = (sum, next.scale, next.unit);
    last.text.push_str(&next.text);
}

/// Gives the unit of a range to both its ends, as in "10-15%" and "3 to 5 billion".
fn share_unit(low: &mut Figure, high: &Figure) {
    let is_bare = matches!(low.kind, FigureKind::Amount { .. }) && low.is_bare();
    if is_bare && low.number < high.number {
        (low.scale, low.percent, low.unit) = (high.scale, high.percent, high.unit);
    }
}
