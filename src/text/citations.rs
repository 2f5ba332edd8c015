//! Citation marks, as models write them: `[3]`, `[3, 5]`, `[3-5]`, `[^3]`, `[Source 3]`,
//! `[3, p. 4]`, `【3†source】`, `<sup>3</sup>`. Code and indexes such as `x[0]` are none.

use std::ops::Range;

use itertools::Itertools;

use super::markdown;

/// The widest span of docs in a mark. A wider one, such as `[2020-2030]`, is prose.
const MAX_SPAN: u32 = 9;
pub(super) const MAX_MARK_BYTES: usize = 120;
const BRACKETS: [(&str, &str); 8] = [
    ("\\[", "\\]"),
    ("[[", "]]"),
    ("[", "]"),
    ("【", "】"),
    ("［", "］"),
    ("〔", "〕"),
    ("<sup>", "</sup>"),
    ("(Source", ")"),
];
const OPENERS: [char; 7] = ['(', '\\', '[', '【', '［', '〔', '<'];
/// Words that may stand before the number.
const LABELS: &str = "source sources doc docs document id ref refs reference cite citation web \
                      webpage 来源 资料 文献 文档 引用 参考";
/// Words that open a place within the source.
const LOCATORS: &str = "p pp page pages para sec section ch chap chapter fig figure table § 第";
/// Words that are a variable's name more often than the end of a claim.
const VARIABLES: &str = "arr array args argv buf list lst nums params vec";
/// Words that are a variable's name when the clause goes on after them.
const COLLECTIONS: &str = "items values rows row cols keys lines parts fields tokens stack grid";

#[derive(Debug, PartialEq, Eq)]
pub struct Mark {
    pub range: Range<usize>,
    pub docs: Vec<u32>,
}

/// The marks in `text`, outside its code.
pub fn marks(text: &str) -> Vec<Mark> {
    let mut marks = brackets(text);
    let mut index_end = None;
    marks.retain(|mark| {
        let is_index = index_end == Some(mark.range.start) || is_index(text, mark);
        index_end = is_index.then_some(mark.range.end);
        !is_index
    });
    marks
}

/// All that has the form of a mark, outside code.
fn brackets(text: &str) -> Vec<Mark> {
    let (code, mut found) = (markdown::code(text), Vec::<Mark>::new());
    for (at, _) in text.match_indices(OPENERS) {
        let is_free = found.last().is_none_or(|last| last.range.end <= at);
        if is_free
            && !markdown::is_within(&code, at)
            && let Some((docs, rest)) = leading(&text[at..])
        {
            let range = at..text.len() - rest.len();
            found.push(Mark { range, docs });
        }
    }
    found
}

/// Whether `mark` is an index, a list or an exponent. Some writers set a citation right against
/// its word too, so the word must look like a variable.
fn is_index(text: &str, mark: &Mark) -> bool {
    let (before, after) = (&text[..mark.range.start], &text[mark.range.end..]);
    let written = &text[mark.range.clone()];
    let stem = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let word = &before[stem.len()..];
    if written.starts_with("<sup>") {
        let unit = word.trim_start_matches(|c: char| c.is_ascii_digit());
        return !written.contains('[')
            && ((unit.is_empty() && (1..=2).contains(&word.len()))
                || ["m", "km", "cm", "mm", "ft"].contains(&unit)
                || (word.len() == 1 && unit == word));
    }
    if !written.starts_with('[') || written.contains(|c: char| c.is_alphabetic() || c == '^') {
        return false;
    }
    // No list of sources has a 0 in it, or one number twice.
    let repeats = mark.docs.iter().tuple_windows().any(|(a, b)| a == b);
    if repeats || (mark.docs.len() > 1 && mark.docs.contains(&0)) {
        return true;
    }
    if !word.starts_with(|c: char| c.is_ascii_lowercase() || c == '_') {
        return before.trim_end_matches(' ').ends_with('=')
            || before.ends_with("()")
            || (!word.is_empty() && mark.docs == [0]);
    }
    let owner = stem.strip_suffix('.').unwrap_or_default();
    let is_name = owner.ends_with(char::is_alphabetic)
        || (word.len() == 1 && !stem.ends_with(['\'', '’', '/']))
        || word.contains('_')
        || VARIABLES.split(' ').contains(&word);
    let goes_on_with = |separator: char| {
        let rest = after.strip_prefix(separator);
        rest.is_some_and(|rest| rest.starts_with(char::is_lowercase))
    };
    let is_used = after.trim_start_matches(' ').starts_with('=') || goes_on_with('.');
    let is_a_plural = COLLECTIONS.split(' ').contains(&word) && goes_on_with(' ');
    mark.docs == [0] || is_name || is_used || is_a_plural
}

