//! The `[rules]` table: checks made by code. The report loop's are built in, and the agent and
//! the batch take the user's.

use std::fmt;

use indexmap::IndexMap;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::validate::{Checked, fail, require, seconds};
use super::{COMMAND_TIMEOUT, CommandLine, Kind, Settings, is_unset};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rules {
    /// The points lost for a broken rule that sets no penalty. A batch loses none.
    #[serde(skip_serializing_if = "is_unset")]
    pub penalty: Option<f64>,
    #[serde(flatten)]
    pub named: IndexMap<String, Rule>,
}

/// One rule, which is broken if any of the demands that it sets is not met.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// Whether it is checked. A report has only its [six rules](report-loop.md#rules), which take
    /// this key and the next two; the rest are for an agent's or a batch's own rules.
    pub enabled: bool,
    /// Whether a round or an item that breaks it cannot pass. For the report loop's `facts` and
    /// `language` it is off by default.
    pub blocking: bool,
    /// The points lost for breaking it, in place of `rules.penalty`.
    pub penalty: Option<f64>,
    /// The one of `batch.fields` that it looks at, in place of the whole output.
    #[serde(skip_serializing_if = "is_unset")]
    pub field: Option<String>,
    /// A text that must occur, in either case. It is a template with `goal` and `item`.
    #[serde(skip_serializing_if = "is_unset")]
    pub contains: Option<String>,
    /// A regular expression that must match somewhere.
    #[serde(skip_serializing_if = "is_unset")]
    pub matches: Option<String>,
    /// A regular expression that must match nowhere.
    #[serde(skip_serializing_if = "is_unset")]
    pub forbids: Option<String>,
    /// The text must be one of these, in either case.
    #[serde(skip_serializing_if = "is_unset")]
    pub one_of: Vec<String>,
    /// The least length. A Chinese character counts as a word.
    #[serde(skip_serializing_if = "is_unset")]
    pub min_words: Option<usize>,
    /// The greatest length.
    #[serde(skip_serializing_if = "is_unset")]
    pub max_words: Option<usize>,
    /// A file that must hold the text word for word, but for spacing and the shape of quotation
    /// marks.
    #[serde(skip_serializing_if = "is_unset")]
    pub quotes: Option<String>,
    /// A command that gets the text on stdin and an item as JSON in `LOOPSCOPE_ITEM`, and must exit
    /// with 0. What it prints goes to the model.
    #[serde(skip_serializing_if = "is_unset")]
    pub command: Option<CommandLine>,
    /// Seconds for the command; without it, 60.
    #[serde(skip_serializing_if = "is_unset")]
    timeout: Option<f64>,
}

impl Default for Rule {
    fn default() -> Self {
        Self {
            enabled: true,
            blocking: true,
            penalty: None,
            field: None,
            contains: None,
            matches: None,
            forbids: None,
            one_of: Vec::new(),
            min_words: None,
            max_words: None,
            quotes: None,
            command: None,
            timeout: None,
        }
    }
}

impl Rule {
    pub fn timeout(&self) -> f64 {
        self.timeout.unwrap_or(COMMAND_TIMEOUT)
    }

    fn has_demands(&self) -> bool {
        let texts = [&self.contains, &self.matches, &self.forbids, &self.quotes];
        texts.iter().any(|text| text.is_some())
            || !self.one_of.is_empty()
            || self.min_words.or(self.max_words).is_some()
            || self.command.is_some()
    }
}

impl Rules {
    pub fn enabled(&self) -> impl Iterator<Item = (&str, &Rule)> {
        let all = self.named.iter().map(|(name, rule)| (name.as_str(), rule));
        all.filter(|(_, rule)| rule.enabled)
    }

    pub fn penalty_of(&self, rule: &Rule) -> f64 {
        rule.penalty.or(self.penalty).unwrap_or_default()
    }
}

/// A derived one would not say which key of the flattened field an error is in.
impl<'de> Deserialize<'de> for Rules {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Rules {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut table: A) -> Result<Self, A::Error> {
        while let Some(key) = table.next_key::<String>()? {
            match key.as_str() {
                "penalty" => self.penalty = table.next_value()?,
                _ => drop(self.named.insert(key, table.next_value()?)),
            }
        }
        Ok(self)
    }
}

pub(super) fn validate(settings: &Settings) -> Checked {
    let check_penalty = |penalty: Option<f64>, key: &str| match penalty {
        Some(points) if !(0.0..=1000.0).contains(&points) => fail(key, "must be from 0 to 1,000"),
        Some(_) if settings.kind == Kind::Batch => {
            let fault = "has no effect on a batch, whose score is its pass rate; remove it";
            fail(key, fault)
        }
        _ => Ok(()),
    };
    for (name, rule) in &settings.rules.named {
        check_penalty(rule.penalty, &format!("rules.{name}.penalty"))?;
    }
    check_penalty(settings.rules.penalty, "rules.penalty")?;
    let mut rules = settings.rules.named.iter();
    rules.try_for_each(|(name, rule)| validate_rule(rule, &format!("rules.{name}"), settings))
}

fn validate_rule(rule: &Rule, table: &str, settings: &Settings) -> Checked {
    let key = |name: &str| format!("{table}.{name}");
    if settings.kind == Kind::Report {
        let fault = "is built in, and takes only enabled, blocking and penalty";
        require(!rule.has_demands(), table, fault)?;
    } else {
        let fault = "checks nothing; give it contains, matches, forbids, one_of, min_words, \
                     max_words, quotes or command";
        require(rule.has_demands(), table, fault)?;
    }
    let is_field = |name| settings.batch.fields.contains(name);
    if !rule.field.as_ref().is_none_or(is_field) {
        return fail(&key("field"), "must be one of batch.fields");
    }
    for (name, pattern) in [("matches", &rule.matches), ("forbids", &rule.forbids)] {
        if let Some(Err(error)) = pattern.as_deref().map(regex::Regex::new) {
            return fail(&key(name), &format!("is not a regular expression: {error}"));
        }
    }
    let is_range = rule.max_words.is_none() || rule.min_words <= rule.max_words;
    require(is_range, &key("min_words"), "must not exceed max_words")?;
    let is_empty = rule.command.as_ref().is_some_and(CommandLine::is_empty);
    require(!is_empty, &key("command"), "is empty")?;
    seconds(rule.timeout(), &key("timeout"))
}
