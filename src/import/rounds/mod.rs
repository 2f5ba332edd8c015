//! Where one run ends and the next begins, and where the rounds are within a run.

mod runs;

pub use runs::separate;

use std::ops::Range;

use indexmap::IndexMap;

use super::mapping::Fields;
use super::roles;
use super::trace::{Cause, Frame, Trace};
use crate::run::FieldRole::{self, Dimensions, Docs, Gaps, Queries, Report, Score};
use crate::run::Standing;

const VERDICT: [FieldRole; 3] = [Score, Dimensions, Gaps];
const WORK: [FieldRole; 3] = [Report, Queries, Docs];

/// The frames of one round.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub number: u32,
    pub frames: Range<usize>,
    /// The frame that speaks for the round. Those after it only wind the run up.
    pub close: usize,
    pub is_finished: bool,
    /// Whether its score and gaps are its own, and not left over from before.
    pub is_judged: bool,
}

impl Span {
    fn over(frames: Range<usize>) -> Self {
        Self {
            number: 0,
            close: frames.end - 1,
            frames,
            is_finished: true,
            is_judged: true,
        }
    }

    fn unfinished(self) -> Self {
        Self {
            is_finished: false,
            is_judged: false,
            ..self
        }
    }
}

/// The node that evaluates a round.
///
/// Comparing scores would miss the same score twice, and many nodes return the whole state, so
/// neither a change nor a write closes a round. The node that changes the verdict most often does.
pub fn evaluator(traces: &[Trace], fields: &Fields) -> Option<String> {
    let role = VERDICT
        .into_iter()
        .find(|role| !fields.paths(*role).is_empty())?;
    let key = fields.path(role)?.first_key()?;
    let mut merits: IndexMap<&str, (bool, usize, usize)> = IndexMap::new();
    for trace in traces.iter().filter(|trace| !trace.is_events) {
        for (at, frame) in trace
            .frames
            .iter()
            .enumerate()
            .filter(|(_, frame)| frame.is_result())
        {
            let Some(node) = &frame.node else { continue };
            let is_set = fields
                .get(role, frame)
                .is_some_and(|new| !roles::is_blank(&new) && *new != 0.0);
            let is_changed = is_set && changes(trace, at, &[role], fields);
            let is_written = frame.writes.iter().flatten().any(|own| own == key);
            let writes_all =
                frame.writes.as_ref().map(Vec::len) == frame.state.as_object().map(|own| own.len());
            if is_changed || (is_written && !writes_all) {
                let merit = merits
                    .entry(node)
                    .or_insert((frame.cause == Cause::Step, 0, 0));
                (merit.1, merit.2) = (merit.1 + usize::from(is_changed), merit.2 + 1);
            }
        }
    }
    merits
        .into_iter()
        .max_by_key(|(_, merit)| *merit)
        .map(|(node, _)| node.to_owned())
}

pub fn spans(trace: &Trace, fields: &Fields, evaluator: Option<&str>) -> Vec<Span> {
    let first = trace
        .frames
        .iter()
        .take_while(|frame| frame.cause == Cause::Input)
        .count();
    let steps = &trace.frames[first..];
    if steps.is_empty() {
        return Vec::new();
    }
    let has_nodes = steps.iter().all(|frame| frame.node.is_some());
    let has_counter = steps.iter().any(|frame| number_of(frame, fields).is_some());
    let mut spans = match evaluator {
        Some(evaluator) if has_nodes && !trace.is_events => {
            by_evaluator(trace, first, evaluator, fields)
        }
        None if has_nodes && !(trace.is_events && has_counter) => by_cycle(trace, first, fields),
        _ if has_counter => by_counter(trace, first, fields),
        _ => by_verdict(trace, first, fields),
    };
    let began = first > 0;
    number(&mut spans, trace, fields, began);
    spans
}

/// The state's own counter, and else the number in the file's name.
fn number_of(frame: &Frame, fields: &Fields) -> Option<u32> {
    fields.counter(frame).or_else(|| frame.file.as_ref()?.round)
}

fn changes(trace: &Trace, at: usize, roles: &[FieldRole], fields: &Fields) -> bool {
    let before = at.checked_sub(1).map(|before| &trace.frames[before]);
    roles.iter().any(|role| {
        let value = |frame| {
            fields
                .get(*role, frame)
                .filter(|value| !roles::is_blank(value))
        };
        value(&trace.frames[at]) != before.and_then(value)
    })
}

