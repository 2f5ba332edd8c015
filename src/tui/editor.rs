//! Hands a text to the user's editor.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::app::{OnText, Update};

const FALLBACK: &str = if cfg!(windows) { "notepad" } else { "vi" };

pub struct EditRequest {
    pub text: String,
    pub extension: &'static str,
    pub then: OnText,
}

impl EditRequest {
    /// Runs the editor. The terminal must have been given back first.
    pub fn run(self) -> Update {
        match edit(&self.text, self.extension) {
            Ok(text) => (self.then)(text),
            Err(error) => Update::ui(|ui| ui.fail(error)),
        }
    }
}

fn edit(text: &str, extension: &str) -> Result<String> {
    let mut named = ["VISUAL", "EDITOR"].into_iter().flat_map(env::var);
    let editor = named.find(|editor| !editor.trim().is_empty());
    let editor = editor.as_deref().unwrap_or(FALLBACK);
    let file = tempfile::Builder::new()
        .prefix("loopscope-")
        .suffix(&format!(".{extension}"))
        .tempfile()?
        .into_temp_path();
    fs::write(&file, text)?;

    // As for git, the variable is a piece of a command line, such as `code --wait`.
    let mut command = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    match cfg!(windows) {
        true => command.args(["/C", editor]),
        false => command.args(["-c", &format!("{editor} \"$1\""), "sh"]),
    };
    let status = command.arg(&file).status();
    let status = status.with_context(|| format!("cannot start `{editor}`; set EDITOR"))?;
    ensure!(
        status.success(),
        "`{editor}` failed ({status}), so nothing was changed; set EDITOR to another editor"
    );
    crate::text::decode_data(&fs::read(&file)?).context("the edited file is not text")
}
