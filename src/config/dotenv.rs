//! The `.env` file that the user's program is likely to load.

use std::path::Path;

use crate::file::{self, Limit};
use crate::text;

/// Of the nearest such file in or above the script's folder, as python-dotenv looks; else this one.
pub fn dotenv(script: Option<&Path>) -> Vec<(String, String)> {
    let starts = [
        script.and_then(|own| own.canonicalize().ok()),
        std::env::current_dir().ok(),
    ];
    let mut folders = starts.iter().flatten().flat_map(|start| start.ancestors());
    let file = folders.find_map(|folder| {
        text::decode_data(&file::read(&folder.join(".env"), Limit::Settings).ok()?)
    });
    let variable = |line: &str| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        Some((
            name.trim().to_owned(),
            value
                .split_whitespace()
                .next()?
                .trim_matches(['"', '\''])
                .to_owned(),
        ))
    };
    file.unwrap_or_default()
        .lines()
        .filter_map(variable)
        .collect()
}
