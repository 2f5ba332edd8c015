//! Text as a terminal sees it: graphemes and cells, never byte offsets.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Range;

use itertools::Itertools;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Replaces whatever could steer a terminal with a visible stand-in. Line feeds stay.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.chars().any(steers) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\r' => {}
            '\t' => safe.push_str("    "),
            '\x1b' => safe.push('␛'),
            c if steers(c) => safe.push('\u{fffd}'),
            c => safe.push(c),
        }
    }
    Cow::Owned(safe)
}

/// Whether `c` could steer a terminal, or reorder the text around it.
pub fn steers(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && c != '\n') || reorders
}

/// Inert text on one line, with each run of white space reduced to a space.
pub fn one_line(text: &str) -> String {
    inert(&text.split_whitespace().join(" ")).into_owned()
}

/// The cells that `text` takes, counted by grapheme as ratatui draws it.
pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    text.graphemes(true).map(UnicodeWidthStr::width).sum()
}

/// Cuts `text` to at most `cells`, ending in an ellipsis where something was cut.
pub fn truncate(text: &str, cells: usize) -> Cow<'_, str> {
    if text.len() <= cells {
        return Cow::Borrowed(text);
    }
    let (mut used, mut kept) = (0, 0);
    for (at, grapheme) in text.grapheme_indices(true) {
        used += grapheme.width();
        match used.cmp(&cells) {
            Ordering::Less => kept = at + grapheme.len(),
            Ordering::Equal => {}
            Ordering::Greater if cells == 0 => return Cow::Borrowed(""),
            Ordering::Greater => return Cow::Owned(format!("{}…", &text[..kept])),
        }
    }
    Cow::Borrowed(text)
}

/// The longest end of `text` that fits in `cells`.
pub fn tail(text: &str, cells: usize) -> &str {
    if text.len() <= cells {
        return text;
    }
    let mut used = 0;
    let overflow = text.grapheme_indices(true).rev().find(|(_, grapheme)| {
        used += grapheme.width();
        used > cells
    });
    overflow.map_or(text, |(at, grapheme)| &text[at + grapheme.len()..])
}

/// Cuts or pads `text` to exactly `cells`, aligned left.
pub fn pad(text: &str, cells: usize) -> String {
    let text = truncate(text, cells);
    format!("{text}{}", " ".repeat(cells.saturating_sub(width(&text))))
}

/// Cuts or pads `text` to exactly `cells`, aligned right.
pub fn pad_left(text: &str, cells: usize) -> String {
    let text = truncate(text, cells);
    format!("{}{text}", " ".repeat(cells.saturating_sub(width(&text))))
}

/// The byte length of the longest prefix that fits in `cells`.
fn fitting(text: &str, cells: usize) -> usize {
    let mut used = 0;
    let overflow = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme.width();
        used > cells
    });
    overflow.map_or(text.len(), |(at, _)| at)
}

/// The rows of `text` at a width of `cells`, as byte ranges, so that callers can keep styles.
///
/// There is always a row. Only white space at the end of a row is left out.
pub fn wrap(text: &str, cells: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut end_row = |row: Range<usize>| {
        rows.push(row.start..row.start + text[row].trim_end().len());
    };
    let (mut start, mut word_start, mut used) = (0, 0, 0);
    for (word_end, opportunity) in unicode_linebreak::linebreaks(text) {
        let visible_end = word_start + text[word_start..word_end].trim_end().len();
        if used > 0 && used + width(&text[word_start..visible_end]) > cells {
            end_row(start..word_start);
            (start, used) = (word_start, 0);
        }
        // A word that is wider than a row is cut into several rows.
        while used == 0 && word_start < visible_end {
            let rest = &text[word_start..visible_end];
            let first = rest.graphemes(true).next().map_or(0, str::len);
            let fits = fitting(rest, cells).max(first);
            if fits == rest.len() {
                break;
            }
            end_row(word_start..word_start + fits);
            word_start += fits;
            start = word_start;
        }
        used += width(&text[word_start..word_end]);
        word_start = word_end;
        if opportunity == unicode_linebreak::BreakOpportunity::Mandatory {
            end_row(start..word_end);
            (start, used) = (word_end, 0);
        }
    }
    if rows.is_empty() {
        rows.push(0..0);
    }
    rows
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn rows(text: &str, cells: usize) -> Vec<&str> {
        let ranges = wrap(text, cells).into_iter();
        ranges.map(|row| &text[row]).collect()
    }

    #[test]
    fn rows_break_between_words_and_at_line_feeds() {
        assert_eq!(rows("one two three", 7), ["one two", "three"]);
        assert_eq!(rows("a\n\nb", 7), ["a", "", "b"]);
        assert_eq!(rows("abcdefgh ij", 3), ["abc", "def", "gh", "ij"]);
        assert_eq!(rows("", 3), [""]);
    }

    #[test]
    fn chinese_rows_do_not_start_with_a_comma() {
        assert_eq!(rows("固态电池，很安全", 9), ["固态电", "池，很安", "全"]);
    }

    #[test]
    fn truncation_keeps_whole_characters() {
        assert_eq!(truncate("潮汐发电", 6), "潮汐…");
        assert_eq!(pad("潮汐发电", 6), "潮汐… ");
        assert_eq!(truncate("tide", 0), "");
    }

    #[test]
    fn escape_sequences_are_made_visible() {
        assert_eq!(inert("\x1b[2Ja\u{9b}b\r\n"), "␛[2Ja\u{fffd}b\n");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn wrapping_fits_and_loses_nothing(text in "[a-c 固态，。é👍\n]{0,60}", cells in 2usize..15) {
            let rows = rows(&text, cells);
            prop_assert!(rows.iter().all(|row| width(row) <= cells));
            let ink = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(ink(&rows.concat()), ink(&text));
        }
    }
}
