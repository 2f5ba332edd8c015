//! The job that keeps the open run and the list of runs up to date with the disk.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use tokio::sync::oneshot;

use super::app::Update;
use super::jobs::{Context, Slot};
use super::screens::runs;
use super::ui::Ui;
use crate::doctor::{Given, diagnose};
use crate::render::{Piece, Styled};
use crate::run::{ChosenBy, Run};
use crate::sources::{self, Catalogue, Followed, Listing, Loaded, Location};
use crate::store::notes::Notes;

/// Polling works on every file system, network shares included.
const POLL: Duration = Duration::from_millis(150);
/// A run that is cheap to look at is polled more often, down to this.
const QUICK_POLL: Duration = Duration::from_millis(40);
const UNCHANGED_RUN_REST: u32 = 100;
/// A list that has changed rests for this many times as long as it took to read.
const CHANGED_LIST_REST: u32 = 10;
const UNCHANGED_LIST_REST: u32 = 100;
const LONGEST_LIST_REST: Duration = Duration::from_secs(5);
/// A run that has changed rests for this many times as long as it took to read. A batch ends calls
/// faster than anyone can read, and must not be slowed by showing them.
const RUN_REST: u32 = 4;

pub enum Request {
    /// Says whether the list is on screen. It is kept up to date only while it is.
    List(bool),
    /// Lists the next page of a server's runs too.
    ListMore,
    /// Asks for the doctor's answer about each of these listed runs.
    Diagnose(Vec<Arc<Listing>>),
    /// Hands the list a source that has been read already.
    Adopt(Box<Loaded>),
    Follow(Box<Followed>),
    Open(PathBuf, Purpose),
    /// A job has written something, so there is no need to wait for the poll.
    Refresh,
    /// Refreshes, and answers once the workbench has been sent the run's latest state.
    Flush(oneshot::Sender<()>),
    /// Makes an assignment as `--map` does, for the source of the open run.
    Pick(String),
    SaveFields,
}

/// Why a run is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Show,
    /// The replay has made it, and goes on in it.
    Fork,
    Mark,
}

/// Starts the watcher, which ends when the workbench does.
pub fn start(ui: &mut Ui, inbox: Receiver<Request>) {
    ui.spawn(Slot::Quiet("watcher"), async move |context: Context| {
        let mut watcher = Watcher {
            catalogue: Catalogue::new(context.roots.clone()),
            context,
            followed: None,
            list_due: None,
            is_list_sent: false,
            rest: POLL,
        };
        while !watcher.context.has_quit() {
            watcher.poll(&inbox);
        }
        Ok(Update::none())
    });
}

