//! Replays an external run: over the states that it saved, or by stepping the user's code.

mod command;
mod events;
mod step;

pub use command::{Question, StepCommand, Stepper};
pub use events::events_of;

use std::ops::ControlFlow::{self, Continue};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::future::LocalBoxFuture;
use serde_json::{Map, Value};

use super::timeline::{Moment, Timeline};
use super::{Edit, Going, ReplayView, Runner, Stop, Upcoming};
use crate::compare::diff::edit::{describe, put};
use crate::engine::{Breakpoint, Progress};
use crate::run::{Conditions, Run, State, Step, StepKind};
use crate::sources::journal;
use crate::store::{Event, Program};

/// With a stepper, the timeline's states have their secrets. They leave only through `shown`.
pub(super) struct CodeRunner {
    stepper: Option<Stepper>,
    /// The path of the run that was opened.
    opened: PathBuf,
    start: Option<State>,
    conditions: Conditions,
}

impl Runner for CodeRunner {
    fn runs_steps(&self) -> bool {
        self.stepper.is_some()
    }

    fn code(&self) -> Option<String> {
        self.stepper.as_ref().map(Stepper::name)
    }

    fn state(&self, timeline: &Timeline) -> Arc<Value> {
        self.shown(self.state_after(timeline.last()))
    }

    fn trees(&self, timeline: &Timeline) -> Result<[Value; 2]> {
        let tree = |back| {
            Arc::unwrap_or_clone(self.shown(self.state_after(timeline.past().nth_back(back))))
        };
        Ok([tree(1), tree(0)])
    }

    fn upcoming(&self, timeline: &Timeline) -> Upcoming {
        let recorded = timeline.ahead().map(|next| &next.step);
        match (
            &self.stepper,
            timeline.last().and_then(|last| last.next.as_ref()),
        ) {
            (None, _) => recorded.map_or(Upcoming::End, |step| {
                Upcoming::Steps(vec![step.name.clone()])
            }),
            (_, Some(nodes)) if nodes.is_empty() => Upcoming::End,
            (_, Some(nodes)) => Upcoming::Steps(vec![nodes.join(" + ")]),
            (_, None) => Upcoming::Guess(recorded.and_then(Step::node).map(String::from)),
        }
    }

    fn breakpoint(&self, timeline: &Timeline, all: &[Breakpoint]) -> Option<String> {
        let (run, position) = (timeline.recording.run(), timeline.position());
        // Where no call is on record, a round's tokens count at its end.
        let tokens_of = |moment: &Moment| match run.round(moment.position.round) {
            Some(round)
                if moment.replies.is_none() && moment.closes_round() && !round.has_calls() =>
            {
                round.usage.unwrap_or_default().tokens()
            }
            _ => (moment.step.usage() + moment.step.inherited()).tokens(),
        };
        let tokens = timeline.past().map(tokens_of).fold(0, u64::saturating_add);
        let rounds = || -> Box<dyn Iterator<Item = _>> {
            let rounds = match timeline.last().is_some_and(Moment::closes_round) {
                false => Vec::new(),
                true if timeline.unsaved.is_empty() => run.rounds.clone(),
                true => {
                    journal::run_of(self.events(timeline))
                        .unwrap_or_default()
                        .rounds
                }
            };
            Box::new(
                rounds
                    .into_iter()
                    .rev()
                    .filter(move |round| round.number < position.round),
            )
        };
        let upcoming = self.upcoming(timeline);
        let progress = Progress {
            goal: &run.goal,
            direction: run.direction,
            position,
            step: upcoming.name(),
            tokens: tokens - timeline.last().map_or(0, tokens_of)..tokens,
            rounds: &rounds,
        };
        Breakpoint::first_hit(all, &progress)
    }

    fn edit(&mut self, timeline: &mut Timeline, edit: Edit) -> Result<()> {
        let (path, value) = match edit {
            Edit::Flags(_) => bail!("your code has its own settings; edit its state, or the code"),
            Edit::State(path, value) => (path, value),
            Edit::Setting(path, value) => (
                [vec![ReplayView::SETTINGS.to_owned()], path].concat(),
                value,
            ),
        };
        let before = self.state_after(timeline.last());
        let mut state = before.clone();
        put(Arc::make_mut(&mut state), &path, value)?;
        if state != before {
            let mut edits = describe(&self.shown(before), &self.shown(state.clone()));
            // A secret that was changed looks the same.
            edits.extend(edits.is_empty().then(|| path.join(".")));
            let state = Some(State::Whole(state));
            timeline
                .unsaved
                .push(Moment::edit(timeline.position(), edits, state));
        }
        Ok(())
    }

    fn fork(&self, timeline: &mut Timeline, _: bool) -> Result<()> {
        let upcoming = self.upcoming(timeline);
        timeline.new_fork(
            self.events(timeline),
            upcoming.name().unwrap_or(Step::UNNAMED),
            None,
        )
    }

    fn step<'a>(
        &'a mut self,
        timeline: &'a mut Timeline,
        going: &'a Going,
    ) -> LocalBoxFuture<'a, Result<ControlFlow<Stop>>> {
        Box::pin(async move {
            // A recorded edit is applied, as in a built-in run.
            let is_edit = timeline
                .ahead()
                .is_some_and(|next| next.step.kind == StepKind::Edit);
            match self.stepper.as_ref().filter(|_| !is_edit) {
                Some(stepper) => return self.run_code(stepper, timeline, going).await,
                None => timeline.taken += 1,
            }
            Ok(Continue(()))
        })
    }
}

impl CodeRunner {
    pub fn new(run: &Run, stepper: Option<Stepper>) -> Self {
        Self {
            stepper,
            opened: run.path.clone(),
            start: run.start.clone(),
            conditions: (run.provenance.code().map(|code| code.conditions.clone()))
                .unwrap_or_default(),
        }
    }

    /// With no `moment`, the state at the start.
    fn state_after(&self, moment: Option<&Moment>) -> Arc<Value> {
        let state = moment.map_or(&self.start, |moment| &moment.step.state);
        state
            .as_ref()
            .map_or_else(|| Arc::new(Map::new().into()), State::value)
    }

    fn shown(&self, mut state: Arc<Value>) -> Arc<Value> {
        if let Some(stepper) = &self.stepper {
            stepper.servers.secrets().hide_in(Arc::make_mut(&mut state));
        }
        state
    }

    /// A journal of all that is behind the cursor.
    fn events(&self, timeline: &Timeline) -> Vec<Event> {
        let program = self
            .stepper
            .as_ref()
            .map(|stepper| stepper.servers.program(&stepper.name()));
        let hide = |state| self.shown(state);
        events::journal(
            timeline.recording.run(),
            Program {
                conditions: self.conditions.clone(),
                ..program.unwrap_or_default()
            },
            self.start.as_ref(),
            timeline.past(),
            hide,
        )
    }
}
