//! The runs that PATH arguments name, with a warning for each that cannot be read.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::{mapping, output};
use crate::run::Run;
use crate::sources::{self, Catalogue, Followed, Location, Opened, Reading, Source};
use crate::store::RunFolder;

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

/// The runs at `path`, the sources that they are from, and the round that it names.
fn collect(path: &Path, reading: &Reading) -> Result<(Vec<Run>, Vec<Location>, Option<u32>)> {
    let origin = |source: &Source| source.origin().clone();
    // The command is about to end, and freeing a large source would only delay that.
    let opened = ManuallyDrop::new(sources::open(path, reading)?);
    Ok(match &*opened {
        Opened::Run(followed, round) => {
            mapping::check_recognised(followed.run())?;
            (
                vec![followed.run().clone()],
                Vec::from_iter(followed.source().map(origin)),
                *round,
            )
        }
        Opened::Several(source, round) => (source.runs().to_vec(), vec![origin(source)], *round),
        Opened::Folder(folder) => {
            let (mut runs, sources) = all_in(folder, reading)?;
            runs.extend(sources.iter().flat_map(Source::runs).cloned());
            (runs, sources.iter().map(origin).collect(), None)
        }
    })
}

/// Our own runs, and other programs'. One that is damaged does not hide the others.
fn all_in(folder: &Path, reading: &Reading) -> Result<(Vec<Run>, Vec<Source>)> {
    let warn = |text: &String| output::note(&format!("warning: {text}"));
    let opened: Vec<Result<Run>> = RunFolder::all_in(folder)
        .into_par_iter()
        .filter(|run| !run.is_of_program())
        .map(|run| Ok(Followed::folder(&run)?.run().clone()))
        .collect();
    let readable = opened
        .into_iter()
        .filter_map(|run| run.inspect_err(|error| warn(&format!("{error:#}"))).ok());
    let own = Vec::from_iter(readable);
    let (damaged, sources): (Vec<_>, Vec<_>) = Catalogue::sources_in(folder, reading)
        .into_iter()
        .partition(|source| source.runs().is_empty());
    damaged.iter().flat_map(Source::flaws).for_each(warn);
    ensure!(
        !(own.is_empty() && sources.is_empty()),
        "{} holds no run that can be read; give a snapshot file, or make a run with `loopscope \
         demo`",
        folder.display()
    );
    Ok((own, sources))
}

/// Each up to the round that its path names. Forks that hold only new scores would count a run
/// twice, and so are left out unless there is nothing else.
pub fn runs_to_analyse(paths: &[PathBuf], reading: &Reading) -> Result<Vec<Run>> {
    let runs = runs_at(paths, reading)?.0.into_iter();
    let runs = runs.map(|(run, round)| run.up_to(round.unwrap_or(u32::MAX)));
    let (rejudged, whole): (Vec<_>, Vec<_>) = runs.partition(Run::is_rejudging);
    Ok(if whole.is_empty() { rejudged } else { whole })
}
