//! One step of the user's code, behind the proxy.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::Value;

use super::command::{Answer, Question};
use super::{CodeRunner, Stepper, events};
use crate::engine::{Halt, Miss};
use crate::record::{CallSink, RecordedCalls, Relay, compare_states, differing_fields};
use crate::replay::timeline::{Moment, Timeline};
use crate::replay::{Going, Runner, Stop};
use crate::run::{Call, CallKind, Divergence, FieldRole, Run, Step, StepKind, StepStatus};
use crate::sources::{Reading, journal};
use crate::store::{Event, RunFolder};
use crate::text::format::some_of;
use crate::text::secrets::HIDDEN;

/// How many of the last lines that a step printed are shown with it.
const OUTPUT_LINES: usize = 20;

/// Keeps the calls of one step. They reach the disk only once the step is in a fork.
struct StepCalls<'a> {
    runner: &'a CodeRunner,
    stepper: &'a Stepper,
    going: &'a Going<'a>,
    timeline: RefCell<&'a mut Timeline>,
    /// The node that is expected to run.
    node: Option<String>,
    calls: RefCell<Vec<Arc<Call>>>,
}

impl StepCalls<'_> {
    fn divergence(&self, misses: &[Miss]) -> Divergence {
        let timeline = self.timeline.borrow();
        let recorded = misses
            .iter()
            .find_map(|miss| timeline.recording.run().node_at(&miss.place));
        let node = self.node.as_deref().or(recorded);
        Miss::divergence(
            misses,
            timeline.position().round,
            node,
            self.stepper.servers.lines(),
        )
    }

    /// Opens a fork, and writes the calls so far to it.
    fn open_fork(&self, node: Option<&str>, cause: Option<String>) -> Result<()> {
        let node = node.unwrap_or(Step::UNNAMED);
        (self.timeline.borrow_mut())
            .open_fork(|timeline| timeline.new_fork(self.runner.events(timeline), node, cause))?;
        (self.calls.borrow().iter()).try_for_each(|call| self.write(events::call(call)))
    }

    fn write(&self, event: Event) -> Result<()> {
        let mut timeline = self.timeline.borrow_mut();
        timeline
            .journal
            .iter_mut()
            .try_for_each(|journal| journal.append(&event))
    }
}

impl CallSink for StepCalls<'_> {
    fn before_going_live(&self, miss: Miss) -> Result<()> {
        let divergence = self.divergence(&[miss]);
        self.going.announce(&divergence);
        let cause = (!divergence.recorded.is_null()).then(|| divergence.mismatch.to_string());
        self.open_fork(self.node.as_deref(), cause)
    }

    fn call(&self, call: Call) -> Result<()> {
        self.write(events::call(&call))?;
        self.calls.borrow_mut().push(Arc::new(call));
        Ok(())
    }
}

impl CodeRunner {
    pub(super) async fn run_code(
        &self,
        stepper: &Stepper,
        timeline: &mut Timeline,
        going: &Going<'_>,
    ) -> Result<ControlFlow<Stop>> {
        let (state, round) = (self.state_after(timeline.last()), timeline.position().round);
        ensure!(
            state.as_object().is_some_and(|fields| !fields.is_empty()),
            "no state was saved before round {round}; start from a later snapshot"
        );
        // `--node` holds until a step has run from a saved state.
        let last_step = timeline.past().rfind(|moment| !moment.is_edit());
        let is_first = last_step.is_none_or(|last| last.replies.is_none());
        let question = Question {
            node: stepper.node.clone().filter(|_| is_first),
            after: last_node(timeline),
            next: last_step
                .and_then(|last| last.next.clone())
                .unwrap_or_else(|| recorded_nodes(timeline)),
            ..Question::new(round, state)
        };
        let may_repeat = is_first && (stepper.node.is_some() || !stepper.command.is_graph());
        let calls = self.recorded_calls(stepper, timeline, may_repeat)?;
        let recorded = RecordedCalls::new(calls, &stepper.servers.ignore, going.is_live());
        let paid = timeline
            .recording
            .run()
            .calls()
            .filter(|call| timeline.fork.is_some() && !call.inherited);
        let mut relay = Relay::new(
            &stepper.servers,
            recorded,
            &paid.map(|call| &**call).collect_vec(),
            going.controls,
        );
        relay.conditions = self.conditions.clone();
        // Each step starts a new process, which would otherwise draw the same numbers again.
        relay.conditions.seed ^= round;

        // The sink writes each call as soon as there is a journal, and the step needs none yet.
        timeline.journal = None;
        let sink = StepCalls {
            runner: self,
            stepper,
            going,
            node: question
                .node
                .clone()
                .or(self.upcoming(timeline).name().map(String::from)),
            timeline: RefCell::new(timeline),
            calls: RefCell::default(),
        };
        let stop = match stepper.ask(&question, &relay, &sink, &self.opened).await {
            Ok(Answer {
                error: Some(error),
                output,
                ..
            }) => Stop::Raised(format!("{output}\n{error}").trim().to_owned()),
            Ok(Answer {
                state: None,
                update: None,
                ..
            }) => Stop::Finished,
            Ok(answer) => {
                let mut moment = moment(
                    &sink.timeline.borrow(),
                    &question,
                    answer,
                    sink.calls.borrow().clone(),
                );
                moment.step.warnings.extend(relay.recorded.borrow().notes());
                return self.conclude(&sink, &question, moment);
            }
            Err(Halt::Unrecorded(misses)) => Stop::Diverged(sink.divergence(&misses).into()),
            Err(Halt::Suspend(why)) => Stop::Suspended(why),
            Err(Halt::Error(error)) => return Err(error),
        };
        // What was paid for is in the fork, and the next try finds it there.
        if timeline.journal.is_some() {
            timeline.recording.refresh();
        }
        Ok(Break(stop))
    }

