//! Keeps the open run and the list of runs up to date with the disk, on a thread of its own.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;

use super::app::{Message, Purpose};
use crate::analysis::doctor::diagnose;
use crate::import::{Reading, Source};
use crate::ops::{self, Followed, Library};
use crate::run::{ChosenBy, FieldRole, Run};

/// Polling works on every file system, network shares included.
const POLL: Duration = Duration::from_millis(150);
/// The list is read less often while a run is open, and never for more than a tenth of the time.
const LIST_POLL: Duration = Duration::from_secs(1);
const LIST_REST: u32 = 10;
const RUN_REST: u32 = 4;

pub enum Request {
    Follow(Box<Followed>),
    Open(PathBuf, Purpose),
    /// Our own run has written something, so there is no need to wait for the poll.
    Refresh,
    /// For the source of the open run.
    Pick(FieldRole, String),
    SaveFields,
}

pub struct Watcher {
    messages: UnboundedSender<Message>,
    library: Library,
    reading: watch::Sender<Reading>,
    followed: Option<Box<Followed>>,
    /// Absent until the list has been read, and when it is to be read at once.
    list_due: Option<Instant>,
}

impl Watcher {
    pub fn new(
        messages: UnboundedSender<Message>,
        roots: Vec<PathBuf>,
        reading: watch::Sender<Reading>,
    ) -> Self {
        Self {
            messages,
            library: Library::new(roots),
            reading,
            followed: None,
            list_due: None,
        }
    }

    /// Ends when the workbench does.
    pub fn serve(mut self, inbox: &Receiver<Request>) {
        loop {
            self.refresh_list();
            let handled = match inbox.recv_timeout(POLL) {
                Ok(request) => self.handle(request),
                Err(RecvTimeoutError::Timeout) => Ok(()),
                Err(RecvTimeoutError::Disconnected) => return,
            };
            for error in [handled, self.refresh_run()]
                .into_iter()
                .filter_map(Result::err)
            {
                self.send(Message::Failed(format!("{error:#}")));
            }
        }
    }

    fn send(&self, message: Message) {
        drop(self.messages.send(message));
    }

    fn refresh_list(&mut self) {
        let began = Instant::now();
        if self.list_due.is_some_and(|due| began < due) {
            return;
        }
        let reading = self.reading.borrow().clone();
        if self.library.refresh(&reading) || self.list_due.is_none() {
            self.send(Message::Listed(self.library.listings()));
        }
        let least = if self.followed.is_some() {
            LIST_POLL
        } else {
            Duration::ZERO
        };
        self.list_due = Some(began + least.max(began.elapsed() * LIST_REST).min(5 * LIST_POLL));
    }

    fn refresh_run(&mut self) -> Result<()> {
        let Some(mut followed) = self.followed.take() else {
            return Ok(());
        };
        let began = Instant::now();
        if followed.refresh()? {
            self.send(Message::Changed(Box::new(followed.run().clone())));
            self.diagnose(followed.run());
            // A batch ends calls faster than anyone can read, and must not be slowed by showing them.
            std::thread::sleep((began.elapsed() * RUN_REST).min(POLL));
        }
        self.followed = Some(followed);
        Ok(())
    }

    fn handle(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Refresh => {}
            Request::Follow(followed) => self.follow(followed),
            Request::Open(path, purpose) => {
                let (followed, round) = ops::open_run(&path, &self.reading.borrow())?;
                let run = Box::new(followed.run().clone());
                self.send(match purpose {
                    Purpose::Show => Message::Opened(run, round),
                    _ => Message::Read(run, purpose),
                });
                if purpose != Purpose::Mark {
                    self.follow(Box::new(followed));
                    self.list_due = None;
                }
            }
            Request::Pick(role, field) => {
                let mut reading = self.reading.borrow().clone();
                let picks = reading
                    .picks
                    .entry(self.source()?.origin().as_path().to_owned());
                picks.or_default().set(role, &field, ChosenBy::Screen)?;
                self.followed
                    .iter_mut()
                    .for_each(|followed| followed.read_with(&reading));
                self.reading.send_replace(reading);
                self.list_due = None;
            }
            Request::SaveFields => {
                let file = self.reading.borrow().save_for(self.source()?.origin())?;
                self.send(Message::Done(format!("Saved in {}.", file.display())));
            }
        }
        Ok(())
    }

    fn source(&self) -> Result<&Source> {
        let source = self
            .followed
            .as_ref()
            .and_then(|followed| followed.source());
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

    fn parent(&self, run: &Run) -> Option<Run> {
        let id = &run.forked_from()?.id;
        let listings = self.library.listings();
        let parent = listings
            .iter()
            .find(|listing| listing.outline.as_ref().is_ok_and(|own| own.id == *id))?;
        let (parent, _) = ops::open_run(&parent.path, &self.reading.borrow()).ok()?;
        Some(parent.run().clone())
    }
}
