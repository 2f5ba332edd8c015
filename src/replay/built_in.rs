//! Replays a built-in run with the real engine, which gets recorded calls in place of services.

use std::cell::RefCell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures::future::LocalBoxFuture;
use itertools::Itertools;
use serde_json::{Value, json};

use super::timeline::{Moment, Timeline};
use super::{Consent, Edit, Going, ReplayView, Runner, Stop, Upcoming};
use crate::compare::diff::edit::{describe, put};
use crate::config::{Layers, Settings};
use crate::engine::{
    Breakpoint, Controls, Engine, Halt, Loop, Miss, Recorder, Tape, UnrecordedStep, hash,
    is_intact, next_step, steps_in_sight,
};
use crate::launch::trust;
use crate::run::{Call, Divergence, Mismatch, Step};
use crate::store::{self, Amendment, Event, History, StepRecord};
use crate::text::format::count;
use crate::{loops, services};

pub(super) struct EngineRunner {
    kind: &'static dyn Loop,
    /// The history of the run that was opened, until a fork takes its place.
    opened: History,
    tape: Tape,
    /// All that is behind the cursor.
    past: History,
    /// Whether `past` has its state from a step that matched its record, and so needs no check.
    is_state_checked: bool,
}

impl Runner for EngineRunner {
    fn rewind(&mut self, timeline: &Timeline) -> Result<()> {
        let history = match timeline.unsaved.is_empty() {
            true => self.recording(timeline),
            false => &self.past,
        };
        self.past = history.before(timeline.position())?;
        self.is_state_checked = false;
        Ok(())
    }

    fn state(&self, _: &Timeline) -> Arc<Value> {
        self.past.state().clone()
    }

    fn trees(&self, timeline: &Timeline) -> Result<[Value; 2]> {
        let before = match self.past.last_step() {
            Some(last) => self.past.before(last)?,
            None => self.recording(timeline).before(self.past.position())?,
        };
        Ok([&before, &self.past].map(|history| {
            let mut tree = Value::clone(history.state());
            if let Value::Object(fields) = &mut tree {
                fields.insert(ReplayView::SETTINGS.to_owned(), json!(history.settings));
            }
            tree
        }))
    }

    fn upcoming(&self, _: &Timeline) -> Upcoming {
        let taken = self.past.unfinished_steps();
        match self.past.is_finished() {
            true => Upcoming::End,
            false => Upcoming::Steps(steps_in_sight(self.kind, taken).split_off(taken.len())),
        }
    }

    fn breakpoint(&self, _: &Timeline, all: &[Breakpoint]) -> Option<String> {
        Breakpoint::first_hit_in(all, self.kind, &self.past)
    }

    fn edit(&mut self, timeline: &mut Timeline, edit: Edit) -> Result<()> {
        let (state, settings) = (self.past.state(), &self.past.settings);
        let (mut new_state, mut new_settings) = (Value::clone(state), Settings::clone(settings));
        match edit {
            Edit::State(path, value) => put(&mut new_state, &path, value)?,
            Edit::Flags(flags) => {
                new_settings = Layers {
                    flags,
                    ..Layers::default()
                }
                .amend(settings)?
            }
            Edit::Setting(path, value) => {
                let mut whole = json!(settings);
                put(&mut whole, &path, value)?;
                new_settings = Layers::reread(whole, settings)?;
            }
        }
        if let Err(error) = self.kind.outcome(&new_state) {
            let cause = error.chain().nth(1).unwrap_or(&*error);
            bail!("the loop needs the state in another shape: {cause}");
        }
        loops::check_prompts(&new_settings)?;
        let edits = [
            describe(state, &new_state),
            describe(&json!(settings), &json!(new_settings)),
        ]
        .concat();
        if edits.is_empty() {
            return Ok(());
        }
        ensure!(
            !self.past.is_finished(),
            "the run has ended here, so no step is left to see the change; go back to `decide` or \
             before"
        );
        let new_settings = (new_settings != **settings).then(|| Arc::new(new_settings));
        let amendment = amendment(&self.past, &new_state, new_settings);
        self.past.apply(Event::Changed(Arc::new(amendment)))?;
        let mut moment = Moment::edit(timeline.position(), edits, None);
        moment.after = moment.position;
        timeline.unsaved.push(moment);
        Ok(())
    }

    fn fork(&self, timeline: &mut Timeline, keeps_spares: bool) -> Result<()> {
        self.new_fork(timeline, keeps_spares)?;
        self.recorder(timeline).map(drop)
    }

    fn step<'a>(
        &'a mut self,
        timeline: &'a mut Timeline,
        going: &'a Going,
    ) -> LocalBoxFuture<'a, Result<ControlFlow<Stop>>> {
        Box::pin(self.take_step(timeline, going))
    }
}

impl EngineRunner {
    pub fn new(history: &History) -> Result<Self> {
        let kind = loops::of(history.settings.kind);
        let opened = with_hand_edits(history).unwrap_or_else(|| history.clone());
        Ok(Self {
            kind,
            tape: Tape::of(kind, &opened),
            past: opened.before(opened.first_position())?,
            is_state_checked: false,
            opened,
        })
    }

