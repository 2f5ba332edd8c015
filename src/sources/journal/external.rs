//! A program that ran behind the proxy: its states as any other's, with its calls filed under them.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use crate::infer::Mapping;
use crate::infer::decode::json_within;
use crate::infer::trace::{Cause, FileFacts, Frame, Trace};
use crate::run::{
    Call, CallKind, ChosenBy, FieldRole, Place, Round, Run, Standing, State, Status, Step,
    StepStatus,
};
use crate::sources::Location;
use crate::store::{Ending, ProgramHeader, ProgramLog, RunFolder, SeenCall, StateFacts, Tail};
use crate::text::format::{shell_word, some_of};

pub struct Recorded {
    folder: RunFolder,
    log: Option<(Tail, ProgramLog)>,
    is_running: bool,
}

impl Recorded {
    pub fn new(folder: RunFolder) -> Self {
        Self {
            folder,
            log: None,
            is_running: false,
        }
    }

    /// Says whether anything has changed.
    pub fn refresh(&mut self) -> Result<bool> {
        // The lock comes first: once it is free, the journal that is read next is complete.
        let was_running = std::mem::replace(&mut self.is_running, self.folder.is_locked());
        let has_grown = match &mut self.log {
            Some((tail, log)) => log.catch_up(tail)?,
            none => {
                *none = Some(ProgramLog::open(&self.folder)?);
                true
            }
        };
        Ok(has_grown || was_running != self.is_running)
    }

    /// At least one, once it has been refreshed.
    pub fn runs(&self, mapping: &Mapping, origin: &Location) -> Vec<Run> {
        let Some((_, log)) = &self.log else {
            return Vec::new();
        };
        let mut own = Mapping::default();
        log.header
            .map
            .iter()
            .for_each(|assignment| drop(own.assign(assignment, ChosenBy::File)));
        let (traces, unfiled) = traces(log);
        let mut runs = origin.runs(traces, &own.overridden(mapping));
        if let Some(last) = runs.last_mut() {
            add_unfiled(last, unfiled);
        }
        let count = runs.len();
        for (at, run) in runs.iter_mut().enumerate() {
            run.id = if count == 1 {
                log.header.id.clone()
            } else {
                format!("{}-{}", log.header.id, at + 1)
            };
            run.status = if at + 1 == count {
                self.status(log)
            } else {
                Status::External(Standing::Ended)
            };
            file_calls(run);
            describe(run, log, &self.folder);
        }
        runs
    }

    fn status(&self, log: &ProgramLog) -> Status {
        let failed = |why| Status::External(Standing::Failed(why));
        match &log.ending {
            None if self.is_running => Status::Running,
            None => Status::Interrupted,
            Some(Ending::Exit { code: Some(0) }) => Status::External(Standing::Ended),
            Some(Ending::Exit { code: Some(code) }) => {
                failed(format!("the program exited with {code}"))
            }
            Some(Ending::Exit { code: None }) => failed("a signal ended the program".to_owned()),
            Some(Ending::Divergence { text }) => failed(format!("stopped at {text}")),
            Some(Ending::Suspension(why)) => Status::Suspended(why.clone()),
        }
    }
}

/// Of the one source that tells most, where the program saves its state in several ways.
fn traces(log: &ProgramLog) -> (Vec<Trace>, Vec<Arc<Call>>) {
    let merit = |source: &&String| {
        let count = log
            .states
            .iter()
            .filter(|(facts, _)| facts.source == **source)
            .count();
        (!source.ends_with(".md"), count)
    };
    let sources = IndexSet::<_>::from_iter(log.states.iter().map(|(facts, _)| &facts.source));
    let source = sources.into_iter().max_by_key(merit);
    let mut states = Vec::from_iter(
        log.states
            .iter()
            .filter(|(facts, _)| Some(&facts.source) == source),
    );
    states.sort_by_key(|(facts, _)| facts.at);
    let mut calls = Vec::from_iter(&log.calls);
    calls.sort_by_key(|call| call.started);
    // Until it is filed, a call's place is only its number among all of the program's.
    let placed = |(number, seen): (u32, &Arc<SeenCall>)| {
        seen.at(Place {
            number,
            ..Place::default()
        })
    };
    let mut calls = (0..).zip(calls).peekable();

    let mut traces: IndexMap<&str, Trace> = IndexMap::new();
    for (facts, state) in states {
        let trace = traces.entry(&facts.trace).or_default();
        (trace.key, trace.is_events) = (facts.trace.clone(), facts.is_event);
        let mut own = trace
            .frames
            .pop_if(|_| facts.corrects)
            .map(|frame| frame.calls)
            .unwrap_or_default();
        while let Some(call) =
            calls.next_if(|(_, call)| facts.cause != Cause::Input && call.started <= facts.at)
        {
            own.push(placed(call));
        }
        trace.frames.push(frame(facts, state, own));
    }
    let mut traces = Vec::from_iter(traces.into_values());
    if traces.len() < 2 {
        traces = vec![Trace {
            key: String::new(),
            ..traces.pop().unwrap_or_default()
        }];
    }
    if let Some(last) = traces.last_mut() {
        last.standing = match log.ending {
            Some(Ending::Exit { code: Some(0) }) => Standing::Ended,
            _ => Standing::Before(String::new()),
        };
    }
    (traces, calls.map(placed).collect())
}

