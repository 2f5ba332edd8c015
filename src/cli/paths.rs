//! The runs that PATH arguments name, with a warning for each that cannot be read.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{mapping, output};
use crate::run::{Provenance, Run};
use crate::sources::{self, Catalogue, Loaded, Location, Opened, Reading};

/// A run, and the round of it that its path names.
type Named = (Run, Option<u32>);

/// With the sources that they are from.
pub(super) fn runs_at(paths: &[PathBuf], reading: &Reading) -> Result<(Vec<Named>, Vec<Location>)> {
    let (mut runs, mut sources) = (Vec::new(), Vec::new());
    for path in paths {
        let (own, from, round) = collect(path, reading)?;
        let own = Vec::from_iter(
            own.into_iter()
                .filter(|run| round.is_none_or(|n| run.round(n).is_some())),
        );
        ensure!(
            !own.is_empty(),
            "no run in {} has that round",
            path.display()
        );
        runs.extend(own.into_iter().map(|run| (run, round)));
        sources.extend(from);
    }
    mapping::check_found(&Vec::from_iter(runs.iter().map(|(run, _)| run)))?;
    Ok((runs, sources))
}

/// The runs at `path`, the external sources that they are from, and the round that it names.
fn collect(path: &Path, reading: &Reading) -> Result<(Vec<Run>, Vec<Location>, Option<u32>)> {
    // The command is about to end, and freeing a large source would only delay that.
    let opened = ManuallyDrop::new(sources::open(path, reading)?);
    let (found, round) = match &*opened {
        Opened::Run(followed, round) => {
            mapping::check_recognised(followed.run())?;
            (
                vec![(vec![followed.run().clone()], followed.location().clone())],
                *round,
            )
        }
        Opened::Several(source, round) => (
            vec![(source.runs().to_vec(), source.location().clone())],
            *round,
        ),
        Opened::Folder(folder) => (all_in(folder, reading)?, None),
    };
    let external = found
        .iter()
        .filter(|(runs, _)| runs.iter().any(|run| run.provenance.is_external()));
    let locations = external.map(|(_, location)| location.clone()).collect();
    Ok((
        found.into_iter().flat_map(|(runs, _)| runs).collect(),
        locations,
        round,
    ))
}

/// The runs of each source. One that is damaged does not hide the others.
fn all_in(folder: &Path, reading: &Reading) -> Result<Vec<(Vec<Run>, Location)>> {
    let keep = |source: Loaded| match source.runs() {
        [] => Err(source.errors().to_vec()),
        runs => Ok((runs.to_vec(), source.location().clone())),
    };
    let (found, errors): (Vec<_>, Vec<_>) =
        Catalogue::read_all(&[folder.to_owned()], reading, keep)
            .into_iter()
            .partition_result();
    errors
        .iter()
        .flatten()
        .for_each(|error| output::note(&format!("warning: {error}")));
    ensure!(
        !found.is_empty(),
        "{} holds no run that can be read; give a snapshot file, or make a run with `loopscope \
         demo`",
        folder.display()
    );
    Ok(found)
}

/// Each up to the round that its path names. Forks that hold only new scores would count a run
/// twice, and so are left out unless there is nothing else.
pub fn runs_to_analyse(paths: &[PathBuf], reading: &Reading) -> Result<Vec<Run>> {
    let runs = runs_at(paths, reading)?.0.into_iter();
    let runs = runs.map(|(run, round)| run.up_to(round.unwrap_or(u32::MAX)));
    let (rejudged, whole): (Vec<_>, Vec<_>) =
        runs.partition(|run| run.provenance == Provenance::JudgedAgain);
    Ok(if whole.is_empty() { rejudged } else { whole })
}
