//! `loopscope tune`

mod judge;
mod sweep;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::sweep::Sweep;
use super::mapping::MapFlags;
use super::{Exit, json, output, paths};
use crate::compare::Tuning;
use crate::compare::what_if::WhatIf;
use crate::config::{LOOP_TOML, Layer};
use crate::infer::Mapping;
use crate::render::Printer;
use crate::run::Run;
use crate::sources::Reading;
use crate::store::RunFolder;
use crate::store::notes::Notes;
use crate::{sources, store, trial};

const JUDGE_FLAGS: [&str; 3] = ["task", "spot_check", "label"];

#[derive(clap::Args)]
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
    #[arg(long, value_name = "KEY=FROM..TO[:STEP]", conflicts_with_all = JUDGE_FLAGS)]
    sweep: Option<Sweep>,
    /// Have the run, which is still going, take the values from its next round on
    #[arg(long, conflicts_with_all = JUDGE_FLAGS)]
    apply: bool,
    /// Show the change to loop.toml, or to the file of -c, and make it. For your own loop, declare
    /// the values as its policy and rubric, in loopscope-map.toml
    #[arg(long, conflicts_with_all = JUDGE_FLAGS)]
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
    pub judge: judge::Args,
}

impl Args {
    /// The tuning, and the settings that say who re-judges.
    fn tuning(&self) -> Result<(Tuning, Vec<Layer>)> {
        let (mut tuning, mut judge_layers) = (Tuning::default(), Vec::new());
        for text in &self.set {
            let is_for_judge = text.starts_with("models.") || text.starts_with("prompts.judge");
            if is_for_judge && self.judge.judges() {
                judge_layers.push(Layer::assignment(text)?);
            } else {
                (tuning.assign(text)).with_context(|| format!("--set {text}"))?;
            }
        }
        for name in &self.remove {
            tuning.set(vec!["rubric".to_owned(), name.clone()], Value::Null)?;
        }
        Ok((tuning, judge_layers))
    }

    fn only_path(&self, flag: &str) -> Result<&PathBuf> {
        ensure!(self.paths.len() == 1, "{flag} takes one run");
        self.paths.first().context("give a run")
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let ((mut tuning, judge_layers), reading) = (args.tuning()?, args.map.reading()?);
    let mut runs = paths::runs_to_analyse(&args.paths, &reading)?;
    // A sub-loop is counted in its parent.
    if !runs.iter().all(Run::is_sub_loop) {
        runs.retain(|run| !run.is_sub_loop());
    }
    // A run that has only just begun has no dimensions to show, and its settings decide.
    if !args.apply {
        tuning.check_names(&runs)?;
    }
    if let Some(run) = runs.first()
        && !(args.apply && run.dimensions().is_empty())
    {
        tuning.weigh_new_dimensions(run);
    }
    if args.judge.judges() {
        return judge::rejudge(&args, tuning, judge_layers, &reading).await;
    }
    let built_in = runs.iter().find(|run| run.provenance.is_built_in());
    if let Some(run) = built_in.filter(|_| runs.len() == 1 || args.save) {
        trial::check(&sources::open_run(&run.path, &reading)?.0, &tuning)?;
    }
    if let Some(score) = args.judge.label {
        return judge::label(&args.out, &runs, &tuning, score);
    } else if args.judge.spot_check {
        return judge::spot_check(&args.out, &runs, &tuning);
    }
    let printer = Printer::new()?;
    let points = args.sweep.as_ref().map(|sweep| sweep.over(&runs, &tuning));
    let points = points.transpose()?;
    if args.json {
        let mut object = json::runs(as_json(&runs, &tuning));
        object["sweep"] = json!(points.map(|points| sweep::as_json(&runs, &points)));
        output::print_json(&object)?;
    } else if let Some((sweep, points)) = args.sweep.as_ref().zip(points) {
        output::print_styled(&printer.sweep(&sweep.key.join("."), &runs, &points))?;
    } else {
        output::print_styled(&printer.what_if(&runs, &tuning, &Notes::read(&args.out)))?;
    }
    if args.apply {
        let (followed, _) = sources::open_run(args.only_path("--apply")?, &reading)?;
        trial::apply(&followed, &tuning)?;
        output::note("the run takes these values from its next round on");
    }
    if args.save {
        let run = built_in
            .or(runs.first())
            .context("there is no run to save for")?;
        let file = match built_in {
            Some(_) => args.judge.config.clone().unwrap_or(LOOP_TOML.into()),
            None => map_file(&args.paths[0], run, &reading)?,
        };
        let saving = trial::Saving::new(&file, &tuning, run)?;
        output::note_styled(&printer.change(&saving.old, &saving.new));
        saving.write()?;
        output::note(&format!("saved {}", saving.path.display()));
    }
    Ok(Exit::Yes)
}

/// The map file of the folder that was named, or else that beside the run.
fn map_file(named: &Path, run: &Run, reading: &Reading) -> Result<PathBuf> {
    Ok(match named.is_dir() && RunFolder::at(named).is_none() {
        true => Mapping::file_in(named),
        false => Mapping::file_in(
            sources::open_run(&run.path, reading)?
                .0
                .location()
                .place()
                .0,
        ),
    })
}

fn as_json(runs: &[Run], tuning: &Tuning) -> impl Iterator<Item = Value> {
    runs.iter().map(|run| {
        let what_if = WhatIf::of(run, tuning);
        json!({
            "name": run.name,
            "scores": Value::from_iter(what_if.scores.iter().map(|(_, score)| *score)),
            "stop_round": what_if.stop_round,
            "reason": what_if.ending.name(),
            "best_round": what_if.best_round,
            "accepted": what_if.stop_round.map(|_| what_if.is_accepted),
            "tokens_saved": what_if.tokens_saved.map(|usage| usage.tokens()),
            "reproduces_stop": what_if.reproduces,
            "caveats": what_if.caveats,
        })
    })
}
