//! What each action does, and where it applies.

use super::replay::as_text;
use super::{App, Effect, Purpose};
use crate::config::Settings;
use crate::launch;
use crate::render::Role;
use crate::render::changes::Context;
use crate::replay::Until;
use crate::run::ChosenBy;
use crate::text::Language;
use crate::text::format::plural;
use crate::tui::dialogs::{BreakpointList, Dialog, FieldPicker, Form, Palette, Question};
use crate::tui::keymap::{Action, BINDINGS};
use crate::tui::live::{Job, Pause};
use crate::tui::replayer::Command;
use crate::tui::screens::rounds::compare;
use crate::tui::screens::{Pane, Screen};
use crate::tui::target::Target;
use crate::tui::tuner::Task;
use crate::tui::widgets::{Input, Sheet};
use crate::tui::{DEMO_PACE, pages};

impl App {
    /// Whether `action` would do anything right now.
    pub fn can(&self, action: Action) -> bool {
        let on_page = !self.pages.is_empty();
        let on_run = self.run.is_some() && self.screen != Screen::Runs;
        let on_rounds =
            on_run && matches!(self.screen, Screen::Rounds | Screen::Report | Screen::Diff);
        let in_tune = on_run && self.screen == Screen::Tune;
        let has_fields = on_run
            && self
                .run
                .as_ref()
                .is_some_and(|run| run.provenance.is_external());
        let is_idle = self.debugger.live.is_none();
        let in_replay = self.screen == Screen::Replay && !on_page && is_idle;
        let is_editable = in_replay
            && self
                .debugger
                .view
                .as_ref()
                .is_some_and(|view| view.is_editable);
        let is_offered = match self.pages.last() {
            Some(Target::Divergence(found, _)) => !found.offer.is_empty(),
            _ => false,
        };
        match action {
            Action::Edit if matches!(self.pages.last(), Some(Target::Blind(_))) => true,
            Action::Edit | Action::EditInEditor | Action::Remove if in_tune => {
                self.selected_dimension().is_some()
            }
            Action::GoLive if in_tune => matches!(self.pages.last(), Some(Target::Proposal(_))),
            Action::Next | Action::Previous if in_tune => self.selected_knob().is_some(),
            Action::Run(_) => in_replay,
            Action::ChangeSetting => in_replay && !has_fields,
            Action::Fork => is_editable,
            Action::Edit | Action::EditInEditor | Action::Remove => {
                is_editable && self.selected_node().is_some()
            }
            Action::GoLive => is_offered && is_idle,
            Action::ReplayFromHere => on_rounds && is_idle && !self.debugger.has_edits(),
            Action::Breakpoints => on_run,
            Action::Approve | Action::Reject | Action::Signal => {
                on_rounds && is_idle && self.responding(action).is_some()
            }
            Action::DiffLook => self.screen == Screen::Diff && !on_page,
            Action::Mark => {
                !on_page && (on_rounds || matches!(self.target(), Some(Target::Run(_))))
            }
            Action::Back => on_page || !self.needle.is_empty(),
            Action::Pause => self.job.is_some() || !is_idle,
            Action::Next | Action::Previous if on_page => {
                matches!(self.pages.last(), Some(Target::Item(..))) && self.screen != Screen::Doctor
            }
            Action::Next | Action::Previous => on_rounds || in_replay,
            Action::BestRound => on_rounds && !on_page,
            Action::NextPane | Action::PreviousPane => {
                on_run && !on_page && self.screen != Screen::Diff && !self.panels.is_empty()
            }
            Action::Open => match self.target() {
                Some(Target::Run(_)) => is_idle && self.debugger.pending == 0,
                Some(Target::Position(_)) => is_idle,
                Some(Target::Unfold) => !on_page,
                Some(Target::Chore(_)) => !self.bench.is_busy,
                target => target.is_some(),
            },
            Action::Compare => on_run && !on_page && self.screen == Screen::Rounds,
            Action::Show(screen) => screen == Screen::Runs || self.run.is_some(),
            Action::FindNext | Action::FindPrevious => !self.needle.is_empty(),
            Action::RunInfo => on_run && self.pages.last() != Some(&Target::RunInfo),
            Action::Output => {
                on_run
                    && self.run.as_ref().is_some_and(|run| !run.output.is_empty())
                    && self.pages.last() != Some(&Target::Output)
            }
            Action::Fields => has_fields && self.pages.last() != Some(&Target::Fields),
            Action::SaveFields => {
                let mut fields = self.run.iter().flat_map(|run| &run.fields);
                has_fields
                    && fields.any(|field| matches!(field.by, ChosenBy::Screen | ChosenBy::Flag))
            }
            Action::NewRun | Action::Demo(_) => self.job.is_none() && is_idle,
            Action::Help => self.pages.last() != Some(&Target::Help),
            Action::Move(_) | Action::Find | Action::Copy | Action::Palette | Action::Quit => true,
            Action::StopJob => cfg!(unix),
        }
    }

