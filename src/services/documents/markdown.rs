//! Markdown, without its markup.

use std::mem::take;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{BULLET, Block, plain};

pub(super) fn blocks(markdown: &str) -> Vec<Block> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut blocks = Vec::new();
    let mut text = String::new();
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::SoftBreak | Event::HardBreak => text.push('\n'),
            Event::Start(Tag::TableCell) if !text.is_empty() => text += " | ",
            Event::Start(Tag::Item) => text += BULLET,
            Event::Start(Tag::List(_)) => blocks.extend(take_block(&mut text, TagEnd::Paragraph)),
            Event::End(tag) => blocks.extend(take_block(&mut text, tag)),
            _ => {}
        }
    }
    blocks
}

/// Empties `text` into a block, if `tag` ends one and it is not blank.
fn take_block(text: &mut String, tag: TagEnd) -> Option<Block> {
    let block = match tag {
        TagEnd::MetadataBlock(_) => return title(&take(text)),
        TagEnd::CodeBlock => |line: String| Block::code(&line),
        TagEnd::Heading(_) => Block::Heading,
        TagEnd::Paragraph | TagEnd::Item | TagEnd::TableHead | TagEnd::TableRow => Block::Paragraph,
        _ => return None,
    };
    let line = plain::unwrap(&take(text));
    (!line.is_empty()).then(|| block(line))
}

fn title(front_matter: &str) -> Option<Block> {
    let mut lines = front_matter.lines();
    let title = lines.find_map(|line| line.strip_prefix("title:"))?;
    let title = title.trim().trim_matches(['"', '\'']);
    (!title.is_empty()).then(|| Block::Heading(title.to_owned()))
}
