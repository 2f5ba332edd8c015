//! Takes keys and passwords out of other programs' text, so that nothing later can show them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::pattern;

pub const HIDDEN: &str = "‹hidden›";
/// What a replayed program gets in place of a credential. It must fit in a header.
pub const STAND_IN: &str = "hidden-by-loopscope";

/// Names that mean a secret wherever they stand.
pub const NAMES: &str = "api[_ -]?keys?|(?:access|secret|private|subscription|auth|openai|azure\
    |tavily|serper|serpapi|anthropic|deepseek|dashscope)[_-]?key|secrets?|password|passwd\
    |authorization|credentials?|cookies?|密钥|密码|令牌";
/// What vendors begin their keys with.
const VENDORS: &str = "sk-(?:proj|ant|or)-|tvly-|pplx-|gsk_|hf_|lsv2_|gh[pos]_|xox[bp]-|AIza|AKIA";
/// Fewest bytes of a secret. Less, such as a local server's `EMPTY`, would match ordinary words.
const SHORTEST: usize = 8;
/// Fewest bytes of a key that cannot be a placeholder, such as the name of a local server.
const SURE: usize = 16;

/// Whether a field or variable of this name holds a secret. `tokens` is a count, and does not.
pub fn is_name(name: &str) -> bool {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!("(?i)(?:{NAMES}|token)$|^api_?key_")));
    NAME.is_match(name)
}

/// Whether `text` has a private key or a vendor's key, as against a name such as `hf_hub_download`.
pub fn has_key(text: &str) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let prefixes = format!("{VENDORS}|sk-[A-Za-z0-9]{{8}}|sk_live_|github_pat_|glpat-|xai-");
        let private = r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n)+[A-Za-z0-9+/]";
        let vendor = format!(r"(?-u:\b)(?:{prefixes})(?<key>[A-Za-z0-9_-]{{16,}})");
        pattern(&format!("{private}|{vendor}"))
    });
    let is_random = |key: regex::Match| {
        let key = key.as_str();
        key.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
            && !key.contains("EXAMPLE")
    };
    KEY.captures_iter(text)
        .any(|found| found.name("key").is_none_or(is_random))
}

/// Hides secrets by the name of their field, and by their shape.
pub fn hide_secrets(value: &mut Value) {
    let is_header = |name: &str| name.len() < 32 && name.contains(['-', '_']) && is_name(name);
    match value {
        Value::String(text) => {
            if let Cow::Owned(clean) = by_shape(text) {
                *text = clean;
            }
        }
        Value::Array(items) => match &mut items[..] {
            [Value::String(name), header @ Value::String(_)] if is_header(name) => hide_all(header),
            items => items.iter_mut().for_each(hide_secrets),
        },
        Value::Object(fields) => {
            let name = fields.get("name").and_then(Value::as_str);
            let names_secret = name.is_some_and(is_name);
            for (name, value) in fields.iter_mut() {
                let is_count = value.is_number() && name.to_lowercase().ends_with("token");
                match (is_name(name) && !is_count) || (names_secret && name == "value") {
                    true => hide_all(value),
                    false => hide_secrets(value),
                }
            }
            if fields.keys().any(|name| by_shape(name) != *name) {
                for (name, value) in std::mem::take(fields) {
                    fields.insert(by_shape(&name).into_owned(), value);
                }
            }
        }
        _ => {}
    }
}

/// Whether [`hide_secrets`] might change `value`.
pub fn may_hold_secret(value: &Value) -> bool {
    const LONGEST_NAME: usize = 200;
    let is_suspect = |text: &str| {
        shapes().is_match(text)
            || is_name(&text[text.floor_char_boundary(text.len().saturating_sub(LONGEST_NAME))..])
    };
    match value {
        Value::String(text) => is_suspect(text),
        Value::Array(items) => items.iter().any(may_hold_secret),
        Value::Object(fields) => fields
            .iter()
            .any(|(name, value)| is_suspect(name) || may_hold_secret(value)),
        _ => false,
    }
}

fn hide_all(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_all),
        Value::Object(fields) => fields.values_mut().for_each(hide_all),
        Value::Null | Value::Bool(_) => {}
        Value::String(text) if text.is_empty() => {}
        Value::String(_) | Value::Number(_) => *value = HIDDEN.into(),
    }
}

/// Hides the secrets that show by a vendor's prefix, or by what stands before them.
pub fn by_shape(text: &str) -> Cow<'_, str> {
    shapes().replace_all(text, |found: &Captures| around(found, HIDDEN))
}

/// Hides as [`by_shape`] does, but texts that differ still differ, in case it was no secret.
pub fn by_shape_apart(text: &str) -> Cow<'_, str> {
    shapes().replace_all(text, |found: &Captures| {
        around(found, &fingerprint(&found[0]))
    })
}