    pub(super) fn perform(&mut self, action: Action) -> Option<Effect> {
        if !self.can(action) {
            self.notice = self
                .why_not(action)
                .map(|text| (Role::Warn, text.to_owned()));
            return None;
        }
        match action {
            Action::Move(motion) => {
                self.move_cursor(self.focused(), |cursor, sheet, height| {
                    cursor.moved(motion, sheet, height)
                });
                return None;
            }
            Action::Next
            | Action::Previous
            | Action::Edit
            | Action::EditInEditor
            | Action::Remove
            | Action::GoLive
                if self.screen == Screen::Tune =>
            {
                return self.perform_in_tune(action);
            }
            Action::Show(Screen::Tune) => {
                self.switch_to(Screen::Tune);
                return self.request(Task::Load);
            }
            Action::Next if self.screen == Screen::Replay => {
                return self.perform(Action::Run(Until::Steps(1)));
            }
            Action::Previous if self.screen == Screen::Replay => {
                return self.command(Command::Back);
            }
            Action::Run(until) => return self.command(Command::Run { until, live: false }),
            Action::GoLive => return self.go_live(),
            Action::Fork => return self.command(Command::Fork),
            Action::Edit => return self.begin_edit(false),
            Action::EditInEditor => return self.begin_edit(true),
            Action::Remove => return self.change(&Vec::from(self.selected_node()?.0), None),
            Action::ChangeSetting => {
                self.dialog = Some(Dialog::Edit(
                    None,
                    Input::new(self.debugger.draft_for(&[]).unwrap_or_default()),
                ))
            }
            Action::ReplayFromHere => return self.begin_replay(false),
            Action::Show(Screen::Replay) if self.debugger.view.is_none() => {
                return self.begin_replay(true);
            }
            Action::Breakpoints => {
                let list = BreakpointList::new(&self.run.as_ref()?.all_steps(), &self.breakpoints);
                self.dialog = Some(Dialog::Breakpoints(list));
            }
            Action::Approve | Action::Reject | Action::Signal => {
                self.dialog = self.responding(action).map(Dialog::Respond)
            }
            Action::Mark => return self.mark(),
            Action::DiffLook => self.comparison.look.side_by_side ^= true,
            Action::Next => self.step_sideways(1),
            Action::Previous => self.step_sideways(-1),
            Action::BestRound => self.select_round(self.run.as_ref()?.best_round?),
            Action::NextPane => self.step_focus(1),
            Action::PreviousPane => self.step_focus(-1),
            Action::Open => return self.open(self.target()?.clone()),
            Action::Back if self.needle.is_empty() => drop(self.pages.pop()),
            Action::Back => self.needle.clear(),
            Action::Show(screen) => self.switch_to(screen),
            Action::Compare => self.is_comparing = !self.is_comparing,
            Action::Pause => return self.toggle_pause(),
            Action::Find => self.dialog = Some(Dialog::Find(Input::default())),
            Action::FindNext => self.find(1),
            Action::FindPrevious => self.find(-1),
            Action::Copy => return self.copy(),
            Action::RunInfo => return self.open(Target::RunInfo),
            Action::Output => {
                self.open(Target::Output);
                return self.perform(Action::Move(crate::tui::widgets::Motion::Bottom));
            }
            Action::Fields => return self.open(Target::Fields),
            Action::SaveFields => return Some(Effect::SaveFields),
            Action::Help => return self.open(Target::Help),
            Action::NewRun => match &self.layers {
                Ok(layers) => {
                    self.dialog = Some(Dialog::NewRun(Box::new(Form::new(layers.clone()))))
                }
                Err(error) => return self.open(Target::Error(error.clone())),
            },
            Action::Demo(language) => return self.start_demo(language),
            Action::Palette => {
                let actions = BINDINGS.iter().map(|binding| binding.action);
                let actions = actions
                    .filter(|action| self.can(*action) && *action != Action::Palette)
                    .collect();
                self.dialog = Some(Dialog::Palette(Palette {
                    input: Input::default(),
                    actions,
                    selected: 0,
                }));
            }
            Action::StopJob => return Some(Effect::StopJob),
            Action::Quit => return Some(Effect::Quit),
        }
        self.lay_out();
        None
    }

