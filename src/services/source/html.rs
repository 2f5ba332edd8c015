//! The main text of a web page, without its menus and banners.

use dom_query::{Document, NodeRef};
use dom_smoothie::Readability;

use super::{Block, plain};

const FURNITURE: &str = "head, script, style, noscript, template, svg, nav, aside, footer, form, \
                         button, [hidden], [role=navigation]";
const BLOCKS: [&str; 14] = [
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
    /// The term of a definition list, waiting for its definition.
    term: String,
}

impl Walker {
    fn walk(document: &Document) -> Self {
        let mut walker = Self::default();
        walker.visit(&document.root(), 0);
        walker.end_paragraph();
        walker
    }

    fn visit(&mut self, node: &NodeRef, depth: usize) {
        if node.is_text() || depth > MAX_DEPTH {
            return self.text.push_str(&node.text());
        }
        let name = node.node_name().unwrap_or_default();
        let is_block = BLOCKS.contains(&&*name) && !Self::is_in_row(node);
        match &*name {
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.end_paragraph();
                self.term.clear();
                return self
                    .blocks
                    .push(Block::Heading(plain::unwrap(&node.text())));
            }
            "dt" => {
                self.end_paragraph();
                return self.term = plain::unwrap(&node.text());
            }
            "br" => self.text.push('\n'),
            "td" | "th" if !self.text.trim().is_empty() => self.text.push_str(" | "),
            _ if is_block => self.end_paragraph(),
            _ => {}
        }
        for child in node.children_it(false) {
            self.visit(&child, depth + 1);
        }
        if is_block {
            self.end_paragraph();
        }
    }

    /// Whether `node` is all that a table cell holds, and so belongs to the line of its row.
    fn is_in_row(node: &NodeRef) -> bool {
        let is_cell = |parent: &NodeRef| parent.has_name("td") || parent.has_name("th");
        node.has_name("p")
            && node
                .parent()
                .is_some_and(|cell| is_cell(&cell) && cell.element_children().len() == 1)
    }

    fn end_paragraph(&mut self) {
        let mut line = plain::unwrap(&std::mem::take(&mut self.text));
        if line.is_empty() {
            return;
        }
        if !self.term.is_empty() {
            line = format!("{}: {line}", std::mem::take(&mut self.term));
        }
        if line.ends_with(['.', '。']) {
            self.prose += line.len();
        }
        self.blocks.push(Block::Paragraph(line));
    }
}
