//! `loopscope doctor`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::mapping::MapFlags;
use super::{Exit, json, output, paths};
use crate::doctor::{Diagnosis, diagnose};
use crate::render::Printer;
use crate::run::Run;
use crate::store;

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
}

pub fn run(args: &Args) -> Result<Exit> {
    anyhow::ensure!(
        args.threshold.is_none_or(f64::is_finite),
        "--threshold must be a number"
    );
    let runs = paths::runs_to_analyse(&args.paths, &args.map.reading()?)?;
    let diagnoses = Vec::from_iter(runs.iter().map(|run| (run, diagnose(run, args.threshold))));
    if args.json {
        output::print_json(&json::runs(
            diagnoses.iter().map(|(run, own)| as_json(run, own)),
        ))?;
    } else {
        let printer = Printer::new()?;
        diagnoses
            .iter()
            .try_for_each(|(run, own)| output::print_styled(&printer.diagnosis(run, own)))?;
    }
    Ok(if diagnoses.iter().any(|(_, own)| own.warnings() > 0) {
        Exit::No
    } else {
        Exit::Yes
    })
}

fn as_json(run: &Run, diagnosis: &Diagnosis) -> Value {
    let findings = diagnosis.findings.iter().map(|own| {
        let versions = own.exhibits.iter().zip(&own.rounds).map(
            |(own, round)| json!({ "round": round, "text": own.text, "feedback": own.feedback }),
        );
        json!({
            "id": own.id,
            "severity": own.severity(),
            "rounds": own.rounds,
            "evidence": own.evidence,
            "advice": own.advice,
            "versions": Value::from_iter(versions),
        })
    });
    let gaps = diagnosis.ledger.iter().map(|entry| {
        json!({
            "section": entry.gap().section,
            "problem": entry.gap().problem,
            "rounds": entry.rounds(),
            "verdict": entry.verdict.map(|own| own.name()),
            "why": match entry.verdict {
                Some(_) => entry.reason().to_owned(),
                None => format!("cannot tell, as {}", entry.reason()),
            },
        })
    });
    json!({
        "name": run.name,
        "path": run.path.to_string_lossy(),
        "findings": Value::from_iter(findings),
        "gaps": Value::from_iter(gaps),
        "cannot_tell": Value::from_iter(diagnosis.unknown.iter().map(|(id, _)| *id)),
    })
}
