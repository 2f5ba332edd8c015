//! Takes credentials out of requests and replies before they are saved. Each that is found becomes
//! known, since a reply may repeat it.

use serde_json::Value;
use url::form_urlencoded;

use crate::text::preview;
use crate::text::secrets::{self, HIDDEN, Known, STAND_IN};

/// Names that may or may not mean a secret: a `pageToken` is none.
const DOUBTFUL_NAMES: [&str; 4] = ["key", "sig", "auth", "assertion"];
const DOUBTFUL_ENDINGS: [&str; 4] = ["token", "signature", "_assertion", "accesskeyid"];
/// Names in a query that mean a key where the value is as long as one.
const KEYS_IF_LONG: [&str; 6] = ["key", "appid", "app_id", "appkey", "app_key", "code"];
const LEAST_KEY_BYTES: usize = 16;

pub(super) fn hide(text: &str, known: &Known) -> String {
    secrets::by_shape_apart(&known.hide_values(text)).into_owned()
}

pub(super) fn hide_in_address(address: &str, known: &mut Known) -> String {
    match address.split_once('?') {
        Some((path, query)) => hide(path, known) + "?" + &hide_in_form(query, known),
        None => hide(address, known),
    }
}

pub(super) fn hide_in_form(text: &str, known: &mut Known) -> String {
    known.extend(keys_in(text).iter().map(String::as_str));
    let mut hidden = form_urlencoded::Serializer::new(String::new());
    for (name, value) in form_urlencoded::parse(text.as_bytes()) {
        let mut value = Value::from(value);
        hide_field(&name, &mut value, known, Names::OfAnyValue);
        hidden.append_pair(&hide(&name, known), value.as_str().unwrap_or_default());
    }
    hidden.finish()
}

/// `conversation` names the fields that hold one, if this is a model's request.
pub(super) fn hide_in_body(body: &mut Value, known: &mut Known, conversation: Option<&[&str]>) {
    let Some((fields, conversation)) = body.as_object_mut().zip(conversation) else {
        return hide_field("", body, known, Names::OfAnyValue);
    };
    for (name, value) in fields {
        match conversation.contains(&name.as_str()) {
            true => secrets::each_string(value, &mut |text| *text = hide(text, known)),
            false => hide_field(name, value, known, Names::OfTexts),
        }
    }
}

/// Which fields a name may mark as secret.
#[derive(Clone, Copy, PartialEq)]
enum Names {
    OfAnyValue,
    /// An object under the name `password` is part of a schema, and is kept.
    OfTexts,
}

/// A field with a doubtful name gets a fingerprint, so that it still tells two requests apart.
fn hide_field(name: &str, value: &mut Value, known: &mut Known, names: Names) {
    let may_be_secret = names == Names::OfAnyValue || value.is_string();
    match value {
        _ if may_be_secret && is_doubtful(name) => *value = apart(&preview(value), known).into(),
        _ if may_be_secret && secrets::is_name(name) => {
            known.extend(std::mem::replace(value, HIDDEN.into()).as_str().into_iter());
        }
        Value::Object(fields) => {
            (fields.iter_mut()).for_each(|(name, inner)| hide_field(name, inner, known, names));
        }
        Value::Array(items) => {
            (items.iter_mut()).for_each(|item| hide_field("", item, known, names))
        }
        Value::String(text) => *text = hide(text, known),
        _ => {}
    }
}

fn is_doubtful(name: &str) -> bool {
    let lower = name.to_lowercase();
    DOUBTFUL_NAMES.contains(&&*lower) || DOUBTFUL_ENDINGS.iter().any(|end| lower.ends_with(end))
}

fn apart(text: &str, known: &Known) -> String {
    let text = known.hide_values(text);
    match text.starts_with(HIDDEN.trim_end_matches('›')) {
        true => text,
        false => secrets::fingerprint(&text),
    }
}

/// The values in `query` that are surely credentials.
fn keys_in(query: &str) -> Vec<String> {
    let is_key = |(name, value): &(String, String)| {
        let is_long = value.len() >= LEAST_KEY_BYTES && !value.contains(' ');
        let name = name.to_lowercase();
        (secrets::is_name(&name) && !is_doubtful(&name))
            || (is_long && KEYS_IF_LONG.contains(&&*name))
    };
    let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
    pairs.filter(is_key).map(|(_, value)| value).collect()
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
