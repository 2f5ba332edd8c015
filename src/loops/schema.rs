//! JSON schemas for replies and for the arguments of tools.

use serde_json::{Value, json};

/// An object as strict servers want it: every property required, and no others.
pub fn object(properties: Value) -> Value {
    let fields = properties.as_object().into_iter().flatten();
    let required: Vec<_> = fields.map(|(name, _)| name).collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

pub fn list(items: Value, most: usize) -> Value {
    json!({ "type": "array", "items": items, "maxItems": most })
}

pub fn text() -> Value {
    json!({ "type": "string" })
}

pub fn mark() -> Value {
    json!({ "type": "integer", "minimum": 0, "maximum": 100 })
}
