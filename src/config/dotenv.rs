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
    file.unwrap_or_default()
        .lines()
        .filter_map(variable)
        .collect()
}

fn variable(line: &str) -> Option<(String, String)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = value.trim_start();
    let value = match value.chars().next()? {
        quote @ ('"' | '\'') => value.split(quote).nth(1)?,
        _ => value.split(" #").next()?.trim_end(),
    };
    Some((name.trim().to_owned(), value.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn value_ends_at_its_quote_or_at_a_comment() {
        for (line, value) in [
            ("KEY=abc # the paid one", "abc"),
            ("export KEY = 'a#b'", "a#b"),
            ("KEY=\"Bearer abc\" # header", "Bearer abc"),
            ("KEY=Bearer abc", "Bearer abc"),
        ] {
            assert_eq!(variable(line), Some(("KEY".to_owned(), value.to_owned())));
        }
    }
}
