//! The rubric and the stop policy of a user's own loop, as they have declared them in the map file.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::run::{Policy, Run};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Declared {
    pub stop: Option<Stop>,
    pub rubric: Rubric,
}

/// What is left out stops nothing.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    threshold: Option<f64>,
    streak: Option<std::num::NonZeroUsize>,
    patience: Option<usize>,
    min_gain: Option<f64>,
    min_rounds: Option<usize>,
    max_rounds: Option<std::num::NonZeroUsize>,
    no_gaps: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Rubric {
    /// The field that holds what is taken off the score.
    pub penalty: Option<String>,
    #[serde(flatten)]
    pub dimensions: IndexMap<String, Dimension>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dimension {
    /// The highest mark that it can get.
    pub max: Option<f64>,
    pub weight: Option<f64>,
}

impl Declared {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The name of a dimension whose numbers make no sense, if there is one.
    pub(super) fn bad_dimension(&self) -> Option<&str> {
        let is_good = |it: &Dimension| {
            it.max.is_none_or(|max| max > 0.0) && it.weight.is_none_or(|weight| weight >= 0.0)
        };
        self.rubric
            .dimensions
            .iter()
            .find_map(|(name, it)| (!is_good(it)).then_some(name.as_str()))
    }

    pub fn policy_of(&self, run: &Run) -> Option<Policy> {
        let (stop, open) = (
            self.stop.as_ref()?,
            Policy::open(run.direction, run.scale()),
        );
        Some(Policy {
            threshold: stop.threshold.unwrap_or(open.threshold),
            streak: stop.streak.map_or(open.streak, Into::into),
            patience: stop.patience.unwrap_or(open.patience),
            min_gain: stop.min_gain.unwrap_or(open.min_gain),
            min_rounds: stop.min_rounds.unwrap_or(open.min_rounds),
            max_rounds: stop.max_rounds.map_or(open.max_rounds, Into::into),
            no_gaps: stop.no_gaps,
            ..open
        })
    }
}
