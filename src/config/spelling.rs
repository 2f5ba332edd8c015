//! Turns a key that does not exist into the one that was meant.

use clap::ValueEnum;
use serde_json::{Value, json};
use strsim::damerau_levenshtein as edits;

use super::Kind;
use super::validate::{Checked, Problem, fail};

/// Keys that have no default, and so cannot be found among the defaults.
const OPTIONAL_KEYS: &str = "models.worker.model models.worker.base_url models.worker.api_key_env \
    models.worker.temperature search.searxng search.folder budget.cost budget.seconds";

/// The name that is fewest edits away from `typed`, with names that contain it first.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    names.into_iter().min_by_key(|name| {
        let is_related = name.contains(&typed) || typed.contains(name);
        let edits = edits(&typed, name);
        (edits > 2 && !is_related, edits)
    })
}

/// Rewords serde's `message` about `key`. `known` holds the default settings.
pub(super) fn explain(key: &str, message: &str, known: &Value) -> Problem {
    let Some(rest) = message.strip_prefix("unknown field") else {
        let message = match message.rsplit_once("expected ") {
            Some((found, kind)) => format!("`{key}`: {found}expected {}", in_plain_words(kind)),
            None => format!("`{key}`: {message}"),
        };
        return Problem::new(key, message);
    };
    let (table, typed) = key.split_at(key.rfind('.').map_or(0, |dot| dot + 1));
    let siblings = rest.split('`').skip(3).step_by(2);
    let sibling = nearest(typed, siblings).unwrap_or_default();
    let defaults = leaves(known).into_iter().map(|(path, _)| path.join("."));
    let in_another_table = defaults
        .chain(OPTIONAL_KEYS.split(' ').map(String::from))
        .find(|known| known.rsplit('.').next() == Some(typed))
        .filter(|_| edits(typed, sibling) > 1);
    let meant = in_another_table.unwrap_or(format!("{table}{sibling}"));
    unknown_setting(key, &meant)
}

fn in_plain_words(rust_type: &str) -> &str {
    match rust_type {
        "usize" | "u64" => "a whole number, 0 or more",
        "f64" => "a number",
        "a sequence" => "a list such as [\"a\", \"b\"]",
        "a boolean" => "true or false",
        _ if rust_type.starts_with("struct") => "a table",
        other => other,
    }
}

fn unknown_setting(key: &str, meant: &str) -> Problem {
    let message = format!("unknown setting `{key}`; did you mean `{meant}`?");
    Problem::new(key, message)
}

/// Fails for a key that its type lets through, and that the loop would never read.
pub(super) fn check_all_are_read(settings: &Value, known: &Value) -> Checked {
    let Ok(kind) = serde_json::from_value::<Kind>(settings["kind"].clone()) else {
        return Ok(());
    };
    let is_set = |key: &str| settings.get(key).is_some_and(|set| *set != json!({}));
    for other in Kind::value_variants() {
        let mut keys = other.keys().iter();
        if let Some(key) = keys.find(|key| is_set(key) && !kind.keys().contains(key)) {
            let (kind, other) = (kind.name(), other.name());
            let fault = format!("is for kind = \"{other}\", and this loop's kind is \"{kind}\"");
            return fail(key, &fault);
        }
    }
    let misspelt = |table: &str| {
        let (names, given) = (known[table].as_object()?, settings[table].as_object()?);
        let typed = given.keys().find(|name| !names.contains_key(*name))?;
        let meant = nearest(typed, names.keys().map(String::as_str))?;
        let [key, meant] = [typed, meant].map(|name| format!("{table}.{name}"));
        Some(unknown_setting(&key, &meant))
    };
    misspelt("prompts").map_or(Ok(()), Err)?;
    if let Some(mut problem) = misspelt("rules").filter(|_| kind == Kind::Report) {
        problem.message += " Rules of your own are for the agent and batch loops";
        return Err(problem);
    }
    misspelt_dimension(settings, known).map_or(Ok(()), Err)
}

/// A dimension may have any name, so only one without wording that is close to a known one counts.
fn misspelt_dimension(settings: &Value, known: &Value) -> Option<Problem> {
    let known = known["rubric"].as_object()?;
    for (name, table) in settings["rubric"].as_object()? {
        let meant = nearest(name, known.keys().map(String::as_str))?;
        if (1..=2).contains(&edits(name, meant)) && table.get("criterion").is_none() {
            let message = format!(
                "unknown dimension `rubric.{name}`; did you mean `rubric.{meant}`? A new one needs \
                 a `criterion`"
            );
            return Some(Problem::new(format!("rubric.{name}"), message));
        }
    }
    None
}

/// Every value that is not a table, with the keys that lead to it.
pub(super) fn leaves(value: &Value) -> Vec<(Vec<String>, Value)> {
    let Value::Object(table) = value else {
        return vec![(Vec::new(), value.clone())];
    };
    let mut found = Vec::new();
    for (name, inner) in table {
        for (mut path, leaf) in leaves(inner) {
            path.insert(0, name.clone());
            found.push((path, leaf));
        }
    }
    found
}
