//! Assembles the runs that screens and commands show, from traces that are cut into rounds.

mod docs;
mod evaluation;
mod explanation;
mod known;
mod lists;
mod steps;
mod tokens;

pub use known::KnownRounds;

use std::iter::zip;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;

use self::docs::DocCache;
use self::evaluation::{Scoring, not_judged};
use super::cut::{CutTrace, RoundSpan, separate_runs};
use super::fields::vocabulary::is_list_of_drafts;
use super::fields::{Ground, Mapping, RoleFields};
use super::names::round_in;
use super::trace::{Cause, Frame, Trace};
use super::values;
use crate::run::FieldRole::{self, Gaps, Goal, Queries, Report, Tokens};
use crate::run::{
    ChosenBy, Direction, Evaluation, Gap, GapThreads, Parent, Round, Run, State, Status,
    best_judged,
};
use crate::text::{self, preview, references};

/// Each thread reads the docs of its first round afresh, so fewer rounds are not worth one.
const LEAST_ROUNDS_PER_THREAD: usize = 64;

/// The id of each run, and of its parent, is the key of its trace. Its source names it.
pub fn runs(traces: Vec<Trace>, mapping: &Mapping) -> Vec<Run> {
    runs_after(traces, mapping, &mut KnownRounds::default())
}

/// Does as [`runs`] does, for a source that is read again as it grows.
pub fn runs_after(traces: Vec<Trace>, mapping: &Mapping, known: &mut KnownRounds) -> Vec<Run> {
    let fields = &RoleFields::of(&traces, mapping);
    let traces = &separate_runs(traces, fields);
    let cuts = CutTrace::all(traces, fields);
    let mut accumulating = vec![Queries, Gaps, Tokens];
    accumulating.retain(|&role| {
        let Some((choice, path)) = fields.choice(role).zip(fields.path(role)) else {
            return false;
        };
        choice.accumulates.unwrap_or_else(|| match role {
            Tokens => tokens::accumulates(path, &cuts),
            _ => lists::accumulates(role, path, &cuts),
        })
    });
    let assembler = Arc::new(Assembler {
        fields: fields.clone(),
        scoring: Scoring::of(&cuts, fields),
        direction: fields.direction(traces),
        accumulating,
    });
    let run = |cut| {
        let run = assembler.run(cut, known.take(cut, &assembler));
        known.keep(cut, &assembler, &run);
        run
    };
    cuts.iter().map(run).collect()
}

/// Reads the evaluation and the gaps in one state. `map` holds assignments as for `--map`.
pub fn verdict_in(state: Value, map: &[String]) -> (Evaluation, Option<Vec<Gap>>) {
    let mut mapping = Mapping::default();
    for assignment in map {
        drop(mapping.assign(assignment, ChosenBy::Flag));
    }
    let runs = runs(vec![Trace::new("", vec![Frame::of(state)])], &mapping);
    let round = runs.first().and_then(|run| run.rounds.first());
    let evaluation = round.and_then(|round| round.evaluation.clone());
    let gaps = round.and_then(|round| round.gaps.clone());
    (
        evaluation.unwrap_or_else(|| not_judged("no score was found in it")),
        gaps,
    )
}

/// Builds runs that have the same fields, with the decisions that are made once for them all.
#[derive(PartialEq)]
struct Assembler {
    fields: RoleFields,
    scoring: Scoring,
    /// Absent where nothing tells, and higher is then taken to be better.
    direction: Option<(Direction, Ground)>,
    /// The roles whose field keeps what earlier rounds put in it.
    accumulating: Vec<FieldRole>,
}

impl Assembler {
    /// `known` are its first rounds, and the goal by which their gaps were numbered.
    fn run(&self, cut: &CutTrace, known: (Vec<Arc<Round>>, String)) -> Run {
        let (trace, (mut rounds, known_goal)) = (cut.trace, known);
        let numbered = rounds.len();
        let new = (numbered..cut.spans.len()).into_par_iter();
        let new = new.with_min_len(LEAST_ROUNDS_PER_THREAD);
        let round = |cache: &mut _, at| Arc::new(self.round(cut, at, cache));
        rounds.par_extend(new.map_init(DocCache::default, round));
        let goal = goal(cut, &rounds).unwrap_or_default();
        if numbered > 0 && goal != known_goal {
            return self.run(cut, Default::default());
        }
        let changes = |at: usize| docs::changes(&rounds[at], rounds[..at].last().map(Arc::as_ref));
        let (threads, finds) = rayon::join(
            || GapThreads::follow_after(&rounds, numbered, &goal),
            || Vec::from_iter((numbered..rounds.len()).map(changes)),
        );
        for (round, finds) in zip(&mut rounds[numbered..], finds) {
            Arc::make_mut(round).finds = finds;
        }
        lists::number_gaps(&mut rounds, numbered, &threads);
        let start = (cut.spans.first()).map_or(trace.frames.last(), |span| cut.before(span));
        let fields = FieldRole::ALL.map(|role| self.explain(role, cut, &rounds));
        let (direction, _) = self.direction_of(cut).unzip();
        let direction = direction.unwrap_or_default();
        let mut run = Run {
            direction,
            reading: Some(self.reading(cut, &fields)),
            doubt: self.doubt(cut),
            id: trace.key.clone(),
            threads: Arc::new(threads.into()),
            goal,
            status: Status::External(trace.standing.clone()),
            parent: parent(cut),
            scale: self.scoring.scale,
            is_scale_guessed: self.scoring.is_scale_guessed(),
            setup: trace.details.clone(),
            warnings: self.warnings(cut),
            fields: fields.into(),
            start: start.map(|frame| frame.state.clone()),
            rounds,
            ..Run::default()
        };
        run.policy = cut.fields.declared.policy_of(&run);
        run.best_round = best_judged(&run.rounds, run.policy, direction);
        run
    }

