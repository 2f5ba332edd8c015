//! What a recorded run would have come to under other settings, by the loop's own arithmetic.
//!
//! No stop setting enters a prompt, so stopping earlier is certain. What lies past the recording is
//! not known, and new weights hold only for the reports that were written.

use std::ops::Add;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::Tuning;
use crate::run::{
    Evaluation, Outcome, Policy, Round, Run, Status, StopReason, SuspendReason, Usage, best_round,
};

#[derive(Clone, Debug, PartialEq)]
pub struct WhatIf {
    /// The score of each finished round, past the stop too.
    pub scores: Vec<(u32, Option<f64>)>,
    pub ending: Ending,
    /// Absent where it would run past the recording, or where a budget leaves no whole round.
    pub stop_round: Option<u32>,
    pub best_round: Option<u32>,
    pub is_accepted: bool,
    /// Absent where the run's tokens are not known, or where it is undecided.
    pub tokens: Option<Usage>,
    pub tokens_saved: Option<Usage>,
    /// Whether an external loop's policy, as it is declared or else entered, stops it where it did.
    pub reproduces: Option<bool>,
    /// The policy in force at the end.
    pub policy: Policy,
    /// The limits of this answer, in whole sentences.
    pub caveats: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Stop(StopReason),
    Budget,
    Undecided,
}

impl Ending {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stop(reason) => reason.name(),
            Self::Budget => "budget",
            Self::Undecided => "undecided",
        }
    }
}

impl WhatIf {
    pub fn of(run: &Run, tuning: &Tuning) -> Self {
        let rounds = Vec::from_iter(run.rounds.iter().filter(|round| round.is_finished));
        let rescored = rounds.iter().map(|round| outcome(run, round, tuning));
        let outcomes = run.earlier.iter().copied().chain(rescored).collect_vec();
        let (ending, count) = ending(run, tuning, &rounds, &outcomes);
        let (earlier, is_decided) = (run.earlier.len(), ending != Ending::Undecided);
        let kept = count.saturating_sub(earlier);
        let policy = match rounds[..kept].last() {
            Some(round) => policy_in(run, round, tuning),
            None => tuning.policy(run.policy, run),
        };
        let number =
            |at: usize| (at.checked_sub(earlier)).map_or(at as u32 + 1, |at| rounds[at].number);
        let tokens = |rounds: &[Arc<Round>]| {
            let known = rounds.iter().filter_map(|round| round.usage);
            (is_decided && run.usage().is_some()).then(|| known.sum())
        };
        let best = best_round(policy.threshold, policy.direction, &outcomes[..count]);
        let scores = (earlier..outcomes.len()).map(|at| (number(at), outcomes[at].score));
        let mut what_if = Self {
            scores: scores.collect(),
            ending,
            stop_round: count.checked_sub(1).filter(|_| is_decided).map(number),
            best_round: run.best_round.and(best).map(number),
            is_accepted: matches!(ending, Ending::Stop(why) if policy.accepts(why, &outcomes[count - 1])),
            tokens: tokens(&run.rounds[..kept]),
            tokens_saved: tokens(&run.rounds[kept..]),
            reproduces: reproduces(run, tuning, &rounds),
            policy,
            caveats: Vec::new(),
        };
        what_if.caveats = what_if.caveats(run, tuning, &outcomes[..count]);
        what_if
    }

    pub fn of_each(runs: &[Run], tuning: &Tuning) -> Vec<Self> {
        runs.iter().map(|run| Self::of(run, tuning)).collect()
    }

    pub fn best_score(&self) -> Option<f64> {
        let best = self.best_round?;
        self.scores.iter().find(|(number, _)| *number == best)?.1
    }

    fn caveats(&self, run: &Run, tuning: &Tuning, kept: &[Outcome]) -> Vec<&'static str> {
        let [stop, budget, rubric, rules] =
            ["stop", "budget", "rubric", "rules"].map(|table| tuning.touches(table));
        let has_weights = run.dimensions().iter().any(|(_, weight)| weight.is_some());
        let is_held_back = |outcome: &Outcome| {
            outcome.blocked
                && self.policy.passes(&Outcome {
                    blocked: false,
                    ..*outcome
                })
        };
        let mut all = Vec::new();
        if run.policy.is_none() && !stop && !budget {
            all.push(
                "Its own policy is not known. Enter the threshold and the round cap that its code \
                 has, and save them.",
            );
        } else if self.ending == Ending::Undecided {
            all.push("It would run past the recording, so what comes of it is not known.");
        }
        let is_assumed = run.provenance.is_external() && self.policy.no_gaps.is_none();
        if is_assumed && self.ending == Ending::Stop(StopReason::NoGaps) {
            all.push("This takes it that your code stops on an empty gap list.");
        } else if matches!(self.ending, Ending::Stop(_)) && (stop || budget) && !rubric && !rules {
            all.push("This is certain: no stop setting changes the rounds before the stop.");
        }
        if !self.is_accepted && kept.iter().any(is_held_back) {
            all.push("A round reaches the threshold, but breaks a blocking rule.");
        }
        if (rubric && has_weights) || rules {
            all.push("New weights and penalties hold for the recorded reports only.");
        }
        if rubric && !has_weights {
            all.push(
                "It has no weighted breakdown, so weights cannot be tried until its own are saved.",
            );
        }
        if tuning.rewords() {
            all.push("New wording and dimensions do not count here: re-judge, and tune the fork.");
        }
        if budget && self.ending == Ending::Budget {
            all.push("A real run reserves each call's limit, so it may suspend a little earlier.");
        }
        if budget && run.usage().is_none() {
            all.push("Its tokens are not known, so a budget cannot be tried on it.");
        }
        if !run.earlier.is_empty() && !tuning.is_empty() {
            all.push(
                "The rounds before this snapshot count with their scores as recorded, and no \
                 tokens.",
            );
        }
        all
    }
}

