//! The figures of the Tune screen. Over many runs they take longer than a frame.

use std::sync::Arc;

use itertools::Itertools;

use crate::compare::Tuning;
use crate::compare::what_if::{SweepPoint, WhatIf, sweep};
use crate::run::{Direction, Run};

pub struct Survey {
    pub runs: Arc<Vec<Run>>,
    pub tuning: Tuning,
    /// What each run would have come to.
    pub what_ifs: Vec<WhatIf>,
    /// A sweep of the threshold over the better half of the scale.
    pub thresholds: Vec<SweepPoint>,
}

impl Survey {
    pub fn new(runs: Arc<Vec<Run>>, tuning: Tuning) -> Self {
        let scale = runs.first().map(Run::scale).unwrap_or_default();
        let value = |percent| scale.coarse(scale.most() * f64::from(percent) / 100.0);
        let percents = match runs.first().map(|run| run.direction) {
            Some(Direction::Lower) => 0..=50,
            _ => 50..=100,
        };
        let values = percents.map(value).collect_vec();
        let key = ["stop", "threshold"].map(String::from);
        Self {
            what_ifs: WhatIf::of_each(&runs, &tuning),
            thresholds: sweep(&runs, &tuning, &key, &values).unwrap_or_default(),
            runs,
            tuning,
        }
    }
}
