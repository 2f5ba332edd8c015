//! Holds an agent's answer or an item's output to the user's rules and rubric.

mod judge;

use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

pub use judge::{marks, marks_schema};

use super::retrieve::Extract;
use super::{needed, task, template};
use crate::config::Rule;
use crate::engine::{Halt, Lane};
use crate::run::{Evaluation, Violation};
use crate::services::{Command, Fields};
use crate::text::count_words;
use crate::text::format::as_text;

pub const JUDGE_PROMPT: (&str, &[&str]) = ("judge", &["item", "context", "output", "rubric"]);

#[derive(Serialize)]
pub struct Output<'a> {
    pub goal: &'a str,
    pub item: Option<&'a Fields>,
    /// What it was to be made from.
    pub context: &'a [Extract],
    /// A text, or an object of texts.
    pub output: &'a Value,
}

/// The enabled rules that `output` breaks. `section` says in each what the output is.
pub async fn violations(
    lane: &mut Lane<'_>,
    section: &str,
    output: &Output<'_>,
) -> Result<Vec<Violation>, Halt> {
    let rules = &lane.cx.settings.rules;
    let mut violations = Vec::new();
    for (name, rule) in rules.enabled() {
        let text = as_text(
            rule.field
                .as_ref()
                .map_or(output.output, |field| &output.output[field]),
        );
        let wanted = rule
            .contains
            .as_ref()
            .map(|source| template::render(&format!("rules.{name}.contains"), source, output));
        let breach = match wanted.transpose() {
            Ok(wanted) => breach_in(&text, rule, wanted.as_deref())?,
            Err(_) => {
                Some("cannot be checked, as the item lacks a field that the rule uses".to_owned())
            }
        };
        let breach = match breach {
            None => outside_breach(lane, name, &text, rule, output).await?,
            found => found,
        };
        violations.extend(breach.map(|breach| Violation {
            rule: name.to_owned(),
            section: section.to_owned(),
            penalty: rules.penalty_of(rule),
            blocking: rule.blocking,
            text: format!(
                    "{} {breach}",
                    rule.field
                        .as_ref()
                        .map_or("it".to_owned(), |field| format!("`{field}`"))
                ),
        }));
    }
    Ok(violations)
}

/// The rubric's dimensions, or why there are none.
pub async fn verdict(
    lane: &mut Lane<'_>,
    label: &str,
    output: &Output<'_>,
) -> Result<Evaluation, Halt> {
    let rubric = &lane.cx.settings.rubric;
    Ok(
        match task::ask(lane, label, judge::Judging { output, rubric }).await? {
            Ok(dimensions) => Evaluation {
                dimensions,
                ..Evaluation::default()
            },
            Err(error) => Evaluation {
                not_judged: Some(error),
                ..Evaluation::default()
            },
        },
    )
}

/// The first demand that `text` does not meet, among those that take no call.
fn breach_in(
    text: &str,
    rule: &Rule,
    wanted: Option<&str>,
) -> Result<Option<String>, regex::Error> {
    let (words, lower) = (count_words(text), text.trim().to_lowercase());
    let [matches, forbids] =
        [&rule.matches, &rule.forbids].map(|own| own.as_deref().map(Regex::new).transpose());
    let is_listed =
        rule.one_of.is_empty() || rule.one_of.iter().any(|own| own.to_lowercase() == lower);
    let breaches = [
        wanted
            .filter(|own| !lower.contains(&own.to_lowercase()))
            .map(|own| format!("must contain “{own}”")),
        matches?
            .filter(|own| !own.is_match(text))
            .map(|own| format!("must match {own}")),
        forbids?
            .and_then(|own| own.find(text))
            .map(|found| format!("must not contain “{}”", found.as_str().replace('\n', "\\n"))),
        (!is_listed).then(|| format!("must be one of {}", rule.one_of.join(", "))),
        rule.min_words
            .filter(|least| words < *least)
            .map(|least| format!("has {words} words, and needs {least}")),
        rule.max_words
            .filter(|most| words > *most)
            .map(|most| format!("has {words} words, and may have {most}")),
    ];
    Ok(breaches.into_iter().flatten().next())
}

async fn outside_breach(
    lane: &mut Lane<'_>,
    name: &str,
    text: &str,
    rule: &Rule,
    output: &Output<'_>,
) -> Result<Option<String>, Halt> {
    if let Some(file) = &rule.quotes
        && !needed(lane.has_quotation(file, text).await?)?
    {
        return Ok(Some(format!(
            "is not in {file}; copy it from there word for word"
        )));
    }
    let Some(line) = &rule.command else {
        return Ok(None);
    };
    let command = Command {
        stdin: text.to_owned(),
        item: output.item.map(|item| json!(item).to_string()),
        ..Command::new(line.clone(), rule.timeout())
    };
    let ran = needed(lane.command(name, &command).await?)?;
    Ok(ran
        .failure
        .is_some()
        .then(|| format!("fails its check: {}", ran.transcript())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_demand_says_what_is_wrong() {
        for (rule, text, breach) in [
            ("matches = '^\\d+$'", "42", None),
            ("matches = '^\\d+$'", "42 t", Some("must match ^\\d+$")),
            (
                "forbids = '(?i)logo'",
                "A Logo.",
                Some("must not contain “Logo”"),
            ),
            ("one_of = ['met', 'unmet']", " Met\n", None),
            (
                "one_of = ['met', 'unmet']",
                "me",
                Some("must be one of met, unmet"),
            ),
            ("min_words = 3", "潮汐", Some("has 2 words, and needs 3")),
            ("max_words = 2", "a b", None),
            (
                "max_words = 2",
                "a b c",
                Some("has 3 words, and may have 2"),
            ),
            ("contains = 'Fox'", "a fox", None),
            ("contains = 'Fox'", "a dog", Some("must contain “Fox”")),
        ] {
            let rule: Rule = toml::from_str(rule).unwrap();
            let found = breach_in(text, &rule, rule.contains.as_deref()).unwrap();
            assert_eq!(found.as_deref(), breach, "{text}");
        }
    }
}