    fn switch_to(&mut self, screen: Screen) {
        self.screen = screen;
        self.pages.clear();
        self.lay_out();
        match (screen, self.run.as_ref()) {
            (Screen::Runs, Some(run)) => self.select(Pane::Runs, &Target::Run(run.path.clone())),
            (Screen::Diff, _) if self.debugger.has_edits() => {
                self.notice = Some((
                    Role::Warn,
                    "The replay's edits show here once a step has run.".to_owned(),
                ));
            }
            _ => {}
        }
    }

    /// Said only where a key that does nothing would be a puzzle.
    fn why_not(&self, action: Action) -> Option<&'static str> {
        match action {
            Action::Pause if self.run.as_ref()?.status == crate::run::Status::Running => {
                Some("Another process is running this loop; it can only be paused there.")
            }
            Action::NewRun | Action::Demo(_) => {
                Some("A run is going on. One workbench runs one loop at a time.")
            }
            Action::Edit | Action::EditInEditor | Action::Remove | Action::Fork
                if self.screen == Screen::Replay && !self.debugger.view.as_ref()?.is_editable =>
            {
                Some("To change a state and run your code on it, open it with --graph.")
            }
            Action::Show(_) => Some("Open a run first."),
            Action::ReplayFromHere if self.debugger.has_edits() => {
                Some("The replay has edits. Press 4, and run a step or take them back.")
            }
            _ => None,
        }
    }

    pub(super) fn open(&mut self, target: Target) -> Option<Effect> {
        match target {
            Target::Run(path) => return Some(Effect::Open(path, Purpose::Show)),
            Target::Position(position) => return self.command(Command::Seek(position)),
            Target::Node(path) => self.open_node(path),
            Target::Field(role) => {
                let (run, state) = (self.run.as_ref()?, self.round()?.state()?);
                let current = run
                    .fields
                    .iter()
                    .find(|field| field.role == role)?
                    .path
                    .as_deref();
                self.dialog = Some(Dialog::Field(FieldPicker::new(role, state, current)));
            }
            Target::Knob(key) => self.ask(Question::Value(key), ""),
            Target::Chore(chore) => return self.do_chore(chore),
            Target::Finding(_) | Target::Entry(_) => drop(self.go_to_evidence(&target)),
            Target::Unfold => {
                self.comparison.look.context = if self.comparison.look.is_unfolded() {
                    Context::Near
                } else {
                    Context::All
                }
            }
            Target::NewRun => return self.perform(Action::NewRun),
            Target::Demo(language) => return self.perform(Action::Demo(language)),
            page => self.push_page(page),
        }
        self.lay_out();
        None
    }

    /// To another round or, from a page, to the page of the next row of what it was opened from.
    fn step_sideways(&mut self, by: isize) {
        let Some(page) = self.pages.pop() else {
            let beside = self.run.as_ref().zip(self.round());
            if let Some(round) = beside.and_then(|(run, round)| run.round_beside(round.number, by))
            {
                self.select_round(round.number);
            }
            return;
        };
        self.lay_out();
        // The run may have moved on beneath the page, leaving it with no row to step from.
        let is_listed = self.target() == Some(&page);
        if is_listed {
            self.move_cursor(self.focused(), |cursor, sheet, height| {
                cursor.on_link(cursor.link.saturating_add_signed(by), sheet, height)
            });
        }
        self.open(self.target().filter(|_| is_listed).cloned().unwrap_or(page));
    }

    /// Selecting the last round goes back to following the run.
    pub(super) fn select_round(&mut self, number: u32) {
        if let Some(run) = self.run.as_ref().filter(|run| run.round(number).is_some()) {
            self.selected = Some(number).filter(|_| run.round_beside(number, 1).is_some());
            self.cursors.remove(&Pane::Diff);
        }
    }

    fn step_focus(&mut self, by: isize) {
        if self.focus == Pane::Comparison {
            return self.move_cursor(self.focus, |cursor, sheet, height| {
                let bands: Vec<usize> = sheet
                    .links
                    .iter()
                    .map(|link| link.target.downcast_ref().map_or(2, compare::band))
                    .collect();
                let starts: Vec<usize> = (0..bands.len())
                    .filter(|at| *at == 0 || bands[at - 1] != bands[*at])
                    .collect();
                let current = starts
                    .partition_point(|start| *start <= cursor.link)
                    .saturating_sub(1);
                let link = starts
                    .get(around(current, by, starts.len()))
                    .copied()
                    .unwrap_or(0);
                let top = sheet
                    .links
                    .get(link)
                    .map_or(0, |link| link.rows.start.saturating_sub(1));
                crate::tui::widgets::Cursor { top, link }.clamped(sheet, height)
            });
        }
        let at = self
            .panels
            .iter()
            .position(|(pane, _)| *pane == self.focus)
            .unwrap_or(0);
        self.focus = self.panels[around(at, by, self.panels.len())].0;
    }

    /// Goes to the next match in any visible panel, starting from the focused one.
    pub(super) fn find(&mut self, by: isize) {
        let mut panels: Vec<_> = self.visible().iter().collect();
        let focused = panels.iter().position(|(pane, _)| *pane == self.focused());
        if self.last_match.is_none() {
            panels.rotate_left(focused.unwrap_or(0));
        }
        let rows = |(pane, panel): &(Pane, crate::tui::widgets::Panel)| {
            let pane = *pane;
            panel
                .sheet
                .rows_with(&self.needle)
                .into_iter()
                .map(move |row| (pane, row))
        };
        let matches: Vec<(Pane, usize)> = panels.into_iter().flat_map(rows).collect();
        let last = matches
            .iter()
            .position(|found| Some(*found) == self.last_match);
        let at = last.map_or(0, |last| around(last, by, matches.len()));
        self.last_match = matches.get(at).copied();
        let Some((pane, row)) = self.last_match else {
            self.notice = Some((
                Role::Warn,
                format!("No match for “{}” here.", std::mem::take(&mut self.needle)),
            ));
            return;
        };
        if self.page.is_none() {
            self.focus = pane;
        }
        self.move_cursor(pane, |cursor, sheet, height| {
            cursor.on_row(row, sheet, height)
        });
        self.notice = Some((
            Role::Muted,
            format!(
                "Match {} of {}. n goes to the next, N to the previous.",
                at + 1,
                matches.len()
            ),
        ));
    }

    fn copy(&mut self) -> Option<Effect> {
        let is_document = matches!(self.focused(), Pane::Page(_) | Pane::Report);
        let text = match self.target().filter(|_| !is_document) {
            Some(Target::Run(path)) => path.to_string_lossy().into_owned(),
            Some(Target::Node(_)) => as_text(self.selected_node()?.1),
            Some(target @ (Target::Item(..) | Target::Call(_))) => {
                let mut sheet = Sheet::new(self.area.width.into());
                pages::fill(&mut sheet, target, self.run.as_ref());
                sheet.plain
            }
            _ => self.panel(self.focused())?.sheet.plain.clone(),
        };
        let text = crate::text::inert(text.trim_end()).into_owned();
        self.notice = Some((
            Role::Good,
            format!("Copied {}.", plural(text.lines().count(), "line")),
        ));
        Some(Effect::Copy(text))
    }

    fn toggle_pause(&mut self) -> Option<Effect> {
        let job = self.debugger.live.as_mut().or(self.job.as_mut())?;
        job.pause = if job.pause == Pause::No {
            Pause::Asked
        } else {
            Pause::No
        };
        Some(Effect::Pause(job.pause == Pause::Asked))
    }

    fn start_demo(&mut self, language: Language) -> Option<Effect> {
        match launch::demo(language).and_then(|layers| launch::resolve(&layers)) {
            Ok(settings) => self.start(settings, Some(DEMO_PACE)),
            Err(error) => self.open(Target::Error(format!("{error:#}"))),
        }
    }

    pub(super) fn start(
        &mut self,
        settings: Settings,
        pace: Option<std::time::Duration>,
    ) -> Option<Effect> {
        self.job = Some(Job::default());
        self.notice = Some((Role::Accent, "Checking the sources and servers…".to_owned()));
        Some(Effect::Start(Box::new(settings), pace))
    }
}

/// The index `by` places from `at` in a ring of `length`.
pub(super) fn around(at: usize, by: isize, length: usize) -> usize {
    (at as isize + by).rem_euclid(length.max(1) as isize) as usize
}
