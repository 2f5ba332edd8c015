//! `loopscope run`

use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::drive::{DisplayFlags, drive};
use super::flags::{SettingFlags, Tags};
use crate::{launch, store};

#[derive(clap::Args)]
pub struct Args {
    /// What the loop works towards [default: the goal in loop.toml]
    goal: Option<String>,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    tags: Tags,
    /// Where to make the run's folder
    #[arg(long, value_name = "DIR", default_value = store::RUNS_FOLDER)]
    out: PathBuf,
    #[command(flatten)]
    display: DisplayFlags,
}

pub async fn run(args: Args, theme: &str) -> Result<Exit> {
    let layers = args.settings.layers(args.goal)?;
    let settings = launch::resolve(&layers)?;
    let (kind, launch) = (
        settings.kind,
        launch::start(settings, args.tags.names, &args.out),
    );
    drive(&args.display, kind, launch, Ok(layers), None, theme).await
}
