//! Takes keys and passwords out of a state as it is read, so that nothing later can show them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::text::pattern;

pub const HIDDEN: &str = "‹hidden›";

/// How the name of a secret ends. `tokens` are counted, not kept secret.
const NAMES: &str = "api[_ -]?keys?|(?:access|secret|private|subscription|openai|auth)[_-]?key\
    |secret|password|passwd|authorization|credentials?|cookies?|token|密钥|密码|令牌";

pub fn hide_secrets(value: &mut Value) {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i)(?:{NAMES})$")));
    match value {
        Value::String(text) => {
            if let Cow::Owned(clean) = hide_secrets_in(text) {
                *text = clean;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(hide_secrets),
        Value::Object(fields) => {
            for (name, value) in fields {
                if NAME.is_match(name) {
                    hide_text(value)
                } else {
                    hide_secrets(value)
                }
            }
        }
        _ => {}
    }
}

fn hide_text(value: &mut Value) {
    match value {
        Value::String(text) if !text.is_empty() => *text = HIDDEN.to_owned(),
        Value::Array(items) => items.iter_mut().for_each(hide_text),
        Value::Object(fields) => fields.values_mut().for_each(hide_text),
        _ => {}
    }
}

/// Those that give themselves away: by a vendor's prefix, or by what stands before them.
pub fn hide_secrets_in(text: &str) -> Cow<'_, str> {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let by_prefix = r"(?-u:\b)(?:sk-(?:proj-|ant-|or-)[\w&&[:ascii:]-]{8,}|sk-[A-Za-z0-9]{16,}|(?:tvly-|pplx-|gsk_|hf_|lsv2_|gh[pos]_|xox[bp]-|AIza|AKIA)[\w&&[:ascii:]-]{16,})";
        let bearer = r"(?<a>Bearer )[\w&&[:ascii:].~+/=-]{12,}";
        let in_address = r"(?<b>://[^\s/:@]+:)[^\s/@]+(?<c>@)";
        let assigned =
            format!(r#"(?<d>(?i:{NAMES})(?:=['"]?|['"]: ?['"]))[[:graph:]&&[^'"&,;)]]{{4,}}"#);
        pattern(&[by_prefix, bearer, in_address, &assigned].join("|"))
    });
    SECRET.replace_all(text, format!("${{a}}${{b}}${{d}}{HIDDEN}${{c}}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_go_by_name_and_by_shape_and_the_rest_stays() {
        let mut state = json!({
            "OPENAI_API_KEY": "x",
            "llm": { "headers": { "Authorization": "y" }, "max_tokens": 5, "token": 7 },
            "error": "bad key sk-abcdefghijklmnop1234 for postgres://me:pw@db/x?api_key=abcd&q=1",
            "report": "risk-adjusted-returns-of-sk-hynix-and-others; the token count",
        });
        hide_secrets(&mut state);
        let expected = json!({
            "OPENAI_API_KEY": HIDDEN,
            "llm": { "headers": { "Authorization": HIDDEN }, "max_tokens": 5, "token": 7 },
            "error": "bad key ‹hidden› for postgres://me:‹hidden›@db/x?api_key=‹hidden›&q=1",
            "report": "risk-adjusted-returns-of-sk-hynix-and-others; the token count",
        });
        assert_eq!(state, expected);
    }
}
