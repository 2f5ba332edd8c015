//! Where one run ends and the next begins, and where the rounds are within a run.

mod runs;

pub use runs::separate;

use std::ops::Range;

use indexmap::IndexMap;

use super::fields::Fields;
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
    /// The node that gives the gaps did not run in it.
    pub lacks_critique: bool,
}

impl Span {
    fn over(frames: Range<usize>) -> Self {
        Self {
            number: 0,
            close: frames.end - 1,
            frames,
            is_finished: true,
            is_judged: true,
            lacks_critique: false,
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

/// The nodes that evaluate a round.
#[derive(Default)]
pub struct Evaluators {
    /// It gives the score, or the gaps where there is no score.
    judge: Option<String>,
    /// It gives the gaps, where that is another node's job.
    critic: Option<String>,
}

/// How much a node has to do with a field. Each of these outweighs those after it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Involvement {
    is_code: bool,
    changes: usize,
    writes: usize,
}

impl Evaluators {
    pub fn of(traces: &[Trace], fields: &Fields) -> Self {
        let has_field = |role: &FieldRole| fields.has_own(*role);
        let judge = VERDICT
            .into_iter()
            .find(has_field)
            .and_then(|role| author(role, traces, fields));
        let critic = Some(Gaps)
            .filter(has_field)
            .and_then(|role| author(role, traces, fields));
        Self {
            critic: critic.filter(|critic| Some(critic) != judge.as_ref()),
            judge,
        }
    }
}

/// The node that changes `role` most often.
///
/// Comparing scores would miss the same score twice, and many nodes return the whole state, so
/// neither a change nor a write can close a round by itself.
fn author(role: FieldRole, traces: &[Trace], fields: &Fields) -> Option<String> {
    let key = fields.path(role)?.first_key()?;
    let mut nodes: IndexMap<&str, Involvement> = IndexMap::new();
    for trace in traces.iter().filter(|trace| !trace.is_events) {
        for (at, frame) in trace
            .frames
            .iter()
            .enumerate()
            .filter(|(_, frame)| frame.is_result())
        {
            let Some(node) = &frame.node else { continue };
            let is_changed =
                !is_empty(frame, &[role], fields) && changes(trace, at, &[role], fields);
            if is_changed || frame.singles_out(key) {
                let own = nodes.entry(node).or_default();
                own.is_code = frame.cause == Cause::Step;
                own.changes += usize::from(is_changed);
                own.writes += 1;
            }
        }
    }
    nodes
        .into_iter()
        .max_by_key(|(_, own)| *own)
        .map(|(node, _)| node.to_owned())
}

pub fn spans(trace: &Trace, fields: &Fields, evaluators: &Evaluators) -> Vec<Span> {
    let first = trace
        .frames
        .iter()
        .take_while(|frame| frame.cause == Cause::Input)
        .count();
    let steps = &trace.frames[first..];
    if steps.is_empty() {
        return Vec::new();
    } else if trace.is_stepped() {
        return as_stepped(trace, first);
    }
    let has_nodes = steps.iter().all(|frame| frame.node.is_some());
    let has_counter = steps.iter().any(|frame| number_of(frame, fields).is_some());
    let mut spans = match &evaluators.judge {
        Some(_) if has_nodes && !trace.is_events => by_evaluators(trace, first, evaluators, fields),
        None if has_nodes && !(trace.is_events && has_counter) => by_cycle(trace, first, fields),
        _ if has_counter => by_counter(trace, first, fields),
        _ => by_verdict(trace, first, fields),
    };
    number(&mut spans, trace, fields);
    spans
}

fn as_stepped(trace: &Trace, first: usize) -> Vec<Span> {
    let frames = &trace.frames;
    let closes = (first..frames.len()).filter(|at| frames[*at].closes_round == Some(true));
    let numbered = |span: Span| {
        let number = frames[span.close].file.as_ref().and_then(|file| file.round);
        Span {
            number: number.unwrap_or_default(),
            ..span
        }
    };
    with_rest(ending_at(first, closes), first, frames.len())
        .into_iter()
        .map(numbered)
        .collect()
}

/// Whether a state was saved after each step, and not only after each round.
fn is_stepwise(trace: &Trace, spans: &[Span]) -> bool {
    let is_named_by_round = trace
        .frames
        .iter()
        .any(|frame| frame.file.as_ref().is_some_and(|file| file.round.is_some()));
    !trace.is_events && !is_named_by_round && spans.iter().any(|span| span.frames.len() > 1)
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

fn by_evaluators(
    trace: &Trace,
    first: usize,
    evaluators: &Evaluators,
    fields: &Fields,
) -> Vec<Span> {
    let frames = &trace.frames;
    let is = |node: &Option<String>, at: usize| frames[at].is_result() && frames[at].node == *node;
    let verdicts = Vec::from_iter((first..frames.len()).filter(|at| is(&evaluators.judge, *at)));
    // A critic that comes before anything is rewritten is still talking about this round.
    let close = |verdict: &usize| {
        let same_draft =
            |at: &usize| !is(&evaluators.judge, *at) && !changes(trace, *at, &[Report], fields);
        (verdict + 1..frames.len())
            .take_while(same_draft)
            .find(|at| is(&evaluators.critic, *at))
            .unwrap_or(*verdict)
    };
    let mut spans = ending_at(first, verdicts.iter().map(close));
    let paths = VERDICT.iter().flat_map(|role| fields.paths(*role));
    let keys = Vec::from_iter(paths.filter_map(|path| path.first_key()));
    for (span, verdict) in spans.iter_mut().zip(verdicts) {
        let writes = frames[verdict].writes.as_ref();
        span.is_judged =
            writes.is_none_or(|writes| writes.iter().any(|key| keys.contains(&&**key)));
        span.lacks_critique = evaluators.critic.is_some()
            && !span
                .frames
                .clone()
                .any(|at| is(&evaluators.critic, at) || changes(trace, at, &[Gaps], fields));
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
    let has_stale_verdict = first > 0 && VERDICT.iter().any(|role| fields.has_own(*role));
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

    let is_stepwise = is_stepwise(trace, &spans);
    let verdict: &[_] = if fields.paths(Score).is_empty() {
        &VERDICT
    } else {
        &[Score]
    };
    let verdicts =
        Vec::from_iter((first + 1..frames.len()).filter(|at| changes(trace, *at, verdict, fields)));
    let verdicts_move_it =
        !verdicts.is_empty() && verdicts.iter().all(|at| moved.binary_search(at).is_ok());
    let all_have_steps = spans.iter().rev().skip(1).all(|span| span.frames.len() > 1);
    if is_stepwise && verdicts_move_it && all_have_steps {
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

/// As the loop counts, if that goes up. A graph that counts from 0, or that has moved on to 2 by
/// the end of its first round, is counted from 1.
fn number(spans: &mut [Span], trace: &Trace, fields: &Fields) {
    let own = |span: &Span| {
        let frames = trace.frames[span.frames.start..=span.close].iter();
        frames.rev().find_map(|frame| number_of(frame, fields))
    };
    let finished = spans.iter().filter(|span| span.is_finished);
    let counted: Option<Vec<u32>> = finished.map(own).collect();
    let counted = counted
        .filter(|numbers| numbers.is_sorted_by(|a, b| a < b))
        .unwrap_or_default();
    let has_steps = trace.frames[0].cause == Cause::Input || is_stepwise(trace, spans);
    let offset = match counted.first() {
        Some(0) if has_steps => 1,
        Some(2) if has_steps && number_of(&trace.frames[0], fields) != Some(2) => -1,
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
