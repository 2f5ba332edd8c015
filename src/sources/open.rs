//! What a PATH on the command line stands for.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use super::{Catalogue, Followed, Location, Reading, Source};
use crate::run::Run;
use crate::store::{History, RunFolder, Snapshot};
use crate::text::format::some_of;

pub enum Opened {
    /// One run, and the round that the path names.
    Run(Box<Followed>, Option<u32>),
    /// A file, a series or a database with several runs, or with none so far.
    Several(Box<Source>, Option<u32>),
    /// A folder to look for runs in.
    Folder(PathBuf),
}

/// Takes a snapshot, a run's folder or a file in it, a folder of runs, or another program's state.
///
/// `#name` names one of the runs in a file, and `@3` round 3.
pub fn open(path: &Path, reading: &Reading) -> Result<Opened> {
    // The name of a run may itself end in `@2`.
    let whole_name = split_name(path).filter(|(_, name)| name.contains('@'));
    if let Some(Ok(opened)) = whole_name.map(|(around, name)| by_name(around, name, reading)) {
        return Ok(opened);
    }
    let (path, named) = split_round(path);
    let shown = path.display();
    let opened = match RunFolder::at(path) {
        Some(folder) => open_folder(&folder, reading)?,
        None => match split_name(path) {
            Some((around, name)) => by_name(around, name, reading)?,
            None => open_whole(path, reading)?,
        },
    };
    match opened {
        Opened::Run(followed, own) => {
            let round = named.or(own);
            round
                .map(|number| require_round(followed.run(), number, path))
                .transpose()?;
            Ok(Opened::Run(followed, round))
        }
        Opened::Several(source, own) => Ok(Opened::Several(source, named.or(own))),
        Opened::Folder(_) if named.is_some() => {
            bail!("{shown} is not one run, so it has no rounds; put @N after a run's folder")
        }
        folder => Ok(folder),
    }
}

/// For a command that takes one run, and perhaps a round of it. Forks give way to their parent.
pub fn open_run(path: &Path, reading: &Reading) -> Result<(Followed, Option<u32>)> {
    let (source, round) = match open(path, reading)? {
        Opened::Run(followed, round) => return Ok((*followed, round)),
        Opened::Several(source, round) => (source, round),
        Opened::Folder(_) => {
            bail!(
                "{} is not a run; give a snapshot, a run's folder, or RUN@3",
                path.display()
            )
        }
    };
    match Vec::from_iter(source.runs().iter().filter(|run| run.parent.is_none()))[..] {
        [only] => {
            round
                .map(|number| require_round(only, number, path))
                .transpose()?;
            Ok((Followed::import(only.clone(), *source, reading), round))
        }
        [] => Err(emptiness(&source)),
        [first, ..] => bail!(
            "{} holds several runs: {}; name one, as in '{}'",
            path.display(),
            some_of(source.runs().iter().map(|run| &run.name)),
            first.path.display()
        ),
    }
}

/// A snapshot by itself, whatever folder is around it.
pub fn open_alone(file: &Path) -> Result<Followed> {
    Followed::snapshot(Snapshot::read(file)?, file)
}

fn require_round(run: &Run, number: u32, path: &Path) -> Result<()> {
    let shown = path.display();
    match &run.rounds[..] {
        _ if run.round(number).is_some() => Ok(()),
        [] => bail!("{shown} has no rounds yet"),
        [only] => bail!("{shown} has no round {number}, only round {}", only.number),
        [first, .., last] if (first.number..last.number).contains(&number) => {
            bail!(
                "{shown} has no round {number}; it has {}",
                some_of(run.rounds.iter().map(|own| own.number))
            )
        }
        [first, .., last] => {
            bail!(
                "{shown} has no round {number}; choose from {} to {}",
                first.number,
                last.number
            )
        }
    }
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

/// Both the path and the name may have a `#` of their own.
fn split_name(path: &Path) -> Option<(&Path, &str)> {
    let text = path.to_str().filter(|_| !path.exists())?;
    let mut splits = text
        .match_indices('#')
        .map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]));
    splits.find(|(around, _)| around.exists() || !Location::at(around).files().is_empty())
}

fn open_folder(folder: &RunFolder, reading: &Reading) -> Result<Opened> {
    match folder.is_of_program() {
        true => open_source(Location::at(folder.path()), reading),
        false => Ok(Opened::Run(Box::new(Followed::folder(folder)?), None)),
    }
}

