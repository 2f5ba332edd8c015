//! The figures of the Tune screen. Over many runs they take longer than a frame.

use std::sync::Arc;

use crate::analysis::Tuning;
use crate::analysis::what_if::{SweepPoint, WhatIf, sweep};
use crate::run::Run;

/// Some runs, the open one first, under a tuning.
#[derive(Clone)]
pub struct Trial {
    pub runs: Arc<Vec<Run>>,
    pub tuning: Tuning,
}

pub struct Survey {
    pub trial: Trial,
    /// One for each run.
    pub what_ifs: Vec<WhatIf>,
    /// Over the upper half of the scale.
    pub thresholds: Vec<SweepPoint>,
}

impl Trial {
    pub fn survey(self) -> Survey {
        let scale = self.runs.first().map(Run::scale).unwrap_or_default();
        let value = |percent| scale.coarse(scale.most() * f64::from(percent) / 100.0);
        let values = Vec::from_iter((50..=100).map(value));
        let key = ["stop", "threshold"].map(String::from);
        Survey {
            what_ifs: WhatIf::of_each(&self.runs, &self.tuning),
            thresholds: sweep(&self.runs, &self.tuning, &key, &values).unwrap_or_default(),
            trial: self,
        }
    }
}
