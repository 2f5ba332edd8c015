//! One run of a whole program, with its calls, states and output going to a journal.

mod breakpoints;
mod journal_writer;
mod replayed;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use tokio::process::Command;

pub use replayed::Replayed;

use self::journal_writer::JournalWriter;
use super::relay::Rewriter;
use super::state_backup::StateBackup;
use super::{Environment, Holder, RecordedCalls, Relay, Servers};
use crate::engine::{Controls, Halt};
use crate::run::{Conditions, Divergence, Rewrite};
use crate::services::process::Process;
use crate::sources::Reading;
use crate::store::{Ending, Event, Header, Journal, Program, RunFolder};
use crate::text::format::some_of;

pub struct ProgramOptions {
    pub command: Vec<OsString>,
    pub servers: Servers,
    pub reading: Reading,
    /// Where the program saves its state.
    pub watch: PathBuf,
    pub out: PathBuf,
    pub replay: Option<Replayed>,
    /// The changes to each request that goes out.
    pub rewrites: Vec<Rewrite>,
    pub tags: Vec<String>,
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
    conditions: Conditions,
}

/// What there is to say beside the run itself.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub divergence: Option<Box<Divergence>>,
    pub notes: Vec<String>,
}

impl ProgramRun {
    pub fn new(options: ProgramOptions) -> Result<Self> {
        let words = options
            .command
            .iter()
            .map(|word| word.to_string_lossy())
            .collect_vec();
        let command = shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default();
        let recorded = options.replay.as_ref().and_then(Replayed::conditions);
        let conditions = recorded.unwrap_or_else(|| options.servers.conditions());
        let program = Program {
            map: options.reading.flags.assignments(),
            conditions: conditions.clone(),
            ..options.servers.program(&command)
        };
        let file = script(&options.command).or(options.command.first().map(AsRef::as_ref));
        let name = file.and_then(Path::file_stem).unwrap_or_default().display();
        let prefix = if options.replay.is_some() {
            "fork "
        } else {
            ""
        };
        let header = Header {
            tags: options.tags.clone(),
            ..Header::new(0)
        };
        let first = Event::Program { header, program };
        let journal = Journal::create(&options.out, &format!("{prefix}{name}"), &[first])?;
        let folder = journal.folder().clone();
        Ok(Self {
            options,
            folder,
            journal,
            conditions,
        })
    }

    /// Once `interrupted` resolves, the program is asked to end. Dropping the future kills it.
    pub async fn run(
        self,
        controls: Controls,
        holder: Holder,
        interrupted: impl Future,
    ) -> Result<Outcome> {
        let Self {
            options,
            folder,
            journal,
            conditions,
        } = self;
        let recorded = match &options.replay {
            Some(replayed) => replayed.calls(&options),
            None => RecordedCalls::new(Vec::new(), &[], true),
        };
        let mut relay = Relay::new(&options.servers, recorded, &[], &controls);
        (relay.conditions, relay.holder) = (conditions, holder);
        (relay.mode.is_replay, relay.mode.wants_states) = (options.replay.is_some(), true);
        relay.rewriter = Rewriter::new(options.rewrites.clone());
        let writer = JournalWriter::new(&options, &relay, journal, &controls);

        let mut backup = None;
        let served = {
            let program = async |environment| match start(&options, environment, &mut backup) {
                Ok(child) => writer.attend(child).await,
                Err(error) => {
                    drop(std::fs::remove_dir_all(folder.path()));
                    Err(error)
                }
            };
            let mut serving = pin!(relay.serve(&writer, program));
            tokio::select! {
                biased;
                _ = interrupted => {
                    relay.interrupt();
                    drop(serving.await);
                    None
                }
                served = &mut serving => Some(served),
            }
        };
        writer.finish()?;

        let mut outcome = Outcome::default();
        let ending = match served {
            None => return Ok(outcome),
            Some(Ok(code)) => Ending::Exit { code },
            Some(Err(Halt::Suspend(why))) => Ending::Suspension(why),
            Some(Err(Halt::Unrecorded(misses))) => {
                let divergence = outcome.divergence.insert(writer.divergence(&misses).into());
                Ending::Divergence {
                    text: divergence.headline(),
                }
            }
            Some(Err(Halt::Error(error))) => return Err(error),
        };
        writer.end(ending.clone())?;

        if relay.holder.has_edits_left() {
            outcome
                .notes
                .push("no call hit the breakpoint, so --edit changed nothing".to_owned());
        }
        if ending.is_well() {
            outcome.notes.extend(writer.unreached_breakpoints());
        }
        outcome.notes.extend(relay.recorded.borrow().notes());
        if let Some(backup) = &mut backup {
            outcome.notes.extend(backup.finish()?);
        }
        match &options.replay {
            Some(replayed) => replayed.conclude(&ending, &writer, &mut outcome)?,
            None if relay.unhooked.borrow().is_empty() => {}
            None => outcome.notes.push(format!(
                "the program uses {}, whose requests loopscope cannot record",
                some_of(relay.unhooked.borrow().iter())
            )),
        }
        Ok(outcome)
    }
}

/// The script in `command`, which says more about a program than its interpreter does.
pub fn script(command: &[OsString]) -> Option<&Path> {
    const SCRIPTS: [&str; 8] = ["py", "js", "mjs", "cjs", "ts", "mts", "rb", "sh"];
    let mut files = command.iter().map(Path::new).filter(|word| word.is_file());
    let is_script = |file: &&Path| {
        SCRIPTS
            .iter()
            .any(|it| file.extension() == Some(it.as_ref()))
    };
    // A file after the script is its input.
    files
        .find(is_script)
        .or_else(|| (command.iter().take(3).map(Path::new)).rfind(|word| word.is_file()))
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
    if let Some(replayed) = &options.replay {
        *backup = Some(StateBackup::take(&options.watch, &replayed.path, true)?);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_is_neither_its_interpreter_nor_its_input() {
        let folder = tempfile::tempdir().unwrap();
        let [python, program, bare, input] =
            ["python", "loop.py", "loop", "goals.py"].map(|name| {
                std::fs::write(folder.path().join(name), "").unwrap();
                folder.path().join(name).into_os_string()
            });
        let found = |words: &[&OsString]| {
            let command = Vec::from_iter(words.iter().copied().cloned());
            script(&command).map(OsString::from)
        };
        let flag = OsString::from("-u");
        assert_eq!(found(&[&python, &flag, &program, &input]), Some(program));
        assert_eq!(found(&[&python, &bare]), Some(bare));
        assert_eq!(found(&[&flag]), None);
    }
}
