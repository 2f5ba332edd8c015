//! The replay's part of the workbench: the commands that it sends, and what comes back.

use std::sync::Arc;

use serde_json::Value;

use super::{App, Effect};
use crate::config::Layer;
use crate::render::Role;
use crate::replay::{Edit, ReplayView, Stop, Until};
use crate::store::Position;
use crate::tui::dialogs::Dialog;
use crate::tui::live::Job;
use crate::tui::replayer::{Command, Progress};
use crate::tui::screens::replay::tree::{self, Folds};
use crate::tui::screens::{Pane, Screen};
use crate::tui::target::{Item, Target};
use crate::tui::widgets::Input;

#[derive(Default)]
pub struct Replaying {
    /// Absent until a replay has begun.
    pub view: Option<Box<ReplayView>>,
    pub stop: Option<Stop>,
    /// Present while calls may be going out.
    pub live: Option<Job>,
    /// Commands that have not been answered yet.
    pub pending: usize,
    pub(super) folds: Folds,
    /// What was typed for an edit, kept until the edit is accepted.
    pub(super) draft: Option<(Vec<String>, String)>,
    /// How far the last command was to go, and so how far going live will.
    pub(super) until: Option<Until>,
}

impl Replaying {
    /// Whether there are edits that no fork holds yet.
    pub(super) fn has_edits(&self) -> bool {
        self.view
            .as_ref()
            .is_some_and(|view| !view.unsaved.is_empty())
    }

    /// An empty path stands for a setting that was typed as `key=value`.
    pub(super) fn draft_for(&self, path: &[String]) -> Option<&str> {
        self.draft
            .as_ref()
            .filter(|(own, _)| own == path)
            .map(|(_, text)| text.as_str())
    }
}

impl App {
    pub(super) fn command(&mut self, command: Command) -> Option<Effect> {
        if let Command::Run { until, live } = command {
            self.debugger.until = Some(until);
            self.debugger.live = live.then(Job::default);
        }
        self.debugger.pending += 1;
        self.debugger.stop = None;
        self.pages.clear();
        self.lay_out();
        Some(Effect::Replay(command))
    }

    /// Before the selected step or round; or, `after` it, where its snapshot stands.
    pub(super) fn begin_replay(&mut self, after: bool) -> Option<Effect> {
        let round = self.round()?.number;
        let position = match self.target() {
            _ if after => Position::start_of(round + 1),
            Some(Target::Item(round, Item::Step(step) | Item::Call(step, _))) => Position {
                round: *round,
                step: *step,
            },
            _ => Position::start_of(round),
        };
        self.screen = Screen::Replay;
        self.debugger.view = None;
        self.command(Command::Begin(self.run.as_ref()?.path.clone(), position))
    }

    pub(super) fn go_live(&mut self) -> Option<Effect> {
        self.command(Command::Run {
            until: self.debugger.until?,
            live: true,
        })
    }

    /// Returns the opening of a fork, once there is one.
    pub(super) fn hear_replay(&mut self, progress: Progress) -> Option<Effect> {
        let view = match progress {
            Progress::Live(news) => {
                self.debugger.live.as_mut()?.hear(news);
                return None;
            }
            Progress::Stepped(view) => Some(view),
            Progress::Done(view, result) => {
                self.debugger.pending = self.debugger.pending.saturating_sub(1);
                self.debugger.live.take_if(|_| self.debugger.pending == 0);
                self.conclude(result);
                view
            }
        };
        let before = std::mem::replace(&mut self.debugger.view, view);
        let selected = self
            .panel(Pane::Tree)
            .and_then(|panel| self.cursor(Pane::Tree).target(&panel.sheet))
            .cloned();
        self.cursors
            .retain(|pane, _| !matches!(pane, Pane::Timeline | Pane::LastStep));
        self.lay_out();
        selected.inspect(|target| self.select(Pane::Tree, target));
        let path = &self.debugger.view.as_ref()?.path;
        let is_new = before.is_some_and(|before| before.path != *path);
        is_new.then(|| Effect::Open(path.clone(), super::Purpose::Fork))
    }

