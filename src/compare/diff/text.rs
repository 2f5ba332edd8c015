//! How two texts differ: by line, and within a line by word.

use icu_segmenter::WordSegmenter;
use itertools::Itertools;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::text::Terms;

/// Lines that share less of their terms are different lines, not two versions of one.
const SAME_LINE: f64 = 0.3;
/// How far ahead the new version of a line is looked for.
const LOOKAHEAD: usize = 8;

#[derive(Debug, PartialEq)]
pub enum Row {
    Same(String),
    /// One side is empty for a line that was added or removed.
    Changed {
        old: Vec<Stretch>,
        new: Vec<Stretch>,
    },
}

#[derive(Debug, PartialEq)]
pub struct Stretch {
    pub text: String,
    /// Whether the text is missing from the other version of its line.
    pub differs: bool,
}

/// Pairs up the lines of two texts. Blank lines are left out.
pub fn text_rows(old: &str, new: &str) -> Vec<Row> {
    let [old, new] =
        [old, new].map(|text| Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty())));
    let mut rows = Vec::new();
    for op in capture_diff_slices(Algorithm::Patience, &old, &new) {
        match op.as_tag_tuple() {
            (DiffTag::Equal, same, _) => {
                rows.extend(old[same].iter().map(|line| Row::Same(line.to_string())))
            }
            (_, from, to) => pair_up(&old[from], &new[to], &mut rows),
        }
    }
    rows
}

fn pair_up(old: &[&str], mut new: &[&str], rows: &mut Vec<Row>) {
    let whole = |line: &str| {
        let (text, differs) = (line.to_owned(), false);
        vec![Stretch { text, differs }]
    };
    let added = |line: &&str| Row::Changed {
        old: Vec::new(),
        new: whole(line),
    };
    let is_only_pair = old.len() == 1 && new.len() == 1;
    for line in old {
        let terms = Terms::of(line);
        let is_version =
            |other: &&str| is_only_pair || terms.similarity(&Terms::of(other)) >= SAME_LINE;
        match new.iter().take(LOOKAHEAD).position(is_version) {
            Some(at) => {
                rows.extend(new[..at].iter().map(added));
                rows.push(by_word(line, new[at]));
                new = &new[at + 1..];
            }
            None => rows.push(Row::Changed {
                old: whole(line),
                new: Vec::new(),
            }),
        }
    }
    rows.extend(new.iter().map(added));
}

/// The words of `line`, and all that is between them. A dictionary finds the Chinese ones.
fn words(line: &str) -> Vec<&str> {
    let bounds = WordSegmenter::new_dictionary(Default::default()).segment_str(line);
    bounds
        .tuple_windows()
        .map(|(start, end)| &line[start..end])
        .collect()
}

fn by_word(old: &str, new: &str) -> Row {
    let words = [old, new].map(words);
    let mut sides = [Vec::<Stretch>::new(), Vec::new()];
    let ops = capture_diff_slices(Algorithm::Myers, &words[0], &words[1]);
    for (at, op) in ops.iter().enumerate() {
        let (tag, from, to) = op.as_tag_tuple();
        // A space between two changed words would only chop the change up.
        let is_inner_space = words[0][from.clone()] == [" "] && at > 0 && at + 1 < ops.len();
        let differs = tag != DiffTag::Equal || is_inner_space;
        let texts = [words[0][from].concat(), words[1][to].concat()];
        for (side, text) in sides.iter_mut().zip(texts) {
            match side.last_mut() {
                _ if text.is_empty() => {}
                Some(last) if last.differs == differs => last.text += &text,
                _ => side.push(Stretch { text, differs }),
            }
        }
    }
    let [old, new] = sides;
    Row::Changed { old, new }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn marked(side: &[Stretch]) -> String {
        let mark = |Stretch { text, differs }: &Stretch| match differs {
            true => format!("<{text}>"),
            false => text.clone(),
        };
        side.iter().map(mark).collect()
    }

    #[test]
    fn changes_are_marked_in_whole_words() {
        for expected in [
            [
                "It cost <1.5 million> in all.",
                "It cost <2.5 billion> in all.",
            ],
            ["前景十分<乐观>。", "前景十分<悲观>。"],
            ["成本逐年<上升>。", "成本逐年<上涨>。"],
        ] {
            let [old, new] = expected.map(|text| text.replace(['<', '>'], ""));
            let [Row::Changed { old, new }] = &text_rows(&old, &new)[..] else {
                panic!()
            };
            assert_eq!([marked(old), marked(new)], expected);
        }
    }

    /// The old text and the new, put together again.
    fn sides(rows: Vec<Row>) -> [String; 2] {
        let mut sides = [String::new(), String::new()];
        let whole = |side: Vec<Stretch>| side.into_iter().map(|stretch| stretch.text).collect();
        for row in rows {
            let texts = match row {
                Row::Same(line) => [line.clone(), line],
                Row::Changed { old, new } => [old, new].map(whole),
            };
            for (side, text) in sides.iter_mut().zip(texts) {
                side.extend(text.lines().flat_map(|line| [line, "\n"]));
            }
        }
        sides
    }

    const LINES: &str = "([a-c潮 ]{0,6}x\n){0,6}";

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn the_rows_hold_both_texts_whole(old in LINES, new in LINES) {
            prop_assert_eq!(sides(text_rows(&old, &new)), [old, new]);
        }
    }
}
