//! Checks an output against the user's `[rules.NAME]`.

use regex::Regex;
use serde_json::json;

use super::Submission;
use crate::config::Rule;
use crate::engine::{Halt, Lane};
use crate::loops::{needed, template};
use crate::run::Violation;
use crate::services::Command;
use crate::text::count_words;
use crate::text::format::as_text;

const LACKS_FIELD: &str = "cannot be checked, as the item lacks a field that the rule uses";

/// The enabled rules that `submission` breaks. `section` says in each what the output is.
pub async fn violations(
    lane: &mut Lane<'_>,
    section: &str,
    submission: &Submission<'_>,
) -> Result<Vec<Violation>, Halt> {
    let rules = &lane.cx.settings.rules;
    let mut violations = Vec::new();
    for (name, rule) in rules.enabled() {
        let (subject, text) = match &rule.field {
            Some(field) => (format!("`{field}`"), as_text(&submission.output[field])),
            None => ("it".to_owned(), as_text(submission.output)),
        };
        let breach = breach(lane, name, rule, &text, submission).await?;
        violations.extend(breach.map(|breach| Violation {
            rule: name.to_owned(),
            section: section.to_owned(),
            penalty: rules.penalty_of(rule),
            blocking: rule.blocking,
            text: format!("{subject} {breach}"),
        }));
    }
    Ok(violations)
}

/// The first demand of `rule` that `text` does not meet. Demands that take a call come last.
async fn breach(
    lane: &mut Lane<'_>,
    name: &str,
    rule: &Rule,
    text: &str,
    submission: &Submission<'_>,
) -> Result<Option<String>, Halt> {
    let fill = |source| template::render(&format!("rules.{name}.contains"), source, submission);
    let Ok(wanted) = rule.contains.as_deref().map(fill).transpose() else {
        return Ok(Some(LACKS_FIELD.to_owned()));
    };
    if let Some(breach) = breach_in_text(text, rule, wanted.as_deref())? {
        return Ok(Some(breach));
    }
    if let Some(file) = &rule.quotes
        && !needed(lane.has_quotation(file, text).await?)?
    {
        let breach = format!("is not in {file}; copy it from there word for word");
        return Ok(Some(breach));
    }
    let Some(line) = &rule.command else {
        return Ok(None);
    };
    let mut command = Command::new(line.clone(), rule.timeout());
    command.stdin = text.to_owned();
    command.item = submission.item.map(|item| json!(item).to_string());
    let ran = needed(lane.command(name, &command).await?)?;
    let has_failed = ran.failure.is_some();
    Ok(has_failed.then(|| format!("fails its check: {}", ran.transcript())))
}

/// The first unmet demand among those that take no call. `wanted` is `contains`, filled in.
fn breach_in_text(text: &str, rule: &Rule, wanted: Option<&str>) -> anyhow::Result<Option<String>> {
    let (words, lower) = (count_words(text), text.trim().to_lowercase());
    let matches = rule.matches.as_deref().map(Regex::new).transpose()?;
    let forbids = rule.forbids.as_deref().map(Regex::new).transpose()?;
    let is_chosen = |choice: &String| choice.to_lowercase() == lower;
    let breach = if let Some(part) = wanted.filter(|part| !lower.contains(&part.to_lowercase())) {
        format!("must contain “{part}”")
    } else if let Some(pattern) = matches.filter(|pattern| !pattern.is_match(text)) {
        format!("must match {pattern}")
    } else if let Some(found) = forbids.and_then(|pattern| pattern.find(text)) {
        format!("must not contain “{}”", found.as_str().replace('\n', "\\n"))
    } else if !rule.one_of.is_empty() && !rule.one_of.iter().any(is_chosen) {
        format!("must be one of {}", rule.one_of.join(", "))
    } else if let Some(least) = rule.min_words.filter(|least| words < *least) {
        format!("has {words} words, and needs {least}")
    } else if let Some(most) = rule.max_words.filter(|most| words > *most) {
        format!("has {words} words, and may have {most}")
    } else {
        return Ok(None);
    };
    Ok(Some(breach))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_demand_says_what_is_wrong() {
        let one_of = "one_of = ['met', 'unmet']";
        for (rule, text, breach) in [
            ("matches = '^\\d+$'", "42", ""),
            ("matches = '^\\d+$'", "42 t", "must match ^\\d+$"),
            ("forbids = '(?i)logo'", "A Logo.", "must not contain “Logo”"),
            (one_of, " Met\n", ""),
            (one_of, "me", "must be one of met, unmet"),
            ("min_words = 3", "潮汐", "has 2 words, and needs 3"),
            ("max_words = 2", "a b", ""),
            ("max_words = 2", "a b c", "has 3 words, and may have 2"),
            ("contains = 'Fox'", "a fox", ""),
            ("contains = 'Fox'", "a dog", "must contain “Fox”"),
        ] {
            let rule: Rule = toml::from_str(rule).unwrap();
            let found = breach_in_text(text, &rule, rule.contains.as_deref()).unwrap();
            assert_eq!(found.unwrap_or_default(), breach, "{text}");
        }
    }
}
