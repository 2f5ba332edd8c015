//! The items of a batch, from JSONL or from CSV as spreadsheets save it.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex};
use serde_json::{Deserializer, Map, Value};

use crate::text;

/// The last stands for none, in a table of one column.
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', 0x1f];
/// Enough to tell the delimiter by.
const SNIFFED_ROWS: usize = 200;
/// A last row of our own, which a quotation that is never closed would swallow.
const END: &str = "\u{1e}";

pub type Fields = Map<String, Value>;

type Row = Vec<String>;

#[derive(Debug, Default)]
pub struct Items {
    pub all: Vec<Fields>,
    /// The rows above the header, without their empty cells.
    pub titles: Vec<Row>,
}

pub(super) fn parse(bytes: &[u8], name: &str) -> Result<Items> {
    ensure!(
        !bytes.starts_with(b"PK\x03\x04"),
        "it is a workbook; save it as CSV"
    );
    let text = text::decode_data(bytes).context("it is not text; save it as CSV or JSONL")?;
    let name = name.to_lowercase();
    let is_json = match name.rsplit('.').next() {
        Some("jsonl" | "ndjson" | "json") => true,
        Some("csv" | "tsv") => false,
        _ => text.trim_start().starts_with('{'),
    };
    let items = match is_json {
        true => Items {
            all: json(&text)?,
            titles: Vec::new(),
        },
        false => table(&text)?,
    };
    ensure!(
        !items.all.is_empty(),
        "it has no items; give a header and a row for each, or a JSON object on each line"
    );
    Ok(items)
}

fn json(text: &str) -> Result<Vec<Fields>> {
    let mut items = Vec::new();
    for value in Deserializer::from_str(&with_long_integers_quoted(text)).into_iter() {
        match value.context("it is not valid JSONL")? {
            Value::Array(all) => items.extend(all),
            one => items.push(one),
        }
    }
    let fields = |item| match item {
        Value::Object(fields) => fields,
        bare => Fields::from_iter([("text".to_owned(), bare)]),
    };
    Ok(items.into_iter().map(fields).collect())
}

/// An integer beyond 64 bits, such as an id, would lose digits as a number.
fn with_long_integers_quoted(json: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#));
    TOKEN.replace_all(json, |token: &Captures| match &token[0] {
        long if !long.contains(['"', '.', 'e', 'E'])
            && long.parse::<i64>().is_err()
            && long.parse::<u64>().is_err() =>
        {
            format!("\"{long}\"")
        }
        other => other.to_owned(),
    })
}

fn table(text: &str) -> Result<Items> {
    let text = text.trim_start_matches('\n');
    let (text, delimiter) = match text.as_bytes() {
        [b's', b'e', b'p', b'=', own, b'\n', ..] => (&text[6..], *own),
        _ => (text, delimiter(text)),
    };
    let mut rows = Vec::from_iter(rows(&format!("{text}\n{END}"), delimiter));
    if let Some((last, _)) = rows.pop().filter(|(last, _)| *last != [END]) {
        let opening = last
            .last()
            .and_then(|cell| cell.lines().next())
            .unwrap_or_default();
        bail!("the quotation mark before “{opening}” is never closed; close it, or double it");
    }
    let at = header(&rows);
    let rows = Vec::from_iter(rows.into_iter().map(|(row, _)| row));
    let (titles, Some((header, rows))) = (&rows[..at], rows[at..].split_first()) else {
        return Ok(Items::default());
    };
    let mut names = indexmap::IndexMap::new();
    for column in 0..rows.iter().chain([header]).map(Vec::len).max().unwrap_or(0) {
        let is_filled = |row: &Row| row.get(column).is_some_and(|cell| !cell.is_empty());
        let name = match header.get(column) {
            Some(name) if !name.is_empty() => name.clone(),
            _ if rows.iter().any(is_filled) => format!("column{}", column + 1),
            _ => continue,
        };
        if names.insert(name.clone(), column).is_some() {
            bail!("two columns are named `{name}`; rename one");
        }
    }
    let item = |row: &Row| {
        let cell = |column: usize| row.get(column).map_or("", String::as_str).into();
        names
            .iter()
            .map(|(name, column)| (name.clone(), cell(*column)))
            .collect()
    };
    let title = |row: &Row| {
        row.iter()
            .filter(|cell| !cell.is_empty())
            .cloned()
            .collect()
    };
    Ok(Items {
        all: rows.iter().map(item).collect(),
        titles: titles.iter().map(title).collect(),
    })
}

