//! One run of a whole program, with its calls, states and output going to a journal.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde_json::Value;
use tokio::process::Command;

use super::state_backup::StateBackup;
use super::state_comparison::compare_runs;
use super::state_watcher::StateWatcher;
use super::{CallSink, Environment, RecordedCalls, Relay, Servers};
use crate::engine::{Controls, Halt, Live, Miss};
use crate::run::{Call, Divergence, Mismatch, Parent, Run, Step};
use crate::services::process::Process;
use crate::sources::{Loaded, Reading, journal};
use crate::store::{Ending, Event, Header, Journal, Program, RunFolder};
use crate::text;
use crate::text::format::plural;

/// The shortest wait between two looks at the program's files.
const POLL: Duration = Duration::from_millis(100);
/// The wait is also this many times as long as the look took.
const REST: u32 = 10;

pub struct ProgramOptions {
    pub command: Vec<OsString>,
    pub servers: Servers,
    pub reading: Reading,
    /// Where the program saves its state.
    pub watch: PathBuf,
    pub out: PathBuf,
    pub replay: Option<PathBuf>,
    /// Whether a request that the recording lacks may go out.
    pub is_live: bool,
    /// Whether the program may read this terminal.
    pub has_input: bool,
}

/// A program that is ready to start, with its run's folder.
pub struct ProgramRun {
    pub options: ProgramOptions,
    pub folder: RunFolder,
    journal: Journal,
    replayed: Vec<Run>,
}

/// What there is to say beside the run itself.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub divergence: Option<Box<Divergence>>,
    pub notes: Vec<String>,
}

impl ProgramRun {
    pub fn new(options: ProgramOptions) -> Result<Self> {
        let replayed = match &options.replay {
            Some(path) => journal::recording_at(path, &options.reading).context("--replay")?,
            None => Vec::new(),
        };
        let words = options
            .command
            .iter()
            .map(|word| word.to_string_lossy())
            .collect_vec();
        let command = shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default();
        let program = Program {
            map: options.reading.flags.assignments(),
            ..options.servers.program(&command)
        };
        let file = script(&options.command).or(options.command.first().map(AsRef::as_ref));
        let name = file.and_then(Path::file_stem).unwrap_or_default().display();
        let prefix = if replayed.is_empty() { "" } else { "fork " };
        let header = Header::new(0);
        let first = Event::Program { header, program };
        let journal = Journal::create(&options.out, &format!("{prefix}{name}"), &[first])?;
        let folder = journal.folder().clone();
        Ok(Self {
            options,
            folder,
            journal,
            replayed,
        })
    }

    /// Dropping the future ends the program.
    pub async fn run(self, controls: Controls) -> Result<Outcome> {
        let Self {
            options,
            folder,
            journal,
            replayed,
        } = self;
        let calls = replayed.iter().flat_map(Run::calls).cloned();
        let mut calls = calls.sorted_by_key(|call| call.place.number).collect_vec();
        if let Some(parent) = replayed.last().filter(|_| options.is_live) {
            calls.extend(paid_by_forks(parent, &options.out));
        }
        let recorded = RecordedCalls::new(calls, &options.servers.ignore, options.is_live);
        let writer = JournalWriter {
            relay: Relay::new(&options.servers, recorded, &[], &controls)?,
            journal: RefCell::new(journal),
            watcher: RefCell::new(StateWatcher::new(&options.watch, &options.reading)),
            last_state: RefCell::default(),
            output: RefCell::default(),
            options: &options,
            replayed: &replayed,
        };
        let mut backup = None;
        let program = async |environment| match start(&options, environment, &mut backup) {
            Ok(child) => writer.attend(child, &controls).await,
            Err(error) => {
                drop(std::fs::remove_dir_all(folder.path()));
                Err(error)
            }
        };
        let mut outcome = Outcome::default();
        let ending = match writer.relay.serve(&writer, program).await {
            Ok(code) => Ending::Exit { code },
            Err(Halt::Suspend(why)) => Ending::Suspension(why),
            Err(Halt::Unrecorded(misses)) => {
                let text = outcome
                    .divergence
                    .insert(writer.divergence(&misses).into())
                    .headline();
                Ending::Divergence { text }
            }
            Err(Halt::Error(error)) => return Err(error),
        };
        writer.output.borrow_mut().push(b'\n');
        writer.catch_up()?;
        writer.append(Event::Ended(ending.clone()))?;

        outcome.notes.extend(writer.relay.recorded.borrow().notes());
        if let Some(backup) = &mut backup {
            outcome.notes.extend(backup.finish()?);
        }
        if ending.is_well() && !replayed.is_empty() {
            writer.conclude_replay(&mut outcome)?;
        }
        Ok(outcome)
    }
}

