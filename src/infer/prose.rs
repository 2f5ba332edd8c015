//! What prose says of a round, as fields: its score, its other marks, its pass or fail and its gaps.
//!
//! A judge's reply, a review in a file and an entry of a log all come through here.

use std::cell::LazyCell;
use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::fields::Measure;
use super::fields::vocabulary::{NameMatch, is_counter, name_match};
use super::values::{Hint, RawScore, mark_in};
use crate::run::FieldRole;
use crate::text::{self, markdown, pattern};

/// The field that keeps the text of a review, or of a log's entry.
pub const PASSAGE: &str = "section";

/// The field that says whether a scored review lets the work through.
pub const RULING: &str = "ruling";

const MARK: &str = r"(?<number>-?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?(?:e-[0-9]+)?)\s*(?<unit>%|(?:/|／|out of)\s*[0-9]+(?:\.0)?|分)?";
const SCORE: &str = "score|rating|grade|mark|[评得打]分|分数";
const PASS: &str =
    "pass(?:ed)?|approved?|accept(?:ed|able)?|lgtm|satisfactory|sufficient|通过|合格";
const FAIL: &str = "fail(?:ed)?|reject(?:ed)?|revise|insufficient|unsatisfactory|\
                    not[ _](?:approved|acceptable)|needs?[ _](?:revisions?|improvements?|work|changes)|\
                    [不未]通过|不合格|需要?修改";
/// Most words of the label of a number.
const LABEL_WORDS: usize = 5;
/// A label that has more values than this in one entry belongs to something within the round.
const MOST_VALUES: usize = 2;
/// Most bytes of a log's entry whose complaints need no label. A longer one tells of other things too.
const SHORT_ENTRY_BYTES: usize = 600;
const MOST_MEASURES: usize = 24;

/// A number with a label, such as `Clarity: 7/10` or `loss=0.2`.
struct Mark {
    label: String,
    value: String,
    /// Whether it is out of something, or is in a table of scores.
    is_rating: bool,
}

/// The fields of a judge's reply.
pub fn verdict(reply: &str) -> Map<String, Value> {
    let (text, mut fields) = (plain(reply), Map::new());
    let marks = marks(&text);
    for mark in marks
        .iter()
        .filter(|mark| total_rank(&mark.label).is_none())
    {
        if mark.is_rating || mark.label.to_lowercase().ends_with("score") {
            fields.insert(mark.label.clone(), mark.value.clone().into());
        }
    }
    let total = total(&marks).or_else(|| (fields.len() < 2).then(|| in_sentence(&text)).flatten());
    fields.extend(total.map(|total| ("score".to_owned(), total.into())));
    fields.extend(ruling(&text).map(|passes| ("passed".to_owned(), passes.into())));
    fields
}

/// The fields of a file that is all one review.
pub fn review(source: &str) -> Map<String, Value> {
    let text = plain(source);
    let mut fields = scores(&marks(&text), || in_sentence(&text));
    if !fields.is_empty() {
        fields.extend(labelled_ruling(&text).map(|passes| (RULING.to_owned(), passes.into())));
    }
    let listed = Some(listed_gaps(source)).filter(|gaps| !gaps.is_empty());
    let is_review = !fields.is_empty() || text::is_review(source);
    let gaps = listed.or_else(|| is_review.then(|| text::complaints(source)));
    fields.extend(gaps.map(|gaps| ("gaps".to_owned(), gaps.into())));
    fields.insert(PASSAGE.to_owned(), source.trim().into());
    fields
}

