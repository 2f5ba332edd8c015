//! The runs in some spans: from the states of their nodes, or from their calls if those tell more.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::{Itertools, chain};
use rayon::prelude::*;

use super::nodes::{Graph, Scores, standing};
use super::own::Export;
use super::span::{Score, Span};
use super::tree::Tree;
use crate::infer::Traffic;
use crate::infer::trace::{Cause, Trace, key_below};
use crate::run::{Call, CallKind, Run, Standing, Status};
use crate::sources::Reader;
use crate::sources::calls::{add_unsaved, count_tokens, models, place_calls, tells_more};
use crate::text::secrets::by_shape;

/// How the name of a run begins that is made of several traces.
const CALLS: &str = "calls";

/// The runs of each trace, the oldest trace first.
pub fn of<'a>(
    spans: &[&'a Span],
    scores: impl Iterator<Item = &'a Score>,
    reader: &mut Reader,
) -> Vec<Run> {
    let scores: Scores = scores.into_group_map_by(|score| score.span.as_str());
    spans.par_iter().for_each(|span| _ = span.to_call());
    let mut runs = Vec::new();
    for (key, tree) in trees(spans) {
        let key = by_shape(&key);
        let export = Export::of(&tree);
        let found = match &export {
            Some(export) => from_export(export, &key, reader),
            None => inferred(&tree, &key, &scores, reader),
        };
        let (details, warning) = (details(&tree), lack_of_content(&tree, export.is_some()));
        for mut run in found {
            describe(&mut run, &tree);
            run.setup.extend_from_slice(&details);
            run.warnings.extend(warning.clone());
            runs.push(run);
        }
    }
    runs
}

/// Each trace with its name. Where a program has no span around its loop, each call is a trace by
/// itself, so those of one session or process are taken together.
fn trees<'a>(spans: &[&'a Span]) -> Vec<(String, Tree<'a>)> {
    let mut groups: IndexMap<String, Vec<&Span>> = IndexMap::new();
    let mut traces: IndexMap<&String, Vec<&Span>> = IndexMap::new();
    for span in spans {
        traces.entry(&span.trace).or_default().push(span);
    }
    traces.sort_by_cached_key(|_, spans| spans.iter().map(|span| span.start).min());
    for (id, spans) in traces {
        let tree = Tree::of(&spans);
        let is_one_call = || {
            let is_more =
                |span: &&Span| span.task().is_some() || span.get("loopscope.run.id").is_some();
            tree.calls(tree.all()).len() == 1 && !tree.spans.iter().any(is_more)
        };
        let name = match tree.root().filter(|_| is_one_call()) {
            Some(root) => key_below(CALLS, root.session().unwrap_or(&root.process)),
            None => id.clone(),
        };
        groups.entry(name).or_default().extend(spans);
    }
    let tree = |(name, spans): (String, Vec<_>)| (name, Tree::of(&spans));
    groups.into_iter().map(tree).collect()
}

fn from_export(export: &Export, key: &str, reader: &mut Reader) -> Vec<Run> {
    let trace = export.trace(key);
    let mapping = export.mapping(&trace).overridden(reader.mapping);
    let mut runs = reader.runs_with(vec![vec![trace]], &mapping);
    runs.iter_mut().for_each(|run| export.complete(run));
    runs
}

/// A graph's states win unless the calls tell more. What functions return is a state only by
/// guess, so there it is the other way round.
fn inferred(tree: &Tree, key: &str, scores: &Scores, reader: &mut Reader) -> Vec<Run> {
    let (subgraphs, mut graphs): (Vec<_>, Vec<_>) =
        (Graph::all_in(tree).into_iter()).partition(|graph| graph.caller().is_some());
    let has_nodes = !(graphs.is_empty() && subgraphs.is_empty());
    if !has_nodes {
        graphs.extend(Graph::of_functions(tree));
    }
    let mut runs = from_states(&graphs, tree, key, scores, reader);
    for (nth, graph) in (1..).zip(subgraphs.iter().filter(|graph| graph.loops())) {
        let key = format!("{key}/{}-{nth}", graph.caller().unwrap_or_default());
        let mut trace = Trace::new(&key, Vec::new());
        graph.extend(&mut trace, tree, scores);
        runs.extend(reader.runs(vec![vec![trace]]));
    }
    let mut rounds = runs.iter().flat_map(|run| &run.rounds);
    if has_nodes && rounds.any(|round| round.score().is_some()) {
        return runs;
    }
    let of_calls = from_calls(tree, key, reader);
    let are_calls_better = match has_nodes {
        true => runs.is_empty() || tells_more(&of_calls, &runs),
        false => !of_calls.is_empty() && !tells_more(&runs, &of_calls),
    };
    if are_calls_better { of_calls } else { runs }
}

