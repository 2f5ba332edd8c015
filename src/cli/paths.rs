//! The runs that PATH arguments name, with a warning for each that cannot be read.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{mapping, output};
use crate::run::{Provenance, Run};
use crate::sources::{self, Catalogue, FileSet, Loaded, Location, Opened, Reading};
use crate::text::format::some_of;
use crate::trial::Trial;

/// A run, and the round of it that its path names.
type NamedRun = (Run, Option<u32>);

/// The runs of one source, and where that is kept.
type SourceRuns = (Vec<Run>, Location);

/// The runs at `paths`, and the external sources that they are from.
pub fn runs_at(paths: &[PathBuf], reading: &Reading) -> Result<(Vec<NamedRun>, Vec<Location>)> {
    let (mut named, mut locations) = (Vec::new(), Vec::new());
    for path in paths {
        let (path, tag) = split_tag(path);
        let (mut sources, round) = open(path, reading)?;
        if let Some(tag) = tag {
            keep_tagged(&mut sources, tag)
                .with_context(|| format!("no run in {} has the tag `{tag}`", path.display()))?;
        }
        let before = named.len();
        for (mut runs, location) in sources {
            if runs.iter().any(|run| run.provenance.is_external()) {
                locations.push(location);
            }
            runs.retain(|run| round.is_none_or(|number| run.round(number).is_some()));
            named.extend(runs.into_iter().map(|run| (run, round)));
        }
        let path = path.display();
        ensure!(named.len() > before, "no run in {path} has that round");
    }
    mapping::check_found(&named.iter().map(|(run, _)| run).collect_vec())?;
    Ok((named, locations))
}

fn split_tag(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists());
    text.and_then(|text| text.rsplit_once("#tag="))
        .map_or((path, None), |(path, tag)| (Path::new(path), Some(tag)))
}

fn keep_tagged(sources: &mut [SourceRuns], tag: &str) -> Result<()> {
    let runs = sources.iter().flat_map(|(runs, _)| runs);
    let known = runs.flat_map(|run| &run.tags).unique().collect_vec();
    ensure!(
        !known.is_empty(),
        "none has a tag; give one with --tag, to `run` or `record`"
    );
    ensure!(
        known.iter().any(|it| *it == tag),
        "they have {}",
        some_of(known.iter())
    );
    for (runs, _) in sources {
        runs.retain(|run| run.tags.iter().any(|it| it == tag));
    }
    Ok(())
}

/// The sources at `path`, and the round that it names.
fn open(path: &Path, reading: &Reading) -> Result<(Vec<SourceRuns>, Option<u32>)> {
    // The command is about to end, and freeing a large source would only delay that.
    let opened = ManuallyDrop::new(sources::open(path, reading)?);
    let (runs, location, round) = match &*opened {
        Opened::Run(followed, round) => {
            mapping::check_recognised(followed.run())?;
            (vec![followed.run().clone()], followed.location(), round)
        }
        Opened::Several(source, round) => {
            let more = |next| format!("these are not all of its threads; the next are at '{next}'");
            output::warn_all(&source.next_page().map(more));
            (source.runs().to_vec(), source.location(), round)
        }
        Opened::Folder(folder) => return Ok((all_in(folder, reading)?, None)),
    };
    Ok((vec![(runs, location.clone())], *round))
}

/// The sources in `folder`. One that is damaged does not hide the others.
fn all_in(folder: &Path, reading: &Reading) -> Result<Vec<SourceRuns>> {
    let keep = |source: Loaded| match source.runs() {
        [] => Err(source.errors().to_vec()),
        runs => Ok((runs.to_vec(), source.location().clone())),
    };
    let sources = Catalogue::read_all(&[folder.to_owned()], reading, keep);
    let (found, errors): (Vec<_>, Vec<_>) = sources.into_iter().partition_result();
    if let ([], [only]) = (&found[..], &errors[..]) {
        bail!("{}", only.join("\n"));
    }
    // A folder's only file may well be what was meant, so the user is told why it is no loop.
    if found.is_empty()
        && let [(only, _)] = &FileSet::sources_at(folder)[..]
    {
        sources::open(only.path(), reading)?;
    }
    output::warn_all(errors.iter().flatten());
    ensure!(
        !found.is_empty(),
        "{} holds no run that can be read; give a snapshot file, or make a run with `loopscope \
         demo`",
        folder.display()
    );
    Ok(found)
}

/// The runs, each up to the round that its path names. Forks that hold only new scores would count
/// a run twice, and a trial's many times, so they are left out if there are others.
pub fn runs_to_analyse(paths: &[PathBuf], reading: &Reading) -> Result<Vec<Run>> {
    let runs = runs_at(paths, reading)?.0.into_iter();
    let runs = runs.map(|(run, round)| run.up_to(round.unwrap_or(u32::MAX)));
    let names_trial = paths.iter().any(|path| Trial::holds(path));
    Ok(runs.min_set_by_key(|run| {
        let is_of_trial = run.forked_from().is_some() && Trial::holds(&run.path);
        run.provenance == Provenance::JudgedAgain || (is_of_trial && !names_trial)
    }))
}
