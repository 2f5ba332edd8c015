//! Whether a query is new, and how code comes by a new one without a model.

use indexmap::IndexMap;
use itertools::{Itertools, chain};

use super::state::{State, UsedQuery};
use super::topic::{Goal, Topic};
use crate::text::{self, Terms, is_han};

/// Queries that share this much of their terms, the goal's aside, are one query.
const REWORDING: f64 = 0.75;
/// Least affinity at which a sentence is on a section.
const ON_SECTION: f64 = 0.3;
/// Most points at which a section has as good as no evidence.
const SCANT_POINTS: usize = 2;
const MAX_HINTS: usize = 24;
/// Words that are frequent in any prose, and so no lead to anything.
const FILLER: &str = "used using use able also many often well need needed make even example 可以 \
                      使用 一个 这个 这些 需要 通过 进行 如果 没有 以及 我们 它们 不会 应该 能够";

pub fn rewords(goal: &str, a: &str, b: &str) -> bool {
    let goal = Terms::unordered(goal);
    let [a, b] = [a, b].map(|query| Terms::unordered(query).without(&goal));
    a.similarity(&b) >= REWORDING
}

/// The first query for a section that rewords no used one. It tries the title, then [`wider`]
/// queries, then the section's cues, then words that are frequent in what has been read for it.
pub fn fresh(state: &State, goal: &str, title: &str) -> Option<String> {
    let topic = Topic::new(title, &Goal::new(goal));
    let first = match topic.terms.is_empty() {
        true => goal.to_owned(),
        false => format!("{goal} {title}"),
    };
    let cues = topic.cues.chunks(2);
    let cued = cues.map(|cues| format!("{goal} {} {}", topic.remainder, cues.join(" ")));
    let hints = hints(state, goal, title, &topic);
    let hints = hints.chunks(Terms::of(title).iter().count().div_ceil(2).max(2));
    let hinted = hints.map(|hints| format!("{goal} {title} {}", hints.join(" ")));
    chain!([first], wider(state, goal, title, &topic), cued, hinted)
        .map(|query| text::one_line(&query))
        .find(|query| used_in(state, goal, query, Some(title)).is_none())
}

/// Queries for a section that searching has brought next to nothing for: its title without the
/// goal, which a page on it need not name, and then each part of the title.
fn wider(state: &State, goal: &str, title: &str, topic: &Topic) -> Vec<String> {
    if !is_bare_title(state, goal, title, Some(title)) {
        return Vec::new();
    }
    let parts = words(&topic.remainder, 2);
    let parts = parts.filter(|part| !Terms::of(part).without(&Terms::of(goal)).is_empty());
    let by_part = parts.map(|part| format!("{goal} {part}"));
    chain([title.to_owned()], by_part).collect()
}

/// The content words of `text`. Chinese is cut into pairs of characters that start `step` apart.
fn words(text: &str, step: usize) -> impl Iterator<Item = String> {
    let split = move |word: String| match word.starts_with(is_han) {
        true => text::terms(&word).into_iter().step_by(step).collect(),
        false => vec![word],
    };
    text::content_words(text).into_iter().flat_map(split)
}

/// Whether `query` is the title of a section that lacks evidence, and is to be searched for with
/// no regard to the goal.
pub fn is_bare_title(state: &State, goal: &str, query: &str, section: Option<&str>) -> bool {
    section.is_some_and(|title| {
        text::one_line(title) == text::one_line(query)
            && !state.used_queries.is_empty()
            && state.points_for(title) <= SCANT_POINTS
            && Topic::new(title, &Goal::new(goal)).stands_alone()
    })
}

/// The earlier round that searched for `query`, in these words or others.
pub fn used_in(state: &State, goal: &str, query: &str, section: Option<&str>) -> Option<u32> {
    let is_bare = is_bare_title(state, goal, query, section);
    let is_same = |used: &&UsedQuery| match is_bare {
        true => used.text == query,
        false => rewords(goal, &used.text, query),
    };
    Some(state.used_queries.iter().find(is_same)?.round)
}

/// Words that recur in the sentences on `topic`, and that no query has tried.
fn hints(state: &State, goal: &str, title: &str, topic: &Topic) -> Vec<String> {
    let used = state.used_queries.iter().map(|used| &used.text).join(" ");
    let mut taken = format!("{goal} {title} {FILLER} {used}");
    let stale = Terms::of(&taken);
    let sentences = state
        .docs
        .values()
        .flat_map(|doc| &doc.excerpt.passages)
        .flat_map(|passage| text::sentences(&passage.text))
        .filter(|sentence| topic.affinity(&Terms::of(sentence)) >= ON_SECTION);
    let mut counts: IndexMap<String, (String, usize)> = IndexMap::new();
    for word in sentences.flat_map(|sentence| words(sentence, 1)) {
        if word.len() > 3
            && word.chars().all(char::is_alphabetic)
            && let Some(term) = text::terms(&word).pop()
            && !stale.contains(&term)
        {
            counts.entry(term).or_insert((word, 0)).1 += 1;
        }
    }
    counts.sort_by(|_, a, _, b| b.1.cmp(&a.1));

    // A pair of Chinese characters that overlaps a more frequent one straddles two words.
    let hints = counts.into_values().filter_map(|(word, count)| {
        let overlaps = word.chars().any(|c| is_han(c) && taken.contains(c));
        taken += &word;
        (count > 1 && !overlaps).then_some(word)
    });
    hints.take(MAX_HINTS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rewording_is_the_same_query() {
        for (a, b, same) in [
            ("tidal power costs", "the cost of tidal power", true),
            ("tidal power costs", "costs", true),
            ("tidal power costs", "tidal power risks", false),
            ("tidal power costs 2024", "tidal power costs 2025", false),
            ("潮汐发电 建设成本", "潮汐发电的成本 建设", true),
            ("潮汐发电 成本", "潮汐发电 风险", false),
        ] {
            assert_eq!(rewords("Tidal power 潮汐发电", a, b), same, "{a} / {b}");
        }
    }

    #[test]
    fn a_fresh_query_moves_on_from_those_used() {
        let mut state = State::default();
        for expected in [
            "Tides Risks",
            "Tides failure safety",
            "Tides shortage delay",
        ] {
            let text = fresh(&state, "Tides", "Risks").unwrap();
            assert_eq!(text, expected);
            state.used_queries.push(UsedQuery { text, round: 1 });
        }
    }
}
