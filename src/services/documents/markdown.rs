//! Markdown, without its markup.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{BULLET, Block, plain};

pub(super) fn blocks(markdown: &str) -> Vec<Block> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut blocks = Vec::new();
    let mut text = String::new();
    for event in Parser::new_ext(markdown, options) {
        let block = match event {
            Event::Text(part) | Event::Code(part) => {
                text += &part;
                continue;
            }
            Event::SoftBreak | Event::HardBreak => {
                text.push('\n');
                continue;
            }
            Event::Start(Tag::TableCell) if !text.is_empty() => {
                text += " | ";
                continue;
            }
            Event::End(TagEnd::MetadataBlock(_)) => {
                let title = text.lines().find_map(|line| line.strip_prefix("title:"));
                let title = title.map(|title| title.trim().trim_matches(['"', '\'']).to_owned());
                blocks.extend(title.filter(|title| !title.is_empty()).map(Block::Heading));
                text.clear();
                continue;
            }
            Event::Start(Tag::Item) => {
                text += BULLET;
                continue;
            }
            Event::End(TagEnd::CodeBlock) => |text: String| Block::code(&text),
            Event::End(TagEnd::Heading(_)) => Block::Heading,
            Event::Start(Tag::List(_))
            | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableHead | TagEnd::TableRow) => {
                Block::Paragraph
            }
            _ => continue,
        };
        let line = plain::unwrap(&std::mem::take(&mut text));
        if !line.is_empty() {
            blocks.push(block(line));
        }
    }
    blocks
}
