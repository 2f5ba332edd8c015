//! `loopscope demo`

use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::drive::Display;
use super::flags::Assignments;
use crate::config::Layers;
use crate::text::Language;
use crate::{launch, store, tui};

#[derive(clap::Args)]
pub struct Args {
    /// The language of the goal and the sources
    #[arg(long, default_value = "en", value_parser = ["en", "zh"])]
    lang: String,
    #[command(flatten)]
    set: Assignments,
    /// Where to make the run's folder
    #[arg(long, value_name = "DIR", default_value = store::RUNS_FOLDER)]
    out: PathBuf,
    #[command(flatten)]
    display: Display,
}

pub async fn run(args: Args, theme: &str) -> Result<Exit> {
    let language = if args.lang == "zh" {
        Language::Chinese
    } else {
        Language::English
    };
    let settings = launch::resolve(&Layers {
        flags: args.set.layers()?,
        ..launch::demo(language)?
    })?;
    args.display
        .drive(
            settings.kind,
            launch::start(settings, &args.out),
            Layers::discover(None),
            Some(tui::DEMO_PACE),
            theme,
        )
        .await
}
