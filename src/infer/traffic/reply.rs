//! A model's reply as fields, from JSON, from JSON that a small model got wrong, or from tags.

use std::sync::LazyLock;

use itertools::chain;
use regex::Regex;
use serde_json::{Map, Value};

use crate::infer::json_within;
use crate::text::{markdown, pattern};

/// The field for what a reply says outside its JSON or its tags.
pub const PROSE: &str = "prose";
/// Tags that lie deeper than this are the markup of a text.
const TAG_DEPTH: usize = 3;
/// Most tags of one level that are read.
const MOST_TAGS: usize = 200;

/// Absent for plain prose.
pub fn fields(reply: &str) -> Option<Value> {
    let (mut fields, outside) = json(reply).or_else(|| tags(reply, TAG_DEPTH))?;
    let outside = outside.replace("```json", "").replace("```", "");
    if outside.contains(char::is_alphabetic) {
        fields.entry(PROSE).or_insert(outside.trim().into());
    }
    Some(fields.into())
}

/// The texts within a reply that a program may take out of it: fields, and blocks of code.
pub fn texts(reply: &str, fields: Option<&Value>) -> Vec<String> {
    let blocks = markdown::code(reply).into_iter().map(|range| &reply[range]);
    let code = blocks.filter_map(|block| block.split_once('\n')?.1.rsplit_once('\n'));
    let code = code.filter(|(code, _)| !code.trim_start().starts_with('{'));
    let strings = fields.map(strings).unwrap_or_default();
    chain(strings, code.map(|(code, _)| code))
        .map(String::from)
        .collect()
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// The object in `reply`, and the text around it.
fn json(reply: &str) -> Option<(Map<String, Value>, String)> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\{\s*["'“]?\w[^\n:：{}]*[:：]"#));
    let start = OPENING.find(reply)?.start();
    let (before, rest) = reply.split_at(start);
    let (braced, after) = rest.split_at(rest.rfind('}').map_or(rest.len(), |end| end + 1));
    let fields = match json_within(braced) {
        Some(Value::Object(fields)) => fields,
        // Braces in the middle of a text are more likely its code.
        _ if before.trim_end().ends_with("json") || !before.trim().contains('\n') => salvaged(rest),
        _ => return None,
    };
    (!fields.is_empty()).then(|| (fields, format!("{before}\n{after}")))
}

/// The pairs of an object that has stray commas or the wrong quotes, or that is cut off.
fn salvaged(text: &str) -> Map<String, Value> {
    const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*'|“[^”]*”"#;
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(STRING));
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r#"["'“]?(\w[\w ]*)["'”]?\s*[:：]\s*(?:(?<list>\[(?:\s*(?:{STRING})\s*[,，]?)*)|(?<one>{STRING}|[0-9.]+(?:/[0-9]+)?|(?i:true|false)))"#
        ))
    });
    let scalar = |text: &str| -> Value {
        let bare = || text.trim_matches(['"', '\'', '“', '”']).into();
        let parsed = serde_json::from_str(text).ok();
        let flag = || text.to_lowercase().parse::<bool>().ok().map(Value::from);
        parsed.or_else(flag).unwrap_or_else(bare)
    };
    let mut fields = Map::new();
    for pair in PAIR.captures_iter(text) {
        let value = match pair.name("list") {
            Some(list) => (ITEM
                .find_iter(list.as_str())
                .map(|item| scalar(item.as_str())))
            .collect(),
            None => scalar(&pair["one"]),
        };
        add(&mut fields, &pair[1], value);
    }
    fields
}

/// The outermost tags of `text`, and the text around them.
fn tags(text: &str, depth: usize) -> Option<(Map<String, Value>, String)> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(\w[\w-]*)(?: [^<>]*)?>"));
    let (mut fields, mut outside, mut rest) = (Map::new(), String::new(), text);
    for _ in 0..MOST_TAGS {
        let Some(tag) = TAG.captures(rest) else { break };
        let (before, after) = (
            &rest[..tag.get_match().start()],
            &rest[tag.get_match().end()..],
        );
        outside += before;
        rest = after;
        if let Some((content, after)) = after.split_once(&format!("</{}>", &tag[1])) {
            let inner = (depth > 1).then(|| tags(content, depth - 1)).flatten();
            let value = match inner.filter(|(_, around)| around.trim().is_empty()) {
                Some((fields, _)) => fields.into(),
                None => content.trim().into(),
            };
            add(&mut fields, &tag[1], value);
            rest = after;
        }
    }
    (!fields.is_empty()).then(|| (fields, outside + rest))
}

/// A name that comes again makes a list.
fn add(fields: &mut Map<String, Value>, name: &str, value: Value) {
    match fields.get_mut(name) {
        Some(Value::Array(items)) => items.push(value),
        Some(first) => *first = vec![first.take(), value].into(),
        None => drop(fields.insert(name.to_owned(), value)),
    }
}
