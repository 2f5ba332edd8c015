//! A recording of a user's code: its states as any other source's, with its calls filed under them.
//! Where it saved no state, its rounds are found in the calls.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use indexmap::IndexMap;
use itertools::Itertools;

use crate::infer::names::Name;
use crate::infer::trace::{Cause, FileFacts, Frame, Trace};
use crate::infer::{self, Mapping, Traffic};
use crate::run::{Call, ChosenBy, Code, Provenance, Run, Standing, State, Status};
use crate::sources::Location;
use crate::sources::calls::{add_unsaved, count_tokens, models, place_calls, replies, tells_more};
use crate::store::{Ending, Recording, SavedState, StateFacts};
use crate::text::format::some_of;

/// There is always at least one.
pub fn runs(
    recording: &Recording,
    location: &Location,
    mapping: &Mapping,
    is_running: bool,
) -> Vec<Run> {
    let mut recorded = Mapping::default();
    for assignment in &recording.program.map {
        drop(recorded.assign(assignment, ChosenBy::File));
    }
    let mut runs = best_reading(recording, &recorded.overridden(mapping));
    let count = runs.len();
    for (number, run) in (1..).zip(&mut runs) {
        describe(run, recording, location);
        run.id = match count {
            1 => recording.header.id.clone(),
            _ => format!("{}-{number}", recording.header.id),
        };
        run.status = match number == count {
            true => status(recording.ending.as_ref(), is_running),
            false => Status::External(Standing::Ended),
        };
    }
    runs
}

/// Saved states say what the program made of its calls, so they win. A graph's states and text
/// files were not saved to that end, and must tell as much as the calls do.
fn best_reading(recording: &Recording, mapping: &Mapping) -> Vec<Run> {
    let (states, calls) = (best_source(recording), calls_in_order(recording));
    if recording.program.is_stepped || calls.is_empty() {
        return from_states(recording, states, calls, mapping);
    }
    let traffic = Traffic::of(&calls, mapping);
    let from_traffic = || {
        let mut runs = traffic.to_runs(mapping, has_ended_well(recording));
        if let ([only], Some(goal)) = (&mut runs[..], &recording.program.goal) {
            only.goal.clone_from(goal);
        }
        runs
    };
    let is_incidental = match &states[..] {
        [] => return from_traffic(),
        [first, ..] => first.facts.source == StateFacts::GRAPH || is_text(&first.facts.source),
    };
    let with_roles = (0..calls.len()).map(|at| Arc::new(traffic.with_role(at)));
    let saved = from_states(recording, states, with_roles.collect(), mapping);
    let inferred = is_incidental.then(from_traffic);
    (inferred.filter(|inferred| tells_more(inferred, &saved))).unwrap_or(saved)
}

fn from_states(
    recording: &Recording,
    states: Vec<&SavedState>,
    calls: Vec<Arc<Call>>,
    mapping: &Mapping,
) -> Vec<Run> {
    let (traces, unsaved) = traces(recording, states, calls);
    let mut runs = infer::runs(traces, mapping);
    if let Some(last) = runs.last_mut().filter(|_| !unsaved.is_empty()) {
        add_unsaved(last, unsaved);
    }
    runs
}

fn is_text(source: &str) -> bool {
    Name::of(source.as_ref()).is_text
}

fn has_ended_well(recording: &Recording) -> bool {
    recording.ending.as_ref().is_some_and(Ending::is_well)
}

