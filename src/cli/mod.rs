//! The command line: arguments in, text or JSON out. Each subcommand has a file.

mod check;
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
mod mapping;
mod output;
mod paths;
mod record;
mod replay;
mod resume;
mod run;
mod show;
mod tune;
mod verify;
mod workbench;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{FromArgMatches, Parser, Subcommand};

use crate::run::{Divergence, Status};
use crate::services::is_containing_panics;
use crate::sources::exit_without_copies;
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
    /// Snapshots, runs, folders, JSONL logs or LangGraph databases; PATH@3 names round 3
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
    #[arg(
        long,
        global = true,
        value_name = "NAME|FILE",
        default_value = "dark",
        display_order = 100,
 help_heading = None
    )]
    theme: String,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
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
    /// Try other weights and stop settings on recorded runs, for free; and test the judge
    Tune(Box<tune::Args>),
    /// Run your own program behind a proxy that records its calls, or answers them from a recording
    Record(record::Args),
    /// Replay whole runs, and check them and their snapshots against the recording
    Verify(verify::Args),
    /// Write a post-mortem in Markdown, or OpenTelemetry traces
    Export(export::Args),
    /// Print the completion script for a shell
    Completions(completions::Args),
}

impl Command {
    /// Whether a signal may end it wherever it is. The others wind up their run first.
    fn ends_at_once(&self) -> bool {
        match self {
            Self::Show(_) | Self::Diff(_) | Self::Doctor(_) | Self::Verify(_) | Self::Export(_) => {
                true
            }
            Self::Tune(args) => !args.judges(),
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
        if divergence.is_outdated {
            Self::BadInput
        } else {
            Self::No
        }
    }
}

pub fn main() -> ! {
    if let Some(served) = helper::run() {
        std::process::exit(served.is_err().into());
    }
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !is_containing_panics() {
            crate::render::terminal::restore();
            report_panic(panic);
        }
    }));
    let exit = parse().and_then(dispatch).unwrap_or_else(|error| {
        // An error may quote a line of a file, or a server.
        let error = Known::in_environment(&[]).hide(&format!("{error:#}"));
        output::note(&format!("error: {error}"));
        Exit::BadInput
    });
    exit_without_copies(exit as i32)
}

/// clap quotes a bad argument as it stands, so it may speak only where all of them are harmless.
fn parse() -> Result<Cli> {
    let matches = help::command().try_get_matches();
    matches
        .and_then(|own| Cli::from_arg_matches(&own))
        .map_err(|error| {
            let is_harmless = |own: &str| inert(own) == own && by_shape(own) == own;
            let mut arguments = std::env::args_os();
            if !error.use_stderr() || arguments.all(|own| is_harmless(&own.to_string_lossy())) {
                error.exit();
            }
            anyhow!(
                "{}",
                error.to_string().trim_start_matches("error: ").trim_end()
            )
        })
}

fn dispatch(
    Cli {
        paths,
        map,
        code,
        proxy,
        theme,
        command,
    }: Cli,
) -> Result<Exit> {
    if let (Some(path), Some(_)) = (paths.first(), &command) {
        anyhow::bail!("put {} after the command, not before it", path.display());
    }
    if command.is_some()
        && (!map.reading()?.flags.is_empty() || code.is_given() || proxy.is_given())
    {
        anyhow::bail!("put the flags after the command, not before it");
    }
    anyhow::ensure!(
        command.is_some() || code.is_given() || !proxy.is_given(),
        "servers, budgets and --ignore are for stepping your code here; name it with --graph, \
         --function or --step-command"
    );
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    if command.as_ref().is_some_and(Command::ends_at_once) {
        // It listens from its first poll on, which must come before any work.
        let mut signal = Box::pin(crate::signal::termination());
        runtime.block_on(async { _ = futures::poll!(&mut signal) });
        runtime.spawn(async {
            signal.await;
            exit_without_copies(Exit::Interrupted as i32)
        });
    }
    let exit = runtime.block_on(async {
        match command {
            None => {
                workbench::run(
                    &paths,
                    map.reading()?,
                    code.stepper(|| proxy.servers(None))?,
                    &theme,
                )
                .await
            }
            Some(Command::Demo(args)) => demo::run(args, &theme).await,
            Some(Command::Init(args)) => init::run(&args),
            Some(Command::Check(args)) => check::run(args).await,
            Some(Command::Run(args)) => run::run(args, &theme).await,
            Some(Command::Resume(args)) => resume::run(args, &theme).await,
            Some(Command::Show(args)) => show::run(&args),
            Some(Command::Diff(args)) => diff::run(&args),
            Some(Command::Replay(args)) => replay::run(*args).await,
            Some(Command::Record(args)) => record::run(args, &theme).await,
            Some(Command::Doctor(args)) => doctor::run(&args),
            Some(Command::Tune(args)) => tune::run(*args).await,
            Some(Command::Export(args)) => export::run(args).await,
            Some(Command::Completions(args)) => completions::run(&args),
            Some(Command::Verify(args)) => verify::run(&args).await,
        }
    });
    // A page that is still being parsed is of no use now, and must not delay the exit.
    runtime.shutdown_background();
    exit
}