/// The fields of a log's entry, whose first line is the rest of its heading.
pub fn log_entry(source: &str) -> Map<String, Value> {
    static IN_TITLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"([0-9]+(?:\.[0-9]+)?\s*(?:/\s*(?:100|10|5)|分))(?:$|[^0-9/钟])")
    });
    let text = plain(source);
    let (title, marks) = (text.lines().next().unwrap_or_default(), marks(&text));
    let in_title = || Some(IN_TITLE.captures_iter(title).last()?[1].to_owned());
    static FAILURES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)([0-9]+)\s*/\s*[0-9]+\s*(?:\w+\s*)?(?:fail|失败|未通过)"));
    let failures = FAILURES.captures(title).map(|found| found[1].to_owned());
    let unlabelled = || {
        let in_title =
            after_score_word(title).or_else(|| in_title().filter(|_| failures.is_none()));
        in_title.or_else(|| after_score_word(&text))
    };
    let mut fields = scores(&marks, unlabelled);
    fields.extend(failures.map(|count| ("failures".to_owned(), count.into())));
    let mut by_label: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for mark in marks
        .iter()
        .filter(|mark| total_rank(&mark.label).is_none())
    {
        by_label.entry(&mark.label).or_default().push(&mark.value);
    }
    let is_dimension = |label: &str| {
        fields
            .get("dimensions")
            .is_some_and(|all| all.get(label).is_some())
    };
    by_label.retain(|label, values| {
        values.iter().unique().count() <= MOST_VALUES
            && !is_dimension(label)
            && !is_counter(label)
            && Measure::of(label).is_some()
    });
    let measures = by_label.into_iter().take(MOST_MEASURES);
    fields.extend(measures.map(|(label, values)| (label.to_owned(), values[0].into())));
    if fields.contains_key("score") {
        fields.extend(labelled_ruling(&text).map(|passes| (RULING.to_owned(), passes.into())));
    }
    fields.extend(status(&text).map(|word| ("status".to_owned(), word.into())));
    fields.extend(draft(source).map(|draft| ("draft".to_owned(), draft.into())));
    let body = source.split_once('\n').unwrap_or_default().1;
    let is_all_review =
        body.len() <= SHORT_ENTRY_BYTES && fields.contains_key("score") && text::is_review(body);
    let gaps = Some(listed_gaps(source)).filter(|gaps| !gaps.is_empty());
    let gaps = gaps.or_else(|| {
        is_all_review
            .then(|| text::faults(body))
            .filter(|gaps| !gaps.is_empty())
    });
    fields.extend(gaps.map(|gaps| ("gaps".to_owned(), gaps.into())));
    fields.insert(PASSAGE.to_owned(), source.trim().into());
    fields
}

/// Whether a line of `source` gives a total under a label.
pub fn states_total(source: &str) -> bool {
    total(&marks(&plain(source))).is_some()
}

/// Whether `source` asks for a score, as in "Score: X/10".
pub fn has_blank_for_score(source: &str) -> bool {
    static BLANK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[:：]\s*[<\[{]?(?:X+|N|score)[>\]}]?\s*/\s*[0-9]"));
    BLANK.is_match(source)
}

/// The text without its code and its emphasis.
fn plain(source: &str) -> String {
    /// How far a full-width form lies from its ASCII one.
    const FULL_WIDTH: u32 = 0xFEE0;
    let lines = markdown::prose_lines(source);
    lines
        .flat_map(|line| line.split("**").flat_map(str::chars).chain(['\n']))
        .filter(|c| *c != '`')
        .map(|c| match c {
            '０'..='９' | '．' => char::from((u32::from(c) - FULL_WIDTH) as u8),
            other => other,
        })
        .collect()
}

fn scores(marks: &[Mark], otherwise: impl FnOnce() -> Option<String>) -> Map<String, Value> {
    let mut parts = Map::new();
    for mark in marks
        .iter()
        .filter(|mark| mark.is_rating && total_rank(&mark.label).is_none())
    {
        parts
            .entry(&mark.label)
            .or_insert(mark.value.clone().into());
    }
    let total = total(marks).or_else(otherwise);
    // Parts share a scale, or else add up to one. Counts such as `12/15 tests` do neither.
    let tops = parts
        .values()
        .filter_map(|part| RawScore::of(part)?.out_of())
        .collect_vec();
    let is_breakdown =
        parts.len() > 1 && (tops.iter().all_equal() || tops.iter().sum::<f64>() == 100.0);
    let parts = (is_breakdown && total.is_some()).then(|| ("dimensions".to_owned(), parts.into()));
    total
        .map(|total| ("score".to_owned(), total.into()))
        .into_iter()
        .chain(parts)
        .collect()
}

/// 0 for the label of an overall score, and 1 for that of a bare one.
fn total_rank(label: &str) -> Option<usize> {
    static LABELS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let whole = "overall|final|total|average|composite|weighted|综合|最终|总体|整体|加权|平均";
        let whose = "my|quality|review(?:er)?|judge|critic|eval(?:uation)?|current|new|审核|评审|审查|质量|本轮|当前";
        [
            format!("(?:(?:{whole})[ _]?)+(?:(?:quality )?(?:{SCORE})|quality|总?分)|(?:weighted|grand|final|overall) total|overall|composite|总分"),
            format!("(?:(?:{whose})[ _]?)?(?:{SCORE})|quality"),
        ]
        .map(|label| pattern(&format!("(?i)^(?:{label})$")))
    });
    LABELS.iter().position(|labels| labels.is_match(label))
}

/// The first total counts, since what follows it tends to quote other rounds'.
fn total(marks: &[Mark]) -> Option<String> {
    let rank = |mark: &Mark| {
        total_rank(&mark.label)
            .or((mark.is_rating && mark.label.eq_ignore_ascii_case("total")).then_some(0))
    };
    let totals = marks.iter().filter_map(|mark| Some((rank(mark)?, mark)));
    Some(totals.min_by_key(|(rank, _)| *rank)?.1.value.clone())
}

