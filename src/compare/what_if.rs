//! What a recorded run would have come to under other settings, by the loop's own arithmetic.
//!
//! No stop setting enters a prompt, so stopping earlier is certain. What lies past the recording is
//! not known, and new weights hold only for the reports that were written.

use serde::Deserialize;

use super::Tuning;
use crate::run::{
    Evaluation, Outcome, Policy, Round, Run, Status, StopReason, SuspendReason, Usage, best_round,
};

#[derive(Clone, Debug, PartialEq)]
pub struct WhatIf {
    /// Of each finished round, past the stop too.
    pub scores: Vec<(u32, Option<f64>)>,
    pub ending: Ending,
    /// Absent where it would run past the recording, or where a budget leaves no whole round.
    pub stop_round: Option<u32>,
    pub best_round: Option<u32>,
    pub is_accepted: bool,
    /// Absent where the run's tokens are not known, or where it is undecided.
    pub tokens: Option<Usage>,
    pub tokens_saved: Option<Usage>,
    /// As it is at the end.
    pub policy: Policy,
    /// What limits it, in whole sentences.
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
        let policy_in = |round: &Round| {
            tuning.policy(
                Policy::deserialize(&round.settings["stop"])
                    .ok()
                    .or(run.policy),
                run,
            )
        };
        let outcomes = [
            run.earlier.clone(),
            Vec::from_iter(rounds.iter().map(|round| outcome(run, round, tuning))),
        ]
        .concat();
        let limit = tuning
            .number(&["budget", "tokens"])
            .map(|tokens| tokens as u64);

        let (mut ending, mut kept, mut spent, mut is_accepted) = (Ending::Undecided, 0, 0, false);
        // A snapshot on its own knows enough of the rounds before it to tell a stop among them.
        let mut earlier = run.earlier.len();
        let tuned = tuning.policy(run.policy, run);
        for count in (1..=earlier).filter(|_| tuning.touches("stop")) {
            let decision = tuned.decide(&outcomes[..count]);
            if let Some(reason) = decision.stop {
                (ending, is_accepted, earlier) = (Ending::Stop(reason), decision.accepted, count);
                break;
            }
        }
        let still_to_decide = if ending == Ending::Undecided {
            &rounds[..]
        } else {
            &[]
        };
        for round in still_to_decide {
            spent += round.usage.map_or(0, |usage| usage.tokens());
            if limit.is_some_and(|limit| spent > limit) {
                ending = Ending::Budget;
                break;
            }
            kept += 1;
            let (policy, so_far) = (policy_in(round), &outcomes[..earlier + kept]);
            if let Some((reason, last)) = policy.stop(so_far).zip(so_far.last()) {
                (ending, is_accepted) = (Ending::Stop(reason), policy.accepts(reason, last));
                break;
            }
        }
        let was_out_of_budget =
            matches!(&run.status, Status::Suspended(why) if why.reason == SuspendReason::Budget);
        if ending == Ending::Undecided
            && was_out_of_budget
            && limit.is_none_or(|limit| Some(limit) <= run.budget.tokens)
        {
            ending = Ending::Budget;
        }

