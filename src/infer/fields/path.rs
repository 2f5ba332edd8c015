//! The way to a field, such as `metrics.average_score`, `reviews.-1.score` or `plan.query`.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

use crate::infer::decode::json_within;
use crate::infer::trace::Frame;
use crate::run::{SharedField, State};

/// Fields that lie deeper than this are details, and play no role in a round.
const MAX_DEPTH: usize = 4;
/// An object with more keys than this is a table of data.
const MAX_KEYS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(Vec<String>);

impl FieldPath {
    /// `a[0].b` is the same as `a.0.b`, and `a[*].b` as `a.b`.
    pub fn parse(text: &str) -> Self {
        let keys = (text.split(['.', '[', ']']))
            .map(|key| key.trim_matches(['"', '\'']))
            .filter(|key| !matches!(*key, "" | "$"));
        Self(keys.map(String::from).collect())
    }

    pub fn below(&self, key: &str) -> Self {
        Self([&[key.to_owned()], &self.0[..]].concat())
    }

    pub fn join(&self, key: &str) -> Self {
        Self([&self.0[..], &[key.to_owned()]].concat())
    }

    pub fn keys(&self) -> &[String] {
        &self.0
    }

    pub fn first_key(&self) -> Option<&str> {
        self.0.first().map(String::as_str)
    }

    pub fn name(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// The path, then the path without its first key, and so on, since states lose their wrappers.
    pub fn tails(&self) -> impl Iterator<Item = Self> {
        (0..self.0.len()).map(|skipped| Self(self.0[skipped..].to_vec()))
    }

    /// A key that meets a list is looked up in each item. Null counts as absent.
    pub fn get<'a>(&self, state: &'a State) -> Option<Cow<'a, Value>> {
        match (state, self.first_key()) {
            (State::Whole(value), _) => get(&self.0, value),
            (_, None | Some("*")) => Some(Cow::Owned(get(&self.0, &state.value())?.into_owned())),
            _ => get_in_object(&self.0, |name| state.get(name), state.names()),
        }
    }

    /// Looks in the state, and then in the model's replies.
    pub fn get_in_frame<'a>(&self, frame: &'a Frame) -> Option<Cow<'a, Value>> {
        self.get(&frame.state).or_else(|| self.get(&frame.replies))
    }

    /// Removes the field, unless the path leads through a list.
    pub fn remove(&self, state: &mut Value) {
        let parent = (self.parent().0.iter()).try_fold(state, |value, key| value.get_mut(key));
        if let Some(Value::Object(fields)) = parent {
            fields.shift_remove(self.name());
        }
    }
}

fn get<'a>(keys: &[String], value: &'a Value) -> Option<Cow<'a, Value>> {
    let Some((key, rest)) = keys.split_first() else {
        return (!value.is_null()).then_some(Cow::Borrowed(value));
    };
    let each = |keys, items: &mut dyn Iterator<Item = &Value>| {
        let found = items.filter_map(|item| get(keys, item));
        let found: Vec<Value> = found.map(Cow::into_owned).collect();
        (!found.is_empty()).then_some(Cow::Owned(Value::Array(found)))
    };
    match (value, key.parse::<isize>()) {
        (Value::Object(fields), _) if key == "*" => each(rest, &mut fields.values()),
        (Value::Object(fields), _) => get_in_object(keys, |name| fields.get(name), fields.keys()),
        (Value::Array(items), Ok(index)) => {
            let start = if index < 0 { items.len() } else { 0 };
            get(rest, items.get(start.checked_add_signed(index)?)?)
        }
        (Value::Array(items), _) => each(if key == "*" { rest } else { keys }, &mut items.iter()),
        // A model's reply that was saved as it came, perhaps in a fence.
        (Value::String(text), _) => Some(Cow::Owned(get(keys, &json_within(text)?)?.into_owned())),
        _ => None,
    }
}

fn get_in_object<'a>(
    keys: &[String],
    named: impl Fn(&str) -> Option<&'a Value>,
    mut names: impl Iterator<Item = &'a String>,
) -> Option<Cow<'a, Value>> {
    // A key may itself have dots in it.
    let dotted = || (2..=keys.len()).find_map(|n| Some((named(&keys[..n].join("."))?, n)));
    let exact = named(keys.first()?).zip(Some(1)).or_else(dotted);
    let key = keys.first()?;
    let mut any_case = || names.find(|name| name.eq_ignore_ascii_case(key));
    let (field, used) = exact.or_else(|| Some((named(any_case()?)?, 1)))?;
    get(&keys[used..], field)
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// Every field of `state`, outer ones first. It goes into the last item of a list that `enters`.
pub fn field_paths(state: &State, enters: impl Fn(&str) -> bool) -> Vec<(FieldPath, &Value)> {
    paths(state, SharedField::value, enters)
}

/// Like [`field_paths`], with only a sample of each shared list, which saves copying it.
pub fn sampled_paths(state: &State, enters: impl Fn(&str) -> bool) -> Vec<(FieldPath, &Value)> {
    paths(state, SharedField::sample, enters)
}

fn paths(
    state: &State,
    read: fn(&SharedField) -> &Value,
    enters: impl Fn(&str) -> bool,
) -> Vec<(FieldPath, &Value)> {
    let root = FieldPath::default();
    let mut found = match state {
        State::Whole(value) => vec![(root, &**value)],
        State::Shared(fields) if fields.len() > MAX_KEYS => Vec::new(),
        State::Shared(fields) => (fields.iter())
            .map(|(key, field)| (root.join(key), read(field)))
            .collect(),
    };
    let mut next = 0;
    while let Some((mut path, mut value)) = found.get(next).cloned() {
        next += 1;
        if let Some(last) = value.as_array().and_then(|items| items.last())
            && enters(path.name())
        {
            (path, value) = (path.join("-1"), last);
        }
        if let Value::Object(fields) = value
            && fields.len() <= MAX_KEYS
            && path.0.len() < MAX_DEPTH
        {
            found.extend(fields.iter().map(|(key, field)| (path.join(key), field)));
        }
    }
    found.retain(|(path, _)| !path.0.is_empty());
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_reach_into_objects_lists_and_saved_replies() {
        let whole = State::from(json!({ "runs": [{ "n": 1 }, { "n": 2 }],
            "a.b": { "C": 3 },
            "reply": "```json\n{\"score\": 7}\n```",
        }));
        let fields = whole
            .fields()
            .map(|(name, value)| (name.clone(), SharedField::Plain(value.clone()).into()));
        let shared = State::Shared(std::sync::Arc::new(fields.collect()));
        for (path, expected) in [
            ("runs.n", Some(json!([1, 2]))),
            ("runs[*].n", Some(json!([1, 2]))),
            ("runs[0].n", Some(json!(1))),
            ("runs.-1.n", Some(json!(2))),
            ("runs.-3.n", None),
            ("a.b.c", Some(json!(3))),
            ("RUNS.0.n", Some(json!(1))),
            ("*.C", Some(json!([3]))),
            ("reply.score", Some(json!(7))),
        ] {
            for state in [&whole, &shared] {
                let found = FieldPath::parse(path).get(state);
                assert_eq!(found.as_deref(), expected.as_ref(), "{path}");
            }
        }
    }
}
