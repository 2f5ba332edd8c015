//! Runs the user's own program behind a proxy, to record its calls or to answer them
//! from a recording.

mod destination;
mod exchange;
pub mod proxy;
mod recorded_calls;
mod relay;
mod resend;
mod servers;
pub mod state_backup;
mod state_watcher;
mod verdict;

pub use recorded_calls::Answers;
pub use relay::{CallSink, Halt, Relay};
pub use resend::Resend;
pub use servers::Servers;
pub use verdict::differing_fields;

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use self::proxy::Proxy;
use self::state_backup::StateBackup;
use self::state_watcher::StateWatcher;
use crate::engine::{Controls, Live};
use crate::replay::Divergence;
use crate::run::{Call, Parent, Run, Step};
use crate::services::process::Process;
use crate::sources::{Catalogue, Followed, Reading};
use crate::store::{
    Ending, Naming, ProgramEvent, ProgramHeader, ProgramJournal, RunFolder, SeenCall,
};
use crate::text::secrets::Known;

/// The shortest wait between two looks at the program's files.
const POLL: Duration = Duration::from_millis(100);
/// The wait is also this many times as long as the look took.
const REST: u32 = 10;

/// What the user has asked for.
pub struct Program {
    pub command: Vec<OsString>,
    pub servers: Servers,
    pub reading: Reading,
    /// Where the program saves its state.
    pub watch: PathBuf,
    pub out: PathBuf,
    pub replay: Option<PathBuf>,
    /// Whether a request that the recording lacks may go out.
    pub is_live: bool,
    /// Whether it may read this terminal.
    pub has_input: bool,
}

/// A program that is ready to start, with its run's folder.
pub struct Recording {
    program: Program,
    folder: RunFolder,
    journal: ProgramJournal,
    replayed: Vec<Run>,
}

/// What there is to say beside the run itself.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub divergence: Option<Box<Divergence>>,
    pub notes: Vec<String>,
}

impl Recording {
    pub fn new(program: Program) -> Result<Self> {
        let replayed = program.replay.as_ref().map(|path| {
            let is_program = RunFolder::at(path).is_some_and(|folder| folder.is_of_program());
            ensure!(
                is_program,
                "--replay {}: give the folder that `loopscope record` made",
                path.display()
            );
            let sources = Catalogue::sources_in(path, &program.reading);
            sources
                .iter()
                .flat_map(|source| source.flaws())
                .try_for_each(|flaw| anyhow::bail!("{flaw}"))?;
            Ok(Vec::from_iter(
                sources.iter().flat_map(|source| source.runs()).cloned(),
            ))
        });
        let replayed = replayed.transpose()?.unwrap_or_default();
        let words = Vec::from_iter(program.command.iter().map(|word| word.to_string_lossy()));
        let command = shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default();
        let mut header = ProgramHeader::new(program.servers.secrets().hide(&command));
        header.setup = program.servers.lines();
        header.budget = program.servers.budget;
        header.map = program.reading.flags.assignments();
        let name = script(&program.command)
            .or(program.command.first().map(AsRef::as_ref))
            .and_then(Path::file_stem);
        let name = name.unwrap_or_default().to_string_lossy();
        let name = if program.replay.is_some() {
            format!("fork {name}")
        } else {
            name.into_owned()
        };
        let naming = Naming {
            parent: &program.out,
            subject: &name,
        };
        let journal = ProgramJournal::create(naming, header)?;
        Ok(Self {
            folder: journal.folder().clone(),
            journal,
            program,
            replayed,
        })
    }

