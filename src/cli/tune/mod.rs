//! `loopscope tune`

mod judge;
mod sweep;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::sweep::Sweep;
use super::mapping::MapFlags;
use super::{Exit, json, output, paths};
use crate::compare::Tuning;
use crate::compare::what_if::WhatIf;
use crate::config::{LOOP_TOML, Layer};
use crate::render::Printer;
use crate::run::Run;
use crate::store::notes::Notes;
use crate::{sources, store, trial};

const OF_THE_JUDGE: [&str; 3] = ["task", "spot_check", "label"];

#[derive(clap::Args)]
#[command(
    after_help = "Without --live nothing is sent. Stopping earlier is certain, running past the \
                  recording is unknown, and new weights hold only for the recorded reports."
)]
pub struct Args {
    /// A snapshot, a run, a folder, a JSONL log or a LangGraph database
    #[arg(value_name = "PATH", default_value = store::RUNS_FOLDER)]
    paths: Vec<PathBuf>,
    /// A key of [stop], [rubric] or [rules], or budget.tokens; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Take a dimension out of the rubric; may be repeated
    #[arg(long, value_name = "DIMENSION")]
    remove: Vec<String>,
    /// Try each value in a range, ends included, as in stop.threshold=75..90:5
    #[arg(long, value_name = "KEY=FROM..TO[:STEP]", conflicts_with_all = OF_THE_JUDGE)]
    sweep: Option<Sweep>,
    /// Have the run, which is still going, take the values from its next round on
    #[arg(long, conflicts_with_all = OF_THE_JUDGE)]
    apply: bool,
    /// Show the change to loop.toml, or to the file of -c, and make it
    #[arg(long, conflicts_with_all = OF_THE_JUDGE)]
    save: bool,
    #[command(flatten)]
    map: MapFlags,
    /// Where forks and labels go
    #[arg(long, value_name = "DIR", default_value = store::RUNS_FOLDER)]
    out: PathBuf,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: judge::Args,
}

impl Args {
    /// The tuning, and the settings that say who re-judges.
    fn tuning(&self) -> Result<(Tuning, Vec<Layer>)> {
        let is_of_judge =
            |text: &&String| text.starts_with("models.") || text.starts_with("prompts.judge");
        let (of_judge, tuned): (Vec<_>, Vec<_>) = self
            .set
            .iter()
            .partition(|text| self.judge.judges() && is_of_judge(text));
        let mut tuning = Tuning::default();
        tuned
            .into_iter()
            .try_for_each(|text| tuning.assign(text).with_context(|| format!("--set {text}")))?;
        self.remove.iter().try_for_each(|name| {
            tuning.set(vec!["rubric".to_owned(), name.clone()], Value::Null)
        })?;
        Ok((
            tuning,
            of_judge
                .into_iter()
                .map(|text| Layer::assignment(text))
                .collect::<Result<_>>()?,
        ))
    }

    fn only_path(&self, flag: &str) -> Result<&PathBuf> {
        ensure!(self.paths.len() == 1, "{flag} takes one run");
        self.paths.first().context("give a run")
    }
}

impl Args {
    pub fn judges(&self) -> bool {
        self.judge.judges()
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let ((mut tuning, of_judge), reading) = (args.tuning()?, args.map.reading()?);
    let mut runs = paths::runs_to_analyse(&args.paths, &reading)?;
    // A sub-loop is counted in its parent.
    if !runs.iter().all(Run::is_sub_loop) {
        runs.retain(|run| !run.is_sub_loop());
    }
    // A run that has only just begun has no dimensions to show, and its settings decide.
    if !args.apply {
        tuning.check_names(&runs)?;
    }
    if let Some(run) = runs
        .first()
        .filter(|run| !run.dimensions().is_empty() || !args.apply)
    {
        tuning.weigh_new_dimensions(run);
    }
    if args.judge.judges() {
        return judge::rejudge(&args, tuning, of_judge, &reading).await;
    }
    if let Some(ours) = runs
        .iter()
        .find(|run| run.provenance.is_built_in())
        .filter(|_| runs.len() == 1 || args.save)
    {
        trial::check(&sources::open_run(&ours.path, &reading)?.0, &tuning)?;
    }
    if args.judge.checks_spots() {
        return judge::spot_check(&args, &runs, &tuning);
    }
    let (printer, notes) = (Printer::new()?, Notes::read(&args.out));
    let sweep = args
        .sweep
        .as_ref()
        .map(|sweep| sweep.over(&runs, &tuning))
        .transpose()?;
    if args.json {
        let mut object = as_json(&runs, &tuning);
        object["sweep"] = sweep
            .as_ref()
            .map_or(Value::Null, |points| sweep::as_json(&runs, points));
        output::print_json(&object)?;
    } else if let Some((asked, points)) = args.sweep.as_ref().zip(sweep) {
        output::print_styled(&printer.sweep(&asked.key(), &runs, &points))?;
    } else {
        output::print_styled(&printer.what_if(&runs, &tuning, &notes))?;
    }
    if args.apply {
        trial::apply(
            &sources::open_run(args.only_path("--apply")?, &reading)?.0,
            &tuning,
        )?;
        output::note("the run takes these values from its next round on");
    }
    if args.save {
        let run = runs
            .iter()
            .find(|run| run.provenance.is_built_in())
            .context("loop.toml does not steer your own loop; paste the values into its code")?;
        let saving = trial::Saving::new(
            args.judge.config.as_deref().unwrap_or(LOOP_TOML.as_ref()),
            &tuning,
            run,
        )?;
        output::note_styled(&printer.change(&saving.old, &saving.new));
        saving.write()?;
        output::note(&format!("saved {}", saving.path.display()));
    }
    Ok(Exit::Yes)
}

fn as_json(runs: &[Run], tuning: &Tuning) -> Value {
    json::runs(runs.iter().map(|run| {
        let own = WhatIf::of(run, tuning);
        json!({
            "name": run.name,
            "scores": Value::from_iter(own.scores.iter().map(|(_, score)| *score)),
            "stop_round": own.stop_round,
            "reason": own.ending.name(),
            "best_round": own.best_round,
            "accepted": own.stop_round.map(|_| own.is_accepted),
            "tokens_saved": own.tokens_saved.map(|usage| usage.tokens()),
            "caveats": own.caveats,
        })
    }))
}