/// Spans from `first` on that end at each of `closes`.
fn ending_at(first: usize, closes: impl Iterator<Item = usize>) -> Vec<Span> {
    let mut start = first;
    closes
        .map(|close| Span::over(std::mem::replace(&mut start, close + 1)..close + 1))
        .collect()
}

fn by_evaluator(trace: &Trace, first: usize, evaluator: &str, fields: &Fields) -> Vec<Span> {
    let frames = &trace.frames;
    let is_close =
        |at: &usize| frames[*at].is_result() && frames[*at].node.as_deref() == Some(evaluator);
    let mut spans = ending_at(first, (first..frames.len()).filter(is_close));
    let keys = Vec::from_iter(
        VERDICT
            .iter()
            .flat_map(|role| fields.paths(*role))
            .filter_map(|path| path.first_key()),
    );
    for span in &mut spans {
        let writes = frames[span.close].writes.as_ref();
        span.is_judged =
            writes.is_none_or(|writes| writes.iter().any(|key| keys.contains(&&**key)));
    }

    let rest = spans.last().map_or(first, |span| span.frames.end)..frames.len();
    let is_over = matches!(trace.standing, Standing::Ended | Standing::Unknown);
    let is_loop_s_work = |at: usize| {
        frames[..rest.start]
            .iter()
            .any(|earlier| earlier.node == frames[at].node)
            && changes(trace, at, &WORK, fields)
    };
    match spans.last_mut() {
        _ if rest.is_empty() => {}
        Some(last) if is_over && !rest.clone().any(is_loop_s_work) => last.frames.end = rest.end,
        _ => spans.push(Span {
            is_finished: trace.standing == Standing::Ended,
            ..Span::over(rest).unfinished()
        }),
    }
    spans
}

/// With nothing that evaluates, a round begins wherever the graph comes back to where it was.
fn by_cycle(trace: &Trace, first: usize, fields: &Fields) -> Vec<Span> {
    let frames = &trace.frames;
    let is_repeat = |at: &usize| {
        frames[first..*at]
            .iter()
            .any(|earlier| earlier.node == frames[*at].node)
    };
    let head = (first..frames.len())
        .find(is_repeat)
        .map(|at| &frames[at].node);
    let returns = (first..frames.len())
        .filter(|at| Some(&frames[*at].node) == head)
        .skip(1);
    let mut spans = ending_at(first, returns.chain([frames.len()]).map(|at| at - 1));
    // Any verdict in the state is then the one that it started with.
    let has_stale_verdict = first > 0 && VERDICT.iter().any(|role| !fields.paths(*role).is_empty());
    for span in &mut spans {
        span.is_judged = !has_stale_verdict;
    }
    if let Some(last) = spans.last_mut() {
        last.is_finished = match trace.standing {
            Standing::Ended => true,
            Standing::Unknown => !has_stale_verdict,
            _ => false,
        };
    }
    spans
}

fn by_counter(trace: &Trace, first: usize, fields: &Fields) -> Vec<Span> {
    let frames = &trace.frames;
    // A frame with no number belongs with the one before it.
    let carried = frames.iter().scan(None, |last, frame| {
        *last = number_of(frame, fields).or(*last);
        Some(*last)
    });
    let numbers = Vec::from_iter(carried);
    let moves =
        |at: &usize| *at > first && numbers[*at - 1].is_some_and(|n| Some(n) != numbers[*at]);
    let moved = Vec::from_iter((first..frames.len()).filter(moves));
    let mut spans = ending_at(first, moved.iter().chain([&frames.len()]).map(|at| at - 1));

    let is_stepwise = !trace.is_events
        && frames[first]
            .file
            .as_ref()
            .is_none_or(|file| file.round.is_none())
        && spans.iter().any(|span| span.frames.len() > 1);
    let mut verdicts = (first + 1..frames.len())
        .filter(|at| {
            changes(trace, *at, &VERDICT[..2], fields)
                || (fields.paths(Score).is_empty() && changes(trace, *at, &VERDICT, fields))
        })
        .peekable();
    if is_stepwise
        && verdicts.peek().is_some()
        && verdicts.all(|at| moved.contains(&at))
        && spans.iter().rev().skip(1).all(|span| span.frames.len() > 1)
    {
        // It is the evaluation that moves the counter on.
        return with_rest(ending_at(first, moved.into_iter()), first, frames.len());
    }
    if spans.len() > 1 && is_start(trace, &spans[0], fields) {
        spans.remove(0);
    }
    let usual_length = spans
        .iter()
        .rev()
        .nth(1)
        .map_or(usize::MAX, |span| span.frames.len());
    if let Some(last) = spans
        .last_mut()
        .filter(|last| is_stepwise && last.frames.len() < usual_length)
        && VERDICT.iter().any(|role| !fields.paths(*role).is_empty())
        && !last
            .frames
            .clone()
            .any(|at| changes(trace, at, &VERDICT, fields))
    {
        *last = last.clone().unfinished();
    }
    spans
}

