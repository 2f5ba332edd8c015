//! `loopscope init`

use std::fs::File;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, bail};

use super::{Exit, output};
use crate::config::Kind;
use crate::launch;

#[derive(clap::Args)]
pub struct Args {
    /// The kind of loop
    #[arg(value_enum, default_value_t)]
    kind: Kind,
}

pub fn run(args: &Args) -> Result<Exit> {
    let starter = launch::starter(args.kind);
    match File::create_new("loop.toml").and_then(|mut file| file.write_all(starter.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("loop.toml already exists, and was left as it is; move it away to get a new one")
        }
        written => written.context("cannot write loop.toml in this folder")?,
    }
    let needed = match args.kind {
        Kind::Report => "goal and sources",
        Kind::Fix => "model and fix.test",
        Kind::Agent => "goal, model and tools",
        Kind::Batch => "goal, model, items and rules",
    };
    output::print(&format!(
        "Wrote loop.toml. Set its {needed}, then try `loopscope check` and `loopscope run`."
    ))?;
    Ok(Exit::Yes)
}
