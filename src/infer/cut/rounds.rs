//! Finds where the rounds of one run begin and end, and numbers them.

use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::infer::fields::{FieldPath, RoleFields};
use crate::infer::trace::{Cause, Frame, Trace};
use crate::infer::values::is_blank;
use crate::run::FieldRole::{self, Dimensions, Docs, Gaps, Queries, Report, Score};
use crate::run::Standing;

const VERDICT: [FieldRole; 3] = [Score, Dimensions, Gaps];
const WORK: [FieldRole; 3] = [Report, Queries, Docs];

/// The frames of one round.
#[derive(Clone, Debug, PartialEq)]
pub struct RoundSpan {
    pub number: u32,
    pub frames: Range<usize>,
    /// The frame that speaks for the round. Those after it only wind the run up.
    pub close: usize,
    pub is_finished: bool,
    /// Whether the score and gaps are this round's, and not left over from before.
    pub is_judged: bool,
    /// Whether the node that gives the gaps did not run in this round.
    pub lacks_critique: bool,
}

impl RoundSpan {
    fn new(frames: Range<usize>, is_finished: bool) -> Self {
        Self {
            number: 0,
            close: frames.end - 1,
            frames,
            is_finished,
            is_judged: is_finished,
            lacks_critique: false,
        }
    }
}

/// The nodes that evaluate a round.
pub struct Evaluators {
    /// The node that gives the score, or the gaps where there is no score.
    judge: Option<String>,
    /// The node that gives the gaps, where that is not the judge.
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
    pub fn of(traces: &[Trace], fields: &RoleFields) -> Self {
        let verdict = VERDICT.into_iter().find(|role| fields.has_separate(*role));
        let judge = verdict.and_then(|role| author(role, traces, fields));
        let critic = author(Gaps, traces, fields).filter(|node| Some(node) != judge.as_ref());
        Self { judge, critic }
    }
}

/// The node that changes `role` most often.
///
/// Comparing scores would miss the same score twice, and many nodes return the whole state, so
/// neither a change nor a write can close a round by itself.
fn author(role: FieldRole, traces: &[Trace], fields: &RoleFields) -> Option<String> {
    let path = fields.path(role).filter(|_| fields.has_separate(role))?;
    let key = path.first_key()?;
    let mut nodes: IndexMap<&str, Involvement> = IndexMap::new();
    for trace in traces.iter().filter(|trace| !trace.is_events) {
        let cutter = Cutter::new(trace, fields);
        for (at, frame) in trace.frames.iter().enumerate() {
            let Some(node) = frame.node.as_ref().filter(|_| frame.is_result()) else {
                continue;
            };
            let is_changed = !cutter.is_empty(at, &[role]) && cutter.changes(at, &[role]);
            if is_changed || frame.singles_out(key) {
                let involvement = nodes.entry(node).or_default();
                involvement.is_code = frame.cause == Cause::Step;
                involvement.changes += usize::from(is_changed);
                involvement.writes += 1;
            }
        }
    }
    let (node, _) = nodes.iter().max_by_key(|(_, involvement)| **involvement)?;
    Some(node.to_string())
}

pub fn spans(trace: &Trace, fields: &RoleFields, evaluators: &Evaluators) -> Vec<RoundSpan> {
    let mut cutter = Cutter::new(trace, fields);
    let steps = &trace.frames[cutter.steps.clone()];
    if steps.is_empty() {
        return Vec::new();
    } else if trace.is_stepped() {
        return cutter.as_stepped();
    }
    let has_nodes = steps.iter().all(|frame| frame.node.is_some());
    let has_counter = cutter.steps.clone().any(|at| cutter.number(at).is_some());
    let mut spans = match &evaluators.judge {
        _ if fields.is_attempt_log(trace) => cutter.closing_at(cutter.steps.clone()),
        Some(_) if has_nodes && !trace.is_events => cutter.by_evaluators(evaluators),
        None if has_nodes && !(trace.is_events && has_counter) => cutter.by_cycle(),
        _ if has_counter => cutter.by_counter(),
        _ => cutter.by_verdict(),
    };
    cutter.assign_numbers(&mut spans);
    spans
}

/// The ways to cut a trace. Frames are named by their index.
struct Cutter<'a> {
    trace: &'a Trace,
    fields: &'a RoleFields,
    /// The frames after the loop's input.
    steps: Range<usize>,
}

impl<'a> Cutter<'a> {
    fn new(trace: &'a Trace, fields: &'a RoleFields) -> Self {
        let is_input = |frame: &&Frame| frame.cause == Cause::Input;
        Self {
            trace,
            fields,
            steps: trace.frames.iter().take_while(is_input).count()..trace.frames.len(),
        }
    }

