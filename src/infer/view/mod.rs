//! Traces as the runs that screens and commands show.

mod evaluation;
mod lists;
mod steps;
mod tokens;

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;

use self::evaluation::Scoring;
use self::lists::Held;
use super::fields::{Fields, Mapping, is_list_of_drafts};
use super::roles;
use super::rounds::{self, Span};
use super::trace::{Frame, Trace};
use crate::run::{
    ChosenBy, Evaluation, Field, FieldRole, GapThreads, Parent, Round, Run, State, Status,
    best_judged,
};
use crate::text::{self, preview, references};

/// At least; each thread reads the docs of its first round afresh.
const ROUNDS_PER_THREAD: usize = 64;

/// A trace and its rounds, with the means to read their fields.
struct Cut<'a> {
    trace: &'a Trace,
    spans: Vec<Span>,
    fields: &'a Fields,
}

impl<'a> Cut<'a> {
    /// What `role` holds at the end of a round. In a log, what the last event to have it said.
    fn value(&self, role: FieldRole, span: &Span) -> Option<Cow<'a, Value>> {
        let first = if self.trace.is_events {
            span.frames.start
        } else {
            span.close
        };
        let frames = self.trace.frames[first..=span.close].iter();
        frames.rev().find_map(|frame| self.fields.get(role, frame))
    }

    fn values(&self, role: FieldRole, span: &Span) -> impl Iterator<Item = Cow<'a, Value>> {
        let frames = self.trace.frames[span.frames.clone()].iter();
        frames.filter_map(move |frame| self.fields.get(role, frame))
    }

    /// The frame that the round starts from.
    fn before(&self, span: &Span) -> Option<&'a Frame> {
        self.trace.frames.get(span.frames.start.checked_sub(1)?)
    }

    /// Whether it starts after rounds that are not here.
    fn starts_midway(&self) -> bool {
        self.spans
            .first()
            .is_some_and(|span| span.number > 1 && span.frames.start == 0)
    }
}

/// What is settled once for all the runs that have the same fields.
struct Reader {
    scoring: Scoring,
    /// The roles whose field keeps what earlier rounds put in it.
    running: Vec<FieldRole>,
}

/// The id of each run, and of its parent, is the key of its trace. Its source names it.
pub fn runs(traces: Vec<Trace>, mapping: &Mapping) -> Vec<Run> {
    let fields = &Fields::of(&traces, mapping);
    let traces = rounds::separate(traces, fields);
    let evaluators = rounds::Evaluators::of(&traces, fields);
    let cut = |trace| Cut {
        trace,
        spans: rounds::spans(trace, fields, &evaluators),
        fields,
    };
    let cuts = Vec::from_iter(traces.iter().map(cut));
    let running = [FieldRole::Queries, FieldRole::Gaps]
        .into_iter()
        .filter(|role| lists::accumulates(*role, &cuts));
    let reader = Reader {
        scoring: Scoring::of(&cuts, fields),
        running: running
            .chain(tokens::accumulate(&cuts).then_some(FieldRole::Tokens))
            .collect(),
    };
    cuts.iter().map(|cut| reader.run(cut)).collect()
}

/// Of one state, with those `--map`.
pub fn evaluation_of(state: Value, map: &[String]) -> Evaluation {
    let mut mapping = Mapping::default();
    map.iter()
        .for_each(|assignment| drop(mapping.assign(assignment, ChosenBy::Flag)));
    let trace = Trace {
        frames: vec![Frame::of(state)],
        ..Trace::default()
    };
    let runs = runs(vec![trace], &mapping);
    let found = runs
        .first()
        .and_then(|run| run.rounds.first()?.evaluation.clone());
    found.unwrap_or(Evaluation {
        not_judged: Some("no score was found in it".to_owned()),
        ..Evaluation::default()
    })
}

