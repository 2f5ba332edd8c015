//! A trial: forks of one run, with a change and without it in turns.
//!
//! The forks are its only state. Their folder is named after all that defines the trial, so the
//! same trial finds them again, and goes on without paying twice.

mod change;
mod forks;
mod source;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

pub use self::change::Change;
use self::forks::Forks;
pub use self::forks::Program;
use super::Comparison;
use crate::config::Layers;
use crate::engine::hash;
use crate::record::Servers;
use crate::run::{Budget, Provenance, Round, Run, Status, Usage};
use crate::services;
use crate::sources::{self, Reading};
use crate::text::format::{cost, plural, shell_word};

/// The names of the two sides, and of their folders.
const SIDES: [&str; 2] = ["without", "with"];

#[derive(Clone)]
pub struct Trial {
    run: Run,
    /// The last round that the forks take from the run.
    after: u32,
    change: Change,
    pub repeats: usize,
    /// What both sides run with.
    setup: Setup,
    folder: PathBuf,
}

#[derive(Clone)]
pub struct Setup {
    /// The servers that the user names. Their flags hold no change.
    layers: Layers,
    /// Absent for a built-in run.
    program: Option<Program>,
    /// What all the forks together may spend.
    budget: Budget,
    reading: Reading,
}

pub enum Ending {
    Done,
    Interrupted,
    /// A fork is held up, by the budget or by an outage, as the text says.
    Suspended(String),
}

impl Trial {
    pub const USUAL_REPEATS: usize = 5;

