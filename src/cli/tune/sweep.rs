//! `tune --sweep`

use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::compare::Tuning;
use crate::compare::what_if::{SweepPoint, sweep};
use crate::run::Run;
use crate::text::format::rounded;

const MAX_VALUES: f64 = 10_000.0;

#[derive(Clone)]
pub struct Sweep {
    pub key: Vec<String>,
    values: Vec<f64>,
}

impl FromStr for Sweep {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "write it as stop.threshold=75..90, or with a step: stop.threshold=0.7..0.9:0.05";
        let (key, range) = text.split_once('=').ok_or(FORM)?;
        let (bounds, step) = range.split_once(':').unzip();
        let (from, to) = bounds.unwrap_or(range).split_once("..").ok_or(FORM)?;
        let number = |text: &str| {
            let number = text.trim().replace('_', "").parse::<f64>().ok();
            number.filter(|number| number.is_finite()).ok_or(FORM)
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
    pub fn over(&self, runs: &[Run], tuning: &Tuning) -> Result<Vec<SweepPoint>> {
        ensure!(
            runs.iter().map(|run| run.scale().most()).all_equal(),
            "--sweep: these runs are scored on different scales; give those of one loop"
        );
        let points = sweep(runs, tuning, &self.key, &self.values).context("--sweep")?;
        if let Some(point) = points.first() {
            point.tuning.check_names(runs)?;
        }
        Ok(points)
    }
}

pub fn as_json(runs: &[Run], points: &[SweepPoint]) -> Value {
    let point = |point: &SweepPoint| {
        json!({
            "value": point.value,
            "mean_score": point.totals.mean_score,
            "tokens": point.totals.tokens.map(|usage| usage.tokens()),
            "accepted": point.totals.accepted,
            "undecided": point.totals.undecided,
            "runs": Value::from_iter(super::as_json(runs, &point.tuning)),
        })
    };
    points.iter().map(point).collect()
}
