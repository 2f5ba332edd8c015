//! The main text of a file or page, cut into passages.

mod html;
mod markdown;
pub mod pdf;
mod plain;

use std::cell::Cell;
use std::panic::{UnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use crate::text::{self, count_words};

/// Opens the line of a list item.
pub const BULLET: &str = "• ";
/// Paragraphs are joined up to this length, and cut between sentences beyond it.
const PASSAGE_WORDS: usize = 130;
/// Text with no sentence ends, such as a data dump, is cut at this width.
const MAX_SENTENCE_CELLS: usize = 1200;
const MAX_CHALLENGE_CHARS: usize = 400;
/// What a page says when it tests for a browser in place of showing its text.
const CHALLENGES: &str = "checking your browser|enable scripts|just a moment|enable javascript\
                          |are you a robot|verify you are human|安全验证|人机验证";

#[derive(Debug)]
pub struct SourceText {
    pub title: String,
    pub passages: Vec<Passage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    /// The passage's place among those of its source.
    pub number: u32,
    pub heading: String,
    /// The text, with a line for each paragraph.
    pub text: String,
}

impl Passage {
    pub(super) fn new(number: u32, heading: String, text: String) -> Self {
        Self {
            number,
            heading,
            text,
        }
    }
}

/// What each format is reduced to.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Block {
    Heading(String),
    Paragraph(String),
}

impl Block {
    /// Code goes in backticks, so that it is never taken for prose.
    fn code(text: &str) -> Self {
        Self::Paragraph(format!("`{}`", plain::unwrap(text)))
    }
}

impl SourceText {
    /// Tells the format by the bytes first, since names and content types often mislead.
    pub fn read(bytes: &[u8], name: &str, content_type: Option<&str>) -> Result<Self> {
        let (title, blocks) = if bytes.starts_with(b"%PDF-") {
            (None, pdf::blocks(bytes)?)
        } else {
            let text = contained(|| text::decode(bytes, content_type))?;
            let text = text.context("it is not text")?;
            let name = name.to_lowercase();
            let declared = content_type.is_some_and(|kind| kind.contains("html"));
            let is_markdown = name.ends_with(".md") || name.ends_with(".markdown");
            if declared || name.ends_with("html") || name.ends_with(".htm") || html::opens(&text) {
                contained(|| html::blocks(&text))??
            } else if is_markdown {
                (None, markdown::blocks(&text))
            } else {
                (None, plain::blocks(&text))
            }
        };
        let first_heading = blocks.iter().find_map(|block| match block {
            Block::Heading(heading) => Some(heading.clone()),
            Block::Paragraph(_) => None,
        });
        let title = title.or(first_heading).unwrap_or_else(|| name.to_owned());
        let source = Self {
            title: text::one_line(&title),
            passages: passages(blocks),
        };
        if source.is_challenge() {
            bail!("it asks for a browser instead of showing its text");
        }
        Ok(source)
    }

    /// The length in characters.
    pub fn length(&self) -> usize {
        let texts = self.passages.iter().map(|passage| &passage.text);
        texts.map(|text| text.chars().count()).sum()
    }

    fn is_challenge(&self) -> bool {
        let texts = self.passages.iter().map(|passage| &passage.text);
        let mut texts = texts.chain([&self.title]).map(|text| text.to_lowercase());
        self.length() < MAX_CHALLENGE_CHARS
            && texts.any(|text| CHALLENGES.split('|').any(|phrase| text.contains(phrase)))
    }
}

fn passages(blocks: Vec<Block>) -> Vec<Passage> {
    let mut passages: Vec<Passage> = Vec::new();
    let mut heading = String::new();
    // The words that the last passage can still take.
    let mut room = 0;
    for block in blocks {
        let paragraph = match block {
            Block::Heading(new) => {
                (heading, room) = (new, 0);
                continue;
            }
            Block::Paragraph(paragraph) => paragraph,
        };
        for piece in pieces(&paragraph) {
            let words = size(&piece);
            // A list stays with what introduces it, within reason.
            let continues_list = |last: &Passage| {
                let is_item = piece.starts_with(BULLET) && last.heading == heading;
                is_item && size(&last.text) + words <= 2 * PASSAGE_WORDS
            };
            match passages.last_mut() {
                Some(last) if words <= room || continues_list(last) => {
                    last.text.extend(["\n", &piece])
                }
                _ => {
                    passages.push(Passage::new(passages.len() as u32, heading.clone(), piece));
                    room = PASSAGE_WORDS;
                }
            }
            room = room.saturating_sub(words);
        }
    }
    passages
}

