//! `loopscope completions`

use anyhow::Result;
use clap_complete::{Shell, generate};

use super::{Exit, help, output};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args) -> Result<Exit> {
    // Written straight to a closed pipe, the generator would panic.
    let mut script = Vec::new();
    generate(args.shell, &mut help::command(), "loopscope", &mut script);
    output::print(String::from_utf8(script)?.trim_end())?;
    Ok(Exit::Yes)
}