    fn as_stepped(&self) -> Vec<RoundSpan> {
        let frames = &self.trace.frames;
        let closes = |at: &usize| frames[*at].closes_round == Some(true);
        let mut spans = self.closing_at(self.steps.clone().filter(closes));
        for span in &mut spans {
            let number = frames[span.close].file_round().or(self.number(span.close));
            span.number = number.unwrap_or_default();
        }
        spans
    }

    /// Ends a round at each run of the judge, or of the critic that follows it.
    fn by_evaluators(&self, Evaluators { judge, critic }: &Evaluators) -> Vec<RoundSpan> {
        let frames = &self.trace.frames;
        let ran = |node: &Option<_>, at: usize| frames[at].is_result() && frames[at].node == *node;
        let verdicts = self.steps.clone().filter(|at| ran(judge, *at));
        // A critic that comes before anything is rewritten is still talking about this round.
        let mut spans = self.closing_at(verdicts.clone().map(|verdict| {
            (verdict + 1..frames.len())
                .take_while(|at| !ran(judge, *at) && !self.changes(*at, &[Report]))
                .find(|at| ran(critic, *at))
                .unwrap_or(verdict)
        }));
        let paths = VERDICT.iter().flat_map(|role| self.fields.paths(*role));
        let keys = paths.filter_map(FieldPath::first_key).collect_vec();
        let has_verdict = |writes: &Vec<String>| writes.iter().any(|key| keys.contains(&&**key));
        let criticises = |at| ran(critic, at) || self.changes(at, &[Gaps]);
        for (span, verdict) in spans.iter_mut().zip(verdicts) {
            span.is_judged = frames[verdict].writes.as_ref().is_none_or(has_verdict);
            span.lacks_critique = critic.is_some() && !span.frames.clone().any(criticises);
        }

        // What follows the last verdict either winds the run up or is a round without one.
        let Some(mut rest) = spans.pop_if(|last| !last.is_finished) else {
            return spans;
        };
        let is_over = matches!(self.trace.standing, Standing::Ended | Standing::Unknown);
        let loops_on = |at: usize| {
            let mut earlier = frames[..rest.frames.start].iter();
            earlier.any(|frame| frame.node == frames[at].node) && self.changes(at, &WORK)
        };
        match spans.last_mut() {
            Some(last) if is_over && !rest.frames.clone().any(loops_on) => {
                last.frames.end = rest.frames.end;
            }
            _ => {
                rest.is_finished = self.trace.standing == Standing::Ended;
                spans.push(rest);
            }
        }
        spans
    }

    /// Begins a round wherever the graph comes back to where it was, for graphs with no judge.
    fn by_cycle(&self) -> Vec<RoundSpan> {
        let node = |at: usize| &self.trace.frames[at].node;
        let head = self.steps.clone().map(node).duplicates().next();
        let visits = self.steps.clone().filter(|at| Some(node(*at)) == head);
        let mut spans = self.starting_at(visits.skip(1));
        // Any verdict in the state is then the one that it started with.
        let has_verdict = VERDICT.iter().any(|role| self.fields.has_separate(*role));
        let has_stale_verdict = self.steps.start > 0 && has_verdict;
        for span in &mut spans {
            span.is_judged = !has_stale_verdict;
        }
        if let Some(last) = spans.last_mut() {
            last.is_finished = match self.trace.standing {
                Standing::Ended => true,
                Standing::Unknown => !has_stale_verdict,
                _ => false,
            };
        }
        spans
    }

    /// Begins a round wherever the counter moves. A frame with no number belongs with the last.
    fn by_counter(&self) -> Vec<RoundSpan> {
        let numbered = (0..self.steps.end).filter_map(|at| Some((at, self.number(at)?)));
        let moves = (numbered.tuple_windows())
            .filter(|((_, before), (at, now))| before != now && *at > self.steps.start)
            .map(|(_, (at, _))| at)
            .collect_vec();
        let mut spans = self.starting_at(moves.iter().copied());

        // If it is the evaluation that moves the counter on, a move ends a round.
        let is_stepwise = self.is_stepwise(&spans);
        let has_score = self.fields.has(Score);
        let verdict: &[_] = if has_score { &[Score] } else { &VERDICT };
        let later = self.steps.clone().skip(1);
        let verdicts = later.filter(|at| self.changes(*at, verdict)).collect_vec();
        let verdicts_move_it =
            !verdicts.is_empty() && verdicts.iter().all(|at| moves.binary_search(at).is_ok());
        let all_have_steps = spans.iter().rev().skip(1).all(|span| span.frames.len() > 1);
        if is_stepwise && verdicts_move_it && all_have_steps {
            return self.closing_at(moves.into_iter());
        }

        if spans.len() > 1 && self.is_initial_state(spans[0].close) {
            spans.remove(0);
        }
        let previous = spans.iter().nth_back(1);
        let usual_length = previous.map_or(usize::MAX, |span| span.frames.len());
        if let Some(last) = spans.last_mut()
            && is_stepwise
            && last.frames.len() < usual_length
            && VERDICT.iter().any(|role| self.fields.has(*role))
            && !last.frames.clone().any(|at| self.changes(at, &VERDICT))
        {
            *last = RoundSpan::new(last.frames.clone(), false);
        }
        spans
    }

