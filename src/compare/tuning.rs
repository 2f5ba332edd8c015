//! Settings that the user is trying out, by their keys in loop.toml.

use anyhow::{Error, Result, anyhow, ensure};
use indexmap::IndexMap;
use itertools::{Itertools, chain};
use serde_json::{Value, json};

use crate::config::{Layer, RuleName, nearest};
use crate::run::{Policy, Run};
use crate::text::format::some_of;

const POLICY: [&str; 6] = [
    "threshold",
    "streak",
    "patience",
    "min_gain",
    "min_rounds",
    "max_rounds",
];

/// The changed settings. Null under `rubric.NAME` removes that dimension.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning(IndexMap<Vec<String>, Value>);

impl Tuning {
    /// Applies `key=value`, as for `--set`.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        for (key, value) in Layer::assignment(assignment)?.leaves() {
            self.set(key, value)?;
        }
        Ok(())
    }

    pub fn set(&mut self, key: Vec<String>, value: Value) -> Result<()> {
        check_value(&key, &value)?;
        let value = match value.as_f64() {
            Some(number) if number.fract() == 0.0 && number.abs() < 1e15 => json!(number as i64),
            _ => value,
        };
        // Setting a part of a dimension takes back its removal, and the other way round.
        let overlaps = |other: &[String]| other.starts_with(&key) || key.starts_with(other);
        self.0.retain(|other, _| *other == key || !overlaps(other));
        self.0.insert(key, value);
        Ok(())
    }

    pub fn unset(&mut self, key: &[String]) {
        self.0.retain(|other, _| !other.starts_with(key));
    }

    pub fn get(&self, key: &[&str]) -> Option<&Value> {
        (self.iter()).find_map(|(other, value)| (other == key).then_some(value))
    }

    pub fn number(&self, key: &[&str]) -> Option<f64> {
        self.get(key)?.as_f64()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[String], &Value)> {
        self.0.iter().map(|(key, value)| (&key[..], value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn touches(&self, table: &str) -> bool {
        self.0.keys().any(|key| key[0] == table)
    }

    /// The name and the field of each key of the form `table.NAME.FIELD`.
    fn fields_in(&self, table: &str) -> impl Iterator<Item = (&str, &str)> {
        let keys = self.0.keys().filter(move |key| key[0] == table);
        keys.filter_map(|key| Some((key.get(1)?.as_str(), key.get(2)?.as_str())))
    }

    /// Whether the rubric has new wording, which only a judge can weigh.
    pub fn rewords(&self) -> bool {
        self.fields_in("rubric")
            .any(|(_, field)| !["weight", "max"].contains(&field))
    }

    /// Gives each new dimension that has no weight the smallest of `run`.
    pub fn weigh_new_dimensions(&mut self, run: &Run) {
        const USUAL: f64 = 25.0;
        let (known, weights): (Vec<_>, Vec<_>) = run.dimensions().into_iter().unzip();
        let least = weights.into_iter().flatten().reduce(f64::min);
        let new = (self
            .fields_in("rubric")
            .filter(|(name, _)| !known.contains(name)))
        .map(|(name, _)| ["rubric", name, "weight"].map(String::from).to_vec());
        for key in new.collect_vec() {
            self.0.entry(key).or_insert(least.unwrap_or(USUAL).into());
        }
    }

    pub fn removes(&self, dimension: &str) -> bool {
        self.get(&["rubric", dimension]).is_some()
    }

    /// A line for each change, such as `stop.threshold = 80`.
    pub fn lines(&self) -> Vec<String> {
        let line = |(key, value): (&[String], &Value)| match value {
            Value::Null => format!("{} removed", key.join(".")),
            value => format!("{} = {value}", key.join(".")),
        };
        self.iter().map(line).collect()
    }

    /// A JSON merge patch over the settings.
    pub fn patch(&self) -> Value {
        let mut patch = json!({});
        for (key, value) in self.iter() {
            *key.iter().fold(&mut patch, |table, name| &mut table[name]) = value.clone();
        }
        patch
    }

    /// The `recorded` policy as it is tuned. Where it is not known, only what is entered stops a run.
    pub fn policy(&self, recorded: Option<Policy>, run: &Run) -> Policy {
        let base = recorded.unwrap_or(Policy::open(run.direction, run.scale()));
        let number = |name| self.number(&["stop", name]);
        let count = |name, base| number(name).map_or(base, |n| n as usize);
        Policy {
            threshold: number("threshold").unwrap_or(base.threshold),
            streak: count("streak", base.streak),
            patience: count("patience", base.patience),
            min_gain: number("min_gain").unwrap_or(base.min_gain),
            min_rounds: count("min_rounds", base.min_rounds),
            max_rounds: count("max_rounds", base.max_rounds),
            direction: run.direction,
            no_gaps: self
                .get(&["stop", "no_gaps"])
                .and_then(Value::as_bool)
                .or(base.no_gaps),
        }
    }

    fn check_rules(&self, runs: &[Run]) -> Result<()> {
        let rounds = runs.iter().flat_map(|run| &run.rounds);
        let tables = rounds.filter_map(|round| round.settings["rules"].as_object());
        ensure!(
            !self.touches("rules") || tables.clone().all(|rules| rules.contains_key("penalty")),
            "this loop's score has no penalties, so its rules cannot be tuned over a recording; \
             try them with `loopscope replay --set`"
        );
        let recorded = tables.flat_map(|rules| rules.keys()).map(String::as_str);
        let built_in = RuleName::ALL.map(RuleName::as_str);
        let known = recorded.chain(built_in).unique().collect_vec();
        for (rule, field) in self.fields_in("rules") {
            ensure!(
                known.contains(&rule),
                "`rules.{rule}.{field}` cannot be tuned; did you mean `rules.{}.{field}`?",
                nearest(rule, known).unwrap_or_default()
            );
        }
        Ok(())
    }

    /// Fails for a rule or a dimension that none of `runs` has, unless it comes with its wording.
    pub fn check_names(&self, runs: &[Run]) -> Result<()> {
        self.check_rules(runs)?;
        let dimensions = runs.iter().flat_map(Run::dimensions);
        let known = dimensions.map(|(name, _)| name).unique().collect_vec();
        for key in self.0.keys().filter(|key| key[0] == "rubric") {
            let name = key[1].as_str();
            ensure!(
                known.contains(&name) || self.get(&["rubric", name, "criterion"]).is_some(),
                "no run has the dimension `{name}`; they have {}. To add it, set \
                 rubric.{name}.criterion too",
                some_of(known.iter())
            );
        }
        Ok(())
    }
}

fn check_value(key: &[String], value: &Value) -> Result<()> {
    let (shown, number) = (key.join("."), value.as_f64().unwrap_or(f64::NAN));
    let is_count = |least: f64| number.fract() == 0.0 && (least..=1e15).contains(&number);
    let is_texts = (value.as_array()).is_some_and(|items| items.iter().all(Value::is_string));
    let (is_valid, kind) = match key.iter().map(String::as_str).collect_vec()[..] {
        ["stop", "threshold"] => (value.is_number(), "a number"),
        ["stop", "streak" | "max_rounds"] => (is_count(1.0), "a whole number from 1"),
        ["stop", "patience" | "min_rounds"] | ["budget", "tokens"] => {
            (is_count(0.0), "a whole number from 0")
        }
        ["stop", "min_gain"] | ["rules", "penalty"] | ["rubric", _, "weight"] => {
            ((0.0..1e9).contains(&number), "a number from 0")
        }
        ["rules", _, "penalty"] => ((0.0..=1000.0).contains(&number), "from 0 to 1,000"),
        ["rubric", _, "max"] => (number > 0.0, "a number above 0"),
        ["rules", _, "blocking" | "enabled"] | ["stop", "no_gaps"] => {
            (value.is_boolean(), "true or false")
        }
        ["rubric", _, "criterion"] => (value.is_string(), "a text"),
        ["rubric", _, "anchors"] => (is_texts, "a list of texts"),
        ["rubric", _] => (value.is_null(), "a table, as in rubric.NAME.weight=20"),
        _ => return Err(untunable(&shown)),
    };
    ensure!(is_valid, "`{shown}` must be {kind}, not {value}");
    Ok(())
}

fn untunable(key: &str) -> Error {
    let stops = POLICY.map(|name| format!("stop.{name}"));
    let rules = RuleName::ALL.map(|rule| format!("rules.{}.penalty", rule.as_str()));
    let known = chain(&stops, &rules).map(String::as_str);
    let is_tunable_table = (["stop", "rules", "budget"].iter()).any(|table| key.starts_with(table));
    match nearest(key, known.chain(["rules.penalty", "budget.tokens"])) {
        Some(meant) if is_tunable_table => {
            anyhow!("`{key}` cannot be tuned; did you mean `{meant}`?")
        }
        _ => anyhow!(
            "`{key}` cannot be tuned over a recording, as it may change the calls; try it with \
             `loopscope replay --set`"
        ),
    }
}