/// The script in `command`, which says more about a program than its interpreter does.
pub fn script(command: &[OsString]) -> Option<&Path> {
    (command.iter().take(3).map(Path::new)).rfind(|word| word.is_file())
}

/// The calls that earlier live replays of `parent` have paid for.
fn paid_by_forks(parent: &Run, out: &Path) -> Vec<Arc<Call>> {
    let recordings = RunFolder::all_in(out)
        .into_iter()
        .flat_map(|folder| journal::recording_in(&folder));
    let forks = recordings.filter(|run| run.parent.as_ref().is_some_and(|of| of.id == parent.id));
    (forks.flat_map(|fork| fork.calls().cloned().collect_vec()))
        .filter(|call| !call.inherited)
        .collect()
}

/// A replay first puts a copy of the user's states in `backup`.
fn start(
    options: &ProgramOptions,
    environment: Environment,
    backup: &mut Option<StateBackup>,
) -> Result<Process> {
    let [name, arguments @ ..] = &options.command[..] else {
        bail!("give a command after --");
    };
    if let Some(run) = &options.replay {
        *backup = Some(StateBackup::take(&options.watch, run, true)?);
    }
    let mut command = Command::new(name);
    command.args(arguments).envs(environment);
    command.stdin(if options.has_input {
        Stdio::inherit()
    } else {
        Stdio::null()
    });
    let reads_terminal = options.has_input && std::io::stdin().is_terminal();
    let child = Process::spawn(&mut command, reads_terminal).with_context(|| {
        let name = name.display();
        format!(
            "cannot start `{name}`; give a program that is on PATH, as in `-- python my_loop.py`"
        )
    })?;
    backup
        .iter_mut()
        .try_for_each(|backup| backup.watch(&child))?;
    Ok(child)
}

/// Journals what the program asks, saves and prints.
struct JournalWriter<'a> {
    options: &'a ProgramOptions,
    replayed: &'a [Run],
    relay: Relay<'a>,
    journal: RefCell<Journal>,
    watcher: RefCell<StateWatcher>,
    last_state: RefCell<Arc<Value>>,
    /// What has been printed goes to the journal in whole lines, so that no secret is cut in two.
    output: RefCell<Vec<u8>>,
}