/// The docs that `text` cites, each once, in order of appearance.
pub fn cited(text: &str) -> Vec<u32> {
    let docs = marks(text).into_iter().flat_map(|mark| mark.docs);
    docs.unique().collect()
}

/// `text` without its marks and the spaces before them.
pub fn strip(text: &str) -> String {
    let mut bare = String::new();
    let mut from = 0;
    for mark in marks(text) {
        bare.push_str(text[from..mark.range.start].trim_end_matches(' '));
        from = mark.range.end;
        // Keeps `10 [1]20` from becoming one number.
        if text[from..].starts_with(|c: char| c.is_ascii_alphanumeric()) {
            bare.push(' ');
        }
    }
    bare + &text[from..]
}

/// `text` with each mark in the plain form, which any viewer shows and a model will copy.
pub fn in_plain_form(text: &str) -> String {
    let mut plain = text.to_owned();
    for Mark { range, docs } in marks(text).into_iter().rev() {
        if !matches!(text[range.clone()].as_bytes(), [b'[', b'0'..=b'9', ..]) {
            plain.replace_range(range, &format!("[{}]", docs.iter().join("][")));
        }
    }
    plain
}

/// A source's `text`, with nothing left that could be taken for the report's citation.
///
/// A footnote mark goes. What may be an index, as in `prices[1]`, gets other brackets.
pub fn disarm(text: &str) -> String {
    let in_other_brackets = |mut text: String, is_kept: &dyn Fn(&str) -> bool| {
        for Mark { range, docs } in marks(&text).into_iter().rev() {
            if is_kept(&text[..range.start]) {
                text.replace_range(range, &format!("⟦{}⟧", docs.iter().join(", ")));
            }
        }
        text
    };
    let is_glued = |before: &str| before.ends_with(|c: char| c.is_ascii_alphanumeric());
    let mut bare = strip(&in_other_brackets(text.to_owned(), &is_glued));
    // Taking a mark out can make one of what was around it, as in `[[1]2]`.
    while !marks(&bare).is_empty() {
        bare = in_other_brackets(bare, &|_| true);
    }
    bare
}

/// The docs of a mark that opens `text`, and what follows it.
pub(super) fn leading(text: &str) -> Option<(Vec<u32>, &str)> {
    BRACKETS.into_iter().find_map(|(open, close)| {
        let inside = text.strip_prefix(open)?;
        let end = inside[..inside.floor_char_boundary(MAX_MARK_BYTES)].find(close)?;
        let listed = match open {
            "<sup>" => inside[..end].trim_matches(['[', ']']),
            _ => &inside[..end],
        };
        Some((listed_docs(listed)?, &inside[end + close.len()..]))
    })
}

/// The docs that the inside of a mark names.
fn listed_docs(inside: &str) -> Option<Vec<u32>> {
    // A place follows the dagger, and may follow a colon before it: `4:0†source`.
    let list = match inside.split_once('†') {
        Some((doc, _)) => doc.split(':').next()?,
        None => inside,
    };
    let half_width = |c| match c {
        '０'..='９' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        _ => c,
    };
    let list = String::from_iter(list.trim_start_matches('^').chars().map(half_width));
    let number = |text: &str| text.trim().parse::<u32>().ok();
    let mut docs = Vec::new();
    for item in list.split([',', '，', '、', ';', '；']) {
        let (word, numbers) = item.split_at(item.find(char::is_numeric)?);
        let word = word.trim_matches([' ', ':', '：', '#', '_', '.']);
        let word = word.to_ascii_lowercase();
        let is_one_of = |words: &str| words.split(' ').contains(&&*word);
        if !docs.is_empty() && is_one_of(LOCATORS) {
            break;
        } else if !word.is_empty() && !is_one_of(LABELS) || item.trim_start().starts_with('.') {
            return None;
        }
        let (first, last) = numbers.split_once(['-', '–']).unwrap_or((numbers, numbers));
        let (first, last) = (number(first)?, number(last)?);
        if last.checked_sub(first)? > MAX_SPAN {
            return None;
        }
        docs.extend(first..=last);
    }
    Some(docs)
}

