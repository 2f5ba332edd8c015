//! Takes credentials out of requests and replies before they are saved.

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
