//! A verdict in prose as fields: its score, its other marks, its pass or fail, and the text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::reply::PROSE;
use crate::infer::values::RawScore;
use crate::text::{markdown, pattern};

const MARK: &str = r"(?<number>[0-9]{1,3}(?:\.[0-9]+)?)\s*(?<unit>%|(?:/|／|out of)\s*[0-9]+|分)?";
const SCORE: &str = "score|rating|grade|mark|total|overall|[评得总打]分|分数";
const PASS: &str =
    "pass(?:ed)?|approved?|accept(?:ed|able)?|lgtm|satisfactory|sufficient|通过|合格";
const FAIL: &str = "fail(?:ed)?|reject(?:ed)?|revise|insufficient|unsatisfactory|\
                    not[ _](?:approved|acceptable)|needs?[ _](?:revisions?|improvements?|work|changes)|\
                    [不未]通过|不合格|需要?修改";

pub fn fields(reply: &str) -> Map<String, Value> {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
        let label = r"(?<label>\p{L}[^:：\n.。|]{0,40}?)";
        pattern(&format!(
            r"(?m)^[^\p{{L}}\n]*{label}\s*[:：=(（|]\s*\[*{MARK}"
        ))
    });
    static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
        let kind = "overall|final|total|average|quality|my|综合|最终|总体|整体";
        pattern(&format!(r"(?i)^(?:(?:{kind}) ?)?(?:{SCORE}|quality)$"))
    });
    static IN_SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
        let lead = format!(
            r"(?:{SCORE})(?: (?:of|is|would be))?[\s:：=为是]*|(?:rate|give|score) (?:it|this|the)(?: \w+){{0,3}}? |我给(?:它|这篇..)?打?\s*|\[\[|\A\s*"
        );
        pattern(&format!(r"(?i)(?<lead>{lead}){MARK}(?<rest>.?.?)"))
    });
    static LAST: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"{MARK}[\s.。)]*\z")));
    let lines = markdown::prose_lines(reply).map(|line| line.replace('*', "") + "\n");
    let text = String::from_iter(lines);
    let mark = |found: &regex::Captures| -> Value {
        let unit = found.name("unit").map_or("", |unit| unit.as_str());
        format!("{}{unit}", &found["number"]).into()
    };
    let has_top = |found: &regex::Captures| found.name("unit").is_some_and(|u| u.as_str() != "%");

    let (mut fields, mut total) = (Map::new(), None);
    for found in LABELLED.captures_iter(&text) {
        if TOTAL.is_match(&found["label"]) {
            total = Some(mark(&found));
        } else if has_top(&found) || found["label"].to_lowercase().ends_with("score") {
            fields.insert(found["label"].to_owned(), mark(&found));
        }
    }
    let in_sentence = || {
        // A number that opens a reply may also open its list.
        let is_mark = |found: &regex::Captures| {
            !found["lead"].trim().is_empty() || has_top(found) || found["rest"].trim().is_empty()
        };
        let last = || LAST.captures(&text).filter(has_top);
        let found = IN_SENTENCE.captures_iter(&text).filter(is_mark).last();
        found.or_else(last).map(|found| mark(&found))
    };
    let total = total.or_else(|| (fields.len() < 2).then(in_sentence).flatten());
    fields.extend(total.map(|total| ("score".to_owned(), total)));
    fields.extend(ruling(&text).map(|passes| ("passed".to_owned(), passes.into())));
    fields.insert(PROSE.to_owned(), reply.into());
    fields
}

/// Whether `word`, which is all of a field, says pass or fail.
pub fn passes(word: &str) -> Option<bool> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?i)^\W*(?:(?<pass>{PASS})|{FAIL})\W*$")));
    match RawScore::of(&word.into()) {
        Some(RawScore::Passes(passes)) => Some(passes),
        _ => Some(WORD.captures(word)?.name("pass").is_some()),
    }
}

/// A word for pass or fail that opens the reply, has a line or a label, or is in capitals.
fn ruling(text: &str) -> Option<bool> {
    static RULING: LazyLock<Regex> = LazyLock::new(|| {
        let label = "(?:final |overall )?(?:verdict|result|decision|status|evaluation|assessment|\
                     answer|grade)|(?:评审|审核|最终)?(?:结论|结果|判定)";
        let opening = format!(
            r"(?im:(?:\A\W*|^\W*(?:{label})\W+)(?<first>{FAIL}|{PASS}|yes|no|ok)[ \t]*(?:$|[^\w\s]))"
        );
        let alone = format!(r"(?im:^\W*(?<alone>{FAIL}|{PASS})\W*$)");
        pattern(&format!(
            r"{opening}|{alone}|(?-u:\b)(?<loud>NOT APPROVED|NEEDS[ _][A-Z]+|PASS|FAIL|APPROVED?|REJECT(?:ED)?|REVISE)(?-u:\b)"
        ))
    });
    let found = RULING
        .captures_iter(text)
        .min_by_key(|found| found.name("loud").is_some())?;
    passes(found.iter().skip(1).flatten().next()?.as_str())
}
