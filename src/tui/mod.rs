//! The workbench: key → action → command → update → view.
//!
//! Updates and views do no I/O. They ask for an [`Effect`], which the event loop here performs, or
//! for a job, which runs on a thread of its own and ends in another update.

mod app;
mod chrome;
mod dialogs;
mod editor;
mod frames;
mod jobs;
mod keymap;
mod live;
mod pages;
mod screens;
#[cfg(test)]
mod tests;
mod ui;
mod watcher;
mod widgets;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{Event, EventStream};
use futures::StreamExt;
use tokio::time::{Instant, sleep_until};

use self::app::{App, Message, Update};
use self::frames::Frames;
use self::jobs::{Context, Runner};
use self::ui::{Effect, Ui};
use self::watcher::Request;
use crate::config::Layers;
use crate::engine::Breakpoint;
use crate::launch::Launch;
use crate::record::{Outcome, ProgramRun};
use crate::render::terminal::FullScreen;
use crate::render::{Piece, Theme};
use crate::replay::Stepper;
use crate::signal;
use crate::sources::{Followed, Loaded, Reading};
use crate::store::RunFolder;

/// How long the demo dwells on a step.
pub const DEMO_PACE: Duration = Duration::from_millis(1200);

pub struct Options {
    pub theme: Theme,
    /// The folders whose runs are listed.
    pub roots: Vec<PathBuf>,
    pub reading: Reading,
    /// Runs the user's code in Replay.
    pub stepper: Option<Stepper>,
    /// The folder for new runs.
    pub out: PathBuf,
    /// The settings that new runs start from. A fault in them matters only when one is started.
    pub layers: Result<Layers>,
    pub breakpoints: Vec<Breakpoint>,
    pub start: Start,
}

/// What the workbench does first.
pub enum Start {
    List,
    /// Lists the runs, some of which are those of this source.
    ListWith(Box<Loaded>),
    /// Lists the runs that are being received, and shows what the receiver has to say.
    Listen(std::sync::mpsc::Receiver<Piece>),
    /// Shows a run at a round, or else at its last.
    Open(Box<Followed>, Option<u32>),
    /// Runs a loop, at a pace if it is too fast to watch.
    Launch(Box<Launch>, Option<Duration>),
    /// Records a program, and sends its outcome for the caller to report once the screen is gone.
    Record(Box<ProgramRun>, std::sync::mpsc::Sender<Result<Outcome>>),
}

/// Shows the workbench. Returns the run that quitting interrupted, if there is one.
pub async fn run(options: Options) -> Result<Option<RunFolder>> {
    let (context, mut messages, requests) = Context::new(&options);
    let mut runner = Runner::new(context);
    let mut screen = FullScreen::enter()?;
    let mut ui = Ui::new(options.theme, screen.0.size()?.into(), options.layers);
    ui.breakpoints = options.breakpoints;
    ui.time_zone = Some(jiff::tz::TimeZone::system());
    watcher::start(&mut ui, requests);
    begin(options.start, &mut ui)?;
    let mut app = App::new(ui);

    let (mut events, mut termination) = (EventStream::new(), Box::pin(signal::termination()));
    let mut frames = Frames::new(Instant::now());
    let mut effects = VecDeque::new();
    'frames: loop {
        effects.extend(app.take_effects());
        while let Some(effect) = effects.pop_front() {
            match effect {
                Effect::Quit => break 'frames,
                Effect::Job(effect) => runner.perform(effect),
                Effect::Copy(text) => {
                    let copy = CopyToClipboard::to_clipboard_from(text);
                    crossterm::execute!(std::io::stdout(), copy)?;
                }
                Effect::SuspendToShell => {
                    drop(screen);
                    signal::stop_job();
                    screen = enter_again(&mut app)?;
                }
                Effect::Edit(request) => {
                    // The event stream would otherwise take the editor's keys.
                    drop((events, screen));
                    let update = request.run();
                    screen = enter_again(&mut app)?;
                    events = EventStream::new();
                    // Ctrl-C in the editor was meant for the editor.
                    termination = Box::pin(signal::termination());
                    app.apply(update);
                    effects.extend(app.take_effects());
                }
            }
        }
        let due = frames.due();
        let message = tokio::select! {
            biased;
            () = &mut termination => break,
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                screen.0.draw(|frame| chrome::draw(&app, frame))?;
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
        app.update(message);
    }
    drop(screen);
    // What the screens hold is freed by jobs, so that quitting does not wait for it.
    app.apply(Update::ui(Ui::close_run));
    for effect in app.take_effects() {
        if let Effect::Job(effect) = effect {
            runner.perform(effect);
        }
    }
    let is_program = app.ui.live_run.is_some_and(|progress| progress.is_program);
    Ok(live::interrupt(runner, is_program).await)
}

fn begin(start: Start, ui: &mut Ui) -> Result<()> {
    match start {
        Start::List => {}
        Start::ListWith(source) => ui.watch(Request::Adopt(source)),
        Start::Listen(notices) => watcher::relay(ui, notices),
        Start::Open(followed, round) => {
            ui.open_run(followed.run().clone(), round);
            ui.watch(Request::Follow(followed));
        }
        Start::Launch(launch, pace) => {
            ui.open_run(Followed::folder(launch.folder())?.run().clone(), None);
            live::launch(ui, pace, async |_| Ok(*launch));
        }
        Start::Record(recording, report) => {
            ui.open_run(Followed::folder(&recording.folder)?.run().clone(), None);
            live::record(ui, *recording, report);
        }
    }
    Ok(())
}

/// Takes the terminal back from another program, under which it may have been resized.
fn enter_again(app: &mut App) -> Result<FullScreen> {
    let screen = FullScreen::enter()?;
    let size = screen.0.size()?;
    app.update(Message::Input(Event::Resize(size.width, size.height)));
    Ok(screen)
}
