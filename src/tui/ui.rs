//! The state that all screens share, and their way to ask for anything outside.

use std::any::{Any, TypeId};
use std::fmt::Display;
use std::sync::Arc;

use anyhow::Result;
use jiff::tz::TimeZone;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::app::{OnText, Update};
use super::chrome;
use super::dialogs::{ChooseReading, Dialog};
use super::editor::EditRequest;
use super::jobs::{Job, JobEffect, Slot, Tickets, Work};
use super::live::Progress;
use super::pages::{ErrorPage, Page};
use super::screens::doctor::Doctor;
use super::screens::rounds::Rounds;
use super::screens::runs::{self, Runs};
use super::screens::{Event, Screen};
use super::watcher::Request;
use super::widgets::{Pane, Panes};
use crate::config::Layers;
use crate::doctor::Diagnosis;
use crate::engine::Breakpoint;
use crate::render::{Piece, Styled, Theme};
use crate::run::{Round, Run, Status};
use crate::text::format::plural;

/// Least height at which streaming text gets a panel instead of a line.
const ROOMY_HEIGHT: u16 = 32;
const STREAM_HEIGHT: u16 = 5;

/// What an update asks of the event loop.
pub enum Effect {
    Job(JobEffect),
    Edit(EditRequest),
    Copy(String),
    SuspendToShell,
    Quit,
}

pub struct Areas {
    pub header: Rect,
    pub tabs: Rect,
    pub verdict: Rect,
    pub body: Rect,
    pub status: Rect,
    pub footer: Rect,
}

#[derive(Default)]
pub struct Ui {
    pub theme: Theme,
    pub area: Rect,
    /// The zone in which times are shown. Without one, none is.
    pub time_zone: Option<TimeZone>,
    /// The type of the screen that is shown; absent for the list of runs.
    screen: Option<TypeId>,
    pub panes: Panes,
    /// The pages that are open over the screen, the visible one last.
    pub pages: Vec<Box<dyn Page>>,
    pub dialog: Option<Box<dyn Dialog>>,
    /// A message that is shown in place of the footer until the next key.
    pub notice: Option<Piece>,

    pub run: Option<Run>,
    /// What the doctor makes of the open run.
    pub diagnosis: Diagnosis,
    /// The number of the selected round; absent while the latest is followed.
    pub selected_round: Option<u32>,
    /// The run that the open one is a fork of.
    pub parent: Option<Run>,
    /// The run to diff against, with one round of it or else whichever is selected.
    pub marked: Option<(Run, Option<u32>)>,
    /// What there is to say about a program that has been recorded or replayed.
    pub remarks: Vec<String>,

    /// The settings that new runs start from, or else what is wrong with them.
    pub layers: Layers,
    pub layers_error: Option<String>,
    pub breakpoints: Vec<Breakpoint>,
    /// The loop that this process runs.
    pub live_run: Option<Progress>,
    /// The replay, while its calls may be going out.
    pub live_replay: Option<Progress>,
    /// Whether the replay has edits that no fork holds yet.
    pub has_replay_edits: bool,

    pub jobs: Tickets,
    /// Events that the screens have yet to be told of.
    pub events: Vec<Event>,
    pub effects: Vec<Effect>,
}

impl Ui {
    pub fn new(theme: Theme, area: Rect, layers: Result<Layers>) -> Self {
        Self {
            theme,
            area,
            layers_error: layers.as_ref().err().map(|error| format!("{error:#}")),
            layers: layers.unwrap_or_default(),
            events: vec![Event::Started],
            ..Self::default()
        }
    }

    pub fn areas(&self) -> Areas {
        let status = match self.progress() {
            _ if self.shown_run().is_none() => 0,
            Some(live) if live.holds_a_call() => 1,
            Some(_) if self.area.height >= ROOMY_HEIGHT => STREAM_HEIGHT,
            _ => 1,
        };
        let verdict = match self.is_showing::<Doctor>() {
            _ if self.pages.last().is_some_and(|page| page.hides_status()) => 0,
            true => chrome::answer::height(&self.diagnosis.answer, self.area.width),
            false => 1,
        };
        let heights = [
            Length(1),
            Length(1),
            Length(verdict),
            Fill(1),
            Length(status),
            Length(1),
        ];
        let [header, tabs, verdict, body, status, footer] =
            Layout::vertical(heights).areas(self.area);
        Areas {
            header,
            tabs,
            verdict,
            body,
            status,
            footer,
        }
    }

    pub fn screen(&self) -> TypeId {
        self.screen.unwrap_or(TypeId::of::<Runs>())
    }

    pub fn set_screen(&mut self, screen: TypeId) {
        self.screen = Some(screen);
    }

    pub fn show<S: Screen>(&mut self) {
        self.set_screen(TypeId::of::<S>());
    }

    pub fn is_showing<S: Screen>(&self) -> bool {
        self.screen() == TypeId::of::<S>()
    }

    pub fn has_page(&self) -> bool {
        !self.pages.is_empty()
    }

    /// The visible page, if it is a `P`.
    pub fn page<P: Page>(&self) -> Option<&P> {
        (&**self.pages.last()? as &dyn Any).downcast_ref()
    }

    pub fn open_page(&mut self, page: impl Page) {
        self.pages.push(Box::new(page));
        self.panes.reset(Pane::Page(self.pages.len()));
    }

    pub fn open_dialog(&mut self, dialog: impl Dialog + 'static) {
        self.dialog = Some(Box::new(dialog));
    }

    pub fn open_editor(&mut self, text: String, extension: &'static str, then: OnText) {
        self.effects.push(Effect::Edit(EditRequest {
            text,
            extension,
            then,
        }));
    }