        let last = rounds[..kept].last();
        let policy = last.map_or(tuned, |round| policy_in(round));
        let number = |at: usize| {
            at.checked_sub(run.earlier.len())
                .map_or(at as u32 + 1, |own| rounds[own].number)
        };
        let is_decided = ending != Ending::Undecided;
        let used = |rounds: &[std::sync::Arc<Round>]| {
            run.usage()
                .filter(|_| is_decided)
                .map(|_| rounds.iter().filter_map(|round| round.usage).sum())
        };
        let mut what_if = Self {
            scores: rounds
                .iter()
                .zip(&outcomes[run.earlier.len()..])
                .map(|(round, own)| (round.number, own.score))
                .collect(),
            ending,
            stop_round: (earlier + kept)
                .checked_sub(1)
                .filter(|_| is_decided)
                .map(number),
            best_round: best_round(policy.threshold, &outcomes[..earlier + kept])
                .map(number)
                .filter(|_| run.best_round.is_some()),
            is_accepted,
            tokens: used(&run.rounds[..kept]),
            tokens_saved: used(&run.rounds[kept..]),
            policy,
            caveats: Vec::new(),
        };
        what_if.caveats = what_if.caveats(run, tuning, &outcomes[..earlier + kept]);
        what_if
    }

    pub fn of_each(runs: &[Run], tuning: &Tuning) -> Vec<Self> {
        runs.iter().map(|run| Self::of(run, tuning)).collect()
    }

    pub fn best_score(&self) -> Option<f64> {
        self.scores
            .iter()
            .find(|(number, _)| Some(*number) == self.best_round)?
            .1
    }

    fn caveats(&self, run: &Run, tuning: &Tuning, kept: &[Outcome]) -> Vec<&'static str> {
        let is_unentered =
            run.policy.is_none() && !tuning.touches("stop") && !tuning.touches("budget");
        let has_weights = run.dimensions().iter().any(|(_, weight)| weight.is_some());
        let is_assumed = run.policy.is_none() && self.ending == Ending::Stop(StopReason::NoGaps);
        let is_held_back = |own: &Outcome| own.blocked && own.score >= Some(self.policy.threshold);
        let all = [
            (
                is_unentered,
                "Its own policy is not known. Enter the threshold and the round cap that its code \
                 has.",
            ),
            (
                !is_unentered && self.ending == Ending::Undecided,
                "It would run past the recording, so what comes of it is not known.",
            ),
            (
                matches!(self.ending, Ending::Stop(_))
                    && !tuning.touches("rubric")
                    && !tuning.touches("rules")
                    && !tuning.is_empty()
                    && !is_assumed,
                "This is certain: no stop setting changes the rounds before the stop.",
            ),
            (
                is_assumed,
                "This takes it that your code stops on an empty gap list.",
            ),
            (
                !self.is_accepted && kept.iter().any(is_held_back),
                "A round reaches the threshold, but breaks a blocking rule.",
            ),
            (
                (tuning.touches("rubric") && has_weights) || tuning.touches("rules"),
                "New weights and penalties hold for the recorded reports only.",
            ),
            (
                tuning.touches("rubric") && !has_weights,
                "It has no weighted breakdown, so weights cannot be tried on it.",
            ),
            (
                tuning.rewords(),
                "New wording and dimensions do not count here: re-judge, and tune the fork.",
            ),
            (
                self.ending == Ending::Budget && tuning.touches("budget"),
                "A real run reserves each call's limit, so it may suspend a little earlier.",
            ),
            (
                tuning.touches("budget") && run.usage().is_none(),
                "Its tokens are not known, so a budget cannot be tried on it.",
            ),
            (
                !run.earlier.is_empty() && !tuning.is_empty(),
                "The rounds before this snapshot count with their scores as recorded, and no \
                 tokens.",
            ),
        ];
        all.into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, text)| text)
            .collect()
    }
}

fn outcome(run: &Run, round: &Round, tuning: &Tuning) -> Outcome {
    let is_rescored = tuning.touches("rubric") || tuning.touches("rules");
    if let Some(decision) = round.decision.as_ref().filter(|_| !is_rescored) {
        return decision.outcome;
    }
    let rescored = (round.evaluation.as_ref())
        .filter(|_| is_rescored)
        .map(|own| evaluation(own, round, tuning));
    let evaluation = rescored.as_ref().or(round.evaluation.as_ref());
    // Another program that went on after an empty gap list has shown that it does not stop there.
    let has_gone_on = run.round_beside(round.number, 1).is_some();
    let gaps = round
        .gaps
        .as_ref()
        .filter(|_| !has_gone_on && tuning.touches("stop"))
        .map_or(1, Vec::len);
    let recorded = round.decision.as_ref().map_or(
        Outcome {
            gaps,
            ..Outcome::default()
        },
        |own| own.outcome,
    );
    Outcome {
        score: evaluation.and_then(Evaluation::score),
        blocked: evaluation.is_some_and(|own| own.is_blocked()),
        ..recorded
    }
}

pub fn evaluation(recorded: &Evaluation, round: &Round, tuning: &Tuning) -> Evaluation {
    let mut own = recorded.clone();
    for dimension in &mut own.dimensions {
        let weight = tuning.number(&["rubric", &dimension.name, "weight"]);
        dimension.weight = dimension.weight.map(|old| {
            if tuning.removes(&dimension.name) {
                0.0
            } else {
                weight.unwrap_or(old)
            }
        });
    }
    own.violations.retain(|violation| {
        tuning.get(&["rules", &violation.rule, "enabled"]) != Some(&false.into())
    });
    for violation in &mut own.violations {
        let has_its_own = round.settings["rules"][&violation.rule]["penalty"].is_number();
        let shared = tuning
            .number(&["rules", "penalty"])
            .filter(|_| !has_its_own);
        violation.penalty = tuning
            .number(&["rules", &violation.rule, "penalty"])
            .or(shared)
            .unwrap_or(violation.penalty);
        violation.blocking = tuning
            .get(&["rules", &violation.rule, "blocking"])
            .and_then(|own| own.as_bool())
            .unwrap_or(violation.blocking);
    }
    // Another program's total moves by as much as its weighted mean does.
    if let (Some(total), Some(before)) = (recorded.total, recorded.judge_score()) {
        own.total = own.judge_score().map(|now| {
            if now == before {
                total
            } else {
                total + now - before
            }
        });
    }
    own
}

