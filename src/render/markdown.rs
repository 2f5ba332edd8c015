//! Markdown as a sheet, in which each sentence can be selected.

use std::any::Any;
use std::rc::Rc;

use itertools::Itertools;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::{Piece, Role, Sheet, Styled, piece, width_of};
use crate::text::{self, citations};

/// Writes `markdown`, with each sentence a link to its `target`.
pub fn write_linked<T: Any>(sheet: &mut Sheet, markdown: &str, target: impl Fn(&str) -> T) {
    let mut writer = Writer {
        sheet,
        target: &|sentence| Rc::new(target(sentence)),
        pieces: Vec::new(),
        roles: Vec::new(),
        lists: Vec::new(),
        marker: None,
        table: Vec::new(),
        is_heading: false,
    };
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        writer.take(event);
    }
}

/// Writes `markdown` on a sheet that is to have no links.
pub fn write(sheet: &mut Sheet, markdown: &str) {
    write_linked(sheet, markdown, |_| ());
    sheet.unlink();
}

struct Writer<'a> {
    sheet: &'a mut Sheet,
    target: &'a dyn Fn(&str) -> Rc<dyn Any>,
    pieces: Vec<Piece>,
    roles: Vec<Role>,
    /// The next number of each open list, or nothing for bullets.
    lists: Vec<Option<u64>>,
    /// The bullet or number of the list item that has just begun.
    marker: Option<String>,
    /// The cells of the open table, by row.
    table: Vec<Vec<Vec<Piece>>>,
    is_heading: bool,
}

impl Writer<'_> {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(&tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.text(&text),
            Event::Code(code) => self.pieces.push(piece(Role::Code, code)),
            Event::SoftBreak => self.text(" "),
            Event::HardBreak => self.text("\n"),
            Event::Rule => {
                let rule = "─".repeat(self.sheet.width);
                self.sheet.paragraph(piece(Role::Border, rule));
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        let role = self.roles.last().copied().unwrap_or_default();
        self.pieces.push(piece(role, text));
    }

    fn start(&mut self, tag: &Tag) {
        match tag {
            Tag::Heading { level, .. } => {
                self.sheet.blank();
                self.roles.push(match level {
                    HeadingLevel::H2 => Role::Accent,
                    _ => Role::Heading,
                });
            }
            Tag::Strong | Tag::Emphasis => self.roles.push(Role::Heading),
            Tag::TableHead => {
                self.roles.push(Role::Heading);
                self.table.push(Vec::new());
            }
            Tag::CodeBlock(_) => self.roles.push(Role::Code),
            Tag::BlockQuote(_) => self.roles.push(Role::Muted),
            Tag::List(first) => {
                self.flush();
                self.lists.push(*first);
            }
            Tag::Item => {
                self.marker = Some(match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "• ".to_owned(),
                });
            }
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        use TagEnd::*;
        if let Heading(_) | Strong | Emphasis | TableHead | CodeBlock | BlockQuote(_) = tag {
            self.roles.pop();
        }
        self.is_heading = matches!(tag, Heading(_));
        match (tag, self.table.last_mut()) {
            (Heading(_) | Paragraph | Item | CodeBlock | HtmlBlock, _) => self.flush(),
            (TableCell, Some(row)) => row.push(std::mem::take(&mut self.pieces)),
            (Table, _) => self.flush_table(),
            (List(_), _) => _ = self.lists.pop(),
            _ => {}
        }
        if self.lists.is_empty() && matches!(tag, Paragraph | List(_) | CodeBlock | Table) {
            self.sheet.blank();
        }
    }

    fn flush(&mut self) {
        if self.pieces.is_empty() {
            return;
        }
        let indent = "  ".repeat(self.lists.len().saturating_sub(1));
        let continued = if self.lists.is_empty() { "" } else { "  " };
        let marker = indent + self.marker.take().as_deref().unwrap_or(continued);
        let pieces = with_stray_bold(std::mem::take(&mut self.pieces));
        let pieces = self.with_citations(&pieces);
        self.sheet.hanging([marker.muted()], pieces);
    }

    /// Aligns the columns, unless that would make the table too wide.
    fn flush_table(&mut self) {
        let rows = std::mem::take(&mut self.table);
        let widest = |column: usize| {
            let cells = rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| width_of(cell)).max()
        };
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        let fits = widths.iter().map(|width| width + 3).sum::<usize>() <= self.sheet.width + 3;
        for row in rows {
            let mut padding = None;
            for (cell, width) in row.into_iter().zip(&widths) {
                let separator = padding.map(|cells| (" ".repeat(cells) + " │ ").muted());
                self.pieces.extend(separator);
                padding = Some(if fits { width - width_of(&cell) } else { 0 });
                self.pieces.extend(cell);
            }
            self.flush();
        }
    }

    /// Cuts `pieces` where a citing sentence or a citation mark begins or ends.
    fn with_citations(&mut self, pieces: &[Piece]) -> Vec<Piece> {
        let whole: String = pieces.iter().map(Piece::text).collect();
        let mask = |piece: &Piece| match piece.role {
            Role::Code => " ".repeat(piece.text().len()),
            _ => piece.text().to_owned(),
        };
        let prose: String = pieces.iter().map(mask).collect();
        let marks = Vec::from_iter(citations::marks(&prose).into_iter().map(|mark| mark.range));
        // A list item with one mark is one claim, however many sentences lead up to the mark.
        let is_one_claim = !self.lists.is_empty() && marks.len() == 1;
        let sentences = match is_one_claim {
            true => vec![whole.as_str()],
            false => text::sentences(&whole),
        };
        let (mut claims, mut from) = (Vec::new(), 0);
        for sentence in sentences {
            let start = from + whole[from..].find(sentence).unwrap_or(0);
            from = start + sentence.len();
            if !self.is_heading {
                claims.push((start..from, self.sheet.inline_link((self.target)(sentence))));
            }
        }

        let ranges = marks.iter().chain(claims.iter().map(|(range, _)| range));
        let edges = ranges.flat_map(|range| [range.start, range.end]);
        let (mut cut, mut start) = (Vec::new(), 0);
        for whole_piece in pieces {
            let end = start + whole_piece.text().len();
            let inside = edges.clone().filter(|at| (start..end).contains(at));
            for (from, to) in inside.chain([start, end]).sorted().dedup().tuple_windows() {
                let mut part = whole_piece.slice(from - start..to - start);
                let claim = claims.iter().find(|(range, _)| range.contains(&from));
                part.link = claim.map(|(_, link)| *link);
                if marks.iter().any(|mark| mark.contains(&from)) {
                    part.role = Role::Accent;
                }
                cut.push(part);
            }
            start = end;
        }
        cut
    }
}

