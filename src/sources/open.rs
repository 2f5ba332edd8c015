//! Opens what a PATH on the command line stands for.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;

use super::{Catalogue, FileSet, Followed, Loaded, Location, Reading};
use crate::infer::names::Name;
use crate::run::Run;
use crate::store::{History, RunFolder, Snapshot};
use crate::text::format::some_of;

pub enum Opened {
    /// One run, and the round that the path names.
    Run(Box<Followed>, Option<u32>),
    /// A source with several runs, or with none so far.
    Several(Box<Loaded>, Option<u32>),
    /// A folder to look for runs in.
    Folder(PathBuf),
}

/// Takes a snapshot, a run's folder or a file in it, a folder of runs, or an external source.
///
/// `#name` names one of the runs in a source, and `@3` round 3.
pub fn open(path: &Path, reading: &Reading) -> Result<Opened> {
    if Location::at(path).address().is_some() {
        return match split_round(path) {
            Some((bare, round)) => open_address(bare, Some(round), reading)
                .or_else(|error| open_address(path, None, reading).map_err(|_| error)),
            None => open_address(path, None, reading),
        };
    }
    let (bare, named) = split_round(path).unzip();
    let (whole, path) = (path, bare.unwrap_or(path));
    let opened = match split_name(path) {
        Some((around, name)) => {
            let mut sources = sources_in(around, reading);
            // The name of a run may itself end in `@2`.
            let whole_name = split_name(whole).filter(|_| named.is_some());
            if let Some(run) = whole_name.and_then(|(_, name)| take(&mut sources, name, reading)) {
                return Ok(run);
            }
            let run = take(&mut sources, name, reading);
            run.ok_or_else(|| no_such_run(around, name, &sources, reading))?
        }
        None => open_whole(path, reading)?,
    };
    Ok(match opened {
        Opened::Run(followed, round) => {
            require_round(followed.run(), named.or(round), path)?;
            Opened::Run(followed, named.or(round))
        }
        Opened::Several(source, round) => Opened::Several(source, named.or(round)),
        Opened::Folder(_) if named.is_some() => bail!(
            "{} is not one run, so it has no rounds; put @N after a run's folder",
            path.display()
        ),
        folder => folder,
    })
}

/// Opens one run, and perhaps a round of it. Forks give way to their parent.
pub fn open_run(path: &Path, reading: &Reading) -> Result<(Followed, Option<u32>)> {
    let shown = path.display();
    let (source, round) = match open(path, reading)? {
        Opened::Run(followed, round) => return Ok((*followed, round)),
        Opened::Several(source, round) => (source, round),
        Opened::Folder(_) => {
            bail!("{shown} is not a run; give a snapshot, a run's folder, or RUN@3")
        }
    };
    let unforked = source.runs().iter().filter(|run| run.parent.is_none());
    match unforked.collect_vec()[..] {
        [only] => {
            require_round(only, round, path)?;
            Ok((Followed::new(only.clone(), *source, reading), round))
        }
        [] => Err(why_empty(&source)),
        [first, ..] => bail!(
            "{shown} holds several runs: {}; name one, as in '{}'",
            some_of(source.runs().iter().map(|run| &run.name)),
            first.path.display()
        ),
    }
}

/// Opens two runs. Where both are in one source, that is read once.
pub fn open_pair(paths: [&Path; 2], reading: &Reading) -> Result<[(Run, Option<u32>); 2]> {
    let (first, first_round) = open_run(paths[0], reading)?;
    let (bare, round) = split_round(paths[1]).unzip();
    let sibling = first.siblings().iter().find(|run| {
        run.path == bare.unwrap_or(paths[1]) && (round.is_some() || !run.path.exists())
    });
    let second = match sibling {
        Some(run) => require_round(run, round, &run.path).map(|()| (run.clone(), round))?,
        None => open_run(paths[1], reading).map(|(second, round)| (second.run().clone(), round))?,
    };
    let run = first.run().clone();
    // The command is about to end, and freeing a large source would only delay that.
    std::mem::forget(first);
    Ok([(run, first_round), second])
}

