//! `loopscope replay`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::flags::{Breakpoints, CodeFlags, Ignored, SettingFlags};
use super::mapping::MapFlags;
use super::{Exit, json, output, progress};
use crate::compare::diff::edit;
use crate::config::Layers;
use crate::engine::{Live, step_index};
use crate::launch;
use crate::record::Servers;
use crate::render::Printer;
use crate::replay::{Consent, Cursor, Edit, Stepped, Stop, Until};
use crate::run::Run;
use crate::sources::{self, Followed};
use crate::store::{self, Position};

#[derive(clap::Args)]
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

/// Places the cursor, makes the edits and, if asked, saves the fork.
fn prepare(args: &Args, layers: &Layers) -> Result<Cursor> {
    let (followed, named) = sources::open_run(&args.path, &args.map.reading()?)?;
    let run = followed.run().clone();
    let stepper = args.code.stepper(|| {
        let layers = args.settings.clone().layers(None)?;
        Servers::for_code(&layers, args.ignored.ignore.clone(), None)
    })?;
    // External code needs a state to start from, and the latest is the likeliest.
    let needs_state = stepper.is_some() && run.start.is_none();
    let last = run.rounds.last().map(|round| round.number);
    let named = named.or(last.filter(|_| needs_state));
    let mut replay = Cursor::new(followed, stepper, args.out.clone())?;
    // The user's graph may have nodes that no saved state names.
    if !args.code.is_given() {
        args.breakpoints.check(&run.all_steps())?;
    }
    let round = named.unwrap_or(run.rounds.first().map_or(1, |round| round.number));
    replay.seek(match &args.from {
        Some(name) => {
            let step = step_index(&run.steps_of(round), name).context("--from")?;
            Position { round, step }
        }
        None if named.is_some() => Position::start_of(round + 1),
        None => Position::start_of(round),
    })?;
    refuse_idle_flags(args, layers, &replay)?;
    if run.provenance.is_built_in() {
        replay.edit(Edit::Flags(layers.flags.clone()))?;
    }
    for assignment in &args.edit {
        let (path, value) = edit::assignment(assignment)?;
        let edited = replay.edit(Edit::State(path, value));
        edited.with_context(|| format!("--edit {assignment}"))?;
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
    let until = match args.until.as_deref() {
        Some("round") => Until::Round,
        Some(_) => Until::End,
        None => Until::Steps(args.steps.unwrap_or(1)),
    };
    let bar = progress::spinner("replaying");
    let shown = bar.clone();
    let controls = progress::controls(args.breakpoints.at, move |news| match news {
        Live::Step { round, step, .. } => shown.set_message(format!("round {round} · {step}")),
        Live::Announced(offer) => {
            shown.suspend(|| output::note(&format!("going live\n{}", output::labelled(&offer))));
        }
        Live::Trouble { text, .. } => progress::note(&shown, &format!("warning: {text}")),
        _ => {}
    });
    let (mut steps, mut state, mut has_stepped) = (Vec::new(), replay.state(), false);
    let on_step = |cursor: &Cursor, stepped: Stepped| {
        let before = std::mem::replace(&mut state, cursor.state());
        let states = [&*before, &*state];
        has_stepped = true;
        if args.json {
            steps.push(step_json(&stepped, states));
        } else {
            // A failure to print must not lose a step that has been paid for.
            drop(bar.suspend(|| output::print_styled(&printer.step(&stepped, states))));
        }
    };
    let consent = match args.live {
        true => Consent::Flags(&layers),
        false => Consent::Nobody,
    };
    let stop = match replay.breakpoint(&controls) {
        Some(stop) => Some(Ok(stop)),
        None => {
            let stepping = replay.run(until, consent, args.live, &controls, on_step);
            progress::unless_interrupted(stepping).await
        }
    };
    bar.finish_and_clear();

    let fork = replay.fork_folder().map(Followed::folder).transpose()?;
    let fork = fork.as_ref().map(Followed::run);
    fork.inspect(|fork| output::note(&format!("fork: {}", fork.path.display())));
    let stop = stop.transpose()?;
    let (diverged, error) = match &stop {
        Some(Stop::Diverged(divergence)) => (Some(&**divergence), None),
        Some(Stop::Raised(traceback)) => (None, Some(traceback)),
        _ => (None, None),
    };
    if args.json {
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

    Ok(conclude(stop.as_ref(), fork, has_stepped))
}

/// Says why the replay has stopped, and what would go on from there. No `stop` means a signal.
fn conclude(stop: Option<&Stop>, fork: Option<&Run>, has_stepped: bool) -> Exit {
    let resume = fork.map_or(String::new(), |fork| {
        format!("\ngo on with: {}", launch::resume_command(fork))
    });
    let note = match stop {
        None => format!("interrupted{resume}"),
        Some(Stop::Arrived) => return Exit::Yes,
        Some(Stop::Finished) if has_stepped => "the run ends here".to_owned(),
        Some(Stop::Finished) => "the run ends here; --from STEP replays this round".to_owned(),
        Some(Stop::Breakpoint(hit)) => format!("stopped at the breakpoint {hit}{resume}"),
        Some(Stop::Raised(error)) => {
            format!("{error}\nthe step failed, and the state is as it was")
        }
        Some(Stop::Suspended(why)) => format!("suspended: {}{resume}", why.message),
        Some(Stop::Diverged(divergence)) => match output::labelled(&divergence.offer) {
            offer if offer.is_empty() => return Exit::from(&**divergence),
            offer => format!("nothing was sent. --live would go on in a fork, with:\n{offer}"),
        },
    };
    output::note(&note);
    match stop {
        None => Exit::Interrupted,
        Some(Stop::Breakpoint(_)) if fork.is_none() => Exit::Yes,
        Some(Stop::Arrived | Stop::Finished) => Exit::Yes,
        Some(Stop::Breakpoint(_) | Stop::Suspended(_)) => Exit::Suspended,
        Some(Stop::Raised(_)) => Exit::No,
        Some(Stop::Diverged(divergence)) => Exit::from(&**divergence),
    }
}

fn step_json(stepped: &Stepped, [before, after]: [&Value; 2]) -> Value {
    let step = &stepped.step;
    json!({
        "round": stepped.round,
        "step": step.name,
        "source": stepped.replies.to_string().replace(' ', "_"),
        "note": step.note,
        "warnings": step.warnings,
        "tokens_spent": stepped.tokens_spent,
        "changes": json_patch::diff(before, after),
    })
}
