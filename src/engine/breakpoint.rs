//! Where a run halts for a person to look: live and in replay, built-in and external alike.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::{DECIDE, Loop, next_step, step_index};
use crate::run::{Direction, Evaluation, GapThreads, Round, Step};
use crate::store::{History, Position, RoundSummary};
use crate::text::format::decimal;

/// A condition that is checked before each step begins.
#[derive(Clone, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Breakpoint {
    #[strum(to_string = "step={0}")]
    Step(String),
    #[strum(to_string = "round={0}")]
    Round(u32),
    #[strum(to_string = "tokens={0}")]
    Tokens(u64),
    ScoreDrop,
    NoNewDocs,
    GapReopened,
}

/// How far a run has come.
pub struct Progress<'a> {
    pub goal: &'a str,
    pub direction: Direction,
    pub position: Position,
    /// The step that comes next, if that is known. Parallel steps are joined by ` + `.
    pub step: Option<&'a str>,
    /// The run's tokens before and after the last step, recorded ones included.
    pub tokens: Range<u64>,
    /// The rounds from the latest back, if the last step has completed one; else none.
    pub rounds: &'a dyn Fn() -> Box<dyn Iterator<Item = Arc<Round>> + 'a>,
}

impl FromStr for Breakpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let assignment = text.split_once('=');
        let parsed = match assignment.map(|(key, value)| (key.trim(), value.trim())) {
            Some(("step", name)) => Some(Self::Step(name.to_owned())),
            Some(("round", number)) => number.parse().ok().filter(|n| *n > 0).map(Self::Round),
            Some(("tokens", count)) => count.replace('_', "").parse().ok().map(Self::Tokens),
            _ => [Self::ScoreDrop, Self::NoNewDocs, Self::GapReopened]
                .into_iter()
                .find(|known| known.to_string() == text),
        };
        parsed
            .ok_or("use step=judge, round=3, tokens=50000, score-drop, no-new-docs or gap-reopened")
    }
}

impl Breakpoint {
    /// Refuses a breakpoint that could never be reached.
    pub fn check(&self, steps: &[&str]) -> Result<()> {
        match self {
            Self::Step(name) => step_index(steps, Step::stem(name)).map(drop),
            _ => Ok(()),
        }
    }

    /// Says why the next step should not begin yet, if any of `all` holds it back.
    pub fn first_hit(all: &[Self], progress: &Progress) -> Option<String> {
        let (breakpoint, detail) = all.iter().find_map(|one| Some((one, one.hit(progress)?)))?;
        let step = String::from_iter(progress.step.map(|step| format!("`{step}` of ")));
        let round = progress.position.round;
        Some(format!("{breakpoint}, before {step}round {round}{detail}"))
    }

    /// [`Self::first_hit`] for a built-in run. A round counts as complete before `decide`, while it
    /// can still be kept from ending the run.
    pub fn first_hit_in(all: &[Self], kind: &dyn Loop, history: &History) -> Option<String> {
        let (_, step) = next_step(kind, history);
        let steps = history.rounds.iter().flat_map(|round| &round.steps);
        let steps = steps.map(|step| step.tokens);
        let earlier = history.earlier.iter().map(|round| round.usage.tokens());
        let tokens = earlier.chain(steps.clone()).fold(0, u64::saturating_add);
        let rounds = || -> Box<dyn Iterator<Item = _>> {
            let views = history.rounds.iter().flat_map(|round| kind.view(round));
            let all = history.earlier.iter().map(outline).chain(views);
            let count = if step == DECIDE { usize::MAX } else { 0 };
            Box::new(all.rev().map(Arc::new).take(count))
        };
        let progress = Progress {
            goal: &history.settings.goal,
            direction: history.settings.stop.direction,
            position: history.position(),
            step: Some(&step),
            tokens: tokens - steps.clone().next_back().unwrap_or(0)..tokens,
            rounds: &rounds,
        };
        Self::first_hit(all, &progress)
    }

    /// What to say after the place, if the breakpoint is hit.
    fn hit(&self, progress: &Progress) -> Option<String> {
        let Progress { tokens, rounds, .. } = progress;
        match self {
            Self::Step(name) => {
                let mut parallel = progress.step?.split(" + ").chain(progress.step);
                (parallel.any(|step| name == step || name == Step::stem(step))).then(String::new)
            }
            Self::Round(n) if progress.position == Position::start_of(*n) => Some(String::new()),
            Self::Tokens(at) if tokens.contains(at) => Some(format!(": {} tokens", tokens.end)),
            Self::Round(_) | Self::Tokens(_) => None,
            Self::ScoreDrop => {
                let mut scores = rounds().map(|round| round.score());
                let (now, before) = (scores.next()??, scores.flatten().next()?);
                (progress.direction.is_better(before, now))
                    .then(|| format!(": from {} to {}", decimal(before), decimal(now)))
            }
            Self::NoNewDocs => {
                // Without the round before it, nothing says which of a round's docs are new.
                let round = rounds().next()?;
                let is_known = !round.finds.is_empty()
                    || (!round.docs.is_empty() && rounds().nth(1).is_some());
                (is_known && !round.finds.iter().any(|find| find.fate.is_new())).then(String::new)
            }
            Self::GapReopened => {
                let rounds = rounds().sorted_by_key(|round| round.number).collect_vec();
                let gap = GapThreads::follow(&rounds, progress.goal).reopened(rounds.last()?)?;
                Some(format!(": {gap}"))
            }
        }
    }
}

/// A round before a lone snapshot, of which only the score is known.
fn outline(summary: &RoundSummary) -> Round {
    let evaluation = Evaluation {
        total: summary.decision.outcome.score,
        ..Evaluation::default()
    };
    Round {
        number: summary.round,
        evaluation: Some(evaluation),
        ..Round::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_score_drops_when_it_gets_worse_whichever_way_that_is() {
        let states =
            [(1, 60), (2, 50)].map(|(round, score)| json!({ "round": round, "score": score }));
        let run = crate::testing::import(&states, &[]).remove(0);
        let is_hit = |direction| {
            let progress = Progress {
                goal: "",
                direction,
                position: Position::start_of(3),
                step: None,
                tokens: 0..0,
                rounds: &|| Box::new(run.rounds.iter().rev().cloned()),
            };
            Breakpoint::ScoreDrop.hit(&progress).is_some()
        };
        assert!(is_hit(Direction::Higher) && !is_hit(Direction::Lower));
    }
}
