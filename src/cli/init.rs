//! `loopscope init`

use std::fs::File;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, bail};

use super::{Exit, output};
use crate::config::Kind;
use crate::ops;

#[derive(clap::Args)]
pub struct Args {
    /// The kind of loop
    #[arg(value_enum, default_value_t)]
    kind: Kind,
}

pub fn run(args: &Args) -> Result<Exit> {
    match File::create_new("loop.toml")
        .and_then(|mut file| file.write_all(ops::starter(args.kind).as_bytes()))
    {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("loop.toml already exists, and was left as it is; move it away to get a new one")
        }
        written => written.context("cannot write loop.toml in this folder")?,
    }
    output::print(
        "Wrote loop.toml. Set its goal and sources, then try `loopscope check` and `loopscope \
         run`.",
    )?;
    Ok(Exit::Yes)
}
