//! The separate complaints in a reviewer's prose.
//!
//! A remark is kept unless it shows itself to be something else, since to lose a criticism is worse
//! than to list a compliment.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::remark::{Remark, Topic, is_request};
use super::{Terms, count_words, is_han, markdown, pattern, sentences};

/// Most words of a heading, or of a label before a colon.
const HEADING_WORDS: usize = 12;
/// Most sentences of a list's item that are kept. The rest is evidence and advice.
const ITEM_SENTENCES: usize = 4;

/// An item of a list with the lines that belong to it, or else a paragraph.
struct Block {
    text: String,
    topic: Topic,
    /// The item's indent; absent for a paragraph.
    indent: Option<usize>,
    /// Whether the item is a numbered heading, which has everything up to the next one.
    is_titled: bool,
    /// Whether it stands under a heading for faults, which says more than a label does.
    is_in_chapter: bool,
}

/// The headings and labels that are in force, outermost first, each with its depth.
#[derive(Default)]
struct Scopes(Vec<(usize, Topic)>);

impl Scopes {
    /// The depth of a label on a line of its own, which lies below any heading.
    const LABEL: usize = 7;

    fn leave(&mut self, depth: usize) {
        self.0.retain(|(outer, _)| *outer < depth);
    }

    fn topic(&self) -> Topic {
        let mut named = self.0.iter().map(|(_, topic)| *topic);
        named
            .rfind(|topic| *topic != Topic::Other)
            .unwrap_or(Topic::Other)
    }

    fn is_in_chapter(&self) -> bool {
        self.0
            .iter()
            .any(|(depth, topic)| *depth < Self::LABEL && *topic == Topic::Faults)
    }
}

/// The complaints in `feedback`, without praise, rubric lines, verdicts and summaries.
pub fn complaints(feedback: &str) -> Vec<String> {
    static TRY_AGAIN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(?:please )?try again\W*$"));
    // Beside a complaint this is a courtesy. Alone, it is all that the writer has to go on.
    match TRY_AGAIN.is_match(feedback.trim()) {
        true => vec![feedback.trim().to_owned()],
        false => complaints_in(feedback, |topic| topic != Topic::Merits),
    }
}

/// Only the complaints that plainly find fault.
pub fn faults(text: &str) -> Vec<String> {
    let mut found = complaints(text);
    found.retain(|it| Remark::of(it).0 == Remark::Fault);
    found
}

/// Only the complaints that a heading or a label marks as such, for a text that is not all review.
pub fn listed_complaints(text: &str) -> Vec<String> {
    complaints_in(text, |topic| topic == Topic::Faults)
}

fn complaints_in(text: &str, is_wanted: fn(Topic) -> bool) -> Vec<String> {
    let mut blocks = blocks(text);
    blocks.retain(|block| is_wanted(block.topic));
    let found = blocks.iter().map(|block| (block, block.complaints()));
    let found = found.filter(|(_, texts)| !texts.is_empty()).collect_vec();
    // What stands around a list, or sums a review up, only says the same again.
    let rank = |block: &Block| match (block.topic, block.indent) {
        (Topic::Summary, _) => 0,
        (Topic::Faults, _) if block.is_in_chapter => 3,
        (Topic::Faults, _) | (_, Some(_)) => 2,
        _ => 1,
    };
    let best = found.into_iter().max_set_by_key(|(block, _)| rank(block));
    let texts = best.into_iter().flat_map(|(_, texts)| texts);
    texts.unique().collect()
}

