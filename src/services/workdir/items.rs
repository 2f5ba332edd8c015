//! The items of a batch, from JSONL or from CSV as spreadsheets save it.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};
use serde_json::{Deserializer, Map, Value};

use crate::text::{self, Table};

pub type Fields = Map<String, Value>;

#[derive(Debug, Default)]
pub struct Items {
    pub all: Vec<Fields>,
    /// The rows above the header, without their empty cells.
    pub titles: Vec<Vec<String>>,
}

pub(super) fn parse(bytes: &[u8], name: &str) -> Result<Items> {
    if bytes.starts_with(b"PK\x03\x04") {
        bail!("it is a workbook; save it as CSV");
    }
    let text = text::decode_data(bytes).context("it is not text; save it as CSV or JSONL")?;
    let name = name.to_lowercase();
    let is_json = match name.rsplit('.').next() {
        Some("jsonl" | "ndjson" | "json") => true,
        Some("csv" | "tsv") => false,
        _ => text.trim_start().starts_with('{'),
    };
    let items = if is_json { json(&text) } else { table(&text) }?;
    if items.all.is_empty() {
        bail!("it has no items; give a header and a row for each, or a JSON object on each line");
    }
    Ok(items)
}

fn json(text: &str) -> Result<Items> {
    let fields = |item| match item {
        Value::Object(fields) => fields,
        bare => Fields::from_iter([("text".to_owned(), bare)]),
    };
    let mut items = Items::default();
    for value in Deserializer::from_str(&with_long_integers_quoted(text)).into_iter() {
        match value.context("it is not valid JSONL")? {
            Value::Array(list) => items.all.extend(list.into_iter().map(fields)),
            one => items.all.push(fields(one)),
        }
    }
    Ok(items)
}

/// Quotes each integer beyond 64 bits, such as an id, which would lose digits as a number.
fn with_long_integers_quoted(json: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#));
    TOKEN.replace_all(json, |found: &Captures| {
        let token = &found[0];
        let fits = token.parse::<i64>().is_ok() || token.parse::<u64>().is_ok();
        match fits || token.contains(['"', '.', 'e', 'E']) {
            true => token.to_owned(),
            false => format!("\"{token}\""),
        }
    })
}

fn table(text: &str) -> Result<Items> {
    let Table { rows, titles, .. } = Table::parse(text)?;
    Ok(Items { all: rows, titles })
}

#[cfg(test)]
mod tests {
    use proptest::proptest;
    use serde_json::json;

    use super::*;
    use crate::testing::{jumble, seeded};

    #[test]
    fn a_long_integer_keeps_its_digits() {
        let items = json(r#"{"id": 123456789012345678901234, "n": -5, "x": 1e30}"#).unwrap();
        let expected = json!({ "id": "123456789012345678901234", "n": -5, "x": 1e30 });
        assert_eq!(json!(items.all[0]), expected);
    }

    fn read(text: &str) -> Value {
        json!(parse(text.as_bytes(), "items.csv").unwrap().all)
    }

    #[test]
    fn a_table_reads_the_same_however_it_was_saved() {
        let clean = json!([{ "name": "a, b", "cost": "1,5" }, { "name": "c", "cost": "" }]);
        for text in [
            "name,cost\n\"a, b\",\"1,5\"\nc,\n",
            "\u{feff}name;cost\r\na, b;1,5\r\nc;\r\n",
            "sep=;\nname;cost\na, b;1,5\nc",
            "name\tcost\na, b\t1,5\nc\t",
            "Costs, 2026;;\n;;\nname;cost;\n\na, b;1,5;\n;;\n c ;;\n;;\n",
            "Costs;2026\n;\nname;cost\na, b;1,5\nc;",
            "Costs\nMade on;2026-01-01\n\nname;cost\na, b;1,5\nc;",
            "name;cost\n\na, b;1,5\n\nc;",
            "Costs, by name\nname;cost\na, b;1,5\nc;",
            ",Costs,\n,name,cost\n,\"a, b\",\"1,5\"\n,c,",
        ] {
            assert_eq!(read(text), clean, "{text:?}");
        }
    }

    #[test]
    fn one_column_keeps_its_commas() {
        let clean = json!([{ "name": "a, b" }, { "name": "c" }, { "name": "d" }]);
        for text in [
            "name\n\"a, b\"\nc\nd",
            "name\na, b\nc\nd",
            "Title\n\nname\na, b\nc\nd",
        ] {
            assert_eq!(read(text), clean, "{text:?}");
        }
    }

    #[test]
    fn a_header_that_is_shorter_than_its_rows_is_still_the_header() {
        for text in [
            "name,cost,\na,1,done\nb,2,todo",
            "name,cost\na,1,x\nb,2,y",
            ",name\n0,a\n1,b",
            "name\na, red\nb, grey",
        ] {
            let name = &read(text)[1]["name"];
            assert!(name.as_str().unwrap().starts_with('b'), "{text:?}");
        }
    }

    #[test]
    fn what_holds_no_items_is_refused_with_the_cause() {
        let unclosed = "a,b\n1,\"5 inch\n2,3";
        for (name, text, says) in [
            ("a.csv", "", "no items"),
            ("a.csv", "a,b\n", "no items"),
            ("a.csv", "a,a\n1,2", "two columns are named `a`"),
            ("a.csv", unclosed, "before “5 inch” is never closed"),
            ("a.xlsx", "PK\x03\x04", "save it as CSV"),
            ("a.jsonl", "{\"a\":1}\n{oops}", "line 2"),
        ] {
            let error = format!("{:#}", parse(text.as_bytes(), name).unwrap_err());
            assert!(error.contains(says), "{error}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn fuzz_all_items_have_the_same_fields(text in jumble(",|;|\t|\n|\n|\"|a|b|潮|sep=| ")) {
            let items = table(&text).unwrap_or_default().all;
            assert!(items.iter().all(|item| item.keys().eq(items[0].keys())));
        }
    }
}