    /// What the selected row stands for, if that is a `T`.
    pub fn selected<T: Any>(&self) -> Option<&T> {
        self.panes.selected_in(self.panes.focused()?)
    }

    pub fn say(&mut self, notice: Piece) {
        self.notice = Some(notice);
    }

    pub fn fail(&mut self, error: impl Display) {
        self.open_page(ErrorPage(format!("{error:#}")));
    }

    /// The settings for a new run. If they could not be read, shows why.
    pub fn usable_layers(&mut self) -> Option<Layers> {
        if let Some(error) = self.layers_error.clone() {
            self.fail(error);
            return None;
        }
        Some(self.layers.clone())
    }

    pub fn copy(&mut self, text: &str) {
        let text = crate::text::inert(text.trim_end()).into_owned();
        self.say(format!("Copied {}.", plural(text.lines().count(), "line")).good());
        self.effects.push(Effect::Copy(text));
    }

    pub fn spawn(&mut self, slot: Slot, work: impl Work) {
        let job = Job::new(self.jobs.issue(slot), work);
        self.effects.push(Effect::Job(JobEffect::Spawn(job)));
    }

    /// Frees a value in a job. A thousand runs take half a second, which no frame should wait for.
    pub fn discard(&mut self, value: impl Send + 'static) {
        self.spawn(Slot::Quiet("discard"), async move |_| {
            drop(value);
            Ok(Update::none())
        });
    }

    pub fn watch(&mut self, request: Request) {
        self.effects.push(Effect::Job(JobEffect::Watch(request)));
    }

    /// The open run, unless the list of runs is shown instead.
    pub fn shown_run(&self) -> Option<&Run> {
        self.run.as_ref().filter(|_| !self.is_showing::<Runs>())
    }

    /// The open run and its selected round.
    pub fn round(&self) -> Option<(&Run, &Round)> {
        let run = self.run.as_ref()?;
        let selected = self.selected_round.and_then(|number| run.round(number));
        Some((run, selected.or(run.rounds.last().map(|last| &**last))?))
    }

    /// Selects a round. Selecting the last goes back to following the run.
    pub fn select_round(&mut self, number: u32) {
        if let Some(run) = self.run.as_ref().filter(|run| run.round(number).is_some()) {
            self.selected_round = run.round_beside(number, 1).map(|_| number);
            self.events.push(Event::RoundSelected);
        }
    }

    /// What this process is running, if that is the open run or a replay of it.
    ///
    /// The journal tells of an ending before the job has let go of the folder. The job stays on
    /// screen until it has, so that an ending and the keys that answer it appear together.
    pub fn progress(&self) -> Option<&Progress> {
        let is_open = |progress: &&Progress| match (&self.run, &progress.path) {
            (Some(run), Some(path)) => {
                !matches!(run.status, Status::External(_)) && run.is_in(path)
            }
            _ => false,
        };
        let live_run = self.live_run.as_ref().filter(is_open);
        self.live_replay.as_ref().or(live_run)
    }

    /// Shows a run at a round, or else at its last.
    pub fn open_run(&mut self, run: Run, round: Option<u32>) {
        // A fast program may have ended before its run was read a second time.
        if self.run.as_ref().is_none_or(|old| old.id != run.id) {
            self.close_run();
        }
        self.show::<Rounds>();
        self.selected_round = round;
        self.notice = None;
        self.panes.reset_all_but(runs::LIST);
        self.events.push(Event::RunOpened);
        self.set_run(run);
    }

    pub fn close_run(&mut self) {
        self.run = None;
        self.diagnosis = Diagnosis::default();
        self.screen = None;
        self.pages.clear();
        self.remarks.clear();
        self.events.push(Event::RunClosed);
    }

    /// Goes on in the fork that the replay has made.
    pub fn open_fork(&mut self, fork: Run) {
        self.say(format!("Forked as {}. d compares it with its parent.", fork.name).good());
        self.parent = self.run.take();
        self.selected_round = None;
        self.events.push(Event::Forked);
        self.set_run(fork);
    }

    pub fn refresh_run(&mut self, run: Run) {
        if matches!(&self.run, Some(old) if old.status != run.status) {
            self.notice = None;
        }
        self.set_run(run);
    }

    fn set_run(&mut self, mut run: Run) {
        // A round that has begun but recorded nothing yet is shown, with its first step running.
        let last = run.rounds.last();
        if last.is_none_or(|last| last.is_finished && run.status == Status::Running) {
            run.rounds.push(Arc::new(Round {
                number: last.map_or(1, |last| last.number + 1),
                docs: last.map(|last| last.docs.clone()).unwrap_or_default(),
                usage: run.usage().map(|_| Default::default()),
                ..Round::default()
            }));
        }
        let asked = self
            .run
            .as_ref()
            .and_then(|old| Some(&old.doubt.as_ref()?.question));
        if let Some(doubt) = run
            .doubt
            .clone()
            .filter(|doubt| Some(&doubt.question) != asked)
        {
            self.open_dialog(ChooseReading::new(doubt));
        }
        if let Some(doubt) = &run.doubt {
            run.warnings.push(format!(
                "this reading is a guess. {} Press f to say",
                doubt.question
            ));
        }
        self.run = Some(run);
        self.events.push(Event::RunChanged);
    }

    /// Marks a run or one of its rounds, or takes the mark off if it has it already.
    pub fn toggle_mark(&mut self, run: Run, round: Option<u32>) {
        if matches!(self.marked.take(), Some((old, at)) if old.id == run.id && at == round) {
            return self.say("The mark is off.".accent());
        }
        self.marked = Some((run, round));
        let what = round.map_or("this run".to_owned(), |round| format!("round {round}"));
        let advice = "Go to another round or run, and press d to compare it.";
        self.say(format!("Marked {what}. {advice}").accent());
    }
}
