//! Takes the text of one section out of a writer's reply, which may also hold a greeting, a fence,
//! headings, other sections and a reference list of its own.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::document::without_marker;
use crate::text::{self, citations, markdown, pattern};

const REFERENCE_TITLES: [&str; 6] = [
    "references",
    "sources",
    "bibliography",
    "参考资料",
    "参考文献",
    "来源",
];
const PROSE_FENCES: [&str; 6] = ["markdown", "md", "text", "txt", "plaintext", ""];
/// Least words of a sentence that is dropped as a repeat. "Not known." may well occur twice.
const MIN_REPEATED_WORDS: usize = 5;

pub fn section_text(reply: &str, title: &str, outline: &[String]) -> String {
    let reply = unfenced(reply);
    let lines = markdown::lines(&reply).collect_vec();
    let is_title = |at: &usize| {
        let (line, is_code) = lines[*at];
        !is_code && bare(line) == bare(title) && (*at == 0 || line.starts_with('#'))
    };
    let start = (0..lines.len()).find(is_title).map_or(0, |at| at + 1);
    let kept = (start..lines.len())
        .filter(|at| !is_title(at))
        .take_while(|at| !ends_section(lines[*at], &lines[at + 1..], outline));
    let mut said = HashSet::new();
    let mut cleaned = kept.filter_map(|at| {
        let (line, is_code) = lines[at];
        // Under another heading, the same words are about something else.
        if line.starts_with(['#', '*']) && !line.starts_with("* ") {
            said.clear();
        }
        // `## ` parts the sections of the report, even in code.
        let top_heading = line.strip_prefix("# ").filter(|_| !is_code);
        match line.strip_prefix("## ").or(top_heading) {
            Some(heading) => Some(format!("### {heading}")),
            None if is_code || line.starts_with(['#', '|', ' ', '\t']) => Some(line.to_owned()),
            None => without_repeats(line, &mut said),
        }
    });
    let section = cleaned.join("\n");
    with_fence_closed(citations::in_plain_form(without_chatter(&section)))
}

/// A heading or a title, in the form in which the two are compared.
fn bare(line: &str) -> String {
    let decoration = ['#', '*', ' ', ':', '：'];
    without_marker(line).trim_matches(decoration).to_lowercase()
}

/// Whether a line opens another section, or a list of references.
fn ends_section((line, is_code): (&str, bool), below: &[(&str, bool)], outline: &[String]) -> bool {
    // A bold line may be a subheading of the section, so only a real heading names another.
    let names_another =
        line.starts_with('#') && outline.iter().any(|title| bare(title) == bare(line));
    // Under a subheading such as "Sources", prose cites; a list of references does not.
    let is_above_prose = || {
        let mut below = below.iter().map(|(line, _)| without_marker(line));
        let marks = citations::marks(below.find(|line| !line.is_empty()).unwrap_or_default());
        marks.first().is_some_and(|mark| mark.range.start > 0)
    };
    let opens_references = REFERENCE_TITLES.contains(&bare(line).as_str()) && !is_above_prose();
    !is_code && (names_another || opens_references)
}

/// The inside of the fence that wraps the section, if one does. Outside it, nothing is cited.
fn unfenced(reply: &str) -> String {
    let lines = Vec::from_iter(reply.lines());
    let is_fence = |line: &&str| line.starts_with("```") || line.starts_with("~~~");
    let Some(first) = lines.iter().position(is_fence) else {
        return reply.to_owned();
    };
    let (before, rest) = (&lines[..first], &lines[first + 1..]);
    let (inside, after) = match rest.iter().rposition(is_fence) {
        Some(last) => (rest[..last].join("\n"), &rest[last + 1..]),
        None => (rest.join("\n"), &[][..]),
    };
    let language = lines[first].trim_start_matches(['`', '~']);
    let language = language.trim().to_lowercase();
    let outside = [before, after].concat().join("\n");
    let is_wrapper = PROSE_FENCES.contains(&language.as_str())
        && citations::marks(&outside).is_empty()
        && (language.starts_with('m')
            || outside.trim().is_empty()
            || !citations::marks(&inside).is_empty());
    if is_wrapper { inside } else { reply.to_owned() }
}

/// `line` without the sentences that have been `said`; `None` if that leaves nothing.
fn without_repeats<'a>(line: &'a str, said: &mut HashSet<&'a str>) -> Option<String> {
    let mut rest = without_marker(line);
    let mut kept = line[..line.len() - rest.len()].to_owned();
    let sentences = text::sentences(rest);
    let mut is_empty = !sentences.is_empty();
    for sentence in sentences {
        let end = rest.find(sentence).map(|at| at + sentence.len());
        let (piece, after) = rest.split_at(end.unwrap_or(rest.len()));
        if text::count_words(sentence) < MIN_REPEATED_WORDS || said.insert(sentence) {
            kept += if is_empty { piece.trim_start() } else { piece };
            is_empty = false;
        }
        rest = after;
    }
    (!is_empty).then(|| kept.trim_end().to_owned())
}

/// Drops the sentences at either end in which the model speaks to whoever prompted it.
fn without_chatter(section: &str) -> &str {
    let is_rule = |line: &str| line.len() >= 3 && line.chars().all(|c| "-*_ ".contains(c));
    let is_spare = |sentence: &&str| is_rule(sentence) || is_chatter(sentence);
    let without_first = |text| {
        let first = *text::sentences(str::lines(text).next()?).first()?;
        text.strip_prefix(Some(first).filter(is_spare)?)
    };
    let without_last = |text| {
        let last = text::sentences(str::lines(text).next_back()?).pop();
        text.strip_suffix(last.filter(is_spare)?)
    };
    let mut rest = without_preamble(section.trim());
    while let Some(shorter) = without_first(rest).or_else(|| without_last(rest)) {
        rest = shorter.trim();
    }
    rest
}

