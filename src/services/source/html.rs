//! The main text of a web page, without its menus and banners.

use dom_query::{Document, NodeRef};
use dom_smoothie::Readability;

use super::{BULLET, Block, plain};

const FURNITURE: &str = "head, script, style, noscript, template, svg, nav, aside, footer, form, \
                         button, [hidden], [role=navigation]";
/// Headings of boxes, after which the section that they are in goes on.
const ASIDES: [&str; 10] = [
    "note",
    "tip",
    "warning",
    "caution",
    "important",
    "注意",
    "提示",
    "警告",
    "小心",
    "重要",
];
const BLOCKS: [&str; 15] = [
    "dt",
    "p",
    "div",
    "li",
    "ul",
    "ol",
    "dl",
    "dd",
    "tr",
    "pre",
    "table",
    "section",
    "article",
    "blockquote",
    "figcaption",
];
/// Deeper markup is taken as flat text, to spare the stack.
const MAX_DEPTH: usize = 200;

pub(super) fn opens(text: &str) -> bool {
    let start: String = text
        .trim_start()
        .chars()
        .take(14)
        .collect::<String>()
        .to_lowercase();
    start.starts_with("<!doctype html") || start.starts_with("<html")
}

/// The title, and the blocks of the main text.
pub(super) fn blocks(html: &str) -> (Option<String>, Vec<Block>) {
    let page = Document::from(html);
    let title = Some(plain::unwrap(&page.select_single("title").text())).filter(|t| !t.is_empty());
    page.select(FURNITURE).remove();
    let whole = Walker::walk(&page);

    let article = Readability::with_document(page, None, None).and_then(|mut page| page.parse());
    let article = article.map(|article| Walker::walk(&Document::from(article.content)));
    // Readability looks for one article, and so keeps a single section of a long manual page.
    match article {
        Ok(article) if article.prose * 2 >= whole.prose && !article.blocks.is_empty() => {
            (title, article.blocks)
        }
        _ => (title, whole.blocks),
    }
}

#[derive(Default)]
struct Walker {
    blocks: Vec<Block>,
    /// Bytes in blocks that end as sentences do.
    prose: usize,
    text: String,
    /// Whether `text` has any words outside links.
    has_own_words: bool,
    /// What goes before the next paragraph: a bullet, or the term that it defines.
    prefix: String,
}

impl Walker {
    fn walk(document: &Document) -> Self {
        let mut walker = Self::default();
        walker.visit(&document.root(), 0, false);
        walker.end_paragraph();
        walker
    }

    fn visit(&mut self, node: &NodeRef, depth: usize, in_link: bool) {
        if node.is_text() || depth > MAX_DEPTH {
            self.has_own_words |= !in_link && node.text().contains(char::is_alphanumeric);
            return self.text.push_str(&node.text());
        }
        let name = node.node_name().unwrap_or_default();
        let in_cell = node
            .parent()
            .is_some_and(|cell| cell.has_name("td") || cell.has_name("th"));
        let is_short_cell = in_cell
            && &*name == "p"
            && node
                .parent()
                .is_some_and(|cell| cell.element_children().len() <= 2);
        let is_block = BLOCKS.contains(&&*name) && !is_short_cell;
        if is_block {
            self.end_paragraph();
        }
        match &*name {
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.end_paragraph();
                self.prefix.clear();
                let heading = plain::unwrap(&node.text());
                let is_aside = ASIDES.contains(&heading.to_lowercase().as_str());
                return self
                    .blocks
                    .extend((!is_aside).then_some(Block::Heading(heading)));
            }
            "dt" => return self.prefix = plain::unwrap(&node.text()) + ": ",
            "pre" => return self.blocks.push(Block::code(&node.text())),
            "li" => self.prefix = BULLET.to_owned(),
            "br" => self.text.push('\n'),
            "td" | "th" if self.has_own_words => self.text.push_str(" | "),
            "p" if is_short_cell && node.prev_element_sibling().is_some() => {
                self.text = self.text.trim_end().to_owned() + ": ";
            }
            _ => {}
        }
        for child in node.children_it(false) {
            self.visit(&child, depth + 1, in_link || node.has_attr("href"));
        }
        if is_block {
            self.end_paragraph();
        }
        if matches!(&*name, "li" | "dl") {
            self.prefix.clear();
        }
    }

    /// Text that is nothing but links is a menu or a table of contents.
    fn end_paragraph(&mut self) {
        let line = plain::unwrap(&std::mem::take(&mut self.text));
        if std::mem::take(&mut self.has_own_words) {
            if line.ends_with(['.', '。']) {
                self.prose += line.len();
            }
            self.blocks
                .push(Block::Paragraph(std::mem::take(&mut self.prefix) + &line));
        }
    }
}