/// Shows each of `notices` as it comes.
pub fn relay(ui: &mut Ui, notices: Receiver<Piece>) {
    ui.spawn(Slot::Quiet("notices"), async move |context: Context| {
        while !context.has_quit() {
            match notices.recv_timeout(POLL) {
                Ok(notice) => context.send(Update::say(notice)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Ok(Update::none())
    });
}

struct Watcher {
    context: Context,
    catalogue: Catalogue,
    followed: Option<Box<Followed>>,
    /// When to read the list again; absent while it is not on screen.
    list_due: Option<Instant>,
    /// Whether the workbench has the list as it was last read.
    is_list_sent: bool,
    /// How long to wait before the next look.
    rest: Duration,
}

impl Watcher {
    fn poll(&mut self, inbox: &Receiver<Request>) {
        self.refresh_list();
        let first = inbox.recv_timeout(self.rest);
        // Requests to refresh may come faster than they are served, and one serves them all.
        for request in Vec::from_iter(first.into_iter().chain(inbox.try_iter())) {
            if let Err(error) = self.handle(request) {
                self.context.send(Update::ui(|ui| ui.fail(error)));
            }
        }
        let began = Instant::now();
        if self.refresh_run() {
            std::thread::sleep((began.elapsed() * RUN_REST).min(POLL));
        } else if self.followed.is_some() {
            self.rest = (began.elapsed() * UNCHANGED_RUN_REST).clamp(QUICK_POLL, POLL);
        }
    }

    fn refresh_list(&mut self) {
        let began = Instant::now();
        if self.list_due.is_none_or(|due| began < due) {
            return;
        }
        self.read_list();
        let rest = match self.is_list_sent {
            true => began.elapsed() * UNCHANGED_LIST_REST,
            false => began.elapsed() * CHANGED_LIST_REST,
        };
        self.list_due = Some(began + rest.min(LONGEST_LIST_REST));
        if !std::mem::replace(&mut self.is_list_sent, true) {
            let (listings, has_more) = (self.catalogue.listings(), self.catalogue.has_more());
            self.context.send(runs::listed(listings, has_more));
        }
    }

    fn read_list(&mut self) {
        self.is_list_sent &= !self.catalogue.refresh(&self.context.reading());
    }

    /// Says whether the open run has changed.
    fn refresh_run(&mut self) -> bool {
        let Some(followed) = &mut self.followed else {
            return false;
        };
        let was_cut_off = followed.is_cut_off();
        let has_changed = followed.refresh();
        if has_changed {
            let run = followed.run().clone();
            self.context.send(Update::ui(|ui| ui.refresh_run(run)));
            if followed.is_cut_off() {
                let notice = "The server cannot be read; trying again. Press i to see why.";
                self.context.send(Update::say(notice.bad()));
            } else if was_cut_off {
                self.context.send(Update::say("Connected again.".good()));
            }
        }
        has_changed
    }

    fn handle(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Refresh => {}
            Request::Flush(answer) => {
                self.refresh_run();
                _ = answer.send(());
            }
            Request::List(is_shown) => self.list_due = is_shown.then(Instant::now),
            Request::ListMore => {
                self.catalogue.read_more();
                self.list_due = Some(Instant::now());
            }
            Request::Diagnose(listings) => {
                let (reading, notes) = (self.context.reading(), Notes::read(&self.context.out));
                let answer = |listing: Arc<Listing>| {
                    let run = self.catalogue.run_at(&listing.path, &reading);
                    (
                        listing,
                        run.map(|run| diagnose(&run, Given::by(&notes, &run)).answer),
                    )
                };
                self.context
                    .send(runs::diagnosed(listings.into_iter().map(answer).collect()));
            }
            Request::Adopt(source) => self.catalogue.adopt(*source),
            Request::Follow(followed) => self.follow(followed),
            Request::Open(path, purpose) => {
                let (followed, round) = sources::open_run(&path, &self.context.reading())?;
                let run = followed.run().clone();
                self.context.send(Update::ui(move |ui| match purpose {
                    Purpose::Show => ui.open_run(run, round),
                    Purpose::Fork => ui.open_fork(run),
                    Purpose::Mark => ui.toggle_mark(run, None),
                }));
                if purpose != Purpose::Mark {
                    self.follow(Box::new(followed));
                }
            }
            Request::Pick(assignment) => {
                let mut reading = self.context.reading();
                let picks = reading.picks.entry(self.source()?.path());
                picks.or_default().assign(&assignment, ChosenBy::Screen)?;
                if let Some(followed) = &mut self.followed {
                    followed.read_with(&reading);
                }
                self.context.reading.send_replace(reading);
            }
            Request::SaveFields => {
                let file = self.context.reading().save_for(self.source()?)?;
                let notice = format!("Saved in {}.", file.display()).good();
                self.context.send(Update::say(notice));
            }
        }
        Ok(())
    }

    fn source(&self) -> Result<&Location> {
        let followed = self.followed.as_deref();
        let external = followed.filter(|followed| followed.run().provenance.is_external());
        let source = external.map(Followed::location);
        source.context("only the state of another program has fields to pick")
    }

    fn follow(&mut self, followed: Box<Followed>) {
        if let Some(parent) = self.parent(followed.run()) {
            self.context.send(Update::ui(|ui| ui.parent = Some(parent)));
        }
        self.followed = Some(followed);
    }

    fn parent(&mut self, run: &Run) -> Option<Run> {
        let id = &run.forked_from()?.id;
        self.read_list();
        let mut listings = self.catalogue.listings().into_iter();
        let parent = listings
            .find(|listing| matches!(&listing.outline, Ok(outline) if outline.id == *id))?;
        let (parent, _) = sources::open_run(&parent.path, &self.context.reading()).ok()?;
        Some(parent.run().clone())
    }
}
