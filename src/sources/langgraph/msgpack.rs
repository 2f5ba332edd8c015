//! The values of a checkpoint as JSON. Class names are read, and nothing is ever imported.

use std::path::PathBuf;

use encoding_rs::UTF_8;
use itertools::Itertools;
use rmp::{Marker, decode as read};
use serde_json::{Value, json};

use crate::infer::decode::{as_key, decode};
use crate::text::secrets::HIDDEN;

/// Most levels of lists, maps and extensions within each other.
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
    use Marker::*;
    let inner = |blob: &mut &[u8]| unpack(blob, depth + 1);
    Ok(
        match Marker::from_u8(*blob.first().ok_or(Unreadable::Damaged)?) {
            _ if depth > MAX_DEPTH => return Err(Unreadable::TooDeep),
            Reserved => return Err(Unreadable::Damaged),
            Null => whole(read::read_nil(blob))?.into(),
            True | False => whole(read::read_bool(blob))?.into(),
            FixPos(_) | U8 | U16 | U32 | U64 => whole(read::read_int::<u64, _>(blob))?.into(),
            FixNeg(_) | I8 | I16 | I32 | I64 => whole(read::read_int::<i64, _>(blob))?.into(),
            F32 => float(whole(read::read_f32(blob))?.into()),
            F64 => float(whole(read::read_f64(blob))?),
            FixStr(_) | Str8 | Str16 | Str32 => {
                let text = payload(whole(read::read_str_len(blob))?, blob)?;
                UTF_8.decode_without_bom_handling(text).0.into()
            }
            Bin8 | Bin16 | Bin32 => bytes(payload(whole(read::read_bin_len(blob))?, blob)?),
            FixArray(_) | Array16 | Array32 => {
                let items = 0..whole(read::read_array_len(blob))?;
                items.map(|_| inner(blob)).collect::<Result<_, _>>()?
            }
            FixMap(_) | Map16 | Map32 => {
                let entries = 0..whole(read::read_map_len(blob))?;
                let entry = |_| Ok((as_key(&inner(blob)?), inner(blob)?));
                entries.map(entry).collect::<Result<_, _>>()?
            }
            FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32 => {
                let head = whole(read::read_ext_meta(blob))?;
                extension(head.typeid, inner(&mut payload(head.size, blob)?)?)
            }
        },
    )
}

/// A slice fails to be read only where it ends too soon.
fn whole<T, E>(read: Result<T, E>) -> Result<T, Unreadable> {
    read.map_err(|_| Unreadable::Damaged)
}

fn payload<'a>(length: u32, blob: &mut &'a [u8]) -> Result<&'a [u8], Unreadable> {
    (blob.split_off(..length as usize)).ok_or(Unreadable::Damaged)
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
