//! The state of the workbench, and how messages change it. Nothing here does I/O.

mod actions;
mod diff;
mod doctor;
mod input;
mod layout;
mod replay;
mod respond;
mod tune;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::Event;
use ratatui::layout::Rect;

pub use input::is_noise;

use self::diff::Comparison;
use self::replay::Replaying;
use super::dialogs::Dialog;
use super::live::Job;
use super::replayer::{Command, Progress};
use super::screens::tune::Bench;
use super::screens::tune::survey::{Survey, Trial};
use super::screens::{Pane, Panels, Screen, WIDE};
use super::target::Target;
use super::tuner::{News, Task};
use super::widgets::{Cursor, Panel};
use crate::config::{Layers, Settings};
use crate::doctor::Diagnosis;
use crate::engine::{Breakpoint, Live};
use crate::launch::Answering;
use crate::record::Outcome;
use crate::render::{Role, Theme};
use crate::run::{Divergence, FieldRole, Round, Run, Status};
use crate::sources::Listing;
use crate::store::notes::Notes;

pub enum Message {
    Input(Event),
    /// A run is to be shown, at a round or else at its last.
    Opened(Box<Run>, Option<u32>),
    /// Another run has been read, for this purpose.
    Read(Box<Run>, Purpose),
    /// The run that is shown has changed.
    Changed(Box<Run>),
    Listed(Vec<Arc<Listing>>),
    /// This process has begun to run the loop in that folder.
    Started(PathBuf),
    Live(Live),
    /// It no longer does; with the error, if that is why.
    Ended(Option<String>),
    Failed(String),
    /// The user's program has ended.
    Recorded(Outcome),
    /// Something that was asked for has been done, as this says.
    Done(String),
    Replay(Progress),
    /// Of the run that is shown.
    Diagnosed(Box<Diagnosis>),
    /// For the run at that path, with the notes as they are after it.
    Tuned(PathBuf, Box<Result<News, String>>, Notes),
    Surveyed(Box<Survey>),
    /// What came back from the user's editor for that path of the tree.
    Edited(Vec<String>, Result<String, String>),
}

/// Why a run is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Show,
    /// The replay has made it, and goes on in it.
    Fork,
    Mark,
    /// The run that is shown is a fork of it.
    Parent,
}

/// What an update asks of the outside.
#[derive(Debug, PartialEq)]
pub enum Effect {
    Open(PathBuf, Purpose),
    Replay(Command),
    Pick(FieldRole, String),
    SaveFields,
    /// For the run at that path.
    Tune(Task, PathBuf),
    Editor {
        path: Vec<String>,
        text: String,
        extension: &'static str,
    },
    Breakpoints(Vec<Breakpoint>),
    Start(Box<Settings>, Option<Duration>),
    Resume(PathBuf, Box<Layers>, Answering),
    Pause(bool),
    Copy(String),
    StopJob,
    Quit,
}

/// What the background is to keep up to date, since it is on screen.
pub struct Needs {
    pub list: bool,
    pub survey: Option<Trial>,
}

pub struct App {
    pub theme: Theme,
    pub area: Rect,
    pub screen: Screen,
    pub run: Option<Run>,
    /// The number of the selected round; absent while the latest is followed.
    selected: Option<u32>,
    pub is_comparing: bool,
    listings: Option<Vec<Arc<Listing>>>,
    /// The pages that are open, the visible one last.
    pub pages: Vec<Target>,
    pub dialog: Option<Dialog>,
    pub job: Option<Job>,
    pub debugger: Replaying,
    pub breakpoints: Vec<Breakpoint>,
    pub comparison: Comparison,
    pub bench: Bench,
    pub diagnosis: Diagnosis,
    /// What is being searched for, in lower case.
    pub needle: String,
    /// The pane and the row of the last match.
    last_match: Option<(Pane, usize)>,
    /// Shown in place of the footer until the next key.
    pub notice: Option<(Role, String)>,
    /// What there is to say about a program that has been replayed.
    pub remarks: Vec<String>,
    layers: Result<Layers, String>,
    focus: Pane,
    /// Which of the Doctor's two lists had the focus last.
    listed_last: Pane,
    cursors: HashMap<Pane, Cursor>,
    /// Those of the screen, and over them the page; laid out again only when they can have
    /// changed.
    panels: Panels,
    page: Option<(Pane, Panel)>,
}

