//! `loopscope compare`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use strum::VariantArray;

use super::mapping::MapFlags;
use super::{Exit, output, paths};
use crate::compare::groups::{Group, Measure, Verdict};
use crate::render::Printer;
use crate::trial::Comparison;

#[derive(clap::Args)]
pub struct Args {
    /// The runs before the change: a folder, a log, a database, or PATH#tag=NAME
    a: PathBuf,
    /// The runs after it
    b: PathBuf,
    #[command(flatten)]
    map: MapFlags,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let reading = args.map.reading()?.of_figures();
    let runs = |path| paths::runs_to_analyse(std::slice::from_ref(path), &reading);
    let (a, b) = rayon::join(|| runs(&args.a), || runs(&args.b));
    let names = [&args.a, &args.b].map(|path| path.to_string_lossy());
    report(
        &Comparison::of([&names[0], &names[1]], [a?, b?])?,
        args.json,
    )
}

pub fn report(comparison: &Comparison, as_json: bool) -> Result<Exit> {
    match as_json {
        true => output::print_json(&to_json(comparison))?,
        false => output::print_styled(&Printer::new()?.comparison(comparison))?,
    }
    Ok(match comparison.groups.verdict {
        Verdict::Worse => Exit::No,
        Verdict::Better | Verdict::CannotTell => Exit::Yes,
    })
}

/// The JSON of a trial that has not been run.
pub fn nothing_yet(why: &str) -> Value {
    json!({
        "groups": [],
        "paired": false,
        "warnings": [why],
        "differences": [],
        "diagnosed": [0, 0],
        "findings": [],
        "verdict": <&str>::from(Verdict::CannotTell),
        "reason": why,
    })
}

fn to_json(comparison: &Comparison) -> Value {
    let groups = &comparison.groups;
    let group = |group: &Group| {
        let means = Measure::VARIANTS
            .iter()
            .zip(&group.means)
            .map(|(it, mean)| (it.name(), json!(mean)));
        Value::from_iter(
            [("name", json!(group.name)), ("runs", json!(group.runs))]
                .into_iter()
                .chain(means),
        )
    };
    let differences = groups.differences.iter().map(|(measure, interval)| {
        let (low, high) = interval.bounds.unzip();
        json!({ "measure": measure.name(), "mean": interval.mean, "low": low, "high": high })
    });
    let findings = comparison.findings.iter().map(|(id, counts)| {
        json!({ "id": id, "runs": counts, "change": comparison.fate(*counts).map(<&str>::from) })
    });
    json!({
        "groups": Value::from_iter(groups.groups.iter().map(group)),
        "paired": groups.is_paired,
        "warnings": groups.warnings,
        "differences": Value::from_iter(differences),
        "diagnosed": comparison.diagnosed,
        "findings": Value::from_iter(findings),
        "verdict": <&str>::from(groups.verdict),
        "reason": groups.reason,
    })
}
