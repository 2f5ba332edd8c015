//! What a round changed in the report, as evidence that a gap was mended.

use std::collections::HashSet;

use super::{Gap, Round};
use crate::text::lexicon::Subject;
use crate::text::markdown::by_heading;
use crate::text::{Vocabulary, sentences};

/// Least share of the sentences that must change to answer a complaint about the whole.
const REWRITTEN: f64 = 0.3;

pub struct Revision {
    /// The words of the sentences that came or went.
    words: Vocabulary,
    /// The title of each section of either draft, and whether its text changed.
    sections: Vec<(String, bool)>,
    share: f64,
    is_known: bool,
}

impl Revision {
    pub fn between(before: &Round, after: &Round) -> Self {
        let [old, new] = [before, after].map(|round| round.report.as_deref().unwrap_or_default());
        let [these, those] = [old, new].map(|text| HashSet::<&str>::from_iter(sentences(text)));
        let changed = Vec::from_iter(these.symmetric_difference(&those).copied());
        let [old, new] = [old, new].map(by_heading);
        let section = |title: &&str| (title.to_lowercase(), old.get(title) != new.get(title));
        Self {
            share: changed.len() as f64 / (these.len() + those.len()).max(1) as f64,
            words: changed.into_iter().collect(),
            sections: old.keys().chain(new.keys()).map(section).collect(),
            is_known: before.report.is_some() && after.report.is_some(),
        }
    }

    /// Whether both drafts are at hand.
    pub fn is_known(&self) -> bool {
        self.is_known
    }

    /// Whether the text changed where `gap` is, or code has found it gone.
    pub fn mends(&self, gap: &Gap, goal: &str) -> bool {
        let wanted = gap
            .section
            .as_deref()
            .map(str::to_lowercase)
            .filter(|it| !it.is_empty());
        let section = self
            .sections
            .iter()
            .find(|(title, _)| wanted.as_ref().is_some_and(|it| title.contains(it)));
        let is_about_it = || {
            let subject = Subject::of(&gap.problem, goal);
            let words = Vocabulary::from_iter(subject.words());
            match words.size() {
                0 => self.share >= REWRITTEN,
                size => words.shared(&self.words) * 4 >= size.min(8),
            }
        };
        gap.rule.is_some()
            || (self.is_known && section.map_or_else(is_about_it, |(_, has_changed)| *has_changed))
    }
}
