//! Seeks, edits, steps and forks, in the same way for built-in and external runs.

use std::collections::BTreeMap;
use std::ops::ControlFlow::Break;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::built_in::EngineRunner;
use super::external::CodeRunner;
use super::timeline::{Moment, Timeline};
use super::{Consent, Edit, Going, Replies, Runner, Stepper, Stop, Until, Upcoming};
use crate::compare::diff::{Change, json_changes};
use crate::engine::Controls;
use crate::run::{Call, Run, Step, StepKind};
use crate::sources::Followed;
use crate::store::{Position, RunFolder};

const NO_CODE: &str = "these are states that another program saved; name its code with --graph, \
                       --function or --step-command to run it from here";

pub struct Cursor {
    timeline: Timeline,
    runner: Box<dyn Runner>,
}

/// A step that the cursor has just passed.
pub struct Stepped {
    pub round: u32,
    pub step: Step,
    pub replies: Replies,
    pub tokens_spent: u64,
}

/// A replay as the workbench shows it.
#[derive(Clone, Debug)]
pub struct ReplayView {
    /// The path of the run being replayed, which is the fork once there is one.
    pub path: PathBuf,
    /// The step that runs next.
    pub cursor: Position,
    pub is_finished: bool,
    /// From the first step of the recording to the first that it lacks.
    pub recorded: Range<Position>,
    /// Where the replies came from, for the steps that have been run here.
    pub replies: BTreeMap<Position, Replies>,
    /// The state; for a built-in run, with the settings as one more field.
    pub tree: Value,
    /// What the last step and the edits since have changed in `tree`.
    pub changes: Vec<Change>,
    pub last_step: Option<(Position, Step, Replies)>,
    /// Where that step has closed a round with no call of its own, the round's last prompt.
    pub last_prompt: Option<Arc<Call>>,
    /// The edits that no fork holds yet.
    pub unsaved: Vec<String>,
    /// The names of the steps of each round that has left the recording.
    pub steps: BTreeMap<u32, Vec<String>>,
    /// The flags that name the user's code, where steps run that.
    pub code: Option<String>,
    pub is_editable: bool,
}

impl ReplayView {
    /// The field of the tree that holds the settings.
    pub const SETTINGS: &str = "settings";

    pub fn steps_of<'a>(&'a self, run: &'a Run, round: u32) -> Vec<&'a str> {
        match self.steps.get(&round) {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => run.steps_of(round),
        }
    }
}

impl Cursor {
    /// Stands at the start of `recording`. Forks go to `out`.
    pub fn new(recording: Followed, stepper: Option<Stepper>, out: PathBuf) -> Result<Self> {
        let run = recording.run();
        stepper
            .iter()
            .try_for_each(|stepper| stepper.check_fits(run))?;
        let with_secrets = stepper.as_ref().map(|_| recording.with_secrets());
        let run = with_secrets.as_ref().unwrap_or(run);
        let runner: Box<dyn Runner> = match recording.history() {
            Some(history) => Box::new(EngineRunner::new(history)?),
            None => Box::new(CodeRunner::new(run, stepper)),
        };
        let timeline = Timeline {
            recorded: Moment::all_of(run),
            recording,
            taken: 0,
            unsaved: Vec::new(),
            fork: None,
            journal: None,
            out,
        };
        Ok(Self { timeline, runner })
    }

    pub fn recording(&self) -> &Followed {
        &self.timeline.recording
    }

    /// The state at the cursor.
    pub fn state(&self) -> Arc<Value> {
        self.runner.state(&self.timeline)
    }

    /// The fork that this replay has made, if any.
    pub fn fork_folder(&self) -> Option<&RunFolder> {
        self.timeline.fork.as_ref()
    }

    /// Fails unless steps are run, and not only their saved states shown.
    pub fn require_code(&self) -> Result<()> {
        ensure!(self.runner.runs_steps(), NO_CODE);
        Ok(())
    }

    /// Goes to just before a step, or as near as the recording reaches. What no fork holds of the
    /// steps and edits after it is dropped.
    pub fn seek(&mut self, position: Position) -> Result<()> {
        self.read_new_states();
        self.timeline.seek(position);
        self.runner.rewind(&self.timeline)
    }

    pub fn back(&mut self) -> Result<()> {
        self.timeline.back();
        self.runner.rewind(&self.timeline)
    }

    /// Takes effect from the next step. A bad edit changes nothing.
    pub fn edit(&mut self, edit: Edit) -> Result<()> {
        self.require_code()?;
        self.runner.edit(&mut self.timeline, edit)
    }

    /// Forks here, with any edits. With none, this rolls the run back to the cursor.
    pub fn fork(&mut self) -> Result<()> {
        self.save_fork(!self.timeline.edits().is_empty())
    }

    /// Forks here so that every later call is made anew, even one that the recording has.
    pub fn fork_afresh(&mut self) -> Result<()> {
        self.save_fork(false)
    }

    fn save_fork(&mut self, keeps_spares: bool) -> Result<()> {
        self.require_code()?;
        let forked = self.runner.fork(&mut self.timeline, keeps_spares);
        self.timeline.journal = None;
        forked.and_then(|()| self.runner.rewind(&self.timeline))
    }

