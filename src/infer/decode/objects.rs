//! Brings Documents, messages and other objects to one shape: that of their `model_dump()`.

use serde_json::{Map, Value};

use super::python;

const MAX_DEPTH: usize = 32;
const MAX_PRINTED_CHARS: usize = 1000;
const MESSAGE_CLASSES: [(&str, &str); 4] = [
    ("HumanMessage", "human"),
    ("AIMessage", "ai"),
    ("SystemMessage", "system"),
    ("ToolMessage", "tool"),
];

/// Gives every object within `value` its plain shape.
pub fn clean(mut value: Value) -> Value {
    clean_at(&mut value, 0);
    value
}

/// A printed object may hold another in its text, and so on without end.
fn clean_at(value: &mut Value, depth: usize) {
    if let Some(plain) = (depth < MAX_DEPTH).then(|| unwrapped(value)).flatten() {
        *value = plain;
    }
    let inner = |child| clean_at(child, depth + 1);
    match value {
        Value::Array(items) => items.iter_mut().for_each(inner),
        Value::Object(fields) => fields.values_mut().for_each(inner),
        _ => {}
    }
}

/// The fields of an object. Any other value has none.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Prints a value where only text can stand, as in the key of a map.
///
/// The text is cut short, since a key within a key doubles the backslashes at each level.
pub fn as_key(value: &Value) -> String {
    let printed = || value.to_string().chars().take(MAX_PRINTED_CHARS).collect();
    value.as_str().map_or_else(printed, String::from)
}

/// Whether `value` is a chat message, in LangChain's shape or OpenAI's.
pub fn is_message(value: &Value) -> bool {
    let has_type = (MESSAGE_CLASSES.iter()).any(|(_, kind)| value["type"] == *kind);
    value.get("content").is_some() && (has_type || value["role"].is_string())
}

fn unwrapped(value: &mut Value) -> Option<Value> {
    let fields = match value {
        Value::String(text) => {
            return python::object(text).map(|(class, fields)| typed(class, fields));
        }
        Value::Object(fields) => fields,
        _ => return None,
    };
    if let Some(escaped) = fields.get_mut("__lc_escaped__") {
        return Some(escaped.take());
    }
    let kind = fields.get("type")?.as_str()?.to_owned();
    if fields.len() == 2 && fields.get("data").is_some_and(is_message) {
        return fields.remove("data");
    }
    fields.get("lc")?;
    if kind == "undefined" {
        return Some(Value::Null);
    }
    let class = fields.get("id")?.as_array()?.last()?.as_str()?.to_owned();
    match (kind.as_str(), fields.get("kwargs").cloned()) {
        ("constructor", Some(Value::Object(kwargs))) if !kwargs.is_empty() => {
            Some(typed(Some(&class), kwargs))
        }
        ("constructor", _) => match fields.remove("args")? {
            Value::Array(mut args) if args.len() == 1 => args.pop(),
            args => Some(args),
        },
        ("secret", _) => Some(crate::text::secrets::HIDDEN.into()),
        _ => fields.remove("repr"),
    }
}

/// Adds the `type` that `model_dump()` gives to a message or a Document.
fn typed(class: Option<&str>, mut fields: Map<String, Value>) -> Value {
    let mut known = MESSAGE_CLASSES.iter();
    let kind = match known.find(|(name, _)| Some(*name) == class) {
        Some((_, kind)) => Some(*kind),
        None if class == Some("Document") => class,
        // `str` of a message does not say what kind it is.
        None if !fields.contains_key("additional_kwargs") => None,
        None if fields.contains_key("tool_call_id") => Some("tool"),
        None if fields.contains_key("tool_calls") => Some("ai"),
        None => Some("human"),
    };
    if let Some(kind) = kind {
        fields.entry("type").or_insert(kind.into());
    }
    Value::Object(fields)
}
