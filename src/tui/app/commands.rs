//! The commands that work on every screen, unless the screen or its page has another.

use super::{App, Command};
use crate::launch;
use crate::render::Styled;
use crate::run::{ChosenBy, Field, FieldRole, Run, Status};
use crate::text::Language;
use crate::tui::DEMO_PACE;
use crate::tui::dialogs::{BreakpointList, FieldPicker, FindLine, NewRunForm, Palette};
use crate::tui::jobs::JobEffect;
use crate::tui::keymap::Action;
use crate::tui::live::{self, Pause};
use crate::tui::pages::{self, Info, RoundItem};
use crate::tui::screens::{TABS, doctor};
use crate::tui::ui::{Effect, Ui};
use crate::tui::watcher::Request;
use crate::tui::widgets::Motion;

pub fn shared_command(action: Action, ui: &Ui) -> Option<Command> {
    let is_idle = ui.live_run.is_none() && ui.live_replay.is_none();
    let is_finding = !ui.panes.needle.is_empty();
    Some(match action {
        Action::Move(motion) => Command::app(move |app| app.move_focused(motion)),
        Action::Open => open(ui)?.hint("open"),
        Action::Back if is_finding => Command::ui(|ui| ui.panes.needle.clear()).hint("back"),
        Action::Back if ui.has_page() => Command::ui(|ui| ui.pages.pop()).hint("back"),
        Action::Next if ui.page::<RoundItem>().is_some() => {
            Command::app(|app| app.turn_page(1)).hint("item")
        }
        Action::Previous if ui.page::<RoundItem>().is_some() => {
            Command::app(|app| app.turn_page(-1))
        }
        Action::Show(screen) if ui.run.is_some() || screen == ui.screen() => {
            let hint = TABS.iter().find(|tab| tab.screen == screen)?.hint;
            let is_hinted = screen != ui.screen() && ui.shown_run().is_some() && !ui.has_page();
            Command::app(move |app| app.enter(screen)).hint_if(is_hinted && !hint.is_empty(), hint)
        }
        Action::Show(_) => Command::Refused("Open a run first."),
        Action::Pause if !is_idle => {
            let is_paused = matches!(&ui.live_run, Some(run) if run.pause != Pause::No);
            Command::ui(toggle_pause).hint(if is_paused { "go on" } else { "pause" })
        }
        Action::Pause if ui.run.as_ref()?.status == Status::Running => {
            Command::Refused("Another process is running this loop; it can only be paused there.")
        }
        Action::ReplayFromHere if ui.has_replay_edits => {
            Command::Refused("The replay has edits. Press 4, and run a step or take them back.")
        }
        Action::NewRun | Action::Demo(_) if !is_idle => {
            Command::Refused("A run is going on. One workbench runs one loop at a time.")
        }
        Action::NewRun => Command::ui(NewRunForm::open),
        Action::Demo(language) => Command::ui(move |ui| start_demo(ui, language)),
        Action::Find => Command::ui(|ui| ui.open_dialog(FindLine::default())).hint("find"),
        Action::FindNext if is_finding => Command::ui(|ui| find(ui, 1)).hint("next match"),
        Action::FindPrevious if is_finding => Command::ui(|ui| find(ui, -1)),
        Action::Copy => Command::ui(copy).hint("copy"),
        Action::Palette => Command::app(Palette::open).hint("actions"),
        Action::Help => show_info(ui, Info::Help)?.hint("help"),
        Action::SuspendToShell if cfg!(unix) => {
            Command::ui(|ui| ui.effects.push(Effect::SuspendToShell))
        }
        Action::Quit => Command::ui(|ui| ui.effects.push(Effect::Quit)).hint("quit"),
        _ => run_command(action, ui.shown_run()?, ui)?,
    })
}

