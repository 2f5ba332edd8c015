//! The run as the lints see it.

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::Value;

use super::Given;
use super::ledger::Entry;
use super::prompts::{self, Makeup};
use crate::compare::Tuning;
use crate::compare::what_if::WhatIf;
use crate::infer::field_paths;
use crate::infer::fields::vocabulary::spelling;
use crate::infer::prose::RULING;
use crate::run::{Direction, FieldRole, Mark, Round, Run, Scale, Standing, State, Status};
use crate::text::Vocabulary;
use crate::text::facts::Facts;
use crate::text::lexicon::is_error;

/// The share of the scale that is taken to pass, where no threshold is known.
const USUALLY_PASSES: f64 = 0.85;
const THRESHOLDS: &str = "threshold qualitythreshold scorethreshold passthreshold passingscore passscore \
                          targetscore acceptancethreshold 阈值 达标线 及格线";
const CAPS: &str = "maxrounds maxiterations maxiters maxiter maxattempts maxrevisions maxloops 最大轮次 最大迭代次数";

pub struct LintContext<'a> {
    pub run: &'a Run,
    /// The finished rounds.
    pub rounds: Vec<&'a Round>,
    pub drafts: Vec<Draft<'a>>,
    /// The judged rounds, each with its score as a share of the scale; more is better. A
    /// measurement has no scale, so the span of the run's own scores stands in for one.
    pub scored: Vec<(&'a Round, f64)>,
    pub ledger: &'a [Entry],
    /// What the writer's prompt is made of, in each round that has one on record.
    pub prompts: Vec<Makeup>,
    pub threshold: Option<f64>,
    /// The last round that the loop allows, where that is known.
    pub cap: Option<usize>,
    pub is_accepted: bool,
    /// The share of the scale by which the judge's scores for one report differ.
    noise: f64,
}

/// A round's report, with what it states.
pub struct Draft<'a> {
    pub round: &'a Round,
    pub body: String,
    pub words: Vocabulary,
    pub facts: Facts,
}

impl<'a> LintContext<'a> {
    pub fn new(run: &'a Run, ledger: &'a [Entry], given: Given) -> Self {
        let scores = Self::of_scores(run, given);
        let written = scores
            .rounds
            .par_iter()
            .filter(|round| round.report.as_deref().is_some_and(|text| !is_error(text)));
        let drafts = written.map(|round| {
            let body = round.body();
            Draft {
                round,
                words: Vocabulary::of(&body),
                facts: Facts::of(&body),
                body,
            }
        });
        Self {
            drafts: drafts.collect(),
            ledger,
            prompts: prompts::makeups(run),
            ..scores
        }
    }

    /// What follows from the scores alone, with no text read.
    pub fn of_scores(run: &'a Run, given: Given) -> Self {
        let rounds = run.rounds.iter().map(AsRef::<Round>::as_ref);
        let rounds = rounds.filter(|round| round.is_finished).collect_vec();
        let merits = rounds
            .iter()
            .filter_map(|round| Some((*round, run.direction.merit(round.score()?))));
        let merits = merits.collect_vec();
        let (worst, span) = match (
            run.scale(),
            merits
                .iter()
                .map(|(_, merit)| *merit)
                .minmax()
                .into_option(),
        ) {
            (Scale::Open(_), Some((worst, best))) => (worst, (best - worst).max(f64::EPSILON)),
            (scale, _) => (run.direction.merit(scale.most()).min(0.0), scale.most()),
        };
        let declared = run.policy.and_then(|policy| policy.known_threshold());
        let stated = |names| stated(run, names).filter(|_| run.provenance.is_external());
        let in_scale = |score: &f64| *score <= span && *score > span / 10.0;
        let cap = run.policy.and_then(|policy| policy.cap());
        let mut cx = Self {
            run,
            drafts: Vec::new(),
            scored: merits
                .into_iter()
                .map(|(round, merit)| (round, (merit - worst) / span))
                .collect(),
            rounds,
            ledger: &[],
            prompts: Vec::new(),
            threshold: (given.threshold.or(declared))
                .or_else(|| stated(THRESHOLDS).filter(in_scale)),
            cap: cap.or_else(|| stated(CAPS).map(|cap| cap as usize)),
            is_accepted: false,
            noise: given.noise.unwrap_or_default() / span,
        };
        let ends_well = || {
            let kept = cx.kept();
            kept.last().is_some_and(|last| {
                cx.passes(last) && (!cx.is_pass_assumed() || has_settled(&kept))
            })
        };
        cx.is_accepted = match run.status.is_accepted() {
            Some(is_accepted) if run.provenance.is_built_in() => is_accepted,
            _ if declared.is_some() && given.threshold.is_none() => {
                WhatIf::of(run, &Tuning::default()).is_accepted
            }
            _ => run.provenance.is_external() && ends_well(),
        };
        cx
    }

