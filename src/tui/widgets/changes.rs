//! Differences as sheets: of prose, unified or side by side, and of JSON.

use serde_json::Value;

use super::{Piece, Sheet, piece};
use crate::compare::diff::{Change, Row, Stretch, text_rows};
use crate::text::format::plural;
use crate::text::{preview, truncate};
use crate::tui::target::Target;
use crate::tui::theme::Role;

const SEPARATOR: &str = " │ ";
const VALUE_CELLS: usize = 100;

#[derive(Clone, Copy, Default)]
pub struct Look {
    pub side_by_side: bool,
    pub unfolded: bool,
    /// With no context around a change, where there is room for little else.
    pub bare: bool,
}

/// Each run of changed rows is a link, so that the cursor jumps from one to the next.
pub fn prose(sheet: &mut Sheet, rows: &[Row], look: Look) {
    let is_same = |row: &Row| matches!(row, Row::Same(_));
    let runs: Vec<&[Row]> = rows.chunk_by(|a, b| is_same(a) == is_same(b)).collect();
    for (at, run) in runs.iter().enumerate() {
        if !is_same(&run[0]) {
            sheet.link(Target::Unfold, |sheet| {
                run.iter().for_each(|changed| row(sheet, changed, look))
            });
            continue;
        }
        // A line of context stays on each side that has a change.
        let (head, tail) = (
            usize::from(at > 0 && !look.bare),
            usize::from(at + 1 < runs.len() && !look.bare),
        );
        let hidden = run.len().saturating_sub(head + tail);
        if look.unfolded || hidden < 2 {
            run.iter().for_each(|same| row(sheet, same, look));
        } else {
            run[..head].iter().for_each(|same| row(sheet, same, look));
            sheet.paragraph(
                Role::Muted,
                format!("  ⋯ {}", plural(hidden, "unchanged line")),
            );
            run[run.len() - tail..]
                .iter()
                .for_each(|same| row(sheet, same, look));
        }
    }
}

fn row(sheet: &mut Sheet, row: &Row, look: Look) {
    let write = |sheet: &mut Sheet, side: usize| match row {
        Row::Same(text) => sheet.wrapped(
            [piece(Role::Text, "  ")],
            [piece(Role::Muted, bulleted(text))],
        ),
        Row::Changed { old, new } if side == 0 => {
            version(sheet, old, "- ", Role::Bad, Role::Removed, new.is_empty())
        }
        Row::Changed { old, new } => {
            version(sheet, new, "+ ", Role::Good, Role::Added, old.is_empty())
        }
    };
    match row {
        _ if look.side_by_side => columns(sheet, write),
        Row::Same(_) => write(sheet, 0),
        Row::Changed { .. } => [0, 1].into_iter().for_each(|side| write(sheet, side)),
    }
}

/// Has `write` fill the left column (0) and the right one (1).
pub fn columns(sheet: &mut Sheet, write: impl Fn(&mut Sheet, usize)) {
    let halves = [0, 1].map(|side| {
        let mut half = Sheet::new(sheet.width.saturating_sub(3) / 2);
        write(&mut half, side);
        half
    });
    sheet.beside(halves.into(), SEPARATOR);
}

/// `is_alone` where the line has no other version, and so is all new or all gone.
fn version(
    sheet: &mut Sheet,
    stretches: &[Stretch],
    sign: &str,
    role: Role,
    marked: Role,
    is_alone: bool,
) {
    let unmarked = if is_alone { role } else { Role::Text };
    let pieces = stretches
        .iter()
        .enumerate()
        .map(|(at, Stretch { text, differs })| {
            piece(
                if *differs { marked } else { unmarked },
                if at == 0 {
                    bulleted(text)
                } else {
                    text.clone()
                },
            )
        });
    if !stretches.is_empty() {
        sheet.wrapped([piece(role, sign)], Vec::from_iter(pieces));
    }
}

/// The dash of a Markdown list would pass for the sign of a removed line.
fn bulleted(line: &str) -> String {
    let text = line.trim_start();
    let item = text
        .strip_prefix("- ")
        .filter(|item| !item.starts_with(' '));
    item.map_or(line.to_owned(), |item| {
        format!("{}• {item}", &line[..line.len() - text.len()])
    })
}

pub fn sign(change: &Change) -> Piece {
    match (&change.from, &change.to) {
        (None, _) => piece(Role::Good, "+ "),
        (_, None) => piece(Role::Bad, "- "),
        _ => piece(Role::Warn, "~ "),
    }
}

/// Beyond `most` changes to one top-level field, the rest are counted.
pub fn structure(sheet: &mut Sheet, changes: &[Change], most: usize, look: Look) {
    for field in changes.chunk_by(|a, b| a.path.first() == b.path.first()) {
        let shown = if look.unfolded {
            field.len()
        } else {
            field.len().min(most)
        };
        field[..shown]
            .iter()
            .for_each(|one| change(sheet, one, look));
        if shown < field.len() {
            let name = field[0].path.first().map_or("", String::as_str);
            sheet.paragraph(
                Role::Muted,
                format!(
                    "  ⋯ {} in {name}",
                    plural(field.len() - shown, "more change")
                ),
            );
        }
    }
}

fn change(sheet: &mut Sheet, change: &Change, look: Look) {
    let key = piece(Role::Text, change.key());
    if let (Some(Value::String(old)), Some(Value::String(new))) = (&change.from, &change.to)
        && old.len().max(new.len()) > VALUE_CELLS / 2
    {
        sheet.wrapped([sign(change)], [key]);
        return prose(sheet, &text_rows(old, new), look);
    }
    let cells = if look.unfolded {
        usize::MAX
    } else {
        VALUE_CELLS
    };
    let values = change
        .from
        .iter()
        .chain(&change.to)
        .map(|value| truncate(&preview(value), cells).into_owned());
    let values = piece(
        Role::Muted,
        format!("  {}", Vec::from_iter(values).join(" → ")),
    );
    sheet.link(Target::Unfold, |sheet| {
        sheet.wrapped([sign(change)], [key, values])
    });
}
