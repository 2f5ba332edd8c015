//! JSON as Python writes it: with `NaN`, with lone surrogates, and one value after another.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Deserializer, Value};

use super::{DecodeError, Decoded};
use crate::text::pattern;

/// A damaged value is passed over where another begins on a later line.
pub fn values(text: &str) -> Decoded {
    // Appending to a file that was opened as `utf-8-sig` or joined by `cat` leaves marks inside.
    let text: Cow<str> = match text.contains('\u{feff}') {
        true => text.replace('\u{feff}', "").into(),
        false => text.into(),
    };
    let text = to_standard(&text);
    let (mut decoded, mut rest) = (Decoded::default(), text.trim_start());
    while !rest.is_empty() {
        match first_value(rest) {
            Ok((value, after)) => {
                decoded.values.push(value);
                rest = after.trim_start();
            }
            Err(error) => {
                let before = &text[..text.len() - rest.len()];
                let line = || before.matches('\n').count() + error.line();
                (decoded.error).get_or_insert_with(|| describe(&error, line()));
                if error.is_eof() {
                    decoded.values.extend(whole_items(rest));
                    break;
                }
                rest = rest.find("\n{").map_or("", |at| &rest[at + 1..]);
            }
        }
    }
    if decoded.values.is_empty() {
        decoded.error.get_or_insert(DecodeError::Empty);
    }
    decoded
}

fn first_value(text: &str) -> serde_json::Result<(Value, &str)> {
    let mut stream = Deserializer::from_str(text).into_iter();
    let value = stream.next().unwrap_or_else(|| serde_json::from_str(""))?;
    Ok((value, &text[stream.byte_offset()..]))
}

fn describe(error: &serde_json::Error, line: usize) -> DecodeError {
    let message = error.to_string();
    match error.is_eof() {
        true => DecodeError::CutOff(line),
        false if message.starts_with("recursion limit") => DecodeError::TooDeep(line),
        false => DecodeError::Malformed(line, message.split(" at line").take(1).collect()),
    }
}

/// The items of a cut-off list that were written whole.
fn whole_items(text: &str) -> Option<Value> {
    let (mut items, mut rest) = (Vec::new(), text.strip_prefix('[')?);
    while let Ok((item, after)) = first_value(rest) {
        items.push(item);
        rest = after.trim_start().trim_start_matches(',');
    }
    (!items.is_empty()).then_some(Value::Array(items))
}

/// Numbers that JSON lacks become strings, and half a surrogate pair becomes U+FFFD.
fn to_standard(text: &str) -> Cow<'_, str> {
    static SUSPECT: LazyLock<Regex> = LazyLock::new(|| pattern(r"NaN|Infinity|\\u[dD][89a-fA-F]"));
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""(?:[^"\\\n]|\\.)*"?|NaN|-?Infinity"#));
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\\ud[89ab]\w\w\\ud[c-f]\w\w|(?<lone>\\ud[89a-f]\w\w)|\\."));
    if !SUSPECT.is_match(text) {
        return text.into();
    }
    let escape = |found: &Captures| match found.name("lone") {
        Some(_) => r"\ufffd".to_owned(),
        None => found[0].to_owned(),
    };
    TOKEN.replace_all(text, |token: &Captures| match &token[0] {
        string if string.starts_with('"') => ESCAPE.replace_all(string, escape).into_owned(),
        number => format!("\"{number}\""),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn python_s_extensions_are_read_and_strings_are_left_alone() {
        let text = r#"{"a": NaN, "b": -Infinity, "c": "NaN \\ud83d \ud83d \ud83d\udd0b"}"#;
        let expected = json!({ "a": "NaN", "b": "-Infinity", "c": "NaN \\ud83d \u{fffd} 🔋" });
        assert_eq!(values(text).values, [expected]);
    }

    #[test]
    fn what_is_whole_survives_what_is_not() {
        let log = values("{\"a\":1}\n{\"a\": oops}\n{\"a\":3}\n");
        assert_eq!(log.values, [json!({ "a": 1 }), json!({ "a": 3 })]);
        assert!(matches!(log.error, Some(DecodeError::Malformed(2, _))));

        let list = values("[{\"a\":1},\n{\"a\":2},\n{\"a\"");
        assert_eq!(list.values, [json!([{ "a": 1 }, { "a": 2 }])]);
        assert_eq!(list.error, Some(DecodeError::CutOff(3)));
    }
}
