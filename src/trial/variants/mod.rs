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
use crate::compare::groups::Verdict;
use crate::config::{Layer, Layers};
use crate::engine::hash;
use crate::file::{self, Limit};
use crate::record::{Servers, script};
use crate::run::{Budget, CallKind, Provenance, Round, Run, Status, SuspendReason, Usage};
use crate::services;
use crate::sources::{self, Reading};
use crate::text::format::{cost, count, plural, shell_word, some_of};
use crate::wire::http::Request;

/// What the name of a trial's folder starts with.
const FOLDER: &str = "try-";
/// The names of the two sides, and of their folders.
const SIDES: [&str; 2] = ["without", "with"];

#[derive(Clone)]
pub struct Trial {
    pub run: Run,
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
        let identity = (&run.id, after, change.identity(), setup.identity());
        let folder = out.join(format!(
            "{FOLDER}{}",
            &hash(&serde_json::json!(identity))[..8]
        ));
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

    /// Whether `path` is a trial's folder, or in one.
    pub fn holds(path: &Path) -> bool {
        let mut ids = path
            .iter()
            .filter_map(|name| name.to_str()?.strip_prefix(FOLDER));
        ids.any(|id| id.len() == 8 && id.bytes().all(|c| c.is_ascii_hexdigit()))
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

    /// Whether its forks only read files, so that they cost nothing and reach nothing.
    pub fn is_local(&self) -> Result<bool> {
        if self.setup.program.is_some() || !self.run.has_no_model() {
            return Ok(false);
        }
        let is_local = |kind| matches!(kind, CallKind::Extractive | CallKind::Folder);
        let settings = self.settings()?;
        Ok(self.run.calls().all(|call| is_local(call.kind))
            && settings.models.iter().next().is_none()
            && settings.search.searxng.is_none())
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
            ("price", self.price(left)?),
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
            Some(program) => {
                let mut lines = program.servers.lines();
                let calls = self.run.calls().filter(|call| call.kind == CallKind::Model);
                let recorded = some_of(
                    calls
                        .filter_map(|call| Request::of(call)?.origin())
                        .unique()
                        .collect_vec()
                        .iter(),
                );
                if let Some((_, model)) = lines
                    .first_mut()
                    .filter(|(_, it)| !recorded.is_empty() && !it.starts_with(&recorded))
                {
                    *model = format!(
                        "wherever the program sends its calls; that was {recorded} when it was recorded"
                    );
                }
                lines
            }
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
    fn price(&self, forks: usize) -> Result<String> {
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
            return Ok("nothing, as no model is asked".to_owned());
        }
        let each: Usage = rounds.iter().map(|round| of_round(round)).sum();
        let of_forks = |each: Usage, rounds: usize| {
            let all: Usage = std::iter::repeat_n(each, forks).sum();
            let dollars = String::from_iter(all.cost.map(|dollars| format!(", {}", cost(dollars))));
            format!(
                "about {} tokens{dollars}, if each fork takes {}",
                count(all.tokens()),
                plural(rounds, "round")
            )
        };
        let mut text = of_forks(each, rounds.len());
        if self.setup.program.is_none() {
            let most = self
                .settings()?
                .stop
                .max_rounds
                .saturating_sub(self.after as usize);
            let dearest = rounds
                .iter()
                .map(|round| of_round(round))
                .max_by_key(Usage::tokens);
            let ceiling = std::iter::repeat_n(dearest.unwrap_or_default(), most).sum();
            text.extend((most > rounds.len()).then(|| format!("; {}", of_forks(ceiling, most))));
        }
        Ok(text)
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
                Status::Suspended(why)
                    if why.reason == SuspendReason::Budget
                        && self.setup.budget != Budget::default() =>
                {
                    let spent: Usage = self.sides().iter().map(Forks::spent).sum();
                    return Ok(Ending::Suspended(format!(
                        "the forks have taken {} tokens, and the next call could pass their budget of {}; give a larger budget",
                        spent.label(),
                        self.setup.budget.label()
                    )));
                }
                Status::Suspended(why) => return Ok(Ending::Suspended(why.message)),
                status if is_stopped || status.is_cut_short() => return Ok(Ending::Interrupted),
                _ => {}
            }
        }
    }

    /// Compares the forks that have come to their end.
    pub fn compare(&self) -> Result<Comparison> {
        Comparison::of(
            SIDES,
            self.sides()
                .map(|side| [side.finished, side.failed].concat()),
        )
    }

    /// How to make the change last, a line for each part of it; none if it does harm.
    pub fn how_to_keep(&self, verdict: Verdict) -> Vec<String> {
        let lead = match verdict {
            Verdict::Better => "to keep it",
            Verdict::CannotTell => "to make it all the same",
            Verdict::Worse => return Vec::new(),
        };
        let settings = self
            .change
            .settings
            .iter()
            .map(|it| format!("{lead}, set this in loop.toml or with --set: {it}"));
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
                        format!("{lead}, change the prompt in your code: {rewrite}")
                    }
                    places => format!("{lead}, change {places}: {rewrite}"),
                },
            );
        settings.chain(in_source).collect()
    }

    fn reopened(&self) -> Result<sources::Followed> {
        Ok(sources::open_run(&self.run.path, &self.setup.reading)?.0)
    }
}

impl Setup {
    /// What would make new forks differ from earlier ones: the servers, the command and its script.
    fn identity(&self) -> serde_json::Value {
        let flags = self.layers.flags.iter().flat_map(Layer::leaves);
        let flags = flags
            .filter(|(key, _)| key[0] != "budget" && !key.contains(&"price".to_owned()))
            .collect_vec();
        let program = self.program.as_ref().map(|program| {
            let script =
                script(&program.command).and_then(|path| file::read(path, Limit::Settings).ok());
            (
                program.shown(),
                program.servers.usual(),
                String::from_utf8_lossy(&script.unwrap_or_default()).into_owned(),
            )
        });
        serde_json::json!([flags, program])
    }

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
