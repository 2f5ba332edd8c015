//! Steps through another program's run: over the states that it saved, or by running its code.

mod command;
mod fork;
mod step;

pub use command::{PROTOCOL, Question, StepCommand, Stepper};

use std::collections::BTreeMap;
use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use super::edit::{describe, put};
use super::{Consent, Edit, ReplayView, Source, Stepped, Stop, Until};
use crate::compare::diff::json_changes;
use crate::engine::{Breakpoint, Controls};
use crate::run::{Call, Gap, Round, Run, State, StepStatus};
use crate::sources::Followed;
use crate::store::{Position, RunFolder, StepRecord};

const NO_CODE: &str = "these are states that another program saved; name its code with --graph, \
                       --function or --step-command to run it from here";

pub struct Playback {
    followed: Followed,
    /// The path of the run that was followed first.
    opened: PathBuf,
    /// Absent where no code is to run.
    stepper: Option<Stepper>,
    /// With a stepper, these states have their secrets. They leave only through [`Self::shown`].
    start: Option<Arc<Value>>,
    recorded: Vec<Moment>,
    /// How many of `recorded` are behind the cursor. Then come `own`.
    taken: usize,
    own: Vec<Moment>,
    /// Of the run that is followed, if this playback has made it.
    fork: Option<RunFolder>,
    /// Where forks go.
    out: PathBuf,
}

/// A step or an edit, and the state after it.
#[derive(Clone, Default)]
struct Moment {
    position: Position,
    name: String,
    state: Arc<Value>,
    closes_round: bool,
    /// What was changed, in words; empty for a step.
    edits: Vec<String>,
    /// The nodes that follow it, where that is known.
    next: Option<Vec<String>>,
    /// Absent unless it was run here.
    source: Option<Source>,
    status: StepStatus,
    note: String,
    warnings: Vec<String>,
    calls: Vec<Arc<Call>>,
}

impl Playback {
    pub fn new(followed: Followed, stepper: Option<Stepper>, out: PathBuf) -> Self {
        let run = if stepper.is_some() {
            followed.unhidden()
        } else {
            followed.run().clone()
        };
        Self {
            recorded: moments(&run),
            start: run.start.as_ref().map(State::value),
            opened: run.path,
            followed,
            stepper,
            taken: 0,
            own: Vec::new(),
            fork: None,
            out,
        }
    }

    /// Code that is stepped may save files of its own, which are no part of the recording.
    fn refresh(&mut self) -> Result<()> {
        if self.stepper.is_none() && self.followed.refresh()? {
            self.recorded = moments(self.followed.run());
            self.taken = self.taken.min(self.recorded.len());
        }
        Ok(())
    }

    fn past(&self) -> impl DoubleEndedIterator<Item = &Moment> {
        self.recorded[..self.taken].iter().chain(&self.own)
    }

    fn start(&self) -> Arc<Value> {
        self.start
            .clone()
            .unwrap_or_else(|| Arc::new(Value::Object(Map::new())))
    }

    /// The state `back` moments before the cursor.
    fn state(&self, back: usize) -> Arc<Value> {
        self.past()
            .nth_back(back)
            .map_or_else(|| self.start(), |moment| moment.state.clone())
    }

    fn shown(&self, state: &Arc<Value>) -> Arc<Value> {
        let mut state = state.clone();
        if let Some(stepper) = &self.stepper {
            stepper.servers.secrets().hide_in(Arc::make_mut(&mut state));
        }
        state
    }

    /// The recorded step that comes next, while nothing else has been done.
    fn ahead(&self) -> Option<&Moment> {
        self.recorded
            .get(self.taken)
            .filter(|_| self.own.is_empty())
    }

    fn position(&self) -> Position {
        let after = self.past().next_back().map(Moment::after);
        self.ahead()
            .map(|next| next.position)
            .or(after)
            .unwrap_or(Position::start_of(1))
    }

    fn is_finished(&self) -> bool {
        match self.stepper {
            Some(_) => self
                .past()
                .next_back()
                .and_then(|last| last.next.as_ref())
                .is_some_and(Vec::is_empty),
            None => self.ahead().is_none(),
        }
    }

    pub fn fork_folder(&self) -> Option<&RunFolder> {
        self.fork.as_ref()
    }

    pub fn seek(&mut self, position: Position) -> Result<()> {
        self.refresh()?;
        if self
            .own
            .first()
            .is_some_and(|first| (first.position..=self.position()).contains(&position))
        {
            self.own.retain(|moment| moment.position < position);
        } else {
            self.own.clear();
            self.taken = self
                .recorded
                .partition_point(|moment| moment.position < position);
        }
        Ok(())
    }

