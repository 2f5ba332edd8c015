//! What a remark or a query is about, and whether two are about the same.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rustc_hash::FxHashMap;

use super::{JUDGEMENTS, MEANINGS, REVIEWING, WANTS};
use crate::text::{Terms, is_han, pattern, terms};

/// How many terms open a remark. They name its subject, and the rest is evidence and advice.
const OPENING: usize = 12;
const LATER_WEIGHT: f64 = 0.3;
/// So many remarks ask for a figure or a source that this says little about which one it is.
const WANT_WEIGHT: f64 = 0.5;
const NAME_WEIGHT: f64 = 1.5;
/// Least share of two remarks that must be the same words for them to come from one template.
const TEMPLATE: f64 = 0.5;
/// Most terms in which a remark only says where it finds fault.
const PLACE_TERMS: usize = 3;

static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|“[^”]*”"#));

/// A text's terms, without those of reviewing and those of the goal.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// Each term once, in order, with its weight.
    terms: Vec<(String, f64)>,
    /// The identifiers, such as `load_all` and `projectStore`, in order.
    names: Vec<String>,
}

/// How well each term tells gaps apart, from 0 to 1. A term that is not here has 1.
pub type Rarity<'a> = FxHashMap<&'a str, f64>;

impl Subject {
    pub fn of(text: &str, goal: &str) -> Self {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"[A-Za-z_][A-Za-z0-9]*(?:_|[a-z][A-Z])[A-Za-z0-9_]*"));
        let names = NAME
            .find_iter(text)
            .map(|name| name.as_str().replace('_', "").to_lowercase());
        let names = names.unique().collect_vec();
        let plain = NAME.replace_all(text, |name: &regex::Captures| with_its_words(&name[0]));
        let mut text = without_phrases_of(goal, &plain);
        if text.contains(is_han) {
            text = REVIEWING.replace_chinese(&MEANINGS.replace_chinese(&text, true), false);
        }
        let goal = Terms::of(goal);
        let is_lone_character = |term: &str| term.chars().count() == 1;
        let meant = |term: String| match MEANINGS.stems.get(&term) {
            Some(meaning) if WANTS.stems.contains_key(&term) => {
                Some(((*meaning).to_owned(), WANT_WEIGHT))
            }
            Some(meaning) => Some(((*meaning).to_owned(), 1.0)),
            None if REVIEWING.stems.contains_key(&term) => None,
            None if names
                .iter()
                .any(|name| name.starts_with(&term) && term.len() + 3 >= name.len()) =>
            {
                Some((term, NAME_WEIGHT))
            }
            None => Some((term, 1.0)),
        };
        let own = terms(&text)
            .into_iter()
            .filter(|term| !goal.contains(term) && !is_lone_character(term));
        let weighed = own
            .filter_map(meant)
            .unique_by(|(term, _)| term.clone())
            .enumerate();
        let placed = |(at, (term, weight))| {
            (
                term,
                if at < OPENING {
                    weight
                } else {
                    weight * LATER_WEIGHT
                },
            )
        };
        Self {
            terms: weighed.map(placed).collect(),
            names,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().map(|(term, _)| term.as_str())
    }

    pub fn wants_figure(&self) -> bool {
        self.words().contains(&"figure")
    }

    pub fn terms(&self) -> Terms {
        self.words().map(String::from).collect()
    }

    /// From 0 to 1: the cosine of the two subjects, leaning towards the shorter one.
    pub fn likeness(&self, other: &Self, rarity: &Rarity) -> f64 {
        let rare = |term: &str| rarity.get(term).copied().unwrap_or(1.0);
        let mass = |subject: &Self| {
            subject
                .terms
                .iter()
                .map(|(term, weight)| weight * rare(term))
                .sum::<f64>()
        };
        let shared = self.terms.iter().filter_map(|(term, weight)| {
            let (_, other) = other.terms.iter().find(|(other, _)| other == term)?;
            Some(weight.midpoint(*other) * rare(term))
        });
        let (shared, [a, b]) = (shared.sum::<f64>(), [self, other].map(mass));
        // One word in common is easily chance.
        let chance = if shared <= 1.0 && a.max(b) > 1.5 {
            0.8
        } else {
            1.0
        };
        (chance * shared / (a.min(b).powf(0.65) * a.max(b).powf(0.35)).max(f64::EPSILON)).min(1.0)
    }

    /// Whether each begins by naming a piece of code that the other does not name.
    pub fn names_another_thing(&self, other: &Self) -> bool {
        let leads_with = |these: &Self, those: &Self| {
            let opening = these.words().next().unwrap_or_default();
            (these.names.first())
                .is_some_and(|name| name.starts_with(opening) && !those.names.contains(name))
        };
        leads_with(self, other) && leads_with(other, self)
    }
}

