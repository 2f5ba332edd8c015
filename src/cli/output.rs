//! The only way to stdout and stderr, so that no source's text can steer the terminal.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::text::{inert, steers};

/// A result. A reader that has stopped reading, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    write(&inert(text))
}

/// A result with colours of our own, on a terminal.
pub fn print_styled(text: &crate::render::Printout) -> Result<()> {
    write(text.as_str())
}

pub fn print_json(value: &Value) -> Result<()> {
    write_json(&serde_json::to_string_pretty(value)?)
}

/// For readers that take a document from each line.
pub fn print_json_line(value: &Value) -> Result<()> {
    write_json(&value.to_string())
}

fn write_json(json: &str) -> Result<()> {
    // JSON escapes the first control characters, but not those that follow ASCII.
    let escape = |c: char| match steers(c) {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    write(&json.chars().map(escape).collect::<String>())
}

fn write(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// What the user's own program prints, just as it would appear without us.
pub fn pass_through(bytes: &[u8], is_error: bool) {
    let mut stream: Box<dyn Write> = if is_error {
        Box::new(std::io::stderr())
    } else {
        Box::new(std::io::stdout())
    };
    drop(stream.write_all(bytes).and_then(|()| stream.flush()));
}

pub fn note_styled(text: &crate::render::Printout) {
    drop(writeln!(std::io::stderr(), "{}", text.as_str()));
}

pub fn note_all(lines: &[String]) {
    lines.iter().for_each(|line| note(line));
}

/// Progress, a warning or an error.
pub fn note(text: &str) {
    drop(writeln!(std::io::stderr(), "{}", inert(text)));
}