impl App {
    pub fn new(theme: Theme, area: Rect, layers: Result<Layers, String>) -> Self {
        let mut app = Self {
            theme,
            area,
            screen: Screen::Runs,
            run: None,
            selected: None,
            is_comparing: false,
            listings: None,
            pages: Vec::new(),
            dialog: None,
            job: None,
            debugger: Replaying::default(),
            breakpoints: Vec::new(),
            comparison: Comparison::default(),
            bench: Bench::default(),
            diagnosis: Diagnosis::default(),
            needle: String::new(),
            last_match: None,
            notice: None,
            remarks: Vec::new(),
            layers,
            focus: Pane::Runs,
            listed_last: Pane::Findings,
            cursors: HashMap::new(),
            panels: Vec::new(),
            page: None,
        };
        app.comparison.look.side_by_side = area.width >= WIDE;
        app.lay_out();
        app
    }

    pub fn update(&mut self, message: Message) -> Option<Effect> {
        match message {
            Message::Input(event) => return self.input(event),
            Message::Live(news) => {
                self.job.as_mut()?.hear(news);
                return None;
            }
            Message::Opened(run, round) => {
                (self.selected, self.screen, self.notice) = (round, Screen::Rounds, None);
                // A fast program may have ended before its run was read a second time.
                if self.run.as_ref().is_none_or(|old| old.id != run.id) {
                    self.pages.clear();
                    self.remarks.clear();
                    (self.bench, self.diagnosis) = Default::default();
                }
                self.cursors.retain(|pane, _| *pane == Pane::Runs);
                self.debugger = Replaying {
                    pending: self.debugger.pending,
                    ..Replaying::default()
                };
                self.show(*run);
            }
            Message::Read(run, Purpose::Mark) => self.set_mark(*run, None),
            Message::Read(run, Purpose::Parent) => self.comparison.parent = Some(*run),
            Message::Read(fork, Purpose::Fork | Purpose::Show) => {
                self.notice = Some((
                    Role::Good,
                    format!("Forked as {}. d compares it with its parent.", fork.name),
                ));
                (self.comparison.parent, self.selected) = (self.run.take(), None);
                (self.bench.rejudged, self.bench.survey) = (None, None);
                self.show(*fork);
            }
            Message::Replay(progress) => return self.hear_replay(progress),
            Message::Diagnosed(diagnosis) => self.diagnosis = *diagnosis,
            Message::Tuned(path, news, notes) => self.hear_tuner(&path, *news, notes),
            Message::Surveyed(survey) => {
                let open = self.run.as_ref().map(|run| &run.id);
                if survey.trial.peers.0.first().map(|run| &run.id) == open {
                    self.bench.survey = Some(*survey);
                }
            }
            Message::Edited(path, Ok(text)) if self.screen == Screen::Tune => {
                return self.finish_tune_edit(&path, &text);
            }
            Message::Edited(path, Ok(text)) => return self.finish_edit(Some(path), text),
            Message::Edited(_, Err(error)) => self.push_page(Target::Error(error)),
            Message::Changed(run) => {
                self.notice.take_if(|_| {
                    self.run
                        .as_ref()
                        .is_some_and(|old| old.status != run.status)
                });
                self.show(*run);
            }
            Message::Listed(listings) => return self.relist(listings),
            Message::Started(path) => self.job.get_or_insert_default().path = Some(path),
            Message::Ended(error) => {
                self.job = None;
                if let Some(error) = error {
                    self.notice = None;
                    self.push_page(Target::Error(error));
                }
            }
            Message::Recorded(Outcome { divergence, notes }) => {
                let has_diverged = divergence.is_some();
                // Going live takes a new start of the program, so no key offers it.
                let found = divergence.map(|found| Divergence {
                    offer: Vec::new(),
                    ..*found
                });
                found
                    .into_iter()
                    .for_each(|found| self.push_page(Target::Divergence(Arc::new(found), "")));
                let advice = "Nothing was sent. Run it again with --live, or mask what may change \
                              with --ignore.";
                self.remarks = if has_diverged {
                    vec![advice.to_owned()]
                } else {
                    notes
                };
            }
            Message::Done(text) => self.notice = Some((Role::Good, text)),
            Message::Failed(error) => self.push_page(Target::Error(error)),
        }
        self.lay_out();
        None
    }

