//! Settings that the user is trying out, by their keys in loop.toml.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::config::{Layer, RuleName, nearest};
use crate::run::{Policy, Round, Run};

const POLICY: [&str; 6] = [
    "threshold",
    "streak",
    "patience",
    "min_gain",
    "min_rounds",
    "max_rounds",
];

/// Null under `rubric.NAME` removes that dimension.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning(IndexMap<Vec<String>, Value>);

impl Tuning {
    /// From `key=value`, as for `--set`.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        Layer::assignment(assignment)?
            .leaves()
            .into_iter()
            .try_for_each(|(key, value)| self.set(key, value))
    }

    pub fn set(&mut self, key: Vec<String>, value: Value) -> Result<()> {
        let (shown, number) = (key.join("."), value.as_f64());
        let is_count =
            |least: f64| number.is_some_and(|n| n.fract() == 0.0 && (least..=1e15).contains(&n));
        let (is_valid, kind) = match Vec::from_iter(key.iter().map(String::as_str))[..] {
            ["stop", "threshold"] => (number.is_some(), "a number"),
            ["stop", "streak" | "max_rounds"] => (is_count(1.0), "a whole number from 1"),
            ["stop", "patience" | "min_rounds"] | ["budget", "tokens"] => {
                (is_count(0.0), "a whole number from 0")
            }
            ["stop", "min_gain"] | ["rules", "penalty"] | ["rubric", _, "weight"] => (
                number.is_some_and(|n| (0.0..1e9).contains(&n)),
                "a number from 0",
            ),
            ["rules", _, "penalty"] => (
                number.is_some_and(|n| (0.0..=1000.0).contains(&n)),
                "from 0 to 1,000",
            ),
            ["rules", _, "blocking" | "enabled"] => (value.is_boolean(), "true or false"),
            ["rubric", _, "criterion"] => (value.is_string(), "a text"),
            ["rubric", _, "anchors"] => (
                value
                    .as_array()
                    .is_some_and(|own| own.iter().all(Value::is_string)),
                "a list of texts",
            ),
            ["rubric", _] => (value.is_null(), "a table, as in rubric.NAME.weight=20"),
            _ => {
                let rules = RuleName::ALL.map(|rule| format!("rules.{}.penalty", rule.as_str()));
                let known = [
                    &POLICY.map(|name| format!("stop.{name}"))[..],
                    &rules,
                    &["rules.penalty".into(), "budget.tokens".into()],
                ]
                .concat();
                let is_tunable = ["stop", "rules", "budget"]
                    .iter()
                    .any(|own| shown.starts_with(own));
                match nearest(&shown, known.iter().map(String::as_str)).filter(|_| is_tunable) {
                    Some(meant) => bail!("`{shown}` cannot be tuned; did you mean `{meant}`?"),
                    None => bail!(
                        "`{shown}` cannot be tuned over a recording, as it may change the calls; \
                         try it with `loopscope replay --set`"
                    ),
                }
            }
        };
        ensure!(is_valid, "`{shown}` must be {kind}, not {value}");
        let is_whole = number.is_some_and(|n| n.fract() == 0.0 && n.abs() < 1e15);
        // Setting a part of a dimension takes back its removal, and the other way round.
        self.0
            .retain(|own, _| *own == key || !(own.starts_with(&key) || key.starts_with(own)));
        self.0.insert(
            key,
            if is_whole {
                json!(number.map(|n| n as i64))
            } else {
                value
            },
        );
        Ok(())
    }

    pub fn unset(&mut self, key: &[String]) {
        self.0.retain(|own, _| !own.starts_with(key));
    }

    pub fn get(&self, key: &[&str]) -> Option<&Value> {
        self.0
            .iter()
            .find(|(own, _)| *own == key)
            .map(|(_, value)| value)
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

    /// Whether it has new wording, which only a judge can weigh.
    pub fn rewords(&self) -> bool {
        self.0
            .keys()
            .any(|key| key[0] == "rubric" && key.len() == 3 && key[2] != "weight")
    }

    /// Gives each new dimension that has no weight the smallest of `run`.
    pub fn weigh_new_dimensions(&mut self, run: &Run) {
        const USUAL: f64 = 25.0;
        let known = run.dimensions();
        let least = known
            .iter()
            .filter_map(|(_, weight)| *weight)
            .reduce(f64::min);
        let is_new = |key: &&Vec<String>| {
            key[0] == "rubric" && key.len() == 3 && known.iter().all(|(name, _)| *name != key[1])
        };
        for mut key in Vec::from_iter(self.0.keys().filter(is_new).cloned()) {
            key[2] = "weight".to_owned();
            self.0.entry(key).or_insert(least.unwrap_or(USUAL).into());
        }
    }

    pub fn removes(&self, dimension: &str) -> bool {
        self.get(&["rubric", dimension]).is_some()
    }

    /// Such as `stop.threshold = 80`.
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

    /// `own` as it is tuned. Where a run's policy is not known, what has not been
    /// entered stops nothing.
    pub fn policy(&self, own: Option<Policy>, run: &Run) -> Policy {
        let own = own.unwrap_or(Policy {
            threshold: f64::INFINITY,
            streak: 1,
            patience: 0,
            min_gain: run.scale().most() / 100.0,
            min_rounds: 1,
            max_rounds: usize::MAX,
        });
        let number = |name| self.number(&["stop", name]);
        let count = |name, own| number(name).map_or(own, |n| n as usize);
        Policy {
            threshold: number("threshold").unwrap_or(own.threshold),
            streak: count("streak", own.streak),
            patience: count("patience", own.patience),
            min_gain: number("min_gain").unwrap_or(own.min_gain),
            min_rounds: count("min_rounds", own.min_rounds),
            max_rounds: count("max_rounds", own.max_rounds),
        }
    }

    fn check_rules(&self, runs: &[Run]) -> Result<()> {
        let rounds = runs.iter().flat_map(|run| &run.rounds);
        let has_no_penalties = |round: &Arc<Round>| {
            round.settings["rules"]
                .as_object()
                .is_some_and(|own| !own.contains_key("penalty"))
        };
        ensure!(
            !self.touches("rules") || !rounds.clone().any(has_no_penalties),
            "this loop's score has no penalties, so its rules cannot be tuned over a recording; \
             try them with `loopscope replay --set`"
        );
        let own = rounds
            .filter_map(|round| round.settings["rules"].as_object())
            .flat_map(|rules| rules.keys());
        let known = indexmap::IndexSet::<_>::from_iter(
            own.map(String::as_str)
                .chain(RuleName::ALL.map(RuleName::as_str)),
        );
        let mut tuned = self
            .0
            .keys()
            .filter(|key| key[0] == "rules" && key.len() == 3);
        match tuned.find(|key| !known.contains(key[1].as_str())) {
            Some(key) => bail!(
                "`{}` cannot be tuned; did you mean `rules.{}.{}`?",
                key.join("."),
                nearest(&key[1], known).unwrap_or_default(),
                key[2]
            ),
            None => Ok(()),
        }
    }

    /// Fails for a rule or a dimension that none of `runs` has, unless it comes with its wording.
    pub fn check_names(&self, runs: &[Run]) -> Result<()> {
        self.check_rules(runs)?;
        let known = indexmap::IndexSet::<_>::from_iter(
            runs.iter().flat_map(Run::dimensions).map(|(name, _)| name),
        );
        for name in self
            .0
            .keys()
            .filter(|key| key[0] == "rubric")
            .map(|key| key[1].as_str())
        {
            ensure!(
                known.contains(name) || self.get(&["rubric", name, "criterion"]).is_some(),
                "no run has the dimension `{name}`; they have {}. To add it, set \
                 rubric.{name}.criterion too",
                crate::text::format::some_of(known.iter())
            );
        }
        Ok(())
    }
}