    pub fn back(&mut self) {
        if self.own.pop().is_none() {
            self.taken = self.taken.saturating_sub(1);
        }
    }

    /// A bad edit changes nothing.
    pub fn edit(&mut self, edit: Edit) -> Result<()> {
        let (path, value) = match edit {
            // Flags name servers and budgets, which the stepper has.
            Edit::Flags(_) => return Ok(()),
            _ if self.stepper.is_none() => bail!(NO_CODE),
            Edit::State(path, value) => (path, value),
            Edit::Setting(path, value) => (
                [vec![ReplayView::SETTINGS.to_owned()], path].concat(),
                value,
            ),
        };
        let (before, mut state) = (self.state(0), Value::clone(&self.state(0)));
        put(&mut state, &path, value)?;
        let edits = Vec::from_iter(
            json_changes(&self.shown(&before), &self.shown(&Arc::new(state.clone())))
                .iter()
                .map(describe),
        );
        if state != *before {
            let edits = if edits.is_empty() {
                vec![path.join(".")]
            } else {
                edits
            };
            let (position, note) = (self.position(), edits.join("; "));
            self.own.push(Moment {
                position,
                name: fork::EDIT.to_owned(),
                state: Arc::new(state),
                note,
                edits,
                ..Moment::default()
            });
        }
        Ok(())
    }

    /// Tells `on_step` of each step. With `keep`, edits are saved as a fork once a step has run.
    pub async fn run(
        &mut self,
        until: Until,
        consent: Consent<'_>,
        keep: bool,
        controls: &Controls,
        mut on_step: impl FnMut(&Self, Stepped),
    ) -> Result<Stop> {
        self.refresh()?;
        let is_live = !matches!(consent, Consent::Nobody);
        let most = if let Until::Steps(count) = until {
            count
        } else {
            usize::MAX
        };
        for _ in 0..most {
            let before = self.state(0);
            match self.stepper.clone() {
                _ if self.is_finished() => return Ok(Stop::Finished),
                None => self.taken += 1,
                Some(stepper) => match self.step(&stepper, is_live, keep, controls).await? {
                    Break(stop) => return Ok(stop),
                    Continue(()) => {}
                },
            }
            let Some(last) = self.past().next_back() else {
                break;
            };
            let tokens_spent = last.source.map_or(0, |_| {
                last.calls.iter().map(|call| call.spent().tokens()).sum()
            });
            let (source, states) = (
                last.source.unwrap_or(Source::Recorded),
                [&before, &last.state].map(|own| self.shown(own)),
            );
            on_step(
                self,
                Stepped {
                    record: last.record(&states[0], &states[1]),
                    source,
                    tokens_spent,
                    states,
                },
            );
            // Code that does not say what comes next would be run for ever.
            let is_adrift =
                self.stepper.is_some() && last.next.is_none() && !matches!(until, Until::Steps(_));
            if (until == Until::Round && last.closes_round) || is_adrift || controls.is_paused() {
                break;
            } else if let Some(stop) = self.breakpoint(controls) {
                return Ok(stop);
            }
        }
        Ok(Stop::Arrived)
    }

    /// The name of the step that comes next, where that is known.
    fn next_name(&self) -> Option<String> {
        let told = self
            .past()
            .next_back()
            .and_then(|last| last.next.as_ref())
            .map(|next| next.join(" + "));
        let recorded = self.ahead().map(|next| next.name.clone());
        told.or(
            recorded.filter(|name| self.stepper.is_none() || name != crate::run::Step::WHOLE_ROUND)
        )
    }