fn frame(facts: &StateFacts, state: &Arc<Value>, calls: Vec<Arc<Call>>) -> Frame {
    let replies = calls
        .iter()
        .filter_map(|call| call.reply["content"].as_str());
    let replies = Vec::from_iter(replies.map(|text| json_within(text).unwrap_or(text.into())));
    let verdict = replies
        .iter()
        .rfind(|reply| reply.is_object())
        .or(replies.last());
    let file = FileFacts {
        path: facts.source.clone().into(),
        modified: UNIX_EPOCH + Duration::from_millis(facts.at.as_millisecond().unsigned_abs()),
        length: 0,
        round: facts.round,
        score: facts.score,
    };
    Frame {
        state: State::Whole(state.clone()),
        cause: facts.cause.clone(),
        node: facts.node.clone(),
        writes: facts.writes.clone(),
        at: facts.closes_round.is_none().then_some(facts.at),
        file: Some(Arc::new(file)),
        closes_round: facts.closes_round,
        replies: State::from(verdict.map_or(
            Value::Null,
            |reply| json!({ "reply": reply, "replies": replies }),
        )),
        calls,
        ..Frame::default()
    }
}

/// Calls that no state has followed are the next round's, or the last one's if the
/// program went on to end well.
fn add_unfiled(run: &mut Run, calls: Vec<Arc<Call>>) {
    if calls.is_empty() {
        return;
    }
    let last = run.rounds.last();
    let state = last
        .and_then(|round| round.state())
        .or(run.start.as_ref())
        .cloned()
        .unwrap_or_default();
    let has_ended_well = matches!(run.status, Status::External(Standing::Ended));
    if last.is_none_or(|last| last.is_finished && !has_ended_well) {
        let docs = last.map(|round| round.docs.clone()).unwrap_or_default();
        let number = last.map_or(1, |round| round.number + 1);
        run.rounds.push(Arc::new(Round {
            number,
            docs,
            is_finished: has_ended_well,
            ..Round::default()
        }));
    }
    let step = Step {
        name: Step::UNFILED.to_owned(),
        status: has_ended_well.then_some(StepStatus::Done),
        note: "no state was saved after these".to_owned(),
        state: Some(state),
        calls,
        ..Step::default()
    };
    if let Some(last) = run.rounds.last_mut() {
        Arc::make_mut(last).steps.push(step);
    }
}

/// Gives each call its place, and each round the tokens of its calls.
fn file_calls(run: &mut Run) {
    let mut has_calls = false;
    for round in run.rounds.iter_mut().map(Arc::make_mut) {
        for step in &mut round.steps {
            for call in step.calls.iter_mut().map(Arc::make_mut) {
                (call.place.round, call.place.step) = (round.number, step.name.clone());
                let failure = call
                    .failure
                    .as_ref()
                    .map(|failure| format!("{}: {failure}", call.label));
                step.warnings.extend(failure);
            }
        }
        if round.has_calls() {
            (round.usage, has_calls) = (Some(round.steps.iter().map(Step::usage).sum()), true);
        }
    }
    for field in run
        .fields
        .iter_mut()
        .filter(|field| has_calls && field.role == FieldRole::Tokens)
    {
        (field.path, field.stand_in, field.note) =
            (None, Some("the recorded calls"), String::new());
    }
}

fn describe(run: &mut Run, log: &ProgramLog, folder: &RunFolder) {
    let header = &log.header;
    run.started = Some(header.started);
    let asked = log.calls.iter().filter(|call| call.kind == CallKind::Model);
    let models = IndexSet::<_>::from_iter(asked.filter_map(|call| call.request["model"].as_str()));
    run.models = (!models.is_empty()).then(|| models.into_iter().map(String::from).collect());
    run.setup = [
        vec![("command".to_owned(), header.command.clone())],
        header.setup.clone(),
    ]
    .concat();
    (run.parent, run.budget, run.output) = (
        log.parent.clone(),
        header.budget,
        log.output.as_str().into(),
    );
    if run.goal == run.name {
        run.goal = header.command.clone();
    }
    run.go_on = Some(command_to_go_on(run, header, folder));
    if !header.is_stepped {
        warn_of_blind_spots(run, log);
    }
}

fn command_to_go_on(run: &Run, header: &ProgramHeader, folder: &RunFolder) -> String {
    let path = folder.path().to_string_lossy();
    let (path, command) = (shell_word(&path), &header.command);
    let budget = header.budget;
    let limits = [
        ("tokens", budget.tokens.is_some()),
        ("cost", budget.cost.is_some()),
        ("seconds", budget.seconds.is_some()),
    ];
    let limits: String = limits
        .iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(name, _)| format!(" --set budget.{name}=N"))
        .collect();
    let round = run
        .rounds
        .iter()
        .rfind(|round| round.is_finished)
        .map_or(String::new(), |last| format!("@{}", last.number));
    match header.is_stepped {
        true => format!("loopscope replay {path}{round} --live{limits} {command}"),
        false => format!("loopscope record --replay {path} --live{limits} -- {command}"),
    }
}

fn warn_of_blind_spots(run: &mut Run, log: &ProgramLog) {
    let has_exited = matches!(log.ending, Some(Ending::Exit { .. }));
    let silent = Vec::from_iter(
        run.rounds
            .iter()
            .filter(|round| round.is_finished && !round.has_calls()),
    );
    let subject = match &silent[..] {
        [] if has_exited && log.calls.is_empty() => Some("the program ended".to_owned()),
        [] => None,
        [one] => Some(format!("round {} arrived", one.number)),
        _ => Some(format!(
            "rounds {} arrived",
            some_of(silent.iter().map(|round| round.number))
        )),
    };
    run.warnings.extend(subject.map(|subject| {
        format!(
            "{subject} with no call seen. Calls that bypass the proxy are neither recorded nor \
             prevented; if the program sets base_url itself, have it read OPENAI_BASE_URL"
        )
    }));
    if log.states.is_empty() && has_exited {
        run.warnings.push(
            "no saved state was found; name the program's snapshots or database with --watch PATH"
                .to_owned(),
        );
    }
}