impl JournalWriter<'_> {
    fn append(&self, event: Event) -> Result<()> {
        self.journal.borrow_mut().append(&event)
    }

    /// The runs in the journal so far.
    fn runs(&self) -> Vec<Run> {
        let source = Loaded::read(self.journal.borrow().folder().path(), &self.options.reading);
        source.runs().to_vec()
    }

    /// Returns the program's exit code.
    async fn attend(&self, process: Process, controls: &Controls) -> Result<Option<i32>> {
        let hear = |bytes: &[u8], is_error| {
            self.output.borrow_mut().extend_from_slice(bytes);
            let bytes = bytes.to_vec();
            controls.tell(Live::Output { bytes, is_error });
        };
        let watch = async {
            loop {
                let began = Instant::now();
                self.catch_up()?;
                tokio::time::sleep(POLL.max(began.elapsed() * REST)).await;
            }
        };
        tokio::select! {
            status = process.run(&[], hear) => Ok(status?.code()),
            failed = watch => failed,
        }
    }

    /// A request that resembles no recorded one is placed after the rounds so far.
    fn divergence(&self, misses: &[Miss]) -> Divergence {
        let place = misses
            .iter()
            .find(|miss| miss.recorded.is_some())
            .map(|miss| &miss.place);
        let next_round = || {
            let rounds = self.runs().pop().unwrap_or_default().rounds;
            rounds
                .iter()
                .rfind(|round| round.is_finished)
                .map_or(1, |last| last.number + 1)
        };
        let round = place.map_or_else(next_round, |place| place.round);
        let node = place.and_then(|place| self.replayed.iter().find_map(|run| run.node_at(place)));
        Miss::divergence(misses, round, node, self.options.servers.lines())
    }

    fn note_fork(&self, round: u32, step: Option<&str>, changes: Vec<String>) -> Result<()> {
        let Some(parent) = self.replayed.last() else {
            return Ok(());
        };
        let step = step.unwrap_or(Step::UNNAMED);
        self.append(Event::Forked(Parent::of_fork(
            &parent.id, round, step, changes,
        )))
    }

    /// Compares the whole replay with the recording. In a fork, a difference is no divergence.
    fn conclude_replay(&self, outcome: &mut Outcome) -> Result<()> {
        let (runs, servers) = (self.runs(), &self.options.servers);
        let last = runs.last().cloned().unwrap_or_default();
        let (answered, live): (Vec<_>, Vec<_>) = runs
            .iter()
            .flat_map(Run::calls)
            .partition(|call| call.inherited);
        let (answered, live) = (plural(answered.len(), "call"), live.len());
        outcome.notes.push(format!(
            "{answered} answered from the recording, {live} live"
        ));

        let unmade = self.relay.recorded.borrow().unused().next().cloned();
        let unmade = unmade.filter(|_| !self.options.is_live).map(|call| {
            let node = self
                .replayed
                .iter()
                .find_map(|run| run.node_at(&call.place));
            let mismatch = Mismatch::Unmade(call.label.clone());
            Divergence::new(call.place.round, node, mismatch).between(call.asked(), Value::Null)
        });
        let pairs = self
            .replayed
            .iter()
            .cloned()
            .zip_longest(runs.iter().cloned());
        let mut pairs = pairs.map(|pair| pair.or_default());
        let in_states =
            pairs.find_map(|(recorded, now)| compare_runs(&recorded, &now, &servers.ignore));
        match unmade
            .into_iter()
            .chain(in_states)
            .min_by_key(|found| found.round)
        {
            Some(found) if self.options.is_live => outcome.notes.push(found.headline()),
            Some(found) => {
                outcome.divergence = Some(Box::new(Divergence {
                    offer: servers.lines(),
                    ..found
                }))
            }
            None if last.rounds.iter().all(|round| round.file.is_none()) => {}
            None => {
                let rounds = plural(last.rounds.len(), "round");
                outcome
                    .notes
                    .push(format!("the states of {rounds} are as recorded"));
            }
        }
        if self.options.is_live && last.parent.is_none() {
            self.note_fork(
                last.rounds.last().map_or(1, |round| round.number),
                None,
                Vec::new(),
            )?;
        }
        Ok(())
    }
}

impl CallSink for JournalWriter<'_> {
    fn catch_up(&self) -> Result<()> {
        let (mut output, secrets) = (self.output.borrow_mut(), self.relay.secrets.borrow());
        let whole = output
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |at| at + 1);
        let lines = output.drain(..whole).collect_vec();
        if !lines.trim_ascii().is_empty() {
            let text =
                text::decode_data(&lines).unwrap_or_else(|| String::from_utf8_lossy(&lines).into());
            let text = secrets.hide(&text);
            self.append(Event::Output { text })?;
        }
        for (facts, state) in self.watcher.borrow_mut().news() {
            let mut state = state.value();
            secrets.hide_in(Arc::make_mut(&mut state));
            self.append(Event::state(facts, &self.last_state.borrow(), &state))?;
            self.last_state.replace(state);
        }
        Ok(())
    }

    fn before_going_live(&self, miss: Miss) -> Result<()> {
        if self.replayed.is_empty() {
            return Ok(());
        }
        let found = self.divergence(&[miss]);
        self.note_fork(
            found.round,
            found.step.as_deref(),
            vec![found.mismatch.to_string()],
        )
    }

    fn call(&self, call: Call) -> Result<()> {
        self.append(Event::Call(Arc::new(call)))
    }
}