    /// Fails, with nothing sent or written, if the change would change nothing.
    pub fn new(
        run: Run,
        after: Option<u32>,
        change: Change,
        repeats: usize,
        setup: Setup,
        out: &Path,
    ) -> Result<Self> {
        let path = shell_word(&run.path.to_string_lossy());
        match (&run.provenance, &setup.program) {
            (Provenance::BuiltIn, None) | (Provenance::Recorded(_), Some(_)) => {}
            (Provenance::BuiltIn, _) => {
                bail!("{path} is a run of loopscope's own loop; leave out -- CMD")
            }
            (Provenance::Recorded(code), _) => bail!(
                "add the command that runs your program: -- {}",
                code.command
            ),
            _ => bail!(
                "{path} has no calls to go on from; record the loop first, with `loopscope record -- CMD`"
            ),
        }
        let after = after.or(change.after).unwrap_or(1);
        ensure!(
            after == 0 || run.round(after).is_some_and(|round| round.is_finished),
            "{path} has no finished round {after}; name one, as in {path}@1"
        );
        let command = setup.program.iter().flat_map(|program| &program.command);
        let identity = (
            &run.id,
            after,
            change.identity(),
            command.map(|word| word.to_string_lossy()).collect_vec(),
        );
        let folder = out.join(format!("try-{}", &hash(&serde_json::json!(identity))[..8]));
        let trial = Self {
            run,
            after,
            change,
            repeats,
            setup,
            folder,
        };
        trial.check()?;
        Ok(trial)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn sides(&self) -> [Forks; 2] {
        SIDES.map(|side| Forks::in_folder(self.folder.join(side), &self.setup.reading))
    }

    /// How many forks have yet to be run to their end.
    pub fn forks_left(&self) -> usize {
        self.sides()
            .iter()
            .map(|side| self.repeats.saturating_sub(side.finished.len()))
            .sum()
    }

    /// What would be run, and at what price, as labelled lines.
    pub fn quote(&self) -> Result<Vec<(String, String)>> {
        let (left, repeats) = (self.forks_left(), self.repeats);
        let start = match self.after {
            0 => "from the start".to_owned(),
            after => format!("after round {after}"),
        };
        let done = (left < 2 * repeats).then(|| format!("; {} done already", 2 * repeats - left));
        let limits = Some(self.setup.budget.label()).filter(|limits| !limits.is_empty());
        let mut lines = self
            .change
            .lines()
            .map(|line| ("change", line))
            .collect_vec();
        lines.extend([
            (
                "forks",
                format!(
                    "{start}, {repeats} with it and {repeats} without{}",
                    done.unwrap_or_default()
                ),
            ),
            ("price", self.price(left)),
            (
                "budget",
                limits.map_or(
                    "none; set one with --set budget.tokens=N".to_owned(),
                    |it| it + ", for all the forks",
                ),
            ),
        ]);
        lines.extend(
            self.setup
                .program
                .iter()
                .map(|it| ("runs", format!("{}, {}", it.shown(), plural(left, "time")))),
        );
        let servers = match &self.setup.program {
            Some(program) => program.servers.lines(),
            None => services::setup(&self.settings()?),
        };
        let lines = lines
            .into_iter()
            .map(|(label, text)| (label.to_owned(), text));
        Ok(lines
            .chain(servers.into_iter().filter(|(label, _)| label != "budget"))
            .collect())
    }

    /// Goes by the recorded rounds after the fork, or by the last round where there are none.
    fn price(&self, forks: usize) -> String {
        let later = self
            .run
            .rounds
            .iter()
            .filter(|round| round.number > self.after)
            .collect_vec();
        let rounds = if later.is_empty() {
            self.run.rounds.last().into_iter().collect()
        } else {
            later
        };
        let of_round = |round: &Round| match &self.setup.program {
            Some(program) => {
                let calls = round.steps.iter().flat_map(|step| &step.calls);
                calls
                    .map(|call| {
                        program
                            .servers
                            .priced(call.exchange().model.as_deref(), call.usage)
                    })
                    .sum()
            }
            None => round.usage.unwrap_or_default(),
        };
        if self.run.has_no_model() && !self.change.names_model() {
            return "nothing, as no model is asked".to_owned();
        }
        let each: Usage = rounds.iter().map(|round| of_round(round)).sum();
        let all: Usage = std::iter::repeat_n(each, forks).sum();
        let dollars = String::from_iter(all.cost.map(|dollars| format!(", {}", cost(dollars))));
        format!(
            "about {} tokens{dollars}, if each fork takes {}",
            all.label(),
            plural(rounds.len(), "round")
        )
    }

    /// Runs the forks that are left, and tells `on_fork` how many are done and which is next.
    pub async fn run(&self, on_fork: impl Fn(usize, &str), stop: impl Future) -> Result<Ending> {
        let (began, mut stop) = (Instant::now(), std::pin::pin!(stop));
        loop {
            let sides = self.sides();
            let counts = sides
                .each_ref()
                .map(|side| side.finished.len().min(self.repeats));
            // The change goes first, so that one which matches nothing costs one fork at most.
            let at = usize::from(counts[1] <= counts[0]);
            if counts[at] == self.repeats {
                return Ok(Ending::Done);
            }
            on_fork(counts[0] + counts[1], SIDES[at]);
            let spent = sides.iter().map(Forks::spent).sum();
            let left = self.setup.budget.less(spent, began.elapsed());
            let change = (at == 1).then_some(&self.change);
            let mut is_stopped = false;
            let stopping = async {
                (&mut stop).await;
                is_stopped = true;
            };
            match self.fork(&sides[at], change, left, stopping).await?.status {
                Status::Suspended(why) => return Ok(Ending::Suspended(why.message)),
                status if is_stopped || status.is_cut_short() => return Ok(Ending::Interrupted),
                _ => {}
            }
        }
    }

    /// Compares the forks that have come to their end.
    pub fn compare(&self) -> Result<Comparison> {
        let sides = self.sides().map(|side| side.finished);
        let has_left_early = |fork: &Run| {
            fork.calls()
                .any(|call| !call.inherited && call.place.round < self.after)
        };
        let left_early = sides.iter().flatten().any(has_left_early);
        let mut comparison = Comparison::of(SIDES, sides)?;
        comparison.groups.warnings.extend(left_early.then(|| {
            format!(
                "the program left its recording before round {}, so those rounds differ too",
                self.after
            )
        }));
        Ok(comparison)
    }

    /// How to make the change last, a line for each part of it.
    pub fn how_to_keep(&self) -> Vec<String> {
        let settings = self
            .change
            .settings
            .iter()
            .map(|it| format!("to keep it, put this in loop.toml: {it}"));
        let command: &[OsString] = self
            .setup
            .program
            .as_ref()
            .map_or(&[], |program| &program.command);
        let rewrites = self.change.rewrites.iter().filter(|_| !command.is_empty());
        let in_source =
            rewrites.map(
                |rewrite| match source::find(&rewrite.old, command).join(", ") {
                    places if places.is_empty() => {
                        format!("to keep it, change the prompt in your code: {rewrite}")
                    }
                    places => format!("to keep it, change {places}: {rewrite}"),
                },
            );
        settings.chain(in_source).collect()
    }

    fn reopened(&self) -> Result<sources::Followed> {
        Ok(sources::open_run(&self.run.path, &self.setup.reading)?.0)
    }
}

impl Setup {
    pub fn new(layers: Layers, program: Option<Program>, reading: Reading) -> Result<Self> {
        let budget = Servers::budget_in(&layers)?;
        Ok(Self {
            layers,
            program,
            budget,
            reading,
        })
    }
}
