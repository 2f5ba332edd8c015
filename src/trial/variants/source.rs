//! Finds where a prompt's words are written in the user's code.

use std::ffi::OsString;
use std::path::Path;

use itertools::{Itertools, chain};

use crate::file::{self, Limit};
use crate::record::script;

const MOST_FILES: usize = 5000;
const MOST_PLACES: usize = 3;
/// Code may wrap a sentence or fill a part of it in, so it is also sought by this many characters.
const PIECE_CHARS: usize = 24;
/// Kinds of file in which a program saves what it has sent, and nobody writes a prompt.
const OUTPUT: [&str; 4] = ["jsonl", "log", "out", "ndjson"];

/// The places of `text` below the working folder, as `FILE:LINE`; only the script's, if it has one.
pub fn find(text: &str, command: &[OsString]) -> Vec<String> {
    let is_wanted = |entry: &ignore::DirEntry| {
        let path = entry.path();
        let is_package = ["node_modules", "site-packages"]
            .iter()
            .any(|name| path.ends_with(name));
        !is_package && crate::store::RunFolder::at(path).is_none()
    };
    let walk = ignore::WalkBuilder::new(".")
        .filter_entry(is_wanted)
        .sort_by_file_name(Ord::cmp)
        .build();
    let others = walk
        .flatten()
        .take(MOST_FILES)
        .map(ignore::DirEntry::into_path);
    let read = |path: std::path::PathBuf| {
        let is_output = path
            .extension()
            .is_some_and(|it| OUTPUT.iter().any(|kind| it == *kind));
        let bytes = file::read(&path, Limit::Settings)
            .ok()
            .filter(|_| !is_output)?;
        let name = path
            .strip_prefix(".")
            .unwrap_or(&path)
            .display()
            .to_string();
        Some((name, String::from_utf8(bytes).ok()?))
    };
    let files = chain(script(command).map(Path::to_owned), others)
        .filter_map(read)
        .collect_vec();

    let own = script(command).and(files.first());
    let line = text
        .lines()
        .max_by_key(|line| line.len())
        .unwrap_or_default()
        .trim();
    let characters = line.chars().collect_vec();
    let pieces = characters.chunks_exact(PIECE_CHARS).map(String::from_iter);
    let places_of = |sought: String| {
        let places = files.iter().filter_map(|(name, source)| {
            Some(format!(
                "{name}:{}",
                source.lines().position(|line| line.contains(&sought))? + 1
            ))
        });
        let mut places = places.unique().take(MOST_PLACES).collect_vec();
        if own.is_some_and(|(_, source)| source.contains(&sought)) {
            places.truncate(1);
        }
        Some(places).filter(|places| !places.is_empty())
    };
    chain([line.to_owned()], pieces)
        .find_map(places_of)
        .unwrap_or_default()
}
