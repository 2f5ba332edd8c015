//! Which commands and files of a recording the user has named, and where they are.

use std::path::{Path, PathBuf};

use super::grants::{self, Grant};
use super::set_flag;
use crate::config::{Layers, Settings, Use, from_home};

const KEY: &str = "workdir";

pub fn grant(run: &str, settings: &Settings, place: Option<&Path>) -> Option<Grant> {
    let uses = Some(settings.uses()).filter(|uses| !uses.is_empty())?;
    Some(Grant::Workdir {
        run: run.to_owned(),
        absolute: place?.canonicalize().ok()?,
        uses,
    })
}

/// The working folders that the run `id` was granted, each with its commands and files.
fn granted(id: &str) -> impl Iterator<Item = (PathBuf, Vec<Use>)> {
    let all = grants::granted().into_iter();
    all.filter_map(move |grant| match grant {
        Grant::Workdir {
            run,
            absolute,
            uses,
        } if run == id => Some((absolute, uses)),
        _ => None,
    })
}

/// The working folder: where a flag says, else where it was when the run began, else where
/// loop.toml says.
pub fn place(run: &str, layers: &Layers) -> Option<PathBuf> {
    let named_in = |layers: &Layers| Some(from_home(Path::new(layers.text(KEY)?)));
    let remembered = granted(run).last().map(|(absolute, _)| absolute);
    let by_flag = named_in(&layers.without_file());
    by_flag.or(remembered).or(named_in(layers))
}

pub fn missing_flags(run: &str, settings: &Settings, layers: &Layers) -> Vec<String> {
    let uses = settings.uses();
    let granted: Vec<Use> = granted(run).flat_map(|(_, uses)| uses).collect();
    let mut flags = Vec::new();
    for used in &uses {
        let is_named = match (layers.value(&used.key), used.key.strip_suffix(".approve")) {
            (Some(value), _) => *value == used.value,
            // A tool that the user declares without `approve` needs none.
            (None, Some(tool)) => layers.value(&format!("{tool}.command")).is_some(),
            (None, None) => false,
        };
        if !is_named && !granted.contains(used) {
            flags.push(set_flag(&used.key, &used.value));
        }
    }
    if !uses.is_empty() && place(run, layers).is_none() {
        let folder = settings.workdir.as_deref().unwrap_or(Path::new("."));
        flags.push(set_flag(KEY, folder.display()));
    }
    flags
}
