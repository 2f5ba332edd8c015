//! The digits of a number, whichever way its thousands and its decimals are set off.

use std::cell::OnceCell;

use whatlang::Lang;

/// Languages in which 1.200 is a thousand and two hundred.
const DECIMAL_COMMA: [Lang; 20] = {
    use Lang::*;
    [
        Deu, Fra, Spa, Por, Ita, Nld, Rus, Ukr, Pol, Ces, Tur, Swe, Dan, Nob, Fin, Hun, Ron, Ell,
        Ind, Vie,
    ]
};
const SPACERS: [char; 6] = ['\'', '’', ' ', '\u{a0}', '\u{2009}', '\u{202f}'];

/// How one text writes its numbers. It is worked out only if one of them can be read both ways.
pub struct Notation<'a> {
    text: &'a str,
    has_decimal_comma: OnceCell<bool>,
}

impl<'a> Notation<'a> {
    pub fn of(text: &'a str) -> Self {
        Self {
            text,
            has_decimal_comma: OnceCell::new(),
        }
    }

    /// The digits that open `text`, with `.` as their only separator, and what follows them.
    pub fn read<'t>(&self, text: &'t str) -> (String, &'t str) {
        let (written, rest) = split(text);
        let comma = decimal_comma(written)
            .unwrap_or_else(|| written.contains(['.', ',']) && self.has_decimal_comma());
        let digits = written.chars().filter_map(|c| match (c, comma) {
            (',', true) | ('.', false) => Some('.'),
            _ => c.is_ascii_digit().then_some(c),
        });
        (digits.collect(), rest)
    }

    /// By its numbers that can be read only one way, and else by its language.
    fn has_decimal_comma(&self) -> bool {
        *self.has_decimal_comma.get_or_init(|| {
            let (mut rest, mut votes) = (self.text, 0);
            while let Some(at) = rest.find(|c: char| c.is_ascii_digit()) {
                let is_cited = rest[..at].ends_with('[');
                let written;
                (written, rest) = split(&rest[at..]);
                // A date or a version has stops in any language.
                let is_telling = written.contains(',')
                    || written.matches('.').count() == 1
                    || decimal_comma(written) == Some(true);
                votes += decimal_comma(written)
                    .filter(|_| is_telling && !is_cited)
                    .map_or(0, |comma| if comma { 1 } else { -1 });
            }
            let language = || whatlang::detect(self.text).filter(whatlang::Info::is_reliable);
            votes > 0
                || (votes == 0
                    && language().is_some_and(|found| DECIMAL_COMMA.contains(&found.lang())))
        })
    }
}

/// The number that opens `text` as it is written, and what follows it.
fn split(text: &str) -> (&str, &str) {
    let digits = |text: &str| {
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len())
    };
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
                group
                    .split(',')
                    .map(digits)
                    .take(4)
                    .find(|length| *length != 2)
                    == Some(3)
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
    let may_be_thousands = !written.starts_with('0')
        && groups[0].len() <= 3
        && groups[1..]
            .iter()
            .all(|group| group.len() == 3 || (mark == ',' && group.len() == 2))
        && written.len() - last == 4;
    let is_decimal_mark = match groups.len() {
        2 if may_be_thousands && !head.contains(['.', ',']) => return None,
        2 => true,
        // Those of a version stay as they are.
        _ => !may_be_thousands,
    };
    Some(is_decimal_mark == (mark == ','))
}
