//! Whether a query is new, and how code comes by a new one without a model.

use indexmap::IndexMap;

use super::state::{State, UsedQuery};
use super::topic::{Goal, Section};
use crate::text::{self, Terms, is_han};

/// Queries that share this much of their terms, the goal's aside, are one query.
const REWORDING: f64 = 0.75;
const ON_SECTION: f64 = 0.3;
/// A section with no more points than this has as good as no evidence.
const SCANT_POINTS: usize = 2;
const MAX_HINTS: usize = 24;
/// Frequent in any prose, and so no lead to anything.
const FILLER: &str = "used using use able also many often well need needed make even example 可以 \
                      使用 一个 这个 这些 需要 通过 进行 如果 没有 以及 我们 它们 不会 应该 能够";

pub fn rewords(goal: &str, a: &str, b: &str) -> bool {
    let goal = Terms::unordered(goal);
    let [a, b] = [a, b].map(|query| Terms::unordered(query).without(&goal));
    a.similarity(&b) >= REWORDING
}

/// Queries for `section` that reword none that was used, the most promising first: its title, then
/// [`wider`] ones, then its cues, then words that are frequent in what has been read for it.
pub fn fresh(state: &State, goal: &str, title: &str) -> Vec<String> {
    let section = Section::new(title, &Goal::new(goal));
    let cued = section
        .cues
        .chunks(2)
        .map(|cues| format!("{goal} {} {}", section.remainder, cues.join(" ")));
    let hints = hints(state, goal, title, &section);
    let per_query = Terms::of(title).iter().count().div_ceil(2).max(2);
    let hinted = hints
        .chunks(per_query)
        .map(|hints| format!("{goal} {title} {}", hints.join(" ")));
    let first = if section.terms.is_empty() {
        goal.to_owned()
    } else {
        format!("{goal} {title}")
    };
    let is_new = |query: &String| used_in(state, goal, query, Some(title)).is_none();
    let all = [first]
        .into_iter()
        .chain(wider(state, goal, title))
        .chain(cued)
        .chain(hinted);
    all.map(|query| text::one_line(&query))
        .filter(is_new)
        .collect()
}

/// For a section that searching has brought next to nothing for: its title without the goal, which a page
/// on it need not name, and then each part of the title.
fn wider(state: &State, goal: &str, title: &str) -> Vec<String> {
    let section = Section::new(title, &Goal::new(goal));
    if !is_bare_title(state, goal, title, Some(title)) {
        return Vec::new();
    }
    let split = |word: String| match word.starts_with(is_han) {
        true => text::terms(&word).into_iter().step_by(2).collect(),
        false => vec![word],
    };
    let parts = text::content_words(&section.remainder)
        .into_iter()
        .flat_map(split);
    let parts = parts.filter(|part| !Terms::of(part).without(&Terms::of(goal)).is_empty());
    [title.to_owned()]
        .into_iter()
        .chain(parts.map(|part| format!("{goal} {part}")))
        .collect()
}

/// Whether `query` is the title of a section that lacks evidence, and is to be searched for with
/// no regard to the goal.
pub fn is_bare_title(state: &State, goal: &str, query: &str, section: Option<&str>) -> bool {
    section.is_some_and(|title| {
        text::one_line(title) == text::one_line(query)
            && !state.used_queries.is_empty()
            && state.points_for(title).nth(SCANT_POINTS).is_none()
            && Section::new(title, &Goal::new(goal)).stands_alone()
    })
}

/// The earlier round that searched for `query`, in these words or others.
pub fn used_in(state: &State, goal: &str, query: &str, section: Option<&str>) -> Option<u32> {
    let is_bare = is_bare_title(state, goal, query, section);
    let is_same = |used: &&UsedQuery| match is_bare {
        true => used.text == query,
        false => rewords(goal, &used.text, query),
    };
    state
        .used_queries
        .iter()
        .find(is_same)
        .map(|used| used.round)
}

/// Words that recur in the sentences on `section`, and that no query has tried.
fn hints(state: &State, goal: &str, title: &str, section: &Section) -> Vec<String> {
    let used: Vec<&str> = state
        .used_queries
        .iter()
        .map(|used| used.text.as_str())
        .collect();
    let stale = Terms::of(&format!("{goal} {title} {FILLER} {}", used.join(" ")));
    let passages = state.docs.values().flat_map(|doc| &doc.excerpt.passages);
    let sentences = passages.flat_map(|passage| text::sentences(&passage.text));
    let mut counts: IndexMap<String, (String, usize)> = IndexMap::new();
    for sentence in
        sentences.filter(|sentence| section.affinity(&Terms::of(sentence)) >= ON_SECTION)
    {
        let words = text::content_words(sentence).into_iter();
        let words = words.flat_map(|word| {
            if word.starts_with(is_han) {
                text::terms(&word)
            } else {
                vec![word]
            }
        });
        for word in words.filter(|word| word.len() > 3 && word.chars().all(char::is_alphabetic)) {
            if let Some(term) = text::terms(&word)
                .pop()
                .filter(|term| !stale.contains(term))
            {
                counts.entry(term).or_insert((word, 0)).1 += 1;
            }
        }
    }
    counts.sort_by(|_, a, _, b| b.1.cmp(&a.1));

    // A pair of Chinese characters that overlaps a more frequent one straddles two words.
    let mut taken = format!("{goal}{title}{FILLER}{}", used.concat());
    let mut is_word = |word: &String| {
        let overlaps = word.chars().any(|c| is_han(c) && taken.contains(c));
        taken += word;
        !overlaps
    };
    let recurring = counts
        .into_values()
        .filter(|(_, count)| *count > 1)
        .map(|(word, _)| word);
    recurring
        .filter(|word| is_word(word))
        .take(MAX_HINTS)
        .collect()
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
            let text = fresh(&state, "Tides", "Risks").remove(0);
            assert_eq!(text, expected);
            state.used_queries.push(UsedQuery { text, round: 1 });
        }
    }
}
