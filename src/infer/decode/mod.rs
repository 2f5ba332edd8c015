//! The bytes of a file as records, rows or text, however a program or a spreadsheet saved them.

mod json;
mod objects;
mod python;
mod table;

pub use objects::{as_key, clean, entries, is_message};
pub use table::typed_rows;

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use super::names::Name;
use crate::text::{self, Table, pattern};

const SAVE_JSON: &str = "save it with json.dump(state, file, ensure_ascii=False, default=lambda \
                         o: o.model_dump() if hasattr(o, \"model_dump\") else str(o))";

/// What a file holds.
#[derive(Debug)]
pub enum Content {
    /// JSON values. A list of objects is its items.
    Records(Vec<Arc<Value>>),
    Table {
        rows: Vec<Arc<Value>>,
        /// The lines above the header.
        titles: Vec<String>,
    },
    Text(String),
}

impl Default for Content {
    fn default() -> Self {
        Self::Records(Vec::new())
    }
}

impl Content {
    pub fn records(&self) -> &[Arc<Value>] {
        match self {
            Self::Records(records) | Self::Table { rows: records, .. } => records,
            Self::Text(_) => &[],
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_json(&self) -> bool {
        matches!(self, Self::Records(_))
    }

    pub fn is_empty(&self) -> bool {
        self.records().is_empty() && self.text().is_none()
    }
}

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
    #[error(
        "is not text; give JSON, CSV, a text log or a LangGraph database, and save a workbook as CSV"
    )]
    Binary,
}

impl DecodeError {
    /// Whether more writing could mend it.
    pub fn is_incomplete(&self) -> bool {
        matches!(self, Self::Empty | Self::CutOff(_))
    }

    /// The error of a text that has so many `lines` before it.
    pub fn after_lines(mut self, lines: usize) -> Self {
        if let Self::CutOff(line) | Self::Malformed(line, _) | Self::TooDeep(line) = &mut self {
            *line += lines;
        }
        self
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

/// What could be read of a file, and what kept the rest from being read.
pub fn decode_file(bytes: &[u8], name: &Name) -> (Content, Option<DecodeError>) {
    static JSON: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A\s*(?:\[\s*)?\{"));
    static COLOURS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[a-zA-Z]"));
    let text = (name.is_text || name.is_table)
        .then(|| text::decode_data(bytes))
        .flatten();
    let is_state = |text: &String| {
        !name.is_markdown
            && (JSON.is_match(text)
                || (name.is_text && !name.is_log && python::looks_printed(text)))
    };
    match text.filter(|text| !text.trim().is_empty() && !is_state(text)) {
        Some(text) if name.is_text => (
            Content::Text(
                COLOURS
                    .replace_all(&text, "")
                    .replace("\r\n", "\n")
                    .replace('\r', "\n"),
            ),
            None,
        ),
        Some(text) => match Table::parse(&text) {
            Ok(table) if table.rows.is_empty() => (Content::default(), Some(DecodeError::Empty)),
            Ok(table) => {
                let titles = table.titles.iter().map(|cells| cells.join(" ")).collect();
                let rows = typed_rows(table.rows, table.delimiter == b';');
                (Content::Table { rows, titles }, None)
            }
            Err(error) => (
                Content::default(),
                Some(DecodeError::Unreadable(error.to_string())),
            ),
        },
        None => {
            let Decoded { values, error } = decode(bytes);
            let items = |value| match value {
                Value::Array(items) if items.iter().all(Value::is_object) => items,
                other => vec![other],
            };
            let records = values.into_iter().map(clean).flat_map(items).map(Arc::new);
            (Content::Records(records.collect()), error)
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
    use serde_json::json;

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
