//! What a round changed in the report, as evidence that a gap was mended.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Gap, Round, Run};
use crate::text::lexicon::Subject;
use crate::text::markdown::by_heading;
use crate::text::{Vocabulary, pattern, sentences};

/// Least share of the sentences that must change to answer a complaint about the whole.
const REWRITTEN: f64 = 0.3;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9][0-9.,]*[0-9]|[0-9]|[二两三四五六七八九十百千万亿]+"));

pub struct Revision {
    /// The words of the sentences that came or went.
    words: Vocabulary,
    /// Whether those sentences differ in a word that carries meaning, and in a figure.
    has_new_words: bool,
    has_new_figure: bool,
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
        let [gone, come] = [(&these, &those), (&those, &these)]
            .map(|(a, b)| Vec::from_iter(a.difference(b).copied()));
        let [lost, gained] = [&gone, &come].map(|it| Vocabulary::from_iter(it.iter().copied()));
        let digits = |it: &[&str]| {
            HashSet::<String>::from_iter(
                it.iter()
                    .flat_map(|it| NUMBER.find_iter(it))
                    .map(|it| it.as_str().to_owned()),
            )
        };
        let [old, new] = [old, new].map(by_heading);
        let section = |title: &&str| (title.to_lowercase(), old.get(title) != new.get(title));
        Self {
            share: changed.len() as f64 / (these.len() + those.len()).max(1) as f64,
            has_new_words: lost.similarity(&gained) < 1.0 || digits(&gone) != digits(&come),
            has_new_figure: !digits(&come).is_subset(&digits(&gone)),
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
    pub fn mends(&self, gap: &Gap, run: &Run) -> bool {
        let wanted = gap
            .section
            .as_deref()
            .map(str::to_lowercase)
            .filter(|it| !it.is_empty());
        let section = self
            .sections
            .iter()
            .find(|(title, _)| wanted.as_ref().is_some_and(|it| title.contains(it)));
        let subject = Subject::of(&gap.problem, &run.goal);
        // A stem is found only in one of its words.
        let forms = |stem| ["", "s", "e", "ed", "ing"].map(|end| format!("{stem}{end}"));
        let forms = Vec::from_iter(
            subject
                .words()
                .map(|stem| Vocabulary::of(&forms(stem).join(" ")))
                .filter(|it| it.size() > 0),
        );
        let is_about_it = || match forms.len() {
            0 => self.share >= REWRITTEN,
            size => forms.iter().filter(|it| it.shared(&self.words) > 0).count() * 4 >= size.min(8),
        };
        let is_enough = self.has_new_words && (self.has_new_figure || !subject.wants_figure());
        // The other built-in loops have their gaps from checks, which are run again in each round.
        gap.rule.is_some()
            || !run.labels.is_research
            || (self.is_known
                && is_enough
                && section.map_or_else(is_about_it, |(_, has_changed)| *has_changed))
    }
}
