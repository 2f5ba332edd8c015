//! `loopscope listen`

use std::path::PathBuf;
use std::sync::mpsc::sync_channel;

use anyhow::Result;

use super::mapping::MapFlags;
use super::{Exit, output};
use crate::config::Layers;
use crate::file::cannot_write;
use crate::listen::{Event, Listener};
use crate::render::{Styled, Theme, terminal};
use crate::tui::{self, Start};
use crate::{signal, store};

/// How many notices may wait for the workbench. Any more are dropped.
const MOST_NOTICES: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; 0 takes any that is free
    #[arg(long, value_name = "N", default_value_t = 4318)]
    port: u16,
    /// The folder to save the traces in
    #[arg(long, value_name = "DIR", default_value = store::RUNS_FOLDER)]
    out: PathBuf,
    /// Only receive and save, without the workbench
    #[arg(long)]
    headless: bool,
    #[command(flatten)]
    map: MapFlags,
}

pub async fn run(args: Args, theme: &str) -> Result<Exit> {
    let (mut reading, theme) = (args.map.reading()?, Theme::load(theme)?);
    reading.is_live = true;
    let listener = Listener::bind(args.port).await?;
    std::fs::create_dir_all(&args.out).map_err(|error| cannot_write(&args.out, error))?;
    let setting = format!("OTEL_EXPORTER_OTLP_ENDPOINT=http://{}", listener.address);
    if args.headless || !terminal::is_interactive() {
        let serve = listener.serve(args.out, |event| match event {
            Event::NewFile(file) => output::note(&format!("saving to {}", file.display())),
            Event::Refusal(why) => output::note(&format!("warning: spans were refused: {why}")),
        });
        let announce_and_serve = async {
            output::note(&format!("listening; run your program with {setting}"));
            serve.await;
        };
        // Signals are listened for before anyone is told that we are there.
        tokio::select! {
            biased;
            () = signal::termination() => {}
            () = announce_and_serve => {}
        }
        return Ok(Exit::Yes);
    }
    let (notices, inbox) = sync_channel(MOST_NOTICES);
    _ = notices.try_send(format!("Listening. Run your program with {setting}").accent());
    tokio::spawn(listener.serve(args.out.clone(), move |event| {
        if let Event::Refusal(why) = event {
            _ = notices.try_send(format!("Spans were refused: {why}").bad());
        }
    }));
    let options = tui::Options {
        theme,
        roots: vec![args.out.clone()],
        reading,
        stepper: None,
        out: args.out,
        layers: Layers::discover(None),
        breakpoints: Vec::new(),
        start: Start::Listen(inbox),
    };
    let interrupted = tui::run(options).await?;
    Ok(interrupted.map_or(Exit::Yes, |_| Exit::Interrupted))
}
