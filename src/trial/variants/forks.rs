//! Makes one fork of a trial, or goes on with one that was cut short.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::json;

use super::{Change, Trial};
use crate::compare::diff::edit::assignment;
use crate::config::Layer;
use crate::engine::{Breakpoint, Controls, DECIDE, step_index};
use crate::launch;
use crate::record::{Holder, ProgramOptions, ProgramRun, Replayed, Servers};
use crate::replay::Cursor;
use crate::run::{Budget, Run, Standing, Status, Usage};
use crate::sources::{Loaded, Reading};
use crate::store::{Position, RunFolder};
use crate::text::format::shell_word;
use crate::text::tail;

/// How much is shown of what a program printed before it failed.
const OUTPUT_CELLS: usize = 600;

/// How a recorded program is run again.
#[derive(Clone)]
pub struct Program {
    pub command: Vec<OsString>,
    pub servers: Servers,
    pub watch: PathBuf,
}

impl Program {
    pub(super) fn shown(&self) -> String {
        let mut words = self
            .command
            .iter()
            .map(|word| shell_word(&word.to_string_lossy()));
        self.servers.secrets().hide(&words.join(" "))
    }
}

/// The forks of one side.
pub(super) struct Forks {
    folder: PathBuf,
    pub finished: Vec<Run>,
    /// The forks in which the program failed. Their replies are not used again.
    pub failed: Vec<Run>,
    /// The fork that had got furthest, of those that were cut short since the last finished one.
    begun: Option<Run>,
}

impl Forks {
    pub fn in_folder(folder: PathBuf, reading: &Reading) -> Self {
        let read = |it: &RunFolder| Loaded::read(it.path(), reading).runs().first().cloned();
        let folders = RunFolder::all_in(&folder);
        let runs = folders
            .iter()
            .filter_map(read)
            .filter(|run| !run.is_sub_loop());
        let (cut_short, finished): (Vec<_>, Vec<_>) =
            runs.partition(|run| run.status.is_cut_short());
        let has_failed = |run: &Run| matches!(run.status, Status::External(Standing::Failed(_)));
        let (failed, cut_short): (Vec<_>, Vec<_>) = cut_short.into_iter().partition(has_failed);
        let latest = finished
            .iter()
            .chain(&failed)
            .filter_map(|run| run.started)
            .max();
        let since = cut_short.into_iter().filter(|run| run.started > latest);
        let begun = since.max_by_key(|run| run.calls().filter(|call| !call.is_outage()).count());
        Self {
            folder,
            finished,
            failed,
            begun,
        }
    }

    pub fn spent(&self) -> Usage {
        let runs = self.finished.iter().chain(&self.failed).chain(&self.begun);
        runs.flat_map(Run::calls).map(|call| call.spent()).sum()
    }
}

impl Trial {
    /// Takes a fork as far as it goes with what is `left` of the budget, or until `stop`.
    pub(super) async fn fork(
        &self,
        forks: &Forks,
        change: Option<&Change>,
        left: Budget,
        stop: impl Future,
    ) -> Result<Run> {
        let folder = match &self.setup.program {
            Some(program) => self.run_program(program, forks, change, left, stop).await?,
            None => self.run_engine(forks, change, left, stop).await?,
        };
        let fork = Loaded::read(folder.path(), &self.setup.reading)
            .runs()
            .first()
            .cloned();
        let fork =
            fork.with_context(|| format!("cannot read the fork {}", folder.path().display()))?;
        if let Status::External(Standing::Failed(why)) = &fork.status {
            bail!(
                "{why}, in the fork {}\n{}\nthe same command goes on with a new fork, and counts this one as failed",
                fork.path.display(),
                tail(fork.output.trim_end(), OUTPUT_CELLS)
            );
        }
        let is_changed = self.setup.program.is_none() || fork.calls().any(|call| call.is_edited());
        ensure!(
            change.is_none() || is_changed || fork.status.is_cut_short(),
            "the change matched no request of the fork {}; name another round or another text",
            fork.path.display()
        );
        Ok(fork)
    }

