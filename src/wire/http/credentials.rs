//! Takes credentials out of requests and replies before they are saved.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;
use url::form_urlencoded;

use crate::text::preview;
use crate::text::secrets::{self, HIDDEN, Known, STAND_IN};

/// Names that may or may not mean a secret: a `pageToken` is none.
const DOUBTFUL_NAMES: [&str; 4] = ["key", "sig", "auth", "assertion"];
const DOUBTFUL_ENDINGS: [&str; 4] = ["token", "signature", "_assertion", "accesskeyid"];

pub(super) fn hide(text: &str, known: &Known) -> String {
    secrets::by_shape_apart(&known.hide_values(text)).into_owned()
}

pub(super) fn hide_in_address(address: &str, known: &Known) -> String {
    match address.split_once('?') {
        Some((path, query)) => hide(path, known) + "?" + &hide_in_form(query, known),
        None => hide(address, known),
    }
}

pub(super) fn hide_in_form(text: &str, known: &Known) -> String {
    let mut hidden = form_urlencoded::Serializer::new(String::new());
    for (name, value) in form_urlencoded::parse(text.as_bytes()) {
        let mut value = Value::from(value);
        hide_field(&name, &mut value, known, 0);
        hidden.append_pair(&hide(&name, known), value.as_str().unwrap_or_default());
    }
    hidden.finish()
}

/// A name marks a secret down to `depth` levels below this field. A doubtful one gets a
/// fingerprint, so that it still tells two requests apart.
pub(super) fn hide_field(name: &str, value: &mut Value, known: &Known, depth: usize) {
    let lower = name.to_lowercase();
    let is_doubtful = DOUBTFUL_NAMES.contains(&&*lower)
        || DOUBTFUL_ENDINGS.iter().any(|end| lower.ends_with(end));
    if is_doubtful {
        let text = known.hide_values(&preview(value));
        let is_hidden = text.starts_with(HIDDEN.trim_end_matches('›'));
        *value = if is_hidden {
            text
        } else {
            secrets::fingerprint(&text)
        }
        .into();
        return;
    } else if secrets::is_name(name) {
        *value = HIDDEN.into();
        return;
    }
    match value {
        Value::Object(fields) if depth > 0 => {
            (fields.iter_mut()).for_each(|(name, inner)| hide_field(name, inner, known, depth - 1));
        }
        Value::Array(items) if depth > 0 => {
            (items.iter_mut()).for_each(|item| hide_field("", item, known, depth - 1));
        }
        _ => secrets::each_string(value, &mut |text| *text = hide(text, known)),
    }
}

/// `body` with a stand-in for each credential that it hands out, if it does so as a token endpoint
/// does, in JSON or as a form. Those are added to `known`.
pub(super) fn without_issued(body: &str, known: &mut Known) -> Option<String> {
    let is_form = body.contains('=') && !body.trim().contains([' ', '\n', '<', '{']);
    let mut fields = match is_form {
        true => form_urlencoded::parse(body.trim().as_bytes())
            .into_owned()
            .collect(),
        false => serde_json::from_str(body).ok()?,
    };
    let issued = Some(secrets::take_issued(&mut fields)).filter(|issued| !issued.is_empty())?;
    known.add(issued.iter().map(String::as_str));
    secrets::each_string(&mut fields, &mut |text| {
        if text != STAND_IN {
            *text = known.hide_values(text);
        }
    });
    let Some(fields) = fields.as_object().filter(|_| is_form) else {
        return Some(fields.to_string());
    };
    let pairs = fields
        .iter()
        .map(|(name, value)| (name, value.as_str().unwrap_or_default()));
    Some(
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish(),
    )
}

/// A stream without the known secrets that are cut in pieces between its events. The texts at one
/// place in successive events count as one text, whatever the format.
pub(super) fn hide_across_events(stream: &str, known: &Known) -> String {
    let mut lines = stream.split_inclusive('\n').map(Line::new).collect_vec();
    let mut places = BTreeMap::<String, Vec<&mut String>>::new();
    for line in &mut lines {
        gather(&mut line.event, String::new(), &mut places);
    }
    for pieces in places.values_mut() {
        let joined: String = pieces.iter().map(|piece| piece.as_str()).collect();
        let (secrets, mut at) = (known.places_in(&joined), 0);
        for piece in pieces.iter_mut().filter(|_| !secrets.is_empty()) {
            let mut clean = String::new();
            for character in piece.chars() {
                match secrets.iter().find(|secret| secret.contains(&at)) {
                    Some(secret) if secret.start == at => clean += HIDDEN,
                    Some(_) => {}
                    None => clean.push(character),
                }
                at += character.len_utf8();
            }
            **piece = clean;
        }
    }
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
