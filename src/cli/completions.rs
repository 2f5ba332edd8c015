//! `loopscope completions`

use anyhow::Result;
use clap_complete::Shell;

use super::{Exit, output};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args) -> Result<Exit> {
    // Written straight to a closed pipe, the generator would panic.
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut super::help::command(),
        "loopscope",
        &mut script,
    );
    output::print(String::from_utf8(script)?.trim_end())?;
    Ok(Exit::Yes)
}