    pub fn needs(&self) -> Needs {
        Needs {
            list: self.screen == Screen::Runs,
            survey: self.bench.due().filter(|_| self.screen == Screen::Tune),
        }
    }

    fn push_page(&mut self, page: Target) {
        self.pages.push(page);
        self.cursors.remove(&Pane::Page(self.pages.len()));
    }

    /// A round that has begun but recorded nothing yet is shown too, with its first step running.
    fn show(&mut self, mut run: Run) {
        let last = run.rounds.last();
        if last.is_none()
            || run.status == Status::Running && last.is_some_and(|round| round.is_finished)
        {
            let number = last.map_or(1, |round| round.number + 1);
            let docs = last.map(|round| round.docs.clone()).unwrap_or_default();
            run.rounds.push(Arc::new(Round {
                number,
                docs,
                usage: run.usage().map(|_| Default::default()),
                ..Round::default()
            }));
        }
        self.bench.show(&run);
        self.run = Some(run);
    }

    /// The selected run stays selected when others appear above it.
    fn relist(&mut self, listings: Vec<Arc<Listing>>) -> Option<Effect> {
        let selected = self
            .target()
            .filter(|target| matches!(target, Target::Run(_)))
            .cloned();
        // The first run to appear in an empty folder is what the user has been waiting for.
        let is_waiting = self.run.is_none()
            && self.job.is_none()
            && self.dialog.is_none()
            && self
                .listings
                .as_ref()
                .is_some_and(|old| old.iter().all(|own| own.outline.is_err()));
        let awaited = match &listings[..] {
            [only] if is_waiting && only.outline.is_ok() => Some(only.path.clone()),
            _ => None,
        };
        // The open run is where the user comes from, once the list has it.
        let is_listed =
            |path: &PathBuf| self.listings.iter().flatten().any(|own| own.path == *path);
        let open = self.run.as_ref().map(|run| run.path.clone());
        let selected = open
            .filter(|path| !is_listed(path) && listings.iter().any(|own| own.path == *path))
            .map(Target::Run)
            .or(selected);
        self.listings = Some(listings);
        self.lay_out();
        if let Some(path) = awaited {
            return Some(Effect::Open(path, Purpose::Show));
        }
        self.select(Pane::Runs, &selected?);
        None
    }

    pub fn round(&self) -> Option<&Round> {
        let run = self.run.as_ref()?;
        self.selected
            .and_then(|number| run.round(number))
            .or(run.rounds.last().map(|round| &**round))
    }

    /// What this process is running, if that is the run on screen or a replay of it.
    ///
    /// The journal tells of an ending before the job has let go of the folder. The job stays on
    /// screen until it has, so that an ending and the keys that answer it appear together.
    pub fn own_job(&self) -> Option<&Job> {
        let run = self.run.as_ref();
        let run = run.filter(|run| !matches!(run.status, Status::External(_)));
        let started = self.job.as_ref().filter(|job| {
            run.is_some_and(|run| job.path.as_ref().is_some_and(|own| run.is_in(own)))
        });
        self.debugger.live.as_ref().or(started)
    }
}