    /// Runs steps, telling `on_step` of each. It passes over a breakpoint at its start. With
    /// `keeps_edits`, edits are saved as a fork once a step has run.
    pub async fn run(
        &mut self,
        until: Until,
        consent: Consent<'_>,
        keeps_edits: bool,
        controls: &Controls,
        on_step: impl FnMut(&Self, Stepped),
    ) -> Result<Stop> {
        let going = Going {
            consent,
            keeps_edits,
            controls,
            services: Default::default(),
            is_announced: false.into(),
        };
        self.read_new_states();
        let stop = self.run_steps(until, &going, on_step).await;
        self.timeline.journal = None;
        stop
    }

    async fn run_steps(
        &mut self,
        until: Until,
        going: &Going<'_>,
        mut on_step: impl FnMut(&Self, Stepped),
    ) -> Result<Stop> {
        for taken in 0.. {
            let (last, upcoming) = (self.timeline.last().filter(|_| taken > 0), self.upcoming());
            let has_arrived = match until {
                Until::Steps(count) => taken == count,
                // Code that does not say what comes next would be run for ever.
                _ if matches!(upcoming, Upcoming::Guess(_))
                    && last.is_some_and(|last| !last.is_edit()) =>
                {
                    true
                }
                Until::Round => last.is_some_and(Moment::closes_round),
                Until::End => false,
            };
            if matches!(upcoming, Upcoming::End) && until != Until::Steps(0) {
                break;
            } else if has_arrived || (taken > 0 && going.controls.is_paused()) {
                return Ok(Stop::Arrived);
            } else if let Some(stop) = last.and_then(|_| self.breakpoint(going.controls)) {
                return Ok(stop);
            }
            if let Break(stop) = self.runner.step(&mut self.timeline, going).await? {
                return Ok(stop);
            }
            let Some(last) = self.timeline.last() else {
                break;
            };
            let stepped = Stepped {
                round: last.position.round,
                step: last.step.clone(),
                replies: last.replies.unwrap_or(Replies::Recorded),
                tokens_spent: match last.replies {
                    Some(Replies::Live) => last.step.usage().tokens(),
                    _ => 0,
                },
            };
            on_step(self, stepped);
        }
        Ok(Stop::Finished)
    }

    /// The breakpoint that holds back the next step, if any does.
    pub fn breakpoint(&self, controls: &Controls) -> Option<Stop> {
        let all = controls.breakpoints.borrow();
        let is_due = !all.is_empty() && !matches!(self.upcoming(), Upcoming::End);
        is_due
            .then(|| self.runner.breakpoint(&self.timeline, &all))?
            .map(Stop::Breakpoint)
    }

    pub fn view(&self) -> Result<ReplayView> {
        let timeline = &self.timeline;
        let [before, tree] = self.runner.trees(timeline)?;
        let last_step = timeline
            .past()
            .rfind(|moment| moment.has_own_position())
            .map(|last| {
                let is_known_to_be_free = last.step.calls.is_empty() && last.step.state.is_none();
                let recorded = if is_known_to_be_free {
                    Replies::NoCall
                } else {
                    Replies::Recorded
                };
                (
                    last.position,
                    last.step.clone(),
                    last.replies.unwrap_or(recorded),
                )
            });
        let run_here = timeline.recorded.iter().chain(&timeline.unsaved);
        Ok(ReplayView {
            path: timeline.recording.run().path.clone(),
            cursor: timeline.position(),
            is_finished: matches!(self.upcoming(), Upcoming::End),
            recorded: timeline.start()
                ..timeline
                    .recorded
                    .last()
                    .map_or(timeline.start(), |last| last.after),
            replies: run_here
                .filter_map(|moment| Some((moment.position, moment.replies?)))
                .collect(),
            changes: json_changes(&before, &tree),
            tree,
            last_step,
            last_prompt: timeline.last_prompt_of_round(),
            unsaved: timeline.edits(),
            steps: self.steps_off_the_recording(),
            code: self.runner.code(),
            is_editable: self.runner.runs_steps(),
        })
    }

    fn upcoming(&self) -> Upcoming {
        self.runner.upcoming(&self.timeline)
    }

    /// A program may still be saving states. Those that stepped code saves are no part of its run.
    fn read_new_states(&mut self) {
        let timeline = &mut self.timeline;
        if !self.runner.runs_steps() && timeline.recording.refresh() {
            timeline.recorded = Moment::all_of(timeline.recording.run());
            timeline.taken = timeline.taken.min(timeline.recorded.len());
        }
    }

    fn steps_off_the_recording(&self) -> BTreeMap<u32, Vec<String>> {
        let (timeline, mut steps) = (&self.timeline, BTreeMap::<_, Vec<_>>::new());
        let is_on_record = timeline
            .ahead()
            .is_some_and(|next| next.step.kind != StepKind::WholeRound);
        if is_on_record || !self.runner.runs_steps() {
            return steps;
        }
        let left_at = timeline
            .unsaved
            .first()
            .map_or(timeline.position(), |first| first.position);
        for moment in timeline
            .past()
            .filter(|moment| moment.position.round >= left_at.round)
        {
            let name = moment.has_own_position().then(|| moment.step.name.clone());
            steps.entry(moment.position.round).or_default().extend(name);
        }
        let to_come = match self.upcoming() {
            Upcoming::End => return steps,
            Upcoming::Steps(names) => names,
            Upcoming::Guess(name) => vec![name.unwrap_or("a node".to_owned())],
        };
        steps
            .entry(timeline.position().round)
            .or_default()
            .extend(to_come);
        steps
    }
}
