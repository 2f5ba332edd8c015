//! Plain text, whose lines may have been wrapped, and which may be reStructuredText.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::Block;
use crate::text::{self, is_han, pattern};

const MAX_TITLE_CELLS: usize = 100;
/// Marks an entry of a printed table of contents.
const DOT_LEADER: &str = ". . . . .";

/// Blank lines part paragraphs. A short first one that is no sentence is the title.
pub(super) fn blocks(text: &str) -> Vec<Block> {
    let lines: Vec<&str> = text.lines().collect();
    let paragraphs = lines
        .split(|line| line.trim().is_empty())
        .filter(|lines| !lines.is_empty() && !lines.iter().any(|line| line.contains(DOT_LEADER)));
    let mut blocks = Vec::from_iter(paragraphs.filter_map(block));
    if let [Block::Paragraph(first), _, ..] = &blocks[..]
        && text::width(first) <= MAX_TITLE_CELLS
        && !first.ends_with(['.', '。'])
    {
        blocks[0] = Block::Heading(first.clone());
    }
    blocks
}

/// An underlined line is a heading. A directive, such as `.. highlight:: c`, has no prose.
fn block(lines: &[&str]) -> Option<Block> {
    match lines {
        [first, ..] if first.trim_start().starts_with(".. ") => None,
        [first, ..] if first.starts_with(":tocdepth:") => None,
        [title, under] if is_rule(under) => Some(Block::Heading(without_roles(title))),
        [over, title, under] if is_rule(over) && is_rule(under) => {
            Some(Block::Heading(without_roles(title)))
        }
        _ => Some(Block::Paragraph(without_roles(&lines.join("\n")))),
    }
}

fn is_rule(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 3
        && line.starts_with(['=', '-', '~', '^', '*', '#', '"'])
        && line.chars().all_equal()
}

/// `text` on one line, with the text of each role such as :term:`garbage collection`.
fn without_roles(text: &str) -> String {
    static ROLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?::[a-z]+)+:`[~!]?([^`<]+?)(?: <[^`>]+>)?`|``([^`]+)``|`([^`<]+) <[^`>]+>`__?")
    });
    ROLE.replace_all(&unwrap(text), "$1$2$3").into_owned()
}

/// `text` on one line.
pub(super) fn unwrap(text: &str) -> String {
    let mut joined = String::new();
    let lines = text.lines().map(text::one_line);
    for line in lines.filter(|line| !line.is_empty()) {
        join(&mut joined, &line);
    }
    joined
}

/// Appends `next` after a space, unless the seam is within Chinese.
pub(super) fn join(text: &mut String, next: &str) {
    let is_chinese = |c: char| is_han(c) || "，。、；：！？（）".contains(c);
    if !(text.is_empty() || text.ends_with(is_chinese) && next.starts_with(is_chinese)) {
        text.push(' ');
    }
    text.push_str(next);
}
