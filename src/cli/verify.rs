//! `loopscope verify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Exit, json, output};
use crate::render::Printer;
use crate::replay::{Verification, verify};
use crate::run::{Provenance, Run};
use crate::sources::{self, Followed, Opened, Reading};
use crate::store::{self, RunFolder, Snapshot};
use crate::text::format::{plural, shell_word};

#[derive(clap::Args)]
pub struct Args {
    /// A snapshot, a run or a folder of runs
    #[arg(value_name = "PATH", default_value = store::RUNS_FOLDER)]
    paths: Vec<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: &Args) -> Result<Exit> {
    let printer = Printer::new()?;
    let (mut exit, mut results, mut unchecked) = (Exit::Yes, Vec::new(), Vec::new());
    for path in &args.paths {
        let (to_check, others) = recordings(path)?;
        for run in others {
            let (path, why) = (run.path.to_string_lossy(), why_unchecked(&run));
            if !args.json {
                output::print(&format!("- {path}: not checked, as {why}"))?;
            }
            unchecked.push(json!({ "path": path, "why": why }));
        }
        for path in to_check {
            // One run that cannot be read does not keep the others from being checked.
            match check(&path).await {
                Ok(found) => {
                    exit = exit.max(found.divergence.as_ref().map_or(Exit::Yes, Exit::from));
                    results.push(as_json(&path, &found));
                    if !args.json {
                        print(&printer, &path, &found)?;
                    }
                }
                Err(error) => {
                    output::note(&format!("error: {error:#}"));
                    exit = Exit::BadInput;
                }
            }
        }
    }
    if args.json {
        output::print_json(&json!({ "runs": results, "unchecked": unchecked }))?;
    }
    Ok(exit)
}

/// Checks a run, or a snapshot by itself, as it would be after being mailed.
async fn check(path: &Path) -> Result<Verification> {
    let found = verify(sources::open_alone(path)?).await;
    found.with_context(|| format!("cannot verify {}", path.display()))
}

fn print(printer: &Printer, path: &Path, found: &Verification) -> Result<()> {
    let (path, steps) = (path.display(), plural(found.steps, "step"));
    let snapshots = plural(found.snapshots, "snapshot");
    match &found.divergence {
        None => output::print(&format!("✓ {path}: {steps}, {snapshots}")),
        Some(divergence) => {
            output::print(&format!("✗ {path}"))?;
            output::print_styled(&printer.divergence(divergence))
        }
    }
}

fn as_json(path: &Path, found: &Verification) -> Value {
    json!({
        "path": path.to_string_lossy(),
        "verified": found.divergence.is_none(),
        "steps": found.steps,
        "snapshots": found.snapshots,
        "diverged": found.divergence.as_ref().map(json::divergence),
    })
}

/// The built-in runs at `path`, with those that cannot be read; and the other journals there.
fn recordings(path: &Path) -> Result<(Vec<PathBuf>, Vec<Run>)> {
    let run = match sources::open(path, &Reading::default())? {
        Opened::Run(followed, _) => followed.run().clone(),
        Opened::Several(source, _) => source.runs().first().cloned().unwrap_or_default(),
        Opened::Folder(folder) => return recordings_in(&folder),
    };
    if !run.provenance.is_built_in() {
        let why = why_unchecked(&run);
        bail!("cannot verify {}, as {why}", path.display());
    }
    let is_snapshot = path.is_file() && Snapshot::is_at(path);
    let path = if is_snapshot { path } else { &run.path };
    Ok((vec![path.to_owned()], Vec::new()))
}

fn recordings_in(path: &Path) -> Result<(Vec<PathBuf>, Vec<Run>)> {
    let (mut built_in, mut others) = (Vec::new(), Vec::new());
    for folder in RunFolder::all_in(path) {
        match (!folder.has_summary()).then(|| Followed::folder(&folder)) {
            Some(Ok(other)) if other.history().is_none() => others.push(other.run().clone()),
            _ => built_in.push(folder.path().to_owned()),
        }
    }
    let unchecked = others.iter().map(|run| {
        let why = why_unchecked(run);
        format!("\n{} is not checked, as {why}", run.path.display())
    });
    ensure!(
        !built_in.is_empty(),
        "{} holds no run to verify; give a run's folder or a snapshot{}",
        path.display(),
        String::from_iter(unchecked)
    );
    Ok((built_in, others))
}

fn why_unchecked(run: &Run) -> String {
    match &run.provenance {
        Provenance::Recorded(code) => format!(
            "only its program can replay it: loopscope record --replay {} -- {}",
            shell_word(&code.journal_folder.to_string_lossy()),
            code.command
        ),
        Provenance::Stepped(_) => {
            "only your code can replay it; name that to `loopscope replay`".to_owned()
        }
        Provenance::JudgedAgain => "it holds only new verdicts".to_owned(),
        _ => "another program saved it, and there is no recording".to_owned(),
    }
}