    fn recording<'a>(&'a self, timeline: &'a Timeline) -> &'a History {
        fork_history(timeline).unwrap_or(&self.opened)
    }

    /// The step is first tried against the tape, which costs nothing and writes nothing.
    async fn take_step(
        &mut self,
        timeline: &mut Timeline,
        going: &Going<'_>,
    ) -> Result<ControlFlow<Stop>> {
        let is_recorded = timeline.ahead().is_some();
        let retried = (going.is_live() && !is_recorded).then(|| self.tape.without_refusals());
        let tape = retried.as_ref().unwrap_or(&self.tape);
        let dry_run = RefCell::new(Recorder::in_memory(self.kind, self.past.clone()));
        let tried = Engine::new(&dry_run, None, tape, &Controls::default())
            .attempt(next_step(self.kind, &self.past).1)
            .await;
        let differs = is_recorded
            .then(|| self.compare(timeline, &tried))
            .flatten();
        let must_save = match (timeline.must_save(going, differs), &tried) {
            (Err(divergence), _) => return Ok(Break(Stop::Diverged(divergence))),
            (Ok(must_save), Ok(_)) => must_save,
            (_, Err(Halt::Unrecorded(misses))) if going.is_live() => {
                self.connect(timeline, going, misses).map(|()| true)?
            }
            (_, Err(halt)) => going.is_live() && matches!(halt, Halt::Suspend(_)),
        };
        if must_save {
            timeline.open_fork(|timeline| self.new_fork(timeline, true))?;
            let recorder = RefCell::new(self.recorder(timeline)?);
            let taken = Engine::new(&recorder, going.services.get(), tape, going.controls)
                .step()
                .await;
            timeline.journal = recorder.into_inner().into_journal();
            let (record, calls) = match taken {
                Ok(taken) => taken,
                Err(halt) => return self.halt(timeline, halt).map(Break),
            };
            self.tape.extend(&calls);
            timeline.push(moment(timeline, &record, calls), is_recorded);
            return self.rewind(timeline).map(Continue);
        }
        let (record, calls) = match tried {
            Ok(tried) => tried,
            Err(halt) => return self.halt(timeline, halt).map(Break),
        };
        timeline.push(moment(timeline, &record, calls), is_recorded);
        let mut dry_run = dry_run.into_inner();
        if !is_recorded {
            dry_run.record_step(record)?;
            self.past = dry_run.history().clone();
            return self.rewind(timeline).map(Continue);
        }
        // The dry run shares the state, which would have to be copied to be changed.
        drop(dry_run);
        let recording = fork_history(timeline).unwrap_or(&self.opened);
        self.past.advance(recording, timeline.position())?;
        self.is_state_checked = (self.past.unfinished()).is_some_and(|it| it.amendments.is_empty());
        Ok(Continue(()))
    }

    fn halt(&mut self, timeline: &Timeline, halt: Halt) -> Result<Stop> {
        match halt {
            Halt::Unrecorded(misses) => {
                Ok(Stop::Diverged(self.unrecorded(timeline, &misses).into()))
            }
            Halt::Suspend(why) => self.rewind(timeline).map(|()| Stop::Suspended(why)),
            Halt::Error(error) => Err(error),
        }
    }

    /// With `keeps_spares`, the fork takes along the calls still to come, so that even `resume`
    /// pays only for what has changed.
    fn new_fork(&self, timeline: &mut Timeline, keeps_spares: bool) -> Result<()> {
        let (round, step) = next_step(self.kind, &self.past);
        let is_taken = |step: &str| {
            self.past
                .unfinished()
                .is_some_and(|open| open.has_taken(step))
        };
        let mut calls = self.tape.without_refusals().calls().to_vec();
        calls.retain(|call| {
            call.place.round > round || (call.place.round == round && !is_taken(&call.place.step))
        });
        let mut events = self.past.events();
        events.extend((keeps_spares && !calls.is_empty()).then_some(Event::Spare { calls }));
        timeline.new_fork(events, &step, None)
    }

    /// Takes over the fork's open journal, and lifts any suspension.
    fn recorder(&self, timeline: &mut Timeline) -> Result<Recorder> {
        let journal = timeline.journal.take().context("no fork is open")?;
        let mut recorder = Recorder::on_disk(self.kind, journal, self.recording(timeline).clone())?;
        if recorder.history().suspension.is_some() {
            recorder.resume()?;
        }
        Ok(recorder)
    }

    /// Fails, before anything is written, if a call of this step may not go out.
    fn connect(&self, timeline: &Timeline, going: &Going, misses: &[Miss]) -> Result<()> {
        let (run, settings) = (&timeline.recording.run().id, &self.past.settings);
        let services = match (going.services.get(), going.consent) {
            (Some(services), _) => services,
            (None, consent) => {
                let services = match consent {
                    Consent::Flags(layers) => trust::named_services(run, settings, layers)?,
                    _ => trust::confirmed_services(run, settings)?,
                };
                going.services.get_or_init(|| services)
            }
        };
        (misses.iter().filter_map(|miss| miss.service))
            .try_for_each(|service| services.require(service))?;
        going.announce(&self.unrecorded(timeline, misses));
        Ok(())
    }