fn blocks(feedback: &str) -> Vec<Block> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?<title>#+\s*|\*\*)?(?:[-*+] (?:\[.\] )?|[•·]\s*|(?<number>[0-9]{1,2}[.)] |[0-9]{1,2}[、）]|",
            r"[(（][0-9]{1,2}[)）]|[一二三四五六七八九十]、|[0-9]{1,2}\.(?<han>\p{Han})))",
        ))
    });
    let (mut blocks, mut scopes) = (Vec::<Block>::new(), Scopes::default());
    let (mut is_open, mut follows_blank) = (false, false);
    for line in markdown::prose_lines(feedback) {
        let bare = line.trim();
        if !bare.chars().any(char::is_alphanumeric) || bare.starts_with(['>', '|']) || is_tag(bare)
        {
            follows_blank = true;
            continue;
        }
        let indent = line.len() - line.trim_start().len();
        let mark = MARK.captures(bare);
        let start = mark.as_ref().map_or(0, |mark| {
            (mark.name("han")).map_or(mark[0].len(), |han| han.start())
        });
        let text = bare[start..].trim_start_matches('#').replace("**", "");
        let text = text.trim();
        let level = markdown::heading(bare).map(|(level, _)| level);
        let is_title = level.is_some() || (bare.starts_with("**") && bare.ends_with("**"));
        let depth = level.unwrap_or(match mark.is_some() && !is_title {
            true => Scopes::LABEL + 1 + indent,
            false => Scopes::LABEL,
        });
        let label = text.split([':', '：']).next().unwrap_or_default();
        let named = Topic::named(label);
        if level.is_some() || depth > Scopes::LABEL {
            scopes.leave(depth);
        }
        // Under a heading for faults, a lesser heading names one of them.
        let names_fault = level.is_some()
            && scopes.topic() == Topic::Faults
            && count_words(text) > 2
            && Topic::of_heading(text) != Topic::Merits;
        let is_titled = is_title && (mark.is_some() || names_fault);
        let is_bare_label = text.ends_with([':', '：']) || (label == text && named != Topic::Other);
        let is_heading = match is_titled {
            true => named != Topic::Other && label == text,
            false if mark.is_some() => is_bare_label && (named != Topic::Other || is_short(text)),
            false => is_title || is_bare_label,
        };
        let parent = blocks.last_mut().filter(|last| {
            let is_inside = last.indent.is_some_and(|outer| indent > outer + 1);
            let is_wrapped = mark.is_none() && !follows_blank && !text.starts_with(is_opening);
            is_open && !is_title && (last.is_titled || is_inside || is_wrapped)
        });
        follows_blank = false;
        match parent {
            Some(parent) if named != Topic::Merits => parent.append(text),
            _ if is_heading => {
                is_open = false;
                scopes.leave(depth);
                // The title of a whole document says nothing of its parts.
                let is_document = level == Some(1) && named == Topic::Other;
                scopes.0.push((
                    depth,
                    if is_document {
                        Topic::Other
                    } else {
                        Topic::of_heading(text)
                    },
                ));
            }
            _ => {
                is_open = true;
                let is_labelled = named != Topic::Other && label != text;
                let rest = text[label.len()..].trim_start_matches([':', '：', ' ']);
                blocks.push(Block {
                    text: if is_labelled { rest } else { text }.to_owned(),
                    topic: if is_labelled { named } else { scopes.topic() },
                    indent: (mark.is_some() || is_titled).then_some(indent),
                    is_titled,
                    is_in_chapter: scopes.is_in_chapter(),
                });
            }
        }
    }
    blocks
}

fn is_tag(line: &str) -> bool {
    ["<details", "</details", "<summary"]
        .iter()
        .any(|tag| line.starts_with(tag))
}

fn is_short(text: &str) -> bool {
    count_words(text) <= HEADING_WORDS
}

/// Whether a line that starts so begins a sentence, and is not the rest of a wrapped one.
fn is_opening(first: char) -> bool {
    !first.is_lowercase()
}

impl Block {
    fn append(&mut self, line: &str) {
        let is_mid_sentence = self.text.ends_with(char::is_alphanumeric);
        self.text += match is_mid_sentence && line.starts_with(is_opening) {
            true => ": ",
            false => " ",
        };
        self.text += line;
    }

    fn complaints(&self) -> Vec<String> {
        let is_kept = |(remark, _): &(Remark, &str)| match remark {
            Remark::Fault => true,
            Remark::Plain => self.topic != Topic::Summary,
            Remark::Praise | Remark::Aside => false,
        };
        let remarks = clauses(&self.text).into_iter().map(Remark::of);
        let mut remarks = remarks.collect_vec();
        // What is said in passing beside praise or a mark is more of the same.
        let has = |kind| remarks.iter().any(|(remark, _)| *remark == kind);
        if has(Remark::Praise) && !has(Remark::Fault) && self.topic != Topic::Faults {
            return Vec::new();
        }
        remarks.retain(is_kept);
        let texts = remarks.iter().map(|(_, text)| *text).collect_vec();
        match self.indent {
            Some(_) => Vec::from_iter(texts.chunks(ITEM_SENTENCES).next().map(joined)),
            None => (texts.chunk_by(|before, next| continues(before, next)))
                .map(joined)
                .collect(),
        }
    }
}

/// The sentences of a text, cut again where a list runs on within the line.
fn clauses(text: &str) -> Vec<&str> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|[\s；;：:。，])(?:[(（]?[1-9][)）]|[1-9](?:、|\. ))\s*"));
    let parts = NUMBER.split(text).collect_vec();
    // Two numbers that do not count from 1 are references, as in "(see table 2)".
    let counts = |(mark, number): (regex::Match, char)| mark.as_str().contains(number);
    let is_list = NUMBER.find_iter(text).zip('1'..='2').all(counts);
    let parts = match parts.len() > 2 && is_list {
        true => parts[1..].to_vec(),
        false => vec![text],
    };
    let sentences = parts.into_iter().flat_map(sentences);
    let cut = sentences.flat_map(|sentence| {
        let parts = sentence.split('；').collect_vec();
        match parts.iter().all(|part| Remark::of(part).0 == Remark::Fault) {
            true => parts,
            false => vec![sentence],
        }
    });
    cut.collect()
}

