//! The command line: arguments in, text or JSON out. Each subcommand has a file.

mod check;
mod compare;
mod completions;
mod demo;
mod diff;
mod doctor;
mod drive;
mod export;
mod flags;
mod help;
mod helper;
mod init;
mod json;
mod listen;
mod mapping;
mod output;
mod paths;
mod progress;
mod record;
mod replay;
mod resume;
mod run;
mod show;
mod trial;
mod tune;
mod verify;
mod workbench;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use clap::{FromArgMatches, Parser, Subcommand};

use crate::run::{Divergence, Status};
use crate::services::is_containing_panics;
use crate::sources::{Address, exit_without_copies};
use crate::text::inert;
use crate::text::secrets::{Known, by_shape};

/// A terminal workbench for debugging LLM loops, round by round.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Try `loopscope demo`: it needs no key and no network."
)]
struct Cli {
    /// Snapshots, runs, folders, JSONL logs, traces, LangGraph databases or postgres://…#THREAD;
    /// PATH@3 names round 3
    /// [default: ./snapshots]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    map: mapping::MapFlags,
    #[command(flatten)]
    code: flags::CodeFlags,
    #[command(flatten)]
    proxy: flags::ProxyFlags,
    /// dark, light, high-contrast, terminal, or a theme file
    #[arg(long, global = true, value_name = "NAME|FILE", default_value = "dark")]
    #[arg(display_order = 100, help_heading = None)]
    theme: String,
    #[command(subcommand)]
    command: Option<Command>,
}

// Only the command that is run builds its arguments. A doc comment on a struct of arguments would
// then replace the one here.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Watch the built-in example run; it needs no key and no network
    Demo(demo::Args),
    /// Write a commented loop.toml
    Init(init::Args),
    /// Check the settings, the servers and the safeguards, without spending a token
    Check(check::Args),
    /// Run a loop towards a goal
    Run(run::Args),
    /// Go on with a run after a quit, a crash or a suspension
    Resume(resume::Args),
    /// Print the rounds of runs
    Show(show::Args),
    /// Compare two snapshots, rounds or runs
    Diff(diff::Args),
    /// Step on from a snapshot against its recording, for free; or change something and fork it
    Replay(Box<replay::Args>),
    /// Say why runs do not converge: findings, and the fate of each gap
    Doctor(doctor::Args),
    /// Fork a run with a change and without it, several times each, and compare the two
    Try(Box<trial::Args>),
    /// Say whether one group of runs does better than another, or only had more luck
    Compare(compare::Args),
    /// Try other weights and stop settings on recorded runs, for free; and test the judge
    Tune(Box<tune::Args>),
    /// Run your own program behind a proxy that records its calls, or answers them from a recording
    Record(record::Args),
    /// Receive OpenTelemetry traces from your own program, and show its runs as they come
    Listen(listen::Args),
    /// Replay whole runs, and check them and their snapshots against the recording
    Verify(verify::Args),
    /// Write a post-mortem in Markdown, or OpenTelemetry traces
    Export(export::Args),
    /// Print the completion script for a shell
    Completions(completions::Args),
}

impl Command {
    /// Whether a signal may end the command wherever it is. The others wind up their run first.
    fn ends_at_once(&self) -> bool {
        match self {
            Self::Show(_) | Self::Compare(_) | Self::Diff(_) | Self::Doctor(_) => true,
            Self::Verify(_) | Self::Export(_) => true,
            Self::Tune(args) => !args.judge.judges(),
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Yes = 0,
    No = 1,
    BadInput = 2,
    Suspended = 3,
    Interrupted = 130,
}

impl From<&Status> for Exit {
    fn from(status: &Status) -> Self {
        match status {
            Status::Finished { accepted: true, .. } => Self::Yes,
            Status::Finished { .. } | Status::Unknown | Status::External(_) => Self::No,
            Status::Suspended(_) => Self::Suspended,
            Status::Running | Status::Interrupted => Self::Interrupted,
        }
    }
}

impl From<&Divergence> for Exit {
    fn from(divergence: &Divergence) -> Self {
        match divergence.is_outdated {
            true => Self::BadInput,
            false => Self::No,
        }
    }
}

pub fn main() -> ! {
    if let Some(served) = helper::run() {
        std::process::exit(served.is_err().into());
    }
    crate::sources::warm_up();
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !is_containing_panics() {
            crate::render::terminal::restore();
            report_panic(panic);
        }
    }));
    let exit = parse().and_then(execute).unwrap_or_else(|error| {
        // An error may quote a line of a file, or a server.
        let error = Known::in_environment(&[]).hide(&format!("{error:#}"));
        output::note(&format!("error: {error}"));
        Exit::BadInput
    });
    exit_without_copies(exit as i32)
}

