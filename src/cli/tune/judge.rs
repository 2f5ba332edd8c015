//! `tune --rejudge`, `--noise`, `--spot-check` and `--label`: what tests the judge itself.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::cli::flags::{CodeFlags, flag_layers};
use crate::cli::{Exit, json, output, progress};
use crate::compare::Tuning;
use crate::compare::calibration::{self, label_for};
use crate::config::{Layer, Layers};
use crate::record::Servers;
use crate::render::Printer;
use crate::run::{Gap, Run};
use crate::sources::{self, Reading};
use crate::store::notes::{Label, Note, Notes};
use crate::text::format::shell_word;
use crate::trial::{self, JudgeOptions, Rejudging};

#[derive(clap::Args)]
#[group(id = "judging")]
#[command(next_help_heading = "Testing the judge")]
#[command(group(clap::ArgGroup::new("code").requires("task")))]
pub struct Args {
    /// Price judging these rounds again, such as 2, 1,3, 2-4 or all
    #[arg(long, value_name = "ROUNDS", group = "task")]
    rejudge: Option<String>,
    /// Price judging one report this often: that of PATH@N, or else the best
    #[arg(long, value_name = "N", group = "task")]
    #[arg(value_parser = clap::value_parser!(u16).range(2..=100))]
    noise: Option<u16>,
    /// Go ahead with it, and save the result as a fork
    #[arg(long, requires = "task")]
    live: bool,
    /// Change the text of a recorded judge request; may be repeated
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"], requires = "task")]
    replace: Vec<String>,
    /// The model to judge with [default: the run's, or that of loop.toml]
    #[arg(long, value_name = "NAME", requires = "task")]
    judge_model: Option<String>,
    /// Its OpenAI-compatible server
    #[arg(long, value_name = "URL", requires = "task")]
    base_url: Option<String>,
    /// The settings file [default: ./loop.toml]
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print the report of an accepted run for you to score, without the judge's score
    #[arg(long, conflicts_with_all = ["task", "label", "json"])]
    pub spot_check: bool,
    /// Keep your score for the best report of PATH
    #[arg(long, value_name = "SCORE", conflicts_with_all = ["task", "json"])]
    pub label: Option<f64>,
    #[command(flatten)]
    code: CodeFlags,
}

impl Args {
    pub fn judges(&self) -> bool {
        self.rejudge.is_some() || self.noise.is_some()
    }
}

pub async fn rejudge(
    tune: &super::Args,
    tuning: Tuning,
    judge_layers: Vec<Layer>,
    reading: &Reading,
) -> Result<Exit> {
    let args = &tune.judge;
    let (followed, named) = sources::open_run(tune.only_path("judging again")?, reading)?;
    let run = followed.run();
    let default = named.or(run.best_round).map(|number| number.to_string());
    let rounds = args.rejudge.clone().or(default);
    let asked = Rejudging {
        rounds: Rejudging::rounds_in(&rounds.context("name a round, as in PATH@3")?, run)?,
        samples: args.noise.map(usize::from),
        tuning,
        replacements: args.replace.iter().cloned().tuples().collect(),
    };
    let mut layers = Layers::discover(args.config.as_deref())?;
    // The judge may have a server of its own, or share the worker's.
    let is_judge_named = args.judge_model.is_some()
        || layers.text("models.judge.model").is_some()
        || trial::has_judge_model(&followed);
    let (model, url) = (args.judge_model.clone(), args.base_url.clone());
    let judge_url = (url.clone()).filter(|_| is_judge_named && !args.code.is_given());
    layers.flags.extend(flag_layers([
        ("--judge-model", "models.judge.model", model),
        ("--base-url", "models.worker.base_url", url),
        ("--base-url", "models.judge.base_url", judge_url),
    ]));
    layers.flags.extend(judge_layers);
    let stepper = (args.code).stepper(|| Servers::for_code(&layers, Vec::new(), None))?;
    ensure!(
        stepper.iter().all(|stepper| stepper.recording.is_none()),
        "--recording cannot apply, as judging again makes new calls; leave it out"
    );
    let options = JudgeOptions {
        servers: None,
        layers,
        stepper,
        out: tune.out.clone(),
        is_confirmed: false,
    };

    let offer = trial::quote(&followed, &asked, &options).await?;
    output::note(&output::labelled(&offer));
    if !args.live {
        output::note("nothing was sent; add --live to go ahead");
        if tune.json {
            output::print_json(&json!({ "judge": null, "fork": null, "rounds": [] }))?;
        }
        return Ok(Exit::Yes);
    }
    let waiting = progress::spinner("judging");
    let done = progress::unless_interrupted(trial::rejudge(&followed, &asked, &options)).await;
    drop(waiting);
    let Some(done) = done.transpose()? else {
        return Ok(Exit::Interrupted);
    };
    if tune.json {
        let rows = done.rows.iter().map(|(old, verdict)| {
            let gaps = |gaps: &Option<Vec<Gap>>| {
                Some(Value::from_iter(gaps.as_ref()?.iter().map(json::gap)))
            };
            let new = &verdict.evaluation;
            json!({
                "round": verdict.round,
                "old_gaps": run.round(verdict.round).and_then(|round| gaps(&round.gaps)),
                "gaps": gaps(&verdict.gaps),
                "old": old.score(),
                "new": new.score(),
                "not_judged": new.not_judged,
                "dimensions": new.dimensions,
            })
        });
        output::print_json(&json!({
            "judge": done.judge,
            "fork": done.fork.to_string_lossy(),
            "rounds": Value::from_iter(rows),
        }))?;
    } else {
        output::print_styled(&Printer::new()?.rejudged(run, &done, &Notes::read(&tune.out)))?;
    }
    Ok(Exit::Yes)
}

/// Keeps the score that a person has given to the best report of a run.
pub fn label(out: &Path, runs: &[Run], tuning: &Tuning, person: f64) -> Result<Exit> {
    let [run] = runs else {
        bail!("--label takes one run, and that is {}", runs.len())
    };
    let label = label_for(run).context("the run has no judged report")?;
    let most = run.scale().most();
    let is_in_scale = (0.0..=most).contains(&person);
    ensure!(
        is_in_scale,
        "--label {person}: give a score from 0 to {most}"
    );
    Notes::add(out, &Note::Label(Label { person, ..label }))?;
    output::print_styled(&Printer::new()?.what_if(runs, tuning, &Notes::read(out)))?;
    Ok(Exit::Yes)
}

pub fn spot_check(out: &Path, runs: &[Run], tuning: &Tuning) -> Result<Exit> {
    if let Some(run) = calibration::spot_check(runs, tuning, &Notes::read(out).labels)
        && let Some(report) = (run.best_round).and_then(|best| run.round(best)?.report.as_ref())
    {
        output::print(report)?;
        let (path, most) = (shell_word(&run.path.to_string_lossy()), run.scale().most());
        output::note(&format!(
            "score it from 0 to {most}, with: loopscope tune {path} --label SCORE"
        ));
    } else {
        output::note(
            "no spot check is due: one accepted run in five is offered. Your own loop's runs \
             count as accepted only under --set stop.threshold=N",
        );
    }
    Ok(Exit::Yes)
}
