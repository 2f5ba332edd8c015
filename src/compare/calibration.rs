//! How far the judge can be trusted: against itself, and against a person.

use itertools::{Itertools, chain};
use serde_json::{Value, json};

use super::Tuning;
use super::what_if::WhatIf;
use crate::run::Direction;
use crate::run::{FieldRole, Round, Run};
use crate::store::notes::{Label, Noise};
use crate::text::digest;
use crate::text::format::rounded;

/// One accepted run in this many is offered for a spot check.
const ONE_IN: usize = 5;

/// Tells apart the scores that were given under different rubrics. An external rubric is known
/// only by its dimensions, its scale and its field.
fn rubric_version(run: &Run, round: &Round) -> String {
    let dimensions = (round.evaluation.iter())
        .flat_map(|evaluation| &evaluation.dimensions)
        .map(|dimension| (&dimension.name, dimension.weight))
        .collect_vec();
    let field = (run.fields.iter()).find(|field| field.role == FieldRole::Score);
    let path = field.map(|field| &field.path);
    let rubric = match &round.settings["rubric"] {
        Value::Null => &json!([dimensions, run.scale().most(), path]),
        rubric => rubric,
    };
    digest(&rubric.to_string())[..8].to_owned()
}

impl Noise {
    /// The lowest and the highest score, if there are several.
    pub fn range(&self) -> Option<(f64, f64)> {
        let range = self.scores.iter().copied().minmax().into_option();
        range.filter(|_| self.scores.len() > 1)
    }

    pub fn spread(&self) -> Option<f64> {
        self.range().map(|(low, high)| high - low)
    }

    /// The rounds whose change from the score before is no larger than the spread.
    pub fn covers(&self, scores: &[(u32, Option<f64>)]) -> Vec<u32> {
        (scores.iter())
            .filter_map(|&(round, score)| Some((round, score?)))
            .tuple_windows()
            .filter(|((_, old), (_, new))| Some((new - old).abs()) <= self.spread())
            .map(|(_, (round, _))| round)
            .collect()
    }
}

fn judged_report(run: &Run) -> Option<&Round> {
    // An outline has no texts, but what a built-in run has scored is always a report.
    let has_report = |round: &Round| round.report.is_some() || run.provenance.is_built_in();
    run.round(run.best_round?)
        .filter(|round| has_report(round) && round.score().is_some())
}

/// A label for the best report of `run`, with the person's score still to come.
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
    let next = open.into_iter().min_by_key(|run| digest(&run.id));
    next.filter(|_| due > 0)
}

pub fn spot_checks_due(runs: &[Run], tuning: &Tuning, labels: &[Label]) -> usize {
    unscored(runs, tuning, labels).1
}

/// The accepted runs that have no label, and how many of them should get one.
///
/// An external run counts as accepted if it would be under `tuning`.
fn unscored<'a>(runs: &'a [Run], tuning: &Tuning, labels: &[Label]) -> (Vec<&'a Run>, usize) {
    let is_accepted = |run: &&Run| {
        let would_be = || WhatIf::of(run, tuning).is_accepted;
        judged_report(run).is_some() && run.status.is_accepted().unwrap_or_else(would_be)
    };
    let has_label = |run: &&Run| labels.iter().any(|label| label.run == run.id);
    let (done, open): (Vec<_>, Vec<_>) = runs.iter().filter(is_accepted).partition(has_label);
    let wanted = (done.len() + open.len()).div_ceil(ONE_IN);
    (open, wanted.saturating_sub(done.len()))
}

/// The judge against a person, over the labels of one rubric version.
#[derive(Debug, PartialEq)]
pub struct Agreement {
    pub labels: usize,
    /// The judge's mean lead over the person.
    pub bias: f64,
    /// The number of labels in which the two are on the same side of the threshold.
    pub agreed: usize,
    /// The judge's threshold that best tells what the person passes, and on how many it does.
    pub best_threshold: (f64, usize),
}

impl Agreement {
    /// `step` is the smallest difference between two scores that counts.
    pub fn of(
        labels: &[Label],
        version: &str,
        threshold: f64,
        step: f64,
        direction: Direction,
    ) -> Option<Self> {
        let labels = Vec::from_iter(labels.iter().filter(|label| label.rubric == version));
        let agreed = |candidate: f64| {
            let agrees = |label: &&&Label| {
                direction.reaches(label.judge, candidate)
                    == direction.reaches(label.person, threshold)
            };
            labels.iter().filter(agrees).count()
        };
        let scores = labels.iter().map(|label| label.judge);
        let step = direction.merit(step);
        let just_better = |score: f64| rounded(((score / step).floor() + 1.0) * step, 6);
        let candidates = chain!(scores.clone().map(just_better), scores, [threshold]);
        // A tie goes to the threshold that is nearest to the one in use.
        let nearness = |candidate: &f64| -(candidate - threshold).abs();
        let best = candidates.max_by(|a, b| {
            (agreed(*a).cmp(&agreed(*b))).then(nearness(a).total_cmp(&nearness(b)))
        })?;
        let lead: f64 = labels.iter().map(|label| label.judge - label.person).sum();
        (!labels.is_empty()).then(|| Self {
            labels: labels.len(),
            bias: lead / labels.len() as f64,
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
        assert_eq!(
            Agreement::of(&labels, "a", 85.0, 1.0, Direction::Higher),
            Some(expected)
        );
        assert_eq!(
            Agreement::of(&labels, "c", 85.0, 1.0, Direction::Higher),
            None
        );
    }

    #[test]
    fn a_change_no_larger_than_the_spread_is_noise() {
        let noise = Noise {
            scores: vec![70.0, 74.0, 71.0],
            ..Noise::default()
        };
        let scores = [(1, Some(55.0)), (2, Some(71.0)), (3, None), (4, Some(68.0))];
        assert_eq!(noise.covers(&scores), [4]);
    }
}
