//! The items of a batch, from JSONL or from CSV as spreadsheets save it.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Deserializer, Map, Value};

use crate::text;

/// The last stands for none, in a table of one column.
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', 0x1f];
/// Enough to tell the delimiter by.
const SNIFFED_ROWS: usize = 200;

pub type Fields = Map<String, Value>;

type Row = Vec<String>;

pub(super) fn parse(bytes: &[u8], name: &str) -> Result<Vec<Fields>> {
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
    let items = if is_json { json(&text) } else { table(&text) }?;
    ensure!(
        !items.is_empty(),
        "it has no items; give a header and a row for each, or a JSON object on each line"
    );
    Ok(items)
}

fn json(text: &str) -> Result<Vec<Fields>> {
    let mut items = Vec::new();
    for value in Deserializer::from_str(text).into_iter() {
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

fn table(text: &str) -> Result<Vec<Fields>> {
    let text = text.trim_start_matches('\n');
    let (text, delimiter) = match text.as_bytes() {
        [b's', b'e', b'p', b'=', own, b'\n', ..] => (&text[6..], *own),
        _ => (text, delimiter(text)),
    };
    let rows = Vec::from_iter(rows(text, delimiter));
    let is_title_apart = text
        .lines()
        .nth(1)
        .is_some_and(|line| line.trim_matches([' ', '"']).is_empty());
    let at = header(&rows).unwrap_or((is_title_apart && rows.len() > 2).into());
    let Some((header, rows)) = rows[at..].split_first() else {
        return Ok(Vec::new());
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
    Ok(rows.iter().map(item).collect())
}

/// Those that hold anything.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    // Text that is in memory and already decoded cannot fail to be read.
    let records = reader.into_records().flatten();
    let trimmed =
        records.map(|record| Row::from_iter(record.iter().map(|cell| cell.trim().to_owned())));
    trimmed.filter(|row| filled(row) > 0)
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
                .map(|row| row.len()),
        );
        let with = |width: &usize| (widths.iter().filter(|own| *own == width).count(), *width);
        let usual = widths.iter().filter(|width| **width > 1).map(with).max();
        usual
            .filter(|(count, _)| count * 2 > widths.len() || widths[0] > 1)
            .unwrap_or_default()
    };
    DELIMITERS
        .into_iter()
        .max_by_key(regularity)
        .unwrap_or(b',')
}

/// The first row that is as full as a usual one, which a title is not. `None` for one column.
fn header(rows: &[Row]) -> Option<usize> {
    let mut counts = Vec::from_iter(rows.iter().map(filled));
    counts.sort_unstable();
    let usual = *counts.get(counts.len() / 2)?;
    // A column of row numbers often has no name.
    rows.iter()
        .position(|row| filled(row) > 1 && filled(row) + usize::from(row[0].is_empty()) >= usual)
}

#[cfg(test)]
mod tests {
    use proptest::proptest;
    use serde_json::json;

    use super::*;
    use crate::testing::{jumble, seeded};

    fn read(text: &str) -> Value {
        json!(parse(text.as_bytes(), "items.csv").unwrap())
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
    fn what_holds_no_items_is_refused_with_the_cause() {
        for (name, text, says) in [
            ("a.csv", "", "no items"),
            ("a.csv", "a,b\n", "no items"),
            ("a.csv", "a,a\n1,2", "two columns are named `a`"),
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
            let items = table(&text).unwrap_or_default();
            assert!(items.iter().all(|item| item.keys().eq(items[0].keys())));
        }
    }
}
