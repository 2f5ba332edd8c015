//! `loopscope verify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::{Exit, json, output};
use crate::replay::{Verification, verify};
use crate::sources::{self, Followed, Opened, Reading};
use crate::store::{self, RunFolder};
use crate::text::format::plural;
use crate::tui::Printer;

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
    let (mut exit, mut results) = (Exit::Yes, Vec::new());
    for path in &args.paths {
        for followed in recordings(path)? {
            // One run that cannot be read does not keep the others from being checked.
            let (followed, found) = match check(followed).await {
                Ok(checked) => checked,
                Err(error) => {
                    output::note(&format!("error: {error:#}"));
                    exit = Exit::BadInput;
                    continue;
                }
            };
            let path = followed.run().path.to_string_lossy();
            exit = exit.max(found.divergence.as_ref().map_or(Exit::Yes, Exit::from));
            let diverged = found.divergence.as_ref().map(json::divergence);
            results.push(json!({
                "path": path,
                "verified": diverged.is_none(),
                "steps": found.steps,
                "snapshots": found.snapshots,
                "diverged": diverged,
            }));
            match &found.divergence {
                _ if args.json => {}
                None => output::print(&format!(
                    "✓ {path}: {}, {}",
                    plural(found.steps, "step"),
                    plural(found.snapshots, "snapshot")
                ))?,
                Some(divergence) => {
                    output::print(&format!("✗ {path}"))?;
                    output::print_styled(&printer.divergence(divergence))?;
                }
            }
        }
    }
    if args.json {
        output::print_json(&json::runs(results))?;
    }
    Ok(exit)
}

async fn check(followed: Result<Followed>) -> Result<(Followed, Verification)> {
    let followed = followed?;
    let found = verify(&followed)
        .await
        .with_context(|| format!("cannot verify {}", followed.run().path.display()))?;
    Ok((followed, found))
}

/// A snapshot is checked by itself, as it would be after being mailed.
fn recordings(path: &Path) -> Result<Vec<Result<Followed>>> {
    Ok(match sources::open(path, &Reading::default())? {
        Opened::Run(followed, Some(_)) if path.is_file() && followed.source().is_none() => {
            vec![sources::open_alone(path)]
        }
        Opened::Run(followed, _) => vec![Ok(*followed)],
        Opened::Several(..) => bail!(
            "{} was saved by another program, so there is no recording to verify",
            path.display()
        ),
        Opened::Folder(folder) => {
            let runs: Vec<_> = RunFolder::all_in(&folder)
                .iter()
                .filter(|run| !run.is_of_program())
                .map(Followed::folder)
                .collect();
            ensure!(
                !runs.is_empty(),
                "{} holds no run to verify; give a run's folder or a snapshot",
                folder.display()
            );
            runs
        }
    })
}
