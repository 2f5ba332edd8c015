//! `loopscope try`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::flags::{Ignored, flag_layers};
use super::mapping::MapFlags;
use super::{Exit, compare, output, progress};
use crate::config::{Layer, Layers};
use crate::doctor::{Given, diagnose};
use crate::record::{self, Servers};
use crate::run::Rewrite;
use crate::trial::{Change, Ending, Program, Setup, Trial};
use crate::{signal, sources, store};

const CHANGE: &str = "The change";

#[derive(clap::Args)]
pub struct Args {
    /// The run to fork; RUN@3 keeps it to the end of round 3 [default: the rounds before the
    /// remedy's finding, or else round 1]
    #[arg(value_name = "RUN")]
    path: PathBuf,
    /// A remedy that the doctor names for the run; may be repeated
    #[arg(long, value_name = "ID", help_heading = CHANGE)]
    remedy: Vec<String>,
    /// Other words in the prompts; may be repeated
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"], allow_hyphen_values = true, help_heading = CHANGE)]
    replace: Vec<String>,
    /// Any key of loop.toml; may be repeated. A budget, a price or a server is no change, and holds
    /// for the whole trial
    #[arg(long, value_name = "KEY=VALUE", help_heading = CHANGE)]
    set: Vec<String>,
    /// A change to the state at the fork, as for replay; for a program, to its first request after
    /// the fork, as for record
    #[arg(long, value_name = "PATH=VALUE", help_heading = CHANGE)]
    edit: Vec<String>,
    /// How many forks to run with the change, and as many without
    #[arg(long, value_name = "N", default_value_t = Trial::USUAL_REPEATS as u16)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=200))]
    repeat: u16,
    /// Go ahead, and make the calls
    #[arg(long)]
    live: bool,
    /// The settings file [default: ./loop.toml, if there is one]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The model server, for both sides
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The SearXNG server, for both sides
    #[arg(long, value_name = "URL")]
    searxng: Option<String>,
    /// The folder of sources, for both sides
    #[arg(long, value_name = "DIR")]
    sources: Option<String>,
    #[command(flatten)]
    ignored: Ignored,
    /// Where the program saves its snapshots or its database
    #[arg(long, value_name = "PATH", default_value = ".", requires = "command")]
    watch: PathBuf,
    #[command(flatten)]
    map: MapFlags,
    /// Where to make the trial's folder
    #[arg(long, value_name = "DIR", default_value = store::RUNS_FOLDER)]
    out: PathBuf,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
    /// The program and its arguments, if the run is a recording
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// Whether an assignment says what a trial may reach or spend, and not what it tries.
fn is_setup(assignment: &str) -> bool {
    let key = assignment.split('=').next().unwrap_or_default().trim();
    matches!(
        Vec::from_iter(key.split('.'))[..],
        ["budget", "tokens" | "cost" | "seconds"]
            | ["models", _, "price" | "base_url" | "api_key_env", ..]
            | ["search", "searxng" | "allow_private"]
    )
}

fn prepare(args: Args) -> Result<Trial> {
    let reading = args.map.reading()?;
    let (path, after) = sources::split_round(&args.path)
        .map_or((&*args.path, None), |(path, round)| (path, Some(round)));
    let (followed, named) = sources::open_run(path, &reading)?;
    let run = followed.run().clone();
    let (setup, settings): (Vec<_>, Vec<_>) = args.set.into_iter().partition(|it| is_setup(it));
    let mut layers = Layers::discover(args.config.as_deref())?;
    layers.flags = flag_layers([
        ("--base-url", "models.worker.base_url", args.base_url),
        ("--searxng", "search.searxng", args.searxng),
        ("--sources", "search.folder", args.sources),
    ]);
    for assignment in &setup {
        layers.flags.push(Layer::assignment(assignment)?);
    }
    let rewrites = args
        .replace
        .into_iter()
        .tuples()
        .map(|(old, new)| Rewrite::new(old, new));
    let mut change = Change {
        settings,
        edits: args.edit,
        rewrites: rewrites.collect(),
        after: None,
    };
    if !args.remedy.is_empty() {
        let diagnosis = diagnose(&run, Given::default());
        args.remedy
            .iter()
            .try_for_each(|id| change.add_remedy(id, &diagnosis, &run))?;
    }
    let program = match args.command.is_empty() {
        true => None,
        false => Some(Program {
            servers: Servers::for_code(
                &layers,
                args.ignored.ignore,
                record::script(&args.command),
            )?,
            command: args.command,
            watch: args.watch,
        }),
    };
    let setup = Setup::new(layers, program, reading)?;
    Trial::new(
        run,
        after.or(named),
        change,
        args.repeat.into(),
        setup,
        &args.out,
    )
}

pub async fn run(args: Args) -> Result<Exit> {
    let (is_live, as_json) = (args.live, args.json);
    let trial = prepare(args)?;
    let stopped_short = |why: &str, exit| {
        output::note(why);
        as_json
            .then(|| output::print_json(&compare::nothing_yet(why)))
            .transpose()?;
        Ok(exit)
    };
    if trial.forks_left() == 0 {
        output::note("this trial has been run before, so nothing was sent");
    } else {
        output::note(&output::labelled(&trial.quote()?));
        if !is_live {
            return stopped_short("nothing was sent; add --live to go ahead", Exit::Yes);
        }
        let bar = progress::bar(2 * trial.repeats);
        let on_fork = |done: usize, side: &str| {
            bar.set_position(done as u64);
            bar.set_message(format!("{side} the change"));
        };
        let ending = trial.run(on_fork, signal::termination()).await;
        bar.finish_and_clear();
        let again = "the same command goes on without paying again";
        match ending? {
            Ending::Done => output::note(""),
            Ending::Interrupted => {
                return stopped_short(&format!("interrupted; {again}"), Exit::Interrupted);
            }
            Ending::Suspended(why) => {
                let why = format!("suspended: {why}\n{again}");
                return stopped_short(&why, Exit::Suspended);
            }
        }
    }
    let comparison = trial.compare()?;
    let exit = compare::report(&comparison, as_json)?;
    output::note(&format!("\nthe forks are in {}", trial.folder().display()));
    output::note_all(trial.how_to_keep(comparison.groups.verdict));
    Ok(exit)
}
