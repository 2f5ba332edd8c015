//! Which commands and files of a recording the user has named, and where they are.

use std::path::{Path, PathBuf};

use super::grants::{self, Grant};
use crate::config::{Layers, Settings, Use, from_home};
use crate::text::format::shell_word;

const KEY: &str = "workdir";

pub fn grant(run: &str, settings: &Settings, place: Option<&Path>) -> Option<Grant> {
    let uses = Some(settings.uses()).filter(|uses| !uses.is_empty())?;
    Some(Grant::Workdir {
        run: run.to_owned(),
        absolute: place?.canonicalize().ok()?,
        uses,
    })
}

fn granted(run: &str) -> impl Iterator<Item = (PathBuf, Vec<Use>)> {
    grants::granted()
        .into_iter()
        .filter_map(move |grant| match grant {
            Grant::Workdir {
                run: id,
                absolute,
                uses,
            } if id == run => Some((absolute, uses)),
            _ => None,
        })
}

/// Where a flag says, else where it was when the run began, else where loop.toml says.
pub fn place(run: &str, layers: &Layers) -> Option<PathBuf> {
    let named = |layers: &Layers| Some(from_home(Path::new(layers.text(KEY)?)));
    let remembered = granted(run).last().map(|(absolute, _)| absolute);
    named(&layers.without_file())
        .or(remembered)
        .or(named(layers))
}

pub fn missing_flags(run: &str, settings: &Settings, layers: &Layers) -> Vec<String> {
    let (uses, granted) = (
        settings.uses(),
        Vec::from_iter(granted(run).flat_map(|(_, uses)| uses)),
    );
    let is_named = |own: &Use| match (layers.value(&own.key), own.key.strip_suffix(".approve")) {
        (Some(value), _) => *value == own.value,
        // A tool that the user declares without `approve` needs none.
        (None, tool) => tool.is_some_and(|tool| layers.value(&format!("{tool}.command")).is_some()),
    };
    let is_placed = uses.is_empty() || place(run, layers).is_some();
    let folder = settings.workdir.as_deref().unwrap_or(Path::new("."));
    let unnamed = uses
        .iter()
        .filter(|own| !granted.contains(own) && !is_named(own));
    let assignments = unnamed
        .map(|own| format!("{}={}", own.key, own.value))
        .chain((!is_placed).then(|| format!("{KEY}={}", folder.display())));
    assignments
        .map(|own| format!("--set {}", shell_word(&own)))
        .collect()
}
