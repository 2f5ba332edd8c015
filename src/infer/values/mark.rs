//! The word with which an experiment log says what became of an attempt.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::RawScore;
use crate::infer::fields::vocabulary::is_one_of;
use crate::run::Mark;
use crate::text::pattern;

/// How much a word shows that its file is an experiment log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    /// Any status may be so, as "ok" and "error" are.
    None,
    /// A reviewer may say it too, as "accepted".
    Some,
    /// Only such a log says it, as "discard".
    Sure,
}

/// Each word's pattern, with its meaning. The first that matches counts.
const WORDS: [(&str, Mark, Hint); 8] = [
    ("crash(?:ed)?|oom|崩溃", Mark::Crashed, Hint::Some),
    (
        "discard(?:ed)?|revert(?:ed)?|roll(?:ed)? ?back|not kept|丢弃|回滚|回退|舍弃|撤销|[不未]保留",
        Mark::Discarded,
        Hint::Sure,
    ),
    (
        "reject(?:ed)?|drop(?:ped)?|(?:[a-z]+ )?regress(?:ed|ion)?|worse|no ?(?:improvement|change|gain|op)|\
         not (?:improved|accepted)|neutral|unchanged|拒绝|放弃|[不未]采纳",
        Mark::Discarded,
        Hint::Some,
    ),
    ("keep|kept|保留", Mark::Kept, Hint::Sure),
    (
        "accept(?:ed)?|adopt(?:ed)?|promoted?|improved|(?:new )?best|better|采纳|接受",
        Mark::Kept,
        Hint::Some,
    ),
    (
        "base(?:line)?|seed|initial|ok|success|基线",
        Mark::Kept,
        Hint::None,
    ),
    (
        "error|timeout|timed out|invalid|超时",
        Mark::Crashed,
        Hint::None,
    ),
    (
        r"(?:\w+ )?fail(?:ed|ure)?|skip(?:ped)?|blocked|失败",
        Mark::Discarded,
        Hint::None,
    ),
];

/// The mark that `text` begins with.
pub fn mark_in(text: &str) -> Option<(Mark, Hint)> {
    /// Most bytes of a mark with its remark. What is longer is prose.
    const LONGEST: usize = 80;
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let groups = WORDS.map(|(words, ..)| format!("({words})")).join("|");
        pattern(&format!(r"^\W*(?:{groups})(?:$|[^a-z])"))
    });
    let text = Some(text).filter(|text| text.len() <= LONGEST)?;
    let text = text.to_lowercase().replace(['_', '-'], " ");
    let opening = |text: &str| {
        let groups = PATTERN.captures(text)?;
        let at = groups.iter().skip(1).position(|group| group.is_some())?;
        Some((WORDS[at].1, WORDS[at].2))
    };
    let (mark, hint) = opening(&text)?;
    // A remark may say more than its mark, as in "Success (new best)".
    let remark = text
        .split_once(['(', '（', ':'])
        .and_then(|(_, remark)| opening(remark));
    Some((
        mark,
        remark
            .filter(|(other, _)| *other == mark)
            .map_or(hint, |(_, sure)| sure.max(hint)),
    ))
}

/// The mark in the field `name`: a word, or a yes or no under a name such as `kept`.
pub fn mark(name: &str, value: &Value) -> Option<(Mark, Hint)> {
    let is_yes = match RawScore::of(value) {
        Some(RawScore::Passes(is_yes)) => Some(is_yes),
        _ => (value.as_u64().filter(|n| *n <= 1)).map(|n| n == 1),
    };
    let asked = || match name.strip_prefix("is_").or(name.strip_prefix("was_")) {
        _ if is_one_of(name, "ok success error baseline seed best") => None,
        bare => mark_in(bare.unwrap_or(name).trim_start_matches("是否")),
    };
    let is_one_word = |_: &_| name.split(['_', ' ']).count() <= 1 || name.contains("s_");
    match is_yes.and_then(|is_yes| Some((is_yes, asked().filter(is_one_word)?))) {
        Some((_, (_, Hint::None) | (Mark::Crashed, _))) => None,
        Some((is_yes, (mark, hint))) if is_yes == (mark == Mark::Kept) => Some((Mark::Kept, hint)),
        Some((_, (_, hint))) => Some((Mark::Discarded, hint)),
        None => mark_in(value.as_str()?),
    }
}
