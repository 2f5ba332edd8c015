//! Writes `docs/loop-toml.md` from the types of the settings, their comments and their defaults.

use clap::ValueEnum;
use indexmap::IndexMap;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::config::{Kind, Layer, Layers, Settings};

/// Stands for the keys that have no default, and that a loop cannot do without.
const GIVEN: &str = "given";
const INTRODUCTION: &str = "Every key, with its default. [Settings](settings.md) says how they \
                            combine with flags and the environment.\n";

struct Key {
    path: Vec<String>,
    schema: Value,
}

/// The keys that are no tables, and in a map one key `NAME` for all.
fn keys(path: &[String], schema: &Value) -> Vec<Key> {
    let child = |name: &str, schema: &Value| keys(&[path, &[name.to_owned()]].concat(), schema);
    let named = schema["properties"].as_object().into_iter().flatten();
    let mut found = Vec::from_iter(named.flat_map(|(name, own)| child(name, own)));
    let leaf = |path: &[String], schema: Value| {
        vec![Key {
            path: path.to_vec(),
            schema,
        }]
    };
    match &schema["additionalProperties"] {
        // The other roles have the worker's keys.
        _ if path.len() == 2 && path[0] == "models" && path[1] != "worker" => Vec::new(),
        Value::Null | Value::Bool(false) if found.is_empty() => leaf(path, schema.clone()),
        Value::Null | Value::Bool(false) => found,
        table if table["properties"].is_object() => {
            found.extend(child("NAME", table));
            found
        }
        _ => child("NAME", &json!({ "description": schema["description"] })),
    }
}

fn defaults(kind: Kind) -> Value {
    let required = match kind {
        Kind::Report => "search.folder",
        Kind::Fix => "fix.test",
        Kind::Agent => "goal",
        Kind::Batch => "batch.items",
    };
    let given = ["goal", "models.worker.model", required].map(|key| Layer::new("", key, GIVEN));
    let mut flags = Vec::from(given);
    flags.push(Layer::new("", "kind", kind.name()));
    if kind == Kind::Batch {
        flags.push(Layer::new("", "rules.given.contains", GIVEN));
    }
    json!(
        super::resolve(&Layers {
            flags,
            ..Layers::default()
        })
        .unwrap()
    )
}

/// Such as "`85`; fix: `100`; batch: `99`".
fn default(key: &Key, kinds: &[(Kind, Value)]) -> String {
    let mut values: IndexMap<String, Vec<&str>> = IndexMap::new();
    for (kind, settings) in kinds
        .iter()
        .take(if key.path == ["kind"] { 1 } else { kinds.len() })
    {
        let own = key
            .path
            .iter()
            .try_fold(settings, |table, name| table.get(name));
        let shown = match own.unwrap_or(&key.schema["default"]) {
            Value::Null => continue,
            Value::String(text) if text.is_empty() || text == GIVEN => continue,
            Value::Array(items) if items.is_empty() => continue,
            Value::Number(number) => number.as_f64().unwrap().to_string(),
            other => other.to_string().replace("\",\"", "\", \""),
        };
        values.entry(shown).or_default().push(kind.name());
    }
    let labelled = values
        .iter()
        .enumerate()
        .map(|(at, (value, kinds))| match at {
            0 => format!("`{value}`"),
            _ => format!("{}: `{value}`", kinds.join(", ")),
        });
    Vec::from_iter(labelled).join("; ")
}

#[test]
fn the_manual_explains_every_setting() {
    let inline = SchemaSettings::default().with(|own| own.inline_subschemas = true);
    let schema = inline.into_generator().into_root_schema_for::<Settings>();
    let kinds = Vec::from_iter(
        Kind::value_variants()
            .iter()
            .map(|own| (*own, defaults(*own))),
    );
    let mut tables: IndexMap<String, String> = IndexMap::new();
    for key in keys(&[], schema.as_value()) {
        let (table, name) = match &key.path[..] {
            [only] => ("Top level".to_owned(), only.clone()),
            [first, _, rest @ ..] if first == "models" => (
                "`[models.worker]`, `[models.judge]`, `[models.embed]`".to_owned(),
                rest.join("."),
            ),
            [first, rest @ ..] => (format!("`[{first}]`"), rest.join(".")),
            [] => continue,
        };
        let meaning = key.schema["description"]
            .as_str()
            .unwrap_or_default()
            .replace('\n', " ");
        assert!(!meaning.is_empty(), "{:?} needs a comment", key.path);
        let default = default(&key, &kinds);
        *tables.entry(table).or_default() += &format!("| `{name}` | {default} | {meaning} |\n");
    }
    let tables = tables.iter().map(|(title, rows)| {
        format!("\n## {title}\n\n| key | default | |\n| --- | --- | --- |\n{rows}")
    });
    let page = INTRODUCTION.to_owned() + &tables.collect::<String>();
    crate::testing::assert_manual("loop-toml.md", "loop.toml", &page);
}
