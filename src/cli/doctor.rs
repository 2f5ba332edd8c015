//! `loopscope doctor`

use std::path::PathBuf;

use anyhow::{Result, ensure};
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
    let is_number = args.threshold.is_none_or(f64::is_finite);
    ensure!(is_number, "--threshold must be a number");
    let runs = paths::runs_to_analyse(&args.paths, &args.map.reading()?)?;
    let diagnoses = Vec::from_iter(runs.iter().map(|run| diagnose(run, args.threshold)));
    if args.json {
        output::print_json(&json::runs(runs.iter().zip(&diagnoses).map(as_json)))?;
    } else {
        let printer = Printer::new()?;
        for (run, diagnosis) in runs.iter().zip(&diagnoses) {
            output::print_styled(&printer.diagnosis(run, diagnosis))?;
        }
    }
    let is_healthy = diagnoses.iter().all(|diagnosis| diagnosis.warnings() == 0);
    Ok(if is_healthy { Exit::Yes } else { Exit::No })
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
    json!({
        "name": run.name,
        "path": run.path.to_string_lossy(),
        "findings": Value::from_iter(findings),
        "gaps": Value::from_iter(gaps),
        "cannot_tell": Value::from_iter(diagnosis.unknown.iter().map(|(id, _)| *id)),
    })
}