    fn is_outdated(&self, timeline: &Timeline) -> bool {
        timeline.unsaved.is_empty() && self.opened.header.revision != self.kind.revision()
    }

    /// What going live would reach and spend.
    fn offer(&self, timeline: &Timeline) -> Vec<(String, String)> {
        let rounds = self.recording(timeline).summaries().into_iter();
        let most = rounds
            .map(|round| round.usage.tokens())
            .max()
            .filter(|tokens| *tokens > 0);
        let round = most.map(|tokens| {
            (
                "a round".to_owned(),
                format!("has taken up to {} tokens", count(tokens)),
            )
        });
        round
            .into_iter()
            .chain(services::setup(&self.past.settings))
            .collect_vec()
    }

    fn unrecorded(&self, timeline: &Timeline, misses: &[Miss]) -> Divergence {
        let (round, step) = next_step(self.kind, &self.past);
        Divergence {
            is_outdated: self.is_outdated(timeline),
            ..Miss::divergence(misses, round, Some(&step), self.offer(timeline))
        }
    }

    /// Checks a dry run of the next step against its record. It compares data, and none of the
    /// step's words about it. A request that differs is the engine's to find.
    fn compare(
        &self,
        timeline: &Timeline,
        tried: &Result<UnrecordedStep, Halt>,
    ) -> Option<Divergence> {
        let (position, rounds) = (timeline.position(), &self.recording(timeline).rounds);
        let round = rounds.iter().find(|round| round.number == position.round)?;
        let recorded = round.steps.get(position.step)?;
        let divergence = |mismatch| Divergence::new(round.number, Some(&recorded.step), mismatch);
        let mut calls = round.calls_of(&recorded.step);
        if let Some(call) = calls.find(|call| !is_intact(call)) {
            return Some(divergence(Mismatch::Altered(format!(
                "the recorded call for “{}”",
                call.label
            ))));
        } else if !self.is_state_checked && recorded.input_hash != hash(self.past.state()) {
            return Some(divergence(Mismatch::Altered(
                "the state that it starts from".to_owned(),
            )));
        }
        let actual = match tried {
            Ok((record, _))
                if record.changes == recorded.changes && facts(record) == facts(recorded) =>
            {
                return None;
            }
            Ok((record, _)) => self.result_of(record),
            Err(Halt::Suspend(suspension)) => json!({ "suspended": suspension.message }),
            Err(_) => return None,
        };
        let recorded = self.result_of(recorded);
        (actual != recorded).then(|| Divergence {
            is_outdated: self.is_outdated(timeline),
            offer: self.offer(timeline),
            ..divergence(Mismatch::Result).between(recorded, actual)
        })
    }

    /// A step is known by the state that it leads to, since many patches do the same.
    fn result_of(&self, step: &StepRecord) -> Value {
        let mut state = Value::clone(self.past.state());
        let state = store::patch(&mut state, &step.changes).ok().map(|()| state);
        let mut result = facts(step);
        result["state"] = state.unwrap_or_default();
        result
    }
}

/// What a replay must reproduce of a step, beside the state.
fn facts(step: &StepRecord) -> Value {
    let decision = step.decision.as_ref().map(|decision| {
        json!({ "outcome": decision.outcome, "stop": decision.stop, "accepted": decision.accepted })
    });
    json!({
        "step": step.step,
        "status": step.status,
        "tokens": step.tokens,
        "decision": decision,
        "next": step.next,
    })
}

fn fork_history(timeline: &Timeline) -> Option<&History> {
    timeline.fork.as_ref().and(timeline.recording.history())
}

/// The step that has just been run at the cursor.
fn moment(timeline: &Timeline, record: &StepRecord, calls: Vec<Arc<Call>>) -> Moment {
    let step = Step {
        calls,
        ..record.view()
    };
    Moment::run(timeline.position(), step, record.decision.is_some())
}

/// Takes `history` to `state` before its next step.
fn amendment(history: &History, state: &Value, settings: Option<Arc<Settings>>) -> Amendment {
    let (round, step) = next_step(loops::of(history.settings.kind), history);
    let changes = json_patch::diff(history.state(), state);
    Amendment {
        round,
        step,
        settings,
        changes,
    }
}

/// If the state of a lone snapshot has been edited by hand, that is an amendment to its next round.
fn with_hand_edits(history: &History) -> Option<History> {
    let mut folded = History::from_events(history.events()).ok()?;
    let amendment = amendment(&folded, history.state(), None);
    if folded.is_finished() || amendment.changes.is_empty() {
        return None;
    }
    folded.apply(Event::Changed(Arc::new(amendment))).ok()?;
    Some(folded)
}