/// Those that hold anything, each with whether an empty one follows it.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = (Row, bool)> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter);
    let mut records = builder.from_reader(text.as_bytes()).into_records();
    let is_blank = move |c: char| c == ' ' || c == '"' || c == char::from(delimiter);
    let all = std::iter::from_fn(move || {
        // Text that is in memory and already decoded cannot fail to be read.
        let row = Row::from_iter(
            records
                .next()?
                .ok()?
                .iter()
                .map(|cell| cell.trim().to_owned()),
        );
        let rest = text.get(records.reader().position().byte() as usize..)?;
        Some((
            row,
            rest.lines()
                .next()
                .is_some_and(|line| line.chars().all(is_blank)),
        ))
    });
    all.filter(|(row, _)| filled(row) > 0)
}

fn filled(row: &Row) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// The one that gives the most rows the same number of cells, if a row near the top has it too.
fn delimiter(text: &str) -> u8 {
    let regularity = |delimiter: &u8| {
        let widths = Vec::from_iter(
            rows(text, *delimiter)
                .take(SNIFFED_ROWS)
                .map(|(row, _)| row.len()),
        );
        let with = |width: &usize| (widths.iter().filter(|own| *own == width).count(), *width);
        let usual = widths.iter().filter(|width| **width > 1).map(with).max();
        // No spreadsheet puts a space after its delimiter, and a sentence does after a comma.
        let is_prose = text
            .split(char::from(*delimiter))
            .skip(1)
            .all(|rest| rest.starts_with(' '));
        usual
            .filter(|(count, _)| widths[0] > 1 || (count * 2 > widths.len() && !is_prose))
            .unwrap_or_default()
    };
    DELIMITERS
        .into_iter()
        .max_by_key(regularity)
        .unwrap_or(b',')
}

/// The first row that does not look like a title. In doubt it is the first, so that no item is
/// lost.
fn header(rows: &[(Row, bool)]) -> usize {
    let has_columns = rows.iter().filter(|(row, _)| filled(row) > 1).count() * 2
        >= rows.len().saturating_sub(2).max(1);
    let is_figure = |cell: &String| cell.starts_with(|c: char| c.is_ascii_digit());
    let is_title = |[(row, is_apart), (next, _), _]: &[(Row, bool); 3]| match filled(row) {
        _ if !has_columns => *is_apart,
        // A column of row numbers often has no name.
        _ if row[0].is_empty() && is_figure(&next[0]) => false,
        1 => true,
        cells => {
            let is_dated = row.iter().any(is_figure) && !next.iter().any(is_figure);
            [*is_apart, cells < filled(next), is_dated]
                .iter()
                .filter(|sign| **sign)
                .count()
                >= 2
        }
    };
    let titles = rows.array_windows().take_while(|three| is_title(three));
    titles
        .take(if has_columns { usize::MAX } else { 1 })
        .count()
}

#[cfg(test)]
mod tests {
    use proptest::proptest;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_integer_keeps_its_digits() {
        let items = json(r#"{"id": 123456789012345678901234, "n": -5, "x": 1e30}"#).unwrap();
        let expected = serde_json::json!({ "id": "123456789012345678901234", "n": -5, "x": 1e30 });
        assert_eq!(Value::from(items[0].clone()), expected);
    }
    use crate::testing::{jumble, seeded};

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
            assert!(
                read(text)[1]["name"].as_str().unwrap().starts_with('b'),
                "{text:?}"
            );
        }
    }

    #[test]
    fn what_holds_no_items_is_refused_with_the_cause() {
        for (name, text, says) in [
            ("a.csv", "", "no items"),
            ("a.csv", "a,b\n", "no items"),
            ("a.csv", "a,a\n1,2", "two columns are named `a`"),
            (
                "a.csv",
                "a,b\n1,\"5 inch\n2,3",
                "before “5 inch” is never closed",
            ),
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
        fn fuzz_every_item_of_a_table_has_the_same_fields(text in jumble(",|;|\t|\n|\n|\"|a|b|潮|sep=| ")) {
            let items = table(&text).unwrap_or_default().all;
            assert!(items.iter().all(|item| item.keys().eq(items[0].keys())));
        }
    }
}
