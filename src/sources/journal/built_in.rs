//! A built-in run's history, as the run that screens and commands show.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::config::{Role, Settings};
use crate::engine::{Loop, step_names, steps_in_sight};
use crate::run::{Decision, Evaluation, Provenance, Round, Run, Scale, Status, Step};
use crate::store::{Header, History, RoundRecord, RoundSummary, RunFolder};
use crate::{loops, services};

/// `known` are the rounds of an earlier view. The finished ones among them cannot have changed.
pub fn run(history: &History, path: &Path, status: Status, known: &[Arc<Round>]) -> Result<Run> {
    let (settings, kind) = (&history.settings, loops::of(history.settings.kind));
    let view = |(at, record)| match known.get::<usize>(at).filter(|round| round.is_finished) {
        Some(round) => Ok(round.clone()),
        None => round(kind, record).map(Arc::new),
    };
    let rounds: Result<Vec<_>> = history.rounds.iter().enumerate().map(view).collect();
    let rounds = rounds.with_context(|| format!("cannot open {}", path.display()))?;
    let has_report = rounds.iter().any(|round| round.report.is_some());
    let earlier = history.earlier.iter().map(|round| round.decision.outcome);
    Ok(Run {
        status,
        best_round: history.best_round().filter(|_| has_report),
        earlier: earlier.collect(),
        rounds,
        ..unstarted(&history.header, settings, path)
    })
}

/// The run as far as `run.json` has it, which is enough to tune it and to compare its figures: each
/// round's evaluation, decision, tokens and settings.
pub fn outline(folder: &RunFolder) -> Option<Run> {
    let summary = (folder.final_summary()).filter(|it| it.evaluations.len() == it.rounds.len())?;
    let settings = Arc::new(serde_json::to_value(&summary.settings).ok()?);
    let round = |(round, evaluation): (RoundSummary, _)| Round {
        number: round.round,
        evaluation: as_decided(evaluation, Some(&round.decision)),
        usage: Some(round.usage),
        is_finished: true,
        decision: Some(round.decision),
        settings: settings.clone(),
        ..Round::default()
    };
    let rounds = summary.rounds.into_iter().zip(summary.evaluations);
    Some(Run {
        status: summary.status,
        best_round: summary.best_round,
        is_outline: true,
        rounds: rounds.map(round).map(Arc::new).collect(),
        ..unstarted(&summary.header, &summary.settings, folder.path())
    })
}

fn unstarted(header: &Header, settings: &Settings, path: &Path) -> Run {
    let kind = loops::of(settings.kind);
    let consulted = [Role::Worker, Role::Judge]
        .into_iter()
        .filter(|role| settings.consults(*role));
    let models = consulted.filter_map(|role| Some(settings.models.get(role)?.model.clone()));
    Run {
        id: header.id.clone(),
        name: super::name(path),
        path: path.to_owned(),
        goal: settings.goal.clone(),
        provenance: Provenance::BuiltIn,
        labels: kind.labels(),
        started: Some(header.started),
        parent: header.parent.clone(),
        tags: header.tags.clone(),
        scale: Some(Scale::default()),
        policy: Some(settings.stop),
        budget: settings.budget,
        models: Some(models.dedup().collect()),
        setup: services::setup(settings),
        step_names: step_names(kind).into_iter().map(String::from).collect(),
        warnings: header.warnings.clone(),
        ..Run::default()
    }
}

/// A round that was decided on a score below 0 keeps it.
fn as_decided(evaluation: Option<Evaluation>, decision: Option<&Decision>) -> Option<Evaluation> {
    let score = decision.and_then(|decision| decision.outcome.score);
    evaluation.map(|evaluation| Evaluation {
        is_unbounded: score.is_some_and(|score| score < 0.0),
        ..evaluation
    })
}

fn round(kind: &dyn Loop, record: &RoundRecord) -> Result<Round> {
    let mut steps = record.steps.iter().map(|step| step.view()).collect_vec();
    for call in record
        .calls
        .iter()
        .sorted_by_key(|call| (call.place.lane, call.place.number))
    {
        match steps.iter_mut().find(|step| step.name == call.place.step) {
            Some(step) => step.calls.push(call.clone()),
            None => steps.push(Step {
                name: call.place.step.clone(),
                calls: vec![call.clone()],
                ..Step::default()
            }),
        }
    }
    let view = kind.view(record)?;
    Ok(Round {
        evaluation: as_decided(view.evaluation, record.decision()),
        usage: Some(steps.iter().map(Step::usage).sum()),
        is_finished: record.decision().is_some(),
        steps,
        step_names: steps_in_sight(kind, &record.steps),
        decision: record.decision().cloned(),
        settings: serde_json::to_value(&record.settings)?.into(),
        ..view
    })
}
