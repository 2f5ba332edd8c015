//! When a run stops, and which round is its result.

use serde::{Deserialize, Serialize};

use super::{Direction, Scale};
use crate::text::format::{decimal, plural};

/// The `[stop]` table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// The score that passes.
    pub threshold: f64,
    /// This many passing rounds in a row end the run.
    pub streak: usize,
    /// This many rounds without a gain end it; 0 turns that off.
    pub patience: usize,
    /// By how much a score must beat the best before it to be a gain.
    pub min_gain: f64,
    /// The policy stops nothing before this round.
    pub min_rounds: usize,
    /// The last round.
    pub max_rounds: usize,
    /// The run's direction. A built-in loop's score is always better higher.
    #[serde(skip)]
    pub direction: Direction,
    /// Whether an external loop stops on an empty list of gaps, where the user has said.
    #[serde(skip)]
    pub no_gaps: Option<bool>,
}

/// All that the policy needs to know of a round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// Absent where the round was not judged.
    pub score: Option<f64>,
    pub blocked: bool,
    pub gaps: usize,
    pub searches_failed: bool,
    pub no_evidence: bool,
    /// Whether an external loop threw the round's work away.
    #[serde(skip)]
    pub is_discarded: bool,
}

impl Outcome {
    pub fn passes(&self, threshold: f64, direction: Direction) -> bool {
        let reaches = |score| direction.reaches(score, threshold);
        !self.blocked && self.score.is_some_and(reaches)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StopReason {
    Threshold,
    NoGaps,
    Plateau,
    MaxRounds,
    NoEvidence,
}

impl StopReason {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What the policy made of a round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Absent where the run goes on.
    pub stop: Option<StopReason>,
    pub accepted: bool,
    pub text: String,
}

impl Policy {
    /// The policy that stops nothing.
    pub fn open(direction: Direction, scale: Scale) -> Self {
        Self {
            threshold: direction.unreachable(),
            streak: 1,
            patience: 0,
            min_gain: scale.most() / 100.0,
            min_rounds: 1,
            max_rounds: usize::MAX,
            direction,
            no_gaps: None,
        }
    }

    /// The threshold, unless there is none.
    pub fn known_threshold(&self) -> Option<f64> {
        Some(self.threshold).filter(|threshold| threshold.is_finite())
    }

    /// The last round, unless there is no limit.
    pub fn cap(&self) -> Option<usize> {
        Some(self.max_rounds).filter(|cap| *cap < usize::MAX)
    }

    pub fn passes(&self, round: &Outcome) -> bool {
        round.passes(self.threshold, self.direction)
    }

    /// Why the run stops after the last of `rounds`, which are all the rounds so far, if it does.
    pub fn stop(&self, rounds: &[Outcome]) -> Option<StopReason> {
        let outcome = rounds.last().copied().unwrap_or_default();
        let has_stalled = || self.patience > 0 && self.idle_rounds(rounds) >= self.patience;
        if outcome.no_evidence {
            Some(StopReason::NoEvidence)
        } else if rounds.len() < self.min_rounds {
            None
        } else if self.passes_in_a_row(rounds) >= self.streak {
            Some(StopReason::Threshold)
        } else if outcome.score.is_some() && outcome.gaps == 0 {
            Some(StopReason::NoGaps)
        } else if !self.passes(&outcome) && has_stalled() {
            Some(StopReason::Plateau)
        } else {
            (rounds.len() >= self.max_rounds).then_some(StopReason::MaxRounds)
        }
    }

    /// Whether a run that stops for `reason` after `last` is accepted.
    pub fn accepts(&self, reason: StopReason, last: &Outcome) -> bool {
        self.passes(last) && matches!(reason, StopReason::Threshold | StopReason::NoGaps)
    }

    fn passes_in_a_row(&self, rounds: &[Outcome]) -> usize {
        let latest_first = rounds.iter().rev();
        latest_first.take_while(|round| self.passes(round)).count()
    }

    /// [`Self::stop`], with its reasons in words.
    pub fn decide(&self, rounds: &[Outcome]) -> Decision {
        let outcome = rounds.last().copied().unwrap_or_default();
        let stop = self.stop(rounds);
        let standing = self.describe(&outcome, self.passes_in_a_row(rounds));
        let patience = plural(self.patience, "round");
        let text = match stop {
            None if rounds.len() < self.min_rounds => {
                format!("continue: {standing}; min_rounds is {}", self.min_rounds)
            }
            None => format!("continue: {standing}"),
            Some(StopReason::Threshold) => format!("stop: {standing}"),
            Some(StopReason::NoGaps) => format!("stop: no gaps left; {standing}"),
            Some(StopReason::Plateau) => format!("stop: no gain in {patience}; {standing}"),
            Some(StopReason::MaxRounds) => format!("stop: last round; {standing}"),
            Some(StopReason::NoEvidence) => "stop: no evidence to write from".to_owned(),
        };
        Decision {
            outcome,
            stop,
            accepted: stop.is_some_and(|reason| self.accepts(reason, &outcome)),
            text,
        }
    }

    /// How many of the latest rounds that count failed to beat the best score before them.
    fn idle_rounds(&self, rounds: &[Outcome]) -> usize {
        let direction = self.direction;
        let (mut best, mut idle) = (-direction.unreachable(), 0);
        for round in rounds {
            let Some(score) = round.score else { continue };
            let is_best = direction.is_better(score, best);
            if !round.searches_failed {
                let enough = best + direction.merit(self.min_gain);
                let gains = is_best && direction.reaches(score, enough);
                idle = if gains { 0 } else { idle + 1 };
            }
            best = if is_best { score } else { best };
        }
        idle
    }

    fn describe(&self, round: &Outcome, streak: usize) -> String {
        let Some(exact) = round.score else {
            return "not judged".to_owned();
        };
        let (score, threshold) = (decimal(exact), self.threshold);
        if self.passes(round) {
            let passes = streak.min(self.streak);
            format!("{score} ≥ {threshold}, pass {passes} of {}", self.streak)
        } else if self.direction.reaches(exact, threshold) {
            format!("{score}, but a rule blocks it")
        } else if score == decimal(threshold) {
            format!("just under {threshold}")
        } else {
            format!("{score} < {threshold}")
        }
    }
}

/// The index of the best round that passes, else the best that was kept, else the best judged,
/// else the last.
///
/// The earliest wins a tie.
pub fn best_round(threshold: f64, direction: Direction, rounds: &[Outcome]) -> Option<usize> {
    let rank = |round: &Outcome| {
        let merit = direction.merit(round.score?);
        Some((
            round.passes(threshold, direction),
            !round.is_discarded,
            merit,
        ))
    };
    (rounds.iter().enumerate())
        .filter_map(|(index, round)| Some((index, rank(round)?)))
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .map(|(index, _)| index)
        .or(rounds.len().checked_sub(1))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::StopReason::*;
    use super::*;

    const POLICY: Policy = Policy {
        threshold: 85.0,
        streak: 2,
        patience: 2,
        min_gain: 1.0,
        min_rounds: 1,
        max_rounds: 6,
        direction: Direction::Higher,
        no_gaps: None,
    };

    /// Scores with marks: `!` blocked, `.` at the end no gaps, `x` searches failed, `?` not judged.
    fn rounds(text: &str) -> Vec<Outcome> {
        let round = |word: &str| Outcome {
            score: word.trim_end_matches(['!', '.', 'x']).parse().ok(),
            blocked: word.contains('!'),
            gaps: usize::from(!word.ends_with('.')),
            searches_failed: word.contains('x'),
            no_evidence: word == "none",
            is_discarded: false,
        };
        text.split(' ').map(round).collect()
    }

    fn first_stop(policy: &Policy, rounds: &[Outcome]) -> Option<(usize, StopReason, bool)> {
        (1..=rounds.len()).find_map(|count| {
            let decision = policy.decide(&rounds[..count]);
            Some((count, decision.stop?, decision.accepted))
        })
    }

    #[test]
    fn the_first_reason_that_holds_stops_the_run() {
        for (scores, expected) in [
            ("55 71 82 86 88", Some((5, Threshold, true))),
            ("85 85.", Some((2, Threshold, true))),
            ("84.9 86", None),
            ("90 ? 90", None),
            ("90 91! 92", None),
            ("70 90.", Some((2, NoGaps, true))),
            ("70.", Some((1, NoGaps, false))),
            ("90!.", Some((1, NoGaps, false))),
            ("?. 70", None),
            ("60 60 60", Some((3, Plateau, false))),
            ("60 60.5 61.2", Some((3, Plateau, false))),
            ("60 61 62", None),
            ("70 50 60", Some((3, Plateau, false))),
            ("60 ? 60x 60 60", Some((5, Plateau, false))),
            ("95 60 86", None),
            ("10 20 30 40 50 90", Some((6, MaxRounds, false))),
            ("? ? ? ? ? ?", Some((6, MaxRounds, false))),
            ("none", Some((1, NoEvidence, false))),
        ] {
            assert_eq!(first_stop(&POLICY, &rounds(scores)), expected, "{scores}");
        }
    }

    #[test]
    fn each_setting_moves_the_stop() {
        for (key, value, scores, expected) in [
            ("streak", 1, "85", Some((1, Threshold, true))),
            ("patience", 0, "60 60 60 60", None),
            ("min_rounds", 3, "90. 90. 90.", Some((3, Threshold, true))),
            ("min_rounds", 3, "none", Some((1, NoEvidence, false))),
            ("min_gain", 5, "60 64 68", Some((3, Plateau, false))),
            ("min_gain", 0, "60 60 60", Some((3, Plateau, false))),
        ] {
            let mut policy = serde_json::json!(POLICY);
            policy[key] = value.into();
            let policy = Policy::deserialize(policy).unwrap();
            assert_eq!(first_stop(&policy, &rounds(scores)), expected, "{scores}");
        }
    }

    #[test]
    fn the_result_is_the_best_round_not_the_last() {
        let best = |scores| best_round(POLICY.threshold, POLICY.direction, &rounds(scores));
        assert_eq!(best("60 80 70"), Some(1));
        assert_eq!(best("95! 86 80"), Some(1));
        assert_eq!(best("70 70"), Some(0));
        assert_eq!(best("? ?"), Some(1));
        assert_eq!(best("-5 ?"), Some(0));
    }

    #[test]
    fn the_reason_never_reads_as_a_contradiction() {
        let text = |scores| POLICY.decide(&rounds(scores)).text;
        assert_eq!(text("82"), "continue: 82 < 85");
        assert_eq!(text("84.99"), "continue: just under 85");
        assert_eq!(text("90!"), "continue: 90, but a rule blocks it");
    }

    prop_compose! {
        fn policies()(
            threshold in 50u8..100, streak in 1usize..4, patience in 0usize..4,
            min_rounds in 1usize..4, more_rounds in 0usize..6,
        ) -> Policy {
            let (threshold, max_rounds) = (threshold.into(), min_rounds + more_rounds);
            Policy { threshold, streak, patience, min_rounds, max_rounds, ..POLICY }
        }
    }

    prop_compose! {
        fn outcomes()(
            score in prop::option::weighted(0.9, 40u8..=100), blocked in prop::bool::weighted(0.2),
            gaps in 0usize..8, searches_failed in prop::bool::weighted(0.1),
        ) -> Outcome {
            let score = score.map(f64::from);
            Outcome { score, blocked, gaps, searches_failed, ..Outcome::default() }
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_run_stops_within_its_limits(policy in policies(), rounds in vec(outcomes(), 9)) {
            let (count, _, accepted) = first_stop(&policy, &rounds).unwrap();
            prop_assert!((policy.min_rounds..=policy.max_rounds).contains(&count));
            let best = best_round(policy.threshold, policy.direction, &rounds[..count]).unwrap();
            prop_assert!(!accepted || policy.passes(&rounds[best]));
        }

        #[test]
        fn more_patience_never_stops_sooner(policy in policies(), rounds in vec(outcomes(), 9)) {
            let patience = if policy.patience == 0 { 0 } else { policy.patience + 1 };
            let stop = |policy| first_stop(&policy, &rounds).unwrap().0;
            let patient = Policy { patience, ..policy };
            prop_assert!(stop(patient) >= stop(policy));
        }

        #[test]
        fn no_round_outranks_the_best(policy in policies(), rounds in vec(outcomes(), 1..9)) {
            let best = rounds[best_round(policy.threshold, policy.direction, &rounds).unwrap()];
            let rank = |round: &Outcome| (policy.passes(round), round.score);
            prop_assert!(rounds.iter().all(|round| rank(&best) >= rank(round)));
        }
    }
}