    /// One log may hold runs on different measures, each of which says which way it goes.
    fn direction_of(&self, cut: &CutTrace) -> Option<(Direction, Ground)> {
        let is_stated = |(_, ground): &(_, Ground)| *ground == Ground::Stated;
        let own = || cut.fields.direction(std::slice::from_ref(cut.trace));
        (self.direction.filter(is_stated).and_then(|_| own())).or(self.direction)
    }

    fn round<'a>(&self, cut: &CutTrace<'a>, at: usize, cache: &mut DocCache<'a>) -> Round {
        let span = &cut.spans[at];
        let accumulates = |role| self.accumulating.contains(&role);
        let report = report(cut, span);
        let listed = report.as_deref().map(references::listed);
        let steps = steps::of(cut, span);
        let state = steps.last().and_then(|step| step.state.as_ref());
        let mut files = cut.frames(span).iter().flat_map(|frame| &frame.file);
        Round {
            number: span.number,
            queries: lists::queries(cut, at, accumulates(Queries)),
            docs: values::numbered_docs(cache.docs(cut, span), &listed.unwrap_or_default()),
            report,
            evaluation: self.scoring.evaluation(cut, span),
            gaps: lists::gaps(cut, at, accumulates(Gaps)),
            usage: tokens::of(cut, span, accumulates(Tokens)),
            is_finished: span.is_finished,
            mark: cut.mark(span),
            file: files.next_back().map(|file| file.path.clone()),
            other_state: state.map_or(Value::Null, |state| other_fields(state, cut.fields)),
            steps,
            ..Round::default()
        }
    }
}

/// The goal's field, else the user's first message, else the title of the last report.
fn goal(cut: &CutTrace, rounds: &[Arc<Round>]) -> Option<String> {
    let mut latest_first = cut.trace.frames.iter().rev();
    if let Some(goal) = latest_first.find_map(|frame| cut.fields.get(Goal, frame)) {
        return Some(preview(&goal));
    }
    let messages = cut.fields.get(Report, cut.trace.frames.last()?);
    values::first_request(&messages.unwrap_or_default()).or_else(|| {
        let title = |round: &Arc<Round>| {
            let title = round
                .report
                .as_ref()?
                .trim_start()
                .lines()
                .next()?
                .strip_prefix("# ")?;
            round_in(title).is_none().then(|| title.to_owned())
        };
        title(rounds.last()?).or_else(|| title(rounds.first()?))
    })
}

/// A field that is read in part, or not at all in this round, must still show somewhere.
fn other_fields(state: &State, fields: &RoleFields) -> Value {
    let shown = (FieldRole::ALL.into_iter())
        .filter(|role| !matches!(role, Goal | Tokens))
        .flat_map(|role| fields.paths(role));
    let mut others = state.without(|name| shown.clone().any(|path| path.keys() == [name]));
    shown.for_each(|path| path.remove(&mut others));
    others
}

fn report(cut: &CutTrace, span: &RoundSpan) -> Option<String> {
    let has_drafts = is_list_of_drafts(cut.fields.path(Report)?.name());
    let latest = |value: &Value| match has_drafts {
        true => values::report(values::items(value).last()?),
        false => values::report(value),
    };
    let value = cut.value(Report, span);
    if span.is_finished {
        let at_the_very_end = || latest(&*cut.value_at(Report, span.frames.end - 1)?);
        return value.as_deref().and_then(latest).or_else(at_the_very_end);
    }
    // Until a round writes a report, the state still has the last round's.
    let is_new = value != cut.value_before(Report, span);
    value.as_deref().filter(|_| is_new).and_then(latest)
}

fn parent(cut: &CutTrace) -> Option<Parent> {
    const CHANGE_CELLS: usize = 60;
    let branch = cut.trace.branch.as_ref()?;
    let span = cut.spans.iter().find(|span| branch.at < span.frames.end);
    let round = span.or(cut.spans.last())?.number;
    let first = cut.trace.frames.get(branch.at);
    let mut changes = Vec::new();
    if let Some(edit) = first.filter(|frame| frame.cause == Cause::Edit) {
        for name in steps::changed_fields(cut.trace.frames[..branch.at].last(), edit) {
            let value = preview(&edit.state[name]);
            changes.push(format!("{name} = {}", text::truncate(&value, CHANGE_CELLS)));
        }
    }
    let node = first.and_then(|frame| frame.node.as_deref());
    let step = node.unwrap_or("its end");
    Some(Parent::of_fork(&branch.parent, round, step, changes))
}
