//! `loopscope replay`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::flags::{Breakpoints, CodeFlags, Ignored, SettingFlags};
use super::mapping::MapFlags;
use super::{Exit, drive, json, output};
use crate::config::Layers;
use crate::engine::{Controls, Live, step_index};
use crate::launch;
use crate::record::Servers;
use crate::render::Printer;
use crate::replay::{Consent, Cursor, Edit, Stepped, Stop, Until};
use crate::run::Run;
use crate::signal;
use crate::sources::{self, Followed};
use crate::store::{self, Position};
use crate::text::one_line;

#[derive(clap::Args)]
#[command(
    after_help = "Without --live nothing is sent, and without --live or --fork nothing is \
                  written. The run that is replayed never changes."
)]
pub struct Args {
    /// A snapshot or RUN@3, to go on from the end of that round; or a run, from its start
    #[arg(value_name = "SNAPSHOT")]
    path: PathBuf,
    /// Start before this step of the snapshot's own round
    #[arg(long, value_name = "STEP")]
    from: Option<String>,
    /// How many steps to run; 0 with --fork only rolls back [default: 1]
    #[arg(long, value_name = "N", conflicts_with = "until")]
    steps: Option<usize>,
    /// Run to the end of the round, or of the run
    #[arg(long, value_parser = ["round", "end"])]
    until: Option<String>,
    /// Change the state first, as in 'gaps.0.query=cell cost', or 'gaps.0=' to remove; may be
    /// repeated
    #[arg(long, value_name = "PATH=VALUE")]
    edit: Vec<String>,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    map: MapFlags,
    /// Make the calls that the recording lacks, in a fork
    #[arg(long)]
    live: bool,
    /// Save the result as a fork, even if no call is made
    #[arg(long)]
    fork: bool,
    /// Where to make the fork's folder
    #[arg(long, value_name = "DIR", default_value = store::RUNS_FOLDER)]
    out: PathBuf,
    #[command(flatten)]
    breakpoints: Breakpoints,
    /// Print the steps as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    code: CodeFlags,
    #[command(flatten)]
    ignored: Ignored,
}

/// With the cursor placed, the edits made and, if asked, the fork saved.
fn prepare(args: &Args, layers: &Layers) -> Result<Cursor> {
    let (followed, round) = sources::open_run(&args.path, &args.map.reading()?)?;
    let run = followed.run().clone();
    let stepper = args.code.stepper(|| {
        Servers::for_code(
            &args.settings.clone().layers(None)?,
            args.ignored.ignore.clone(),
            None,
        )
    })?;
    // Their code needs a state to start from, and the latest is the likeliest.
    let is_startless = stepper.is_some() && run.start.is_none();
    let round = round.or(run
        .rounds
        .last()
        .map(|last| last.number)
        .filter(|_| is_startless));
    let mut replay = Cursor::new(followed, stepper, args.out.clone())?;
    // The user's graph may have nodes that no saved state names.
    if !args.code.is_given() {
        args.breakpoints.checked(&run.all_steps())?;
    }
    let first = run.rounds.first().map_or(1, |round| round.number);
    let steps = run.steps_of(round.unwrap_or(first));
    let from = args
        .from
        .as_ref()
        .map(|name| step_index(&steps, name).context("--from"))
        .transpose()?;
    replay.seek(match (round, from) {
        (Some(round), None) => Position::start_of(round + 1),
        (round, step) => Position {
            round: round.unwrap_or(first),
            step: step.unwrap_or(0),
        },
    })?;
    refuse_idle_flags(args, layers, &replay)?;
    if run.provenance.is_built_in() {
        replay.edit(Edit::Flags(layers.flags.clone()))?;
    }
    for assignment in &args.edit {
        replay
            .edit(Edit::of_state(assignment)?)
            .with_context(|| format!("--edit {assignment}"))?;
    }
    if args.fork {
        replay.fork()?;
    }
    Ok(replay)
}

/// A flag that cannot apply to this run is refused, never ignored.
fn refuse_idle_flags(args: &Args, layers: &Layers, replay: &Cursor) -> Result<()> {
    let has_ignore = !args.ignored.ignore.is_empty();
    if replay.recording().run().provenance.is_built_in() {
        ensure!(
            !has_ignore && args.map.reading()?.flags.is_empty(),
            "--ignore and --map are for your own program's runs, and this is one of loopscope's; \
             leave them out"
        );
    } else if has_ignore || args.live || !layers.flags.is_empty() {
        replay.require_code()?;
    }
    Ok(())
}

