//! What a remark is about, and which way a verdict leans, by lists of words in both languages.

mod subject;

pub use subject::{Rarity, Subject, fill_one_template, is_vague};

use std::cmp::Reverse;
use std::collections::HashMap;
use std::iter::{repeat, zip};
use std::sync::LazyLock;

use regex::Regex;

use super::{is_han, pattern, terms};

const NEGATIONS: &str = "not |no longer |hardly |far from |不|并不|不再|不容|难言";

/// Words with their meanings. The meaning of a word is the first word of its line in the file.
#[derive(Default)]
struct WordList {
    stems: HashMap<String, &'static str>,
    /// The Chinese words, longest first.
    chinese: Vec<(&'static str, &'static str)>,
}

static REVIEWING: LazyLock<WordList> = LazyLock::new(|| {
    WordList::of(concat!(
        include_str!("reviewing.txt"),
        include_str!("judgements.txt")
    ))
});
static JUDGEMENTS: LazyLock<WordList> =
    LazyLock::new(|| WordList::of(include_str!("judgements.txt")));
/// The wants, and other things that have several names.
static MEANINGS: LazyLock<WordList> = LazyLock::new(|| {
    WordList::of(concat!(
        include_str!("wants.txt"),
        include_str!("synonyms.txt")
    ))
});
static WANTS: LazyLock<WordList> = LazyLock::new(|| WordList::of(include_str!("wants.txt")));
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

    /// Puts a space for each Chinese word of the list, and its meaning too if that is wanted.
    fn replace_chinese(&self, text: &str, keeps_meaning: bool) -> String {
        let mut text = text.to_owned();
        for (word, meaning) in &self.chinese {
            if text.contains(word) {
                text = text.replace(
                    word,
                    &format!(" {} ", if keeps_meaning { meaning } else { "" }),
                );
            }
        }
        text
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