fn from_states(
    graphs: &[Graph],
    tree: &Tree,
    key: &str,
    scores: &Scores,
    reader: &mut Reader,
) -> Vec<Run> {
    if graphs.is_empty() {
        return Vec::new();
    }
    let mut trace = Trace::new(key, Vec::new());
    for graph in graphs {
        graph.extend(&mut trace, tree, scores);
    }
    // A call whose node has not arrived, or that was made outside the graph, goes by its time.
    let filed: HashSet<usize> = graphs.iter().flat_map(|it| it.spans(tree)).collect();
    let loose = tree.calls(tree.all().filter(|at| !filed.contains(at)));
    let mut loose = loose.into_iter().peekable();
    for frame in trace
        .frames
        .iter_mut()
        .filter(|it| it.cause != Cause::Input)
    {
        (frame.calls).extend(loose.peeking_take_while(|call| call.started < frame.at));
    }
    let mut runs = reader.runs(vec![vec![trace]]);
    if let Some(last) = runs.last_mut().filter(|_| loose.peek().is_some()) {
        add_unsaved(last, loose.collect());
    }
    runs
}

fn from_calls(tree: &Tree, key: &str, reader: &Reader) -> Vec<Run> {
    let calls = tree.calls(tree.all());
    if !calls.iter().any(|call| call.kind == CallKind::Model) {
        return Vec::new();
    }
    let stands = match tree.root() {
        _ if key.starts_with(CALLS) => Standing::Unknown,
        Some(root) => standing(root),
        None => Standing::Before(String::new()),
    };
    let traffic = Traffic::of(&calls, reader.mapping);
    let mut runs = traffic.to_runs(reader.mapping, stands == Standing::Ended);
    if let Some(last) = runs.last_mut() {
        last.status = Status::External(stands);
    }
    for (nth, run) in (1..).zip(&mut runs) {
        run.id = match nth {
            1 => key.to_owned(),
            _ => key_below(key, &format!("run-{nth}")),
        };
        reader.location.name_run(run);
    }
    runs
}

fn describe(run: &mut Run, tree: &Tree) {
    let steps = run
        .rounds
        .iter_mut()
        .flat_map(|round| &mut Arc::make_mut(round).steps);
    for (number, call) in (0..).zip(steps.flat_map(|step| &mut step.calls)) {
        Arc::make_mut(call).place.number = number;
    }
    place_calls(run);
    if run.calls().any(|call| call.usage.tokens() > 0) {
        count_tokens(run, "the calls in the trace");
    }
    run.models = models(run.calls());
    let first_call = run.calls().find_map(|call| call.started);
    let own_start = first_call.filter(|_| run.name.starts_with(CALLS));
    run.started = own_start.or(tree.spans.first().map(|span| span.start));
}

/// Labelled lines about where a trace came from.
fn details(tree: &Tree) -> Vec<(String, String)> {
    let vocabularies = tree.spans.iter().filter_map(|span| span.vocabulary());
    let names = vocabularies.map(|it| it.name).unique().join(", ");
    let session = tree.spans.iter().find_map(|span| span.session());
    let session = session.map(|it| ("session".to_owned(), by_shape(it).into_owned()));
    chain([("vocabulary".to_owned(), names)], session).collect()
}

/// Says which setting would capture the content, if the trace was made without it.
fn lack_of_content(tree: &Tree, is_export: bool) -> Option<String> {
    let has_report = |span: &&Span| span.get("loopscope.round.report").is_some();
    let is_answered = |call: &Arc<Call>| call.kind == CallKind::Model && call.failure.is_none();
    let mut answered = tree.calls(tree.all());
    answered.retain(is_answered);
    let has_content = match answered.is_empty() {
        true => is_export || tree.spans.iter().any(|span| span.output().is_some()),
        false => (answered.iter()).any(|call| !call.exchange().answer().is_empty()),
    };
    if has_content || tree.spans.iter().any(has_report) {
        return None;
    }
    let capture = match is_export {
        true => "export the run without --no-content",
        false => tree.spans.iter().find_map(|it| it.vocabulary())?.capture,
    };
    Some(format!(
        "the trace was made without its content; to capture that, {capture}"
    ))
}