    /// Cuts states with no nodes or numbers: each is a round, unless work and verdict take turns.
    fn by_verdict(&mut self) -> Vec<RoundSpan> {
        let later = self.steps.clone().skip(1);
        if self.steps.len() > 1 && self.is_initial_state(self.steps.start) {
            self.steps.start += 1;
        }
        let judges = |at| self.changes(at, &VERDICT);
        let works = |at| self.changes(at, &WORK);
        let takes_turns = later.clone().any(judges)
            && later.clone().any(works)
            && !later.clone().any(|at| judges(at) && works(at));
        // The same verdict again shows only as a state in which nothing has changed.
        let frames = &self.trace.frames;
        let repeats = |at: usize| at > 0 && frames[at].state == frames[at - 1].state;
        let has_verdict = |at| (judges(at) || repeats(at)) && !self.is_empty(at, &VERDICT);
        let closes = |at: &usize| !takes_turns || has_verdict(*at);
        self.closing_at(self.steps.clone().filter(closes))
    }

    /// Numbers the rounds as the loop counts, if that goes up. A graph that counts from 0, or that
    /// has moved on to 2 by the end of its first round, is counted from 1.
    fn assign_numbers(&self, spans: &mut [RoundSpan]) {
        let last_number = |span: &RoundSpan| {
            let mut latest_first = (span.frames.start..=span.close).rev();
            latest_first.find_map(|at| self.number(at))
        };
        let finished = spans.iter().filter(|span| span.is_finished);
        let counted: Option<Vec<u32>> = finished.map(last_number).collect();
        let counted = counted.filter(|numbers| numbers.is_sorted_by(|a, b| a < b));
        let counted = counted.unwrap_or_default();
        let has_steps = self.trace.frames[0].cause == Cause::Input || self.is_stepwise(spans);
        let offset = match counted.first() {
            Some(0) if has_steps => 1,
            Some(2) if has_steps && self.number(0) != Some(2) => -1,
            _ => 0,
        };
        let mut numbers = counted.iter().map(|n| n.saturating_add_signed(offset));
        let mut last = 0;
        for span in spans {
            last = numbers.next().unwrap_or(last + 1);
            span.number = last;
        }
    }

    /// Makes a round that ends with each of `closes`, and an unfinished one of any frames left.
    fn closing_at(&self, closes: impl Iterator<Item = usize>) -> Vec<RoundSpan> {
        let mut rest = self.steps.clone();
        let mut spans = Vec::new();
        for close in closes {
            spans.push(RoundSpan::new(rest.start..close + 1, true));
            rest.start = close + 1;
        }
        spans.extend((!rest.is_empty()).then(|| RoundSpan::new(rest, false)));
        spans
    }

    /// Makes a round that begins with the first step, and one that begins with each of `starts`.
    fn starting_at(&self, starts: impl Iterator<Item = usize>) -> Vec<RoundSpan> {
        self.closing_at(starts.chain([self.steps.end]).map(|at| at - 1))
    }

    fn number(&self, at: usize) -> Option<u32> {
        self.fields.round_number(&self.trace.frames[at])
    }

    /// Whether a state was saved after each step, and not only after each round.
    fn is_stepwise(&self, spans: &[RoundSpan]) -> bool {
        !self.trace.is_events
            && (self.trace.frames.iter()).all(|frame| frame.file_round().is_none())
            && spans.iter().any(|span| span.frames.len() > 1)
    }

    /// Whether the frame is only the state that the loop was started with.
    fn is_initial_state(&self, at: usize) -> bool {
        !self.trace.is_events
            && self.fields.has(Report)
            && self.number(at).is_none_or(|number| number == 0)
            && self.is_empty(at, &[VERDICT, WORK].concat())
    }

    fn changes(&self, at: usize, roles: &[FieldRole]) -> bool {
        roles.iter().any(|role| {
            let value = |at: usize| self.fields.get(*role, &self.trace.frames[at]);
            let filled = |at| value(at).filter(|value| !is_blank(value));
            filled(at) != at.checked_sub(1).and_then(filled)
        })
    }

    fn is_empty(&self, at: usize, roles: &[FieldRole]) -> bool {
        let frame = &self.trace.frames[at];
        let mut values = (roles.iter()).filter_map(|role| self.fields.get(*role, frame));
        values.all(|value| is_blank(&value) || *value == 0.0)
    }
}