pub fn fingerprint(text: &str) -> String {
    format!("‹hidden {}›", &super::digest(text)[..6])
}

/// `mark` in place of the secret, between the parts of the match that are kept.
fn around(found: &Captures, mark: &str) -> String {
    let part = |name| found.name(name).map_or("", |part| part.as_str());
    ["a", "b", "d", "e", "part", "hook"].map(part).concat() + mark + part("c")
}

fn shapes() -> &'static Regex {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let (word, value) = ("[A-Za-z0-9_-]", r#"[[:graph:]&&[^'"&,;)\\]]"#);
        let assigns = r#"(?:=|['"]? ?[:=] ?['"])"#;
        let shapes = [
            format!(r"(?-u:\b)(?:sk-[A-Za-z0-9]{{16,}}|(?:{VENDORS}){word}{{16,}})"),
            r"(?<a>Bearer |Authorization: Basic )[A-Za-z0-9_.~+/=-]{12,}".to_owned(),
            r"(?<b>://[^\s/:@]*:)[^\s/@]+(?<c>@)".to_owned(),
            format!("(?<d>(?i:{NAMES}){assigns}){value}{{4,}}"),
            format!("(?<e>(?i:api[_-]?key): |(?i:token|[?&]key){assigns}){value}{{12,}}"),
            format!(r#"(?<part>(?i:{NAMES}|token)"\r?\n\r?\n)\S+"#),
            format!(
                r"(?<hook>/bot[0-9]+:|/(?:services/T\w+/B\w+|webhooks/[0-9]+|bot/v2/hook)/){word}{{12,}}"
            ),
        ];
        pattern(&shapes.join("|"))
    });
    &SECRET
}

/// Puts [`STAND_IN`] for each credential that a JSON reply hands out, and returns those.
pub fn take_issued(reply: &mut Value) -> Vec<String> {
    let is_issued = |name: &str| {
        let name = name.to_lowercase();
        // The token of a next page is no credential.
        let paging = ["page", "next", "continu", "cursor"];
        is_name(&name) && !paging.iter().any(|word| name.contains(word))
    };
    let is_token = |text: &str| text.len() >= SHORTEST && !text.contains(' ') && !is_word(text);
    match reply {
        Value::Array(items) => items.iter_mut().flat_map(take_issued).collect(),
        Value::Object(fields) => {
            let take = |(name, value): (&String, &mut Value)| match value {
                Value::String(text) if is_issued(name) && is_token(text) => {
                    vec![std::mem::replace(text, STAND_IN.to_owned())]
                }
                other => take_issued(other),
            };
            fields.iter_mut().flat_map(take).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether `text` is a name, or what a local server's manual gives as a key.
fn is_word(text: &str) -> bool {
    (text.len() < SURE && text.chars().all(char::is_alphabetic))
        || ["lm-studio", "not-needed"].contains(&text)
}

/// Secrets whose very text is known, so that they are found in any shape.
#[derive(Clone, Debug, Default)]
pub struct Known(Vec<Secret>);

#[derive(Clone, Debug)]
struct Secret {
    text: String,
    /// The text with any escapes; absent if it is too long for a pattern, and so found only as is.
    spellings: Option<Regex>,
}

impl Secret {
    /// JSON and addresses may escape any punctuation, as in `\/`, `\u002B` and `%3D`.
    fn new(text: &str) -> Self {
        let spelt = |c: char| match (regex::escape(&c.to_string()), u32::from(c)) {
            (plain, _) if !c.is_ascii_punctuation() => plain,
            (plain, code) => format!(r"(?:\\*{plain}|(?:\\+u00|%)(?i:{code:02x}))"),
        };
        Self {
            text: text.to_owned(),
            spellings: Regex::new(&String::from_iter(text.chars().map(spelt))).ok(),
        }
    }

    fn hide(&self, text: &str) -> String {
        match &self.spellings {
            Some(spellings) => spellings.replace_all(text, HIDDEN).into_owned(),
            None => text.replace(&self.text, HIDDEN),
        }
    }
}

impl Known {
    /// The secrets of the environment, and of `more` variables.
    pub fn in_environment(more: &[(String, String)]) -> Self {
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut variables: Vec<_> = inherited.chain(more.iter().cloned()).collect();
        variables.retain(|(name, _)| is_name(name));
        let mut known = Self::default();
        known.extend(variables.iter().map(|(_, value)| value.as_str()));
        known
    }

    /// Adds an external program's credentials, without a scheme such as `Bearer`. A short word is
    /// left out, as hiding it would garble that program's prompts.
    pub fn extend<'a>(&mut self, credentials: impl Iterator<Item = &'a str>) {
        let bare = credentials.filter_map(|text| text.split_whitespace().next_back());
        self.add(bare.filter(|secret| !is_word(secret)));
    }

    pub fn add<'a>(&mut self, credentials: impl Iterator<Item = &'a str>) {
        for secret in credentials.filter(|secret| secret.len() >= SHORTEST) {
            if !self.0.iter().any(|known| known.text == secret) {
                self.0.push(Secret::new(secret));
            }
        }
    }

    /// The secrets that are too long to be a placeholder, which a good reply may hold by chance.
    pub fn sure(&self) -> Self {
        let long = self.0.iter().filter(|secret| secret.text.len() >= SURE);
        Self(long.cloned().collect())
    }

    /// Hides these secrets but not what only looks like one, for text that must replay as it was.
    pub fn hide_values(&self, text: &str) -> String {
        let hide = |text: String, secret: &Secret| secret.hide(&text);
        self.0.iter().fold(text.to_owned(), hide)
    }

    /// Where these secrets stand in `text`, as they are spelt.
    pub fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        let matches = self
            .0
            .iter()
            .flat_map(|secret| text.match_indices(&secret.text));
        matches.map(|(at, found)| at..at + found.len()).collect()
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.hide_values(text) != text
    }

    /// `text` up to where a secret may have begun, for text that comes in pieces.
    pub fn without_opening<'a>(&self, text: &'a str) -> &'a str {
        let opening = |Secret { text: secret, .. }: &Secret| {
            let searched = text.rfind(secret).map_or(0, |at| at + secret.len());
            let first = searched.max(text.len().saturating_sub(secret.len()));
            (first..text.len())
                .find(|at| text.get(*at..).is_some_and(|end| secret.starts_with(end)))
        };
        let end = self.0.iter().filter_map(opening).min();
        &text[..end.unwrap_or(text.len())]
    }

    pub fn hide(&self, text: &str) -> String {
        by_shape(&self.hide_values(text)).into_owned()
    }

    pub fn hide_in(&self, value: &mut Value) {
        each_string(value, &mut |text| *text = self.hide_values(text));
        hide_secrets(value);
    }
}

