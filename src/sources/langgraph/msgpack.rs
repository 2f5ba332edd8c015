//! The values of a checkpoint as JSON. Class names are read, and nothing is ever imported.

use std::path::PathBuf;

use itertools::Itertools;
use rmpv::ValueRef;
use serde_json::{Value, json};

use crate::infer::decode::{as_key, decode};
use crate::text::secrets::HIDDEN;

/// Extensions are msgpack within msgpack, so the reader's limit does not cover them.
const MAX_DEPTH: usize = 100;

/// Why a stored value is not shown.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("encrypted")]
    Encrypted,
    #[error("pickled")]
    Pickled,
    #[error("unreadable")]
    Damaged,
    #[error("nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

/// `kind` is the row's `type`.
pub fn value(kind: &str, blob: &[u8]) -> Result<Value, Unreadable> {
    match kind {
        "null" => Ok(Value::Null),
        "msgpack" => unpack(&mut &*blob, 0),
        "json" => serde_json::from_slice(blob)
            .or_else(|_| decode(blob).values.pop().ok_or(Unreadable::Damaged)),
        "bytes" | "bytearray" => Ok(bytes(blob)),
        "pickle" => Err(Unreadable::Pickled),
        _ if kind.contains('+') => Err(Unreadable::Encrypted),
        _ => Err(Unreadable::Damaged),
    }
}

/// Takes the first value of `blob`, which lies `depth` levels deep.
pub fn take(blob: &mut &[u8], depth: usize) -> Option<Value> {
    unpack(blob, depth).ok()
}

fn unpack(blob: &mut &[u8], depth: usize) -> Result<Value, Unreadable> {
    match rmpv::decode::read_value_ref_with_max_depth(blob, 2 * MAX_DEPTH) {
        Ok(packed) => convert(&packed, depth),
        Err(rmpv::decode::Error::DepthLimitExceeded) => Err(Unreadable::TooDeep),
        Err(_) => Err(Unreadable::Damaged),
    }
}

fn convert<'a>(packed: &'a ValueRef, depth: usize) -> Result<Value, Unreadable> {
    let inner = |packed| convert(packed, depth + 1);
    Ok(match packed {
        _ if depth > MAX_DEPTH => return Err(Unreadable::TooDeep),
        ValueRef::Nil => Value::Null,
        ValueRef::Boolean(flag) => (*flag).into(),
        ValueRef::Integer(n) => n.as_i64().map_or(n.as_u64().into(), Value::from),
        ValueRef::F32(n) => float((*n).into()),
        ValueRef::F64(n) => float(*n),
        ValueRef::String(text) => match text.as_str() {
            Some(valid) => valid.into(),
            None => String::from_utf8_lossy(text.as_bytes()).into(),
        },
        ValueRef::Binary(blob) => bytes(blob),
        ValueRef::Array(items) => items.iter().map(inner).collect::<Result<_, _>>()?,
        ValueRef::Map(entries) => {
            let entry = |(key, value): &'a (_, _)| Ok((as_key(&inner(key)?), inner(value)?));
            entries.iter().map(entry).collect::<Result<_, _>>()?
        }
        ValueRef::Ext(code, payload) => extension(*code, unpack(&mut &**payload, depth + 1)?),
    })
}

/// Codes 0 to 5 hold `[module, class, arguments]`.
fn extension(code: i8, mut payload: Value) -> Value {
    match code {
        0..=5 => {
            let arguments = payload.get_mut(2).map(Value::take).unwrap_or_default();
            object(code, payload[1].as_str().unwrap_or_default(), arguments)
        }
        6 => {
            let element = payload[0].as_str().unwrap_or("?");
            format!("‹array of {element}, shape {}›", as_key(&payload[1])).into()
        }
        7 => payload,
        8 => "‹a transcript, which the database does not hold›".into(),
        _ => format!("‹a value of the unknown type {code}›").into(),
    }
}

fn object(code: i8, class: &str, arguments: Value) -> Value {
    let mut parts = arguments.as_array().into_iter().flatten().map(as_key);
    match (code, class) {
        (_, "SecretStr" | "SecretBytes") => HIDDEN.into(),
        (_, "Send") => json!({ "node": arguments[0], "arg": arguments[1] }),
        (_, "Overwrite") => json!({ "__overwrite__": arguments["value"] }),
        (1, "PosixPath" | "WindowsPath") => PathBuf::from_iter(parts).to_string_lossy().into(),
        (1, _) => format!("{class}({})", parts.join(", ")).into(),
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

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;
    use rmpv::Value as Packed;

    use super::*;

    pub fn packed(value: &Packed) -> Vec<u8> {
        let mut blob = Vec::new();
        rmpv::encode::write_value(&mut blob, value).unwrap();
        blob
    }

    fn any_packed() -> impl Strategy<Value = Packed> {
        let classes = prop::sample::select(vec!["Send", "Overwrite", "PosixPath", "date", "潮"]);
        let leaf = prop_oneof![
            Just(Packed::Nil),
            any::<i64>().prop_map(Packed::from),
            prop::num::f64::ANY.prop_map(Packed::from),
            classes.prop_map(Packed::from),
        ];
        leaf.prop_recursive(6, 32, 4, |inner| {
            let list = prop::collection::vec(inner.clone(), 0..4).prop_map(Packed::Array);
            let extension = |(code, payload)| Packed::Ext(code, packed(&payload));
            let object = (-1..10i8, list.clone()).prop_map(extension);
            let map = prop::collection::vec((inner.clone(), inner), 0..3).prop_map(Packed::Map);
            prop_oneof![list, object, map]
        })
    }

    #[test]
    fn a_small_blob_never_becomes_a_huge_value() {
        let read = |blob: &[u8]| value("msgpack", blob);
        let as_key = |key, _| Packed::Map(vec![(key, 1.into())]);
        let keys = (0..90).fold(Packed::from("x"), as_key);
        assert!(read(&packed(&keys)).unwrap().to_string().len() < 10_000);
        assert_eq!(read(&vec![0x91; 1_000_000]), Err(Unreadable::TooDeep));
        assert_eq!(read(b"\xdd\xff\xff\xff\xff"), Err(Unreadable::Damaged));
        assert_eq!(read(b"\xdb\xff\xff\xff\xff"), Err(Unreadable::Damaged));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn fuzz_a_whole_blob_is_read_and_a_cut_one_is_unreadable(
            whole in any_packed(),
            at in any::<prop::sample::Index>(),
            stray in any::<u8>(),
        ) {
            let mut blob = packed(&whole);
            let at = at.index(blob.len());
            prop_assert!(value("msgpack", &blob).is_ok());
            prop_assert_eq!(value("msgpack", &blob[..at]), Err(Unreadable::Damaged));
            blob[at] = stray;
            prop_assert!(matches!(value("msgpack", &blob), Ok(_) | Err(Unreadable::Damaged)));
        }
    }
}
