//! `loopscope doctor`

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::flags::flag_layers;
use super::mapping::MapFlags;
use super::{Exit, json, output, paths, progress};
use crate::config::Layers;
use crate::doctor::prompts::Ingredient;
use crate::doctor::{Diagnosis, Given, Health, diagnose};
use crate::render::Printer;
use crate::run::Run;
use crate::store::{self, notes::Notes};
use crate::trial::{Claim, SecondOpinion};

#[derive(clap::Args)]
pub struct Args {
    /// A snapshot, a run, a folder, a JSONL log or a LangGraph database; PATH@3 stops at round 3
    #[arg(value_name = "PATH", default_value = store::RUNS_FOLDER)]
    paths: Vec<PathBuf>,
    /// The score at which your own loop accepts a report
    #[arg(long, value_name = "SCORE")]
    threshold: Option<f64>,
    #[command(flatten)]
    map: MapFlags,
    /// Print the findings and the gap ledger as JSON
    #[arg(long)]
    json: bool,
    /// Price a second opinion from your own model, on what words cannot settle
    #[arg(long, help_heading = ASKING)]
    ask: bool,
    /// Go ahead and ask; the same question again is free
    #[arg(long, requires = "ask", help_heading = ASKING)]
    live: bool,
    /// The model to ask [default: the judge of loop.toml]
    #[arg(long, value_name = "NAME", requires = "ask", help_heading = ASKING)]
    model: Option<String>,
    /// Its OpenAI-compatible server
    #[arg(long, value_name = "URL", requires = "ask", help_heading = ASKING)]
    base_url: Option<String>,
    /// The settings file [default: ./loop.toml]
    #[arg(short, long, value_name = "FILE", requires = "ask", help_heading = ASKING)]
    config: Option<PathBuf>,
    /// Where the judge's measured noise and second opinions are kept
    #[arg(long, value_name = "DIR", default_value = store::RUNS_FOLDER)]
    out: PathBuf,
}

const ASKING: &str = "A second opinion";

pub async fn run(args: &Args) -> Result<Exit> {
    let is_number = args.threshold.is_none_or(f64::is_finite);
    ensure!(is_number, "--threshold must be a number");
    let runs = paths::runs_to_analyse(&args.paths, &args.map.reading()?)?;
    let notes = Notes::read(&args.out);
    let given = |run| Given {
        threshold: args.threshold,
        ..Given::by(&notes, run)
    };
    let diagnoses: Vec<_> = runs
        .par_iter()
        .map(|run| diagnose(run, given(run)))
        .collect();
    let claims = match (args.ask, &runs[..]) {
        (false, _) => None,
        (true, [run]) => second_opinion(args, run, &diagnoses[0], &notes).await?,
        (true, _) => bail!("--ask takes one run, and that is {}; name one", runs.len()),
    };
    if args.json {
        let mut object = json::runs(runs.iter().zip(&diagnoses).map(as_json));
        if let Some(claims) = &claims {
            let claim =
                |it: &Claim| json!({ "claim": it.text, "quote": it.quote, "round": it.round });
            object["runs"][0]["second_opinion"] = claims.iter().map(claim).collect();
        }
        output::print_json(&object)?;
    } else {
        let printer = Printer::new()?;
        for (run, diagnosis) in runs.iter().zip(&diagnoses) {
            output::print_styled(&printer.diagnosis(run, diagnosis, claims.as_deref()))?;
        }
    }
    Ok(match () {
        () if diagnoses.iter().any(|it| it.warnings() > 0) => Exit::No,
        () if diagnoses
            .iter()
            .all(|it| it.answer.health == Health::CannotTell) =>
        {
            Exit::BadInput
        }
        () => Exit::Yes,
    })
}

/// Absent where nothing was asked, or nothing came of it.
async fn second_opinion(
    args: &Args,
    run: &Run,
    diagnosis: &Diagnosis,
    notes: &Notes,
) -> Result<Option<Vec<Claim>>> {
    let mut layers = Layers::discover(args.config.as_deref())?;
    let has_judge = layers.text("models.judge.model").is_some();
    let role = if has_judge {
        "models.judge"
    } else {
        "models.worker"
    };
    layers.flags.extend(flag_layers([
        ("--model", &format!("{role}.model"), args.model.clone()),
        (
            "--base-url",
            &format!("{role}.base_url"),
            args.base_url.clone(),
        ),
    ]));
    let opinion = SecondOpinion::new(run, diagnosis, &layers)?;
    if let Some(claims) = opinion.remembered(notes) {
        output::note("this second opinion was given before, so nothing was sent");
        return Ok(Some(claims));
    }
    let model = &opinion.model;
    output::note(&output::labelled(&[
        (
            "model".to_owned(),
            format!(
                "{} at {}, key from {}",
                model.model, model.base_url, model.api_key_env
            ),
        ),
        ("price".to_owned(), opinion.price().as_quote()),
    ]));
    if !args.live {
        output::note("nothing was sent; add --live to go ahead");
        return Ok(None);
    }
    let _waiting = progress::spinner("asking");
    let asked = opinion.ask(&args.out).await;
    Ok(asked
        .inspect_err(|error| output::note(&format!("warning: no second opinion: {error:#}")))
        .ok())
}

fn as_json((run, diagnosis): (&Run, &Diagnosis)) -> Value {
    let findings = diagnosis.findings.iter().map(|finding| {
        let versions = finding.exhibits.iter().zip(&finding.rounds).map(|(exhibit, round)| {
            json!({ "round": round, "text": exhibit.text, "feedback": exhibit.feedback })
        });
        json!({
            "id": finding.id,
            "severity": finding.severity(),
            "rounds": finding.rounds,
            "evidence": finding.evidence,
            "advice": finding.advice,
            "remedies": Value::from_iter(finding.remedies.iter().map(|it| json!({ "id": it.id, "text": it.text }))),
            "follows_from": finding.follows_from,
            "versions": Value::from_iter(versions),
        })
    });
    let gaps = diagnosis.ledger.iter().map(|entry| {
        json!({
            "section": entry.gap().section,
            "problem": entry.gap().problem,
            "rounds": entry.rounds(),
            "verdict": entry.verdict.map(|verdict| verdict.name()),
            "why": match entry.verdict {
                Some(_) => entry.reason().to_owned(),
                None => format!("cannot tell, as {}", entry.reason()),
            },
        })
    });
    let prompts = diagnosis.prompts.iter().map(|prompt| {
        let tokens = Value::from_iter(
            Ingredient::ALL
                .map(Ingredient::name)
                .into_iter()
                .zip(prompt.tokens),
        );
        json!({ "round": prompt.round, "tokens": tokens, "has_feedback": prompt.has_feedback })
    });
    json!({
        "name": run.name,
        "health": diagnosis.answer.health.name(),
        "summary": diagnosis.answer.summary,
        "prompts": Value::from_iter(prompts),
        "path": run.path.to_string_lossy(),
        "findings": Value::from_iter(findings),
        "gaps": Value::from_iter(gaps),
        "cannot_tell": Value::from_iter(diagnosis.unknown.iter().map(|(id, _)| *id)),
    })
}