impl Reader {
    fn run(&self, cut: &Cut) -> Run {
        let trace = cut.trace;
        let mut rounds: Vec<Arc<Round>> = Vec::new();
        let goal = trace
            .frames
            .iter()
            .rev()
            .find_map(|frame| cut.fields.get(FieldRole::Goal, frame));
        let goal = goal.map(|goal| preview(&goal));
        let unlinked: Vec<Round> = (0..cut.spans.len())
            .into_par_iter()
            .with_min_len(ROUNDS_PER_THREAD)
            .map_init(Held::default, |held, at| self.round(cut, at, held))
            .collect();
        for mut round in unlinked {
            lists::find_changes(&mut round, rounds.last().map(|last| &**last));
            rounds.push(Arc::new(round));
        }
        let title = || {
            rounds
                .last()?
                .report
                .as_ref()?
                .trim_start()
                .lines()
                .next()?
                .strip_prefix("# ")
        };
        let asked = || {
            roles::request(
                cut.fields
                    .get(FieldRole::Report, trace.frames.last()?)?
                    .as_ref(),
            )
        };
        let start = cut
            .spans
            .first()
            .map_or(trace.frames.last(), |span| cut.before(span));
        let goal = (goal.or_else(asked).or(title().map(String::from))).unwrap_or_default();
        let threads = GapThreads::follow(&rounds, &goal);
        lists::number_gaps(&mut rounds, &threads);
        Run {
            id: trace.key.clone(),
            threads: Arc::new(threads.into()),
            goal,
            status: Status::External(trace.standing.clone()),
            parent: parent(cut),
            best_round: best_judged(&rounds, None),
            scale: self.scoring.scale,
            setup: trace.details.clone(),
            warnings: trace
                .warnings
                .iter()
                .cloned()
                .chain(self.warnings(cut, &rounds))
                .collect(),
            fields: FieldRole::ALL
                .map(|role| self.field(role, cut, &rounds))
                .into(),
            start: start.map(|frame| frame.state.clone()),
            rounds,
            ..Run::default()
        }
    }

    fn round<'a>(&self, cut: &Cut<'a>, at: usize, held: &mut Held<'a>) -> Round {
        let span = &cut.spans[at];
        let is_running = |role| self.running.contains(&role);
        let report = report(cut, span);
        let listed = report
            .as_deref()
            .map(references::listed)
            .unwrap_or_default();
        let steps = steps::of(cut, span);
        let last = steps.last().and_then(|step| step.state.as_ref());
        let files = cut.trace.frames[span.frames.clone()]
            .iter()
            .filter_map(|frame| frame.file.as_ref());
        Round {
            number: span.number,
            queries: lists::queries(cut, at, is_running(FieldRole::Queries)),
            docs: roles::numbered(held.docs(cut, span), &listed),
            report,
            evaluation: self.scoring.evaluation(cut, span),
            gaps: lists::gaps(cut, at, is_running(FieldRole::Gaps)),
            usage: tokens::of(cut, at, is_running(FieldRole::Tokens)),
            is_finished: span.is_finished,
            file: files.map(|file| file.path.clone()).next_back(),
            other_state: last.map_or(Value::Null, |state| other_fields(state, cut.fields)),
            steps,
            ..Round::default()
        }
    }

    fn field(&self, role: FieldRole, cut: &Cut, rounds: &[Arc<Round>]) -> Field {
        let choice = cut.fields.choice(role);
        let file = cut
            .trace
            .frames
            .iter()
            .find_map(|frame| frame.file.as_deref());
        let path = choice
            .filter(|choice| !choice.paths.is_empty())
            .map(|choice| choice.field());
        let stand_in = match role {
            FieldRole::Round if file.is_some_and(|file| file.round.is_some()) => "the file's name",
            FieldRole::Score => self.scoring.stand_in,
            FieldRole::Docs if rounds.iter().any(|round| !round.docs.is_empty()) => {
                "the report's references"
            }
            _ => "",
        };
        let note = match role {
            FieldRole::Score => self.scoring.note.clone(),
            FieldRole::Dimensions => self.scoring.breakdown.name(),
            _ if self.running.contains(&role) => {
                "it accumulates, so each round has what it added".to_owned()
            }
            FieldRole::Tokens => {
                "each round's own, in and out; add :running if it is a total".to_owned()
            }
            _ => String::new(),
        };
        let is_unfound = cut.fields.unfound.contains(&role);
        let stand_in = (path.is_none() && !stand_in.is_empty()).then_some(stand_in);
        let is_filled = !is_unfound && (path.is_some() || stand_in.is_some());
        Field {
            role,
            note: if is_filled { note } else { String::new() },
            path,
            choice: choice.map(ToString::to_string).unwrap_or_default(),
            stand_in,
            by: choice.map_or(ChosenBy::Name, |choice| choice.by),
            is_unfound,
        }
    }

    fn warnings(&self, cut: &Cut, rounds: &[Arc<Round>]) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.scoring.warning.clone());
        let name = |role| {
            cut.fields
                .choice(role)
                .map(|choice| choice.field())
                .unwrap_or_default()
        };
        warnings.extend(cut.fields.unfound.iter().map(|role| {
            format!(
                "no state has the field `{}`, which is mapped to {}",
                name(*role),
                role.name()
            )
        }));
        let is_chosen = cut
            .fields
            .choice(FieldRole::Score)
            .is_some_and(|own| own.by != ChosenBy::Name);
        let mut scores = cut
            .spans
            .iter()
            .filter_map(|span| cut.value(FieldRole::Score, span))
            .peekable();
        if is_chosen
            && scores.peek().is_some()
            && scores.all(|score| roles::Mark::of(&score).is_none())
        {
            warnings.push(format!(
                "`{}` holds no number and no pass or fail, so it gives no score",
                name(FieldRole::Score)
            ));
        }
        if let Some(first) = cut.spans.first().filter(|_| cut.starts_midway()) {
            let mixed = self
                .running
                .iter()
                .filter(|role| !lists::is_by_round(cut, **role, first));
            warnings.extend(mixed.map(|role| {
                format!(
                    "`{}` accumulates and no earlier round is here, so the {} of round {} include \
                     those before it",
                    name(*role),
                    role.name(),
                    first.number
                )
            }));
        }
        for (span, round) in cut.spans.iter().zip(rounds) {
            let files = cut.trace.frames[span.frames.clone()]
                .iter()
                .filter_map(|frame| frame.file.as_ref());
            let files = indexmap::IndexSet::<_>::from_iter(files.map(|file| &file.path));
            if let Some(shown) = round
                .file
                .as_ref()
                .filter(|_| files.len() > 1 && cut.trace.frames[span.close].node.is_none())
            {
                warnings.push(format!(
                    "round {} is in {} files; the newest is shown, {}",
                    round.number,
                    files.len(),
                    shown.display()
                ));
            }
        }
        warnings
    }
}