    /// Fails with the name of `role` if the run has nothing for it.
    pub fn needs(&self, role: FieldRole) -> Result<(), &'static str> {
        (!self.run.lacks(role)).then_some(()).ok_or(role.name())
    }

    /// Picks the advice that names a built-in loop's settings, or a part of an external one's code.
    pub fn advice(&self, built_in: &'static str, external: &'static str) -> &'static str {
        match self.run.provenance.is_built_in() {
            true => built_in,
            false => external,
        }
    }

    /// Picks advice where only the report loop has the settings named. Other kinds bring theirs.
    pub fn report_advice(&self, report: &'static str, external: &'static str) -> &'static str {
        let of_kind = self.run.labels.advice;
        of_kind.unwrap_or(self.advice(report, external))
    }

    /// The judged rounds that the loop did not throw away.
    pub fn kept(&self) -> Vec<(&'a Round, f64)> {
        let is_kept = |(round, _): &(&Round, f64)| round.mark.is_none_or(|mark| mark == Mark::Kept);
        self.scored.iter().copied().filter(is_kept).collect()
    }

    /// Whether the loop tries things out and keeps only what is better, so that to fall is no fault.
    pub fn reverts(&self) -> bool {
        self.rounds
            .iter()
            .any(|round| round.mark.is_some_and(|mark| mark != Mark::Kept))
    }

    /// Whether nothing says what passes, but that a high score usually does.
    pub fn is_pass_assumed(&self) -> bool {
        let is_ruled = self
            .scored
            .last()
            .is_some_and(|(round, _)| round.other_state[RULING].is_boolean());
        self.threshold.is_none() && !is_ruled && matches!(self.run.scale, Some(Scale::OutOf(_)))
    }

    pub fn passes(&self, (round, share): &(&Round, f64)) -> bool {
        match self.threshold {
            Some(threshold) => round.outcome().passes(threshold, self.run.direction),
            None if round.other_state[RULING].is_boolean() => round.other_state[RULING] == true,
            // Five stars and no complaint.
            None if self.run.is_scale_guessed
                && round.score() == Some(5.0)
                && round.gaps.as_ref().is_some_and(Vec::is_empty) =>
            {
                self.scored.iter().all(|(it, _)| it.score() <= Some(5.0))
            }
            None if self.run.scale.and_then(Scale::limit).is_some() => *share >= USUALLY_PASSES,
            // A measurement that tops out at 1 or at 100 is a share, and can get no better.
            None => {
                let top = self.run.scale().most();
                self.run.direction == Direction::Higher
                    && [1.0, 100.0].contains(&top)
                    && round.score() == Some(top)
            }
        }
    }

    /// Whether the loop had no reason to change anything after `round`.
    pub fn was_satisfied(&self, round: &Round) -> bool {
        let at = self
            .scored
            .binary_search_by_key(&round.number, |(it, _)| it.number);
        match at {
            Ok(at) => self.passes(&self.scored[at]),
            Err(_) => round.gaps.as_ref().is_some_and(Vec::is_empty),
        }
    }

    /// The least change of score that counts: `share` of the scale, or the judge's noise if more.
    pub fn margin(&self, share: f64) -> f64 {
        share.max(self.noise) - 1e-9
    }

    /// Whether the last round is the best so far, by a gain that counts.
    pub fn is_climbing(&self) -> bool {
        let kept = self.kept();
        let Some(((last, now), before)) = kept.split_last() else {
            return false;
        };
        let best = before.iter().map(|(_, share)| *share).reduce(f64::max);
        let idle = self
            .rounds
            .iter()
            .filter(|round| round.number > last.number)
            .count();
        best.is_some_and(|best| now - best >= self.margin(0.02)) && idle < 2
    }

    /// Whether no further round is on its way, as far as is known.
    pub fn has_ended(&self) -> bool {
        matches!(
            self.run.status,
            Status::Finished { .. } | Status::External(Standing::Ended | Standing::Unknown)
        )
    }

    pub fn score_label(&self, round: &Round) -> String {
        let label = round.score().map(|score| self.run.scale().label(score));
        label.unwrap_or("no score".to_owned())
    }

    /// The scores of `rounds`, as in `70 → 72 → 71`, with the middle of a long series left out.
    pub fn course(&self, rounds: &[(&Round, f64)]) -> String {
        const SHOWN: usize = 8;
        let mut labels = rounds
            .iter()
            .map(|(round, _)| self.score_label(round))
            .collect_vec();
        if labels.len() > SHOWN {
            labels.splice(SHOWN / 2..labels.len() - SHOWN / 2, ["…".to_owned()]);
        }
        labels.join(" → ")
    }
}

/// A number that the loop has saved under one of `names`.
pub fn stated(run: &Run, names: &str) -> Option<f64> {
    let state = State::from(run.rounds.last()?.other_state.clone());
    let is_it = |name: &str| names.split_whitespace().any(|it| it == spelling(name));
    let fields = field_paths(&state, |_| false).into_iter();
    fields
        .filter(|(path, _)| is_it(path.name()))
        .map(|(_, value)| value)
        .find_map(Value::as_f64)
}

/// Whether the scores end near their best, and have not collapsed time and again on the way.
fn has_settled(scores: &[(&Round, f64)]) -> bool {
    const NEAR: f64 = 0.05;
    const COLLAPSE: f64 = 0.2;
    let shares = || scores.iter().map(|(_, share)| *share);
    let is_near = shares()
        .next_back()
        .is_some_and(|last| shares().all(|it| it - last <= NEAR + 1e-9));
    is_near
        && shares()
            .tuple_windows()
            .filter(|(a, b)| a - b > COLLAPSE)
            .count()
            < 2
}
