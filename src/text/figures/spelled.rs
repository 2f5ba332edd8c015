//! Numbers written in words: "twenty-five", 一百二十, and the scales of Chinese, Japanese and
//! Korean.

#[rustfmt::skip]
const SMALL: &[&str] = &[
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
];
const TENS: &[&str] = &[
    "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety",
];
const MONTHS: &str =
    "January February March April May June July August September October November December";
/// Words in which 千 is the "kilo" of a unit, and 百 no number.
const NOT_SCALES: &str = "千瓦 千克 千米 千卡 千伏 千兆 千赫 千字节 百分";

/// The number below ten thousand that opens `text`, and what follows it.
pub fn number(text: &str) -> Option<(u32, &str)> {
    match text.chars().next()? {
        'A'..='Z' => english(text).or_else(|| month(text)),
        'a'..='z' => english(text),
        first if first.is_ascii() => None,
        _ => chinese(text),
    }
}

/// Reads a month as its number, so that "August 4" bears out 08-04.
fn month(text: &str) -> Option<(u32, &str)> {
    let (word, rest) = first_word(text);
    let at = MONTHS.split(' ').position(|name| name == word)?;
    Some((at as u32 + 1, rest))
}

pub fn first_word(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_alphabetic());
    text.split_at(end.unwrap_or(text.len()))
}

/// The place among `names` of the word that opens `text`, and what follows it.
fn lookup<'a>(names: &[&str], text: &'a str) -> Option<(u32, &'a str)> {
    let (word, rest) = first_word(text);
    let at = names
        .iter()
        .position(|name| word.eq_ignore_ascii_case(name))?;
    Some((at as u32, rest))
}

fn english(text: &str) -> Option<(u32, &str)> {
    let (value, rest) = lookup(SMALL, text).or_else(|| {
        let (tens, rest) = lookup(TENS, text)?;
        let next = rest.strip_prefix(['-', ' ']).unwrap_or_default();
        let ones = lookup(SMALL, next).filter(|(ones, _)| *ones < 10);
        let (ones, rest) = ones.unwrap_or((0, rest));
        Some(((tens + 2) * 10 + ones, rest))
    })?;
    let hundreds = rest.strip_prefix(" hundred");
    Some(hundreds.map_or((value, rest), |rest| (value * 100, rest)))
}

fn chinese(text: &str) -> Option<(u32, &str)> {
    let (mut total, mut digit, mut end) = (0, None, 0);
    let mut last_place = u32::MAX;
    for (at, c) in text.char_indices() {
        let as_digit = "零一二三四五六七八九".chars().position(|name| name == c);
        let as_digit = as_digit.or((c == '两').then_some(2));
        match (as_digit, place(&text[at..])) {
            (Some(value), _) if matches!(digit, None | Some(0)) => digit = Some(value as u32),
            (None, Some(place))
                if place < last_place.min(10_000) && (digit.is_some() || place == 10) =>
            {
                total += digit.take().unwrap_or(1) * place;
                last_place = place;
            }
            _ => break,
        }
        end = at + c.len_utf8();
    }
    (end > 0).then(|| (total + digit.unwrap_or(0), &text[end..]))
}

/// The scale that opens `text`, such as 万, 千万 or 万亿, and what follows it.
pub fn cjk_scale(text: &str) -> Option<(f64, &str)> {
    // In Chinese, 兆 is more often the "mega" of a unit.
    let trillions = text
        .strip_prefix('兆')
        .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || "円元ド".contains(c)));
    if let Some(rest) = trillions.or(text.strip_prefix('조')) {
        return Some((1e12, rest));
    }
    let (mut scale, mut rest, mut last) = (1.0, text, 0);
    while let Some(place) = place(rest).filter(|place| *place > last) {
        (scale, last) = (scale * f64::from(place), place);
        rest = rest.trim_start_matches(|c| rest.starts_with(c));
    }
    (scale >= 1e3).then_some((scale, rest))
}

fn place(text: &str) -> Option<u32> {
    let place = match text.chars().next()? {
        '十' => 10,
        '百' | '백' => 100,
        '千' | '천' => 1_000,
        '万' | '萬' | '만' => 10_000,
        '亿' | '億' | '억' => 100_000_000,
        _ => return None,
    };
    (!NOT_SCALES.split(' ').any(|word| text.starts_with(word))).then_some(place)
}