    /// Compares the step with the recording, saves it if it must be, and moves the cursor.
    fn conclude(
        &self,
        sink: &StepCalls,
        question: &Question,
        mut moment: Moment,
    ) -> Result<ControlFlow<Stop>> {
        let (timeline, servers) = (sink.timeline.borrow(), &sink.stepper.servers);
        let (state, name) = (
            self.shown(self.state_after(Some(&moment))),
            moment.step.name.clone(),
        );
        // A node that was named may be this round's again, and then there is nothing to compare.
        let recorded = counterpart(&timeline, &moment)
            .filter(|recorded| question.node.is_none() || recorded.step.name == name);
        let is_same_step = recorded.is_some_and(|recorded| recorded.step.kind == StepKind::Named)
            && timeline.unsaved.is_empty();
        let differs = recorded.and_then(|recorded| {
            let states = [&*self.shown(self.state_after(Some(recorded))), &*state];
            compare_states(question.round, Some(&name), states, &servers.ignore)
        });
        let step = &mut moment.step;
        match differs
            .as_ref()
            .and_then(|differs| differs.actual.as_object())
        {
            Some(fields) => (step.warnings).push(format!(
                "the state differs from the recorded one in {}",
                some_of(fields.keys())
            )),
            None if recorded.is_some() => {
                let end = step.note.find("\n│").unwrap_or(step.note.len());
                step.note.insert_str(end, "; the state is as recorded");
            }
            None => {}
        }
        // A round that was saved whole says nothing certain about one node.
        let differs = differs.filter(|_| is_same_step).map(|differs| Divergence {
            offer: servers.lines(),
            ..differs
        });
        let cause = differs.as_ref().map(|differs| differs.mismatch.to_string());
        let must_save = match timeline.must_save(sink.going, differs) {
            Ok(must_save) => must_save && timeline.journal.is_none(),
            Err(divergence) => return Ok(Break(Stop::Diverged(divergence))),
        };
        drop(timeline);
        if must_save {
            sink.open_fork(Some(&name), cause)?;
        }
        events::result(&moment, &Value::Null, &state).try_for_each(|event| sink.write(event))?;
        sink.timeline.borrow_mut().push(moment, is_same_step);
        Ok(Continue(()))
    }

    /// The recorded calls that the next step may use, the likeliest first. A model's reply is good
    /// for one asking, so those behind the cursor count only if the step `may_repeat` an earlier one.
    fn recorded_calls(
        &self,
        stepper: &Stepper,
        timeline: &Timeline,
        may_repeat: bool,
    ) -> Result<Vec<Arc<Call>>> {
        let round = timeline.position().round;
        let this_round = timeline
            .past()
            .filter(|moment| moment.position.round == round);
        let used = this_round
            .flat_map(|moment| &moment.step.calls)
            .collect_vec();
        let mut calls = Vec::new();
        for run in self.recordings(stepper, timeline)? {
            let mut used = used.clone();
            for call in run.calls() {
                let is_it =
                    |used: &&Arc<Call>| used.reply == call.reply && used.asked() == call.asked();
                let is_behind = call.place.round < round
                    || used
                        .iter()
                        .position(is_it)
                        .map(|at| used.remove(at))
                        .is_some();
                if !is_behind || may_repeat || call.kind != CallKind::Model {
                    calls.push((is_behind, call.clone()));
                }
            }
        }
        calls.sort_by_key(|(is_behind, call)| (*is_behind, call.place.round.abs_diff(round)));
        Ok(calls.into_iter().map(|(_, call)| call).collect())
    }

    /// This run, and each recording that has the state at the cursor or the one it was edited from.
    fn recordings(&self, stepper: &Stepper, timeline: &Timeline) -> Result<Vec<Run>> {
        let mut runs = vec![timeline.recording.run().clone()];
        if let Some(path) = &stepper.recording {
            runs.extend(journal::recording_at(path, &Reading::default()).context("--recording")?);
        }
        let past = &timeline.recorded[..timeline.taken];
        let unedited = past.split(Moment::is_edit).next().unwrap_or_default();
        let marks = [past, unedited].map(|moments| self.state_after(moments.last()));
        let is_kin = |run: &Run| {
            let states = run
                .start
                .iter()
                .chain(run.steps().flat_map(|step| &step.state));
            let mut pairs = states.map(|state| state.value()).cartesian_product(&marks);
            pairs.any(|(state, mark)| {
                differing_fields(&state, mark, &stepper.servers.ignore).is_empty()
            })
        };
        let roots = [&timeline.out, timeline.recording.location().place().0];
        let changed_at = |folder: &RunFolder| {
            folder
                .journal_path()
                .metadata()
                .and_then(|file| file.modified())
                .ok()
        };
        let folders = (roots.into_iter().flat_map(RunFolder::all_in))
            .sorted_by_cached_key(|folder| Reverse(changed_at(folder)));
        runs.extend(
            folders
                .flat_map(|folder| journal::recording_in(&folder))
                .filter(is_kin),
        );
        Ok(runs.into_iter().unique_by(|run| run.id.clone()).collect())
    }
}

