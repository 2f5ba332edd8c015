//! The figures of the Tune screen. Over many runs they take longer than a frame.

use std::sync::Arc;

use crate::compare::Tuning;
use crate::compare::what_if::{SweepPoint, WhatIf, sweep};
use crate::run::Run;

/// The open run, and then those that can be set beside it.
#[derive(Clone, Default)]
pub struct Peers(pub Vec<Run>);

impl Drop for Peers {
    fn drop(&mut self) {
        // The open run is held elsewhere too.
        if self.0.len() > 1 {
            free_in_background(std::mem::take(&mut self.0));
        }
    }
}

/// Freeing a thousand runs takes half a second, which the screen must not wait for.
pub fn free_in_background(runs: Vec<Run>) {
    rayon::spawn(move || drop(runs));
}

/// Some runs under a tuning.
#[derive(Clone)]
pub struct Trial {
    pub peers: Arc<Peers>,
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
        let runs = &self.peers.0;
        let scale = runs.first().map(Run::scale).unwrap_or_default();
        let value = |percent| scale.coarse(scale.most() * f64::from(percent) / 100.0);
        let values = Vec::from_iter((50..=100).map(value));
        let key = ["stop", "threshold"].map(String::from);
        Survey {
            what_ifs: WhatIf::of_each(runs, &self.tuning),
            thresholds: sweep(runs, &self.tuning, &key, &values).unwrap_or_default(),
            trial: self,
        }
    }
}
