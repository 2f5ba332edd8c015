//! `loopscope record`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::json;

use super::flags::{Breakpoints, ProxyFlags, Tags};
use super::mapping::{self, MapFlags};
use super::{Exit, json, output, progress, show};
use crate::compare::diff::edit::assignment;
use crate::config::Layers;
use crate::engine::{Breakpoint, Live};
use crate::record::{self, CallEdit, Holder, Outcome, ProgramOptions, ProgramRun, Replayed};
use crate::render::{Printer, Theme, terminal};
use crate::run::{Run, Standing, Status};
use crate::sources::Loaded;
use crate::{signal, store, tui};

#[derive(clap::Args)]
pub struct Args {
    /// Answer from this recording, and stop at a request that it lacks. RUN@3 takes it to the end
    /// of round 3
    #[arg(long, value_name = "RUN")]
    replay: Option<PathBuf>,
    /// Let such requests through, and save the result as a fork
    #[arg(long, requires = "replay")]
    live: bool,
    #[command(flatten)]
    breakpoints: Breakpoints,
    /// Change the first call that hits a breakpoint, and go on: request.messages.0.content=TEXT,
    /// or in a replay reply=TEXT. Implies --headless
    #[arg(long, value_name = "PATH=VALUE", requires = "at")]
    edit: Vec<String>,
    /// Where the program saves its snapshots or its database
    #[arg(long, value_name = "PATH", default_value = ".")]
    watch: PathBuf,
    #[command(flatten)]
    map: MapFlags,
    #[command(flatten)]
    tags: Tags,
    /// Where to make the run's folder
    #[arg(long, value_name = "DIR", default_value = store::RUNS_FOLDER)]
    out: PathBuf,
    /// Leave the terminal to the program; implied by --json, or with no terminal
    #[arg(long)]
    headless: bool,
    /// Print the run as JSON when it ends, and the program's own output on stderr
    #[arg(long)]
    json: bool,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    proxy: ProxyFlags,
}

pub async fn run(args: Args, theme: &str) -> Result<Exit> {
    let (theme, reading) = (Theme::load(theme)?, args.map.reading()?);
    let servers = args.proxy.servers(record::script(&args.command))?;
    let edits: Vec<_> = args
        .edit
        .iter()
        .map(|edit| assignment(edit))
        .try_collect()?;
    let is_headless =
        args.headless || args.json || !edits.is_empty() || !terminal::is_interactive();
    let replay = args
        .replay
        .map(|path| Replayed::open(&path, &reading))
        .transpose()?;
    let is_live = args.live || replay.is_none();
    let replayed_path = replay.as_ref().map(|replayed| replayed.path.clone());
    ensure!(
        is_live
            || replay
                .as_ref()
                .is_none_or(|replayed| replayed.last_round.is_none()),
        "--replay with a round goes on live after that round; add --live, or leave the round out"
    );
    ensure!(
        is_live || edits.is_empty(),
        "the calls after an --edit will differ from the recording; add --live"
    );
    ensure!(
        is_live || args.tags.names.is_empty(),
        "a replay saves no run to tag; add --live, or leave out --tag"
    );
    // A replay that sends nothing keeps nothing.
    let scratch = (!is_live).then(crate::file::private_scratch).transpose()?;
    let out = scratch.as_ref().map_or(&*args.out, |folder| folder.path());
    let setup = output::labelled(&servers.lines());
    let recording = ProgramRun::new(ProgramOptions {
        command: args.command,
        servers,
        reading: reading.clone(),
        watch: args.watch,
        out: out.to_owned(),
        replay,
        rewrites: Vec::new(),
        tags: args.tags.names,
        is_live,
        has_input: is_headless,
    })?;
    let (folder, breakpoints) = (recording.folder.clone(), args.breakpoints.at);
    let outcome = if is_headless {
        if is_live {
            let folder = folder.path().display();
            output::note(&format!("recording in {folder}\n{setup}"));
        }
        Some(headless(recording, breakpoints, edits, args.json).await?)
    } else {
        let (report, outcome) = std::sync::mpsc::channel();
        tui::run(tui::Options {
            theme,
            roots: Vec::new(),
            reading: reading.clone(),
            stepper: None,
            out: args.out,
            layers: Layers::discover(None),
            breakpoints,
            start: tui::Start::Record(Box::new(recording), report),
        })
        .await?;
        outcome.try_recv().ok().transpose()?
    };

    let mut runs = Loaded::read(folder.path(), &reading).runs().to_vec();
    if let Some(replayed) = replayed_path.filter(|_| !is_live) {
        for run in &mut runs {
            run.path.clone_from(&replayed);
        }
    }
    report(&runs, &outcome.unwrap_or_default(), is_live, args.json)
}

async fn headless(
    recording: ProgramRun,
    breakpoints: Vec<Breakpoint>,
    edits: Vec<CallEdit>,
    keeps_stdout: bool,
) -> Result<Outcome> {
    let controls = progress::controls(breakpoints, move |news| match news {
        Live::Output { bytes, is_error } => output::pass_through(&bytes, is_error || keeps_stdout),
        Live::Trouble { text, .. } => output::note(&text),
        _ => {}
    });
    recording
        .run(controls, Holder::editing(edits), signal::termination())
        .await
}

fn report(runs: &[Run], outcome: &Outcome, is_saved: bool, as_json: bool) -> Result<Exit> {
    if as_json {
        let mut object = json::runs(runs.iter().map(|run| json::run(run, None)));
        object["diverged"] = json!(outcome.divergence.as_deref().map(json::divergence));
        output::print_json(&object)?;
    } else if let Some(divergence) = &outcome.divergence {
        output::print_styled(&Printer::new()?.divergence(divergence))?;
    } else {
        for run in runs {
            output::print(&format!("\n{}", show::outline(run)))?;
        }
        output::note_all(runs.last().map(mapping::lines).unwrap_or_default());
    }
    output::warn_all(runs.iter().flat_map(|run| &run.warnings));
    output::note_all(outcome.notes.clone());
    let Some(last) = runs.last() else {
        return Ok(Exit::BadInput);
    };
    if let Some(divergence) = &outcome.divergence {
        output::note(&format!(
            "nothing was sent. --ignore REGEX masks text, or a field of the state, that is meant \
             to change; --live would go on in a fork, with:\n{}",
            output::labelled(&divergence.offer)
        ));
        return Ok(Exit::No);
    } else if let Status::External(Standing::Failed(why)) = &last.status {
        output::note(why);
    } else if is_saved {
        output::note_all(show::advice(last));
    }
    Ok(match last.status {
        Status::External(Standing::Ended) => Exit::Yes,
        ref status => Exit::from(status),
    })
}
