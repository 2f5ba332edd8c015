//! Turns a key that does not exist into the one that was meant.

use serde_json::Value;

use super::Kind;

/// Keys that have no default, and so cannot be found among the defaults.
const OPTIONAL_KEYS: [&str; 8] = [
    "models.worker.model",
    "models.worker.base_url",
    "models.worker.api_key_env",
    "models.worker.temperature",
    "search.searxng",
    "search.folder",
    "budget.cost",
    "budget.seconds",
];

/// The name that is fewest edits away from `typed`, with names that contain it first.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    names.into_iter().min_by_key(|name| {
        let edits = strsim::damerau_levenshtein(&typed, name);
        (
            edits > 2 && !name.contains(&typed) && !typed.contains(name),
            edits,
        )
    })
}

/// Rewords serde's `message` about `key`. `known` holds the default settings.
pub(super) fn explain(key: &str, message: &str, known: &Value) -> String {
    let Some(rest) = message.strip_prefix("unknown field") else {
        let plain = [
            ("usize", "a whole number, 0 or more"),
            ("u64", "a whole number, 0 or more"),
            ("f64", "a number"),
            ("a sequence", "a list such as [\"a\", \"b\"]"),
            ("a boolean", "true or false"),
        ];
        let message = match message.rsplit_once("expected ") {
            Some((found, kind)) if kind.starts_with("struct") => format!("{found}expected a table"),
            Some((found, kind)) => {
                let kind = plain
                    .iter()
                    .find(|(name, _)| *name == kind)
                    .map_or(kind, |(_, s)| s);
                format!("{found}expected {kind}")
            }
            None => message.to_owned(),
        };
        return format!("`{key}`: {message}");
    };
    let (table, typed) = key.split_at(key.rfind('.').map_or(0, |dot| dot + 1));
    let siblings = rest.split('`').skip(3).step_by(2);
    let sibling = nearest(typed, siblings).unwrap_or_default();
    let defaults = leaves(known).into_iter().map(|(key, _)| key);
    let elsewhere = defaults
        .chain(OPTIONAL_KEYS.map(String::from))
        .find(|known| known.rsplit('.').next() == Some(typed))
        .filter(|_| strsim::damerau_levenshtein(typed, sibling) > 1);
    let meant = elsewhere.unwrap_or(format!("{table}{sibling}"));
    format!("unknown setting `{key}`; did you mean `{meant}`?")
}

/// A key that its type lets through, and that the loop would never read; with what is wrong.
pub(super) fn misplaced(settings: &Value, known: &Value) -> Option<(String, String)> {
    let kind: Kind = serde_json::from_value(settings.get("kind")?.clone()).ok()?;
    let is_set = |key: &&&str| {
        settings
            .get(**key)
            .is_some_and(|own| own.as_object().is_none_or(|table| !table.is_empty()))
    };
    let of_another = Kind::ALL.into_iter().find_map(|other| {
        let key = other
            .keys()
            .iter()
            .filter(is_set)
            .find(|key| !kind.keys().contains(key))?;
        let (own, other) = (kind.name(), other.name());
        Some((
            key.to_string(),
            format!("`{key}` is for kind = \"{other}\", and this loop's kind is \"{own}\""),
        ))
    });
    let unknown_in = |table: &str| {
        let names = known.get(table)?.as_object()?;
        let typed = settings
            .get(table)?
            .as_object()?
            .keys()
            .find(|own| !names.contains_key(*own))?;
        let meant = nearest(typed, names.keys().map(String::as_str))?;
        let key = format!("{table}.{typed}");
        Some((
            key.clone(),
            format!("unknown setting `{key}`; did you mean `{table}.{meant}`?"),
        ))
    };
    of_another
        .or_else(|| unknown_in("prompts"))
        .or_else(|| {
            let (key, message) = unknown_in("rules").filter(|_| kind == Kind::Report)?;
            Some((
                key,
                message + " Rules of your own are for the agent and batch loops",
            ))
        })
        .or_else(|| misspelt_dimension(settings, known))
}

/// A dimension may have any name, so only one without wording that is close to a known one counts.
fn misspelt_dimension(settings: &Value, known: &Value) -> Option<(String, String)> {
    let known = known.get("rubric")?.as_object()?;
    settings
        .get("rubric")?
        .as_object()?
        .iter()
        .find_map(|(name, table)| {
            let meant = nearest(name, known.keys().map(String::as_str))?;
            let is_close = (1..=2).contains(&strsim::damerau_levenshtein(name, meant));
            let key = format!("rubric.{name}");
            let message = format!(
                "unknown dimension `{key}`; did you mean `rubric.{meant}`? A new one needs a \
                 `criterion`"
            );
            (is_close && table.get("criterion").is_none()).then_some((key, message))
        })
}

/// Every value that is not a table, by its dotted key.
pub(super) fn leaves(value: &Value) -> Vec<(String, &Value)> {
    let Value::Object(table) = value else {
        return vec![(String::new(), value)];
    };
    let mut found = Vec::new();
    for (name, inner) in table {
        for (rest, leaf) in leaves(inner) {
            let dot = if rest.is_empty() { "" } else { "." };
            found.push((format!("{name}{dot}{rest}"), leaf));
        }
    }
    found
}
