//! The bytes of a file as JSON values, however Python saved them.

mod json;
mod objects;
mod python;

pub use objects::{as_key, clean, entries, is_message};

use serde_json::{Value, json};

use crate::text;

const SAVE_JSON: &str = "save it with json.dump(state, file, ensure_ascii=False, default=lambda \
                         o: o.model_dump() if hasattr(o, \"model_dump\") else str(o))";

/// The values that could be read, and what kept the rest from being read.
#[derive(Debug, Default)]
pub struct Decoded {
    pub values: Vec<Value>,
    pub error: Option<DecodeError>,
}

/// Each message is the rest of a sentence that starts with the name of the file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DecodeError {
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("is empty; the program stopped before it wrote anything, or has yet to")]
    Empty,
    #[error(
        "is cut off at line {0}. If nothing is still writing it, json.dump failed part-way: open \
         the file with encoding=\"utf-8\" and {SAVE_JSON}"
    )]
    CutOff(usize),
    #[error("is not valid JSON at line {0} ({1}); {SAVE_JSON}")]
    Malformed(usize, String),
    #[error("is nested more than 127 levels deep at line {0}; leave that part out of the state")]
    TooDeep(usize),
    #[error("is a pickle, which is never loaded, since loading one runs code; {SAVE_JSON}")]
    Pickle,
    #[error("is YAML with Python object tags, which only Python can read; {SAVE_JSON}")]
    TaggedYaml,
    #[error("is a state printed with repr or str, not JSON; {SAVE_JSON}")]
    Repr,
    #[error("is not text; give a JSON state file, a JSONL log or a LangGraph database")]
    Binary,
}

impl DecodeError {
    /// Whether more writing could mend it.
    pub fn is_incomplete(&self) -> bool {
        matches!(self, Self::Empty | Self::CutOff(_))
    }
}

impl From<DecodeError> for Decoded {
    fn from(error: DecodeError) -> Self {
        Self {
            values: Vec::new(),
            error: Some(error),
        }
    }
}

pub fn decode(bytes: &[u8]) -> Decoded {
    if is_pickle(bytes) {
        return DecodeError::Pickle.into();
    }
    let Some(text) = text::decode_data(bytes) else {
        return DecodeError::Binary.into();
    };
    let mut decoded = json::values(&text);
    if let [Value::String(inner)] = &decoded.values[..] {
        // The state was made a string before it was saved.
        decoded = Some(json::values(inner))
            .filter(|inner| inner.error.is_none())
            .unwrap_or(DecodeError::Repr.into());
    }
    if matches!(decoded.error, Some(DecodeError::Malformed(..))) && decoded.values.is_empty() {
        if text.contains("!!python/") {
            return DecodeError::TaggedYaml.into();
        } else if python::looks_printed(&text) {
            return DecodeError::Repr.into();
        }
    }
    decoded
}

/// A Markdown file is a state that has only a report.
pub fn decode_markdown(bytes: &[u8]) -> Decoded {
    match text::decode_data(bytes) {
        Some(report) => Decoded {
            values: vec![json!({ "report": report })],
            error: None,
        },
        None => DecodeError::Binary.into(),
    }
}

/// The object in a model's reply, which may have a fence or prose around it.
pub fn json_within(text: &str) -> Option<Value> {
    let braced = text.get(text.find('{')?..=text.rfind('}')?)?;
    json::values(braced).values.pop()
}

/// Parses what a step command printed, if that is one object.
pub fn parse_answer(bytes: &[u8]) -> Option<Value> {
    let decoded = Some(decode(bytes)).filter(|decoded| decoded.error.is_none())?;
    let [answer] = <[Value; 1]>::try_from(decoded.values).ok()?;
    answer.is_object().then_some(answer)
}

/// Protocols 2 to 5 announce themselves; 0 and 1 are known by how a dict begins.
fn is_pickle(bytes: &[u8]) -> bool {
    matches!(bytes, [0x80, 2..=5, ..]) || bytes.starts_with(b"(dp0") || bytes.starts_with(b"}q\0")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{json_value, jumble};

    const PIECES: &str = concat!(
        r#"{|}|[|]|(|)|"a"|'b'|:|,|=| |\|"|'|1e999|-0|NaN|None|\ud83d|\U0001|\x4|Doc(|a=|"#,
        r#"page_content='|' metadata=|"type":"constructor"|"lc":1|"id":["x"]|"args":|"#,
        r#""__lc_escaped__":|潮"#,
    );

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn fuzz_any_text_has_values_or_errors(text in jumble(PIECES), stray in any::<Vec<u8>>()) {
            for bytes in [text.as_bytes(), &stray] {
                let decoded = decode(bytes);
                prop_assert!(!decoded.values.is_empty() || decoded.error.is_some());
                decoded.values.into_iter().map(clean).for_each(drop);
            }
            let printed = clean(text.clone().into());
            prop_assert!(printed.is_object() || printed == text);
        }

        #[test]
        fn fuzz_valid_json_is_kept_and_no_cut_passes_for_whole(
            value in json_value(),
            cut in any::<prop::sample::Index>(),
        ) {
            let state = json!({ "state": value });
            let text = state.to_string().replace('\u{feff}', "\\ufeff");
            let decoded = json::values(&text);
            prop_assert_eq!((decoded.values, decoded.error), (vec![state], None));
            prop_assert!(decode(&text.as_bytes()[..cut.index(text.len())]).error.is_some());
        }
    }
}