    fn conclude(&mut self, result: Result<Option<Stop>, String>) {
        match result {
            Err(error) if self.debugger.draft.is_some() => {
                self.push_page(Target::Error(format!(
                    "{error}\n\nNothing was changed. Editing it again brings back what you typed."
                )));
            }
            Err(error) => self.push_page(Target::Error(error)),
            Ok(stop) => {
                if let Some(Stop::Diverged(divergence)) = &stop {
                    let reach = match self.debugger.until {
                        Some(Until::End) => "to the end of the run",
                        Some(Until::Round) => "to the end of the round",
                        _ => "for this one step",
                    };
                    self.pages.clear();
                    self.push_page(Target::Divergence(Arc::new(*divergence.clone()), reach));
                }
                if let Some(Stop::Raised(traceback)) = &stop {
                    let advice = "The state is as it was. Mend the code, and step again.";
                    self.push_page(Target::Error(format!("{traceback}\n\n{advice}")));
                }
                (self.debugger.stop, self.debugger.draft) = (stop, None);
            }
        }
    }

    /// The path and the value of the selected row of the tree.
    pub(super) fn selected_node(&self) -> Option<(&[String], &Value)> {
        let Some(Target::Node(path)) = self.target() else {
            return None;
        };
        Some((path, tree::node(&self.debugger.view.as_ref()?.tree, path)?))
    }

    /// Folds or unfolds a branch, and shows a leaf in full.
    pub(super) fn open_node(&mut self, path: Vec<String>) {
        let Some(view) = &self.debugger.view else {
            return;
        };
        match tree::node(&view.tree, &path) {
            Some(leaf) if tree::children(leaf).is_empty() => {
                let change = view.changes.iter().find(|change| change.path == path);
                let before = change.and_then(|change| change.from.as_ref()).map(as_text);
                self.push_page(Target::Text {
                    key: path.join("."),
                    text: as_text(leaf),
                    before,
                });
            }
            _ => {
                let is_open = tree::is_open(view, &self.debugger.folds, &path);
                self.debugger.folds.insert(path, !is_open);
            }
        }
    }

    /// In place where it is one line, unless the user asks for `in_editor`.
    pub(super) fn begin_edit(&mut self, in_editor: bool) -> Option<Effect> {
        let (path, value) = self.selected_node()?;
        let text = self
            .debugger
            .draft_for(path)
            .map_or_else(|| as_text(value), String::from);
        if in_editor || text.contains('\n') {
            let extension = if value.is_string() { "md" } else { "json" };
            return Some(Effect::Editor {
                path: path.to_vec(),
                text,
                extension,
            });
        }
        self.dialog = Some(Dialog::Edit(Some(path.to_vec()), Input::new(&text)));
        None
    }

    /// With no `path`, the text is a setting as for `--set`.
    pub(super) fn finish_edit(
        &mut self,
        path: Option<Vec<String>>,
        text: String,
    ) -> Option<Effect> {
        let Some(path) = path else {
            self.debugger.draft = Some((Vec::new(), text.clone()));
            return match Layer::assignment(&text) {
                Ok(layer) => self.command(Command::Edit(Edit::Flags(vec![layer]))),
                Err(_) => {
                    self.notice = Some((
                        Role::Warn,
                        "Write it as key=value, such as stop.threshold=80.".to_owned(),
                    ));
                    None
                }
            };
        };
        let value = match tree::node(&self.debugger.view.as_ref()?.tree, &path)? {
            // Editors end a file with a line feed, which is no part of a one-line value.
            Value::String(old) if !old.ends_with('\n') => Ok(text.trim_end_matches('\n').into()),
            Value::String(_) => Ok(text.as_str().into()),
            Value::Array(_) | Value::Object(_) => serde_json::from_str(&text),
            _ => Ok(serde_json::from_str(&text).unwrap_or(text.trim().into())),
        };
        self.debugger.draft = Some((path.clone(), text));
        match value {
            Ok(value) => self.change(&path, Some(value)),
            Err(error) => {
                self.conclude(Err(format!("That is not valid JSON: {error}.")));
                self.lay_out();
                None
            }
        }
    }

    pub(super) fn change(&mut self, path: &[String], value: Option<Value>) -> Option<Effect> {
        self.command(Command::Edit(match path {
            [first, rest @ ..] if first == ReplayView::SETTINGS => {
                Edit::Setting(rest.to_vec(), value)
            }
            _ => Edit::State(path.to_vec(), value),
        }))
    }
}

pub(super) fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| format!("{value:#}"), String::from)
}