pub async fn run(args: Args) -> Result<Exit> {
    let (printer, layers) = (Printer::new()?, args.settings.clone().amendments()?);
    let mut replay = prepare(&args, &layers)?;
    let breakpoints = args.breakpoints.all();
    let until = match args.until.as_deref() {
        Some("round") => Until::Round,
        Some(_) => Until::End,
        None => Until::Steps(args.steps.unwrap_or(1)),
    };
    let bar = drive::spinner("replaying");
    let listener = {
        let bar = bar.clone();
        move |news| match news {
            Live::Step { round, step, .. } => bar.set_message(format!("round {round} · {step}")),
            Live::Announced(offer) => {
                bar.suspend(|| output::note(&format!("going live\n{}", as_lines(&offer))))
            }
            Live::Retrying { text, .. } => {
                bar.suspend(|| output::note(&format!("warning: {}", one_line(&text))))
            }
            _ => {}
        }
    };
    let controls = Controls {
        listener: Box::new(listener),
        breakpoints: watch::channel(breakpoints).1,
        ..Controls::default()
    };
    let mut steps = Vec::new();
    let on_step = |_: &Cursor, stepped: Stepped| {
        if !args.json {
            // A failure to print must not lose a step that has been paid for.
            drop(bar.suspend(|| output::print_styled(&printer.step(&stepped))));
        }
        steps.push(step_json(&stepped));
    };
    let consent = if args.live {
        Consent::Flags(&layers)
    } else {
        Consent::Nobody
    };
    let stepping = async {
        match replay.breakpoint(&controls) {
            Some(stop) => Ok(stop),
            None => {
                replay
                    .run(until, consent, args.live, &controls, on_step)
                    .await
            }
        }
    };
    let stop = tokio::select! {
        biased;
        () = signal::termination() => None,
        stop = stepping => Some(stop),
    };
    bar.finish_and_clear();

    let fork = replay.fork_folder().map(Followed::folder).transpose()?;
    let fork = fork.as_ref().map(Followed::run);
    fork.inspect(|fork| output::note(&format!("fork: {}", fork.path.display())));
    let stop = stop.transpose()?;
    let diverged = if let Some(Stop::Diverged(divergence)) = &stop {
        Some(&**divergence)
    } else {
        None
    };
    if args.json {
        let error = match &stop {
            Some(Stop::Raised(traceback)) => Some(traceback),
            _ => None,
        };
        let fork = fork.map(|fork| fork.path.to_string_lossy());
        output::print_json(&json!({
            "steps": steps,
            "diverged": diverged.map(json::divergence),
            "fork": fork,
            "error": error,
        }))?;
    } else if let Some(divergence) = diverged {
        output::print_styled(&printer.divergence(divergence))?;
    }

    Ok(conclude(stop.as_ref(), fork, !steps.is_empty()))
}

/// Says why the replay has stopped, and what would go on from there. No `stop` means a signal.
fn conclude(stop: Option<&Stop>, fork: Option<&Run>, has_stepped: bool) -> Exit {
    let resume = fork.map_or(String::new(), |fork| {
        format!("\ngo on with: {}", launch::resume_command(fork))
    });
    let (exit, note) = match stop {
        None => (Exit::Interrupted, format!("interrupted{resume}")),
        Some(Stop::Arrived) => return Exit::Yes,
        Some(Stop::Finished) if !has_stepped => (
            Exit::Yes,
            "the run ends here; --from STEP replays this round".to_owned(),
        ),
        Some(Stop::Finished) => (Exit::Yes, "the run ends here".to_owned()),
        Some(Stop::Breakpoint(hit)) if fork.is_none() => {
            (Exit::Yes, format!("stopped at the breakpoint {hit}"))
        }
        Some(Stop::Breakpoint(hit)) => (
            Exit::Suspended,
            format!("stopped at the breakpoint {hit}{resume}"),
        ),
        Some(Stop::Raised(traceback)) => (
            Exit::No,
            format!("{traceback}\nthe step failed, and the state is as it was"),
        ),
        Some(Stop::Suspended(why)) => (
            Exit::Suspended,
            format!("suspended: {}{resume}", why.message),
        ),
        Some(Stop::Diverged(divergence)) if divergence.offer.is_empty() => {
            return Exit::from(&**divergence);
        }
        Some(Stop::Diverged(divergence)) => (
            Exit::from(&**divergence),
            format!(
                "nothing was sent. --live would go on in a fork, with:\n{}",
                as_lines(&divergence.offer)
            ),
        ),
    };
    output::note(&note);
    exit
}

pub(super) fn as_lines(offer: &[(String, String)]) -> String {
    Vec::from_iter(
        offer
            .iter()
            .map(|(label, text)| format!("  {label:<10} {text}")),
    )
    .join("\n")
}

fn step_json(
    Stepped {
        round,
        step,
        replies,
        tokens_spent,
        states,
    }: &Stepped,
) -> Value {
    json!({
        "round": round,
        "step": step.name,
        "source": replies.to_string().replace(' ', "_"),
        "note": step.note,
        "warnings": step.warnings,
        "tokens_spent": tokens_spent,
        "changes": json_patch::diff(&states[0], &states[1]),
    })
}