/// Opens a snapshot by itself, whatever folder is around it.
pub fn open_alone(file: &Path) -> Result<Followed> {
    Followed::last_of(Loaded::read(file, &Reading::default()))
}

fn require_round(run: &Run, number: Option<u32>, path: &Path) -> Result<()> {
    let Some(number) = number.filter(|number| run.round(*number).is_none()) else {
        return Ok(());
    };
    let (shown, numbers) = (path.display(), run.rounds.iter().map(|round| round.number));
    match numbers.clone().collect_vec()[..] {
        [] => bail!("{shown} has no rounds yet"),
        [only] => bail!("{shown} has no round {number}, only round {only}"),
        [first, .., last] if (first..last).contains(&number) => {
            bail!("{shown} has no round {number}; it has {}", some_of(numbers))
        }
        [first, .., last] => bail!("{shown} has no round {number}; choose from {first} to {last}"),
    }
}

/// Splits `PATH@3`. A file whose name ends in `@3` is still that file.
pub fn split_round(path: &Path) -> Option<(&Path, u32)> {
    let (rest, round) = path.to_str().filter(|_| !path.exists())?.rsplit_once('@')?;
    Some((Path::new(rest), round.parse().ok()?))
}

/// Splits `PATH#name`. Both the path and the name may contain a `#` too.
fn split_name(path: &Path) -> Option<(&Path, &str)> {
    let text = path.to_str().filter(|_| !path.exists())?;
    (text.match_indices('#'))
        .map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]))
        .find(|(around, _)| around.exists() || !FileSet::at(around).files().is_empty())
}

fn open_whole(path: &Path, reading: &Reading) -> Result<Opened> {
    let shown = path.display();
    if path.is_file() {
        return open_file(path, reading);
    } else if path.is_dir() && RunFolder::at(path).is_none() {
        return Ok(open_folder(path, reading));
    } else if let Location::Files(set) = Location::at(path)
        && !path.is_dir()
    {
        if path.exists() {
            bail!("{shown} is not a regular file; save it to one first");
        } else if set.files().is_empty() {
            bail!("{shown} does not exist; give a snapshot, a run's folder or a folder of runs");
        }
    }
    Ok(of_source(read(path, reading)?, None, reading))
}

/// A server is asked only for the run that is named, since it may have any number.
fn open_address(path: &Path, round: Option<u32>, reading: &Reading) -> Result<Opened> {
    let source = read(path, reading)?;
    let address = source.location().address();
    let Some(name) = address.and_then(|address| address.run.clone()) else {
        return Ok(of_source(source, round, reading));
    };
    let runs = source.runs().iter();
    let is_below = |run: &Run| run.name.starts_with(&format!("{name}/"));
    match runs.clone().find(|run| run.name == name) {
        Some(run) => {
            require_round(run, round, &run.path)?;
            Ok(of_run(run.clone(), source, round, reading))
        }
        None if runs.clone().any(is_below) => Ok(of_source(source, round, reading)),
        None => {
            let (server, names) = (source.location().path(), runs.map(|run| &run.name));
            bail!(
                "{} has no run `{name}`; it has {}",
                server.display(),
                some_of(names)
            )
        }
    }
}

/// A folder that holds one external source stands for it.
fn open_folder(path: &Path, reading: &Reading) -> Opened {
    if RunFolder::found_in(path).next().is_none()
        && let Ok([only]) = <[Loaded; 1]>::try_from(sources_in(path, reading))
        && !only.runs().is_empty()
    {
        return of_source(only, None, reading);
    }
    Opened::Folder(path.to_owned())
}

fn sources_in(root: &Path, reading: &Reading) -> Vec<Loaded> {
    Catalogue::read_all(&[root.to_owned()], reading, |source| source)
}

fn of_source(source: Loaded, round: Option<u32>, reading: &Reading) -> Opened {
    match source.runs() {
        [only] if source.next_page().is_none() => of_run(only.clone(), source, round, reading),
        _ => Opened::Several(Box::new(source), round),
    }
}

fn of_run(run: Run, source: Loaded, round: Option<u32>, reading: &Reading) -> Opened {
    Opened::Run(Box::new(Followed::new(run, source, reading)), round)
}

