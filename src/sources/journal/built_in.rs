//! A built-in run's history, as the run that screens and commands show.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::config::Role;
use crate::engine::{Loop, step_names, steps_in_sight};
use crate::run::{Provenance, Round, Run, Scale, Status, Step};
use crate::store::{History, RoundRecord};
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
    let consulted = [Role::Worker, Role::Judge]
        .into_iter()
        .filter(|role| settings.consults(*role));
    let models = consulted.filter_map(|role| Some(settings.models.get(role)?.model.clone()));
    let has_report = rounds.iter().any(|round| round.report.is_some());
    Ok(Run {
        id: history.header.id.clone(),
        name: super::name(path),
        path: path.to_owned(),
        goal: settings.goal.clone(),
        provenance: Provenance::BuiltIn,
        labels: kind.labels(),
        started: Some(history.header.started),
        status,
        parent: history.header.parent.clone(),
        tags: history.header.tags.clone(),
        best_round: history.best_round().filter(|_| has_report),
        scale: Some(Scale::default()),
        policy: Some(settings.stop),
        budget: settings.budget,
        earlier: history
            .earlier
            .iter()
            .map(|round| round.decision.outcome)
            .collect(),
        models: Some(models.dedup().collect()),
        setup: services::setup(settings),
        step_names: step_names(kind).into_iter().map(String::from).collect(),
        warnings: history.header.warnings.clone(),
        rounds,
        ..Run::default()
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
    let mut view = kind.view(record)?;
    if let Some((evaluation, decision)) = view.evaluation.as_mut().zip(record.decision()) {
        evaluation.is_unbounded = decision.outcome.score.is_some_and(|score| score < 0.0);
    }
    Ok(Round {
        usage: Some(steps.iter().map(Step::usage).sum()),
        is_finished: record.decision().is_some(),
        steps,
        step_names: steps_in_sight(kind, &record.steps),
        decision: record.decision().cloned(),
        settings: serde_json::to_value(&record.settings)?,
        ..view
    })
}
