//! The program's own words in a prompt: what is left when the replies that it quotes are taken out.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::chain;
use regex::Regex;

use super::shingles::{Passage, Word, shingles};
use crate::run::Exchange;
use crate::text::{content_words, pattern};

/// Bytes at either end of a message that say what to do. What lies between is material.
const END_BYTES: usize = 1200;
/// Words at either end of a message by which its template is known.
const END_WORDS: usize = 30;
/// Least share of words that two uses of one template have in common.
const SAME_TEMPLATE: f64 = 0.7;

#[derive(Default)]
pub struct Instructions {
    pub system: Wording,
    /// The user's last turn.
    pub request: Wording,
    /// Whether JSON was asked for.
    is_structured: bool,
    has_review_schema: bool,
}

#[derive(Default)]
pub struct Wording {
    pub text: String,
    /// The words at its ends, without the numbers, dates and ids that change from call to call.
    template: BTreeSet<u64>,
}

impl Wording {
    fn of((text, words): (&str, &[Word]), quoted: &[&Passage]) -> Self {
        let mut is_quoted = vec![false; words.len()];
        for (shingle, span) in shingles(words) {
            if quoted.iter().any(|passage| passage.has(shingle)) {
                is_quoted[span].fill(true);
            }
        }
        let (mut kept, mut from) = (String::new(), 0);
        let mut template = Vec::new();
        for (at, word) in words.iter().enumerate() {
            if is_quoted[at] {
                if at == 0 || !is_quoted[at - 1] {
                    kept.extend([&text[from..word.bytes.start], "\n"]);
                }
                from = word.bytes.end;
            } else if !word.has_digit(text) {
                template.push(word.hash);
            }
        }
        kept += &text[from..];
        if kept.len() > 2 * END_BYTES {
            let [start, end] = [END_BYTES, kept.len() - END_BYTES];
            let middle = kept.floor_char_boundary(start)..kept.floor_char_boundary(end);
            kept.replace_range(middle, "\n");
        }
        let (opening, ending) = (template.iter(), template.iter().rev());
        let ends = chain(opening.take(END_WORDS), ending.take(END_WORDS));
        Self {
            text: kept,
            template: ends.copied().collect(),
        }
    }

    fn matches(&self, other: &Self) -> bool {
        let shared = self.template.intersection(&other.template).count();
        shared as f64 >= SAME_TEMPLATE * self.template.len().max(other.template.len()) as f64
    }
}

impl Instructions {
    pub fn of(
        system: (&str, &[Word]),
        request: (&str, &[Word]),
        quoted: &[&Passage],
        exchange: &Exchange,
    ) -> Self {
        let [system, request] = [system, request].map(|turn| Wording::of(turn, quoted));
        let schema = exchange.schema.as_ref().map(ToString::to_string);
        Self {
            has_review_schema: schema.is_some_and(|schema| speaks_of_review(&schema)),
            is_structured: exchange.wants_json,
            system,
            request,
        }
    }

    /// Whether the two come from one place in the program.
    pub fn share_template(&self, other: &Self) -> bool {
        !(self.system.template.is_empty() && self.request.template.is_empty())
            && self.is_structured == other.is_structured
            && self.system.matches(&other.system)
            && self.request.matches(&other.request)
    }

    /// Whether it speaks of reviewing, as a judge's does, and often a reviser's too. A system
    /// prompt that `writer` had as well says nothing about this call.
    pub fn asks_for_review(&self, writer: &Self) -> bool {
        self.has_review_schema
            || speaks_of_review(&self.request.text)
            || (!self.system.matches(&writer.system) && speaks_of_review(&self.system.text))
    }

    pub fn scales(&self) -> Vec<f64> {
        [scales(&self.system.text), scales(&self.request.text)].concat()
    }

    pub fn say_lower_is_better(&self) -> bool {
        static SAYING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)(?:lower|fewer) (?:\w+ )?(?:is|are|means?|the) better|越[低少小]越好")
        });
        SAYING.is_match(&self.system.text) || SAYING.is_match(&self.request.text)
    }

    pub fn words(&self) -> Vec<String> {
        [&self.system, &self.request]
            .map(|turn| content_words(&turn.text))
            .concat()
    }

    /// The first line that a person would know the call by.
    pub fn opening(&self) -> Option<&str> {
        let lines = chain(self.request.text.lines(), self.system.text.lines());
        let is_prose = |line: &&str| line.starts_with(char::is_alphabetic) && line.len() > 10;
        lines.map(str::trim).find(is_prose)
    }
}

/// The tops of the scales that `text` names, as in "from 1 to 5".
pub fn scales(text: &str) -> Vec<f64> {
    static RANGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?:(?:^|[^0-9.\-])[01](?:\.0)?\s*分?(?:\([^)]*\) )?(?:-|–|~|to|and|到|至)\s*|",
            r"out of |满分\s*[为是]?\s*|(?-u:\b)[XN]/)([0-9]{1,3})(?:\.0)?",
            r"(?<counted> ?(?:[0-9]|[个条句字]|sentence|word|quer|issue|suggestion|item|bullet))?",
        ))
    });
    let text = text
        .replace("out of five", "out of 5")
        .replace("out of ten", "out of 10");
    let ranges = RANGE
        .captures_iter(&text)
        .filter(|range| range.name("counted").is_none());
    let tops = ranges.filter_map(|range| range[1].parse::<u32>().ok());
    let usual = tops.filter(|top| [1, 4, 5, 7, 10, 20, 50, 100].contains(top));
    usual.map(f64::from).collect()
}

fn speaks_of_review(text: &str) -> bool {
    static REVIEW: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?-u:\b)(?:critic|critiq|review|evaluat|assess|judg|grad(?:e|ing)|scor(?:e|ing)|",
            r"rat(?:e|ing)(?-u:\b)|mark(?-u:\b)|referee|proofread|reflect|audit|check|verif|",
            r"feedback|editor|what(?: is|'s) (?:wrong|missing)|weakness|flaws|gaps|out of [0-9]|",
            r"pass or fail|good enough|approve)|评[审估价分判论阅]|点评|审[核查阅稿校]|打分|批评|反思|",
            r"检查|质检|校对|指出|挑出|不足|意见|[列找数]出[^。]{0,8}(?:问题|错误)|",
            r"(?:list|count|find) (?:[a-z]+ ){0,2}(?:errors|mistakes|problems|issues)",
        ))
    });
    REVIEW.is_match(text)
}
