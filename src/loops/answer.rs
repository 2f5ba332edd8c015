//! Finds a model's answer among its fences and pleasantries, without guessing.

use serde_json::{Deserializer, Value};

/// The one JSON object in `answer`, and what had to be mended to get it.
pub fn object(answer: &str) -> Result<(Value, Option<&'static str>), String> {
    if let Ok(whole @ Value::Object(_)) = serde_json::from_str(answer) {
        return Ok((whole, None));
    }
    match embedded(answer) {
        Ok(value) => Ok((value, Some("took the JSON out of the text around it"))),
        Err(error) => match embedded(&without_bad_escapes(answer)) {
            Ok(value) => Ok((value, Some("removed backslashes that JSON does not allow"))),
            Err(_) => Err(error),
        },
    }
}

pub fn is_object(text: &str) -> bool {
    matches!(serde_json::from_str(text), Ok(Value::Object(_)))
}

/// The object at the first opening in `text`. An object inside a broken one is not the answer.
fn embedded(text: &str) -> Result<Value, String> {
    let opening = |text: &str| {
        let mut braces = text.match_indices('{').map(|(at, _)| at);
        braces.find(|at| text[at + 1..].trim_start().starts_with(['"', '}']))
    };
    let start = opening(text).ok_or("it holds no JSON object")?;
    let mut values = Deserializer::from_str(&text[start..]).into_iter::<Value>();
    let value = values.next().unwrap_or(Ok(Value::Null));
    let value = value.map_err(|error| format!("it is not valid JSON: {error}"))?;
    match opening(&text[start + values.byte_offset()..]) {
        Some(_) => Err("it holds more than one JSON object".to_owned()),
        None => Ok(value),
    }
}

fn without_bad_escapes(text: &str) -> String {
    let mut mended = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (c, (c == '\\').then(|| chars.next()).flatten()) {
            (_, Some(next)) if "\"\\/bfnrtu".contains(next) => mended.extend([c, next]),
            (c, None) | (_, Some(c)) => mended.push(c),
        }
    }
    mended
}

/// A mark from 0 to 100. Another scale is converted only where the reply states it.
pub fn mark(value: &Value) -> Result<f64, String> {
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let mark = match value {
        Value::String(text) => match text.trim().trim_end_matches(['分', '%']).split_once('/') {
            Some((part, whole)) => number(part).zip(number(whole)).map(|(a, b)| a * 100.0 / b),
            None => number(text.trim().trim_end_matches(['分', '%'])),
        },
        other => other.as_f64(),
    };
    // A fraction below 1 may be meant on a scale of 0 to 1.
    mark.filter(|mark| *mark == 0.0 || (1.0..=100.0).contains(mark))
        .ok_or_else(|| format!("must be a whole number from 0 to 100, not {value}"))
}

/// The text of a field, unless it is empty or the placeholder of a prompt's example.
pub fn words(value: &Value) -> Option<String> {
    let text = crate::text::one_line(value.as_str()?);
    let is_placeholder = text.starts_with('<') && text.ends_with('>');
    (!is_placeholder && text.contains(char::is_alphanumeric)).then_some(text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::{json_value, jumble};
    use crate::wire::without_thinking;

    fn found_in(text: &str) -> Option<Value> {
        Some(object(&without_thinking(text)).ok()?.0)
    }

    #[test]
    fn json_is_mended_only_where_its_meaning_is_certain() {
        let quoting = r#"{"a":"what does \"x\": mean, }"}"#;
        let fenced = "Verdict:\n```json\n{\"a\":72}\n```\nHope that helps {:";
        let badly_escaped = r#"{"a":"the port\'s fee in \$"}"#;
        for (answer, expected) in [
            (quoting, Some(json!({ "a": "what does \"x\": mean, }" }))),
            (fenced, Some(json!({ "a": 72 }))),
            (badly_escaped, Some(json!({ "a": "the port's fee in $" }))),
            (r#"{"a":["缺少"装机容量"数据"]}"#, None),
            (r#"{"a":{"score":8},"b":"#, None),
            (r#"Draft {"a":95}, final {"a":61}"#, None),
            ("I see 3 weak spots.", None),
        ] {
            assert_eq!(found_in(answer), expected, "{answer}");
        }
    }

    #[test]
    fn a_mark_is_never_clamped_or_guessed() {
        for (value, expected) in [
            (json!("85.5"), Some(85.5)),
            (json!("8/10"), Some(80.0)),
            (json!("85分"), Some(85.0)),
            (json!(0), Some(0.0)),
            (json!(7200), None),
            (json!(-5), None),
            (json!(0.9), None),
            (json!("1/0"), None),
            (json!(null), None),
        ] {
            assert_eq!(mark(&value).ok(), expected, "{value}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn fuzz_an_answer_is_an_object_and_a_mark_is_in_range(
            text in jumble("<think>|</think>|{|}|\"|\"a\"|:|,|\\|\\'|`|```json\n|8|10|.|/|0|-|e9|\
                            分|%|NaN|inf| "),
        ) {
            prop_assert!(found_in(&text).is_none_or(|value| value.is_object()));
            for length in 0..6 {
                let mark = mark(&text.chars().take(length).collect::<String>().into());
                prop_assert!(mark.map_or(true, |mark| (0.0..=100.0).contains(&mark)));
            }
        }

        #[test]
        fn fuzz_a_valid_verdict_is_never_rewritten(gaps in json_value()) {
            let verdict = json!({ "gaps": gaps });
            for text in [
                format!("{verdict}"),
                format!("{verdict:#}"),
                format!("<think>{{\"gaps\": 1}}</think>```json\n{verdict}\n```"),
            ] {
                prop_assert_eq!(found_in(&text), Some(verdict.clone()), "{}", text);
            }
        }
    }
}
