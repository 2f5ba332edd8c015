//! The workbench's slow work, on threads of its own: following files, and running a loop.
//!
//! A run of our own is shown from its journal too, exactly as another process's is.

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};

use super::app::{Message, Needs, Purpose};
use super::replayer::{Command, Progress, Replayer};
use super::tuner::{Task, Tuner};
use super::watcher::{Request, Watcher};
use crate::config::Settings;
use crate::engine::{Breakpoint, Controls, Live};
use crate::launch::{self, Launch};
use crate::record::{Outcome, ProgramRun};
use crate::run::FieldRole;
use crate::sources::{Followed, Reading};
use crate::store::RunFolder;

/// A job that takes longer to stop is still indexing a folder, and has no run to lose.
const STOP_WAIT: Duration = Duration::from_millis(500);

pub struct Background {
    messages: UnboundedSender<Message>,
    requests: mpsc::Sender<Request>,
    /// It has the folders and the stepper, which the replayer uses too.
    tuner: Tuner,
    reading: watch::Receiver<Reading>,
    job: Option<Worker>,
    breakpoints: watch::Sender<Vec<Breakpoint>>,
    /// Started when it is first needed.
    replayer: Option<Replayer>,
    is_listing: bool,
    is_surveying: bool,
}

/// A loop that this process runs.
struct Worker {
    pause: watch::Sender<bool>,
    cancel: oneshot::Sender<()>,
    interrupted: oneshot::Receiver<RunFolder>,
}

impl Background {
    pub fn new(messages: UnboundedSender<Message>, mut tuner: Tuner, reading: Reading) -> Self {
        let (requests, inbox) = mpsc::channel();
        tuner.roots.push(tuner.out.clone());
        let (picker, reading) = watch::channel(reading);
        let watcher = Watcher::new(messages.clone(), tuner.roots.clone(), picker);
        thread::spawn(move || watcher.serve(&inbox));
        Self {
            messages,
            requests,
            tuner,
            reading,
            job: None,
            breakpoints: watch::Sender::default(),
            replayer: None,
            is_listing: false,
            is_surveying: false,
        }
    }

    /// One survey runs at a time, and the next is of whatever is needed by then.
    pub fn serve(&mut self, Needs { list, survey }: Needs) {
        if std::mem::replace(&mut self.is_listing, list) != list {
            drop(self.requests.send(Request::List(list)));
        }
        if let Some(trial) = survey.filter(|_| !self.is_surveying) {
            self.is_surveying = true;
            let messages = self.messages.clone();
            thread::spawn(move || drop(messages.send(Message::Surveyed(Box::new(trial.survey())))));
        }
    }

    pub fn hear(&mut self, message: &Message) {
        self.is_surveying &= !matches!(message, Message::Surveyed(_));
    }

    pub fn follow(&self, followed: Box<Followed>) {
        drop(self.requests.send(Request::Follow(followed)));
    }

    pub fn open(&self, path: PathBuf, purpose: Purpose) {
        drop(self.requests.send(Request::Open(path, purpose)));
    }

    pub fn pick(&self, role: FieldRole, field: String) {
        drop(self.requests.send(Request::Pick(role, field)));
    }

    pub fn tune(&self, task: Task, path: PathBuf) {
        self.tuner.clone().spawn(
            task,
            path,
            self.reading.borrow().clone(),
            self.messages.clone(),
        );
    }

    pub fn save_fields(&self) {
        drop(self.requests.send(Request::SaveFields));
    }

    pub fn set_breakpoints(&self, breakpoints: Vec<Breakpoint>) {
        self.breakpoints.send_replace(breakpoints);
    }

    pub fn replay(&mut self, command: Command) {
        let (messages, requests) = (self.messages.clone(), self.requests.clone());
        let report = move |progress| {
            if !matches!(progress, Progress::Live(_)) {
                drop(requests.send(Request::Refresh));
            }
            drop(messages.send(Message::Replay(progress)));
        };
        let spawn = || {
            Replayer::spawn(
                self.tuner.out.clone(),
                self.tuner.stepper.clone(),
                self.reading.clone(),
                self.breakpoints.subscribe(),
                report,
            )
        };
        self.replayer.get_or_insert_with(spawn).send(command);
    }