    pub fn servers(&self) -> &Servers {
        &self.program.servers
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    /// Dropping the future ends the program.
    pub async fn run(self, controls: Controls) -> Result<Outcome> {
        let Self {
            program,
            folder,
            journal,
            replayed,
        } = self;
        let mut recorded = Vec::from_iter(replayed.iter().flat_map(Run::calls).cloned());
        recorded.sort_by_key(|call| call.place.number);
        if let Some(parent) = replayed.last().filter(|_| program.is_live) {
            recorded.extend(paid_by_forks(parent, &program.out));
        }
        let answers = Answers::new(
            recorded.into_iter(),
            &program.servers.ignore,
            program.is_live,
        );
        let relay = Relay::new(
            &program.servers,
            answers,
            program.is_live,
            Default::default(),
            &controls,
        )?;
        let keeper = Keeper {
            journal: RefCell::new(journal),
            tracker: RefCell::new(StateWatcher::new(&program.watch, &program.reading)),
            output: RefCell::default(),
            secrets: &relay.secrets,
            parent: replayed.last(),
            folder: &folder,
        };
        let mut proxy = Proxy::listen().await?;
        let start = || {
            let backup =
                (program.replay.as_ref()).map(|run| StateBackup::take(&program.watch, run, true));
            let (mut backup, child) = (backup.transpose()?, spawn(&program, &relay, &proxy)?);
            backup
                .iter_mut()
                .try_for_each(|backup| backup.watch(&child))?;
            anyhow::Ok((backup, child))
        };
        let (mut backup, child) = match start() {
            Ok(started) => started,
            Err(error) => {
                drop(std::fs::remove_dir_all(folder.path()));
                return Err(error);
            }
        };

        let mut outcome = Outcome::default();
        let ending = match relay
            .serve(&mut proxy, &keeper, keeper.attend(child, &controls))
            .await
        {
            Ok(code) => Ending::Exit { code },
            Err(Halt::Suspended(why)) => Ending::Suspension(why),
            Err(Halt::Diverged(divergence)) => {
                let divergence = outcome
                    .divergence
                    .insert(Box::new(keeper.placed(&divergence)));
                Ending::Divergence {
                    text: divergence.headline(),
                }
            }
            Err(Halt::Error(error)) => return Err(error),
        };
        keeper.output.borrow_mut().push(b'\n');
        keeper.catch_up()?;
        let has_ended_well = matches!(ending, Ending::Exit { code: Some(0) });
        keeper.append(&ProgramEvent::Ended(ending))?;

        outcome.notes = relay.answers.borrow().notes();
        if let Some(backup) = &mut backup {
            outcome.notes.extend(backup.finish()?);
        }
        if let Some(replayed) = replayed.last().filter(|_| has_ended_well) {
            let own = Followed::folder(&folder)?;
            if own.run().parent.is_none() && program.is_live {
                let (id, step) = (replayed.id.clone(), Step::WHOLE_ROUND.to_owned());
                let round = own.run().rounds.last().map_or(1, |last| last.number);
                keeper.append(&ProgramEvent::Forked(Parent {
                    task: None,
                    id,
                    round,
                    step,
                    changes: Vec::new(),
                }))?;
            }
            outcome.notes.extend(verdict::against(
                own.run(),
                replayed,
                &relay.answers.borrow(),
            ));
        }
        Ok(outcome)
    }
}

/// It says more about a program than its interpreter does.
pub fn script(command: &[OsString]) -> Option<&Path> {
    command
        .iter()
        .take(3)
        .map(Path::new)
        .rfind(|word| word.is_file())
}

/// The calls that earlier live replays of `parent` have paid for.
fn paid_by_forks(parent: &Run, out: &Path) -> Vec<Arc<Call>> {
    let forks = RunFolder::all_in(out)
        .into_iter()
        .filter(RunFolder::is_of_program)
        .filter_map(|folder| Followed::folder(&folder).ok());
    let own = |fork: Followed| {
        let is_kin = fork
            .run()
            .parent
            .as_ref()
            .is_some_and(|own| own.id == parent.id);
        Vec::from_iter(
            fork.run()
                .calls()
                .filter(|call| is_kin && !call.inherited)
                .cloned(),
        )
    };
    forks.flat_map(own).collect()
}

fn spawn(program: &Program, relay: &Relay, proxy: &Proxy) -> Result<Process> {
    let (name, arguments) = program
        .command
        .split_first()
        .context("give a command after --")?;
    let mut command = Command::new(name);
    command.args(arguments);
    command.stdin(if program.has_input {
        Stdio::inherit()
    } else {
        Stdio::null()
    });
    relay.redirect(&mut command, proxy);
    Process::spawn(
        &mut command,
        program.has_input && std::io::stdin().is_terminal(),
    )
    .with_context(|| {
        format!(
            "cannot start `{}`; give a program that is on PATH, as in `-- python my_loop.py`",
            name.display()
        )
    })
}

/// Journals what the program asks, saves and prints.
struct Keeper<'a> {
    journal: RefCell<ProgramJournal>,
    tracker: RefCell<StateWatcher>,
    /// It goes to the journal in whole lines, so that no secret is cut in two.
    output: RefCell<Vec<u8>>,
    secrets: &'a RefCell<Known>,
    parent: Option<&'a Run>,
    folder: &'a RunFolder,
}

