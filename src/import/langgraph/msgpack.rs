//! The values of a checkpoint as JSON. Class names are read, and nothing is ever imported.

use rmpv::ValueRef;
use serde_json::{Value, json};

use crate::import::decode::decode;
use crate::text::secrets::HIDDEN;

/// Extensions are msgpack within msgpack, so the reader's own limit does not cover them.
const MAX_DEPTH: usize = 100;

/// Why a stored value is not shown.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Sealed {
    #[error("encrypted")]
    Encrypted,
    #[error("pickled")]
    Pickled,
    #[error("unreadable")]
    Damaged,
}

/// `kind` is the row's `type`.
pub fn value(kind: &str, blob: &[u8]) -> Result<Value, Sealed> {
    match kind {
        "null" => Ok(Value::Null),
        "msgpack" => unpack(blob, 0).ok_or(Sealed::Damaged),
        "json" => decode(blob).values.pop().ok_or(Sealed::Damaged),
        "bytes" | "bytearray" => Ok(bytes(blob)),
        "pickle" => Err(Sealed::Pickled),
        _ if kind.contains('+') => Err(Sealed::Encrypted),
        _ => Err(Sealed::Damaged),
    }
}

fn unpack(mut blob: &[u8], depth: usize) -> Option<Value> {
    let packed = rmpv::decode::read_value_ref_with_max_depth(&mut blob, 2 * MAX_DEPTH).ok()?;
    convert(&packed, depth)
}

fn convert(packed: &ValueRef, depth: usize) -> Option<Value> {
    let inner = |packed| convert(packed, depth + 1);
    Some(match packed {
        _ if depth > MAX_DEPTH => return None,
        ValueRef::Nil => Value::Null,
        ValueRef::Boolean(flag) => (*flag).into(),
        ValueRef::Integer(n) => n.as_i64().map_or(n.as_u64().into(), Value::from),
        ValueRef::F32(n) => float((*n).into()),
        ValueRef::F64(n) => float(*n),
        ValueRef::String(text) => String::from_utf8_lossy(text.as_bytes()).into(),
        ValueRef::Binary(blob) => bytes(blob),
        ValueRef::Array(items) => items.iter().map(inner).collect::<Option<_>>()?,
        ValueRef::Map(entries) => {
            let entry = |(key, value): &(ValueRef, ValueRef)| {
                let key = convert(key, depth + 1)?;
                let key = key.as_str().map_or_else(|| key.to_string(), String::from);
                Some((key, convert(value, depth + 1)?))
            };
            Value::Object(entries.iter().map(entry).collect::<Option<_>>()?)
        }
        ValueRef::Ext(code, payload) => extension(*code, unpack(payload, depth + 1)?),
    })
}

/// Codes 0 to 5 hold `[module, class, arguments]`.
fn extension(code: i8, mut payload: Value) -> Value {
    match code {
        0..=5 => {
            let arguments = payload.get_mut(2).map(Value::take).unwrap_or_default();
            object(code, payload[1].as_str().unwrap_or_default(), arguments)
        }
        6 => format!(
            "‹array of {}, shape {}›",
            payload[0].as_str().unwrap_or("?"),
            payload[1]
        )
        .into(),
        7 => payload,
        8 => "‹a transcript, which the database does not hold›".into(),
        _ => format!("‹a value of the unknown type {code}›").into(),
    }
}

fn object(code: i8, class: &str, arguments: Value) -> Value {
    let parts = arguments.as_array().into_iter().flatten();
    let parts = parts.map(|part| part.as_str().map_or_else(|| part.to_string(), String::from));
    match (code, class) {
        (_, "SecretStr" | "SecretBytes") => HIDDEN.into(),
        (_, "Send") => json!({ "node": arguments[0], "arg": arguments[1] }),
        (_, "Overwrite") => json!({ "__overwrite__": arguments["value"] }),
        (1, "PosixPath" | "WindowsPath") => std::path::PathBuf::from_iter(parts)
            .to_string_lossy()
            .into(),
        (1, _) => format!("{class}({})", Vec::from_iter(parts).join(", ")).into(),
        _ => arguments,
    }
}

fn float(n: f64) -> Value {
    match n {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if n.is_nan() => "NaN".into(),
        _ => n.into(),
    }
}

fn bytes(blob: &[u8]) -> Value {
    format!("‹{}›", crate::text::format::plural(blob.len(), "byte")).into()
}