/// Whether `next` gives an example of the complaint `before`, its effect or its cure.
fn continues(before: &str, next: &str) -> bool {
    static ANOTHER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)^(?:(?:\w+ ){0,3}also|additionally|in addition|moreover|furthermore|second(?:ly)?|",
            r"third(?:ly)?|finally|lastly|another)\b|^(?:另外|此外|其次|再次|最后|同时|还|第[二三四五])",
        ))
    });
    static SAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)^(?:(?:this|that) (?:\w+s|is|would|will|could|can|may)|for (?:example|instance)|",
            r"e\.g|specifically|in particular|otherwise|instead|as a result|so|without (?:it|them|",
            r"this))\b|^(?:这[会使让样将导]|例如|比如|具体|否则|因此|所以)",
        ))
    });
    static PRONOUN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(?:it|them|one|some|this|these)\W*$|^.{0,8}。$"));
    let is_about_it = || PRONOUN.is_match(next) || Terms::of(next).shared(&Terms::of(before)) > 0;
    let is_cure = || is_request(next) && !is_request(before) && is_about_it();
    !ANOTHER.is_match(next) && (SAME.is_match(next) || is_cure())
}

fn joined(sentences: &[&str]) -> String {
    let is_chinese = sentences.iter().all(|text| text.contains(is_han));
    let text = sentences.join(if is_chinese { "" } else { " " });
    text.trim_end_matches([':', '：']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(feedback: &str, expected: &[&str]) {
        assert_eq!(complaints(feedback), expected, "{feedback}");
    }

    #[test]
    fn a_list_is_its_items_without_what_surrounds_it() {
        let expected = ["No fare is given.", "The map is from 2009. Replace it."];
        for feedback in [
            "A fair but slight piece.\n\n- No fare is given.\n- The map is from 2009. Replace it.\n\nScore: 6/10",
            "FAIL\n1. No fare is given.\n2) The map is from 2009.\n   Replace it.",
            "## Strengths\n- Short\n- Has a map\n## Weaknesses\n* No fare is given.\n* The map is from 2009. Replace it.\n## Summary\nIt needs work.",
            "- The prose is clear.\n- No fare is given.\n- Accuracy: 7/10\n- The map is from 2009. Replace it.\n- Overall, a decent start.",
            "**Pros:** short, with a map\n**Cons:**\n- No fare is given.\n- The map is from 2009. Replace it.",
        ] {
            check(feedback, &expected);
        }
        check(
            "优点：\n1. 有地图\n不足：\n1.没有票价\n2、地图过时\n总分：70分",
            &["没有票价", "地图过时"],
        );
    }

    #[test]
    fn references_in_brackets_are_no_list_and_a_verdict_is_no_complaint() {
        let complaint = "The cost is wrong (see table 2) and has no source (section 3).";
        check(complaint, &[complaint]);
        check(
            "PASS - the report covers every topic in the brief (9/10)",
            &[],
        );
    }

    #[test]
    fn a_paragraph_is_cut_where_a_new_complaint_begins() {
        check(
            "The prose is lively. No fare is given. Please add the fare. The map is old. This \
             misleads visitors. I would rate it 6 out of 10.",
            &[
                "No fare is given. Please add the fare.",
                "The map is old. This misleads visitors.",
            ],
        );
        check(
            "结构清晰，语言流畅。票价没有写。请写明单程票价。另外，地图已经过时。",
            &["票价没有写。请写明单程票价。", "另外，地图已经过时。"],
        );
        check(
            "Two faults: (1) no fare (2) an old map",
            &["no fare", "an old map"],
        );
    }

    #[test]
    fn a_numbered_heading_has_the_text_below_it() {
        check(
            "### 1. Fares\n\nNone is given.\n\n```\nfare = ?\n```\n\n### 2. Style\n\nThe prose is clear.",
            &["Fares: None is given."],
        );
    }

    #[test]
    fn a_mark_or_a_verdict_is_taken_off_the_complaint_that_follows_it() {
        check("FAIL: no fare is given", &["no fare is given"]);
        check(
            "- Depth: 4/10 - the fares are missing\n- Style: 9/10 - brisk",
            &["the fares are missing"],
        );
    }

    #[test]
    fn approval_has_no_complaint() {
        for feedback in [
            "PASS",
            "**Verdict:** APPROVED\n\nGreat job! There are no factual errors.",
            "Well organised and accurate. It covers fares and times.",
            "Here is my review.\nRating: 9/10",
            "内容完整，没有明显问题，无需修改。",
        ] {
            check(feedback, &[]);
        }
    }

    #[test]
    fn a_kind_word_does_not_hide_a_complaint() {
        for feedback in [
            "The prose is clear, but the fares are from 2009.",
            "Clear pricing data",
            "Give a clear answer.",
            "Overall, the piece lacks figures.",
            "Only 3/10 of the piers are listed.",
            "结构不够清晰",
        ] {
            check(feedback, &[feedback]);
        }
    }
}
