//! The words of a long text, in a form that is quick to compare.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::is_han;

/// Words that begin alike for this many letters are taken for forms of one.
const STEM_LETTERS: usize = 5;
/// Shorter words are mostly grammar.
const LEAST_LETTERS: usize = 4;

/// Hashes of the beginnings of words, and of pairs of Chinese characters. It is coarser than
/// [`super::Terms`], and a hundred times as quick.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary(FxHashSet<u64>);

impl Vocabulary {
    pub fn of(text: &str) -> Self {
        let mut words = Self::default();
        words.add(text);
        words
    }

    pub fn add(&mut self, text: &str) {
        let (mut stem, mut letters, mut last_han) = (0, 0, None);
        for c in text.chars().chain([' ']) {
            let is_han = !c.is_ascii() && is_han(c);
            if let Some(before) = last_han.filter(|_| is_han) {
                self.0.insert(FxBuildHasher.hash_one((before, c)));
            }
            last_han = is_han.then_some(c);
            if !is_han && c.is_alphanumeric() {
                letters += if c.is_ascii_digit() { 2 } else { 1 };
                if letters <= STEM_LETTERS || c.is_ascii_digit() {
                    stem = FxBuildHasher.hash_one((stem, c.to_ascii_lowercase()));
                }
            } else {
                self.0.extend((letters >= LEAST_LETTERS).then_some(stem));
                (stem, letters) = (0, 0);
            }
        }
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn shared(&self, other: &Self) -> usize {
        self.0.intersection(&other.0).count()
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    /// The share of these words that `other` has too; 0 when there are none.
    pub fn share_in(&self, other: &Self) -> f64 {
        self.shared(other) as f64 / self.size().max(1) as f64
    }

    /// The Jaccard index.
    pub fn similarity(&self, other: &Self) -> f64 {
        let shared = self.shared(other);
        shared as f64 / (self.size() + other.size() - shared).max(1) as f64
    }
}

impl<'a> FromIterator<&'a str> for Vocabulary {
    fn from_iter<I: IntoIterator<Item = &'a str>>(texts: I) -> Self {
        let mut words = Self::default();
        texts.into_iter().for_each(|text| words.add(text));
        words
    }
}
