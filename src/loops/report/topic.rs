//! What a goal and a section title are about, in terms that text can be matched against.

use std::sync::LazyLock;

use itertools::Itertools;
use serde::Deserialize;

use crate::text::{self, Terms, is_han};

static CUES: LazyLock<CueFile> =
    LazyLock::new(|| toml::from_str(include_str!("cues.toml")).unwrap_or_default());

/// Headings that every page of a manual has, whatever it is about.
static STOCK_HEADINGS: LazyLock<Terms> = LazyLock::new(|| {
    Terms::of(
        "description synopsis parameters arguments outputs examples notes compatibility \
         environment diagnostics files 描述 说明 参数 选项 示例 备注 兼容性",
    )
});

#[derive(Default, Deserialize)]
struct CueFile {
    subject: Vec<CueEntry>,
}

#[derive(Deserialize)]
struct CueEntry {
    titles: Vec<String>,
    cues: Vec<String>,
    #[serde(default)]
    introduction: bool,
}

pub struct Goal {
    pub terms: Terms,
    words: Words,
    /// The last term of each phrase. In "solid-state batteries" it is what sets them apart from
    /// solid-state drives.
    heads: Terms,
}

impl Goal {
    pub fn new(goal: &str) -> Self {
        let head = |phrase: &String| text::terms(phrase).pop();
        Self {
            terms: Terms::of(goal),
            words: Words::of(goal, &Terms::default()),
            heads: text::phrases(goal).iter().filter_map(head).collect(),
        }
    }

    pub fn is_named_in(&self, text: &Terms) -> bool {
        self.heads.shared(text) > 0
    }

    /// How much of the goal `text` has, from 0 to 1.
    pub fn share_in(&self, text: &Terms) -> f64 {
        self.words.share_in(text)
    }
}

/// The words of a short phrase, each as the terms that show it to be in a text.
///
/// Chinese has no spaces, and half of its pairs of characters straddle two words. So there each
/// character counts as half a word, which is shown by either pair that it is part of.
struct Words(Vec<(f64, Vec<String>)>);

impl Words {
    /// The words of `phrase` without those that `known` shows, unless that leaves none.
    fn of(phrase: &str, known: &Terms) -> Self {
        let mut words = Vec::new();
        for word in text::content_words(phrase) {
            let terms = text::terms(&word);
            if word.starts_with(is_han) {
                let pairs =
                    |at: usize| terms[at.saturating_sub(1)..terms.len().min(at + 1)].to_vec();
                words.extend((0..word.chars().count()).map(|at| (0.5, pairs(at))));
            } else {
                words.extend(terms.into_iter().map(|term| (1.0, vec![term])));
            }
        }
        let is_new =
            |(_, terms): &(f64, Vec<String>)| !terms.iter().any(|term| known.contains(term));
        if words.iter().any(is_new) {
            words.retain(is_new);
        }
        Self(words)
    }

    fn share_in(&self, text: &Terms) -> f64 {
        let is_shown = |terms: &[String]| terms.iter().any(|term| text.has_form_of(term));
        let shown = self.0.iter().filter(|(_, terms)| is_shown(terms));
        let all: f64 = self.0.iter().map(|(weight, _)| weight).sum();
        shown.map(|(weight, _)| weight).sum::<f64>() / all.max(f64::MIN_POSITIVE)
    }
}

/// What a section is about, by its title.
pub struct Topic {
    /// The terms of the title that the goal does not have; all of them if it has no others.
    pub terms: Terms,
    words: Words,
    /// The words of the title, with those that the goal has too.
    all_words: Words,
    /// Words that signal its subject where the title does not occur.
    pub cues: Vec<&'static str>,
    cue_terms: Vec<Terms>,
    /// The usual words within a Chinese title, such as 风险 in 风险与挑战.
    keywords: Vec<Terms>,
    /// What is left of the title without the words that its cues stand for.
    pub remainder: String,
    remainder_terms: Terms,
    /// Whether it is about the goal as a whole, so sources would not use the words of its title.
    pub is_introduction: bool,
}

