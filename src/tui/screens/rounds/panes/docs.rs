//! What became of each source that the round found, and the docs that it holds.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Room, View, two_lines};
use crate::render::{Piece, Role, Sheet, Styled, piece};
use crate::run::{Fate, FieldRole, Find};
use crate::tui::pages::Item;
use crate::tui::widgets::{Title, title};

pub(super) fn write(sheet: &mut Sheet, view: View) -> Title {
    let (round, labels) = (view.round, view.run.labels);
    if view.lacks(sheet, FieldRole::Docs) {
        return title(labels.docs, []);
    }
    let mut listed = HashSet::new();
    let finds = round.finds.iter().enumerate();
    let finds = finds.filter(|(_, find)| !matches!(find.fate, Fate::Known { .. }));
    for (at, find) in finds.sorted_by_key(|(_, find)| !find.fate.is_new()) {
        let [mark, title] = pieces(find);
        let item = view.link(Item::Find(at));
        match view.room {
            Room::Tall if find.fate.is_new() => {
                sheet.link(item, |sheet| two_lines(sheet, mark, &title))
            }
            _ => view.row(sheet, item, mark, &[title], &[]),
        }
        listed.extend(
            find.fate
                .doc()
                .filter(|_| !matches!(find.fate, Fate::Dropped { .. })),
        );
    }
    let held = round.docs.iter().filter(|_| view.room != Room::Column);
    let mut rest = held.filter(|doc| !listed.contains(&doc.id)).collect_vec();
    if labels.is_research {
        rest.reverse();
    }
    for doc in rest {
        let (item, mark) = (view.link(Item::Doc(doc.id)), format!("  [{}] ", doc.id));
        view.row(sheet, item, mark.muted(), &[doc.title.muted()], &[]);
    }
    let (nothing, change) = match labels.is_research {
        true if round.finds.iter().any(|find| find.fate.is_new()) => ("", Role::Good),
        true => ("nothing new", Role::Warn),
        false => ("none", Role::Muted),
    };
    if sheet.rows.is_empty() {
        view.nothing(sheet, nothing);
    }
    let left = round
        .finds
        .iter()
        .filter(|find| find.fate == Fate::Left)
        .count();
    let remarks = [
        round.docs.len().to_string().plain(),
        piece(change, round.doc_changes()),
        format!("{left} left").warn().only_if(left > 0),
    ];
    title(labels.docs, remarks)
}

/// What became of a source, and its title.
pub fn pieces(Find { fate, title, .. }: &Find) -> [Piece; 2] {
    let mark = match fate {
        Fate::Added { doc } => format!("+ [{doc}] ").good(),
        Fate::Extended { doc } => format!("» [{doc}] ").good(),
        Fate::Known { doc } => format!("  [{doc}] ").muted(),
        Fate::Duplicate { doc: Some(doc), .. } => format!("= copy of [{doc}]: ").warn(),
        Fate::Duplicate { .. } => "= copy: ".warn(),
        Fate::Irrelevant => "× irrelevant: ".warn(),
        Fate::Left => "… left: ".warn(),
        Fate::Failed { .. } => "✗ failed: ".bad(),
        Fate::Trimmed { doc } => format!("- [{doc}] dropped: ").warn(),
        Fate::Passed { doc } => format!("✓ [{doc}] ").good(),
        Fate::Unmet { doc, causes } => format!("✗ [{doc}] {causes}: ").bad(),
        Fate::Dropped { doc } => format!("- [{doc}] ").bad(),
        Fate::Evicted { doc } => format!("- [{doc}] evicted: ").bad(),
    };
    [
        mark,
        if fate.is_new() {
            title.plain()
        } else {
            title.muted()
        },
    ]
}
