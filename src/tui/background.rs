//! The workbench's slow work, on threads of its own: following journals, and running a loop.
//!
//! A run of our own is shown from its journal too, exactly as another process's is.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};

use super::app::{Message, Purpose};
use super::replayer::{Command, Progress, Replayer};
use crate::config::Settings;
use crate::engine::{Breakpoint, Controls, Live};
use crate::ops::{self, Followed, Launch, Library, Listing};
use crate::run::Run;
use crate::store::RunFolder;

/// Polling works on every file system, network shares included.
const JOURNAL_POLL: Duration = Duration::from_millis(200);
const LIBRARY_POLL: Duration = Duration::from_secs(1);
/// A job that takes longer to stop is still indexing a folder, and has no run to lose.
const STOP_WAIT: Duration = Duration::from_millis(500);

enum Request {
    Follow(Box<Followed>),
    Open(PathBuf, Purpose),
    /// Our own run has written something, so there is no need to wait for the poll.
    Refresh,
}

pub struct Background {
    messages: UnboundedSender<Message>,
    requests: mpsc::Sender<Request>,
    out: PathBuf,
    job: Option<Job>,
    breakpoints: watch::Sender<Vec<Breakpoint>>,
    /// Started when it is first needed.
    replayer: Option<Replayer>,
}

/// A loop that this process runs.
struct Job {
    pause: watch::Sender<bool>,
    cancel: oneshot::Sender<()>,
    interrupted: oneshot::Receiver<RunFolder>,
}

impl Background {
    pub fn new(messages: UnboundedSender<Message>, mut roots: Vec<PathBuf>, out: PathBuf) -> Self {
        let (requests, inbox) = mpsc::channel();
        roots.push(out.clone());
        let sender = messages.clone();
        thread::spawn(move || watch_files(&inbox, &sender, Library::new(roots)));
        Self {
            messages,
            requests,
            out,
            job: None,
            breakpoints: watch::Sender::default(),
            replayer: None,
        }
    }

    pub fn follow(&self, followed: Box<Followed>) {
        drop(self.requests.send(Request::Follow(followed)));
    }

    pub fn open(&self, path: PathBuf, purpose: Purpose) {
        drop(self.requests.send(Request::Open(path, purpose)));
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
        let spawn = || Replayer::spawn(self.out.clone(), self.breakpoints.subscribe(), report);
        self.replayer.get_or_insert_with(spawn).send(command);
    }

    pub fn start(&mut self, settings: Settings, pace: Option<Duration>) {
        let out = self.out.clone();
        self.launch(async move || ops::start(settings, &out).await, pace);
    }

    pub fn launch(
        &mut self,
        prepare: impl AsyncFnOnce() -> Result<Launch> + Send + 'static,
        pace: Option<Duration>,
    ) {
        let pause = watch::Sender::new(false);
        let (cancel, cancelled) = oneshot::channel();
        let (report, interrupted) = oneshot::channel();
        self.job = Some(Job {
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
            let work = async {
                let launch = prepare().await?;
                let path = folder.insert(launch.folder().clone()).path().to_owned();
                drop(messages.send(Message::Started(path.clone())));
                drop(requests.send(Request::Open(path, Purpose::Show)));
                launch.run(controls).await
            };
            let ended = runtime.block_on(async {
                tokio::select! {
                    status = work => Some(status),
                    _ = cancelled => None,
                }
            });
            match (ended, folder) {
                (Some(status), _) => drop(messages.send(Message::Ended(
                    status.err().map(|error| format!("{error:#}")),
                ))),
                (None, Some(folder)) => drop(report.send(folder)),
                (None, None) => {}
            }
        });
    }

    fn listener(&self) -> impl Fn(Live) + Send + use<> {
        let (messages, requests) = (self.messages.clone(), self.requests.clone());
        move |news| {
            if matches!(news, Live::Recorded(_) | Live::Answered { .. }) {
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
        let Job {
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

/// Ends when the workbench does.
fn watch_files(
    inbox: &mpsc::Receiver<Request>,
    messages: &UnboundedSender<Message>,
    mut library: Library,
) {
    let send = |message| drop(messages.send(message));
    let fail = |error: anyhow::Error| send(Message::Failed(format!("{error:#}")));
    let mut followed: Option<Box<Followed>> = None;
    let mut listed: Option<Instant> = None;
    loop {
        if listed.is_none_or(|listed| listed.elapsed() >= LIBRARY_POLL) {
            if library.refresh() || listed.is_none() {
                send(Message::Listed(library.listings()));
            }
            listed = Some(Instant::now());
        }
        match inbox.recv_timeout(JOURNAL_POLL) {
            Ok(Request::Follow(run)) => {
                read_parent(run.run(), &library).into_iter().for_each(send);
                followed = Some(run);
            }
            Ok(Request::Open(path, purpose)) => match ops::open_run(&path) {
                Ok((run, _)) if purpose == Purpose::Mark => {
                    send(Message::Read(Box::new(run.run().clone()), purpose))
                }
                Ok((run, round)) => {
                    let shown = Box::new(run.run().clone());
                    send(if purpose == Purpose::Show {
                        Message::Opened(shown, round)
                    } else {
                        Message::Read(shown, purpose)
                    });
                    read_parent(run.run(), &library).into_iter().for_each(send);
                    followed = Some(Box::new(run));
                    listed = None;
                }
                Err(error) => fail(error),
            },
            Ok(Request::Refresh) | Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let Some(run) = &mut followed else { continue };
        match run.refresh() {
            Ok(true) => send(Message::Changed(Box::new(run.run().clone()))),
            Ok(false) => {}
            Err(error) => {
                fail(error);
                followed = None;
            }
        }
    }
}

fn read_parent(run: &Run, library: &Library) -> Option<Message> {
    let id = &run.parent.as_ref()?.id;
    let is_parent = |listing: &Arc<Listing>| {
        listing
            .summary
            .as_ref()
            .is_ok_and(|summary| summary.header.id == *id)
    };
    let (parent, _) = ops::open_run(&library.listings().into_iter().find(is_parent)?.path).ok()?;
    Some(Message::Read(
        Box::new(parent.run().clone()),
        Purpose::Parent,
    ))
}