/// The node that the state at the cursor comes from.
fn last_node(timeline: &Timeline) -> Option<String> {
    let mut steps = timeline.past().map(|moment| &moment.step);
    match steps.rfind(|step| matches!(step.kind, StepKind::Named | StepKind::WholeRound)) {
        Some(last) => last.node().map(String::from),
        None => Some("__start__".to_owned()),
    }
}

/// The nodes that the recording has next, unless other steps have run since the cursor left it.
fn recorded_nodes(timeline: &Timeline) -> Vec<String> {
    let next = timeline.recorded.get(timeline.taken);
    let next = next.filter(|_| timeline.unsaved.iter().all(Moment::is_edit));
    let nodes = next
        .and_then(|next| next.step.node())
        .into_iter()
        .flat_map(|name| name.split(" + "));
    nodes.map(String::from).collect()
}

fn moment(
    timeline: &Timeline,
    question: &Question,
    answer: Answer,
    calls: Vec<Arc<Call>>,
) -> Moment {
    let (before, state) = (&question.state, answer.applied_to(&question.state));
    let changed = differing_fields(before, &state, &[]);
    let name = answer.node.unwrap_or("step".to_owned());
    let all = before.as_object().map_or(0, |fields| fields.len());
    let written = match answer
        .update
        .filter(|update| (1..all).contains(&update.len()))
    {
        Some(update) => update.keys().cloned().collect(),
        None => changed.clone(),
    };
    let closes_round = closes_round(timeline, &name, &state, &written, answer.next.as_deref());

    let changed = if changed.is_empty() {
        "nothing".to_owned()
    } else {
        changed.join(", ")
    };
    let remarks = [
        Some(format!("changed {changed}")),
        answer.note,
        answer.set_aside,
    ];
    let mut note = remarks.into_iter().flatten().join("; ");
    note.extend(
        answer
            .output
            .lines()
            .tail(OUTPUT_LINES)
            .map(|line| format!("\n│ {line}")),
    );
    let hidden = before.to_string().contains(HIDDEN).then(|| {
        format!("the state has {HIDDEN} values; step from your own file, or put them back with --restore")
    });
    let place = |mut call: Arc<Call>| {
        Arc::make_mut(&mut call).place.step.clone_from(&name);
        call
    };
    let step = Step {
        calls: calls.into_iter().map(place).collect(),
        name,
        status: Some(StepStatus::Done),
        note,
        warnings: Vec::from_iter(hidden),
        state: Some(state.into()),
        ..Step::default()
    };
    Moment {
        next: answer.next,
        ..Moment::run(timeline.position(), step, closes_round)
    }
}

/// A round closes where the recording's did, else at a verdict, else where the graph comes round.
fn closes_round(
    timeline: &Timeline,
    name: &str,
    state: &Value,
    written: &[String],
    next: Option<&[String]>,
) -> bool {
    let position = timeline.position();
    let mut recorded = timeline.recorded.iter();
    if let Some(same) =
        recorded.find(|moment| moment.position == position && moment.step.name == name)
    {
        return same.closes_round();
    }
    let fields = &timeline.recording.run().fields;
    let verdict = [FieldRole::Score, FieldRole::Dimensions, FieldRole::Gaps]
        .into_iter()
        .find_map(|role| {
            let path = fields
                .iter()
                .find(|field| field.role == role)?
                .path
                .as_ref()?;
            path.split(['.', ','])
                .next()
                .filter(|key| state.get(key).is_some())
        });
    let this_round = timeline
        .past()
        .filter(|moment| moment.position.round == position.round);
    let mut taken = this_round
        .map(|moment| moment.step.name.as_str())
        .chain([name]);
    match verdict {
        Some(key) => written.iter().any(|field| field == key),
        None => next.is_some_and(|next| {
            next.is_empty() || taken.any(|name| next.iter().any(|node| node == name))
        }),
    }
}

/// The recorded step that `moment` should agree with, if nothing has been edited.
fn counterpart<'a>(timeline: &'a Timeline, moment: &Moment) -> Option<&'a Moment> {
    let is_same_place = |recorded: &&Moment| match recorded.step.kind {
        StepKind::WholeRound => {
            recorded.position.round == moment.position.round && moment.closes_round()
        }
        _ => recorded.position == moment.position && recorded.step.name == moment.step.name,
    };
    let ahead = timeline.recorded[timeline.taken..]
        .iter()
        .find(is_same_place);
    ahead.filter(|_| timeline.edits().is_empty())
}
