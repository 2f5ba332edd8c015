//! The workbench: key → action → update → view.
//!
//! Only this file, `background`, `watcher`, `replayer`, `tuner` and `editor` do any
//! I/O. The rest is pure, and is tested so.

mod app;
mod background;
mod chrome;
mod dialogs;
mod editor;
mod frames;
mod keymap;
mod live;
mod pages;
mod replayer;
mod screens;
mod target;
#[cfg(test)]
mod tests;
mod tuner;
mod watcher;
mod widgets;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{Event, EventStream};
use futures::StreamExt;
use ratatui::layout::{Position, Rect};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use self::app::{App, Effect, Message};
use self::background::Background;
use self::frames::Frames;
use crate::config::Layers;
use crate::engine::Breakpoint;
use crate::launch::Launch;
use crate::record::{Outcome, ProgramRun};
use crate::render::{Theme, terminal};
use crate::replay::Stepper;
use crate::signal::{stop_job, termination};
use crate::sources::{Followed, Reading};
use crate::store::RunFolder;

/// How long the demo dwells on a step.
pub const DEMO_PACE: Duration = Duration::from_millis(1200);

pub struct Options {
    pub theme: Theme,
    /// The folders whose runs are listed.
    pub roots: Vec<PathBuf>,
    pub reading: Reading,
    /// Runs the user's own code in Replay.
    pub stepper: Option<Stepper>,
    /// Where new runs go.
    pub out: PathBuf,
    /// What new runs start from. A fault in them matters only when one is started.
    pub layers: Result<Layers>,
    pub breakpoints: Vec<Breakpoint>,
    pub start: Start,
}

pub enum Start {
    List,
    /// At a round, or else at the last.
    Open(Box<Followed>, Option<u32>),
    /// With a pace, for a loop that is too fast to watch.
    Launch(Box<Launch>, Option<Duration>),
    /// With where to send its outcome, for the caller to report once the screen is gone.
    Record(Box<ProgramRun>, std::sync::mpsc::Sender<Result<Outcome>>),
}

/// Returns the run that quitting interrupted, if there is one.
pub async fn run(
    Options {
        theme,
        roots,
        reading,
        stepper,
        out,
        layers,
        breakpoints,
        start,
    }: Options,
) -> Result<Option<RunFolder>> {
    let (sender, mut messages) = mpsc::unbounded_channel();
    let config = layers.as_ref().ok().and_then(Layers::file_path);
    let tuner = tuner::Tuner {
        roots,
        out,
        config,
        stepper,
        servers: match &start {
            Start::Record(recording, _) => Some(recording.options.servers.clone()),
            _ => None,
        },
    };
    let mut background = Background::new(sender.clone(), tuner, reading);
    let mut terminal = terminal::FullScreen::enter()?;
    let area = Rect::from((Position::ORIGIN, terminal.0.size()?));
    let mut app = App::new(theme, area, layers.map_err(|error| format!("{error:#}")));
    app.breakpoints.clone_from(&breakpoints);
    background.set_breakpoints(breakpoints);
    match start {
        Start::List => {}
        Start::Open(followed, round) => {
            app.update(Message::Opened(Box::new(followed.run().clone()), round));
            background.follow(followed);
        }
        Start::Record(recording, report) => {
            app.update(Message::Opened(
                Box::new(Followed::folder(&recording.folder)?.run().clone()),
                None,
            ));
            background.record(*recording, report);
        }
        Start::Launch(launch, pace) => {
            app.update(Message::Opened(
                Box::new(Followed::folder(launch.folder())?.run().clone()),
                None,
            ));
            background.launch(async || Ok(*launch), pace);
        }
    }

    let (mut events, mut signal) = (EventStream::new(), Box::pin(termination()));
    let mut frames = Frames::new(Instant::now());
    loop {
        background.serve(app.needs());
        let due = frames.due();
        let message = tokio::select! {
            biased;
            () = &mut signal => break,
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                terminal.0.draw(|frame| chrome::draw(&app, frame))?;
                frames.drawn(Instant::now());
                continue;
            }
            event = events.next() => match event {
                Some(Ok(event)) if app::is_noise(&event) => continue,
                Some(Ok(event)) => Message::Input(event),
                // The terminal has gone.
                Some(Err(_)) | None => break,
            },
            Some(message) = messages.recv() => message,
        };
        frames.change(matches!(message, Message::Input(_)));
        background.hear(&message);
        match app.update(message) {
            None => {}
            Some(Effect::Quit) => break,
            Some(Effect::StopJob) => {
                drop(terminal);
                stop_job();
                terminal = terminal::FullScreen::enter()?;
                let size = terminal.0.size()?;
                app.update(Message::Input(Event::Resize(size.width, size.height)));
            }
            Some(Effect::Copy(text)) => {
                crossterm::execute!(std::io::stdout(), CopyToClipboard::to_clipboard_from(text))?
            }
            Some(Effect::Open(path, purpose)) => background.open(path, purpose),
            Some(Effect::Pick(role, field)) => background.pick(role, field),
            Some(Effect::Tune(task, path)) => background.tune(task, path),
            Some(Effect::SaveFields) => background.save_fields(),
            Some(Effect::Replay(command)) => background.replay(command),
            Some(Effect::Breakpoints(breakpoints)) => background.set_breakpoints(breakpoints),
            Some(Effect::Editor {
                path,
                text,
                extension,
            }) => {
                // The event stream would otherwise take the editor's keys.
                drop((events, terminal));
                let edited = editor::edit(&text, extension).map_err(|error| format!("{error:#}"));
                (terminal, events) = (terminal::FullScreen::enter()?, EventStream::new());
                // Ctrl-C in the editor was meant for the editor.
                signal = Box::pin(termination());
                let size = terminal.0.size()?;
                app.update(Message::Input(Event::Resize(size.width, size.height)));
                drop(sender.send(Message::Edited(path, edited)));
            }
            Some(Effect::Start(settings, pace)) => background.start(*settings, pace),
            Some(Effect::Resume(path, layers, answering)) => {
                background.launch(
                    async move || crate::launch::resume(&path, &layers, Some(answering)).await,
                    None,
                );
            }
            Some(Effect::Pause(paused)) => background.pause(paused),
        }
    }
    drop(terminal);
    Ok(background.stop().await)
}