/// A field that is read in part, or not at all in this round, must still show somewhere.
fn other_fields(state: &State, fields: &Fields) -> Value {
    let shown = FieldRole::ALL
        .into_iter()
        .filter(|role| ![FieldRole::Goal, FieldRole::Tokens].contains(role));
    let shown = Vec::from_iter(shown.flat_map(|role| fields.paths(role)));
    let mut others = state.without(|name| shown.iter().any(|path| path.keys() == [name]));
    shown.iter().for_each(|path| path.remove(&mut others));
    others
}

/// Until a round writes its own, the state still has the last round's.
fn report(cut: &Cut, span: &Span) -> Option<String> {
    let value = cut.value(FieldRole::Report, span);
    let before = cut
        .before(span)
        .and_then(|frame| cut.fields.get(FieldRole::Report, frame));
    let has_drafts = cut
        .fields
        .path(FieldRole::Report)
        .is_some_and(|path| is_list_of_drafts(path.name()));
    let latest = |value: &Value| {
        roles::report(if has_drafts {
            roles::items(value).last()?
        } else {
            value
        })
    };
    let own = value.filter(|value| span.is_finished || Some(value) != before.as_ref());
    let at_the_very_end = || {
        cut.fields
            .get(FieldRole::Report, &cut.trace.frames[span.frames.end - 1])
    };
    own.and_then(|value| latest(&value))
        .or_else(|| latest(at_the_very_end().filter(|_| span.is_finished)?.as_ref()))
}

fn parent(cut: &Cut) -> Option<Parent> {
    const CHANGE_CELLS: usize = 60;
    let branch = cut.trace.branch.as_ref()?;
    let frames = &cut.trace.frames;
    let span = cut
        .spans
        .iter()
        .find(|span| branch.at < span.frames.end)
        .or(cut.spans.last())?;
    let own = frames.get(branch.at);
    let edit = own.filter(|frame| frame.cause == super::trace::Cause::Edit);
    let changes = edit.into_iter().flat_map(|frame| {
        let names = steps::changed(branch.at.checked_sub(1).map(|at| &frames[at]), frame);
        names.into_iter().map(|name| {
            format!(
                "{name} = {}",
                text::truncate(&preview(&frame.state[name]), CHANGE_CELLS)
            )
        })
    });
    Some(Parent {
        task: None,
        id: branch.parent.clone(),
        round: span.number,
        step: own
            .and_then(|frame| frame.node.clone())
            .unwrap_or("its end".to_owned()),
        changes: changes.collect(),
    })
}
