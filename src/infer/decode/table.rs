//! The rows of a table as records, with numbers as numbers.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::Regex;
use serde_json::{Map, Value};

use crate::infer::fields::vocabulary::{is_counter, is_one_of};
use crate::text::pattern;

/// What a row that sums the others up has in place of its round.
const FOOTERS: &str = "total average avg mean best sum 合计 总计 平均 最佳";
const BASELINES: &str = "baseline base seed initial start original 基线 初始";

/// `prefers_commas` says that a column of figures such as `1,234` has decimals.
pub fn typed_rows(mut rows: Vec<Map<String, Value>>, prefers_commas: bool) -> Vec<Arc<Value>> {
    let names = rows
        .iter()
        .take(1)
        .flat_map(Map::keys)
        .cloned()
        .collect_vec();
    let is = |cell: &Value, words| cell.as_str().is_some_and(|text| is_one_of(text, words));
    let has_digit = |row: &Map<_, _>, name| {
        row.get(name)
            .and_then(Value::as_str)
            .is_some_and(|it| it.contains(char::is_numeric))
    };
    let counter = names.iter().find(|name| is_counter(name));
    rows.retain(|row| {
        let is_footer = row.values().take(1).any(|cell| is(cell, FOOTERS))
            && !counter.is_some_and(|counter| has_digit(row, counter));
        // A program that appends to its log may write the header again.
        !is_footer && !row.iter().all(|(name, cell)| cell == name)
    });
    // A row of units, under the header, has no digit where every other row has its round.
    if let ([first, rest @ ..], Some(counter)) = (&rows[..], counter)
        && rest.iter().all(|row| has_digit(row, counter))
        && !rest.is_empty()
        && !names.iter().any(|name| has_digit(first, name))
    {
        rows.remove(0);
    }
    for name in &names {
        let cells = rows.iter().filter_map(|row| row.get(name)?.as_str());
        let (has_commas, is_counter) =
            (has_decimal_commas(cells, prefers_commas), is_counter(name));
        for cell in rows.iter_mut().filter_map(|row| row.get_mut(name)) {
            *cell = match cell.as_str().unwrap_or_default() {
                _ if is_counter && is(cell, BASELINES) => 0.into(),
                text => typed(text, has_commas),
            };
        }
    }
    rows.into_iter().map(|row| Arc::new(row.into())).collect()
}

fn has_decimal_commas<'a>(cells: impl Iterator<Item = &'a str>, in_doubt: bool) -> bool {
    static SIGNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"0,[0-9]+|[0-9. ]+,(?:[0-9]{1,2}|[0-9]{4,})|[0-9]+\.[0-9.]+,[0-9]+",
            r"[0-9,]+\.(?:[0-9]{1,2}|[0-9]{4,})|0\.[0-9]+|[0-9]+,[0-9]{3},[0-9,]+",
        ]
        .map(|number| pattern(&format!(r"^[-+]?(?:{number})(?: ?%|/[0-9]+)?$")))
    });
    let cells = cells.collect_vec();
    match SIGNS
        .each_ref()
        .map(|sign| cells.iter().any(|cell| sign.is_match(cell)))
    {
        [false, false] => in_doubt && cells.iter().any(|cell| cell.contains(',')),
        [commas, _] => commas,
    }
}

fn typed(cell: &str, has_decimal_commas: bool) -> Value {
    static FIGURE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[-+−]?[0-9][0-9., \u{a0}\u{202f}']*(?: ?%|/[0-9]+)?$"));
    let is_figure =
        FIGURE.is_match(cell) && cell.matches('.').count() + usize::from(!has_decimal_commas) <= 2;
    let figure = is_figure.then(|| {
        let bare = cell
            .replace([' ', '\u{a0}', '\u{202f}', '\'', '+'], "")
            .replace('−', "-");
        match has_decimal_commas && bare.contains(',') {
            true => bare.replace('.', "").replace(',', "."),
            false => bare.replace(',', ""),
        }
    });
    let text = figure.as_deref().unwrap_or(cell);
    match serde_json::from_str(text) {
        _ if cell.is_empty() => Value::Null,
        Ok(value @ (Value::Array(_) | Value::Object(_))) => value,
        // A commit such as `383e4` is no number.
        Ok(number @ Value::Number(_)) if is_figure || cell.contains('.') => number,
        _ => text.into(),
    }
}