fn reproduces(run: &Run, tuning: &Tuning, rounds: &[&Arc<Round>]) -> Option<bool> {
    let is_stated = run.policy.is_some() || tuning.touches("stop");
    let untouched = Tuning::default();
    let tuning = if run.policy.is_some() {
        &untouched
    } else {
        tuning
    };
    (is_stated && run.provenance.is_external() && !run.status.is_cut_short()).then(|| {
        let outcomes = rounds.iter().map(|round| outcome(run, round, tuning)).collect_vec();
        matches!(ending(run, tuning, rounds, &outcomes), (Ending::Stop(_), count) if count == rounds.len())
    })
}

/// How the run would end, and after how many of `outcomes`, which begin with [`Run::earlier`].
fn ending(
    run: &Run,
    tuning: &Tuning,
    rounds: &[&Arc<Round>],
    outcomes: &[Outcome],
) -> (Ending, usize) {
    // A lone snapshot knows enough of the rounds before it to tell a stop among them.
    for count in (1..=run.earlier.len()).filter(|_| tuning.touches("stop")) {
        if let Some(reason) = tuning.policy(run.policy, run).stop(&outcomes[..count]) {
            return (Ending::Stop(reason), count);
        }
    }
    let limit = (tuning.number(&["budget", "tokens"])).map(|tokens| tokens as u64);
    let mut spent = 0;
    for (before, round) in (run.earlier.len()..).zip(rounds) {
        spent += round.usage.map_or(0, |usage| usage.tokens());
        if limit.is_some_and(|limit| spent > limit) {
            return (Ending::Budget, before);
        } else if let Some(reason) = policy_in(run, round, tuning).stop(&outcomes[..=before]) {
            return (Ending::Stop(reason), before + 1);
        }
    }
    let is_out_of_budget = limit <= run.budget.tokens
        && matches!(&run.status, Status::Suspended(why) if why.reason == SuspendReason::Budget);
    match is_out_of_budget {
        true => (Ending::Budget, outcomes.len()),
        false => (Ending::Undecided, outcomes.len()),
    }
}

fn policy_in(run: &Run, round: &Round, tuning: &Tuning) -> Policy {
    let recorded = Policy::deserialize(&round.settings["stop"]).ok();
    tuning.policy(recorded.or(run.policy), run)
}

fn outcome(run: &Run, round: &Round, tuning: &Tuning) -> Outcome {
    let mut outcome = round.outcome();
    if round.decision.is_none() {
        // An external loop that went on after an empty gap list has shown that it does not stop there.
        let may_stop = tuning.touches("stop") && run.round_beside(round.number, 1).is_none();
        let may_stop = tuning.policy(run.policy, run).no_gaps.unwrap_or(may_stop);
        outcome.gaps = round.gaps.as_ref().filter(|_| may_stop).map_or(1, Vec::len);
    }
    if tuning.touches("rubric") || tuning.touches("rules") {
        let tuned = (round.evaluation.as_ref()).map(|recorded| evaluation(recorded, round, tuning));
        outcome.score = tuned.as_ref().and_then(Evaluation::score);
        outcome.blocked = tuned.is_some_and(|tuned| tuned.is_blocked());
    }
    outcome
}

/// The `recorded` evaluation under the tuned weights and rules.
pub fn evaluation(recorded: &Evaluation, round: &Round, tuning: &Tuning) -> Evaluation {
    let mut tuned = recorded.clone();
    for dimension in &mut tuned.dimensions {
        let removed = tuning.removes(&dimension.name).then_some(0.0);
        let weight = removed.or(tuning.number(&["rubric", &dimension.name, "weight"]));
        dimension.weight = dimension.weight.map(|old| weight.unwrap_or(old));
    }
    let flag = |rule: &str, name| tuning.get(&["rules", rule, name]).and_then(Value::as_bool);
    (tuned.violations).retain(|violation| flag(&violation.rule, "enabled") != Some(false));
    for violation in &mut tuned.violations {
        let rule = violation.rule.as_str();
        let has_penalty = round.settings["rules"][rule]["penalty"].is_number();
        let shared = (tuning.number(&["rules", "penalty"])).filter(|_| !has_penalty);
        let penalty = tuning.number(&["rules", rule, "penalty"]).or(shared);
        violation.penalty = penalty.unwrap_or(violation.penalty);
        violation.blocking = flag(rule, "blocking").unwrap_or(violation.blocking);
    }
    // An external loop's total moves by as much as its weighted mean does.
    if let (Some(total), Some(before)) = (recorded.total, recorded.judge_score())
        && tuned.judge_score() != Some(before)
    {
        tuned.total = tuned.judge_score().map(|now| total + now - before);
    }
    tuned
}

