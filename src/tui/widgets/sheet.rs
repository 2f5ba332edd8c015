//! Text laid out at a width, some of it selectable. Every pane and page is one of these.
//!
//! Text enters only as a [`Piece`], which makes it inert.

use std::ops::Range;

use crate::text;
use crate::tui::target::Target;
use crate::tui::theme::Role;

#[derive(Clone, Debug, Default)]
pub struct Piece {
    text: String,
    pub role: Role,
    /// An index into the links of its sheet.
    pub link: Option<usize>,
}

pub fn piece(role: Role, text: impl AsRef<str>) -> Piece {
    Piece {
        text: text::inert(text.as_ref()).into_owned(),
        role,
        link: None,
    }
}

impl Piece {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The same, for a part of its text.
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self {
            text: self.text[range].to_owned(),
            ..*self
        }
    }
}

pub fn width_of(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| text::width(&piece.text)).sum()
}

#[derive(Clone, Debug)]
pub struct Link {
    pub target: Target,
    pub rows: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Sheet {
    pub width: usize,
    pub rows: Vec<Vec<Piece>>,
    /// In the order in which the cursor visits them.
    pub links: Vec<Link>,
    /// The row that the reader has come for.
    pub anchor: Option<usize>,
    /// The text, neither cut nor wrapped, for the clipboard.
    pub plain: String,
}

impl Sheet {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            ..Self::default()
        }
    }

    pub fn blank(&mut self) {
        if self.rows.last().is_some_and(|row| !row.is_empty()) {
            self.rows.push(Vec::new());
            self.plain.push('\n');
        }
    }

    /// One row. `left` is cut short to leave room for `right`.
    pub fn line(&mut self, left: impl Into<Vec<Piece>>, right: impl Into<Vec<Piece>>) {
        let (left, mut right): (Vec<Piece>, Vec<Piece>) = (left.into(), right.into());
        if width_of(&right) > 0 {
            right.insert(0, piece(Role::Text, " "));
        }
        self.remember(left.iter().chain(&right));
        let right = cut(right, self.width);
        let room = self.width - width_of(&right);
        let mut row = cut(left, room);
        row.push(piece(Role::Text, " ".repeat(room - width_of(&row))));
        row.extend(right);
        self.rows.push(row);
    }

    /// As many rows as `body` needs, hanging from `marker`.
    pub fn wrapped(&mut self, marker: impl Into<Vec<Piece>>, body: impl Into<Vec<Piece>>) {
        let (marker, body): (Vec<Piece>, Vec<Piece>) =
            (cut(marker.into(), self.width / 2), body.into());
        self.remember(marker.iter().chain(&body));
        let indent = width_of(&marker);
        let whole: String = body.iter().map(Piece::text).collect();
        let mut marker = Some(marker);
        // The pieces before the current row are behind us, so that wrapping takes linear time.
        let (mut rest, mut rest_start) = (&body[..], 0);
        for range in text::wrap(&whole, self.width - indent) {
            while let [first, tail @ ..] = rest
                && rest_start + first.text.len() <= range.start
            {
                (rest, rest_start) = (tail, rest_start + first.text.len());
            }
            let mut row = marker
                .take()
                .unwrap_or_else(|| vec![piece(Role::Text, " ".repeat(indent))]);
            let mut start = rest_start;
            for part in rest {
                if start >= range.end {
                    break;
                }
                row.push(part.slice(
                    range.start.saturating_sub(start)..part.text.len().min(range.end - start),
                ));
                start += part.text.len();
            }
            self.note_links(&row);
            self.rows.push(row);
        }
    }

    pub fn paragraph(&mut self, role: Role, text: impl AsRef<str>) {
        self.wrapped([], [piece(role, text)]);
    }

    /// Makes the rows that `fill` adds selectable, as one.
    pub fn link(&mut self, target: Target, fill: impl FnOnce(&mut Self)) {
        let (start, link) = (self.rows.len(), Some(self.links.len()));
        fill(self);
        for row in &mut self.rows[start..] {
            row.push(piece(
                Role::Text,
                " ".repeat(self.width.saturating_sub(width_of(row))),
            ));
            row.iter_mut().for_each(|piece| piece.link = link);
        }
        self.links.push(Link {
            target,
            rows: start..self.rows.len(),
        });
    }

    /// Makes nothing selectable.
    pub fn unlink(&mut self) {
        self.links.clear();
        self.rows
            .iter_mut()
            .flatten()
            .for_each(|piece| piece.link = None);
    }

    /// A link for pieces that have yet to be [`Self::wrapped`].
    pub fn inline_link(&mut self, target: Target) -> usize {
        self.links.push(Link { target, rows: 0..0 });
        self.links.len() - 1
    }

    fn note_links(&mut self, row: &[Piece]) {
        let at = self.rows.len();
        for link in row.iter().filter_map(|piece| piece.link) {
            let rows = &mut self.links[link].rows;
            *rows = if rows.start == rows.end {
                at..at + 1
            } else {
                rows.start..at + 1
            };
        }
    }

    /// Adds `columns` side by side.
    pub fn beside(&mut self, columns: Vec<Self>, separator: &str) {
        let top = self.rows.len();
        let height = columns
            .iter()
            .map(|column| column.rows.len())
            .max()
            .unwrap_or(0);
        self.rows.resize(top + height, Vec::new());
        for (at, mut column) in columns.into_iter().enumerate() {
            column.rows.resize(height, Vec::new());
            for (row, own) in self.rows[top..].iter_mut().zip(column.rows) {
                let padding = piece(
                    Role::Text,
                    " ".repeat(column.width.saturating_sub(width_of(&own))),
                );
                row.extend((at > 0).then(|| piece(Role::Border, separator)));
                row.extend(own.into_iter().map(|piece| Piece {
                    link: piece.link.map(|link| link + self.links.len()),
                    ..piece
                }));
                row.push(padding);
            }
            let moved = |link: Link| Link {
                rows: link.rows.start + top..link.rows.end + top,
                ..link
            };
            self.links.extend(column.links.into_iter().map(moved));
            self.plain += &column.plain;
        }
    }

    /// The link under a cell.
    pub fn link_at(&self, row: usize, column: usize) -> Option<usize> {
        let mut end = 0;
        let under = |piece: &&Piece| {
            end += text::width(&piece.text);
            end > column
        };
        self.rows.get(row)?.iter().find(under)?.link
    }

    /// The rows in which a match for the lower-case `needle` begins, even if it ends in the next.
    pub fn rows_with(&self, needle: &str) -> Vec<usize> {
        let squeeze = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
        let rows: Vec<String> = self
            .rows
            .iter()
            .map(|row| squeeze(&row.iter().map(Piece::text).collect::<String>()))
            .collect();
        let needle = squeeze(needle);
        let begins_in = |at: &usize| {
            let joined = rows[*at].clone() + rows.get(at + 1).map_or("", String::as_str);
            joined
                .find(&needle)
                .is_some_and(|start| start < rows[*at].len())
        };
        (0..rows.len()).filter(begins_in).collect()
    }

    fn remember<'a>(&mut self, pieces: impl Iterator<Item = &'a Piece>) {
        self.plain.extend(pieces.map(Piece::text).chain(["\n"]));
    }
}

/// `pieces` on one row of at most `cells`.
fn cut(mut pieces: Vec<Piece>, mut cells: usize) -> Vec<Piece> {
    for piece in &mut pieces {
        let flat = piece.text.replace('\n', " ");
        piece.text = text::truncate(&flat, cells).into_owned();
        cells = cells.saturating_sub(text::width(&flat));
    }
    pieces
}