    /// Stands where a built-in run's forks begin, with `change` made.
    pub(super) fn cursor(&self, change: Option<&Change>, out: &Path) -> Result<Cursor> {
        let followed = self.reopened()?;
        let settings = followed
            .history()
            .context("it is not a built-in run")?
            .settings
            .clone();
        let mut cursor = Cursor::new(followed, None, out.to_owned())?;
        let round = self.after;
        // A run that ended there has yet to decide so, or no fork could go on.
        cursor.seek(match self.run.round(round + 1) {
            None if self.run.status.is_accepted().is_some() => Position {
                round,
                step: step_index(&self.run.steps_of(round), DECIDE)?,
            },
            _ => Position::start_of(round + 1),
        })?;
        let edits = change
            .map(|change| change.as_edits(&settings))
            .transpose()?;
        for edit in edits.into_iter().flatten() {
            cursor.edit(edit)?;
        }
        Ok(cursor)
    }

    async fn run_engine(
        &self,
        forks: &Forks,
        change: Option<&Change>,
        left: Budget,
        stop: impl Future,
    ) -> Result<RunFolder> {
        let folder = match forks
            .begun
            .as_ref()
            .and_then(|run| RunFolder::at(&run.path))
        {
            Some(folder) => folder,
            None => {
                let mut cursor = self.cursor(change, &forks.folder)?;
                cursor.fork_afresh()?;
                cursor.fork_folder().context("no fork was made")?.clone()
            }
        };
        // The change's settings are in the fork already. They are repeated to vouch for their servers.
        let mut layers = self.setup.layers.clone();
        let settings = change.iter().flat_map(|change| &change.settings);
        for setting in settings.filter(|it| !it.starts_with("prompts")) {
            layers.flags.push(Layer::assignment(setting)?);
        }
        // A fork's own budget counts what it had spent before it was cut short.
        let spent: Usage = forks
            .begun
            .iter()
            .flat_map(Run::calls)
            .map(|call| call.spent())
            .sum();
        let limits = [
            (
                "budget.tokens",
                left.tokens
                    .map(|tokens| json!((tokens + spent.tokens()).max(1))),
            ),
            (
                "budget.cost",
                left.cost
                    .map(|cost| json!((cost + spent.cost.unwrap_or_default()).max(f64::EPSILON))),
            ),
            (
                "budget.seconds",
                left.seconds.map(|seconds| json!(seconds.max(f64::EPSILON))),
            ),
        ];
        let limit =
            |(key, value): (_, Option<_>)| Some(Layer::new("the trial's budget", key, value?));
        layers.flags.extend(limits.into_iter().filter_map(limit));
        let launch = launch::resume(folder.path(), &layers, None).await?;
        tokio::select! {
            ended = launch.run(Controls::default()) => drop(ended?),
            _ = stop => {}
        }
        Ok(folder)
    }

    async fn run_program(
        &self,
        program: &Program,
        forks: &Forks,
        change: Option<&Change>,
        left: Budget,
        stop: impl Future,
    ) -> Result<RunFolder> {
        let paid = forks
            .begun
            .iter()
            .flat_map(Run::calls)
            .filter(|call| !call.inherited);
        let replay = Replayed {
            last_round: Some(self.after),
            is_strict: true,
            paid: paid.cloned().collect(),
            ..Replayed::open(&self.run.path, &self.setup.reading)?
        };
        let is_edited = replay
            .paid
            .iter()
            .any(|call| call.is_edited() && !call.is_outage());
        let edits = change
            .iter()
            .filter(|_| !is_edited)
            .flat_map(|change| &change.edits);
        let edits: Vec<_> = edits.map(|edit| assignment(edit)).try_collect()?;
        let at_fork =
            Vec::from_iter((!edits.is_empty()).then_some(Breakpoint::Round(self.after + 1)));
        let mut servers = program.servers.clone();
        servers.budget = left;
        let recording = ProgramRun::new(ProgramOptions {
            command: program.command.clone(),
            servers,
            reading: self.setup.reading.clone(),
            watch: program.watch.clone(),
            out: forks.folder.clone(),
            replay: Some(replay),
            rewrites: change
                .map(|change| change.rewrites.clone())
                .unwrap_or_default(),
            tags: Vec::new(),
            is_live: true,
            has_input: false,
        })?;
        let folder = recording.folder.clone();
        let controls = Controls {
            breakpoints: tokio::sync::watch::channel(at_fork).1,
            ..Controls::default()
        };
        recording
            .run(controls, Holder::editing(edits), stop)
            .await?;
        Ok(folder)
    }
}
