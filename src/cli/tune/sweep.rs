//! `tune --sweep`

use std::str::FromStr;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::compare::Tuning;
use crate::compare::what_if::{SweepPoint, sweep};
use crate::run::Run;
use crate::text::format::rounded;

const MAX_VALUES: f64 = 10_000.0;

#[derive(Clone)]
pub struct Sweep {
    key: Vec<String>,
    values: Vec<f64>,
}

impl FromStr for Sweep {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "write it as stop.threshold=75..90, or with a step: stop.threshold=0.7..0.9:0.05";
        let (key, range) = text.split_once('=').ok_or(FORM)?;
        let (range, step) = range
            .split_once(':')
            .map_or((range, None), |(range, step)| (range, Some(step)));
        let (from, to) = range.split_once("..").ok_or(FORM)?;
        let number = |text: &str| {
            text.trim()
                .replace('_', "")
                .parse()
                .ok()
                .filter(|n: &f64| n.is_finite())
                .ok_or(FORM)
        };
        let (from, to) = (number(from)?, number(to.trim_start_matches('='))?);
        let step = step.map_or(Ok(if to - from < 1.0 { 0.01 } else { 1.0 }), number)?;
        if from > to || step <= 0.0 {
            return Err("the range must go upwards, by a step above 0");
        } else if (to - from) / step > MAX_VALUES {
            return Err(
                "that is more than 10,000 values; give a larger step, as in 0..300000:10000",
            );
        }
        let steps = rounded((to - from) / step, 6).floor() as u32;
        let values = (0..=steps).map(|nth| rounded(from + f64::from(nth) * step, 9));
        Ok(Self {
            key: key.split('.').map(|name| name.trim().to_owned()).collect(),
            values: values.collect(),
        })
    }
}

impl Sweep {
    pub fn key(&self) -> String {
        self.key.join(".")
    }

    pub fn over(&self, runs: &[Run], tuning: &Tuning) -> Result<Vec<SweepPoint>> {
        anyhow::ensure!(
            runs.array_windows()
                .all(|[a, b]| a.scale().most() == b.scale().most()),
            "--sweep: these runs are scored on different scales; give those of one loop"
        );
        let points = sweep(runs, tuning, &self.key, &self.values).context("--sweep")?;
        points
            .iter()
            .take(1)
            .try_for_each(|point| point.tuning.check_names(runs))?;
        Ok(points)
    }
}

pub fn as_json(runs: &[Run], points: &[SweepPoint]) -> Value {
    let point = |SweepPoint {
                     value,
                     tuning,
                     totals,
                 }: &SweepPoint| {
        json!({
            "value": value,
            "mean_score": totals.mean_score,
            "tokens": totals.tokens.map(|usage| usage.tokens()),
            "accepted": totals.accepted,
            "undecided": totals.undecided,
            "runs": super::as_json(runs, tuning)["runs"],
        })
    };
    points.iter().map(point).collect()
}