    pub fn start(&mut self, settings: Settings, pace: Option<Duration>) {
        let out = self.tuner.out.clone();
        self.launch(async move || launch::start(settings, &out).await, pace);
    }

    pub fn launch(
        &mut self,
        prepare: impl AsyncFnOnce() -> Result<Launch> + Send + 'static,
        pace: Option<Duration>,
    ) {
        let work = async move |controls, began: &mut dyn FnMut(&RunFolder)| {
            let launch = prepare().await?;
            began(launch.folder());
            launch.run(controls).await.map(drop)
        };
        self.spawn(work, pace);
    }

    pub fn record(&mut self, recording: ProgramRun, report: mpsc::Sender<Result<Outcome>>) {
        let messages = self.messages.clone();
        let work = async move |controls, began: &mut dyn FnMut(&RunFolder)| {
            began(&recording.folder);
            let outcome = recording.run(controls, std::future::pending::<()>()).await;
            let error = outcome
                .as_ref()
                .err()
                .map(|error| anyhow::anyhow!("{error:#}"));
            outcome
                .iter()
                .for_each(|own| drop(messages.send(Message::Recorded(own.clone()))));
            drop(report.send(outcome));
            error.map_or(Ok(()), Err)
        };
        self.spawn(work, None);
    }

    /// `work` says when it has a folder.
    fn spawn(
        &mut self,
        work: impl AsyncFnOnce(Controls, &mut dyn FnMut(&RunFolder)) -> Result<()> + Send + 'static,
        pace: Option<Duration>,
    ) {
        let pause = watch::Sender::new(false);
        let (cancel, cancelled) = oneshot::channel();
        let (report, interrupted) = oneshot::channel();
        self.job = Some(Worker {
            pause: pause.clone(),
            cancel,
            interrupted,
        });
        let messages = self.messages.clone();
        let requests = self.requests.clone();
        let runtime = Handle::current();
        let controls = Controls {
            listener: Box::new(self.listener()),
            pause: Some(pause),
            breakpoints: self.breakpoints.subscribe(),
            pace,
        };
        thread::spawn(move || {
            let mut folder = None;
            let mut began = |own: &RunFolder| {
                let path = folder.insert(own.clone()).path().to_owned();
                drop(messages.send(Message::Started(path.clone())));
                drop(requests.send(Request::Open(path, Purpose::Show)));
            };
            let work = work(controls, &mut began);
            let ended = runtime.block_on(async {
                tokio::select! {
                    status = work => Some(status),
                    _ = cancelled => None,
                }
            });
            match (ended, folder) {
                (Some(status), _) => drop(
                    requests.send(Request::End(status.err().map(|error| format!("{error:#}")))),
                ),
                (None, Some(folder)) => drop(report.send(folder)),
                (None, None) => {}
            }
        });
    }

    fn listener(&self) -> impl Fn(Live) + Send + use<> {
        let (messages, requests) = (self.messages.clone(), self.requests.clone());
        move |news| {
            if matches!(news, Live::Output { .. }) {
                // It is shown from the journal, where its secrets are hidden.
                return;
            } else if matches!(news, Live::Recorded(_) | Live::Answered { .. }) {
                drop(requests.send(Request::Refresh));
            }
            drop(messages.send(Message::Live(news)));
        }
    }

    pub fn pause(&self, paused: bool) {
        let switches = self
            .job
            .iter()
            .map(|job| &job.pause)
            .chain(self.replayer.iter().map(|replayer| &replayer.pause));
        switches.for_each(|pause| _ = pause.send_replace(paused));
    }

    /// Returns the run that this interrupts, once its lock is released.
    pub async fn stop(self) -> Option<RunFolder> {
        let Worker {
            cancel,
            interrupted,
            ..
        } = self.job?;
        drop(cancel);
        tokio::time::timeout(STOP_WAIT, interrupted)
            .await
            .ok()?
            .ok()
    }
}
