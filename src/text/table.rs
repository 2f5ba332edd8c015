//! CSV and TSV, as spreadsheets and scripts save them.

use anyhow::{Result, bail};
use itertools::Itertools;
use serde_json::{Map, Value};

/// The possible delimiters. The last stands for none, in a table of one column.
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', 0x1f];
/// Rows from which the delimiter is guessed.
const SNIFFED_ROWS: usize = 200;
/// A last row that is added, and that a quotation that is never closed would swallow.
const END: &str = "\u{1e}";

type Cells = Vec<String>;

#[derive(Debug, Default)]
pub struct Table {
    /// The text of each cell, by the name of its column.
    pub rows: Vec<Map<String, Value>>,
    /// The rows above the header, without their empty cells.
    pub titles: Vec<Cells>,
    pub delimiter: u8,
}

impl Table {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\n');
        let (text, delimiter) = match text.as_bytes() {
            [b's', b'e', b'p', b'=', declared, b'\n', ..] => (&text[6..], *declared),
            _ => (text, delimiter(text)),
        };
        let read =
            |has_quotes| Vec::from_iter(rows(&format!("{text}\n{END}"), delimiter, has_quotes));
        let mut rows = read(true);
        // A script that joins cells with tabs quotes nothing, so a quotation mark there is only text.
        if delimiter == b'\t' && rows.last().is_some_and(|(last, _)| *last != [END]) {
            rows = read(false);
        }
        if let Some((last, _)) = rows.pop().filter(|(last, _)| *last != [END]) {
            let opening = last.last().and_then(|cell| cell.lines().next());
            let opening = opening.unwrap_or_default();
            bail!("the quotation mark before “{opening}” is never closed; close it, or double it");
        }
        let at = header(&rows);
        let rows = Vec::from_iter(rows.into_iter().map(|(row, _)| row));
        let (titles, Some((header, rows))) = (&rows[..at], rows[at..].split_first()) else {
            return Ok(Self::default());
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
            Map::from_iter(names.iter().map(|(name, at)| (name.clone(), cell(*at))))
        };
        let title = |row: &Cells| filled(row).cloned().collect();
        Ok(Self {
            delimiter,
            rows: rows.iter().map(item).collect(),
            titles: titles.iter().map(title).collect(),
        })
    }
}

/// The rows that hold anything, each with whether an empty one follows it.
fn rows(text: &str, delimiter: u8, has_quotes: bool) -> impl Iterator<Item = (Cells, bool)> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .quoting(has_quotes);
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
        let sample = rows(text, *delimiter, true).take(SNIFFED_ROWS);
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
        _ if row[0].starts_with("# ") => true,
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
