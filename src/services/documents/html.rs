//! The main text of a web page, without its menus and banners.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use dom_query::{Document, NodeRef};
use dom_smoothie::Readability;
use itertools::Itertools;
use regex::Regex;

use super::{BULLET, Block, plain};
use crate::text::pattern;

const FURNITURE: &str = "head, script, style, noscript, template, svg, nav, aside, footer, \
                         select, button, [hidden], [role=navigation]";
/// Headings of boxes, after which the section that they are in goes on.
const ASIDES: &str = "note tip warning caution important 注意 提示 警告 小心 重要";
const BLOCKS: &str = "dt p div li ul ol dl dd tr pre table section article blockquote figcaption";
/// Deeper markup would overflow the stack of the parsers.
const MAX_DEPTH: usize = 500;

/// Whether `text` begins as a page does.
pub(super) fn opens(text: &str) -> bool {
    let start = String::from_iter(text.trim_start().chars().take(14)).to_lowercase();
    start.starts_with("<!doctype html") || start.starts_with("<html")
}

/// The title, and the blocks of the main text.
pub(super) fn blocks(html: &str) -> Result<(Option<String>, Vec<Block>)> {
    let too_deep = || format!("its markup is nested more than {MAX_DEPTH} levels deep");
    ensure!(!piles_up_tags(html), too_deep());
    let page = Document::from(html);
    ensure!(depth(&page) <= MAX_DEPTH, too_deep());
    let title = Some(plain::unwrap(&page.select_single("title").text())).filter(|t| !t.is_empty());
    page.select(FURNITURE).remove();
    let mut blocks = Walker::walk(&page);

    // Readability drops the headings of many pages, so it only gets to say which paragraphs stay.
    let article = Readability::with_document(page, None, None).and_then(|mut page| page.parse());
    let article = article.map(|article| Walker::walk(&Document::from(article.content)));
    let article: HashSet<Block> = article.into_iter().flatten().collect();
    let is_main = |block: &Block| matches!(block, Block::Heading(_)) || article.contains(block);
    // It also looks for one article, and so may keep a single section of a long manual page.
    let main_prose = prose(blocks.iter().filter(|block| is_main(block)));
    if main_prose > 0 && main_prose * 2 >= prose(blocks.iter()) {
        blocks.retain(is_main);
    }
    Ok((title, blocks))
}

/// Bytes in paragraphs that end as sentences do.
fn prose<'a>(blocks: impl Iterator<Item = &'a Block>) -> usize {
    let length = |block: &Block| match block {
        Block::Paragraph(text) if text.ends_with(['.', '。']) => text.len(),
        _ => 0,
    };
    blocks.map(length).sum()
}

/// Guesses whether the markup is too deep to parse, which takes time by the square of the depth.
/// The limit is generous, as real pages leave tags open that the parser closes for them.
fn piles_up_tags(html: &str) -> bool {
    const MAX_OPEN: usize = 20 * MAX_DEPTH;
    const NEVER_NEST: &str = "a area base br col dd dt embed hr img input li link meta option p \
                              path source td th tr track wbr";
    const NAME_ENDS: [char; 5] = [' ', '\t', '\n', '/', '>'];
    static NOT_MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        pattern("(?s)<script.*?</script|<style.*?</style|<svg.*?</svg|<!--.*?-->")
    });
    let never_nest: HashSet<_> = NEVER_NEST.split(' ').collect();
    let (mut open, mut counts) = (Vec::new(), HashMap::<&str, usize>::new());
    let html = html.to_ascii_lowercase();
    let html = NOT_MARKUP.replace_all(&html, "");
    for tag in html.split('<').skip(1) {
        let rest = tag.strip_prefix('/').unwrap_or(tag);
        let name = &rest[..rest.find(NAME_ENDS).unwrap_or(rest.len())];
        if tag.starts_with('/') {
            let is_open = counts.get(name).is_some_and(|count| *count > 0);
            while is_open && let Some(last) = open.pop() {
                *counts.entry(last).or_default() -= 1;
                if last == name {
                    break;
                }
            }
        } else if name.starts_with(|c: char| c.is_ascii_alphabetic()) && !never_nest.contains(name)
        {
            open.push(name);
            *counts.entry(name).or_default() += 1;
        }
        if open.len() > MAX_OPEN {
            return true;
        }
    }
    false
}

