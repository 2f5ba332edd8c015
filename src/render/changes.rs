//! Differences as sheets: of prose, unified or side by side, and of JSON.

use itertools::Itertools;
use serde_json::Value;

use super::{Piece, Role, Sheet, Styled, piece};
use crate::compare::diff::{Change, Row, Stretch, text_rows};
use crate::text::format::plural;
use crate::text::{preview, truncate};

const VALUE_CELLS: usize = 100;

/// The target of each link in a diff: changed rows, which the cursor jumps between.
pub struct Hunk;

#[derive(Clone, Copy, Default)]
pub struct Look {
    pub side_by_side: bool,
    pub context: Context,
}

/// How much is shown beside what has changed.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Context {
    /// Nothing, where there is room for little else.
    None,
    #[default]
    Near,
    All,
}

impl Look {
    pub fn new(side_by_side: bool, context: Context) -> Self {
        Self {
            side_by_side,
            context,
        }
    }

    pub fn is_unfolded(self) -> bool {
        self.context == Context::All
    }
}

/// Writes the difference between two texts.
pub fn texts(sheet: &mut Sheet, old: &str, new: &str, look: Look) {
    rows(sheet, &text_rows(old, new), look);
}

pub fn rows(sheet: &mut Sheet, rows: &[Row], look: Look) {
    let write = |sheet: &mut Sheet, rows: &[Row]| rows.iter().for_each(|one| row(sheet, one, look));
    let is_same = |row: &Row| matches!(row, Row::Same(_));
    let chunks = rows.chunk_by(|a, b| is_same(a) == is_same(b)).collect_vec();
    for (at, chunk) in chunks.iter().enumerate() {
        // A line of context stays on each side that has a change.
        let head = usize::from(at > 0 && look.context != Context::None);
        let tail = usize::from(at + 1 < chunks.len() && look.context != Context::None);
        let hidden = chunk.len().saturating_sub(head + tail);
        if !is_same(&chunk[0]) {
            sheet.link(Hunk, |sheet| write(sheet, chunk));
        } else if look.is_unfolded() || hidden < 2 {
            write(sheet, chunk);
        } else {
            write(sheet, &chunk[..head]);
            sheet.paragraph(format!("  ⋯ {}", plural(hidden, "unchanged line")).muted());
            write(sheet, &chunk[chunk.len() - tail..]);
        }
    }
}

fn row(sheet: &mut Sheet, row: &Row, look: Look) {
    let write = |sheet: &mut Sheet, side: usize| match row {
        Row::Same(text) => sheet.item("  ".plain(), bulleted(text).muted()),
        Row::Changed { old, new } if side == 0 => {
            version(sheet, old, "- ".bad(), Role::Removed, new.is_empty())
        }
        Row::Changed { old, new } => version(sheet, new, "+ ".good(), Role::Added, old.is_empty()),
    };
    match row {
        _ if look.side_by_side => columns(sheet, write),
        Row::Same(_) => write(sheet, 0),
        Row::Changed { .. } => (0..2).for_each(|side| write(sheet, side)),
    }
}

/// Has `write` fill the left column (0) and the right one (1).
pub fn columns(sheet: &mut Sheet, write: impl Fn(&mut Sheet, usize)) {
    let halves = [0, 1].map(|side| {
        let mut half = Sheet::new(sheet.width.saturating_sub(3) / 2);
        write(&mut half, side);
        half
    });
    sheet.beside(halves.into(), " │ ");
}

/// Writes one version of a line. It `is_alone` where the line is all new or all gone.
fn version(sheet: &mut Sheet, line: &[Stretch], sign: Piece, marked: Role, is_alone: bool) {
    let unmarked = if is_alone { sign.role } else { Role::Text };
    let pieces = line.iter().enumerate().map(|(at, stretch)| {
        let role = if stretch.differs { marked } else { unmarked };
        match at {
            0 => piece(role, bulleted(&stretch.text)),
            _ => piece(role, &stretch.text),
        }
    });
    if !line.is_empty() {
        sheet.hanging([sign], pieces.collect_vec());
    }
}

/// Replaces the dash of a Markdown list, which would pass for the sign of a removed line.
pub fn bulleted(line: &str) -> String {
    match line.trim_start().strip_prefix("- ") {
        Some(item) if !item.starts_with(' ') => line.replacen('-', "•", 1),
        _ => line.to_owned(),
    }
}

pub fn sign(change: &Change) -> Piece {
    match (&change.from, &change.to) {
        (None, _) => "+ ".good(),
        (_, None) => "- ".bad(),
        _ => "~ ".warn(),
    }
}

/// Writes changes to JSON. Beyond `most` in one top-level field, the rest are counted.
pub fn structure(sheet: &mut Sheet, changes: &[Change], most: usize, look: Look) {
    let most = if look.is_unfolded() { usize::MAX } else { most };
    for field in changes.chunk_by(|a, b| a.path.first() == b.path.first()) {
        for shown in field.iter().take(most) {
            change(sheet, shown, look);
        }
        if field.len() > most {
            let name = field[0].path.first().map_or("", String::as_str);
            let rest = plural(field.len() - most, "more change");
            sheet.paragraph(format!("  ⋯ {rest} in {name}").muted());
        }
    }
}

fn change(sheet: &mut Sheet, change: &Change, look: Look) {
    let key = change.key().plain();
    if let (Some(Value::String(old)), Some(Value::String(new))) = (&change.from, &change.to)
        && old.len().max(new.len()) > VALUE_CELLS / 2
    {
        sheet.item(sign(change), key);
        return texts(sheet, old, new, look);
    }
    let shorten = |value| match look.context {
        Context::All => preview(value),
        _ => truncate(&preview(value), VALUE_CELLS).into_owned(),
    };
    let values = change.from.iter().chain(&change.to);
    let body = [
        key,
        format!("  {}", values.map(shorten).join(" → ")).muted(),
    ];
    sheet.link(Hunk, |sheet| sheet.hanging([sign(change)], body));
}
