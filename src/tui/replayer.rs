//! Runs a replay on a thread of its own, one command at a time.

use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use crate::engine::{Breakpoint, Controls, Live};
use crate::replay::{Consent, Cursor, Edit, ReplayView, Stepper, Stop, Until};
use crate::sources::{self, Reading};
use crate::store::Position;

#[derive(Debug, PartialEq)]
pub enum Command {
    /// Of this run, from its journal as it is now.
    Begin(PathBuf, Position),
    Seek(Position),
    Back,
    Run {
        until: Until,
        live: bool,
    },
    Edit(Edit),
    Fork,
}

pub enum Progress {
    Live(Live),
    Stepped(Box<ReplayView>),
    /// Each command gets one. The view is absent where there is no replay to show.
    Done(Option<Box<ReplayView>>, Result<Option<Stop>, String>),
}

pub struct Replayer {
    commands: UnboundedSender<Command>,
    /// Set to stop after the current step.
    pub pause: watch::Sender<bool>,
}

impl Replayer {
    pub fn spawn(
        out: PathBuf,
        stepper: Option<Stepper>,
        reading: watch::Receiver<Reading>,
        breakpoints: watch::Receiver<Vec<Breakpoint>>,
        report: impl Fn(Progress) + Clone + Send + 'static,
    ) -> Self {
        let (commands, mut inbox) = unbounded_channel();
        let pause = watch::Sender::new(false);
        let relay = report.clone();
        let listener = Box::new(move |news| relay(Progress::Live(news)));
        let controls = Controls {
            listener,
            pause: Some(pause.clone()),
            breakpoints,
            pace: None,
        };
        let runtime = Handle::current();
        let mut serve = async move || {
            let mut replay = None;
            while let Some(command) = inbox.recv().await {
                controls
                    .pause
                    .iter()
                    .for_each(|pause| _ = pause.send_replace(false));
                let reading = reading.borrow().clone();
                let result = obey(
                    command,
                    &mut replay,
                    &out,
                    (&reading, &stepper),
                    &controls,
                    &report,
                )
                .await;
                let view = replay.as_ref().map(Cursor::view).transpose();
                let (view, result) =
                    view.map_or_else(|error| (None, Err(error)), |view| (view, result));
                report(Progress::Done(
                    view.map(Box::new),
                    result.map_err(|error| format!("{error:#}")),
                ));
            }
        };
        thread::spawn(move || runtime.block_on(serve()));
        Self { commands, pause }
    }

    pub fn send(&self, command: Command) {
        drop(self.commands.send(command));
    }
}

pub async fn obey(
    command: Command,
    replay: &mut Option<Cursor>,
    out: &std::path::Path,
    (reading, stepper): (&Reading, &Option<Stepper>),
    controls: &Controls,
    report: &impl Fn(Progress),
) -> Result<Option<Stop>> {
    if let Command::Begin(path, _) = &command {
        *replay = None;
        let (followed, _) = sources::open_run(path, reading)?;
        let stepper = stepper
            .clone()
            .filter(|_| followed.run().provenance.is_external());
        *replay = Some(Cursor::new(followed, stepper, out.to_owned())?);
    }
    let replay = replay.as_mut().context("no replay has begun")?;
    match command {
        Command::Begin(_, position) | Command::Seek(position) => replay.seek(position)?,
        Command::Back => replay.back()?,
        Command::Edit(edit) => replay.edit(edit)?,
        Command::Fork => replay.fork()?,
        Command::Run { until, live } => {
            let consent = if live {
                Consent::Screen
            } else {
                Consent::Nobody
            };
            let show = |cursor: &Cursor, _| {
                cursor
                    .view()
                    .into_iter()
                    .for_each(|view| report(Progress::Stepped(Box::new(view))))
            };
            return replay
                .run(until, consent, true, controls, show)
                .await
                .map(Some);
        }
    }
    Ok(None)
}