/// The web addresses written out in `text`.
pub fn addresses(text: &str) -> Vec<&str> {
    let ends_address = |c: char| !c.is_ascii_graphic() || ")]>\"`".contains(c);
    text.match_indices("http")
        .map(|(at, _)| &text[at..])
        .filter(|rest| rest.starts_with("http://") || rest.starts_with("https://"))
        .filter_map(|rest| rest.split(ends_address).next())
        .map(|address| address.trim_end_matches(['.', ',', ';']))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::testing::jumble;
    use crate::text::references;

    use super::*;

    #[test]
    fn every_usual_mark_is_read() {
        let text = "a [2][1], b [3, 2] c【7】 d [^8] e [4-6]";
        assert_eq!(cited(text), [2, 1, 3, 7, 8, 4, 5, 6]);
    }

    #[test]
    fn a_citation_is_told_from_an_index() {
        let check = |text, docs: &[u32]| assert_eq!(cited(text), docs, "{text}");
        let glued = "Sales rose[1][2], and lithium[3] fell. 增长[4]。Tesla[5] leads.";
        check(glued, &[1, 2, 3, 4, 5]);
        check("It holds 5 kWh[1]. It is 20 km/h[2].", &[1, 2]);
        check("Take x[1], grid[0][2], sys.argv[1] or row_ids[3].", &[]);
        let mixed = "Its output[7] doubled [1], in [0, 1] or 2<sup>32</sup> (Source 4).";
        check(mixed, &[7, 1, 4]);
        check("Then items[7] is the last [2].", &[2]);
        check("Set sizes = [8, 16], and cells[3] = 4.", &[]);
        let powers = "It covers 5 km<sup>2</sup> and 10<sup>6</sup> homes<sup>3</sup>.";
        check(powers, &[3]);
        check("``a ` [1]`` b [2]\n\n~~~\nc [3]\n~~~", &[2]);
    }

    #[test]
    fn brackets_that_are_not_citations_are_left_alone() {
        let text = "`a[1]` [note] [2020-2030] [] [3-1]";
        assert_eq!((cited(text), strip(text)), (vec![], text.to_owned()));
    }

    #[test]
    fn stripping_leaves_plain_prose() {
        let text = "Sales rose [1][2]. 增长【3】。";
        assert_eq!(strip(text), "Sales rose. 增长。");
    }

    #[test]
    fn disarming_makes_no_new_mark() {
        assert_eq!(disarm("[[1]2]"), "⟦2⟧");
    }

    #[test]
    fn addresses_end_at_punctuation() {
        let text = "see https://a.example/x. 或（http://b.example）";
        assert_eq!(addresses(text), ["https://a.example/x", "http://b.example"]);
    }

    const PIECES: &str = "\\|<sup>|</sup>|†|x|= |[|]|【|】|[1]|^|1|4294967295|-|–|,|、|`| |\n|a|潮\
                          |http://|(|)|: |## References\n";

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn fuzz_marks_are_in_order_and_a_source_keeps_none(text in jumble(PIECES)) {
            let marks = marks(&text);
            prop_assert!(marks.is_sorted_by(|a, b| a.range.end <= b.range.start));
            let closers = [']', '】', '］', '〕', '>', ')'];
            prop_assert!(marks.iter().all(|mark| text[mark.range.clone()].ends_with(closers)));
            prop_assert!(cited(&disarm(&text)).is_empty());
            prop_assert!(addresses(&text).iter().all(|url| url.starts_with("http")));
            prop_assert!(references::body(&text).len() <= text.len() + 1);
            drop((references::listed(&text), references::with_numbers(&text, |_| Some(1))));
        }
    }
}
