//! Steps through the states that another program saved. No code runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::{ReplayView, Source, Stepped, Stop, Until};
use crate::analysis::structure;
use crate::engine::{Breakpoint, Controls};
use crate::ops::Followed;
use crate::run::{Round, Step};
use crate::store::{Position, StepRecord};

pub struct Playback {
    followed: Followed,
    /// How many of the run's steps are behind the cursor.
    taken: usize,
}

impl Playback {
    pub fn new(followed: Followed) -> Self {
        Self { followed, taken: 0 }
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.followed.refresh().map(drop)
    }

    /// Those that have returned.
    fn steps(&self) -> Vec<(Position, &Round, &Step)> {
        let rounds = self.followed.run().rounds.iter();
        let steps = rounds.flat_map(|round| {
            let at = |step| Position {
                round: round.number,
                step,
            };
            round
                .steps
                .iter()
                .enumerate()
                .map(move |(index, step)| (at(index), &**round, step))
        });
        steps.filter(|(.., step)| step.status.is_some()).collect()
    }

    fn position(&self, taken: usize) -> Position {
        let steps = self.steps();
        match (steps.get(taken), steps.last()) {
            (Some((next, ..)), _) => *next,
            (None, Some((_, round, _))) if round.is_finished => {
                Position::start_of(round.number + 1)
            }
            (None, Some((last, ..))) => Position {
                step: last.step + 1,
                ..*last
            },
            (None, None) => Position::start_of(1),
        }
    }

    fn state(&self, taken: usize) -> Arc<Value> {
        let after = taken
            .checked_sub(1)
            .and_then(|last| self.steps().get(last)?.2.state.clone());
        let start = || self.followed.run().start.clone();
        after
            .or_else(start)
            .unwrap_or_else(|| Arc::new(Value::Object(Default::default())))
    }

    pub fn seek(&mut self, position: Position) {
        self.taken = self.steps().partition_point(|(own, ..)| *own < position);
    }

    pub fn back(&mut self) {
        self.taken = self.taken.saturating_sub(1);
    }

    pub fn run(
        &mut self,
        until: Until,
        controls: &Controls,
        mut on_step: impl FnMut(&Self, Stepped),
    ) -> Stop {
        let first = self.taken;
        while until != Until::Steps(self.taken - first) {
            let Some((position, record)) = self.record(self.taken) else {
                return Stop::Finished;
            };
            let states = [self.state(self.taken), self.state(self.taken + 1)];
            self.taken += 1;
            on_step(
                self,
                Stepped {
                    record,
                    source: Source::Recorded,
                    tokens_spent: 0,
                    states,
                },
            );
            if until == Until::Round && self.position(self.taken).round > position.round {
                break;
            } else if let Some(stop) = self.breakpoint(controls) {
                return stop;
            }
        }
        Stop::Arrived
    }

    pub fn breakpoint(&self, controls: &Controls) -> Option<Stop> {
        let (position, round, step) = *self.steps().get(self.taken)?;
        let run = self.followed.run();
        let closed = run.round_before(round).filter(|_| position.step == 0);
        let earlier = closed.and_then(|closed| run.round_before(closed));
        let is_hit = |breakpoint: &&Breakpoint| match breakpoint {
            Breakpoint::Step(name) => *name == step.name,
            Breakpoint::Round(number) => position == Position::start_of(*number),
            Breakpoint::ScoreDrop => {
                let scores = closed
                    .and_then(Round::score)
                    .zip(earlier.and_then(Round::score));
                scores.is_some_and(|(now, before)| now < before)
            }
            Breakpoint::NoNewDocs => closed.is_some_and(|own| {
                earlier.is_some()
                    && !own.docs.is_empty()
                    && !own.finds.iter().any(|find| find.fate.is_new())
            }),
            Breakpoint::Tokens(limit) => {
                let spent = |rounds: usize| {
                    run.rounds[..rounds]
                        .iter()
                        .filter_map(|own| own.usage)
                        .map(|usage| usage.tokens())
                        .sum::<u64>()
                };
                let behind = run.rounds.partition_point(|own| own.number < round.number);
                closed.is_some() && (spent(behind - 1)..=spent(behind)).contains(limit)
            }
        };
        controls
            .breakpoints
            .borrow()
            .iter()
            .find(is_hit)
            .map(|hit| Stop::Breakpoint(hit.to_string()))
    }

    fn record(&self, index: usize) -> Option<(Position, Arc<StepRecord>)> {
        let (position, _, step) = *self.steps().get(index)?;
        let record = StepRecord {
            round: position.round,
            step: step.name.clone(),
            status: step.status?,
            input_hash: String::new(),
            ms: step.ms.unwrap_or_default(),
            tokens: 0,
            note: step.note.clone(),
            warnings: step.warnings.clone(),
            decision: None,
            changes: json_patch::diff(&self.state(index), &self.state(index + 1)),
        };
        Some((position, Arc::new(record)))
    }

    pub fn view(&self) -> ReplayView {
        let (steps, last) = (self.steps(), self.taken.checked_sub(1));
        let (before, now) = (self.state(last.unwrap_or(0)), self.state(self.taken));
        let calls = |index: usize| steps[index].2.calls.clone();
        ReplayView {
            path: self.followed.run().path.clone(),
            cursor: self.position(self.taken),
            is_finished: self.taken >= steps.len(),
            recorded: self.position(0)..self.position(steps.len()),
            sources: BTreeMap::new(),
            changes: structure::diff(&before, &now),
            tree: Value::clone(&now),
            last_step: last.and_then(|last| {
                self.record(last)
                    .map(|(at, record)| (at, record, calls(last)))
            }),
            unsaved: Vec::new(),
        }
    }
}
