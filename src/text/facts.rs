//! What a draft states, apart from how it is worded: its figures, dates, names and citations.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::figures::{self, Figure};
use super::{Vocabulary, citations, is_han, pattern, sentences};

/// How many figures on either side of a value may be a rounding of it.
const NEIGHBOURS: usize = 3;
/// Least similarity at which a sentence with another figure is a new version of one.
const SAME_SENTENCE: f64 = 0.6;
/// How many new figures are searched for the one that replaces a lost one.
const SEARCHED: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FactKind {
    Figure,
    /// A year or a version.
    Date,
    Name,
    Citation,
}

#[derive(Clone, Debug)]
pub struct Fact {
    pub kind: FactKind,
    /// The fact as it is first written.
    pub text: String,
    pub sentence: std::sync::Arc<str>,
    figure: Option<Figure>,
}

/// Each fact of a text once, in order.
#[derive(Debug, Default)]
pub struct Facts {
    all: Vec<Fact>,
    /// The indexes of the figures and dates, by value.
    by_value: Vec<(f64, usize)>,
    citations: HashSet<String>,
    /// A name is still there if it has moved to the start of a sentence, or into a heading.
    words: HashSet<String>,
}

/// How the facts of one text differ from those of an earlier one.
#[derive(Debug, Default)]
pub struct FactChanges {
    pub added: Vec<Fact>,
    pub lost: Vec<Fact>,
    /// The old figure and the new, in what is otherwise one sentence.
    pub changed: Vec<(Fact, Fact)>,
    pub kept: usize,
}

impl Facts {
    pub fn of(body: &str) -> Self {
        static CAPITALISED: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?-u:\b)[A-Z][A-Za-z0-9]{2,}|《[^》]{1,30}》"));
        let (mut facts, mut seen) = (Self::default(), HashSet::new());
        for sentence in sentences(body) {
            let (bare, shared) = (
                citations::strip(sentence),
                std::sync::Arc::<str>::from(sentence),
            );
            let mut add = |kind, text: String, figure: Option<Figure>| {
                let unit = figure
                    .as_ref()
                    .and_then(Figure::unit)
                    .map(|(name, prefix)| (name, prefix.to_bits()));
                if seen.insert((kind, text.clone(), unit)) {
                    facts.all.push(Fact {
                        kind,
                        text,
                        sentence: shared.clone(),
                        figure,
                    });
                }
            };
            let is_heading = sentence.starts_with('#');
            let prose = without_numbering(&bare);
            for figure in figures::claimed(prose).into_iter().filter(|_| !is_heading) {
                let kind = if figure.is_label() {
                    FactKind::Date
                } else {
                    FactKind::Figure
                };
                add(kind, figure.text.clone(), Some(figure));
            }
            for word in CAPITALISED.find_iter(prose) {
                let before = prose[..word.start()].chars().rev().nth(1);
                let is_inside = before.is_some_and(|c| c.is_lowercase() || c == ',' || is_han(c));
                if is_inside && !is_heading && !word.as_str().ends_with("Wh") {
                    add(FactKind::Name, word.as_str().to_owned(), None);
                }
                facts.words.insert(word.as_str().to_owned());
            }
            for id in citations::cited(sentence) {
                add(FactKind::Citation, format!("[{id}]"), None);
                facts.citations.insert(format!("[{id}]"));
            }
        }
        let values = facts
            .all
            .iter()
            .enumerate()
            .filter_map(|(at, fact)| Some((fact.figure.as_ref()?.value(), at)));
        facts.by_value = values.collect();
        facts.by_value.sort_by(|a, b| a.0.total_cmp(&b.0));
        facts
    }

    pub fn iter(&self) -> impl Iterator<Item = &Fact> {
        self.all.iter()
    }

    /// Whether the text states `fact`, in any notation or honestly rounded.
    pub fn has(&self, fact: &Fact) -> bool {
        let Some(figure) = &fact.figure else {
            return self.words.contains(&fact.text) || self.citations.contains(&fact.text);
        };
        let at = self
            .by_value
            .partition_point(|(value, _)| *value < figure.value());
        let near = self.by_value[at.saturating_sub(NEIGHBOURS)..]
            .iter()
            .take(3 * NEIGHBOURS);
        let mut others = near.filter_map(|(_, at)| self.all[*at].figure.as_ref());
        others.any(|other| figure.follows_from(other) || other.follows_from(figure))
    }

    pub fn changes_since(&self, old: &Self) -> FactChanges {
        let missing = |from: &Self, other: &Self| {
            Vec::from_iter(from.iter().filter(|it| !other.has(it)).cloned())
        };
        let (lost, added) = (missing(old, self), missing(self, old));
        let mut changes = FactChanges {
            kept: old.all.len() - lost.len(),
            ..FactChanges::default()
        };
        let words = |fact: &Fact| Vocabulary::of(&fact.sentence.replace(&fact.text, " "));
        let mut added: Vec<_> = added
            .into_iter()
            .map(|fact| Some((words(&fact), fact)))
            .collect();
        let mut from = 0;
        for fact in lost {
            let own = words(&fact);
            let replaces = |(words, new): &(Vocabulary, Fact)| {
                fact.figure.is_some()
                    && new.kind == fact.kind
                    && own.similarity(words) >= SAME_SENTENCE
            };
            let found = added[from..]
                .iter()
                .take(SEARCHED)
                .position(|new| new.as_ref().is_some_and(replaces));
            match found.and_then(|at| Some((at, added[from + at].take()?))) {
                Some((at, (_, new))) => {
                    changes.changed.push((fact, new));
                    from += at;
                }
                None => changes.lost.push(fact),
            }
        }
        changes.added = added.into_iter().flatten().map(|(_, fact)| fact).collect();
        changes
    }
}

fn without_numbering(sentence: &str) -> &str {
    let rest = sentence.trim_start_matches(|c: char| c.is_ascii_digit());
    let after = rest
        .strip_prefix(['.', ')', '、'])
        .filter(|after| !after.starts_with(|c: char| c.is_ascii_digit()));
    after.unwrap_or(sentence)
}

impl FactKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FactChanges {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.lost.is_empty() && self.changed.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn a_figure_is_not_lost_to_the_same_digits_with_a_unit() {
        let old = "Only 4 deliver cells.";
        check(
            old,
            &format!("Shipments reached 4 GWh. {old}"),
            ["", "", ""],
        );
    }

    #[track_caller]
    fn check(old: &str, new: &str, expected: [&str; 3]) {
        let changes = Facts::of(new).changes_since(&Facts::of(old));
        let texts = |facts: &[Fact]| facts.iter().map(|fact| &fact.text).join(" ");
        let changed = changes
            .changed
            .iter()
            .map(|(a, b)| format!("{}→{}", a.text, b.text))
            .join(" ");
        assert_eq!(
            [texts(&changes.added), texts(&changes.lost), changed],
            expected
        );
    }

    #[test]
    fn a_paraphrase_states_the_same_facts() {
        let old = "The ferry to Harris carried 1,200 people in 2024 [1].";
        check(
            old,
            "Harris drew 1200 passengers by sea during 2024 [1].",
            ["", "", ""],
        );
        check(
            "票价为12元，年客流30万。",
            "每年有300,000人乘坐，每张票12元。",
            ["", "", ""],
        );
    }

    #[test]
    fn facts_are_added_lost_and_changed() {
        let old = "A single ticket costs 12 pounds today. The pier in Tarbert is new [2].";
        let new = "A single ticket costs 15 pounds today. Boats have run since 1964.";
        check(old, new, ["1964", "Tarbert [2]", "12→15"]);
    }
}
