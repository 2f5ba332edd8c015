//! What became of each source that the round found, and the docs that it holds.

use std::collections::HashSet;

use super::{Room, View, two_lines};
use crate::render::Role;
use crate::run::{Fate, FieldRole, Find};
use crate::tui::screens::title;
use crate::tui::target::Item;
use crate::tui::widgets::{Piece, Sheet, piece};

pub(super) fn docs(sheet: &mut Sheet, view: View) -> Vec<Piece> {
    if view.lacks(sheet, FieldRole::Docs) {
        return title(view.run.labels.docs, []);
    }
    let round = view.round;
    let mut finds: Vec<_> = round.finds.iter().enumerate().collect();
    finds.retain(|(_, find)| !matches!(find.fate, Fate::Known { .. }));
    finds.sort_by_key(|(_, find)| !find.fate.is_new());
    for (at, find) in &finds {
        sheet.link(view.target(Item::Find(*at)), |sheet| {
            let [mark, title] = find_pieces(find);
            match view.room {
                Room::Tall if find.fate.is_new() => two_lines(sheet, mark, &title),
                _ => sheet.line([mark, title]),
            }
        });
    }
    let held = finds
        .iter()
        .filter(|(_, find)| !matches!(find.fate, Fate::Dropped { .. }));
    let listed = HashSet::<u32>::from_iter(held.filter_map(|(_, find)| find.fate.doc()));
    let is_research = view.run.labels.is_research;
    let mut rest = Vec::from_iter(
        round
            .docs
            .iter()
            .filter(|doc| view.room != Room::Column && !listed.contains(&doc.id)),
    );
    if is_research {
        rest.reverse();
    }
    for doc in rest {
        sheet.link(view.target(Item::Doc(doc.id)), |sheet| {
            sheet.line([piece(Role::Muted, format!("  [{}] {}", doc.id, doc.title))]);
        });
    }
    if sheet.rows.is_empty() {
        view.nothing(sheet, if is_research { "nothing new" } else { "none" });
    }
    let left = round
        .finds
        .iter()
        .filter(|find| find.fate == Fate::Left)
        .count();
    let left = if left > 0 {
        format!("{left} left")
    } else {
        String::new()
    };
    title(
        view.run.labels.docs,
        [
            piece(Role::Text, round.docs.len().to_string()),
            piece(
                if is_research { Role::Good } else { Role::Muted },
                round.doc_changes(),
            ),
            piece(Role::Warn, left),
        ],
    )
}

/// What became of a source, and its title.
pub fn find_pieces(find: &Find) -> [Piece; 2] {
    let (role, mark) = match &find.fate {
        Fate::Added { doc } => (Role::Good, format!("+ [{doc}]")),
        Fate::Extended { doc } => (Role::Good, format!("» [{doc}]")),
        Fate::Known { doc } => (Role::Muted, format!("  [{doc}]")),
        Fate::Duplicate { doc: Some(doc), .. } => (Role::Warn, format!("= copy of [{doc}]:")),
        Fate::Duplicate { .. } => (Role::Warn, "= copy:".to_owned()),
        Fate::Irrelevant => (Role::Warn, "× irrelevant:".to_owned()),
        Fate::Left => (Role::Warn, "… left:".to_owned()),
        Fate::Failed { .. } => (Role::Bad, "✗ failed:".to_owned()),
        Fate::Trimmed { doc } => (Role::Warn, format!("- [{doc}] dropped:")),
        Fate::Passed { doc } => (Role::Good, format!("✓ [{doc}]")),
        Fate::Unmet { doc, causes } => (Role::Bad, format!("✗ [{doc}] {causes}:")),
        Fate::Dropped { doc } => (Role::Bad, format!("- [{doc}]")),
        Fate::Evicted { doc } => (Role::Bad, format!("- [{doc}] evicted:")),
    };
    let title = piece(
        if find.fate.is_new() {
            Role::Text
        } else {
            Role::Muted
        },
        &find.title,
    );
    [piece(role, mark + " "), title]
}
