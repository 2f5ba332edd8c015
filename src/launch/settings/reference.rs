//! Writes `docs/loop-toml.md` from the types of the settings, their comments and their defaults.

use clap::ValueEnum;
use indexmap::IndexMap;
use itertools::Itertools;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::config::{Kind, Layer, Layers, Settings};

/// Stands for the keys that have no default, and that a loop cannot do without.
const GIVEN: &str = "given";
const MODELS: &str = "`[models.worker]`, `[models.judge]`, `[models.embed]`";
const INTRODUCTION: &str = "Every key, with its default. [Settings](settings.md) says how they \
                            combine with flags and the environment.\n";

/// The path and the schema of each key that is no table. In a map, one key `NAME` stands for all.
fn keys(path: &[String], schema: &Value) -> Vec<(Vec<String>, Value)> {
    let child = |name: &str, schema: &Value| keys(&[path, &[name.to_owned()]].concat(), schema);
    let named = schema["properties"].as_object().into_iter().flatten();
    let found = Vec::from_iter(named.flat_map(|(name, schema)| child(name, schema)));
    match &schema["additionalProperties"] {
        // The other roles have the worker's keys.
        _ if path.len() == 2 && path[0] == "models" && path[1] != "worker" => Vec::new(),
        Value::Null | Value::Bool(false) if found.is_empty() => vec![(path.into(), schema.clone())],
        Value::Null | Value::Bool(false) => found,
        table if table["properties"].is_object() => [found, child("NAME", table)].concat(),
        _ => child("NAME", &json!({ "description": schema["description"] })),
    }
}

fn defaults(kind: Kind) -> Value {
    let required: &[&str] = match kind {
        Kind::Report => &["search.folder"],
        Kind::Fix => &["fix.test"],
        Kind::Agent => &[],
        Kind::Batch => &["batch.items", "rules.given.contains"],
    };
    let mut layers = Layers::default();
    layers.flags.push(Layer::new("", "kind", kind.name()));
    for key in ["goal", "models.worker.model"].iter().chain(required) {
        layers.flags.push(Layer::new("", key, GIVEN));
    }
    json!(super::resolve(&layers).unwrap())
}

/// The default of a key in each kind of loop, such as "`85`; fix: `100`; batch: `99`".
fn default(path: &[String], schema: &Value, kinds: &[(Kind, Value)]) -> String {
    let kinds = if path == ["kind"] { &kinds[..1] } else { kinds };
    let mut values: IndexMap<String, Vec<&str>> = IndexMap::new();
    for (kind, settings) in kinds {
        let value = settings.pointer(&format!("/{}", path.join("/")));
        let shown = match value.unwrap_or(&schema["default"]) {
            Value::Null => continue,
            Value::String(text) if text.is_empty() || text == GIVEN => continue,
            Value::Array(items) if items.is_empty() => continue,
            Value::Number(number) => number.as_f64().unwrap().to_string(),
            other => other.to_string().replace("\",\"", "\", \""),
        };
        values.entry(shown).or_default().push(kind.name());
    }
    let labelled = |(at, (value, kinds)): (usize, (String, Vec<&str>))| match at {
        0 => format!("`{value}`"),
        _ => format!("{}: `{value}`", kinds.join(", ")),
    };
    values.into_iter().enumerate().map(labelled).join("; ")
}

#[test]
fn the_manual_explains_every_setting() {
    let inline = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = inline.into_generator().into_root_schema_for::<Settings>();
    let kinds = Kind::value_variants().iter();
    let kinds = kinds.map(|kind| (*kind, defaults(*kind))).collect_vec();
    let mut tables: IndexMap<String, String> = IndexMap::new();
    for (path, schema) in keys(&[], schema.as_value()) {
        let (table, name) = match &path[..] {
            [only] => ("Top level".to_owned(), only.clone()),
            [first, _, rest @ ..] if first == "models" => (MODELS.to_owned(), rest.join(".")),
            [first, rest @ ..] => (format!("`[{first}]`"), rest.join(".")),
            [] => continue,
        };
        let meaning = schema["description"].as_str().unwrap_or_default();
        let meaning = meaning.replace('\n', " ");
        assert!(!meaning.is_empty(), "{path:?} needs a comment");
        let default = default(&path, &schema, &kinds);
        *tables.entry(table).or_default() += &format!("| `{name}` | {default} | {meaning} |\n");
    }
    let mut page = INTRODUCTION.to_owned();
    for (title, rows) in tables {
        page += &format!("\n## {title}\n\n| key | default | |\n| --- | --- | --- |\n{rows}");
    }
    crate::testing::assert_manual("loop-toml.md", "loop.toml", &page);
}
