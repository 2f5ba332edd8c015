//! A run as screens and commands see it, kept up to date with its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Location, Reading, Source};
use crate::config::Role;
use crate::engine::{Loop, step_names, steps_in_sight};
use crate::loops;
use crate::run::{Round, Run, Scale, Status, Step};
use crate::services::setup;
use crate::store::{History, RoundRecord, RunFolder, Snapshot, Tail};

pub struct Followed {
    feed: Feed,
    run: Run,
}

enum Feed {
    Journal(History, RunFolder, Tail),
    /// It never changes.
    Snapshot(History),
    Import(Source, Reading),
}

impl Followed {
    /// Of a program that made several runs, the last.
    pub fn folder(folder: &RunFolder) -> Result<Self> {
        if folder.is_of_program() {
            let source = Source::read(Location::at(folder.path()), &Reading::default());
            let run = source
                .runs()
                .last()
                .cloned()
                .with_context(|| source.flaws().join("; "))?;
            return Ok(Self::import(run, source, &Reading::default()));
        }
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
            feed: Feed::Journal(history, folder.clone(), tail),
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
            feed: Feed::Snapshot(history),
            run,
        })
    }

    /// `run` is one of `source`'s.
    pub(super) fn import(run: Run, source: Source, reading: &Reading) -> Self {
        Self {
            feed: Feed::Import(source, reading.clone()),
            run,
        }
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Present for another program's run.
    pub fn source(&self) -> Option<&Source> {
        match &self.feed {
            Feed::Import(source, _) => Some(source),
            _ => None,
        }
    }

    pub fn history(&self) -> Result<&History> {
        match &self.feed {
            Feed::Journal(history, ..) | Feed::Snapshot(history) => Ok(history),
            Feed::Import(..) => bail!(
                "it is another program's run; replay that with `loopscope record --replay RUN -- \
                 CMD`"
            ),
        }
    }

    /// The run with its secrets, which must reach nothing but the user's own code.
    pub fn unhidden(&self) -> Run {
        let Feed::Import(source, reading) = &self.feed else {
            return self.run.clone();
        };
        let again = Source::read(
            source.origin().clone(),
            &Reading {
                keeps_secrets: true,
                ..reading.clone()
            },
        );
        again
            .runs()
            .iter()
            .find(|run| run.id == self.run.id)
            .unwrap_or(&self.run)
            .clone()
    }

    /// From the next refresh on.
    pub fn read_with(&mut self, new: &Reading) {
        if let Feed::Import(_, reading) = &mut self.feed {
            reading.clone_from(new);
        }
    }

    /// Says whether anything has changed.
    pub fn refresh(&mut self) -> Result<bool> {
        match &mut self.feed {
            Feed::Snapshot(_) => return Ok(false),
            Feed::Journal(history, folder, tail) => {
                let is_locked = folder.is_locked();
                let has_grown = tail.catch_up(history)?;
                let status = history.status(is_locked);
                if !has_grown && status == self.run.status {
                    return Ok(false);
                }
                self.run = view(history, self.run.path.clone(), status, &self.run.rounds)?;
            }
            Feed::Import(source, reading) => {
                let was_latest = source
                    .runs()
                    .last()
                    .is_none_or(|last| last.id == self.run.id);
                if !source.refresh(&source.origin().files(), reading) {
                    return Ok(false);
                }
                // When the program starts over in the same files, the runs there get new names.
                let same = source.runs().iter().find(|run| run.id == self.run.id);
                let latest = if was_latest {
                    source.runs().last()
                } else {
                    source.runs().first()
                };
                match same.or(latest) {
                    Some(run) => self.run = run.clone(),
                    None => self.run.warnings = source.flaws().to_vec(),
                }
            }
        }
        Ok(true)
    }
}

/// `known` are rounds from an earlier view; the finished ones among them cannot have changed.
fn view(history: &History, path: PathBuf, status: Status, known: &[Arc<Round>]) -> Result<Run> {
    let (settings, kind) = (&history.settings, loops::of(history.settings.kind));
    let rounds = history.rounds.iter().enumerate().map(|(at, record)| {
        match known.get(at).filter(|round| round.is_finished) {
            Some(round) => Ok(round.clone()),
            None => round(kind, record).map(Arc::new),
        }
    });
    let rounds: Vec<_> = rounds
        .collect::<Result<_>>()
        .with_context(|| format!("cannot open {}", path.display()))?;
    let named = [Role::Worker, Role::Judge]
        .into_iter()
        .filter(|role| settings.consults(*role))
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
            .filter(|_| rounds.iter().any(|round| round.report.is_some())),
        labels: kind.labels(),
        started: Some(history.header.started),
        scale: Some(Scale::default()),
        policy: Some(settings.stop),
        budget: settings.budget,
        earlier: history
            .earlier
            .iter()
            .map(|round| round.decision.outcome)
            .collect(),
        models: Some(models),
        setup: setup(settings),
        step_names: step_names(kind).into_iter().map(String::from).collect(),
        warnings: history.header.warnings.clone(),
        rounds,
        ..Run::default()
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
        ms: Some(step.ms),
        note: step.note.clone(),
        warnings: step.warnings.clone(),
        ..Step::default()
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
