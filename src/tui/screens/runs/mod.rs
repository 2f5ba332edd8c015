//! Every run in the open folders, and the ways to start another.

mod groups;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ratatui::layout::Rect;

use self::groups::Groups;
use super::Screen;
use crate::sources::Listing;
use crate::tui::app::{Command, Update, shared_command};
use crate::tui::keymap::Action;
use crate::tui::ui::Ui;
use crate::tui::watcher::{Purpose, Request};
use crate::tui::widgets::{Pane, Panel, title};

pub const LIST: Pane = Pane::Named("runs");

#[derive(Default)]
pub struct Runs {
    /// Absent until the folders have been read.
    listings: Option<Vec<Arc<Listing>>>,
    /// Whether a server has more runs than those.
    has_more: bool,
    /// Whether the watcher has been asked to keep the list up to date.
    is_watched: bool,
    groups: Groups,
}

/// The link of a run's row.
#[derive(Clone, PartialEq)]
struct RunPath(PathBuf);

/// The link of the row that lists more runs.
#[derive(Clone, PartialEq)]
struct More;

pub fn listed(listings: Vec<Arc<Listing>>, has_more: bool) -> Update {
    Update::screen(move |runs: &mut Runs, ui| {
        runs.has_more = has_more;
        runs.relist(listings, ui);
    })
}

impl Runs {
    fn listing(&self, path: &Path) -> Option<&Arc<Listing>> {
        self.listings.iter().flatten().find(|it| it.path == path)
    }

    fn regroup(&mut self, path: &Path, by_tag: bool, ui: &mut Ui) -> Option<()> {
        let first = self.listing(path)?.clone();
        let tag = first.tags().first().filter(|_| by_tag);
        let all = self.listings.iter().flatten().map(AsRef::as_ref);
        let others = all.filter(|it: &&Listing| tag.is_some_and(|tag| it.tags().contains(tag)));
        self.groups.move_on(&first, others, ui);
        Some(())
    }

    /// Takes the new list. The selected run stays selected when others appear above it.
    fn relist(&mut self, listings: Vec<Arc<Listing>>, ui: &mut Ui) {
        let old = self.listings.take();
        let is_idle = ui.run.is_none() && ui.live_run.is_none() && ui.dialog.is_none();
        let was_empty = old
            .as_ref()
            .is_some_and(|old| old.iter().all(|run| run.outline.is_err()));
        // The first run to appear in an empty folder is what the user has been waiting for.
        if let [only] = &listings[..]
            && is_idle
            && was_empty
            && only.outline.is_ok()
        {
            ui.watch(Request::Open(only.path.clone(), Purpose::Show));
        }
        // The open run is where the user comes from, once the list has it.
        let has = |list: &[Arc<Listing>], path: &PathBuf| list.iter().any(|run| run.path == *path);
        let open = ui.run.as_ref().map(|run| run.path.clone());
        let open = open.filter(|path| has(&listings, path) && !has(&old.unwrap_or_default(), path));
        if let Some(path) = open.map(RunPath).or(ui.selected().cloned()) {
            ui.panes.select(LIST, path);
        }
        self.listings = Some(listings);
    }
}

impl Screen for Runs {
    fn name(&self, _: &Ui) -> String {
        "Runs".to_owned()
    }

    fn lay_out(&mut self, ui: &Ui, area: Rect) -> Option<Vec<Panel>> {
        Some(vec![LIST.panel(area, |sheet| match &self.listings {
            Some(listings) => view::list(sheet, listings, self.has_more, &self.groups, ui),
            None => title("Runs", []),
        })])
    }

    fn command(&self, action: Action, ui: &Ui) -> Option<Command> {
        if action == Action::NewRun {
            return Some(shared_command(action, ui)?.hint("new run"));
        }
        if action == Action::CompareGroups {
            return Some(match self.groups.are_both_filled() {
                true => {
                    Command::screen(|runs: &mut Self, ui| runs.groups.compare(ui)).hint("compare")
                }
                false => Command::Refused("Put runs in groups A and B first, with + or #."),
            });
        }
        if action == Action::Open && ui.selected::<More>().is_some() {
            return Some(Command::ui(|ui| ui.watch(Request::ListMore)).hint("list more"));
        }
        let RunPath(path) = ui.selected().cloned()?;
        let group = |path: PathBuf, by_tag| {
            Command::screen(move |runs: &mut Self, ui| runs.regroup(&path, by_tag, ui))
        };
        let has_tag = self.listing(&path).is_some_and(|it| !it.tags().is_empty());
        let read = |path, purpose| Command::ui(move |ui| ui.watch(Request::Open(path, purpose)));
        Some(match action {
            Action::Open if ui.live_replay.is_none() => read(path, Purpose::Show).hint("open"),
            Action::Group => group(path, false).hint("group"),
            Action::GroupTag if has_tag => group(path, true).hint("group its tag"),
            Action::Mark => read(path, Purpose::Mark).hint("mark"),
            Action::Copy => Command::ui(move |ui| ui.copy(&path.to_string_lossy())).hint("copy"),
            _ => return None,
        })
    }

    fn enter(&mut self, ui: &mut Ui) {
        if let Some(run) = &ui.run {
            ui.panes.select(LIST, RunPath(run.path.clone()));
        }
    }

    fn request_work(&mut self, ui: &mut Ui) {
        if self.is_watched != ui.is_showing::<Self>() {
            self.is_watched ^= true;
            ui.watch(Request::List(self.is_watched));
        }
    }
}
