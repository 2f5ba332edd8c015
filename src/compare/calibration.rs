//! How far the judge can be trusted: against itself, and against a person.

use serde_json::json;

use super::Tuning;
use super::what_if::WhatIf;
use crate::run::{FieldRole, Round, Run};
use crate::store::notes::{Label, Noise};
use crate::text::digest;

/// One accepted run in this many is offered for a spot check.
const ONE_IN: usize = 5;

/// Tells apart the scores that were given under different rubrics. Of another program's rubric,
/// only the dimensions, the scale and the field are known.
fn rubric_version(run: &Run, round: &Round) -> String {
    let dimensions = round.evaluation.iter().flat_map(|own| &own.dimensions);
    let dimensions = Vec::from_iter(dimensions.map(|own| (&own.name, own.weight)));
    let field = run.fields.iter().find(|own| own.role == FieldRole::Score);
    let rubric = match &round.settings["rubric"] {
        serde_json::Value::Null => {
            json!([dimensions, run.scale().most(), field.map(|own| &own.path)])
        }
        own => own.clone(),
    };
    digest(&rubric.to_string())[..8].to_owned()
}

impl Noise {
    /// The lowest and the highest score.
    pub fn range(&self) -> Option<(f64, f64)> {
        let scores = || self.scores.iter().copied();
        scores()
            .reduce(f64::min)
            .zip(scores().reduce(f64::max))
            .filter(|_| self.scores.len() > 1)
    }

    pub fn spread(&self) -> Option<f64> {
        self.range().map(|(low, high)| high - low)
    }

    /// The rounds whose change from the score before is no larger than the spread.
    pub fn covers(&self, scores: &[(u32, Option<f64>)]) -> Vec<u32> {
        let judged = Vec::from_iter(
            scores
                .iter()
                .filter_map(|(number, score)| Some((*number, (*score)?))),
        );
        let is_within = |[a, b]: &&[(u32, f64); 2]| {
            self.spread()
                .is_some_and(|spread| (b.1 - a.1).abs() <= spread)
        };
        judged
            .array_windows()
            .filter(is_within)
            .map(|[_, b]| b.0)
            .collect()
    }
}

fn judged_report(run: &Run) -> Option<&Round> {
    run.round(run.best_round?)
        .filter(|round| round.report.is_some() && round.score().is_some())
}

/// For the best report of `run`, with the person's score still to come.
pub fn label_for(run: &Run) -> Option<Label> {
    let round = judged_report(run)?;
    Some(Label {
        run: run.id.clone(),
        round: round.number,
        rubric: rubric_version(run, round),
        judge: round.score()?,
        person: 0.0,
    })
}

/// The run that a person is to score next. Their ids choose them, so that no score does.
pub fn spot_check<'a>(runs: &'a [Run], tuning: &Tuning, labels: &[Label]) -> Option<&'a Run> {
    let (open, due) = unscored(runs, tuning, labels);
    open.into_iter()
        .min_by_key(|run| digest(&run.id))
        .filter(|_| due > 0)
}

pub fn spot_checks_due(runs: &[Run], tuning: &Tuning, labels: &[Label]) -> usize {
    unscored(runs, tuning, labels).1
}

/// The accepted runs that have no label, and how many of them should get one.
///
/// Another program's run counts as accepted if it would be under `tuning`.
fn unscored<'a>(runs: &'a [Run], tuning: &Tuning, labels: &[Label]) -> (Vec<&'a Run>, usize) {
    let is_accepted = |run: &&Run| {
        run.status
            .is_accepted()
            .unwrap_or_else(|| WhatIf::of(run, tuning).is_accepted)
            && judged_report(run).is_some()
    };
    let (done, open): (Vec<&Run>, Vec<&Run>) = runs
        .iter()
        .filter(is_accepted)
        .partition(|run| labels.iter().any(|label| label.run == run.id));
    let wanted = (done.len() + open.len()).div_ceil(ONE_IN);
    (open, wanted.saturating_sub(done.len()))
}

/// The judge against a person, over the labels of one rubric version.
#[derive(Debug, PartialEq)]
pub struct Agreement {
    pub labels: usize,
    /// By how much the judge is higher, on average.
    pub bias: f64,
    /// On how many the two are on the same side of the threshold.
    pub agreed: usize,
    /// The judge's threshold that best tells what the person passes, and on how many it does.
    pub best_threshold: (f64, usize),
}

impl Agreement {
    /// `step` is the smallest difference between two scores that counts.
    pub fn of(labels: &[Label], version: &str, threshold: f64, step: f64) -> Option<Self> {
        let labels = Vec::from_iter(labels.iter().filter(|label| label.rubric == version));
        let agreed = |own: f64| {
            labels
                .iter()
                .filter(|label| (label.judge >= own) == (label.person >= threshold))
                .count()
        };
        let just_above = |label: &&Label| {
            crate::text::format::rounded(((label.judge / step).floor() + 1.0) * step, 6)
        };
        let candidates = labels
            .iter()
            .map(just_above)
            .chain(labels.iter().map(|label| label.judge))
            .chain([threshold]);
        // Of those that do equally well, the nearest to the one in use.
        let best = candidates.max_by(|a, b| {
            agreed(*a)
                .cmp(&agreed(*b))
                .then((b - threshold).abs().total_cmp(&(a - threshold).abs()))
        })?;
        (!labels.is_empty()).then(|| Self {
            labels: labels.len(),
            bias: labels
                .iter()
                .map(|label| label.judge - label.person)
                .sum::<f64>()
                / labels.len() as f64,
            agreed: agreed(threshold),
            best_threshold: (best, agreed(best)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generous_judge_gets_a_higher_threshold_and_other_rubrics_do_not_count() {
        let label = |(rubric, judge, person): (&str, f64, f64)| Label {
            rubric: rubric.into(),
            judge,
            person,
            ..Label::default()
        };
        let labels = [
            ("a", 86.0, 70.0),
            ("a", 90.5, 80.5),
            ("a", 97.0, 90.0),
            ("b", 99.0, 0.0),
        ]
        .map(label);
        let expected = Agreement {
            labels: 3,
            bias: 11.0,
            agreed: 1,
            best_threshold: (91.0, 3),
        };
        assert_eq!(Agreement::of(&labels, "a", 85.0, 1.0), Some(expected));
        assert_eq!(Agreement::of(&labels, "c", 85.0, 1.0), None);
    }

    #[test]
    fn a_change_no_larger_than_the_spread_is_noise() {
        let noise = Noise {
            scores: vec![70.0, 74.0, 71.0],
            ..Noise::default()
        };
        assert_eq!(
            noise.covers(&[(1, Some(55.0)), (2, Some(71.0)), (3, None), (4, Some(68.0))]),
            [4]
        );
    }
}
