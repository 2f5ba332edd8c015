//! What a remark is about, and which way a verdict leans, by lists of words in both languages.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Terms, is_han, pattern, terms};

/// From this many terms on, a remark is a paragraph whose opening names its subject.
const LONG: usize = 8;
const NEGATIONS: [&str; 9] = [
    "not ",
    "no longer ",
    "hardly ",
    "far from ",
    "不",
    "并不",
    "不再",
    "不容",
    "难言",
];

/// Each word has the first of its line for its meaning.
struct Lexicon {
    stems: HashMap<String, &'static str>,
    /// Longest first.
    chinese: Vec<(&'static str, &'static str)>,
}

static FILLER: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::of(include_str!("filler.txt")));
static CONCEPTS: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::of(include_str!("concepts.txt")));
static HOPEFUL: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::of(include_str!("hopeful.txt")));
static CAUTIOUS: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::of(include_str!("cautious.txt")));

impl Lexicon {
    fn of(source: &'static str) -> Self {
        let mut lexicon = Self {
            stems: HashMap::new(),
            chinese: Vec::new(),
        };
        for line in source.lines().filter(|line| !line.starts_with('#')) {
            let meaning = line.split(' ').next().unwrap_or_default();
            for word in line.split_whitespace() {
                match word.starts_with(is_han) {
                    true => lexicon.chinese.push((word, meaning)),
                    false => lexicon
                        .stems
                        .extend(terms(word).into_iter().map(|stem| (stem, meaning))),
                }
            }
        }
        lexicon
            .chinese
            .sort_by_key(|(word, _)| std::cmp::Reverse(word.len()));
        lexicon
    }

    /// Its words in `text`: those that stand as they are, and those that are negated.
    fn count(&self, text: &str) -> (usize, usize) {
        let is_negated = |at: usize| NEGATIONS.iter().any(|word| text[..at].ends_with(word));
        let chinese = self
            .chinese
            .iter()
            .flat_map(|(word, _)| text.match_indices(word))
            .map(|(at, _)| at);
        let mut next = 0;
        let english = text.split(' ').filter_map(|word| {
            let at = next;
            next = at + word.len() + 1;
            terms(word)
                .iter()
                .any(|stem| self.stems.contains_key(stem))
                .then_some(at)
        });
        let (negated, plain): (Vec<_>, Vec<_>) =
            chinese.chain(english).partition(|at| is_negated(*at));
        (plain.len(), negated.len())
    }
}

/// What a remark or a query is about: its terms in order, without filler and the goal's own.
#[derive(Clone, Debug, Default)]
pub struct Subject(Vec<String>);

impl Subject {
    pub fn of(text: &str, goal: &str) -> Self {
        let mut text = without_phrases_of(goal, text);
        let goal = Terms::of(goal);
        let concepts = CONCEPTS.chinese.iter().copied();
        let filler = FILLER.chinese.iter().map(|(word, _)| (*word, ""));
        for (word, meaning) in concepts.chain(filler) {
            if text.contains(word) {
                text = text.replace(word, &format!(" {meaning} "));
            }
        }
        let is_lone_character = |term: &str| term.starts_with(is_han) && term.chars().count() == 1;
        let own = terms(&text)
            .into_iter()
            .filter(|term| !goal.contains(term) && !is_lone_character(term));
        let meant = own.filter_map(|term| match CONCEPTS.stems.get(&term) {
            Some(meaning) => Some(meaning.to_string()),
            None => (!FILLER.stems.contains_key(&term)).then_some(term),
        });
        Self(meant.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn terms(&self) -> Terms {
        self.0.iter().cloned().collect()
    }

    /// Whether each has just a word or two that the other lacks, as two uses of one template do.
    pub fn is_variant_of(&self, other: &Self) -> bool {
        let (own, theirs) = (self.terms(), other.terms());
        let only = [own.without(&theirs), theirs.without(&own)].map(|terms| terms.iter().count());
        only.iter().all(|count| (1..=2).contains(count))
    }

    /// From 0 to 1: the cosine of their terms, less where there are few to go by.
    pub fn likeness(&self, other: &Self) -> f64 {
        let is_long = self.0.len().min(other.0.len()) >= LONG;
        let [own, theirs] = [self, other].map(|subject| subject.weights(is_long));
        let length = |weights: &HashMap<&str, f64>| {
            weights.values().map(|own| own * own).sum::<f64>().sqrt()
        };
        let shared: f64 = own
            .iter()
            .filter_map(|(term, weight)| Some(weight * theirs.get(term)?))
            .sum();
        let cosine = shared / (length(&own) * length(&theirs)).max(1.0);
        if is_long { cosine } else { cosine * 0.75 }
    }

    fn weights(&self, is_long: bool) -> HashMap<&str, f64> {
        // So many gaps ask for these that they say little about which gap it is.
        let is_common = |term: &str| ["figure", "citation", "standard"].contains(&term);
        let mut weights = HashMap::new();
        for term in &self.0 {
            *weights.entry(term.as_str()).or_default() += if is_common(term) && self.0.len() > 1 {
                0.5
            } else {
                1.0
            };
        }
        if let Some(head) = self.0.iter().find(|term| is_long && !is_common(term)) {
            *weights.entry(head).or_default() += 2.0;
        }
        weights
    }
}

/// Chinese has no spaces, so a phrase of the goal would form terms with the words beside it.
fn without_phrases_of(goal: &str, text: &str) -> String {
    const PHRASE: usize = 4;
    let (goal, own) = (Vec::from_iter(goal.chars()), Vec::from_iter(text.chars()));
    let mut kept = own.clone();
    for (at, phrase) in own.windows(PHRASE).enumerate() {
        if phrase.iter().copied().all(is_han) && goal.windows(PHRASE).any(|own| own == phrase) {
            kept[at..at + PHRASE].fill(' ');
        }
    }
    String::from_iter(kept)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stance {
    Optimistic,
    Cautious,
}

impl Stance {
    /// Absent unless `text` clearly leans one way.
    pub fn of(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let ((hopes, dashed), (doubts, lifted)) = (HOPEFUL.count(&text), CAUTIOUS.count(&text));
        match (hopes + lifted, doubts + dashed) {
            (up, down) if up > 2 * down => Some(Self::Optimistic),
            (up, down) if down > 2 * up => Some(Self::Cautious),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Optimistic => "optimistic",
            Self::Cautious => "cautious",
        }
    }
}

/// Whether `text` is an error message, rather than being about one.
pub fn is_error(text: &str) -> bool {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?im)^\W*(?:error(?: code)?[:：]|traceback \(most|[\w.]+(?:error|exception)[:(]|",
            r"(?:failed|unable) to (?:parse|generate|evaluate|fetch)|could not parse|",
            r"(?:evaluation|search|request|parsing) failed|(?:解析|调用|请求|评估|搜索|生成)(?:失败|出错|超时)|错误[:：])",
        ))
    });
    ERROR
        .find(text.trim_start())
        .is_some_and(|found| found.start() == 0)
}