fn value_of(found: &Captures) -> String {
    let unit = found.name("unit").map_or("", |unit| unit.as_str());
    format!("{}{unit}", &found["number"])
}

fn has_top(found: &Captures) -> bool {
    found.name("unit").is_some_and(|unit| unit.as_str() != "%")
}

fn marks(text: &str) -> Vec<Mark> {
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('|'));
    let mut marks = lines.flat_map(marks_in_line).collect_vec();
    // A cell may have a total with its own label.
    let rows = text
        .lines()
        .filter(|line| line.trim_start().starts_with('|'));
    marks.extend(
        rows.flat_map(marks_in_line)
            .filter(|mark| total_rank(&mark.label) == Some(0)),
    );
    for table in markdown::tables(text) {
        let is_score = |name: &String| {
            matches!(
                name_match(
                    FieldRole::Score,
                    name.split(['(', '（', '/']).next().unwrap_or_default()
                ),
                Some(NameMatch::Usual(_))
            )
        };
        let Some(column) = table.header.iter().position(is_score).filter(|at| *at > 0) else {
            continue;
        };
        let mark = |row: &Vec<String>| {
            let value = row.get(column).filter(|cell| {
                matches!(
                    RawScore::of(&cell.as_str().into()),
                    Some(RawScore::Number(..))
                )
            })?;
            let label = row[..column]
                .iter()
                .find(|cell| cell.contains(char::is_alphabetic))?;
            Some(Mark {
                label: label.clone(),
                value: value.clone(),
                is_rating: true,
            })
        };
        marks.extend(
            table
                .rows
                .iter()
                .filter(|_| !is_counter(&table.header[0]))
                .filter_map(mark),
        );
    }
    marks
}

fn marks_in_line(line: &str) -> Vec<Mark> {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        let before = r"(?:(?:(?:\w+ )?from |从)?[0-9.]+(?:/[0-9]+)?[%分]?\s*(?:→|->|to |\p{Han}{0,2}[到至])\s*)?";
        pattern(&format!(
            r"(?<sign>[:：=(（])\s*[\[~≈]*{before}{MARK}(?<goes_on>[-:/.][0-9]|\s*[×*+]\s*[0-9]|[a-f][0-9])?"
        ))
    });
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*[(（][^()（）]*[)）]\s*$"));
    let (mut marks, mut from) = (Vec::new(), 0);
    for found in VALUE.captures_iter(line) {
        let is_bracket = "(（".contains(&found["sign"]);
        if is_bracket && !has_top(&found) {
            continue;
        }
        let before = ASIDE.replace(&line[from..found.get_match().start()], "");
        from = found.get_match().end();
        let phrase = before
            .rsplit([
                ',', ';', ':', '|', '—', '–', '(', '[', ']', '，', '；', '：', '。', '（',
            ])
            .next()
            .unwrap_or_default();
        let phrase = phrase
            .rsplit(". ")
            .next()
            .unwrap_or_default()
            .rsplit(" - ")
            .next()
            .unwrap_or_default();
        let words = phrase
            .trim_start_matches(|c: char| !c.is_alphabetic())
            .split_whitespace()
            .collect_vec();
        let is_one_word =
            words.len() > LABEL_WORDS || (&found["sign"] == "=" && !phrase.ends_with(' '));
        let label = words[if is_one_word {
            words.len().saturating_sub(1)
        } else {
            0
        }..]
            .join(" ");
        if !label.is_empty() && !label.contains('.') && found.name("goes_on").is_none() {
            marks.push(Mark {
                label,
                value: value_of(&found),
                is_rating: has_top(&found),
            });
        }
    }
    marks
}

/// A number that a word for a score leads up to, as in "a score of 7" and "scored 7/10".
fn after_score_word(text: &str) -> Option<String> {
    static LED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"(?i)(?:scored?|rating|(?:gave|rated) it|(?:up|down) from [0-9./]+ to|[评得]分|分数)(?: (?:of|is|was))?[\s为是]*{MARK}(?:$|[^0-9\-–])"
        ))
    });
    LED.captures(text).map(|found| value_of(&found))
}

