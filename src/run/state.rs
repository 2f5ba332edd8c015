//! An external program's state at one moment.
//!
//! A step changes little of a state, so the states of one run can share their fields, and the
//! items of their lists.

use std::ops::Index;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use itertools::Either;
use serde_json::{Map, Value};

/// How many of a list's last items are enough to tell what kind of list it is.
const SAMPLE: usize = 3;

#[derive(Clone, Debug)]
pub enum State {
    Whole(Arc<Value>),
    Shared(Arc<IndexMap<String, Arc<SharedField>>>),
}

#[derive(Debug)]
pub enum SharedField {
    Plain(Value),
    List {
        items: Vec<Arc<Value>>,
        sample: Value,
        /// A copy of the items, made only if the list is wanted as one value.
        whole: OnceLock<Value>,
    },
}

impl SharedField {
    pub fn list(items: Vec<Arc<Value>>) -> Self {
        Self::List {
            sample: copy(&items[items.len().saturating_sub(SAMPLE)..]),
            items,
            whole: OnceLock::new(),
        }
    }

    pub fn items(&self) -> Option<&[Arc<Value>]> {
        match self {
            Self::Plain(_) => None,
            Self::List { items, .. } => Some(items),
        }
    }

    /// The field's value, or the last items of its list.
    pub fn sample(&self) -> &Value {
        let (Self::Plain(sample) | Self::List { sample, .. }) = self;
        sample
    }

    pub fn value(&self) -> &Value {
        match self {
            Self::Plain(value) => value,
            Self::List { items, whole, .. } => whole.get_or_init(|| copy(items)),
        }
    }
}

fn copy(items: &[Arc<Value>]) -> Value {
    items.iter().map(|item| Value::clone(item)).collect()
}

impl PartialEq for SharedField {
    fn eq(&self, other: &Self) -> bool {
        match self.items().zip(other.items()) {
            Some((a, b)) => a == b,
            None => self.value() == other.value(),
        }
    }
}

/// `Eq` lets an `Arc` of a field equal itself without being compared.
impl Eq for SharedField {}

impl State {
    pub fn get(&self, name: &str) -> Option<&Value> {
        match self {
            Self::Whole(value) => value.get(name),
            Self::Shared(fields) => Some(fields.get(name)?.value()),
        }
    }

    /// The items of the field `name`, if it is a list whose items are shared.
    pub fn shared_items(&self, name: &str) -> Option<&[Arc<Value>]> {
        match self {
            Self::Whole(_) => None,
            Self::Shared(fields) => fields.get(name)?.items(),
        }
    }

    /// The names of the fields. A state that is no object has none.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        match self {
            Self::Whole(value) => Either::Left(value.as_object().into_iter().flat_map(Map::keys)),
            Self::Shared(fields) => Either::Right(fields.keys()),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.names().map(|name| (name, &self[name]))
    }

    /// Whether the two have the same in the field `name`.
    pub fn agrees_with(&self, other: &Self, name: &str) -> bool {
        match (self, other) {
            (Self::Shared(a), Self::Shared(b)) if a.contains_key(name) && b.contains_key(name) => {
                a[name] == b[name]
            }
            _ => self[name] == other[name],
        }
    }

    /// A number that identifies this state and its clones, for as long as one of them is held.
    pub fn address(&self) -> usize {
        match self {
            Self::Whole(value) => Arc::as_ptr(value).addr(),
            Self::Shared(fields) => Arc::as_ptr(fields).addr(),
        }
    }

    /// The state as one value, for which a shared state is copied.
    pub fn value(&self) -> Arc<Value> {
        match self {
            Self::Whole(value) => value.clone(),
            Self::Shared(_) => Arc::new(self.without(|_| false)),
        }
    }

    pub fn without(&self, is_left_out: impl Fn(&str) -> bool) -> Value {
        let field = |name| (self.shared_items(name)).map_or_else(|| self[name].clone(), copy);
        match self {
            Self::Whole(value) if !value.is_object() => Value::clone(value),
            _ => (self.names().filter(|name| !is_left_out(name)))
                .map(|name| (name.clone(), field(name)))
                .collect(),
        }
    }
}

impl Default for State {
    fn default() -> Self {
        Value::Null.into()
    }
}

impl From<Value> for State {
    fn from(value: Value) -> Self {
        Self::Whole(Arc::new(value))
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Shared(a), Self::Shared(b)) => a == b,
            _ => self.value() == other.value(),
        }
    }
}

/// Null where there is no such field, as for a [`Value`].
impl Index<&str> for State {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        self.get(name).unwrap_or(&Value::Null)
    }
}
