//! Every run in the open folders, and the ways to start another.

mod answers;
mod groups;
mod order;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use self::answers::Answers;
use self::groups::Groups;
use self::order::Order;
use super::Screen;
use crate::doctor::Answer;
use crate::sources::Listing;
use crate::tui::app::{Command, Update, shared_command};
use crate::tui::dialogs::Prompt;
use crate::tui::keymap::Action;
use crate::tui::ui::Ui;
use crate::tui::watcher::{Purpose, Request};
use crate::tui::widgets::{Pane, Panel, title};

pub const LIST: Pane = Pane::Named("runs");
const DETAIL: Pane = Pane::Named("run");
const DETAIL_HEIGHT: u16 = 7;
const FILTER: &str =
    "Words from a goal, a name, a model or a status, a #tag, or a health such as not-converging.";

#[derive(Default)]
pub struct Runs {
    /// Absent until the folders have been read.
    listings: Option<Vec<Arc<Listing>>>,
    /// Whether a server has more runs than those.
    has_more: bool,
    /// Whether the watcher has been asked to keep the list up to date.
    is_watched: bool,
    groups: Groups,
    order: Order,
    answers: Answers,
    /// The selected run, and the runs that are on screen or near it.
    selected: Option<Arc<Listing>>,
    in_view: Vec<Arc<Listing>>,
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

pub fn diagnosed(answers: Vec<(Arc<Listing>, Option<Answer>)>) -> Update {
    Update::screen(|runs: &mut Runs, ui| {
        runs.answers.receive(answers);
        runs.keep_selection(ui);
    })
}

impl Runs {
    /// Has the selected run stay selected when the rows change places.
    fn keep_selection(&self, ui: &mut Ui) {
        if let Some(path) = ui.selected::<RunPath>().cloned() {
            ui.panes.select(LIST, path);
        }
    }

    fn ask_for_filter(&mut self, ui: &mut Ui) {
        let then = Box::new(|text| Update::screen(|runs: &mut Self, ui| runs.filter(text, ui)));
        ui.open_dialog(Prompt::new(
            "Filter the runs",
            FILTER,
            &self.order.filter,
            then,
        ));
    }

    fn filter(&mut self, text: String, ui: &mut Ui) {
        self.order.filter = crate::text::one_line(&text);
        ui.panes.reset(LIST);
    }

    fn sort(&mut self, ui: &mut Ui) {
        self.order.sort = self.order.sort.next();
        ui.panes.reset(LIST);
    }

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
        let Some(listings) = &self.listings else {
            return Some(vec![LIST.panel(area, |_| title("Runs", []))]);
        };
        let rows = self.order.rows(listings, &self.answers);
        let mut list = LIST.panel(area, |sheet| view::list(sheet, self, &rows, ui));
        let mut panels = Vec::new();
        if !rows.is_empty() {
            let height = list
                .needed_height()
                .min(area.height.saturating_sub(DETAIL_HEIGHT));
            let [above, below] = Layout::vertical([Length(height), Fill(1)]).areas(area);
            list = list.with_detail(DETAIL);
            list.area = above;
            let cursor = ui.panes.cursor(&list);
            let near = rows
                .iter()
                .skip(cursor.top.saturating_sub(1))
                .take(list.height());
            self.in_view = near.map(|(listing, _)| Arc::clone(listing)).collect();
            self.selected = rows
                .get(cursor.link)
                .map(|(listing, _)| Arc::clone(listing));
            let selected = self.selected.as_deref();
            panels.extend(selected.map(|it| {
                DETAIL.panel(below, |sheet| {
                    view::detail(sheet, it, self.answers.of(it), ui)
                })
            }));
        } else {
            self.selected = None;
        }
        panels.insert(0, list);
        Some(panels)
    }

    fn answer<'a>(&'a self, _: &'a Ui) -> Option<&'a Answer> {
        self.answers.of(self.selected.as_ref()?)
    }

    fn command(&self, action: Action, ui: &Ui) -> Option<Command> {
        if action == Action::NewRun {
            return Some(shared_command(action, ui)?.hint("new run"));
        }
        let has_choice = !ui.has_page() && self.listings.as_ref().is_some_and(|all| all.len() > 1);
        let is_filtered =
            !ui.has_page() && ui.panes.needle.is_empty() && !self.order.filter.is_empty();
        match action {
            Action::Filter if has_choice => {
                return Some(Command::screen(Self::ask_for_filter).hint("filter"));
            }
            Action::Sort if has_choice => return Some(Command::screen(Self::sort).hint("order")),
            Action::TryRemedy => return Some(Command::Refused("Open the run first, with Enter.")),
            Action::Back if is_filtered => {
                let clear = |runs: &mut Self, ui: &mut Ui| runs.filter(String::new(), ui);
                return Some(Command::screen(clear).hint("all runs"));
            }
            _ => {}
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
        if self.is_watched {
            let all = self.listings.iter().flatten();
            let others = all.take(if self.order.needs_every_verdict() {
                usize::MAX
            } else {
                0
            });
            self.answers.request(self.in_view.iter().chain(others), ui);
        }
    }
}
