//! The state and the settings as a foldable tree, with the last step's changes marked.

use std::collections::HashMap;

use serde_json::Value;

use crate::render::json::{children, summary};
use crate::render::{Piece, Sheet, Styled, changes, piece};
use crate::replay::ReplayView;
use crate::text::format::plural;
use crate::tui::widgets::{Title, title};

/// Most children with which a changed field opens without being asked for.
const OPENED_UNASKED: usize = 8;

/// The link of a row: the keys and indexes that lead to its value.
#[derive(Clone, PartialEq)]
pub struct Node(pub Vec<String>);

/// Whether a node is open, for those that the user has opened or closed.
pub type Folds = HashMap<Vec<String>, bool>;

pub fn at<'a>(tree: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(tree, |node, key| match node {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        other => other.get(key),
    })
}

pub fn is_open(view: &ReplayView, folds: &Folds, path: &[String]) -> bool {
    folds.get(path).copied().unwrap_or_else(|| {
        let is_small = |node| path.len() == 1 && children(node).len() <= OPENED_UNASKED;
        holds_change(view, path)
            && (path[0] == ReplayView::SETTINGS || at(&view.tree, path).is_some_and(is_small))
    })
}

fn holds_change(view: &ReplayView, path: &[String]) -> bool {
    let mut changed = view.changes.iter().map(|change| &change.path);
    changed.any(|changed| changed.len() > path.len() && changed.starts_with(path))
}

pub fn write(sheet: &mut Sheet, view: &ReplayView, folds: &Folds) -> Title {
    rows(sheet, view, folds, &view.tree, &[]);
    let changes = match view.changes.len() {
        0 => "no change".muted(),
        count => plural(count, "change").muted(),
    };
    let edits = plural(view.unsaved.len(), "edit").warn();
    title("State", [changes, edits.only_if(!view.unsaved.is_empty())])
}

fn rows(sheet: &mut Sheet, view: &ReplayView, folds: &Folds, parent: &Value, above: &[String]) {
    let indent = "  ".repeat(above.len());
    let glimpse = |value| format!("  {}", summary(value)).muted();
    for (key, value) in children(parent) {
        let path = [above, std::slice::from_ref(&key)].concat();
        let is_open = (!children(value).is_empty()).then(|| is_open(view, folds, &path));
        let fold = is_open.map_or("  ", |is_open| if is_open { "▾ " } else { "▸ " });
        let mark = mark(view, &path);
        let name = piece(mark.role, key);
        let row = [
            mark,
            format!("{indent}{fold}").muted(),
            name,
            glimpse(value),
        ];
        sheet.link(Node(path.clone()), |sheet| sheet.line(row));
        if is_open == Some(true) {
            rows(sheet, view, folds, value, &path);
        }
    }
    for change in &view.changes {
        if let (Some((key, parent)), Some(old), None) =
            (change.path.split_last(), &change.from, &change.to)
            && parent == above
        {
            sheet.line([
                changes::sign(change),
                format!("{indent}  {key}").bad(),
                glimpse(old),
            ]);
        }
    }
}

fn mark(view: &ReplayView, path: &[String]) -> Piece {
    let mut changes = view.changes.iter();
    match changes.find(|change| change.to.is_some() && path.starts_with(&change.path)) {
        Some(change) => changes::sign(change),
        None if holds_change(view, path) => "~ ".warn(),
        None => "  ".plain(),
    }
}
