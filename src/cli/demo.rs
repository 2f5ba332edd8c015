//! `loopscope demo`

use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::drive::{DisplayFlags, drive};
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
    display: DisplayFlags,
}

pub async fn run(args: Args, theme: &str) -> Result<Exit> {
    let language = match args.lang.as_str() {
        "zh" => Language::Chinese,
        _ => Language::English,
    };
    let is_headless = args.display.is_headless();
    let mut layers = match is_headless {
        true => launch::demo(language)?,
        false => launch::stalling_demo(language)?,
    };
    layers.flags.extend(args.set.layers()?);
    let settings = launch::resolve(&layers)?;
    let (kind, launch) = (
        settings.kind,
        launch::start(settings, Vec::new(), &args.out),
    );
    let (layers, pace) = (Layers::discover(None), Some(tui::DEMO_PACE));
    drive(&args.display, kind, launch, layers, pace, theme).await
}
