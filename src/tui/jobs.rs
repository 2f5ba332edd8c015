//! The one runner of slow work. Each job has a thread, and ends in an update.
//!
//! A job is started in a [`Slot`], and only the slot's latest [`Ticket`] counts. So the result of a
//! job that was cancelled or superseded is dropped, although its error is still shown.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{oneshot, watch};

use super::app::{Message, Update};
use super::watcher::Request;
use super::{Options, Start};
use crate::config::Layers;
use crate::engine::{Breakpoint, Controls, Live};
use crate::record::Servers;
use crate::replay::Stepper;
use crate::sources::Reading;
use crate::store::RunFolder;

/// Names a kind of job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Quiet(&'static str),
    /// The name is shown in the status line while the job runs.
    Announced(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ticket {
    pub slot: Slot,
    number: u64,
}

/// The latest ticket of each slot whose job has not ended.
#[derive(Default)]
pub struct Tickets {
    issued: u64,
    open: HashMap<Slot, u64>,
}

impl Tickets {
    pub fn issue(&mut self, slot: Slot) -> Ticket {
        self.issued += 1;
        let number = self.issued;
        self.open.insert(slot, number);
        Ticket { slot, number }
    }

    pub fn is_current(&self, Ticket { slot, number }: Ticket) -> bool {
        self.open.get(&slot) == Some(&number)
    }

    /// Takes the ticket of a job that has ended, and says whether its result is still wanted.
    pub fn redeem(&mut self, ticket: Ticket) -> bool {
        self.is_current(ticket) && self.open.remove(&ticket.slot).is_some()
    }

    /// Drops the result of the slot's job. The job itself goes on, since it may have been paid for.
    pub fn cancel(&mut self, slot: Slot) {
        self.open.remove(&slot);
    }

    pub fn is_running(&self, slot: Slot) -> bool {
        self.open.contains_key(&slot)
    }

    pub fn announcement(&self) -> Option<&'static str> {
        self.open.keys().find_map(|slot| match slot {
            Slot::Announced(text) => Some(*text),
            Slot::Quiet(_) => None,
        })
    }
}

pub trait Work: AsyncFnOnce(Context) -> Result<Update> + Send + 'static {}

impl<F: AsyncFnOnce(Context) -> Result<Update> + Send + 'static> Work for F {}

pub struct Job {
    ticket: Ticket,
    work: Box<dyn FnOnce(Context) -> LocalBoxFuture<'static, Result<Update>> + Send>,
}

impl Job {
    pub fn new(ticket: Ticket, work: impl Work) -> Self {
        let work = Box::new(|context| Box::pin(async { work(context).await }) as _);
        Self { ticket, work }
    }

    async fn run(self, context: Context) -> Message {
        Message::Ended(self.ticket, (self.work)(context).await)
    }
}

/// What an update asks of the runner.
pub enum JobEffect {
    Spawn(Job),
    Watch(Request),
    Breakpoints(Vec<Breakpoint>),
    Pause(bool),
}

/// What a job has to work with.
#[derive(Clone)]
pub struct Context {
    pub roots: Vec<PathBuf>,
    pub out: PathBuf,
    /// The loop.toml that the workbench was started with, where that is not the usual one.
    pub config: Option<PathBuf>,
    pub stepper: Option<Stepper>,
    /// The servers of the program that the workbench was started to record.
    pub servers: Option<Servers>,
    /// How runs are read, with the fields that have been picked since the start.
    pub reading: watch::Sender<Reading>,
    pub breakpoints: watch::Sender<Vec<Breakpoint>>,
    /// The folder of the loop that is running.
    pub live_folder: watch::Sender<Option<RunFolder>>,
    /// Absent in the runner's context, of which each job gets a copy.
    ticket: Option<Ticket>,
    /// This job's switch, which is set to pause it after the current step.
    pause: watch::Sender<bool>,
    /// Set once the workbench wants its jobs to wind up.
    is_stop_asked: watch::Sender<bool>,
    messages: UnboundedSender<Message>,
    watcher: mpsc::Sender<Request>,
}

impl Context {
    /// Also returns the inboxes of the workbench and of the watcher.
    pub fn new(options: &Options) -> (Self, UnboundedReceiver<Message>, mpsc::Receiver<Request>) {
        let (messages, inbox) = unbounded_channel();
        let (watcher, requests) = mpsc::channel();
        let context = Self {
            roots: options
                .roots
                .iter()
                .chain([&options.out])
                .cloned()
                .collect(),
            out: options.out.clone(),
            config: options.layers.as_ref().ok().and_then(Layers::file_path),
            stepper: options.stepper.clone(),
            servers: match &options.start {
                Start::Record(recording, _) => Some(recording.options.servers.clone()),
                _ => None,
            },
            reading: watch::Sender::new(options.reading.clone()),
            breakpoints: watch::Sender::new(options.breakpoints.clone()),
            live_folder: watch::Sender::default(),
            is_stop_asked: watch::Sender::default(),
            ticket: None,
            pause: watch::Sender::default(),
            messages,
            watcher,
        };
        (context, inbox, requests)
    }

