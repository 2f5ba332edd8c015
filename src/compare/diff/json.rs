//! How two JSON values differ. Unlike a JSON Patch, a change keeps what it removed.

use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Keys and indexes. An index is into the new list, unless the item was removed.
    pub path: Vec<String>,
    /// Absent for what was added.
    pub from: Option<Value>,
    /// Absent for what was removed.
    pub to: Option<Value>,
}

impl Change {
    /// The path as one text, such as `gaps.0.query`.
    pub fn key(&self) -> String {
        self.path.join(".")
    }
}

pub fn json_changes(from: &Value, to: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    walk(&mut Vec::new(), Some(from), Some(to), &mut changes);
    changes
}

fn walk(
    path: &mut Vec<String>,
    from: Option<&Value>,
    to: Option<&Value>,
    changes: &mut Vec<Change>,
) {
    let mut descend = |key: String, from, to| {
        path.push(key);
        walk(path, from, to, changes);
        path.pop();
    };
    match (from, to) {
        _ if from == to => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let removed = old.keys().filter(|key| !new.contains_key(*key));
            for key in new.keys().chain(removed) {
                descend(key.clone(), old.get(key), new.get(key));
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            let texts = [old, new].map(|items| Vec::from_iter(items.iter().map(Value::to_string)));
            // Each type of item would compile all the algorithms once more.
            let [old_texts, new_texts] =
                (texts.each_ref()).map(|texts| Vec::from_iter(texts.iter().map(String::as_str)));
            let ops = capture_diff_slices(Algorithm::Myers, &old_texts, &new_texts);
            for op in ops.iter().filter(|op| op.tag() != DiffTag::Equal) {
                let (removed, added) = (&old[op.old_range()], &new[op.new_range()]);
                for offset in 0..removed.len().max(added.len()) {
                    let (from, to) = (removed.get(offset), added.get(offset));
                    let new_index = (op.new_range().start + offset).to_string();
                    if matches!((from, to), (Some(from), Some(to)) if are_versions(from, to)) {
                        descend(new_index, from, to);
                    } else {
                        descend((op.old_range().start + offset).to_string(), from, None);
                        descend(new_index, None, to);
                    }
                }
            }
        }
        _ => changes.push(Change {
            path: path.clone(),
            from: from.cloned(),
            to: to.cloned(),
        }),
    }
}

/// Whether one item of a list was changed into the other, rather than replaced by it.
fn are_versions(old: &Value, new: &Value) -> bool {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return true;
    };
    let has_changed = |key: &&String| old.get(*key) != new.get(*key);
    let changed = old.keys().filter(has_changed).count();
    changed <= 1 || changed * 2 < old.len()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn removals_are_kept_and_a_list_that_shifts_is_not_all_changed() {
        let from = json!({ "gone": 1, "list": ["a", "b", { "n": 1 }], "same": true });
        let to = json!({ "list": ["b", { "n": 2 }], "same": true, "new": null });
        let changes = json_changes(&from, &to)
            .into_iter()
            .map(|change| (change.key(), change.from, change.to));
        assert_eq!(
            Vec::from_iter(changes),
            [
                ("list.0".into(), Some(json!("a")), None),
                ("list.1.n".into(), Some(json!(1)), Some(json!(2))),
                ("new".into(), None, Some(json!(null))),
                ("gone".into(), Some(json!(1)), None),
            ]
        );
    }
}
