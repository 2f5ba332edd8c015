//! What a remark is about, and which way a verdict leans, by lists of words in both languages.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::iter::{repeat, zip};
use std::sync::LazyLock;

use regex::Regex;

use super::{Terms, is_han, pattern, terms};

/// Fewest terms of a remark that is a paragraph, whose opening names its subject.
const LONG: usize = 8;
const NEGATIONS: &str = "not |no longer |hardly |far from |不|并不|不再|不容|难言";

/// Words with their meanings. The meaning of a word is the first word of its line in the file.
#[derive(Default)]
struct WordList {
    stems: HashMap<String, &'static str>,
    /// The Chinese words, longest first.
    chinese: Vec<(&'static str, &'static str)>,
}

static FILLER: LazyLock<WordList> = LazyLock::new(|| WordList::of(include_str!("filler.txt")));
static CONCEPTS: LazyLock<WordList> = LazyLock::new(|| WordList::of(include_str!("concepts.txt")));
static HOPEFUL: LazyLock<WordList> = LazyLock::new(|| WordList::of(include_str!("hopeful.txt")));
static CAUTIOUS: LazyLock<WordList> = LazyLock::new(|| WordList::of(include_str!("cautious.txt")));

impl WordList {
    fn of(source: &'static str) -> Self {
        let mut list = Self::default();
        for line in source.lines().filter(|line| !line.starts_with('#')) {
            let meaning = line.split(' ').next().unwrap_or_default();
            for word in line.split_whitespace() {
                if word.starts_with(is_han) {
                    list.chinese.push((word, meaning));
                } else {
                    list.stems.extend(zip(terms(word), repeat(meaning)));
                }
            }
        }
        list.chinese.sort_by_key(|(word, _)| Reverse(word.len()));
        list
    }

    /// Counts the list's words in `text`: those that stand as they are, and those that are negated.
    fn count(&self, text: &str) -> (usize, usize) {
        let mut places = Vec::new();
        for (word, _) in &self.chinese {
            places.extend(text.match_indices(word).map(|(at, _)| at));
        }
        let mut at = 0;
        for word in text.split(' ') {
            if terms(word).iter().any(|stem| self.stems.contains_key(stem)) {
                places.push(at);
            }
            at += word.len() + 1;
        }
        let is_negated = |at: usize| NEGATIONS.split('|').any(|word| text[..at].ends_with(word));
        let negated = places.iter().filter(|at| is_negated(**at)).count();
        (places.len() - negated, negated)
    }
}

/// What a remark or a query is about: its terms in order, without filler or the goal's terms.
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
        let mut terms = terms(&text);
        terms.retain(|term| !goal.contains(term) && !is_lone_character(term));
        let meant = |term: String| match CONCEPTS.stems.get(&term) {
            Some(meaning) => Some(meaning.to_string()),
            None => (!FILLER.stems.contains_key(&term)).then_some(term),
        };
        Self(terms.into_iter().filter_map(meant).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn terms(&self) -> Terms {
        self.0.iter().cloned().collect()
    }

    /// Whether each has just a word or two that the other lacks, as two uses of one template do.
    pub fn is_variant_of(&self, other: &Self) -> bool {
        let (a, b) = (self.terms(), other.terms());
        let only = [a.without(&b), b.without(&a)].map(|terms| terms.iter().count());
        only.iter().all(|count| (1..=2).contains(count))
    }

    /// The cosine of the two subjects' terms, from 0 to 1; less where there are few to go by.
    pub fn likeness(&self, other: &Self) -> f64 {
        let is_long = self.0.len().min(other.0.len()) >= LONG;
        let [a, b] = [self, other].map(|subject| subject.weights(is_long));
        let dot = |a: &HashMap<&str, f64>, b: &HashMap<&str, f64>| -> f64 {
            let product = |(term, weight)| Some(weight * b.get(term)?);
            a.iter().filter_map(product).sum()
        };
        let cosine = dot(&a, &b) / (dot(&a, &a).sqrt() * dot(&b, &b).sqrt()).max(1.0);
        if is_long { cosine } else { cosine * 0.75 }
    }

    fn weights(&self, is_long: bool) -> HashMap<&str, f64> {
        // So many gaps ask for these that they say little about which gap it is.
        let is_common = |term: &str| ["figure", "citation", "standard"].contains(&term);
        let mut weights = HashMap::new();
        for term in &self.0 {
            let is_weak = is_common(term) && self.0.len() > 1;
            *weights.entry(term.as_str()).or_default() += if is_weak { 0.5 } else { 1.0 };
        }
        if let Some(head) = self.0.iter().find(|term| is_long && !is_common(term)) {
            *weights.entry(head).or_default() += 2.0;
        }
        weights
    }
}

/// Blanks out the goal's Chinese phrases, which would form terms with the words beside them.
fn without_phrases_of(goal: &str, text: &str) -> String {
    const PHRASE: usize = 4;
    let (goal, text) = (Vec::from_iter(goal.chars()), Vec::from_iter(text.chars()));
    let mut kept = text.clone();
    for (at, phrase) in text.windows(PHRASE).enumerate() {
        if phrase.iter().copied().all(is_han) && goal.windows(PHRASE).any(|part| part == phrase) {
            kept[at..at + PHRASE].fill(' ');
        }
    }
    String::from_iter(kept)
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Stance {
    Optimistic,
    Cautious,
}

impl Stance {
    /// The way that `text` leans, if it clearly does.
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
        self.into()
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
    let found = ERROR.find(text.trim_start());
    found.is_some_and(|found| found.start() == 0)
}
