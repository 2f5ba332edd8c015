//! The job that runs a loop, or records a program, in this process.
//!
//! Its run is shown from the journal, exactly as another process's is.

mod progress;

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::sync::oneshot;
use tokio::time::timeout;

pub use self::progress::{Pause, Progress};
use super::app::Update;
use super::jobs::{Context, Runner, Slot};
use super::screens::Event;
use super::screens::replay::{self, DivergencePage};
use super::ui::Ui;
use super::watcher::{Purpose, Request};
use crate::config::Settings;
use crate::launch::{self, Launch};
use crate::record::{Holder, Outcome, ProgramRun};
use crate::render::Styled;
use crate::store::RunFolder;

pub const LOOP: Slot = Slot::Quiet("loop");
/// A job that takes longer to stop is still indexing a folder, and has no run to lose.
const STOP_WAIT: Duration = Duration::from_millis(500);

pub fn start(ui: &mut Ui, settings: Settings, pace: Option<Duration>) {
    ui.say("Checking the sources and servers…".accent());
    launch(ui, pace, async |out| {
        launch::start(settings, Vec::new(), out).await
    });
}

/// Runs the loop that `prepare` makes ready, given the folder for new runs.
pub fn launch(
    ui: &mut Ui,
    pace: Option<Duration>,
    prepare: impl AsyncFnOnce(&Path) -> Result<Launch> + Send + 'static,
) {
    spawn(ui, async move |context| {
        let launch = prepare(&context.out).await?;
        show(context, launch.folder());
        let mut controls = context.controls(LOOP);
        controls.pace = pace;
        launch.run(controls).await.map(drop)
    });
}

pub fn record(ui: &mut Ui, recording: ProgramRun, report: mpsc::Sender<Result<Outcome>>) {
    spawn(ui, async move |context| {
        show(context, &recording.folder);
        let screen = context.clone();
        let holder = Holder::showing(move |call| screen.send(replay::held(call)));
        let outcome = recording
            .run(context.controls(LOOP), holder, context.stop_asked())
            .await;
        let copy = outcome
            .as_ref()
            .cloned()
            .map_err(|error| anyhow!("{error:#}"));
        _ = report.send(outcome);
        let outcome = copy?;
        context.send(Update::ui(|ui| show_outcome(ui, outcome)));
        Ok(())
    });
    ui.live_run.get_or_insert_default().is_program = true;
}

/// Stops the loop. Returns the run that this interrupts, once its lock is released.
pub async fn interrupt(mut runner: Runner, is_program: bool) -> Option<RunFolder> {
    if is_program {
        // It is given time to clean up, and its end is reported by whoever started it.
        runner.ask_to_stop(LOOP).await;
        return None;
    }
    timeout(STOP_WAIT, runner.abort(LOOP)).await.ok()??;
    runner.context.live_folder.send_replace(None)
}

fn spawn(ui: &mut Ui, work: impl AsyncFnOnce(&Context) -> Result<()> + Send + 'static) {
    ui.live_run = Some(Progress::default());
    ui.spawn(LOOP, async move |context: Context| {
        let result = work(&context).await;
        context.live_folder.send_replace(None);
        // The workbench is to have the run's last state by the time it hears of the end.
        let (answer, flushed) = oneshot::channel();
        context.watch(Request::Flush(answer));
        _ = flushed.await;
        Ok(Update::ui(|ui| {
            ui.live_run = None;
            ui.events.push(Event::LoopEnded);
            if let Err(error) = result {
                ui.notice = None;
                ui.fail(error);
            }
        }))
    });
}

/// Opens the run that has begun in `folder`.
fn show(context: &Context, folder: &RunFolder) {
    context.live_folder.send_replace(Some(folder.clone()));
    context.send(began(folder.path()));
    context.watch(Request::Open(folder.path().to_owned(), Purpose::Show));
}

pub(super) fn began(folder: &Path) -> Update {
    let path = Some(folder.to_owned());
    Update::ui(|ui| ui.live_run.get_or_insert_default().path = path)
}

fn show_outcome(ui: &mut Ui, outcome: Outcome) {
    ui.remarks = outcome.notes;
    if let Some(divergence) = outcome.divergence {
        // Going live takes a new start of the program, so no key offers it.
        ui.open_page(DivergencePage(*divergence, None));
        let advice =
            "Nothing was sent. Run it again with --live, or mask what may change with --ignore.";
        ui.remarks = vec![advice.to_owned()];
    }
}
