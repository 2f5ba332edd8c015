//! Where a run halts for a person to look, live and in replay alike.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

use super::{DECIDE, Loop, next_step, step_index};
use crate::run::{Gap, Step};
use crate::store::History;
use crate::text::format::decimal;

/// Each is checked before a step begins.
#[derive(Clone, Debug, PartialEq)]
pub enum Breakpoint {
    Step(String),
    Round(u32),
    Tokens(u64),
    /// These three halt before `decide`, while the round can still be kept from ending the run.
    ScoreDrop,
    NoNewDocs,
    GapReopened,
}

impl FromStr for Breakpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text
            .split_once('=')
            .map(|(key, value)| (key.trim(), value.trim()))
        {
            Some(("step", name)) => Some(Self::Step(name.to_owned())),
            Some(("round", number)) => number
                .parse()
                .ok()
                .filter(|number| *number > 0)
                .map(Self::Round),
            Some(("tokens", count)) => count.replace('_', "").parse().ok().map(Self::Tokens),
            _ => [Self::ScoreDrop, Self::NoNewDocs, Self::GapReopened]
                .into_iter()
                .find(|known| known.to_string() == text),
        };
        parsed.ok_or_else(|| {
            "use step=judge, round=3, tokens=50000, score-drop, no-new-docs or gap-reopened"
                .to_owned()
        })
    }
}

impl fmt::Display for Breakpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(name) => write!(f, "step={name}"),
            Self::Round(number) => write!(f, "round={number}"),
            Self::Tokens(count) => write!(f, "tokens={count}"),
            Self::ScoreDrop => f.write_str("score-drop"),
            Self::GapReopened => f.write_str("gap-reopened"),
            Self::NoNewDocs => f.write_str("no-new-docs"),
        }
    }
}

impl Breakpoint {
    /// Refuses one that could never be reached.
    pub fn check(&self, steps: &[&str]) -> Result<()> {
        if let Self::Step(name) = self {
            step_index(steps, Step::stem(name)).map(drop)
        } else {
            Ok(())
        }
    }

    /// Says why the next step of `history` should not begin yet, if any of `all` holds it back.
    pub fn first_hit(all: &[Self], kind: &dyn Loop, history: &History) -> Option<String> {
        let (round, step) = next_step(kind, history);
        all.iter().find_map(|breakpoint| {
            let detail = breakpoint.hit(kind, history, round, &step)?;
            Some(format!(
                "{breakpoint}, before `{step}` of round {round}{detail}"
            ))
        })
    }

    fn hit(&self, kind: &dyn Loop, history: &History, round: u32, step: &str) -> Option<String> {
        let deciding = history.unfinished().filter(|_| step == DECIDE);
        match self {
            Self::Step(name) => (name == step || name == Step::stem(step)).then(String::new),
            Self::Round(number) => {
                (*number == round && history.position().step == 0).then(String::new)
            }
            Self::Tokens(limit) => {
                // By steps, which count a reused call as they count a new one.
                let steps = || {
                    history
                        .rounds
                        .iter()
                        .flat_map(|round| &round.steps)
                        .map(|step| step.tokens)
                };
                let total = history
                    .earlier
                    .iter()
                    .map(|round| round.usage.tokens())
                    .chain(steps())
                    .sum::<u64>();
                (total - steps().next_back()? <= *limit && *limit < total)
                    .then(|| format!(": {total} tokens"))
            }
            Self::ScoreDrop => {
                let now = kind.outcome(&deciding?.state).ok()?.score?;
                let before = history
                    .summaries()
                    .iter()
                    .rev()
                    .find_map(|round| round.decision.outcome.score)?;
                (now < before).then(|| format!(": from {} to {}", decimal(before), decimal(now)))
            }
            Self::GapReopened => {
                let rounds = history.rounds.iter().filter(|_| deciding.is_some());
                let gaps = Vec::from_iter(rounds.filter_map(|round| kind.view(round).ok()?.gaps));
                let gaps = Vec::from_iter(gaps.iter().map(Vec::as_slice));
                Gap::reopened(&gaps, &history.settings.goal).map(|gap| format!(": {gap}"))
            }
            Self::NoNewDocs => kind
                .view(deciding?)
                .ok()?
                .finds
                .iter()
                .all(|find| !find.fate.is_new())
                .then(String::new),
        }
    }
}
