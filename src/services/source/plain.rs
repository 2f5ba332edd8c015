//! Plain text, whose lines may have been wrapped.

use super::Block;
use crate::text::{self, is_han};

const MAX_TITLE_CELLS: usize = 100;
/// Marks an entry of a printed table of contents.
const DOT_LEADER: &str = ". . . . .";

/// Blank lines part paragraphs. A short first one that is no sentence is the title.
pub(super) fn blocks(text: &str) -> Vec<Block> {
    let lines: Vec<&str> = text.lines().collect();
    let paragraphs = lines
        .split(|line| line.trim().is_empty())
        .filter(|lines| !lines.is_empty() && !lines.iter().any(|line| line.contains(DOT_LEADER)));
    let mut blocks: Vec<_> = paragraphs
        .map(|lines| Block::Paragraph(unwrap(&lines.join("\n"))))
        .collect();
    if let [Block::Paragraph(first), _, ..] = &blocks[..]
        && text::width(first) <= MAX_TITLE_CELLS
        && !first.ends_with(['.', '。'])
    {
        blocks[0] = Block::Heading(first.clone());
    }
    blocks
}

/// `text` on one line.
pub(super) fn unwrap(text: &str) -> String {
    let mut joined = String::new();
    for line in text
        .lines()
        .map(text::one_line)
        .filter(|line| !line.is_empty())
    {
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
