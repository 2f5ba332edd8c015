//! Citation marks: `[3]`, `[3, 5]`, `[3-5]`, `[^3]` and `【3】`.

use std::ops::Range;

/// Longer spans, such as `[2020-2030]`, are prose.
const MAX_SPAN: u32 = 9;
const MAX_MARK_BYTES: usize = 80;

#[derive(Debug, PartialEq, Eq)]
pub struct Mark {
    pub range: Range<usize>,
    pub docs: Vec<u32>,
}

/// The marks in `text`, outside code spans.
pub fn marks(text: &str) -> Vec<Mark> {
    let mut marks = Vec::new();
    let mut code_ends = 0;
    for (at, opener) in text.match_indices(['[', '【', '`']) {
        if at < code_ends {
            continue;
        }
        if opener == "`" {
            let line = text[at + 1..].lines().next().unwrap_or_default();
            code_ends = line.find('`').map_or(0, |length| at + length + 2);
        } else if let Some((docs, rest)) = leading(&text[at..]) {
            let range = at..text.len() - rest.len();
            marks.push(Mark { range, docs });
        }
    }
    marks
}

/// The docs that `text` cites, each once, in order of appearance.
pub fn cited(text: &str) -> Vec<u32> {
    let docs = marks(text).into_iter().flat_map(|mark| mark.docs);
    docs.collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect()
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

/// A source's `text`, with nothing left that could be taken for a citation of ours.
///
/// A footnote mark goes. What may be an index, as in `prices[1]`, gets full-width brackets.
pub fn disarm(text: &str) -> String {
    let mut text = text.to_owned();
    for Mark { range, .. } in marks(&text).into_iter().rev() {
        if text[..range.start].ends_with(|c: char| c.is_ascii_alphanumeric()) {
            let index = text[range.clone()].replace('[', "［").replace(']', "］");
            text.replace_range(range, &index);
        }
    }
    // Taking a mark out can make one of what was around it, as in `[[1]2]`.
    let mut bare = strip(&text);
    for Mark { range, .. } in marks(&bare).into_iter().rev() {
        let inside = bare[range.clone()]
            .trim_matches(['[', ']', '【', '】'])
            .to_owned();
        bare.replace_range(range, &format!("［{inside}］"));
    }
    bare
}

/// The docs of a mark that opens `text`, and what follows it.
pub(super) fn leading(text: &str) -> Option<(Vec<u32>, &str)> {
    let inside = text.strip_prefix(['[', '【'])?;
    let mut near = inside
        .char_indices()
        .take_while(|(at, _)| *at < MAX_MARK_BYTES);
    let (end, closer) = near.find(|(_, c)| matches!(c, ']' | '】'))?;
    let mut docs = Vec::new();
    for item in inside[..end]
        .trim_start_matches('^')
        .split([',', '，', '、', ';'])
    {
        let (first, last) = item.split_once(['-', '–']).unwrap_or((item, item));
        let (first, last): (u32, u32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        if last.checked_sub(first)? > MAX_SPAN {
            return None;
        }
        docs.extend(first..=last);
    }
    Some((docs, &inside[end + closer.len_utf8()..]))
}

/// The web addresses written out in `text`.
pub fn addresses(text: &str) -> Vec<&str> {
    text.match_indices("http")
        .map(|(at, _)| &text[at..])
        .filter(|rest| rest.starts_with("http://") || rest.starts_with("https://"))
        .filter_map(|rest| {
            rest.split(|c: char| !c.is_ascii_graphic() || ")]>\"`".contains(c))
                .next()
        })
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
        assert_eq!(
            cited("a [2][1], b [3, 2] c【7】 d [^8] e [4-6]"),
            [2, 1, 3, 7, 8, 4, 5, 6]
        );
    }

    #[test]
    fn brackets_that_are_not_citations_are_left_alone() {
        let text = "`a[1]` [note] [2020-2030] [] [3-1]";
        assert_eq!((cited(text), strip(text)), (vec![], text.to_owned()));
    }

    #[test]
    fn stripping_leaves_plain_prose() {
        assert_eq!(
            strip("Sales rose [1][2]. 增长【3】。"),
            "Sales rose. 增长。"
        );
    }

    #[test]
    fn disarming_makes_no_new_mark() {
        assert_eq!(disarm("[[1]2]"), "［ 2］");
    }

    #[test]
    fn addresses_end_at_punctuation() {
        let text = "see https://a.example/x. 或（http://b.example）";
        assert_eq!(addresses(text), ["https://a.example/x", "http://b.example"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn fuzz_marks_are_in_order_and_a_source_keeps_none(
            text in jumble("[|]|【|】|[1]|^|1|4294967295|-|–|,|、|`| |\n|a|潮|http://|(|)|: |## References\n"),
        ) {
            let marks = marks(&text);
            prop_assert!(marks.is_sorted_by(|a, b| a.range.end <= b.range.start));
            prop_assert!(marks.iter().all(|mark| text[mark.range.clone()].ends_with([']', '】'])));
            prop_assert!(cited(&disarm(&text)).is_empty());
            prop_assert!(addresses(&text).iter().all(|own| own.starts_with("http")));
            prop_assert!(references::body(&text).len() <= text.len() + 1);
            drop((references::listed(&text), references::with_numbers(&text, |_| Some(1))));
        }
    }
}