fn open_whole(path: &Path, reading: &Reading) -> Result<Opened> {
    if path.is_file() {
        return open_file(path, reading);
    } else if !path.is_dir() {
        ensure!(
            !path.exists(),
            "{} is not a regular file; save it to one first",
            path.display()
        );
        let series = Location::at(path);
        ensure!(
            !series.files().is_empty(),
            "{} does not exist; give a snapshot, a run's folder or a folder of runs",
            path.display()
        );
        return open_source(series, reading);
    }
    if RunFolder::all_in(path).is_empty()
        && let Ok([only]) = <[Source; 1]>::try_from(Catalogue::sources_in(path, reading))
        && !only.runs().is_empty()
    {
        return Ok(of_source(only, None, reading));
    }
    Ok(Opened::Folder(path.to_owned()))
}

fn open_source(origin: Location, reading: &Reading) -> Result<Opened> {
    Ok(of_source(
        checked(Source::read(origin, reading), reading)?,
        None,
        reading,
    ))
}

fn of_source(source: Source, round: Option<u32>, reading: &Reading) -> Opened {
    match source.runs() {
        [only] => Opened::Run(
            Box::new(Followed::import(only.clone(), source, reading)),
            round,
        ),
        _ => Opened::Several(Box::new(source), round),
    }
}

fn by_name(around: &Path, name: &str, reading: &Reading) -> Result<Opened> {
    let mut names = Vec::new();
    for source in Catalogue::sources_in(around, reading) {
        names.extend(source.runs().iter().map(|run| run.name.clone()));
        if let Some(run) = source.runs().iter().find(|run| run.name == name) {
            return Ok(Opened::Run(
                Box::new(Followed::import(run.clone(), source, reading)),
                None,
            ));
        }
    }
    // If it cannot be read at all, that is the better thing to say.
    open_whole(around, reading)?;
    bail!(
        "{} has no run `{name}`; it has {}",
        around.display(),
        some_of(names.iter())
    )
}

fn open_file(path: &Path, reading: &Reading) -> Result<Opened> {
    let parent = path
        .parent()
        .filter(|parent| *parent != Path::new(""))
        .unwrap_or(Path::new("."));
    let around = RunFolder::at(parent);
    if let Some(folder) = around.as_ref().filter(|folder| folder.owns(path)) {
        return open_folder(folder, reading);
    } else if !Snapshot::is_at(path) {
        return import_file(path, reading);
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
    let whole = whole
        .filter(|whole| whole.run().id == snapshot.header.id && whole.history().is_ok_and(has_it));
    let followed = whole.map_or_else(|| Followed::snapshot(snapshot, path), Ok)?;
    Ok(Opened::Run(Box::new(followed), Some(round)))
}

/// One round's file opens with the rest of its series, which tells what is the round's own.
fn import_file(path: &Path, reading: &Reading) -> Result<Opened> {
    let series = Location::around(path);
    if series.files().len() > 1 || (reading.is_live && series.is_series()) {
        let source = Source::read(series, reading);
        let own = source
            .runs()
            .iter()
            .flat_map(|run| run.rounds.iter().map(move |round| (run, round)));
        let own = Vec::from_iter(own.filter(|(_, round)| round.file.as_deref() == Some(path)));
        match own[..] {
            [(run, round)] => {
                let (run, number) = (run.clone(), round.number);
                return Ok(Opened::Run(
                    Box::new(Followed::import(run, source, reading)),
                    Some(number),
                ));
            }
            [(_, first), ..] if own.iter().all(|(_, round)| round.number == first.number) => {
                let number = first.number;
                return Ok(Opened::Several(Box::new(source), Some(number)));
            }
            _ => {}
        }
    }
    let source = checked(Source::read(Location::at(path), reading), reading)?;
    let only_round = match source.runs() {
        [run] if run.rounds.len() == 1 && !source.is_database() => Some(run.rounds[0].number),
        _ => None,
    };
    Ok(of_source(source, only_round, reading))
}

/// A source that may yet be written is no error to one who is watching.
fn checked(source: Source, reading: &Reading) -> Result<Source> {
    let may_grow = reading.is_live && (source.flaws().is_empty() || source.is_database());
    if source.runs().is_empty() && !may_grow {
        Err(emptiness(&source))
    } else {
        Ok(source)
    }
}

fn emptiness(source: &Source) -> anyhow::Error {
    match source.flaws().first() {
        Some(flaw) => anyhow!("{flaw}"),
        None => anyhow!(
            "{} holds no state; save a JSON object for each round, such as {{\"round\": 1, \
             \"score\": 55, \"report\": \"…\"}}",
            source.origin().as_path().display()
        ),
    }
}