fn in_sentence(text: &str) -> Option<String> {
    static IN_SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
        let lead = format!(
            r"(?:{SCORE}|total|overall|总分)(?: (?:of|is|would be))?[\s:：=为是]*|(?:rate|give|score) (?:it|this|the)(?: \w+){{0,3}}? |我给(?:它|这篇..)?打?\s*|\[\[|\A\s*"
        );
        pattern(&format!(r"(?i)(?<lead>{lead}){MARK}(?<rest>.?.?)"))
    });
    static LAST: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"{MARK}[\s.。)]*\z")));
    // A number that opens a reply may also open its list.
    let is_mark = |found: &Captures| {
        !found["lead"].trim().is_empty() || has_top(found) || found["rest"].trim().is_empty()
    };
    let last = || LAST.captures(text).filter(has_top);
    static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(?:if|once|with (?:that|this|these|those)|could (?:be|reach))\b|如果|若|[改充正]后",
        )
    });
    // What the work would get once it is mended is not what it gets.
    let sentences = LazyCell::new(|| text::sentences(text));
    let is_given = |found: &Captures| {
        let start = found.get_match().as_str().as_ptr();
        let at = sentences.partition_point(|it| it.as_bytes().as_ptr_range().end <= start);
        !CONDITION.is_match(sentences.get(at).unwrap_or(&text))
    };
    let all = IN_SENTENCE.captures_iter(text).filter(is_mark);
    let found = all.max_by_key(is_given);
    found.or_else(last).map(|found| value_of(&found))
}

/// Whether `reply` is a bare yes or no to a `prompt` that asks if something is wrong.
pub fn answers_fault_question(prompt: &str, reply: &str) -> bool {
    static QUESTION: LazyLock<Regex> = LazyLock::new(|| {
        let fault =
            "needs?|requires?|errors?|issues?|problems?|mistakes?|missing|wrong|revised|improved";
        pattern(&format!(
            r"(?i)\b(?:does|do|is|are|should|can)\b[^.?]*\b(?:{fault})\b[^.?]*\?"
        ))
    });
    static BARE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*(?:yes|no)\b"));
    BARE.is_match(reply) && QUESTION.is_match(prompt)
}

/// What became of an attempt, as its heading or a labelled line says.
fn status(text: &str) -> Option<&str> {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?im)^\W*(?:status|decision|result|outcome|verdict|action|状态|结果|决定|决策)\s*[:：](.*)",
        )
    });
    let title = text
        .lines()
        .next()?
        .rsplit(['(', '[', '—', '–', '|', ',', ':', '→', '（']);
    let in_title = title.map(|part| part.split([')', ']', '）']).next().unwrap_or(part).trim());
    let is_short = |part: &&str| part.split_whitespace().count() <= 2;
    let labelled = LABELLED.captures_iter(text).filter_map(|found| {
        found
            .get(1)?
            .as_str()
            .trim()
            .split(['(', '—', '.', ','])
            .next()
    });
    let mut words = labelled.chain(in_title.filter(is_short));
    words.find(|word| mark_in(word).is_some_and(|(_, hint)| hint > Hint::None))
}

/// The text from a label such as "Draft:" to one such as "Feedback:".
fn draft(source: &str) -> Option<&str> {
    static DRAFT: LazyLock<Regex> = LazyLock::new(|| {
        let label = |names| format!(r"^[^\p{{L}}\n]*(?:{names})[* ]*(?:[:：]\**|[-=* ]*$)");
        let own = label(
            "(?:revised |generated |current )?(?:draft|output|essay|草稿|初稿|生成内容)".to_owned(),
        );
        let next = label(format!(
            "feedback|critique|criticism|evaluation|review|reflection|{SCORE}|反馈|评审|评价|评估"
        ));
        pattern(&format!(r"(?ims){own}(?<draft>.*?)(?:{next}|\z)"))
    });
    Some(DRAFT.captures(source)?.name("draft")?.as_str().trim()).filter(|draft| !draft.is_empty())
}

/// The complaints that a heading or a label marks as such. A folded part repeats them at length.
fn listed_gaps(source: &str) -> Vec<String> {
    static FOLDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<details>.*?</details>"));
    let unfolded = text::listed_complaints(&FOLDED.replace_all(source, ""));
    if unfolded.is_empty() {
        text::listed_complaints(source)
    } else {
        unfolded
    }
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

/// The pass or fail after the last label "Verdict".
fn labelled_ruling(text: &str) -> Option<bool> {
    static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"(?i)(?:verdict|结论)\s*[:：]\W*(?:not ready|almost|{FAIL}|(?<pass>ready|{PASS}))"
        ))
    });
    Some(VERDICT.captures_iter(text).last()?.name("pass").is_some())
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
    static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:\b(?:not|cannot|never|before)|n't|[不未]能?)\W*(?:\w+\W+){0,4}$")
    });
    let word = found.iter().skip(1).flatten().next()?;
    let before = text[..word.start()]
        .rsplit(['.', ',', ';', ':', '\n', '。', '，'])
        .next()?;
    Some(passes(word.as_str())? != DENIAL.is_match(before))
}