pub struct SweepPoint {
    pub value: f64,
    pub tuning: Tuning,
    pub totals: Totals,
}

/// Tries `tuning` with each of `values` for `key`.
pub fn sweep(
    runs: &[Run],
    tuning: &Tuning,
    key: &[String],
    values: &[f64],
) -> Result<Vec<SweepPoint>> {
    let point = |value: &f64| {
        let mut tuning = tuning.clone();
        tuning.set(key.to_vec(), (*value).into())?;
        Ok(SweepPoint {
            value: *value,
            totals: Totals::of(runs, &WhatIf::of_each(runs, &tuning)),
            tuning,
        })
    };
    values.iter().map(point).collect()
}

/// Several runs under one tuning.
#[derive(Clone, Debug, PartialEq)]
pub struct Totals {
    pub runs: usize,
    pub accepted: usize,
    pub undecided: usize,
    /// The mean score of the reports that would be chosen.
    pub mean_score: Option<f64>,
    /// The rounds and the tokens count an undecided run with all that it has spent.
    pub rounds: usize,
    pub tokens: Option<Usage>,
    pub tokens_saved: Option<Usage>,
}

impl Totals {
    /// `all` has a what-if for each of `runs`.
    pub fn of(runs: &[Run], all: &[WhatIf]) -> Self {
        let scores = Vec::from_iter(all.iter().filter_map(WhatIf::best_score));
        let is_undecided = |what_if: &WhatIf| what_if.ending == Ending::Undecided;
        let rounds = |what_if: &WhatIf| match is_undecided(what_if) {
            true => what_if.scores.len(),
            false => {
                (what_if.scores).partition_point(|(round, _)| Some(*round) <= what_if.stop_round)
            }
        };
        let tokens =
            (all.iter().zip(runs)).filter_map(|(what_if, run)| what_if.tokens.or(run.usage()));
        let saved = all.iter().filter_map(|what_if| what_if.tokens_saved);
        let sum: f64 = scores.iter().sum();
        Self {
            runs: all.len(),
            accepted: all.iter().filter(|what_if| what_if.is_accepted).count(),
            undecided: all.iter().filter(|what_if| is_undecided(what_if)).count(),
            mean_score: (!scores.is_empty()).then(|| sum / scores.len() as f64),
            rounds: all.iter().map(rounds).sum(),
            tokens: tokens.reduce(Usage::add),
            tokens_saved: saved.reduce(Usage::add),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing;

    prop_compose! {
        fn stop_policy()(
            threshold in 20..105, streak in 1..3, patience in 0..3, gain in 1..30, rounds in 1..5,
        ) -> String {
            format!(
                "stop={{threshold={threshold}, streak={streak}, patience={patience}, \
                 min_gain={gain}, max_rounds={rounds}}}"
            )
        }
    }

    #[tokio::main(flavor = "current_thread")]
    async fn real_run(assignments: &[&str]) -> Run {
        testing::run(testing::settings(assignments)).await
    }

    #[track_caller]
    fn assert_comes_to(what_if: &WhatIf, run: &Run) {
        let scores = Vec::from_iter(run.rounds.iter().map(|round| (round.number, round.score())));
        assert_eq!(what_if.scores[..scores.len()], scores);
        assert_eq!(what_if.stop_round, Some(scores.len() as u32));
        assert_eq!(what_if.best_round, run.best_round);
        assert_eq!(Some(what_if.ending.name()), run.status.reason());
        assert_eq!(Some(what_if.is_accepted), run.status.is_accepted());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 6, ..testing::seeded() })]

        #[test]
        fn it_gives_the_real_result_and_that_of_a_policy_that_stops_no_later(
            recorded in stop_policy(), other in stop_policy(), weight in 0..60, penalty in 0..30,
        ) {
            let weight = format!("rubric.coverage.weight={weight}");
            let penalty = format!("rules.penalty={penalty}");
            let run = real_run(&[&recorded, &weight, &penalty]);
            assert_comes_to(&WhatIf::of(&run, &Tuning::default()), &run);

            let cap = format!("stop.max_rounds={}", run.rounds.len());
            let mut tuning = Tuning::default();
            tuning.assign(&other).and(tuning.assign(&cap)).unwrap();
            let what_if = WhatIf::of(&run, &tuning);
            let tuned = real_run(&[&recorded, &weight, &penalty, &other, &cap]);
            assert_comes_to(&what_if, &tuned);
            let tokens = |run: &Run| run.usage().unwrap().tokens();
            prop_assert_eq!(what_if.tokens_saved.unwrap().tokens(), tokens(&run) - tokens(&tuned));
        }
    }
}