/// The commands of every screen that shows the open run.
fn run_command(action: Action, run: &Run, ui: &Ui) -> Option<Command> {
    let has_panes = !ui.has_page() && !ui.panes.visible().is_empty();
    let has_fields = run.provenance.is_external();
    let is_picked = |field: &Field| matches!(field.by, ChosenBy::Screen | ChosenBy::Flag);
    Some(match action {
        Action::NextPane if has_panes => Command::ui(|ui| ui.panes.step_focus(1)).hint("pane"),
        Action::PreviousPane if has_panes => Command::ui(|ui| ui.panes.step_focus(-1)),
        Action::Breakpoints => {
            let is_hinted = ui.live_run.is_some() && !ui.has_page();
            Command::ui(BreakpointList::open).hint_if(is_hinted, "break")
        }
        Action::TryRemedy => doctor::try_command(ui),
        Action::RunInfo => show_info(ui, Info::Run)?.hint("info"),
        Action::Output if !run.output.is_empty() && ui.page() != Some(&Info::Output) => {
            Command::app(App::show_output).hint("output")
        }
        Action::Fields if has_fields => show_info(ui, Info::Fields)?.hint("fields"),
        Action::SaveFields if has_fields && run.fields.iter().any(is_picked) => {
            Command::ui(|ui| ui.watch(Request::SaveFields)).hint("save")
        }
        _ => return None,
    })
}

fn show_info(ui: &Ui, page: Info) -> Option<Command> {
    (ui.page() != Some(&page)).then(|| Command::ui(move |ui| ui.open_page(page)))
}

/// Opens the kinds of link that any screen or page may have.
fn open(ui: &Ui) -> Option<Command> {
    if let Some(item) = ui.selected::<RoundItem>().cloned() {
        return Some(Command::ui(|ui| ui.open_page(item)));
    }
    if let Some(&role) = ui.selected::<FieldRole>() {
        return Some(Command::ui(move |ui| FieldPicker::open(ui, role)));
    }
    let action = *ui.selected::<Action>()?;
    Some(Command::app(move |app| app.perform(action)))
}

fn find(ui: &mut Ui, by: isize) {
    let notice = match ui.panes.find(by) {
        Some((nth, all)) => {
            format!("Match {nth} of {all}. n goes to the next, N to the previous.").muted()
        }
        None => format!(
            "No match for “{}” here.",
            std::mem::take(&mut ui.panes.needle)
        )
        .warn(),
    };
    ui.say(notice);
}

/// Copies the page of the selected row, or else the page or the pane that has the focus.
fn copy(ui: &mut Ui) {
    match ui.selected::<RoundItem>().filter(|_| !ui.has_page()) {
        Some(item) => ui.copy(&pages::text_of(item, ui)),
        None => ui.copy(&ui.panes.focused_text()),
    }
}

fn toggle_pause(ui: &mut Ui) -> Option<()> {
    let progress = ui.live_replay.as_mut().or(ui.live_run.as_mut())?;
    let is_paused = progress.pause == Pause::No;
    progress.pause = if is_paused { Pause::Asked } else { Pause::No };
    ui.effects.push(Effect::Job(JobEffect::Pause(is_paused)));
    Some(())
}

fn start_demo(ui: &mut Ui, language: Language) {
    match launch::stalling_demo(language).and_then(|layers| launch::resolve(&layers)) {
        Ok(settings) => live::start(ui, settings, Some(DEMO_PACE)),
        Err(error) => ui.fail(error),
    }
}

impl App {
    fn move_focused(&mut self, motion: Motion) {
        let pane = self.ui.panes.focus();
        self.move_cursor(pane, |cursor, panel| cursor.moved(motion, panel));
    }

    fn show_output(&mut self) {
        self.ui.open_page(Info::Output);
        self.lay_out();
        self.move_focused(Motion::Bottom);
    }

    /// Goes to the page of the next row of whatever this page was opened from.
    fn turn_page(&mut self, by: isize) -> Option<()> {
        let mut page = self.ui.page::<RoundItem>()?.clone();
        self.ui.pages.pop();
        self.lay_out();
        // The run may have moved on beneath the page, leaving it with no row to step from.
        if self.ui.selected() == Some(&page) {
            self.move_cursor(self.ui.panes.focus(), |cursor, panel| {
                cursor.on_link(cursor.link.saturating_add_signed(by), panel)
            });
            page = self.ui.selected().cloned().unwrap_or(page);
        }
        self.ui.open_page(page);
        Some(())
    }
}
