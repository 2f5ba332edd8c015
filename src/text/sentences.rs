//! Where sentences end.

use super::{citations, is_han, markdown};

const ABBREVIATIONS: &str = "approx co corp dr e.g fig i.e inc ltd mr ms no u.s vs";

/// The sentences of `text`, trimmed. A line ends a sentence too, and a block of code has none.
///
/// Citations that follow a full stop stay with the sentence before it.
pub fn sentences(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for mut rest in markdown::prose_lines(text) {
        while !rest.is_empty() {
            let (sentence, tail) = rest.split_at(first_end(rest));
            found.push(sentence.trim());
            rest = tail;
        }
    }
    found.retain(|sentence| !sentence.is_empty());
    found
}

fn first_end(line: &str) -> usize {
    for (at, stop) in line.match_indices(['.', '!', '?', '。', '！', '？']) {
        let end = line.len() - after_closers(&line[at + stop.len()..]).len();
        if !stop.is_ascii()
            || (starts_anew(&line[end..]) && !is_abbreviation(&line[..at]) && !is_in_mark(line, at))
        {
            return end;
        }
    }
    line.len()
}

/// Whether the stop at `at` is inside a citation mark, as in `[1, p. 4]`.
fn is_in_mark(line: &str, at: usize) -> bool {
    let from = line.floor_char_boundary(at.saturating_sub(citations::MAX_MARK_BYTES));
    let opening = line[from..at].rfind(['[', '【']);
    let mark = opening.and_then(|opening| citations::leading(&line[from + opening..]));
    mark.is_some_and(|(_, rest)| line.len() - rest.len() > at)
}

fn after_closers(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_start_matches(['"', '\'', ')', '*', '”', '’', '）', '」']);
        match citations::leading(rest.trim_start()) {
            Some((_, tail)) => rest = tail,
            None => return rest,
        }
    }
}

fn starts_anew(rest: &str) -> bool {
    let next = rest.split_whitespace().next().unwrap_or_default();
    let is_name = next.contains(['_', '`']);
    rest.starts_with(is_han)
        || (rest.starts_with(' ') && (is_name || !next.starts_with(char::is_lowercase)))
}

fn is_abbreviation(before: &str) -> bool {
    let word = before.rsplit([' ', '(']).next().unwrap_or_default();
    let mut known = ABBREVIATIONS.split(' ');
    known.any(|short| word.eq_ignore_ascii_case(short))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_keep_their_citations_and_decimals() {
        let check = |text, expected: &[&str]| assert_eq!(sentences(text), expected);
        let text = "It rose 1.5%. [1][2] It fell [3].";
        check(text, &["It rose 1.5%. [1][2]", "It fell [3]."]);
        let text = "U.S. Sales grew, e.g. Cells.\nNext";
        check(text, &["U.S. Sales grew, e.g. Cells.", "Next"]);
        let text = "增长了。[1]随后下降！“是的。”好";
        check(text, &["增长了。[1]", "随后下降！", "“是的。”", "好"]);
        let text = "Edit postgresql.conf now. work_mem helps.";
        check(text, &["Edit postgresql.conf now.", "work_mem helps."]);
    }
}
