//! Keeps the open run and the list of runs up to date with the disk, on a thread of its own.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;

use super::app::{Message, Purpose};
use crate::doctor::diagnose;
use crate::run::{ChosenBy, FieldRole, Run};
use crate::sources::{self, Catalogue, Followed, Location, Reading};

/// Polling works on every file system, network shares included.
const POLL: Duration = Duration::from_millis(150);
/// A list rests for this many times as long as it took to read: after a change, and after none.
const LIST_REST: [u32; 2] = [10, 100];
const LONGEST_REST: Duration = Duration::from_secs(5);
const RUN_REST: u32 = 4;

pub enum Request {
    /// Whether the list is on screen. It is kept up to date only while it is.
    List(bool),
    Follow(Box<Followed>),
    Open(PathBuf, Purpose),
    /// Our own run has written something, so there is no need to wait for the poll.
    Refresh,
    /// Our own run has ended, with the error if that is why. It is announced from here, so that
    /// the workbench has the run's last state by then.
    End(Option<String>),
    /// For the source of the open run.
    Pick(FieldRole, String),
    SaveFields,
}

pub struct Watcher {
    messages: UnboundedSender<Message>,
    library: Catalogue,
    reading: watch::Sender<Reading>,
    followed: Option<Box<Followed>>,
    /// Absent while the list is not on screen.
    list_due: Option<Instant>,
    /// Whether the workbench has the list as it was last read.
    is_list_sent: bool,
}

impl Watcher {
    pub fn new(
        messages: UnboundedSender<Message>,
        roots: Vec<PathBuf>,
        reading: watch::Sender<Reading>,
    ) -> Self {
        Self {
            messages,
            library: Catalogue::new(roots),
            reading,
            followed: None,
            list_due: None,
            is_list_sent: false,
        }
    }

    /// Ends when the workbench does.
    pub fn serve(mut self, inbox: &Receiver<Request>) {
        loop {
            self.refresh_list();
            let first = match inbox.recv_timeout(POLL) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            // Requests to refresh may come faster than they are served, and one serves them all.
            let requests = Vec::from_iter(first.into_iter().chain(inbox.try_iter()));
            let mut outcomes = Vec::from_iter(requests.into_iter().map(|own| self.handle(own)));
            outcomes.push(self.refresh_run_and_rest());
            for error in outcomes.into_iter().filter_map(Result::err) {
                self.send(Message::Failed(format!("{error:#}")));
            }
        }
    }

    fn send(&self, message: Message) {
        drop(self.messages.send(message));
    }

    fn refresh_list(&mut self) {
        let began = Instant::now();
        if self.list_due.is_none_or(|due| began < due) {
            return;
        }
        self.read_list();
        let rest = began.elapsed() * LIST_REST[usize::from(self.is_list_sent)];
        self.list_due = Some(began + rest.min(LONGEST_REST));
        if !std::mem::replace(&mut self.is_list_sent, true) {
            self.send(Message::Listed(self.library.listings()));
        }
    }

    fn read_list(&mut self) {
        let reading = self.reading.borrow().clone();
        self.is_list_sent &= !self.library.refresh(&reading);
    }

    /// Says whether it has changed.
    fn refresh_run(&mut self) -> Result<bool> {
        let Some(mut followed) = self.followed.take() else {
            return Ok(false);
        };
        let has_changed = followed.refresh();
        if has_changed {
            self.send(Message::Changed(Box::new(followed.run().clone())));
            self.diagnose(followed.run());
        }
        self.followed = Some(followed);
        Ok(has_changed)
    }

    /// A batch ends calls faster than anyone can read, and must not be slowed by showing them.
    fn refresh_run_and_rest(&mut self) -> Result<()> {
        let began = Instant::now();
        if self.refresh_run()? {
            std::thread::sleep((began.elapsed() * RUN_REST).min(POLL));
        }
        Ok(())
    }

    fn handle(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Refresh => {}
            Request::End(error) => {
                let refreshed = self.refresh_run();
                self.send(Message::Ended(error));
                refreshed?;
            }
            Request::List(is_shown) => self.list_due = is_shown.then(Instant::now),
            Request::Follow(followed) => self.follow(followed),
            Request::Open(path, purpose) => {
                let (followed, round) = sources::open_run(&path, &self.reading.borrow())?;
                let run = Box::new(followed.run().clone());
                self.send(match purpose {
                    Purpose::Show => Message::Opened(run, round),
                    _ => Message::Read(run, purpose),
                });
                if purpose != Purpose::Mark {
                    self.follow(Box::new(followed));
                }
            }
            Request::Pick(role, field) => {
                let mut reading = self.reading.borrow().clone();
                let picks = reading.picks.entry(self.source()?.path());
                picks.or_default().set(role, &field, ChosenBy::Screen)?;
                self.followed
                    .iter_mut()
                    .for_each(|followed| followed.read_with(&reading));
                self.reading.send_replace(reading);
            }
            Request::SaveFields => {
                let file = self.reading.borrow().save_for(self.source()?)?;
                self.send(Message::Done(format!("Saved in {}.", file.display())));
            }
        }
        Ok(())
    }

    fn source(&self) -> Result<&Location> {
        let source = self
            .followed
            .as_ref()
            .filter(|followed| followed.run().provenance.is_external())
            .map(|followed| followed.location());
        source.context("only the state of another program has fields to pick")
    }

    fn diagnose(&self, run: &Run) {
        self.send(Message::Diagnosed(Box::new(diagnose(run, None))));
    }

    fn follow(&mut self, followed: Box<Followed>) {
        self.diagnose(followed.run());
        if let Some(parent) = self.parent(followed.run()) {
            self.send(Message::Read(Box::new(parent), Purpose::Parent));
        }
        self.followed = Some(followed);
    }

    fn parent(&mut self, run: &Run) -> Option<Run> {
        let id = &run.forked_from()?.id;
        self.read_list();
        let listings = self.library.listings();
        let parent = listings
            .iter()
            .find(|listing| listing.outline.as_ref().is_ok_and(|own| own.id == *id))?;
        let (parent, _) = sources::open_run(&parent.path, &self.reading.borrow()).ok()?;
        Some(parent.run().clone())
    }
}
