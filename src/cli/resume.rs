//! `loopscope resume`

use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::drive::{DisplayFlags, drive};
use super::flags::SettingFlags;
use crate::launch;
use crate::run::Response;

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder
    run: PathBuf,
    /// Let the tool run that waits for approval
    #[arg(long, group = "response")]
    approve: bool,
    /// Keep it from running; the model is told, with the reason if there is one
    #[arg(long, group = "response", value_name = "REASON")]
    #[arg(num_args = 0..=1, default_missing_value = "")]
    reject: Option<String>,
    /// Tell the tool that waits for an outside event that it has come; the model gets the text
    #[arg(long, group = "response", value_name = "TEXT")]
    #[arg(num_args = 0..=1, default_missing_value = "")]
    signal: Option<String>,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    display: DisplayFlags,
}

pub async fn run(args: Args, theme: &str) -> Result<Exit> {
    let layers = args.settings.amendments()?;
    let response = (args.approve.then_some(Response::Approved))
        .or(args.reject.map(Response::Rejected))
        .or(args.signal.map(Response::Signal));
    let answering = response.map(|response| launch::Answering {
        response,
        shown: None,
    });
    let kind = launch::kind_at(&args.run).unwrap_or_default();
    let launch = launch::resume(&args.run, &layers, answering);
    drive(&args.display, kind, launch, Ok(layers.clone()), None, theme).await
}
