//! A run as screens and commands see it, kept up to date with its journal.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::setup;
use crate::config::Role;
use crate::engine::{DECIDE, Loop};
use crate::loops;
use crate::run::{Round, Run, Status, Step};
use crate::store::{History, RoundRecord, RunFolder, Snapshot, Tail};

pub struct Followed {
    /// Absent for a lone snapshot, which never changes.
    journal: Option<(RunFolder, Tail)>,
    history: History,
    run: Run,
}

impl Followed {
    pub fn folder(folder: &RunFolder) -> Result<Self> {
        // The lock comes first: once it is free, the journal that is read next is complete.
        let is_locked = folder.is_locked();
        let (tail, history) = Tail::open(folder)?;
        let run = view(
            &history,
            folder.path().to_owned(),
            history.status(is_locked),
            &[],
        )?;
        Ok(Self {
            journal: Some((folder.clone(), tail)),
            history,
            run,
        })
    }

    pub(super) fn snapshot(snapshot: Snapshot, path: &Path) -> Result<Self> {
        let history = snapshot
            .into_history()
            .with_context(|| format!("cannot open {}", path.display()))?;
        let status = Some(history.status(false)).filter(|status| *status != Status::Interrupted);
        let run = view(
            &history,
            path.to_owned(),
            status.unwrap_or(Status::Unknown),
            &[],
        )?;
        Ok(Self {
            journal: None,
            history,
            run,
        })
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    pub(super) fn history(&self) -> &History {
        &self.history
    }

    /// Says whether anything has changed.
    pub fn refresh(&mut self) -> Result<bool> {
        let Some((folder, tail)) = &mut self.journal else {
            return Ok(false);
        };
        let is_locked = folder.is_locked();
        let has_grown = tail.catch_up(&mut self.history)?;
        let status = self.history.status(is_locked);
        if !has_grown && status == self.run.status {
            return Ok(false);
        }
        self.run = view(
            &self.history,
            self.run.path.clone(),
            status,
            &self.run.rounds,
        )?;
        Ok(true)
    }
}

/// `known` are rounds from an earlier view; the finished ones among them cannot have changed.
fn view(history: &History, path: PathBuf, status: Status, known: &[Arc<Round>]) -> Result<Run> {
    let (settings, kind) = (&history.settings, loops::of(history.settings.kind));
    let rounds = history.rounds.iter().enumerate().map(|(at, record)| {
        match known.get(at).filter(|round| round.decision.is_some()) {
            Some(round) => Ok(round.clone()),
            None => round(kind, record).map(Arc::new),
        }
    });
    let rounds: Vec<_> = rounds
        .collect::<Result<_>>()
        .with_context(|| format!("cannot open {}", path.display()))?;
    let named = [Role::Worker, Role::Judge]
        .into_iter()
        .filter_map(|role| settings.models.get(role));
    let mut models: Vec<String> = named.map(|model| model.model.clone()).collect();
    models.dedup();
    Ok(Run {
        id: history.header.id.clone(),
        name: name(&path),
        path,
        goal: settings.goal.clone(),
        status,
        parent: history.header.parent.clone(),
        best_round: history
            .best_round()
            .filter(|_| kind.report(history.state()).is_some()),
        scale: Some(100.0),
        policy: Some(settings.stop),
        budget: settings.budget,
        models,
        setup: setup(settings),
        step_names: kind
            .steps()
            .iter()
            .chain([&DECIDE])
            .map(|name| name.to_string())
            .collect(),
        warnings: history.header.warnings.clone(),
        rounds,
    })
}

pub(super) fn name(path: &Path) -> String {
    let absolute = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    absolute
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn round(kind: &dyn Loop, record: &RoundRecord) -> Result<Round> {
    let done = record.steps.iter().map(|step| Step {
        name: step.step.clone(),
        status: Some(step.status),
        ms: step.ms,
        note: step.note.clone(),
        warnings: step.warnings.clone(),
        calls: Vec::new(),
    });
    let mut steps: Vec<Step> = done.collect();
    for call in &record.calls {
        match steps.iter_mut().find(|step| step.name == call.place.step) {
            Some(step) => step.calls.push(call.clone()),
            None => steps.push(Step {
                name: call.place.step.clone(),
                calls: vec![call.clone()],
                ..Step::default()
            }),
        }
    }
    for step in &mut steps {
        step.calls
            .sort_by_key(|call| (call.place.lane, call.place.number));
    }
    Ok(Round {
        steps,
        decision: record.decision().cloned(),
        settings: serde_json::to_value(&record.settings)?,
        ..kind.view(record)?
    })
}