pub(super) fn status(ending: Option<&Ending>, is_running: bool) -> Status {
    let failed = |why| Status::External(Standing::Failed(why));
    match ending {
        None if is_running => Status::Running,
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

/// The states of the source that tells most, where the program saves its state in several ways.
fn best_source(recording: &Recording) -> Vec<&SavedState> {
    let mut by_source: IndexMap<&str, Vec<&SavedState>> = IndexMap::new();
    for saved in &recording.states {
        by_source
            .entry(&saved.facts.source)
            .or_default()
            .push(saved);
    }
    let sources = by_source.into_iter();
    let best = sources.max_by_key(|(source, states)| {
        (*source != StateFacts::GRAPH, !is_text(source), states.len())
    });
    best.unwrap_or_default().1
}

/// The calls in the order of asking, numbered so.
fn calls_in_order(recording: &Recording) -> Vec<Arc<Call>> {
    let mut calls = recording.calls.clone();
    if !recording.program.is_stepped {
        for (lane, call) in (0..).zip(&mut calls) {
            Arc::make_mut(call).place.lane = lane;
        }
        calls.sort_by_key(|call| call.started);
    }
    for (number, call) in (0..).zip(&mut calls) {
        Arc::make_mut(call).place.number = number;
    }
    calls
}

/// The traces, and the calls that no state has followed.
fn traces(
    recording: &Recording,
    mut states: Vec<&SavedState>,
    calls: Vec<Arc<Call>>,
) -> (Vec<Trace>, Vec<Arc<Call>>) {
    let is_stepped = recording.program.is_stepped;
    if !is_stepped {
        states.sort_by_key(|saved| saved.facts.at);
    }
    let mut calls = calls.into_iter().peekable();

    let mut traces: IndexMap<&str, Trace> = IndexMap::new();
    for saved @ SavedState { facts, .. } in states {
        let trace = traces.entry(&facts.trace).or_default();
        (trace.key, trace.is_events) = (facts.trace.clone(), facts.is_event);
        let corrected = trace.frames.pop_if(|_| facts.corrects);
        let mut led_to_it = corrected.unwrap_or_default().calls;
        led_to_it.extend(calls.peeking_take_while(|call| match is_stepped {
            true => (call.place.number as usize) < saved.calls_before,
            false => facts.cause != Cause::Input && call.started <= Some(facts.at),
        }));
        trace.frames.push(frame(saved, led_to_it));
    }
    let mut traces = traces.into_values().collect_vec();
    if traces.len() < 2 {
        traces.resize_with(1, Trace::default);
        traces[0].key.clear();
    }
    if let Some(last) = traces.last_mut() {
        last.standing = match has_ended_well(recording) {
            true => Standing::Ended,
            false => Standing::Before(String::new()),
        };
    }
    (traces, calls.collect())
}

fn frame(SavedState { facts, state, .. }: &SavedState, calls: Vec<Arc<Call>>) -> Frame {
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
        replies: replies(&calls).into(),
        calls,
        ..Frame::default()
    }
}

fn describe(run: &mut Run, recording: &Recording, location: &Location) {
    let Recording {
        header, program, ..
    } = recording;
    if run.goal.is_empty() {
        run.goal = program.goal.as_ref().unwrap_or(&program.command).clone();
    }
    location.name_run(run);
    place_calls(run);
    count_tokens(run, "the recorded calls");
    run.models = models(&recording.calls);
    run.setup = vec![("command".to_owned(), program.command.clone())];
    run.setup.extend_from_slice(&program.setup);
    run.started = Some(header.started);
    run.parent = header.parent.clone();
    run.tags = header.tags.clone();
    run.budget = program.budget;
    run.output = recording.output.as_str().into();
    let code = Code {
        command: program.command.clone(),
        journal_folder: location.path(),
        conditions: program.conditions.clone(),
    };
    if program.is_stepped {
        run.provenance = Provenance::Stepped(code);
    } else {
        run.provenance = Provenance::Recorded(code);
        warn_of_blind_spots(run, recording);
    }
}

fn warn_of_blind_spots(run: &mut Run, recording: &Recording) {
    let has_exited = matches!(recording.ending, Some(Ending::Exit { .. }));
    let silent = run
        .rounds
        .iter()
        .filter(|round| round.is_finished && !round.has_calls());
    let subject = match &silent.map(|round| round.number).collect_vec()[..] {
        [] => (has_exited && recording.calls.is_empty()).then(|| "the program ended".to_owned()),
        [one] => Some(format!("round {one} arrived")),
        several => Some(format!("rounds {} arrived", some_of(several.iter()))),
    };
    run.warnings.extend(subject.map(|subject| {
        format!(
            "{subject} with no call seen. Outside Python and Node, a call that bypasses the proxy is \
             neither recorded nor prevented; have the program read OPENAI_BASE_URL"
        )
    }));
    let is_loop = run.steps().any(|step| step.node().is_some());
    if recording.states.is_empty() && has_exited && !is_loop && !recording.calls.is_empty() {
        run.warnings.push(
            "no rounds were found. If this is a loop, name its judge's score with --map \
             score=reply.FIELD, or record it again with --watch PATH for the state that it saves"
                .to_owned(),
        );
    }
}
