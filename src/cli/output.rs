//! The only way to stdout and stderr, so that no source's text can steer the terminal.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::Value;

use crate::render::Printout;
use crate::text::{inert, steers};

/// Prints a result. A reader that has stopped reading, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    write(&inert(text))
}

/// Prints a result, in the theme's colours on a terminal.
pub fn print_styled(text: &Printout) -> Result<()> {
    write(text.as_str())
}

pub fn print_json(value: &Value) -> Result<()> {
    write_json(&serde_json::to_string_pretty(value)?)
}

/// Prints JSON on one line, for readers that take a document from each line.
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

/// Passes on what the user's program prints, just as it would appear without loopscope.
pub fn pass_through(bytes: &[u8], is_error: bool) {
    let stream: &mut dyn Write = match is_error {
        true => &mut std::io::stderr(),
        false => &mut std::io::stdout(),
    };
    drop(stream.write_all(bytes).and_then(|()| stream.flush()));
}

pub fn note_styled(text: &Printout) {
    drop(writeln!(std::io::stderr(), "{}", text.as_str()));
}

pub fn note_all(lines: impl IntoIterator<Item = String>) {
    lines.into_iter().for_each(|line| note(&line));
}

pub fn warn_all<'a>(warnings: impl IntoIterator<Item = &'a String>) {
    note_all(warnings.into_iter().map(|text| format!("warning: {text}")));
}

/// Lays out labelled lines, such as those that say what going live would reach and spend.
pub fn labelled(lines: &[(String, String)]) -> String {
    let line = |(label, text): &(_, _)| format!("  {label:<10} {text}");
    lines.iter().map(line).join("\n")
}

/// Prints progress, a warning or an error on stderr.
pub fn note(text: &str) {
    drop(writeln!(std::io::stderr(), "{}", inert(text)));
}
