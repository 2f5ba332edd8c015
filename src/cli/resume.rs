//! `loopscope resume`

use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::drive::Display;
use super::flags::SettingFlags;
use crate::ops;

#[derive(clap::Args)]
#[command(
    after_help = "The run keeps its own settings, and only flags and -c change them. ./loop.toml \
                  and the environment only vouch for its servers."
)]
pub struct Args {
    /// The run's folder
    run: PathBuf,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    display: Display,
}

pub async fn run(args: Args, theme: &str) -> Result<Exit> {
    let layers = args.settings.amendments()?;
    args.display
        .drive(
            ops::resume(&args.run, &layers),
            Ok(layers.clone()),
            None,
            theme,
        )
        .await
}
