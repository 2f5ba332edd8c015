//! What a text is about, and how alike two texts are.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

use super::is_han;

static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("stop_words.txt").split_whitespace().collect());

/// Chinese particles, which end a word as a space does in English.
const PARTICLES: &str = "的了和与及或是在吗呢";

pub(super) fn is_stop_word(lowercase: &str) -> bool {
    STOP_WORDS.contains(lowercase)
}

/// The lower-case words of `text` that carry meaning. A run of Chinese counts as one word.
pub fn content_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let is_separator = |c: char| !(c.is_alphanumeric() || c == '_') || PARTICLES.contains(c);
    for mut rest in text.split(is_separator) {
        while !rest.is_empty() {
            let han = rest.starts_with(is_han);
            let (word, tail) = rest.split_at(rest.find(|c| is_han(c) != han).unwrap_or(rest.len()));
            words.push(word.to_lowercase());
            rest = tail;
        }
    }
    words.retain(|word| !is_stop_word(word));
    words
}

/// The stretches of `text` between its punctuation, particles and stop words.
pub fn phrases(text: &str) -> Vec<String> {
    let clauses = text.split(|c: char| ",;:?()，；：？、（）".contains(c) || PARTICLES.contains(c));
    let mut phrases = Vec::new();
    for clause in clauses {
        let words: Vec<&str> = clause.split_whitespace().collect();
        let runs = words.split(|word| is_stop_word(&word.to_lowercase()));
        phrases.extend(runs.filter(|run| !run.is_empty()).map(|run| run.join(" ")));
    }
    phrases
}

/// Search terms in order: English stems, and overlapping pairs of Chinese characters.
pub fn terms(text: &str) -> Vec<String> {
    split_terms(text, 2)
}

fn split_terms(text: &str, han_per_term: usize) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let mut terms = Vec::new();
    for word in content_words(text) {
        if word.starts_with(is_han) {
            let chars: Vec<char> = word.chars().collect();
            let windows = chars.windows(han_per_term.min(chars.len()));
            terms.extend(windows.map(String::from_iter));
        } else {
            let parts = word.split('_').filter(|part| !part.is_empty());
            terms.extend(parts.map(|part| stemmer.stem(part).into_owned()));
        }
    }
    terms
}

/// The distinct terms of a text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms(BTreeSet<String>);

impl Terms {
    pub fn of(text: &str) -> Self {
        Self(terms(text).into_iter().collect())
    }

    /// The terms with single Chinese characters, so that neither word order nor spacing matters.
    pub fn unordered(text: &str) -> Self {
        Self(split_terms(text, 1).into_iter().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, term: &str) -> bool {
        self.0.contains(term)
    }

    /// `term`, and the doer that the stemmer keeps apart from it: collect, and collector.
    pub fn forms_of(term: &str) -> impl Iterator<Item = String> {
        let may_have_doer = term.len() > 4 && term.is_ascii();
        let endings: &[&str] = if may_have_doer {
            &["", "or", "er"]
        } else {
            &[""]
        };
        endings.iter().map(move |ending| format!("{term}{ending}"))
    }

    pub fn has_form_of(&self, term: &str) -> bool {
        Self::forms_of(term).any(|form| self.contains(&form))
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    pub fn shared(&self, other: &Self) -> usize {
        self.0.intersection(&other.0).count()
    }

    /// The share of these terms that `other` has too; 0 when there are none.
    pub fn share_in(&self, other: &Self) -> f64 {
        self.shared(other) as f64 / self.0.len().max(1) as f64
    }

    /// The Jaccard index; two empty sets are alike.
    pub fn similarity(&self, other: &Self) -> f64 {
        let shared = self.shared(other);
        match self.0.len() + other.0.len() - shared {
            0 => 1.0,
            all => shared as f64 / all as f64,
        }
    }
}

impl FromIterator<String> for Terms {
    fn from_iter<I: IntoIterator<Item = String>>(terms: I) -> Self {
        Self(terms.into_iter().collect())
    }
}

/// Every three terms in a row. Texts that share most of them are copies, not just on one topic.
#[derive(Debug, Default)]
pub struct Shingles(HashSet<String>);

impl Shingles {
    pub fn of(text: &str) -> Self {
        let terms = terms(text);
        let windows = terms.windows(terms.len().clamp(1, 3));
        Self(windows.map(|window| window.join(" ")).collect())
    }

    /// The Jaccard index.
    pub fn similarity(&self, other: &Self) -> f64 {
        let shared = self.0.intersection(&other.0).count();
        shared as f64 / (self.0.len() + other.0.len() - shared).max(1) as f64
    }

    /// The share of these shingles that `other` has too.
    pub fn share_in(&self, other: &Self) -> f64 {
        self.0.intersection(&other.0).count() as f64 / self.0.len().max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_are_stems_and_chinese_pairs() {
        assert_eq!(terms("The batteries are Charging"), ["batteri", "charg"]);
        let pairs = ["lfp", "电池", "能量", "量密", "密度"];
        assert_eq!(terms("LFP电池的能量密度"), pairs);
        assert_eq!(terms("vacuum_cost_delay"), ["vacuum", "cost", "delay"]);
    }

    #[test]
    fn unordered_terms_ignore_chinese_word_order() {
        let (a, b) = ("固态电池市场规模", "市场规模 固态电池");
        assert_eq!(Terms::unordered(a), Terms::unordered(b));
    }

    #[test]
    fn shingles_tell_a_copy_from_the_same_words_in_another_order() {
        let text = Shingles::of("cells ship late while prices fall fast");
        let copy = Shingles::of("Reposted: cells ship late while prices fall fast.");
        let other = Shingles::of("prices ship fast while cells fall late");
        assert_eq!((text.share_in(&copy), text.share_in(&other)), (1.0, 0.0));
    }
}