/// The arguments, with the password of a database set aside so that no message can quote it. Those
/// after `--` are the user's program's.
fn arguments() -> Vec<OsString> {
    let mut words = Vec::from_iter(std::env::args_os());
    for word in words.iter_mut().take_while(|word| *word != "--") {
        let text = word.to_str().filter(|text| text.starts_with("postgres"));
        if let Some(address) = text.and_then(Address::parse) {
            *word = address.in_full().into();
        }
    }
    words
}

fn parse() -> Result<Cli> {
    let matches = help::command().try_get_matches_from(arguments());
    let cli = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    cli.map_err(|error| {
        // clap quotes a bad argument as it stands, so it may print only if all are harmless.
        let is_harmless = |word: &str| inert(word) == word && by_shape(word) == word;
        let mut words = std::env::args_os();
        if !error.use_stderr() || words.all(|word| is_harmless(&word.to_string_lossy())) {
            error.exit();
        }
        let message = error.to_string();
        anyhow!("{}", message.trim_start_matches("error: ").trim_end())
    })
}

/// The paths and flags before a command are the workbench's, and would be ignored.
fn refuse_misplaced_arguments(cli: &Cli) -> Result<()> {
    if cli.command.is_none() {
        ensure!(
            cli.code.is_given() || !cli.proxy.is_given(),
            "servers, budgets and --ignore are for stepping your code here; name it with --graph, \
             --function or --step-command"
        );
    } else if let Some(path) = cli.paths.first() {
        bail!("put {} after the command, not before it", path.display());
    } else if !cli.map.reading()?.flags.is_empty() || cli.code.is_given() || cli.proxy.is_given() {
        bail!("put the flags after the command, not before it");
    }
    Ok(())
}

fn execute(cli: Cli) -> Result<Exit> {
    refuse_misplaced_arguments(&cli)?;
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).enable_all().build()?;
    if cli.command.as_ref().is_some_and(Command::ends_at_once) {
        // The future listens from its first poll on, which must come before any work.
        let mut signal = Box::pin(crate::signal::termination());
        runtime.block_on(async { _ = futures::poll!(&mut signal) });
        runtime.spawn(async {
            signal.await;
            exit_without_copies(Exit::Interrupted as i32)
        });
    }
    let exit = runtime.block_on(dispatch(cli));
    // A page that is still being parsed is of no use now, and must not delay the exit.
    runtime.shutdown_background();
    exit
}

async fn dispatch(cli: Cli) -> Result<Exit> {
    match cli.command {
        None => workbench::run(&cli).await,
        Some(Command::Demo(args)) => demo::run(args, &cli.theme).await,
        Some(Command::Init(args)) => init::run(&args),
        Some(Command::Check(args)) => check::run(args).await,
        Some(Command::Run(args)) => run::run(args, &cli.theme).await,
        Some(Command::Resume(args)) => resume::run(args, &cli.theme).await,
        Some(Command::Show(args)) => show::run(&args),
        Some(Command::Diff(args)) => diff::run(&args),
        Some(Command::Replay(args)) => replay::run(*args).await,
        Some(Command::Record(args)) => record::run(args, &cli.theme).await,
        Some(Command::Listen(args)) => listen::run(args, &cli.theme).await,
        Some(Command::Doctor(args)) => doctor::run(&args).await,
        Some(Command::Try(args)) => trial::run(*args).await,
        Some(Command::Compare(args)) => compare::run(&args),
        Some(Command::Tune(args)) => tune::run(*args).await,
        Some(Command::Export(args)) => export::run(args).await,
        Some(Command::Completions(args)) => completions::run(&args),
        Some(Command::Verify(args)) => verify::run(&args).await,
    }
}