/// With neither nodes nor numbers, each state is a round; unless work and verdict take turns.
fn by_verdict(trace: &Trace, first: usize, fields: &Fields) -> Vec<Span> {
    let all = first..trace.frames.len();
    let judges = |at: &usize| changes(trace, *at, &VERDICT, fields);
    let works = |at: &usize| changes(trace, *at, &WORK, fields);
    let later = || all.clone().skip(1);
    let takes_turns = later().any(|at| judges(&at))
        && later().any(|at| works(&at))
        && !later().any(|at| judges(&at) && works(&at));
    let starts_blank = all.len() > 1 && is_start(trace, &Span::over(first..first + 1), fields);
    let first = first + usize::from(starts_blank);
    if !takes_turns {
        return ending_at(first, first..all.end);
    }
    // The same verdict again shows only as a state in which nothing has changed.
    let repeats = |at: usize| at > 0 && trace.frames[at].state == trace.frames[at - 1].state;
    let closes = (first..all.end).filter(|at| {
        (judges(at) || repeats(*at)) && !is_empty(&trace.frames[*at], &VERDICT, fields)
    });
    with_rest(ending_at(first, closes), first, all.end)
}

fn with_rest(mut spans: Vec<Span>, first: usize, end: usize) -> Vec<Span> {
    let rest = spans.last().map_or(first, |span| span.frames.end)..end;
    spans.extend((!rest.is_empty()).then(|| Span::over(rest).unfinished()));
    spans
}

/// Whether `span` is only the state that the loop was started with.
fn is_start(trace: &Trace, span: &Span, fields: &Fields) -> bool {
    let frame = &trace.frames[span.close];
    !trace.is_events
        && !fields.paths(Report).is_empty()
        && number_of(frame, fields).is_none_or(|number| number == 0)
        && is_empty(frame, &[VERDICT, WORK].concat(), fields)
}

fn is_empty(frame: &Frame, roles: &[FieldRole], fields: &Fields) -> bool {
    let mut values = roles.iter().filter_map(|role| fields.get(*role, frame));
    values.all(|value| roles::is_blank(&value) || *value == 0.0)
}

/// As the loop counts, if that goes up; from 1, if the whole run is here and it is off by one.
fn number(spans: &mut [Span], trace: &Trace, fields: &Fields, began: bool) {
    let own = |span: &Span| {
        let frames = trace.frames[span.frames.start..=span.close].iter();
        frames.rev().find_map(|frame| number_of(frame, fields))
    };
    let finished = spans.iter().filter(|span| span.is_finished);
    let counted: Option<Vec<u32>> = finished.map(own).collect();
    let counted = counted
        .filter(|numbers| numbers.is_sorted_by(|a, b| a < b))
        .unwrap_or_default();
    let is_stepwise = began
        || spans.iter().any(|span| span.frames.len() > 1)
            && trace.frames[0]
                .file
                .as_ref()
                .is_none_or(|file| file.round.is_none())
            && !trace.is_events;
    let offset = match counted.first() {
        Some(first @ (0 | 2)) if is_stepwise => 1 - *first as i32,
        _ => 0,
    };
    let mut last = 0;
    for (at, span) in spans.iter_mut().enumerate() {
        last = counted
            .get(at)
            .map_or(last + 1, |number| number.saturating_add_signed(offset));
        span.number = last;
    }
}