    /// Breakpoints on scores, docs, gaps and tokens go by the recorded rounds.
    pub fn breakpoint(&self, controls: &Controls) -> Option<Stop> {
        let (run, position, next) = (self.followed.run(), self.position(), self.next_name());
        let is_on_record = position.step == 0 && self.own.is_empty();
        let closed = run
            .round_beside(position.round, -1)
            .filter(|_| is_on_record);
        let earlier = closed.and_then(|closed| run.round_before(closed));
        let spent_by = |last: Option<&Round>| {
            let rounds = run
                .rounds
                .iter()
                .filter(|round| last.is_some_and(|last| round.number <= last.number));
            rounds
                .filter_map(|round| round.usage)
                .map(|usage| usage.tokens())
                .sum::<u64>()
        };
        let is_hit = |breakpoint: &&Breakpoint| match breakpoint {
            Breakpoint::Step(name) => next.as_ref() == Some(name),
            Breakpoint::Round(number) => position == Position::start_of(*number),
            Breakpoint::ScoreDrop => closed
                .and_then(Round::score)
                .zip(
                    std::iter::successors(earlier, |own| run.round_before(own))
                        .find_map(Round::score),
                )
                .is_some_and(|(now, before)| now < before),
            Breakpoint::NoNewDocs => earlier.and(closed).is_some_and(|own| {
                !own.docs.is_empty() && !own.finds.iter().any(|find| find.fate.is_new())
            }),
            Breakpoint::GapReopened => {
                let rounds = run
                    .rounds
                    .iter()
                    .filter(|round| closed.is_some_and(|last| round.number <= last.number));
                Gap::reopened(
                    &Vec::from_iter(rounds.filter_map(|round| round.gaps.as_deref())),
                    &run.goal,
                )
                .is_some()
            }
            Breakpoint::Tokens(limit) => (spent_by(earlier)..spent_by(closed)).contains(limit),
        };
        let hit = controls
            .breakpoints
            .borrow()
            .iter()
            .find(is_hit)
            .map(ToString::to_string);
        hit.filter(|_| !self.is_finished()).map(Stop::Breakpoint)
    }

    pub fn view(&self) -> ReplayView {
        let (before, now, cursor) = (
            self.shown(&self.state(1)),
            self.shown(&self.state(0)),
            self.position(),
        );
        let last = self.past().next_back();
        let mut steps: BTreeMap<u32, Vec<String>> = BTreeMap::new();
        let from = self
            .own
            .first()
            .map_or(cursor.round, |first| first.position.round);
        if self.stepper.is_some()
            && (!self.own.is_empty() || self.next_name().is_none() || self.ahead().is_none())
        {
            for moment in self.past().filter(|moment| moment.position.round >= from) {
                steps
                    .entry(moment.position.round)
                    .or_default()
                    .push(moment.name.clone());
            }
            if !self.is_finished() {
                steps
                    .entry(cursor.round)
                    .or_default()
                    .push(self.next_name().unwrap_or("a node".to_owned()));
            }
        }
        let first = self.recorded.first().map_or(cursor, |first| first.position);
        ReplayView {
            path: self.followed.run().path.clone(),
            cursor,
            is_finished: self.is_finished(),
            recorded: first..self.recorded.last().map_or(first, Moment::after),
            sources: self
                .past()
                .filter_map(|moment| Some((moment.position, moment.source?)))
                .collect(),
            changes: if last.is_some() {
                json_changes(&before, &now)
            } else {
                Vec::new()
            },
            tree: Value::clone(&now),
            last_step: last.map(|last| {
                (
                    last.position,
                    last.record(&before, &now),
                    last.calls.clone(),
                )
            }),
            unsaved: self
                .own
                .iter()
                .flat_map(|moment| moment.edits.clone())
                .collect(),
            steps,
            code: self.stepper.as_ref().map(|stepper| stepper.name()),
            is_editable: self.stepper.is_some(),
        }
    }
}

impl Moment {
    fn after(&self) -> Position {
        match self.closes_round {
            true => Position::start_of(self.position.round + 1),
            false => Position {
                step: self.position.step + 1,
                ..self.position
            },
        }
    }

    fn record(&self, before: &Value, after: &Value) -> Arc<StepRecord> {
        Arc::new(StepRecord {
            round: self.position.round,
            step: self.name.clone(),
            status: self.status,
            input_hash: String::new(),
            ms: 0,
            tokens: 0,
            note: self.note.clone(),
            warnings: self.warnings.clone(),
            decision: None,
            next: None,
            changes: json_patch::diff(before, after),
        })
    }
}

/// Of the steps that have returned.
fn moments(run: &Run) -> Vec<Moment> {
    let of_round = |round: &Arc<Round>| {
        let steps = round.steps.iter().enumerate().filter_map(|(at, step)| {
            Some(Moment {
                position: Position {
                    round: round.number,
                    step: at,
                },
                name: step.name.clone(),
                state: step.state.as_ref()?.value(),
                closes_round: round.is_finished && at + 1 == round.steps.len(),
                status: step.status?,
                note: step.note.clone(),
                warnings: step.warnings.clone(),
                calls: step.calls.clone(),
                ..Moment::default()
            })
        });
        Vec::from_iter(steps)
    };
    run.rounds.iter().flat_map(of_round).collect()
}