/// Drops a first line that ends in a colon and introduces no list, table or code. In any language,
/// such a line is about the reply and not part of it.
fn without_preamble(section: &str) -> &str {
    let Some((first, rest)) = section.split_once("\n\n") else {
        return section;
    };
    let next = rest.trim_start();
    let is_preamble = first.ends_with([':', '：'])
        && !first.contains('\n')
        && first == without_marker(first)
        && text::count_words(first) >= 3
        && citations::marks(first).is_empty()
        && (next.starts_with(char::is_alphabetic) || next.starts_with('#'));
    if is_preamble { next } else { section }
}

/// Whether a sentence has no citation and assents, speaks in the first person, makes the reader an
/// offer, or presents the text itself.
fn is_chatter(sentence: &str) -> bool {
    static CHATTER: LazyLock<Regex> = LazyLock::new(|| {
        let assent = r"^(?:sure|certainly|of course|absolutely|okay|ok|alright|got it|understood|happy to help|no problem|claro|bien sûr|gerne|конечно|好的?|当然|没问题|明白了?|收到|承知しました|はい)(?: thing|可以)?[!！。.]$|^(?:\w+ )?\w+!$";
        let first_person = r"(?-i:(?:^|, |\b[a-z]+ )I(?:'ve|'ll|'d|'m|’ve|’ll|’d|’m| (?:have|hope|can|will|am|[a-z]+ed|kept|made|left)\b))|\b(?:let|tell) (?:me|us) know|\blet me\b|我(?:已|可以|将|会|来|为)|告诉我";
        let offer = r"\b(?:would|do) you (?:like|want|need)|\bif you(?:'d| would| need| want| have| like)\b.*\b(?:more|further|any|other|else|changes?)\b|\bfeel free|\bhope (?:this|that|it)\b|\byour? (?:request|feedback)|\bas requested|您|希望.*(?:帮助|有用|满足)|如[有需果].*(?:修改|调整|补充|问题|需要).*(?:请|欢迎|随时)";
        let presentation = r"(?:^|, )(?:here(?:'s|’s| is| are)|below is|the following is|this is (?:the|a|my) (?:revised|updated|final))\b.*\b(?:section|text|draft|version|revision|rewrite|report|response)\b|(?:^|，)(?:以下|下面|以上)(?:就)?是.*(?:节|部分|内容|正文|版本|稿)|^(?:revised|updated|final) (?:section|text|version)\W*$";
        pattern(&format!(
            "(?i){assent}|{first_person}|{offer}|{presentation}"
        ))
    });
    citations::marks(sentence).is_empty()
        && CHATTER.is_match(sentence.trim_start_matches(['*', '(', '（']))
}

/// Closes a fence that is left open, which would make code of the sections that follow.
fn with_fence_closed(section: String) -> String {
    let probe = format!("{section}\n\nend");
    let lines = Vec::from_iter(markdown::lines(&probe));
    let code = lines.iter().rev().take_while(|(_, is_code)| *is_code);
    match code.last().map(|(line, _)| line.trim_start()) {
        Some(opening) => {
            let fence = String::from_iter(opening.chars().take_while(|c| "`~".contains(*c)));
            format!("{section}\n{fence}")
        }
        None => section,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(reply: &str, text: &str) {
        let outline = ["Costs", "Risks"].map(String::from);
        assert_eq!(section_text(reply, "Costs", &outline), text);
    }

    #[test]
    fn only_the_asked_section_is_taken_from_a_reply() {
        for reply in [
            "Sure!\n## 1. Costs\n\nIt is dear [1].\n\n## Risks\nSilt.",
            "It is dear [1].\n\n**References:**\n[1] Made up",
        ] {
            check(reply, "It is dear [1].");
        }
        let with_preamble = "Gerne! Hier ist der Abschnitt:\n\nEs ist teuer [1].";
        check(with_preamble, "Es ist teuer [1].");
        let fenced = "```markdown\n## Capital\nIt is dear.\n```";
        check(fenced, "### Capital\nIt is dear.");
        check("Dear [1].\n```sh\ntide", "Dear [1].\n```sh\ntide\n```");
        let point = "- It is dear to build [1].";
        check(&format!("{point}\n{point}"), point);
    }

    #[test]
    fn what_only_resembles_chatter_or_a_wrapper_stays() {
        for reply in [
            "Dear.\n**Risks:**\nSilt.\n**Costs:**\nMud.",
            "Here are the main costs:\n\n- Gates [1]\n  - Steel [2]\n\nPhase I was cheaper.",
            "```\ntide --list\n```\n\nThat lists the gates [1].",
            "我国的造价较高。闸门最贵[1]。好的设计可以省钱。",
            "Of course, tides turn. Dear [1]. This is the largest plant in the report.",
            "Phase I opened last spring. Dear [1].\n\n### Sources\n\nTides drive it [1].",
            "### A\n\nIt has no permit yet [1].\n\n### B\n\nIt has no permit yet [1].",
            "Gates are dear [1]. If you need a gate, buy steel.",
        ] {
            check(reply, reply);
        }
    }
}