/// Mends `**结论：**成立`, which CommonMark leaves as it is since no space follows the colon.
fn with_stray_bold(pieces: Vec<Piece>) -> Vec<Piece> {
    let mut mended = Vec::new();
    for run in pieces.chunk_by(|a, b| a.role == b.role) {
        let (role, text): (Role, String) = (run[0].role, run.iter().map(Piece::text).collect());
        if role == Role::Text && text.matches("**").count().is_multiple_of(2) {
            let roles = [Role::Text, Role::Heading].into_iter().cycle();
            let parts = text.split("**").zip(roles);
            mended.extend(parts.map(|(part, role)| piece(role, part)));
        } else {
            mended.push(piece(role, text));
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sheet(markdown: &str) -> Sheet {
        let mut sheet = Sheet::new(40);
        write_linked(&mut sheet, markdown, str::to_owned);
        sheet
    }

    #[test]
    fn bold_before_chinese_loses_its_asterisks() {
        assert_eq!(sheet("**结论：**成立").plain.trim(), "结论：成立");
    }

    #[test]
    fn the_columns_of_a_table_line_up() {
        let table = sheet("|a|b|\n|-|-|\n|潮汐|8|");
        assert_eq!(table.plain.trim(), "a    │ b\n潮汐 │ 8");
    }

    #[test]
    fn each_sentence_is_a_link() {
        let claims = "It is old [1].|Nobody knows.|It cost 5.5 million. [2]";
        let links = sheet("It is *old* [1]. Nobody knows. It cost 5.5 million. [2]").links;
        let targets = links
            .iter()
            .map(|link| link.target.downcast_ref::<String>());
        assert_eq!(targets.flatten().join("|"), claims);
    }
}
