//! What a quotation is worth to a section.

use crate::loops::report::topic::{Goal, Topic};
use crate::text::{self, Terms, citations, figures, is_han};

/// Points that share this much of their terms say the same.
const SAME_POINT: f64 = 0.7;

/// Whether a point has a figure or an exact name, such as `max_wal_size`, `COMMIT` or 运行 `apt`.
pub fn is_specific(point: &str) -> bool {
    let bare = citations::strip(point);
    let is_name = |word: &str| {
        let is_keyword =
            word.matches(char::is_uppercase).count() > 3 && !word.contains(char::is_lowercase);
        is_keyword || word.trim_matches('_').contains('_') || word.starts_with('/')
    };
    let mut latin = bare.split(|c: char| !c.is_ascii_alphabetic());
    let has_command =
        bare.contains(is_han) && latin.any(|word| word.starts_with(char::is_lowercase));
    has_command || !figures::claimed(&bare).is_empty() || bare.split_whitespace().any(is_name)
}

pub fn says_the_same(a: &Terms, b: &Terms) -> bool {
    a.similarity(b) >= SAME_POINT
}

/// The worth of a point to a section, by its words alone.
pub fn merit(point: &str, terms: &Terms, goal: &Goal, topic: &Topic) -> f64 {
    let specific = if is_specific(point) { 0.2 } else { 0.0 };
    let named = if goal.is_named_in(terms) { 0.2 } else { 0.0 };
    let all = text::terms(point);
    let variety = Terms::from_iter(all.clone()).iter().count() as f64 / all.len().max(1) as f64;
    1.3 * topic.affinity(terms)
        + 0.4 * goal.terms.share_in(terms)
        + 0.8 * variety
        + named
        + specific
}