/// Opens the run called `name`, and takes its source out of `sources`.
fn take(sources: &mut Vec<Loaded>, name: &str, reading: &Reading) -> Option<Opened> {
    let (at, run) = sources.iter().enumerate().find_map(|(at, source)| {
        Some((
            at,
            source.runs().iter().find(|run| run.name == name)?.clone(),
        ))
    })?;
    Some(of_run(run, sources.remove(at), None, reading))
}

fn no_such_run(around: &Path, name: &str, sources: &[Loaded], reading: &Reading) -> anyhow::Error {
    let names = some_of(sources.iter().flat_map(Loaded::runs).map(|run| &run.name));
    // If it cannot be read at all, that is the better thing to say.
    (open_whole(around, reading).err())
        .unwrap_or_else(|| anyhow!("{} has no run `{name}`; it has {names}", around.display()))
}

fn open_file(path: &Path, reading: &Reading) -> Result<Opened> {
    let parent = path.parent().filter(|parent| *parent != Path::new(""));
    let around = RunFolder::at(parent.unwrap_or(Path::new(".")));
    if let Some(folder) = around.as_ref().filter(|folder| folder.owns(path)) {
        return open_whole(folder.path(), reading);
    } else if !Snapshot::is_at(path) {
        return open_state_file(path, reading);
    }
    let snapshot = Snapshot::read(path)?;
    // A snapshot stands alone, so a damaged or unrelated journal beside it is no obstacle. Nor may
    // the journal speak for a snapshot that has been edited since.
    let has_it = |history: &History| {
        let mut rounds = history.rounds.iter();
        history.header.id == snapshot.header.id
            && rounds.any(|round| round.number == snapshot.round && round.state == snapshot.state)
    };
    let whole = around.and_then(|folder| Followed::folder(&folder).ok());
    let whole = whole.filter(|whole| whole.history().is_some_and(has_it));
    let followed = whole.map_or_else(|| open_alone(path), Ok)?;
    Ok(Opened::Run(Box::new(followed), Some(snapshot.round)))
}

/// One round's file opens with the rest of its series, which tells what that round added.
fn open_state_file(path: &Path, reading: &Reading) -> Result<Opened> {
    let series = FileSet::around(path);
    if series.with_companions().len() > 1 || (reading.is_live && series.is_series()) {
        let source = Loaded::read(series.path(), reading);
        let mut in_file = Vec::new();
        for run in source.runs() {
            let rounds = (run.rounds.iter()).filter(|round| round.file.as_deref() == Some(path));
            in_file.extend(rounds.map(|round| (run, round.number)));
        }
        // A draft shares its round with the review, whose file the round names.
        if let ([], [run], name) = (&in_file[..], source.runs(), Name::of(path))
            && let Some(round) = name.place().filter(|_| name.is_text)
        {
            in_file.extend(
                run.round(round)
                    .or(run.round(round + 1))
                    .map(|round| (run, round.number)),
            );
        }
        if let [(run, round)] = in_file[..] {
            return Ok(of_run(run.clone(), source, Some(round), reading));
        } else if let Ok(round) = in_file.iter().map(|(_, round)| *round).all_equal_value() {
            return Ok(Opened::Several(Box::new(source), Some(round)));
        }
    }
    let source = read(path, reading)?;
    let only_round = match source.runs() {
        [run] if run.rounds.len() == 1 && !source.is_database() => Some(run.rounds[0].number),
        _ => None,
    };
    Ok(of_source(source, only_round, reading))
}

/// An empty source is an error, unless it is watched and may yet be written.
fn read(path: &Path, reading: &Reading) -> Result<Loaded> {
    let source = Loaded::read(path, reading);
    let may_grow = reading.is_live && (source.errors().is_empty() || source.is_database());
    match source.runs().is_empty() && !may_grow {
        true => Err(why_empty(&source)),
        false => Ok(source),
    }
}

fn why_empty(source: &Loaded) -> anyhow::Error {
    match source.errors().first() {
        Some(error) => anyhow!("{error}"),
        None => anyhow!(
            "{} holds no state; save a JSON object for each round, such as {{\"round\": 1, \
             \"score\": 55, \"report\": \"…\"}}",
            source.location().path().display()
        ),
    }
}
