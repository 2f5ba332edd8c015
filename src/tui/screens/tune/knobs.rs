//! The values that can be tuned for a run.

use itertools::Itertools;

use crate::compare::Tuning;
use crate::run::{Policy, Run};
use crate::text::format::rounded;

#[derive(Clone)]
pub struct Knob {
    /// The key in loop.toml, such as `rubric`, `depth`, `weight`.
    pub key: Vec<String>,
    /// The run's value; absent where that is not known.
    pub recorded: Option<f64>,
    /// The value after the first turn, where none is recorded.
    first: f64,
    step: f64,
    least: f64,
}

impl Knob {
    fn new(key: &[&str], recorded: Option<f64>, step: f64) -> Self {
        let key = key.iter().map(ToString::to_string).collect();
        Self {
            key,
            recorded,
            first: 0.0,
            step,
            least: 0.0,
        }
    }

    fn starting(self, first: f64, least: f64) -> Self {
        Self {
            first,
            least,
            ..self
        }
    }

    pub fn name(&self) -> &str {
        &self.key[1]
    }

    pub fn is_dimension(&self) -> bool {
        self.key[0] == "rubric"
    }

    pub fn value(&self, tuning: &Tuning) -> Option<f64> {
        let key = self.key.iter().map(String::as_str).collect_vec();
        let shared = tuning
            .number(&["rules", "penalty"])
            .filter(|_| key[0] == "rules");
        tuning.number(&key).or(shared).or(self.recorded)
    }

    pub fn turn(self, tuning: &mut Tuning, by: f64) {
        let turned = |value| rounded(value + self.step * by, 6).max(self.least);
        match self.value(tuning).map_or(self.first, turned) {
            value if Some(value) == self.recorded => tuning.unset(&self.key),
            value => _ = tuning.set(self.key, value.into()),
        }
    }
}

/// Whether the run's score is a judge's, given in a step that can be taken again.
pub fn is_judged(run: &Run) -> bool {
    let has_step = run.step_names.iter().any(|name| name == "judge");
    run.has_judge() && (has_step || !run.provenance.is_built_in())
}

/// The knobs of the stop policy and the budget.
pub fn policy(run: &Run) -> Vec<Knob> {
    let count = |name, of: fn(Policy) -> usize| {
        Knob::new(
            &["stop", name],
            run.policy
                .map(of)
                .filter(|count| *count < usize::MAX)
                .map(|count| count as f64),
            1.0,
        )
    };
    let (threshold, unit) = (
        run.policy.and_then(|policy| policy.known_threshold()),
        run.scale().most() / 100.0,
    );
    let usual = 50.0 + run.direction.merit(35.0);
    let mut knobs = vec![
        Knob::new(&["stop", "threshold"], threshold, unit).starting(rounded(usual * unit, 6), 0.0),
        count("streak", |policy| policy.streak).starting(1.0, 1.0),
        count("patience", |policy| policy.patience).starting(2.0, 0.0),
        count("max_rounds", |policy| policy.max_rounds).starting(run.rounds.len() as f64, 1.0),
    ];
    if let Some(spent) = run.usage().map(|usage| usage.tokens() as f64) {
        let step = 10f64.powf((spent.max(1000.0) / 5.0).log10().floor());
        let budget = run.budget.tokens.map(|tokens| tokens as f64);
        let first = (spent / step).ceil() * step;
        knobs.push(Knob::new(&["budget", "tokens"], budget, step).starting(first, 0.0));
    }
    knobs
}

/// The weights of the run's dimensions, and of those that `tuning` adds.
pub fn weights(run: &Run, tuning: &Tuning) -> Vec<Knob> {
    let mut weights = run.dimensions();
    let sum: f64 = weights.iter().filter_map(|(_, weight)| *weight).sum();
    let step = if sum < 1.01 { 0.05 } else { 1.0 };
    weights.retain(|_| is_judged(run));
    for (key, _) in tuning.iter() {
        if let [table, name, field] = key
            && (table == "rubric" && field == "weight")
        {
            weights.push((name, None));
        }
    }
    let weights = weights.into_iter().unique_by(|(name, _)| *name);
    let knob = |(name, weight)| Knob::new(&["rubric", name, "weight"], weight, step);
    weights.map(knob).collect()
}

/// The penalty of each rule that is on.
pub fn penalties(run: &Run) -> Vec<Knob> {
    let mut tables = run
        .rounds
        .iter()
        .filter_map(|round| round.settings["rules"].as_object());
    let Some(rules) = tables.next_back() else {
        return Vec::new();
    };
    let usual = rules.get("penalty").and_then(|penalty| penalty.as_f64());
    let enabled = rules
        .iter()
        .filter(|(_, rule)| rule["enabled"] == true && usual.is_some());
    let knob =
        |name, penalty: Option<f64>| Knob::new(&["rules", name, "penalty"], penalty.or(usual), 1.0);
    enabled
        .map(|(name, rule)| knob(name, rule["penalty"].as_f64()))
        .collect()
}
