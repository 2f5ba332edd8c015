//! Hands a text to the user's own editor.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

const FALLBACK: &str = if cfg!(windows) { "notepad" } else { "vi" };

/// The terminal must have been given back first.
pub fn edit(text: &str, extension: &str) -> Result<String> {
    let named = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok());
    let editor = named
        .into_iter()
        .find(|editor| !editor.trim().is_empty())
        .unwrap_or(FALLBACK.to_owned());
    let file = tempfile::Builder::new()
        .prefix("loopscope-")
        .suffix(&format!(".{extension}"))
        .tempfile()?;
    let file = file.into_temp_path();
    fs::write(&file, text)?;

    // As for git, the variable is a piece of a command line, such as `code --wait`.
    let mut command = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    match cfg!(windows) {
        true => command.args(["/C", &editor]),
        false => command.args(["-c", &format!("{editor} \"$1\""), "sh"]),
    };
    let status = command
        .arg(&file)
        .status()
        .with_context(|| format!("cannot start `{editor}`; set EDITOR"))?;
    ensure!(
        status.success(),
        "`{editor}` failed ({status}), so nothing was changed; set EDITOR to another editor"
    );
    crate::text::decode_data(&fs::read(&file)?).context("the edited file is not text")
}
