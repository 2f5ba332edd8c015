//! The digits of a number, whichever way its thousands and its decimals are set off.

use whatlang::Lang::{self, *};

/// Languages in which 1.200 is a thousand and two hundred.
const DECIMAL_COMMA: [Lang; 20] = [
    Deu, Fra, Spa, Por, Ita, Nld, Rus, Ukr, Pol, Ces, Tur, Swe, Dan, Nob, Fin, Hun, Ron, Ell, Ind,
    Vie,
];
const SPACERS: [char; 6] = ['\'', '’', ' ', '\u{a0}', '\u{2009}', '\u{202f}'];

/// The digits that open `text`, with `.` as their only separator, and what follows them.
///
/// `usual_comma` is asked only about a number that can be read both ways, such as 1.200.
pub fn read(text: &str, usual_comma: impl Fn() -> bool) -> (String, &str) {
    let (written, rest) = split(text);
    let comma =
        decimal_comma(written).unwrap_or_else(|| written.contains(['.', ',']) && usual_comma());
    let digits = written.chars().filter_map(|c| match (c, comma) {
        (',', true) | ('.', false) => Some('.'),
        _ => c.is_ascii_digit().then_some(c),
    });
    (digits.collect(), rest)
}

/// Whether `text` has decimal commas: by the numbers that can be read one way, else by language.
pub fn uses_decimal_comma(text: &str) -> bool {
    match comma_votes(text) {
        0 => whatlang::detect(text)
            .is_some_and(|found| found.is_reliable() && DECIMAL_COMMA.contains(&found.lang())),
        votes => votes > 0,
    }
}

/// How many more numbers in `text` plainly have a decimal comma than a decimal point.
fn comma_votes(mut text: &str) -> i32 {
    let mut votes = 0;
    while let Some(at) = text.find(|c: char| c.is_ascii_digit()) {
        let (written, rest) = split(&text[at..]);
        votes += match decimal_comma(written) {
            // A citation such as [1,2] is no number.
            _ if text[..at].ends_with('[') => 0,
            Some(true) => 1,
            // A date or a version has stops in any language.
            Some(false) if written.contains(',') || written.matches('.').count() == 1 => -1,
            _ => 0,
        };
        text = rest;
    }
    votes
}

/// The number that opens `text` as it is written, and what follows it.
fn split(text: &str) -> (&str, &str) {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let head = digits(text);
    let mut end = head;
    while let Some(separator) = text[end..].chars().next() {
        let (written, group) = (&text[..end], &text[end + separator.len_utf8()..]);
        let (length, is_whole) = (digits(group), !written.contains('.'));
        let next = group[length..].strip_prefix(',').map_or(0, digits);
        let belongs = match (separator, length) {
            (_, 0) => false,
            ('.', _) => {
                !written.contains(',') || (is_whole && decimal_comma(written) != Some(true))
            }
            (',', 3) if is_whole => head <= 3,
            // India's groups, as in 1,20,000.
            (',', 2) if is_whole && head <= 2 && next >= 2 => {
                let mut lengths = group.split(',').map(digits).take(4);
                lengths.find(|length| *length != 2) == Some(3)
            }
            // Two years with no space between them are a list, as is 1,2,3.
            (',', _) => {
                let is_grouped = written.split('.').skip(1).all(|group| group.len() == 3);
                !written.contains(',') && is_grouped && next == 0 && (head <= 3 || length <= 2)
            }
            (_, 3) => SPACERS.contains(&separator) && head <= 3 && !written.contains(['.', ',']),
            _ => false,
        };
        if !belongs {
            break;
        }
        end += separator.len_utf8() + length;
    }
    text.split_at(end)
}

/// Whether `written` has commas for its decimals and stops for its thousands. `None` where it
/// could be either, as 1.200 could.
fn decimal_comma(written: &str) -> Option<bool> {
    let last = written.rfind(['.', ','])?;
    let (head, mark) = (&written[..last], written.as_bytes()[last] as char);
    let groups = Vec::from_iter(written.split(mark));
    let is_group = |group: &&str| group.len() == 3 || (mark == ',' && group.len() == 2);
    let may_be_thousands = !written.starts_with('0')
        && groups[0].len() <= 3
        && groups[1..].iter().all(is_group)
        && written.len() - last == 4;
    let is_decimal_mark = match groups.len() {
        2 if may_be_thousands && !head.contains(['.', ',']) => return None,
        2 => true,
        // The stops of a version stay as they are.
        _ => !may_be_thousands,
    };
    Some(is_decimal_mark == (mark == ','))
}
