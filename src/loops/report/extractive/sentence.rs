//! What makes a sentence worth quoting.

use crate::loops::report::topic::{Goal, Section};
use crate::text::{Terms, citations, figures, width};

const CELLS: std::ops::RangeInclusive<usize> = 30..=420;
/// Points that share this much of their terms say the same.
const SAME_POINT: f64 = 0.7;
/// A sentence that opens with one of these leans on the one before it.
const BACK_REFERENCES: [&str; 41] = [
    "this",
    "these",
    "that",
    "those",
    "it",
    "its",
    "they",
    "their",
    "such",
    "however",
    "but",
    "also",
    "and",
    "or",
    "so",
    "thus",
    "hence",
    "therefore",
    "otherwise",
    "instead",
    "then",
    "here",
    "both",
    "similarly",
    "furthermore",
    "moreover",
    "see",
    "refer",
    "这",
    "该",
    "它",
    "其",
    "但",
    "因此",
    "所以",
    "然后",
    "否则",
    "此",
    "参见",
    "例如",
    "同样",
];
/// A sentence with one of these points at something that the report will not have.
const POINTERS: [&str; 22] = [
    "for example,",
    "in this case",
    "in that case",
    "the following",
    "as follows",
    " below",
    " above",
    "this section",
    "this chapter",
    "section ",
    "chapter ",
    "table 1",
    "table 2",
    "figure ",
    "如下",
    "下列",
    "下面",
    "以下",
    "上面",
    "上述",
    "节 “",
    "参见",
];

/// Whether it is a whole sentence that can be understood out of its context.
pub fn stands_alone(sentence: &str) -> bool {
    let lower = sentence.to_lowercase();
    let first_word = lower.split([' ', ',']).next().unwrap_or_default();
    let leans = |word: &&str| {
        if word.is_ascii() {
            first_word == *word
        } else {
            lower.starts_with(word)
        }
    };
    is_whole(sentence)
        && CELLS.contains(&width(sentence))
        && !BACK_REFERENCES.iter().any(leans)
        && !POINTERS.iter().any(|pointer| lower.contains(pointer))
}

pub fn is_whole(sentence: &str) -> bool {
    let is_balanced =
        |(open, close)| sentence.matches(open).count() == sentence.matches(close).count();
    citations::strip(sentence)
        .trim_end_matches(['"', '”'])
        .ends_with(['.', '。'])
        && !sentence.contains(" | ")
        && [('(', ')'), ('（', '）'), ('“', '”')]
            .into_iter()
            .all(is_balanced)
}

/// Whether it gives a figure, or names something exactly, as `max_wal_size` or `dpkg(1)` do.
pub fn is_specific(sentence: &str) -> bool {
    let bare = citations::strip(sentence);
    let is_name = |word: &str| word.trim_matches(['_', '/']).contains(['_', '/']);
    !figures::claimed(&bare).is_empty() || bare.split_whitespace().any(is_name)
}

pub fn says_the_same(a: &Terms, b: &Terms) -> bool {
    a.similarity(b) >= SAME_POINT
}

/// How much a sentence would add to a section, judged by its own words.
pub fn merit(sentence: &str, terms: &Terms, goal: &Goal, section: &Section) -> f64 {
    let specific = if is_specific(sentence) { 0.3 } else { 0.0 };
    let named = if goal.is_named_in(terms) { 0.2 } else { 0.0 };
    section.affinity(terms) + 0.6 * goal.terms.share_in(terms) + named + specific
}
