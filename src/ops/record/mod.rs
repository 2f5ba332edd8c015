//! Runs the user's own program behind a proxy, to record its calls or to answer them from a recording.

mod answers;
mod exchange;
mod relay;
mod servers;
mod verdict;

pub use answers::Answers;
pub use relay::{Halt, Relay, Scribe};
pub use servers::Servers;
pub use verdict::differing_fields;

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

use super::replay::Divergence;
use super::{Followed, Library};
use crate::engine::{Controls, Live};
use crate::import::{Reading, Tracker};
use crate::run::{Parent, Run, Usage};
use crate::services::proxy::Proxy;
use crate::store::{Ending, ProgramEvent, ProgramHeader, ProgramJournal, RunFolder, SeenCall};
use crate::text::secrets::Known;

/// How often the program's files are looked at, at most; and that for a tenth of the time.
const POLL: Duration = Duration::from_millis(100);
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
            let sources = Library::sources_in(path, &program.reading);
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
        let mut header = ProgramHeader::new(Known::in_environment().hide(&command));
        header.setup = program.servers.lines();
        header.budget = program.servers.budget;
        header.map = program.reading.flags.assignments();
        // Its script says more about a program than its interpreter does.
        let script = program
            .command
            .iter()
            .take(3)
            .map(std::path::Path::new)
            .rfind(|word| word.is_file());
        let name = script
            .or(program.command.first().map(AsRef::as_ref))
            .and_then(|path| path.file_stem());
        let name = name.unwrap_or_default().to_string_lossy();
        let name = if program.replay.is_some() {
            format!("fork {name}")
        } else {
            name.into_owned()
        };
        let folder = RunFolder::create(&program.out, &name, &jiff::ZonedDateTime::now())?;
        Ok(Self {
            journal: ProgramJournal::create(&folder, header)?,
            program,
            folder,
            replayed,
        })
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
        let answers = Answers::new(
            recorded.into_iter(),
            &program.servers.ignore,
            program.is_live,
        );
        let relay = Relay::new(
            &program.servers,
            answers,
            program.is_live,
            Usage::default(),
            &controls,
        )?;
        let keeper = Keeper {
            journal: RefCell::new(journal),
            tracker: RefCell::new(Tracker::new(&program.watch, &program.reading)),
            output: RefCell::default(),
            secrets: &relay.secrets,
            parent: replayed.last(),
            folder: &folder,
        };
        let mut proxy = Proxy::listen().await?;
        let child = match spawn(&program, &relay, &proxy) {
            Ok(child) => child,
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
        keeper.before_call()?;
        let has_ended_well = matches!(ending, Ending::Exit { code: Some(0) });
        keeper.append(&ProgramEvent::Ended(ending))?;

        outcome.notes = relay.answers.borrow().notes();
        if let Some(replayed) = replayed.last().filter(|_| has_ended_well) {
            let own = Followed::folder(&folder)?;
            outcome.notes.extend(verdict::against(
                own.run(),
                replayed,
                &relay.answers.borrow(),
            ));
        }
        Ok(outcome)
    }
}

fn spawn(program: &Program, relay: &Relay, proxy: &Proxy) -> Result<Child> {
    let (name, arguments) = program
        .command
        .split_first()
        .context("give a command after --")?;
    let mut command = Command::new(name);
    command
        .args(arguments)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    command.stdin(if program.has_input {
        Stdio::inherit()
    } else {
        Stdio::null()
    });
    relay.redirect(&mut command, proxy);
    command.spawn().with_context(|| {
        format!(
            "cannot start `{}`; give a program that is on PATH, as in `-- python my_loop.py`",
            name.display()
        )
    })
}

/// Journals what the program asks, saves and prints.
struct Keeper<'a> {
    journal: RefCell<ProgramJournal>,
    tracker: RefCell<Tracker>,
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
    async fn attend(&self, mut child: Child, controls: &Controls) -> Result<Option<i32>> {
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let mut output = std::pin::pin!(futures::future::maybe_done(async {
            tokio::join!(
                self.listen(stdout, false, controls),
                self.listen(stderr, true, controls)
            )
        }));
        let status = tokio::select! {
            status = child.wait() => status?,
            error = self.watch() => return Err(error),
            _ = async { (&mut output).await; std::future::pending::<()>().await } => return Ok(None),
        };
        // A process that it left behind may keep the pipes open.
        drop(tokio::time::timeout(5 * POLL, output).await);
        Ok(status.code())
    }

    async fn listen(
        &self,
        pipe: Option<impl AsyncRead + Unpin>,
        is_error: bool,
        controls: &Controls,
    ) {
        let (Some(mut pipe), mut buffer) = (pipe, [0; 8192]) else {
            return;
        };
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            self.output
                .borrow_mut()
                .extend_from_slice(&buffer[..length]);
            controls.tell(Live::Output {
                bytes: buffer[..length].to_vec(),
                is_error,
            });
        }
    }

    async fn watch(&self) -> anyhow::Error {
        loop {
            let began = Instant::now();
            if let Err(error) = self.before_call() {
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
            step: crate::run::Step::WHOLE_ROUND.to_owned(),
            ..divergence.clone()
        }
    }
}

impl Scribe for Keeper<'_> {
    fn before_call(&self) -> Result<()> {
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
        for (facts, mut state) in self.tracker.borrow_mut().news() {
            self.secrets
                .borrow()
                .hide_in_strings(Arc::make_mut(&mut state));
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
