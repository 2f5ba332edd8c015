//! How OTLP's JSON spells ids, long numbers and constants.

use std::fmt::{Display, Write};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};
use serde_json::Value;

use crate::text::format::as_text;

pub fn hex(bytes: &[u8]) -> String {
    let mut text = String::new();
    bytes.iter().for_each(|byte| _ = write!(text, "{byte:02x}"));
    text
}

pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: Option<&u8>| char::from(*byte?).to_digit(16).map(|digit| digit as u8);
    let byte = |pair: &[u8]| Some(digit(pair.first())? << 4 | digit(pair.get(1))?);
    text.as_bytes().chunks(2).map(byte).collect()
}

/// A number, which may be written as text.
fn number<T: FromStr, E: Error>(value: &Value) -> Result<T, E> {
    (as_text(value).parse()).map_err(|_| E::custom("a number was expected"))
}

/// A constant by its number, or by its name as protobuf's own JSON has it.
pub fn constant<'de, D: Deserializer<'de>>(from: D) -> Result<i32, D::Error> {
    const NAMES: [&[&str]; 2] = [
        &[
            "UNSPECIFIED",
            "INTERNAL",
            "SERVER",
            "CLIENT",
            "PRODUCER",
            "CONSUMER",
        ],
        &["UNSET", "OK", "ERROR"],
    ];
    let value = Value::deserialize(from)?;
    let is_named = |name: &&str| value.as_str().is_some_and(|text| text.ends_with(name));
    match NAMES.iter().find_map(|it| it.iter().position(is_named)) {
        Some(place) => Ok(place as i32),
        None => number(&value),
    }
}

/// An id in hexadecimal, or in the base64 of protobuf's own JSON.
pub mod id {
    use super::*;

    pub fn serialize<S: Serializer>(id: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&hex(id))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        let text = Option::<String>::deserialize(from)?.unwrap_or_default();
        let id = from_hex(&text).or_else(|| BASE64_STANDARD.decode(&text).ok());
        id.ok_or_else(|| Error::custom("an id must be hexadecimal"))
    }
}

/// A number of 64 bits, which is written as text.
pub mod long {
    use super::*;

    pub fn serialize<S: Serializer>(number: &u64, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(number)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        number(&Value::deserialize(from)?)
    }
}

/// An attribute's integer.
pub fn integer<S: Serializer>(number: &Option<impl Display>, to: S) -> Result<S::Ok, S::Error> {
    match number {
        Some(number) => to.collect_str(number),
        None => to.serialize_none(),
    }
}

/// An attribute's integer or fraction.
pub fn any_number<'de, D: Deserializer<'de>, T: FromStr>(from: D) -> Result<Option<T>, D::Error> {
    let value = Option::<Value>::deserialize(from)?;
    value.as_ref().map(number).transpose()
}

/// An attribute's bytes.
pub mod bytes {
    use super::*;

    pub fn serialize<S: Serializer>(bytes: &Option<Vec<u8>>, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(bytes.as_deref().unwrap_or_default()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<u8>>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        (text.map(|text| BASE64_STANDARD.decode(text)).transpose()).map_err(Error::custom)
    }
}
