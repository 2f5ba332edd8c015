//! What a PATH on the command line stands for.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Followed;
use crate::store::{History, RunFolder, Snapshot};

pub enum Opened {
    /// One run, and the round that the path names.
    Run(Box<Followed>, Option<u32>),
    /// A folder to look for runs in.
    Runs(PathBuf),
}

/// Takes a snapshot, a run's folder or a file in it, or a folder of runs. `@3` names round 3.
pub fn open(path: &Path) -> Result<Opened> {
    let (path, named) = split_round(path);
    let shown = path.display();
    let (followed, own_round) = match RunFolder::at(path) {
        Some(folder) => (Followed::folder(&folder)?, None),
        None if path.is_file() => open_file(path)?,
        None if !path.exists() => {
            bail!("{shown} does not exist; give a snapshot, a run's folder or a folder of runs")
        }
        None if named.is_some() => {
            bail!("{shown} is not one run, so it has no rounds; put @N after a run's folder")
        }
        None => return Ok(Opened::Runs(path.to_owned())),
    };
    let (run, round) = (followed.run(), named.or(own_round));
    if let Some(number) = round.filter(|number| run.round(*number).is_none()) {
        match run
            .rounds
            .first()
            .zip(run.rounds.last())
            .map(|(a, b)| (a.number, b.number))
        {
            Some((first, last)) if first < last => {
                bail!("{shown} has no round {number}; choose from {first} to {last}")
            }
            Some((only, _)) => bail!("{shown} has no round {number}, only round {only}"),
            None => bail!("{shown} has no rounds yet"),
        }
    }
    Ok(Opened::Run(Box::new(followed), round))
}

/// For a command that takes one run, and perhaps a round of it.
pub fn open_run(path: &Path) -> Result<(Followed, Option<u32>)> {
    match open(path)? {
        Opened::Run(followed, round) => Ok((*followed, round)),
        Opened::Runs(_) => bail!(
            "{} is not a run; give a snapshot, a run's folder, or RUN@3",
            path.display()
        ),
    }
}

/// A snapshot by itself, whatever folder is around it.
pub fn open_alone(file: &Path) -> Result<Followed> {
    Followed::snapshot(Snapshot::read(file)?, file)
}

/// A file whose own name ends in `@3` is still that file.
fn split_round(path: &Path) -> (&Path, Option<u32>) {
    let parts = path
        .to_str()
        .and_then(|text| text.rsplit_once('@'))
        .filter(|_| !path.exists());
    let parts = parts.and_then(|(path, round)| Some((Path::new(path), Some(round.parse().ok()?))));
    parts.unwrap_or((path, None))
}

fn open_file(path: &Path) -> Result<(Followed, Option<u32>)> {
    let parent = path
        .parent()
        .filter(|parent| *parent != Path::new(""))
        .unwrap_or(Path::new("."));
    let around = RunFolder::at(parent);
    if let Some(folder) = around.as_ref().filter(|folder| folder.owns(path)) {
        return Ok((Followed::folder(folder)?, None));
    }
    let snapshot = Snapshot::read(path)?;
    let round = snapshot.round;
    // A snapshot stands alone, so a damaged or foreign journal beside it is no obstacle.
    let whole = around.and_then(|folder| Followed::folder(&folder).ok());
    // Nor may the journal speak for a snapshot that has been edited since.
    let has_it = |history: &History| {
        history
            .rounds
            .iter()
            .any(|own| own.number == round && own.state == snapshot.state)
    };
    let whole =
        whole.filter(|whole| whole.run().id == snapshot.header.id && has_it(whole.history()));
    Ok((
        whole.map_or_else(|| Followed::snapshot(snapshot, path), Ok)?,
        Some(round),
    ))
}