impl Topic {
    pub fn new(title: &str, goal: &Goal) -> Self {
        let mut remainder = text::one_line(title).to_lowercase();
        let (mut cues, mut keywords, mut is_introduction) = (Vec::new(), Vec::new(), false);
        for entry in &CUES.subject {
            let cut = |rest: String, word: &String| without(&rest, word);
            let rest = entry.titles.iter().fold(remainder.clone(), cut);
            if rest == remainder {
                continue;
            }
            let is_keyword = |word: &&String| {
                !entry.introduction && word.starts_with(is_han) && title.contains(*word)
            };
            keywords.extend(entry.titles.iter().filter(is_keyword));
            remainder = rest;
            is_introduction |= entry.introduction;
            cues.extend(entry.cues.iter().map(String::as_str));
        }
        let subject = if is_introduction { &remainder } else { title };
        let all = Terms::of(subject);
        let (terms, wording) = match all.without(&goal.terms) {
            none if none.is_empty() && is_introduction => (none, ""),
            none if none.is_empty() => (all, subject),
            particular => (particular, subject),
        };
        Self {
            terms,
            words: Words::of(wording, &goal.terms),
            all_words: Words::of(subject, &Terms::default()),
            is_introduction,
            cue_terms: cues.iter().map(|cue| Terms::of(cue)).collect(),
            cues,
            keywords: keywords.iter().map(|word| Terms::of(word)).collect(),
            remainder_terms: Terms::of(&remainder),
            remainder: text::content_words(&remainder).join(" "),
        }
    }

    /// How much of the title `text` has, the goal's words aside, from 0 to 1.
    pub fn share_in(&self, text: &Terms) -> f64 {
        self.words.share_in(text)
    }

    /// Whether the title says what it is about without the goal. Any subject has its risks.
    pub fn stands_alone(&self) -> bool {
        !self.remainder_terms.without(&STOCK_HEADINGS).is_empty()
    }

    /// Whether `text` has the whole title, where that is too particular to occur by chance.
    pub fn is_named_in(&self, text: &Terms) -> bool {
        self.remainder_terms.iter().count() > 1
            && self.terms.share_in(text) == 1.0
            && self.all_words.share_in(text) == 1.0
    }

    /// Whether `heading` has the whole title, and that stands alone.
    pub fn is_subject_of(&self, heading: &Terms) -> bool {
        self.stands_alone() && self.share_in(heading) == 1.0
    }

    /// Whether a sentence and its heading each have half of the title, as "Setting up a standby"
    /// has of "Standby setup".
    pub fn is_reworded_in(&self, heading: &Terms, sentence: &Terms) -> bool {
        // Any subject has its settings, so the usual half of a title does not count.
        let has_half = |text: &&Terms| {
            self.share_in(text) >= 0.5
                && (self.cues.is_empty() || self.remainder_terms.shared(text) > 0)
        };
        self.stands_alone() && [heading, sentence].iter().all(has_half)
    }

    /// Whether `text` has the first word of the title, which in a compound is the telling one.
    pub fn opens_in(&self, text: &Terms) -> bool {
        let first = self.words.0.first();
        first.is_some_and(|(_, terms)| terms.iter().any(|term| text.has_form_of(term)))
    }

    /// Whether the title is all a usual one, and `text` has a word of it. Chinese terms are pairs
    /// of characters, so that word alone is too small a share of the title to give much affinity.
    pub fn has_keyword_in(&self, text: &Terms) -> bool {
        self.remainder_terms.is_empty()
            && self.keywords.iter().any(|word| word.share_in(text) == 1.0)
    }

    /// How strongly `text` is about this section, from 0 to 1.
    pub fn affinity(&self, text: &Terms) -> f64 {
        let cues = self.cue_terms.iter();
        let cues = cues.filter(|cue| cue.share_in(text) == 1.0).count();
        // Any setting has a default: cues count only together with the rest of the title.
        let rest = match self.remainder_terms.is_empty() {
            true => 1.0,
            false => self.remainder_terms.share_in(text),
        };
        (0.7 * self.share_in(text).powf(1.5) + 0.3 * cues.min(2) as f64 * rest).min(1.0)
    }
}

/// `title` without any form of `word`.
fn without(title: &str, word: &str) -> String {
    if word.starts_with(is_han) {
        return title.replace(word, " ").trim().to_owned();
    }
    let stem = text::terms(word);
    let is_other = |part: &&str| *part != word && (stem.is_empty() || text::terms(part) != stem);
    title.split_whitespace().filter(is_other).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_is_known_by_its_head_noun() {
        let check = |goal: &str, on_topic: &str, off_topic: &str| {
            assert!(Goal::new(goal).is_named_in(&Terms::of(on_topic)));
            assert!(!Goal::new(goal).is_named_in(&Terms::of(off_topic)));
        };
        check(
            "Solid-state batteries",
            "A battery plant",
            "Solid-state drives",
        );
        check("固态电池", "电池工厂", "固态硬盘");
        check("Tidal power and silt", "Silt builds up", "A tidal pool");
    }

    #[test]
    fn cues_stand_in_for_the_generic_part_of_a_title() {
        let section = Topic::new("Turbine risk", &Goal::new("Tidal power"));
        assert_eq!(section.remainder, "turbine");
        assert!(section.affinity(&Terms::of("A turbine safety failure")) > 0.5);
        assert_eq!(section.affinity(&Terms::of("A safety failure")), 0.0);
        assert_eq!(section.affinity(&Terms::of("Tidal power is old")), 0.0);
    }
}
