//! The state and the settings as a foldable tree, with the last step's changes marked.

use std::collections::HashMap;

use serde_json::Value;

use crate::render::Role;
pub use crate::render::json::{children, summary};
use crate::replay::ReplayView;
use crate::text::format::plural;
use crate::tui::screens::title;
use crate::tui::target::Target;
use crate::tui::widgets::{Piece, Sheet, changes, piece};

/// A changed field with more in it than this stays folded until it is asked for.
const OPENED_UNASKED: usize = 8;

/// Whether a node is open, for those that the user has opened or closed.
pub type Folds = HashMap<Vec<String>, bool>;

pub fn node<'a>(tree: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(tree, |node, key| match node {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        other => other.get(key),
    })
}

pub fn is_open(view: &ReplayView, folds: &Folds, path: &[String]) -> bool {
    folds.get(path).copied().unwrap_or_else(|| {
        let holds_change = view
            .changes
            .iter()
            .any(|change| change.path.len() > path.len() && change.path.starts_with(path));
        let is_small =
            node(&view.tree, path).is_some_and(|node| children(node).len() <= OPENED_UNASKED);
        holds_change && (path[0] == ReplayView::SETTINGS || (path.len() == 1 && is_small))
    })
}

pub fn fill(sheet: &mut Sheet, view: &ReplayView, folds: &Folds) -> Vec<Piece> {
    rows(sheet, view, folds, &view.tree, &[]);
    let changes = if view.changes.is_empty() {
        "no change".to_owned()
    } else {
        plural(view.changes.len(), "change")
    };
    let unsaved = if view.unsaved.is_empty() {
        String::new()
    } else {
        plural(view.unsaved.len(), "edit")
    };
    title(
        "State",
        [piece(Role::Muted, changes), piece(Role::Warn, unsaved)],
    )
}

fn rows(sheet: &mut Sheet, view: &ReplayView, folds: &Folds, parent: &Value, above: &[String]) {
    let indent = "  ".repeat(above.len());
    for (key, value) in children(parent) {
        let path = [above, std::slice::from_ref(&key)].concat();
        let is_branch = !children(value).is_empty();
        let is_open = is_branch && is_open(view, folds, &path);
        let fold = match (is_branch, is_open) {
            (false, _) => "  ",
            (true, false) => "▸ ",
            (true, true) => "▾ ",
        };
        let mark = mark(view, &path);
        let name = piece(
            if mark.role == Role::Text {
                Role::Text
            } else {
                mark.role
            },
            key,
        );
        let line = [
            mark,
            piece(Role::Muted, format!("{indent}{fold}")),
            name,
            piece(Role::Muted, format!("  {}", summary(value))),
        ];
        sheet.link(Target::Node(path.clone()), |sheet| sheet.line(line));
        if is_open {
            rows(sheet, view, folds, value, &path);
        }
    }
    for change in view.changes.iter().filter(|change| change.to.is_none()) {
        if let (Some((key, _)), Some(old)) = (
            change.path.split_last().filter(|(_, own)| *own == above),
            &change.from,
        ) {
            sheet.line([
                changes::sign(change),
                piece(Role::Bad, format!("{indent}  {key}")),
                piece(Role::Muted, format!("  {}", summary(old))),
            ]);
        }
    }
}

fn mark(view: &ReplayView, path: &[String]) -> Piece {
    let own = view
        .changes
        .iter()
        .find(|change| change.to.is_some() && path.starts_with(&change.path));
    let holds_change = || {
        view.changes
            .iter()
            .any(|change| change.path.len() > path.len() && change.path.starts_with(path))
    };
    match own {
        Some(change) => changes::sign(change),
        None if holds_change() => piece(Role::Warn, "~ "),
        None => piece(Role::Text, "  "),
    }
}