pub struct SweepPoint {
    pub value: f64,
    pub tuning: Tuning,
    pub totals: Totals,
}

/// `tuning` with each of `values` for `key`.
pub fn sweep(
    runs: &[Run],
    tuning: &Tuning,
    key: &[String],
    values: &[f64],
) -> anyhow::Result<Vec<SweepPoint>> {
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
    /// Of the reports that would be chosen.
    pub mean_score: Option<f64>,
    /// These count a run that is undecided with all that it has spent.
    pub rounds: usize,
    pub tokens: Option<Usage>,
    pub tokens_saved: Option<Usage>,
}

impl Totals {
    /// `all` has a what-if for each of `runs`.
    pub fn of(runs: &[Run], all: &[WhatIf]) -> Self {
        let scores = Vec::from_iter(all.iter().filter_map(WhatIf::best_score));
        let rounds = |own: &WhatIf| {
            own.scores
                .iter()
                .filter(|(number, _)| {
                    own.ending == Ending::Undecided || Some(*number) <= own.stop_round
                })
                .count()
        };
        Self {
            runs: all.len(),
            accepted: all.iter().filter(|own| own.is_accepted).count(),
            undecided: all
                .iter()
                .filter(|own| own.ending == Ending::Undecided)
                .count(),
            mean_score: (!scores.is_empty())
                .then(|| scores.iter().sum::<f64>() / scores.len() as f64),
            rounds: all.iter().map(rounds).sum(),
            tokens: all
                .iter()
                .zip(runs)
                .filter_map(|(own, run)| own.tokens.or(run.usage()))
                .reduce(|a, b| a + b),
            tokens_saved: all
                .iter()
                .filter_map(|own| own.tokens_saved)
                .reduce(|a, b| a + b),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing;

    fn assignments() -> impl Strategy<Value = Vec<String>> {
        (
            20..105u32,
            1..3u32,
            0..3u32,
            1..30u32,
            1..5u32,
            0..60u32,
            0..30u32,
        )
            .prop_map(
                |(threshold, streak, patience, gain, rounds, weight, penalty)| {
                    vec![
                        format!(
                            "stop={{threshold={threshold}, streak={streak}, patience={patience}, \
                             min_gain={gain}, max_rounds={rounds}}}"
                        ),
                        format!("rubric.coverage.weight={weight}"),
                        format!("rules.penalty={penalty}"),
                    ]
                },
            )
    }

    fn really(assignments: &[String]) -> Run {
        let settings = testing::settings(&Vec::from_iter(assignments.iter().map(String::as_str)));
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(testing::run(settings))
    }

    #[track_caller]
    fn assert_comes_to(what_if: &WhatIf, run: &Run) {
        let scores = Vec::from_iter(run.rounds.iter().map(|round| (round.number, round.score())));
        assert_eq!(what_if.scores[..scores.len()], scores);
        assert_eq!(
            (what_if.stop_round, what_if.best_round),
            (Some(scores.len() as u32), run.best_round)
        );
        assert_eq!(
            (Some(what_if.ending.name()), Some(what_if.is_accepted)),
            (run.status.reason(), run.status.is_accepted())
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 6, ..testing::seeded() })]

        #[test]
        fn it_gives_a_run_s_own_result_and_that_of_a_policy_that_stops_no_later(
            own in assignments(),
            other in assignments(),
        ) {
            let run = really(&own);
            assert_comes_to(&WhatIf::of(&run, &Tuning::default()), &run);

            let cap = format!("stop.max_rounds={}", run.rounds.len());
            let mut tuning = Tuning::default();
            [&other[0], &cap].into_iter().for_each(|assignment| tuning.assign(assignment).unwrap());
            let what_if = WhatIf::of(&run, &tuning);
            let tuned = really(&[own, vec![other[0].clone(), cap]].concat());
            assert_comes_to(&what_if, &tuned);
            let tokens = |run: &Run| run.usage().unwrap().tokens();
            prop_assert_eq!(what_if.tokens_saved.unwrap().tokens(), tokens(&run) - tokens(&tuned));
        }
    }
}