    pub fn reading(&self) -> Reading {
        self.reading.borrow().clone()
    }

    /// Updates the workbench while the job goes on.
    pub fn send(&self, update: Update) {
        if let Some(ticket) = self.ticket {
            _ = self.messages.send(Message::Interim(ticket, update));
        }
    }

    /// Lifts a pause that was meant for the job's last piece of work.
    pub fn go_on(&self) {
        self.pause.send_replace(false);
    }

    pub fn watch(&self, request: Request) {
        _ = self.watcher.send(request);
    }

    pub async fn stop_asked(&self) {
        _ = self
            .is_stop_asked
            .subscribe()
            .wait_for(|is_asked| *is_asked)
            .await;
    }

    pub fn has_quit(&self) -> bool {
        self.messages.is_closed()
    }

    /// The controls for an engine, whose progress is reported as that of `slot`.
    pub fn controls(&self, slot: Slot) -> Controls {
        let (messages, watcher) = (self.messages.clone(), self.watcher.clone());
        let listener = move |news| {
            match news {
                // Output is shown from the journal, where its secrets are hidden.
                Live::Output { .. } => return,
                Live::Recorded(_) | Live::Answered { .. } => _ = watcher.send(Request::Refresh),
                _ => {}
            }
            _ = messages.send(Message::Live(slot, news));
        };
        Controls {
            listener: Box::new(listener),
            pause: Some(self.pause.clone()),
            breakpoints: self.breakpoints.subscribe(),
            pace: None,
        }
    }
}

pub struct Runner {
    pub context: Context,
    /// The switches of the latest job in each slot.
    jobs: HashMap<Slot, Switches>,
}

struct Switches {
    pause: watch::Sender<bool>,
    /// Stops the job at its next wait. It answers once it has let go of all that it held.
    abort: oneshot::Sender<oneshot::Sender<()>>,
}

impl Runner {
    pub fn new(context: Context) -> Self {
        let jobs = HashMap::new();
        Self { context, jobs }
    }

    pub fn perform(&mut self, effect: JobEffect) {
        match effect {
            JobEffect::Spawn(job) => self.spawn(job),
            JobEffect::Watch(request) => self.context.watch(request),
            JobEffect::Breakpoints(set) => _ = self.context.breakpoints.send_replace(set),
            JobEffect::Pause(is_paused) => {
                for job in self.jobs.values() {
                    job.pause.send_replace(is_paused);
                }
            }
        }
    }

    fn spawn(&mut self, job: Job) {
        let (abort, aborted) = oneshot::channel();
        let pause = watch::Sender::new(false);
        let mut context = self.context.clone();
        (context.ticket, context.pause) = (Some(job.ticket), pause.clone());
        self.jobs.insert(job.ticket.slot, Switches { pause, abort });
        let (runtime, messages) = (Handle::current(), context.messages.clone());
        thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    ended = job.run(context) => drop(messages.send(ended)),
                    Ok(answer) = aborted => answer.send(()).unwrap_or_default(),
                }
            });
        });
    }

    /// Asks jobs to wind up, and waits until that of `slot` has.
    pub async fn ask_to_stop(&mut self, slot: Slot) {
        self.context.is_stop_asked.send_replace(true);
        if let Some(job) = self.jobs.get_mut(&slot) {
            job.abort.closed().await;
        }
    }

    /// Stops the slot's job and waits for it. Returns nothing if it had ended already.
    pub async fn abort(&mut self, slot: Slot) -> Option<()> {
        let (answer, answered) = oneshot::channel();
        self.jobs.remove(&slot)?.abort.send(answer).ok()?;
        answered.await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_ticket_of_a_slot_counts() {
        let (slot, other) = (Slot::Quiet("one"), Slot::Quiet("other"));
        let mut tickets = Tickets::default();
        let [old, new, cancelled] = [slot, slot, other].map(|slot| tickets.issue(slot));
        tickets.cancel(other);
        assert!(!tickets.redeem(old) && !tickets.redeem(cancelled));
        assert!(tickets.is_running(slot));
        assert!(tickets.redeem(new) && !tickets.is_running(slot));
    }
}
