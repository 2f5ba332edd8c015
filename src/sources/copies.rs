//! Tells a run that was saved in two forms from two runs.

use super::Loaded;
use crate::run::{Round, Run};

/// Whether each source only repeats another of them, which tells at least as much.
pub fn are_copies(sources: &[&Loaded]) -> Vec<bool> {
    let is_copy = |(at, source): (usize, &&Loaded)| {
        sources.iter().enumerate().any(|(other_at, other)| {
            // A trace is named by its id, and two may well tell the same.
            let are_traces = source.is_bulky() && other.is_bulky();
            let is_twin = |a: &Run, b: &Run| {
                if are_traces {
                    a.name == b.name
                } else {
                    is_same(a, b) || is_ending_of(a, b)
                }
            };
            are_two_forms(source, other)
                && (detail(other), at) > (detail(source), other_at)
                && source
                    .runs()
                    .iter()
                    .all(|run| other.runs().iter().any(|it| is_twin(run, it)))
        })
    };
    sources.iter().enumerate().map(is_copy).collect()
}

fn are_two_forms(a: &Loaded, b: &Loaded) -> bool {
    let form = |source: &Loaded| {
        let set = source.location().file_set()?;
        Some((set.is_series(), set.path().extension()?.to_owned()))
    };
    let is_near = || {
        let [a, b] = [a, b].map(|source| source.location().place().0);
        a == b || a.parent() == Some(b) || b.parent() == Some(a)
    };
    !a.runs().is_empty() && is_near() && form(a).zip(form(b)).is_some_and(|(a, b)| a != b)
}

/// How much a source tells. Of two that tell the same, files for each round can be stepped from.
fn detail(source: &Loaded) -> (usize, usize, bool) {
    let runs = source.runs().iter();
    let roles = runs
        .clone()
        .take(1)
        .flat_map(|run| &run.fields)
        .filter(|it| it.source().is_some());
    let is_series = source
        .location()
        .file_set()
        .is_some_and(|set| set.is_series());
    (
        runs.map(|run| run.rounds.len()).sum(),
        roles.count(),
        is_series,
    )
}

/// One form may be a round behind the other, while they are being written.
fn is_same(a: &Run, b: &Run) -> bool {
    let agree = |(a, b): (&Round, &Round)| {
        let scores = a
            .score()
            .zip(b.score())
            .map(|(a, b)| (a - b).abs() <= 0.005 * a.abs());
        let reports = a
            .report
            .as_ref()
            .zip(b.report.as_ref())
            .map(|(a, b)| a.trim() == b.trim());
        scores.into_iter().chain(reports).reduce(|a, b| a && b)
    };
    let verdicts = a
        .rounds
        .iter()
        .zip(&b.rounds)
        .filter_map(|(a, b)| agree((a, b)));
    let (mut same, mut differ) = (0, 0);
    verdicts.for_each(|is_same| if is_same { same += 1 } else { differ += 1 });
    let has_reports = [a, b]
        .iter()
        .all(|run| run.rounds.iter().any(|it| it.report.is_some()));
    a.rounds.len().abs_diff(b.rounds.len()) <= 1 && differ == 0 && same > usize::from(!has_reports)
}

/// Whether `run` is a file of progress, which only says how far `whole` has come.
fn is_ending_of(run: &Run, whole: &Run) -> bool {
    let place = |round: &Round| Some((round.number, round.score()?));
    match (&run.rounds[..], &whole.rounds[..]) {
        ([only], [_, .., last]) => place(only).is_some() && place(only) == place(last),
        _ => false,
    }
}