/// An identifier as one word. A type's name, such as `HelpModal`, is also what prose calls it.
fn with_its_words(name: &str) -> String {
    static HUMP: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]"));
    let is_type = name.starts_with(char::is_uppercase) && !name.contains('_');
    let words = is_type.then(|| HUMP.replace_all(name, " $0"));
    name.replace('_', "") + &words.unwrap_or_default()
}

/// Whether two remarks are one stock sentence, filled in with different things.
pub fn fill_one_template(a: &str, b: &str, goal: &str) -> bool {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Han}|[\w&&\P{Han}]+"));
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[(（][^()（）]*[)）]"));
    let texts = [a, b].map(|text| ASIDE.replace_all(text, ""));
    let [a, b] = texts
        .each_ref()
        .map(|text| PIECE.find_iter(text).collect_vec());
    let is_same =
        |(a, b): &(&regex::Match, &regex::Match)| a.as_str().eq_ignore_ascii_case(b.as_str());
    let start = a.iter().zip(&b).take_while(is_same).count();
    let end = a[start..]
        .iter()
        .rev()
        .zip(b[start..].iter().rev())
        .take_while(is_same)
        .count();
    let slot = |text: &str, pieces: &[regex::Match]| match &pieces[start..pieces.len() - end] {
        [] => Terms::default(),
        [first, .., last] | [first @ last] => {
            Subject::of(&text[first.start()..last.end()], goal).terms()
        }
    };
    let is_stock = (start + end) as f64 >= (TEMPLATE * a.len().min(b.len()) as f64).max(3.0);
    is_stock && {
        let (these, those) = (slot(&texts[0], &a), slot(&texts[1], &b));
        !these.is_empty() && !those.is_empty() && these.shared(&those) == 0
    }
}

/// Whether a remark names nothing to look for or to change. `known` is what goes without saying.
pub fn is_vague(remark: &str, known: &str) -> bool {
    static JUDGEMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?-u:\b)[a-z]{3,}(?:ly|ive|ful|less|ous|able|ible|ish|ness)(?-u:\b)")
    });
    // Words that are offered for use are something to act on, whatever they mean.
    let offers_words = QUOTED.find_iter(remark).count() > 1;
    let subject = Subject::of(&JUDGEMENT.replace_all(remark, " "), known);
    let is_definite =
        |term: &str| WANTS.stems.values().contains(&term) || term.contains(char::is_numeric);
    // A Chinese word of two characters is one term, and a longer phrase has one for each character.
    let most = if remark.contains(is_han) {
        1
    } else {
        PLACE_TERMS
    };
    let is_only_a_place = subject.terms.len() <= most && !subject.words().any(is_definite);
    !offers_words && (subject.is_empty() || (is_only_a_place && passes_judgement(remark)))
}

/// Whether the remark says how good something is, as in "the help is too generic".
fn passes_judgement(remark: &str) -> bool {
    static PREDICATE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(?:(?:too|not|is|are|was|were|more|still|rather|seems|feels|remains) )+(\w+)",
        )
    });
    let is_listed = |word: &str| {
        terms(word)
            .iter()
            .any(|stem| JUDGEMENTS.stems.contains_key(stem))
    };
    let unstopped = remark.trim_end_matches(|c: char| !c.is_alphanumeric());
    PREDICATE
        .captures_iter(remark)
        .any(|found| is_listed(&found[1]))
        || JUDGEMENTS
            .chinese
            .iter()
            .any(|(word, _)| unstopped.ends_with(word))
}

/// Blanks out the goal's Chinese phrases, which would form terms with the words beside them.
fn without_phrases_of(goal: &str, text: &str) -> String {
    const PHRASE: usize = 4;
    if !goal.contains(is_han) {
        return text.to_owned();
    }
    let (goal, text) = (Vec::from_iter(goal.chars()), Vec::from_iter(text.chars()));
    let mut kept = text.clone();
    for (at, phrase) in text.windows(PHRASE).enumerate() {
        if phrase.iter().copied().all(is_han) && goal.windows(PHRASE).any(|part| part == phrase) {
            kept[at..at + PHRASE].fill(' ');
        }
    }
    String::from_iter(kept)
}
