//! `tune --rejudge`, `--noise`, `--spot-check` and `--label`: what tests the judge itself.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::cli::flags::CodeFlags;
use crate::cli::replay::as_lines;
use crate::cli::{Exit, drive, output};
use crate::compare::Tuning;
use crate::compare::calibration::{self, label_for};
use crate::config::{Layer, Layers};
use crate::record::Servers;
use crate::render::Printer;
use crate::run::Run;
use crate::signal;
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
    spot_check: bool,
    /// Keep your score for the best report of PATH
    #[arg(long, value_name = "SCORE", conflicts_with_all = ["task", "json"])]
    label: Option<f64>,
    #[command(flatten)]
    code: CodeFlags,
}

impl Args {
    pub fn judges(&self) -> bool {
        self.rejudge.is_some() || self.noise.is_some()
    }

    pub fn checks_spots(&self) -> bool {
        self.spot_check || self.label.is_some()
    }
}

pub async fn rejudge(
    all: &super::Args,
    tuning: Tuning,
    of_judge: Vec<Layer>,
    reading: &Reading,
) -> Result<Exit> {
    let args = &all.judge;
    let (followed, named) = sources::open_run(all.only_path("judging again")?, reading)?;
    let run = followed.run();
    let rounds = args
        .rejudge
        .clone()
        .or(named.or(run.best_round).map(|number| number.to_string()));
    let asked = Rejudging {
        rounds: Rejudging::rounds_in(&rounds.context("name a round, as in PATH@3")?, run)?,
        samples: args.noise.map(usize::from),
        tuning,
        replacements: args
            .replace
            .chunks_exact(2)
            .map(|pair| (pair[0].clone(), pair[1].clone()))
            .collect(),
    };
    let mut layers = Layers::discover(args.config.as_deref())?;
    // The judge may have a server of its own, or share the worker's.
    let is_judge_named = args.judge_model.is_some()
        || layers.text("models.judge.model").is_some()
        || trial::has_judge_model(&followed);
    let judge_url = args
        .base_url
        .clone()
        .filter(|_| is_judge_named && !args.code.is_given());
    let named = [
        ("--judge-model", "models.judge.model", &args.judge_model),
        ("--base-url", "models.worker.base_url", &args.base_url),
        ("--base-url", "models.judge.base_url", &judge_url),
    ];
    layers.flags.extend(
        named
            .into_iter()
            .filter_map(|(flag, key, value)| Some(Layer::new(flag, key, value.clone()?)))
            .chain(of_judge),
    );
    let stepper = args
        .code
        .stepper(|| Servers::for_code(&layers, Vec::new(), None))?;
    ensure!(
        stepper
            .as_ref()
            .is_none_or(|stepper| stepper.recording.is_none()),
        "--recording cannot apply, as judging again makes new calls; leave it out"
    );
    let means = JudgeOptions {
        servers: None,
        layers,
        stepper,
        out: all.out.clone(),
        is_confirmed: false,
    };

    let offer = trial::quote(&followed, &asked, &means).await?;
    output::note(&as_lines(&offer));
    if !args.live {
        output::note("nothing was sent; add --live to go ahead");
        return if all.json {
            output::print_json(&json!({ "judge": null, "fork": null, "rounds": [] }))
                .map(|()| Exit::Yes)
        } else {
            Ok(Exit::Yes)
        };
    }
    let waiting = drive::spinner("judging");
    let done = tokio::select! {
        done = trial::rejudge(&followed, &asked, &means) => done?,
        () = signal::termination() => return Ok(Exit::Interrupted),
    };
    drop(waiting);
    if all.json {
        let rows = done.rows.iter().map(|(round, old, new)| {
            json!({
                "round": round,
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
        output::print_styled(&Printer::new()?.rejudged(run, &done, &Notes::read(&all.out)))?;
    }
    Ok(Exit::Yes)
}

pub fn spot_check(all: &super::Args, runs: &[Run], tuning: &Tuning) -> Result<Exit> {
    if let Some(person) = all.judge.label {
        let [run] = runs else {
            anyhow::bail!("--label takes one run, and that is {}", runs.len())
        };
        let (label, most) = (
            label_for(run).context("the run has no judged report")?,
            run.scale().most(),
        );
        ensure!(
            (0.0..=most).contains(&person),
            "--label {person}: give a score from 0 to {most}"
        );
        Notes::add(&all.out, &Note::Label(Label { person, ..label }))?;
        return output::print_styled(&Printer::new()?.what_if(
            runs,
            tuning,
            &Notes::read(&all.out),
        ))
        .map(|()| Exit::Yes);
    }
    let offered = calibration::spot_check(runs, tuning, &Notes::read(&all.out).labels);
    let Some((run, report)) =
        offered.and_then(|run| Some((run, run.round(label_for(run)?.round)?.report.as_ref()?)))
    else {
        output::note(
            "no spot check is due: one accepted run in five is offered. Your own loop's runs \
             count as accepted only under --set stop.threshold=N",
        );
        return Ok(Exit::Yes);
    };
    output::print(report)?;
    let path = shell_word(&run.path.to_string_lossy());
    output::note(&format!(
        "score it from 0 to {}, with: loopscope tune {path} --label SCORE",
        run.scale().most()
    ));
    Ok(Exit::Yes)
}
