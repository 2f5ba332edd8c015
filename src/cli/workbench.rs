//! `loopscope [PATH...]`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::CommandFactory;

use super::{Cli, Exit, output, show};
use crate::config::{Layers, nearest};
use crate::render::{Theme, terminal};
use crate::sources::{self, Followed, Opened};
use crate::store;
use crate::tui::{self, Start};

pub async fn run(cli: &Cli) -> Result<Exit> {
    let mut reading = cli.map.reading()?;
    let stepper = cli.code.stepper(|| cli.proxy.servers(None))?;
    reading.is_live = true;
    let (mut start, mut roots) = (Start::List, Vec::new());
    for path in &cli.paths {
        reject_misspelt_command(path)?;
        match sources::open(path, &reading)? {
            Opened::Folder(folder) => roots.push(folder),
            Opened::Several(source, _) => {
                roots.push(source.location().path());
                if cli.paths.len() == 1 {
                    start = Start::ListWith(source);
                }
            }
            Opened::Run(followed, round) => {
                let run = followed.run();
                let beside = (run.path.parent())
                    .filter(|parent| cli.paths.len() == 1 && *parent != Path::new(""));
                roots.push(match run.provenance.is_built_in() {
                    true => beside.unwrap_or(&run.path).to_owned(),
                    false if path.is_dir() => path.clone(),
                    false => followed.location().path(),
                });
                if matches!(start, Start::List) {
                    start = Start::Open(followed, round);
                }
            }
        }
    }
    let theme = Theme::load(&cli.theme)?;
    ensure!(
        terminal::is_interactive(),
        "the workbench needs a terminal, and one whose TERM is not dumb; `loopscope show PATH` \
         prints runs without one"
    );
    let out = match (&start, &roots[..]) {
        (Start::List, [only]) if only.is_dir() => only.clone(),
        _ => PathBuf::from(store::RUNS_FOLDER),
    };
    if roots.is_empty() {
        roots.push(out.clone());
    }
    let options = tui::Options {
        theme,
        roots,
        reading,
        stepper,
        out,
        layers: Layers::discover(None),
        breakpoints: Vec::new(),
        start,
    };
    let Some(interrupted) = tui::run(options).await? else {
        return Ok(Exit::Yes);
    };
    output::note_all(show::advice(Followed::folder(&interrupted)?.run()));
    Ok(Exit::Interrupted)
}

fn reject_misspelt_command(path: &Path) -> Result<()> {
    let (cli, typed) = (Cli::command(), path.to_string_lossy());
    let meant =
        nearest(&typed, cli.get_subcommands().map(clap::Command::get_name)).unwrap_or_default();
    if !path.exists() && strsim::damerau_levenshtein(&typed, meant) <= 2 {
        bail!("{typed} is neither a command nor a path; did you mean `loopscope {meant}`?");
    }
    Ok(())
}