pub fn each_string(value: &mut Value, change: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, change)),
        Value::Object(map) => map.values_mut().for_each(|item| each_string(item, change)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_go_by_name_and_by_shape() {
        for mut state in [
            json!({ "OPENAI_API_KEY": "1234", "api_key_azure": "1234", "tavily_key": "1234" }),
            json!({
                "llm": { "headers": { "Authorization": "1234" } },
                "secrets": { "a": "1234" },
            }),
            json!({ "password": 1234, "sk-abcdefghijklmnop1234": 1 }),
            json!([["x-api-key", "1234"], { "name": "HF_TOKEN", "value": "1234" }]),
            json!("bad key sk-abcdefghijklmnop1234 for redis://:1234@db/x?api_key=1234&q=1"),
            json!("API_KEY = \"1234\"; api_key: abcdefgh1234; https://a.example?key=abcdefgh1234"),
            json!("Authorization: Basic abcdefgh1234"),
        ] {
            hide_secrets(&mut state);
            assert!(!state.to_string().contains("1234"), "{state}");
        }
    }

    #[test]
    fn what_only_resembles_one_stays() {
        let state = json!({
            "llm": { "max_tokens": 5, "token": 7 },
            "url": "https://a.example/?token=doc100",
            "queries": ["the secret", "password"],
            "report": "risk-adjusted-returns-of-sk-hynix-and-others. The secret: nobody knows.",
        });
        let mut hidden = state.clone();
        hide_secrets(&mut hidden);
        assert_eq!(hidden, state);
    }

    #[test]
    fn a_key_is_found_however_it_is_escaped() {
        let mut known = Known::default();
        known.add(["ab/cd+ef-0123="].into_iter());
        for spelt in [
            "ab/cd+ef-0123=",
            r"ab\/cd+ef-0123=",
            r"ab/cd\u002Bef-0123\u003d",
            r"ab\\\/cd\\u002bef-0123=",
            "ab%2Fcd%2Bef-0123%3D",
        ] {
            assert!(known.is_in(spelt));
            assert_eq!(known.hide_values(&format!("bad {spelt}.")), "bad ‹hidden›.");
        }
        assert_eq!(known.hide_values("ab.cd+ef-0123="), "ab.cd+ef-0123=");
    }

    #[test]
    fn a_key_that_comes_in_pieces_is_held_back_until_it_is_whole() {
        let mut known = Known::default();
        known.extend(["sk-12345678s"].into_iter());
        for (text, ready) in [
            ("潮 sk-123", "潮 "),
            ("a sk-12345678s", "a sk-12345678s"),
            ("a sk-9", "a sk-9"),
        ] {
            assert_eq!(known.without_opening(text), ready);
        }
    }
}
