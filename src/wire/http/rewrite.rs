//! Rewrites what a reply says and leaves its envelope alone, whatever the format.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use serde_json::Value;

/// Puts `new` in each range that `find` gives. The texts at one place in successive events count
/// as one text, since a stream cuts its words in pieces.
pub(super) fn texts(body: &str, find: impl Fn(&str) -> Vec<Range<usize>>, new: &str) -> String {
    let mut lines = Line::all(body);
    let mut places = BTreeMap::<String, Vec<&mut String>>::new();
    for line in &mut lines {
        gather(&mut line.event, String::new(), &mut places);
    }
    for pieces in places.values_mut() {
        let joined: String = pieces.iter().map(|piece| piece.as_str()).collect();
        let (ranges, mut at) = (find(&joined), 0);
        for piece in pieces.iter_mut().filter(|_| !ranges.is_empty()) {
            let mut rewritten = String::new();
            for character in piece.chars() {
                match ranges.iter().find(|range| range.contains(&at)) {
                    Some(range) if range.start == at => rewritten += new,
                    Some(_) => {}
                    None => rewritten.push(character),
                }
                at += character.len_utf8();
            }
            **piece = rewritten;
        }
    }
    lines.iter().map(Line::text).collect()
}

/// Puts `new` for each `old` object. Some formats give a tool's arguments as one.
pub(super) fn objects(body: &str, old: &Value, new: &Value) -> String {
    fn replace(value: &mut Value, old: &Value, new: &Value) {
        match value {
            _ if value == old => value.clone_from(new),
            Value::Array(items) => items.iter_mut().for_each(|item| replace(item, old, new)),
            Value::Object(fields) => fields.values_mut().for_each(|item| replace(item, old, new)),
            _ => {}
        }
    }
    let mut lines = Line::all(body);
    lines
        .iter_mut()
        .for_each(|line| replace(&mut line.event, old, new));
    lines.iter().map(Line::text).collect()
}

/// A line of a stream, and the event on it; null if there is none.
struct Line<'a> {
    before: &'a str,
    json: &'a str,
    after: &'a str,
    event: Value,
}

impl<'a> Line<'a> {
    /// A body that is one JSON value is one line, however it is indented.
    fn all(body: &'a str) -> Vec<Self> {
        match Self::new(body) {
            whole if !whole.event.is_null() => vec![whole],
            _ => body.split_inclusive('\n').map(Self::new).collect_vec(),
        }
    }

    fn new(line: &'a str) -> Self {
        let (before, rest) = line.split_at(line.find(['{', '[']).unwrap_or(0));
        let (json, after) = rest.split_at(rest.trim_end().len());
        let event = serde_json::from_str(json).unwrap_or_default();
        Self {
            before,
            json,
            after,
            event,
        }
    }

    fn text(&self) -> String {
        let is_changed =
            serde_json::from_str::<Value>(self.json).is_ok_and(|sent| sent != self.event);
        let changed = is_changed.then(|| self.event.to_string());
        [
            self.before,
            changed.as_deref().unwrap_or(self.json),
            self.after,
        ]
        .concat()
    }
}

fn gather<'a>(
    value: &'a mut Value,
    place: String,
    all: &mut BTreeMap<String, Vec<&'a mut String>>,
) {
    match value {
        Value::String(text) => all.entry(place).or_default().push(text),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| gather(item, place.clone(), all)),
        Value::Object(fields) => {
            (fields.iter_mut())
                .for_each(|(name, inner)| gather(inner, format!("{place}/{name}"), all));
        }
        _ => {}
    }
}