fn depth(page: &Document) -> usize {
    let (mut level, mut depth) = (vec![page.root()], 0);
    while !level.is_empty() {
        level = level.iter().flat_map(NodeRef::element_children).collect();
        depth += 1;
    }
    depth
}

#[derive(Default)]
struct Walker {
    blocks: Vec<Block>,
    text: String,
    /// Whether `text` has any words outside links.
    has_plain_words: bool,
    /// What goes before the next paragraph: a bullet, or the term that it defines.
    prefix: String,
}

impl Walker {
    fn walk(document: &Document) -> Vec<Block> {
        let mut walker = Self::default();
        walker.visit(&document.root(), false);
        walker.end_paragraph();
        walker.blocks
    }

    fn visit(&mut self, node: &NodeRef, in_link: bool) {
        if node.is_text() {
            self.has_plain_words |= !in_link && node.text().contains(char::is_alphanumeric);
            return self.text.push_str(&node.text());
        }
        let name = node.node_name().unwrap_or_default();
        let is_in_short_cell = &*name == "p" && node.parent().is_some_and(is_short_cell);
        let is_block = BLOCKS.split(' ').contains(&&*name) && !is_in_short_cell;
        if is_block {
            self.end_paragraph();
        }
        match &*name {
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.end_paragraph();
                self.prefix.clear();
                let heading = title_of(node);
                if !ASIDES.split(' ').contains(&&*heading.to_lowercase()) {
                    self.blocks.push(Block::Heading(heading));
                }
                return;
            }
            "dt" => return self.prefix = title_of(node) + ": ",
            "pre" => return self.blocks.push(Block::code(&node.text())),
            "li" => self.prefix = BULLET.to_owned(),
            "br" => self.text.push('\n'),
            "td" | "th" if self.has_plain_words => self.text.push_str(" | "),
            "p" if is_in_short_cell && node.prev_element_sibling().is_some() => {
                self.text = self.text.trim_end().to_owned() + ": ";
            }
            _ => {}
        }
        for child in node.children_it(false) {
            self.visit(&child, in_link || node.has_attr("href"));
        }
        if is_block {
            self.end_paragraph();
        }
        if matches!(&*name, "li" | "dl") {
            self.prefix.clear();
        }
    }

    /// Ends a paragraph, and drops one of nothing but links, which is a menu or a list of contents.
    fn end_paragraph(&mut self) {
        let line = plain::unwrap(&take(&mut self.text));
        if take(&mut self.has_plain_words) {
            let paragraph = take(&mut self.prefix) + &line;
            self.blocks.push(Block::Paragraph(paragraph));
        }
    }
}

/// Whether `node` is a cell with so few paragraphs that its row stays on one line.
fn is_short_cell(node: NodeRef) -> bool {
    (node.has_name("td") || node.has_name("th")) && node.element_children().len() <= 2
}

/// The text of a heading or a term, without the sign of its permalink.
fn title_of(node: &NodeRef) -> String {
    plain::unwrap(&node.text().replace('¶', ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_drawings_and_comments_pile_up_no_tags() {
        for (opening, inside, closing) in [
            ("<script>", "if(a<b)c();", "</script>"),
            ("<svg>", "<circle/>", "</svg>"),
            ("<!--", "<div>", "-->"),
        ] {
            let page = [opening, &inside.repeat(20_000), closing].concat();
            assert!(!piles_up_tags(&page), "{opening}");
        }
        assert!(piles_up_tags(&"<div/>".repeat(20_000)));
    }
}
