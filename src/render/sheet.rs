//! Text laid out at a width, some of it selectable. Every pane, page and printout is a sheet.

use std::any::Any;
use std::ops::Range;
use std::rc::Rc;

use super::{Piece, Role, Styled, piece, width_of};
use crate::text;

/// Rows that can be selected.
#[derive(Clone, Debug)]
pub struct Link {
    /// What the rows stand for. Whoever writes a link chooses the type, and reads it back.
    pub target: Rc<dyn Any>,
    pub rows: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Sheet {
    pub width: usize,
    pub rows: Vec<Vec<Piece>>,
    /// The links, in the order in which the cursor visits them.
    pub links: Vec<Link>,
    /// The row to show first, which the reader has come for.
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

    /// Adds an empty row, except at the top or after another.
    pub fn blank(&mut self) {
        if self.rows.last().is_some_and(|row| !row.is_empty()) {
            self.rows.push(Vec::new());
            self.plain.push('\n');
        }
    }

    /// Adds one row, cut short if it is too long.
    pub fn line(&mut self, pieces: impl Into<Vec<Piece>>) {
        self.spread(pieces, []);
    }

    /// Adds one row with text at both ends. `left` is cut short to leave room for `right`.
    pub fn spread(&mut self, left: impl Into<Vec<Piece>>, right: impl Into<Vec<Piece>>) {
        let (left, mut right) = (left.into(), right.into());
        if width_of(&right) > 0 {
            right.insert(0, " ".plain());
        }
        self.remember(left.iter().chain(&right));
        let right = cut(right, self.width);
        let room = self.width - width_of(&right);
        let mut row = cut(left, room);
        row.push(spaces(room - width_of(&row)));
        row.extend(right);
        self.rows.push(row);
    }

    /// Adds as many rows as `text` needs.
    pub fn paragraph(&mut self, text: Piece) {
        self.wrapped([text]);
    }

    /// Adds a paragraph of several pieces.
    pub fn wrapped(&mut self, body: impl Into<Vec<Piece>>) {
        self.hanging([], body);
    }

    /// Adds a paragraph that hangs from `marker`, as a list item does from its bullet.
    pub fn item(&mut self, marker: Piece, text: Piece) {
        self.hanging([marker], [text]);
    }

    /// Adds an item whose marker and body have several pieces.
    pub fn hanging(&mut self, marker: impl Into<Vec<Piece>>, body: impl Into<Vec<Piece>>) {
        let (marker, body) = (cut(marker.into(), self.width / 2), body.into());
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
            let mut row = marker.take().unwrap_or_else(|| vec![spaces(indent)]);
            let mut start = rest_start;
            for part in rest {
                if start >= range.end {
                    break;
                }
                let end = part.text.len().min(range.end - start);
                row.push(part.slice(range.start.saturating_sub(start)..end));
                start += part.text.len();
            }
            self.extend_inline_links(&row);
            self.rows.push(row);
        }
    }

    /// Makes the rows that `fill` adds selectable, as one.
    pub fn link(&mut self, target: impl Any, fill: impl FnOnce(&mut Self)) {
        let (start, link) = (self.rows.len(), Some(self.links.len()));
        fill(self);
        for row in &mut self.rows[start..] {
            row.push(spaces(self.width.saturating_sub(width_of(row))));
            row.iter_mut().for_each(|piece| piece.link = link);
        }
        let (target, rows) = (Rc::new(target), start..self.rows.len());
        self.links.push(Link { target, rows });
    }

    /// Makes nothing selectable.
    pub fn unlink(&mut self) {
        self.links.clear();
        for piece in self.rows.iter_mut().flatten() {
            piece.link = None;
        }
    }

    /// Adds a link for pieces that have yet to be wrapped, and returns its index.
    pub fn inline_link(&mut self, target: Rc<dyn Any>) -> usize {
        self.links.push(Link { target, rows: 0..0 });
        self.links.len() - 1
    }

    fn extend_inline_links(&mut self, row: &[Piece]) {
        let at = self.rows.len();
        for link in row.iter().filter_map(|piece| piece.link) {
            let rows = &mut self.links[link].rows;
            if rows.start == rows.end {
                rows.start = at;
            }
            rows.end = at + 1;
        }
    }

    /// Adds `columns` side by side.
    pub fn beside(&mut self, columns: Vec<Self>, separator: &str) {
        let top = self.rows.len();
        let heights = columns.iter().map(|column| column.rows.len());
        let height = heights.max().unwrap_or(0);
        self.rows.resize(top + height, Vec::new());
        for (at, mut column) in columns.into_iter().enumerate() {
            column.rows.resize(height, Vec::new());
            for (row, cell) in self.rows[top..].iter_mut().zip(column.rows) {
                let padding = spaces(column.width.saturating_sub(width_of(&cell)));
                row.extend((at > 0).then(|| piece(Role::Border, separator)));
                for mut piece in cell {
                    piece.link = piece.link.map(|link| link + self.links.len());
                    row.push(piece);
                }
                row.push(padding);
            }
            for mut link in column.links {
                link.rows = link.rows.start + top..link.rows.end + top;
                self.links.push(link);
            }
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
        let text_of = |row: &Vec<Piece>| squeeze(&String::from_iter(row.iter().map(Piece::text)));
        let rows: Vec<String> = self.rows.iter().map(text_of).collect();
        let needle = squeeze(needle);
        let begins_in = |&at: &usize| {
            let joined = rows[at].clone() + rows.get(at + 1).map_or("", String::as_str);
            matches!(joined.find(&needle), Some(start) if start < rows[at].len())
        };
        (0..rows.len()).filter(begins_in).collect()
    }

    fn remember<'a>(&mut self, pieces: impl Iterator<Item = &'a Piece>) {
        self.plain.extend(pieces.map(Piece::text).chain(["\n"]));
    }
}

fn spaces(cells: usize) -> Piece {
    " ".repeat(cells).plain()
}

/// Puts `pieces` on one row of at most `cells`.
fn cut(mut pieces: Vec<Piece>, mut cells: usize) -> Vec<Piece> {
    for piece in &mut pieces {
        let flat = piece.text.replace('\n', " ");
        piece.text = text::truncate(&flat, cells).into_owned();
        cells = cells.saturating_sub(text::width(&flat));
    }
    pieces
}