impl Keeper<'_> {
    fn append(&self, event: &ProgramEvent) -> Result<()> {
        self.journal.borrow_mut().append(event)
    }

    /// Returns its exit code.
    async fn attend(&self, process: Process, controls: &Controls) -> Result<Option<i32>> {
        let hear = |bytes: &[u8], is_error| {
            self.output.borrow_mut().extend_from_slice(bytes);
            controls.tell(Live::Output {
                bytes: bytes.to_vec(),
                is_error,
            });
        };
        tokio::select! {
            status = process.run(&[], hear) => Ok(status?.code()),
            error = self.watch() => Err(error),
        }
    }

    async fn watch(&self) -> anyhow::Error {
        loop {
            let began = Instant::now();
            if let Err(error) = self.catch_up() {
                return error;
            }
            tokio::time::sleep(POLL.max(began.elapsed() * REST)).await;
        }
    }

    /// A call that resembles no recorded one is placed after the rounds so far.
    fn placed(&self, divergence: &Divergence) -> Divergence {
        if !divergence.step.is_empty() {
            return divergence.clone();
        }
        let own = Followed::folder(self.folder).ok();
        let last = own.and_then(|own| {
            Some(
                own.run()
                    .rounds
                    .iter()
                    .rfind(|round| round.is_finished)?
                    .number,
            )
        });
        Divergence {
            round: last.map_or(1, |last| last + 1),
            step: Step::WHOLE_ROUND.to_owned(),
            ..divergence.clone()
        }
    }
}

impl CallSink for Keeper<'_> {
    fn catch_up(&self) -> Result<()> {
        let lines = {
            let mut output = self.output.borrow_mut();
            let whole = output
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map_or(0, |at| at + 1);
            Vec::from_iter(output.drain(..whole))
        };
        if !lines.trim_ascii().is_empty() {
            let text = crate::text::decode_data(&lines)
                .unwrap_or_else(|| String::from_utf8_lossy(&lines).into());
            self.append(&ProgramEvent::Output {
                text: self.secrets.borrow().hide(&text),
            })?;
        }
        for (facts, state) in self.tracker.borrow_mut().news() {
            let mut state = state.value();
            self.secrets.borrow().hide_in(Arc::make_mut(&mut state));
            self.journal.borrow_mut().append_state(facts, state)?;
        }
        Ok(())
    }

    fn before_going_live(&self, divergence: &Divergence) -> Result<()> {
        let Some(parent) = self.parent else {
            return Ok(());
        };
        let divergence = self.placed(divergence);
        let changes = vec![divergence.cause.to_string()];
        self.append(&ProgramEvent::Forked(Parent {
            task: None,
            id: parent.id.clone(),
            round: divergence.round,
            step: divergence.step,
            changes,
        }))
    }

    fn call(&self, call: SeenCall) -> Result<()> {
        self.append(&ProgramEvent::Call(Arc::new(call)))
    }
}