/// The size in words, where a very long one counts as several.
fn size(text: &str) -> usize {
    count_words(text).max(text.len().div_ceil(10))
}

/// `paragraph`, cut between sentences where it is too long for one passage.
fn pieces(paragraph: &str) -> Vec<String> {
    if size(paragraph) <= PASSAGE_WORDS {
        return vec![paragraph.to_owned()];
    }
    let mut pieces: Vec<String> = Vec::new();
    for sentence in text::sentences(paragraph) {
        for row in text::wrap(sentence, MAX_SENTENCE_CELLS) {
            let part = &sentence[row];
            match pieces.last_mut() {
                Some(last) if size(last) + size(part) <= PASSAGE_WORDS => plain::join(last, part),
                _ => pieces.push(part.to_owned()),
            }
        }
    }
    pieces
}

thread_local! {
    static CONTAINING: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread will be caught, so that the panic hook should keep quiet.
pub fn is_containing_panics() -> bool {
    CONTAINING.get()
}

/// Runs a parser that is known to panic on some inputs.
fn contained<T>(parse: impl FnOnce() -> T + UnwindSafe) -> Result<T> {
    CONTAINING.set(true);
    let parsed = catch_unwind(parse);
    CONTAINING.set(false);
    parsed.map_err(|_| anyhow!("its encoding or structure is not supported"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, content: &str) -> SourceText {
        SourceText::read(content.as_bytes(), name, None).unwrap()
    }

    fn texts(source: &SourceText) -> Vec<&str> {
        Vec::from_iter(source.passages.iter().map(|passage| &*passage.text))
    }

    #[test]
    fn each_format_gives_its_title_and_main_text() {
        let markdown = "---\ndraft: true\n---\n# Tides\n\nThe barrage\n**makes** [240 MW](x).";
        let plain = "Tides\n\nThe barrage\nmakes 240 MW.\n";
        let html = "<title>Tides</title><nav>Home</nav><p>The barrage\n<b>makes</b> 240 MW.</p>";
        for (name, content) in [("a.md", markdown), ("a.txt", plain), ("a.html", html)] {
            let source = read(name, content);
            assert_eq!(source.title, "Tides", "{name}");
            assert_eq!(texts(&source), ["The barrage makes 240 MW."], "{name}");
        }
    }

    #[test]
    fn a_page_keeps_its_headings_and_loses_its_menus() {
        let prose =
            "Tides rise twice a day, and turbines, gates and cables must follow them. ".repeat(9);
        let menu = "<ul><li><a href=x>Home</a></ul>";
        let html = format!("<form>{menu}<div><div><h2>Gates</h2></div><p>{prose}</p></div></form>");
        let source = read("a.html", &html);
        assert_eq!(source.passages[0].heading, "Gates");
        assert_eq!(texts(&source), [prose.trim()]);
    }

    #[test]
    fn a_definition_keeps_its_term() {
        let html = "<dl><dt>naptime</dt><dd><p>Sets the delay.</p><p>More.</p></dd></dl>";
        let source = read("a.html", html);
        assert_eq!(texts(&source), ["naptime: Sets the delay.\nMore."]);
    }

    #[test]
    fn wrapped_chinese_is_joined_without_spaces() {
        let source = read("a.txt", "潮汐电站的装机\n容量为240兆瓦。");
        assert_eq!(texts(&source), ["潮汐电站的装机容量为240兆瓦。"]);
    }

    #[test]
    fn what_is_not_evidence_is_refused_with_a_reason() {
        let challenge = b"<title>Checking your browser</title>Enable scripts to continue";
        for (bytes, reason) in [
            (&challenge[..], "asks for a browser"),
            (&[0, 1, 2, 3, 0, 1, 2, 3], "not text"),
            ("<i>".repeat(600).as_bytes(), "nested more than 500"),
        ] {
            let error = SourceText::read(bytes, "a.html", None).unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
        }
    }

    #[test]
    fn no_passage_is_much_longer_than_the_limit() {
        for (piece, times) in [("Tides rise. ", 500), ("潮", 5000), ("x", 5000)] {
            let source = read("a.txt", &piece.repeat(times));
            let widest = texts(&source).into_iter().map(text::width).max();
            assert!(widest <= Some(3 * MAX_SENTENCE_CELLS) && source.passages.len() > 1);
        }
    }
}
