//! The items of a batch, from JSONL or from CSV as spreadsheets save it.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::{Deserializer, Map, Value};

use crate::text;

/// The possible delimiters. The last stands for none, in a table of one column.
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', 0x1f];
/// Rows from which the delimiter is guessed.
const SNIFFED_ROWS: usize = 200;
/// A last row that is added, and that a quotation that is never closed would swallow.
const END: &str = "\u{1e}";

pub type Fields = Map<String, Value>;

type Cells = Vec<String>;

#[derive(Debug, Default)]
pub struct Items {
    pub all: Vec<Fields>,
    /// The rows above the header, without their empty cells.
    pub titles: Vec<Cells>,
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
    let text = text.trim_start_matches('\n');
    let (text, delimiter) = match text.as_bytes() {
        [b's', b'e', b'p', b'=', declared, b'\n', ..] => (&text[6..], *declared),
        _ => (text, delimiter(text)),
    };
    let mut rows = Vec::from_iter(rows(&format!("{text}\n{END}"), delimiter));
    if let Some((last, _)) = rows.pop().filter(|(last, _)| *last != [END]) {
        let opening = last.last().and_then(|cell| cell.lines().next());
        let opening = opening.unwrap_or_default();
        bail!("the quotation mark before “{opening}” is never closed; close it, or double it");
    }
    let at = header(&rows);
    let rows = Vec::from_iter(rows.into_iter().map(|(row, _)| row));
    let (titles, Some((header, rows))) = (&rows[..at], rows[at..].split_first()) else {
        return Ok(Items::default());
    };
    let mut names = indexmap::IndexMap::new();
    for column in 0..rows.iter().chain([header]).map(Vec::len).max().unwrap_or(0) {
        let is_filled = |row: &Cells| row.get(column).is_some_and(|cell| !cell.is_empty());
        let name = match header.get(column) {
            Some(name) if !name.is_empty() => name.clone(),
            _ if rows.iter().any(is_filled) => format!("column{}", column + 1),
            _ => continue,
        };
        if names.insert(name.clone(), column).is_some() {
            bail!("two columns are named `{name}`; rename one");
        }
    }
    let item = |row: &Cells| {
        let cell = |column: usize| row.get(column).map_or("", String::as_str).into();
        Fields::from_iter(names.iter().map(|(name, at)| (name.clone(), cell(*at))))
    };
    let title = |row: &Cells| filled(row).cloned().collect();
    Ok(Items {
        all: rows.iter().map(item).collect(),
        titles: titles.iter().map(title).collect(),
    })
}

/// The rows that hold anything, each with whether an empty one follows it.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = (Cells, bool)> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true);
    let reader = builder.delimiter(delimiter).from_reader(text.as_bytes());
    let mut records = reader.into_records();
    let is_blank = move |line: &str| line.bytes().all(|c| [b' ', b'"', delimiter].contains(&c));
    let all = std::iter::from_fn(move || {
        // Text that is in memory and already decoded cannot fail to be read.
        let record = records.next()?.ok()?;
        let row = record.iter().map(|cell| cell.trim().to_owned()).collect();
        let rest = text.get(records.reader().position().byte() as usize..)?;
        Some((row, rest.lines().next().is_some_and(is_blank)))
    });
    all.filter(|(row, _)| filled(row).count() > 0)
}

fn filled(row: &Cells) -> impl Iterator<Item = &String> {
    row.iter().filter(|cell| !cell.is_empty())
}

/// The delimiter that gives most rows the same number of cells, if a row near the top has it too.
fn delimiter(text: &str) -> u8 {
    let regularity = |delimiter: &u8| {
        let sample = rows(text, *delimiter).take(SNIFFED_ROWS);
        let widths = sample.map(|(row, _)| row.len()).collect_vec();
        let counts = widths.iter().filter(|width| **width > 1).counts();
        let usual = counts.into_iter().map(|(width, rows)| (rows, *width)).max();
        // No spreadsheet puts a space after its delimiter, and a sentence does after a comma.
        let mut later_cells = text.split(char::from(*delimiter)).skip(1);
        let is_prose = later_cells.all(|cell| cell.starts_with(' '));
        usual.filter(|(rows, _)| widths[0] > 1 || (rows * 2 > widths.len() && !is_prose))
    };
    let best = DELIMITERS.into_iter().max_by_key(regularity);
    best.unwrap_or(b',')
}

/// The first row that does not look like a title. In doubt it is row 0, so that no item is lost.
fn header(rows: &[(Cells, bool)]) -> usize {
    let wide_rows = rows.iter().filter(|(row, _)| filled(row).count() > 1);
    let has_columns = wide_rows.count() * 2 >= rows.len().saturating_sub(2).max(1);
    let is_figure = |cell: &String| cell.starts_with(|c: char| c.is_ascii_digit());
    let is_title = |[(row, is_apart), (next, _), _]: &[(Cells, bool); 3]| match filled(row).count()
    {
        _ if !has_columns => *is_apart,
        // A column of row numbers often has no name.
        _ if row[0].is_empty() && is_figure(&next[0]) => false,
        1 => true,
        cells => {
            let is_dated = row.iter().any(is_figure) && !next.iter().any(is_figure);
            let signs = [*is_apart, cells < filled(next).count(), is_dated];
            signs.iter().filter(|sign| **sign).count() >= 2
        }
    };
    let titles = rows.array_windows().take_while(|three| is_title(three));
    let titles = titles.count();
    if has_columns { titles } else { titles.min(1) }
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
