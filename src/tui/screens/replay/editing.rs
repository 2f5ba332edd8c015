//! Opens, copies and edits the nodes of the replay's tree.

use serde_json::Value;

use super::job::Order;
use super::pages::ValuePage;
use super::tree::{self, Node};
use super::{Replay, order};
use crate::config::Layer;
use crate::render::Styled;
use crate::render::json::children;
use crate::replay::{Edit, ReplayView};
use crate::tui::app::{Command, OnText, Update};
use crate::tui::dialogs::Prompt;
use crate::tui::keymap::Action;
use crate::tui::ui::Ui;

const FORKS: &str = "The recording stays as it is. The next step that runs makes a fork.";
const SETTINGS: &str = "key=value, as for --set: stop.threshold=80, models.judge.model=o4-mini";

pub fn read_command(action: Action) -> Command {
    match action {
        Action::Open => Command::screen(Replay::open_node).hint("open"),
        _ => Command::screen(Replay::copy_node).hint("copy"),
    }
}

pub fn edit_command(action: Action, view: Option<&ReplayView>, ui: &Ui) -> Option<Command> {
    use Action::{ChangeSetting, Edit, EditInEditor, Fork, Remove};
    let node = ui.selected::<Node>();
    let edit =
        |in_editor| Command::screen(move |replay: &mut Replay, ui| replay.edit(in_editor, ui));
    Some(match action {
        ChangeSetting if !ui.run.as_ref()?.provenance.is_external() => {
            Command::screen(Replay::ask_for_setting).hint("setting")
        }
        Edit | EditInEditor | Remove | Fork if !view?.is_editable => {
            Command::Refused("To change a state and run your code on it, open it with --graph.")
        }
        Fork => order(Order::Fork),
        Edit if node.is_some() => edit(false).hint("edit"),
        EditInEditor if node.is_some() => edit(true),
        Remove => order(change(node?, None)),
        _ => return None,
    })
}

fn change(Node(path): &Node, value: Option<Value>) -> Order {
    Order::Edit(match &path[..] {
        [first, rest @ ..] if first == ReplayView::SETTINGS => Edit::Setting(rest.to_vec(), value),
        _ => Edit::State(path.clone(), value),
    })
}

/// A string as it is, and anything else as indented JSON.
fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| format!("{value:#}"), String::from)
}

impl Replay {
    fn value_at(&self, Node(path): &Node) -> Option<&Value> {
        tree::at(&self.view.as_ref()?.tree, path)
    }

    fn draft_for(&self, node: Option<&Node>) -> Option<String> {
        let draft = self
            .draft
            .as_ref()
            .filter(|(drafted, _)| drafted.as_ref() == node);
        draft.map(|(_, text)| text.clone())
    }

    /// Folds or unfolds a branch, and shows a leaf in full.
    fn open_node(&mut self, ui: &mut Ui) -> Option<()> {
        let (node, view) = (ui.selected::<Node>()?.clone(), self.view.as_ref()?);
        let (value, Node(path)) = (self.value_at(&node)?, &node);
        if children(value).is_empty() {
            let change = view.changes.iter().find(|change| change.path == *path);
            ui.open_page(ValuePage {
                key: path.join("."),
                text: as_text(value),
                before: change.and_then(|change| change.from.as_ref()).map(as_text),
            });
        } else {
            self.folds
                .insert(path.clone(), !tree::is_open(view, &self.folds, path));
        }
        Some(())
    }

    fn copy_node(&mut self, ui: &mut Ui) -> Option<()> {
        ui.copy(&as_text(self.value_at(ui.selected()?)?));
        Some(())
    }

    /// Edits the selected node: in place if it is one line, unless the user asks for the editor.
    fn edit(&mut self, in_editor: bool, ui: &mut Ui) -> Option<()> {
        let node = ui.selected::<Node>()?.clone();
        let value = self.value_at(&node)?;
        let text = self
            .draft_for(Some(&node))
            .unwrap_or_else(|| as_text(value));
        let title = format!("Edit {}", node.0.join("."));
        let then: OnText = Box::new(|text| {
            Update::screen(|replay: &mut Self, ui| replay.finish_edit(node, text, ui))
        });
        if in_editor || text.contains('\n') {
            ui.open_editor(text, if value.is_string() { "md" } else { "json" }, then);
        } else {
            ui.open_dialog(Prompt::new(title, FORKS, text, then));
        }
        Some(())
    }

    fn finish_edit(&mut self, node: Node, text: String, ui: &mut Ui) -> Option<()> {
        let value = match self.value_at(&node)? {
            // Editors end a file with a line feed, which is no part of a one-line value.
            Value::String(old) if !old.ends_with('\n') => {
                Ok(text.strip_suffix('\n').unwrap_or(&text).into())
            }
            Value::String(_) => Ok(text.as_str().into()),
            Value::Array(_) | Value::Object(_) => serde_json::from_str(&text),
            _ => Ok(serde_json::from_str(&text).unwrap_or(text.trim().into())),
        };
        self.draft = Some((Some(node.clone()), text));
        match value {
            Ok(value) => self.order(change(&node, Some(value)), ui),
            Err(error) => self.refuse(format!("That is not valid JSON: {error}."), ui),
        }
        Some(())
    }

    fn ask_for_setting(&mut self, ui: &mut Ui) {
        let (advice, text) = (format!("{SETTINGS}\n{FORKS}"), self.draft_for(None));
        let then: OnText = Box::new(|text| {
            Update::screen(|replay: &mut Self, ui| replay.change_setting(text, ui))
        });
        ui.open_dialog(Prompt::new(
            "Change a setting",
            advice,
            text.unwrap_or_default(),
            then,
        ));
    }

    fn change_setting(&mut self, text: String, ui: &mut Ui) {
        match Layer::assignment(&text) {
            Ok(layer) => self.order(Order::Edit(Edit::Flags(vec![layer])), ui),
            Err(_) => ui.say("Write it as key=value, such as stop.threshold=80.".warn()),
        }
        self.draft = Some((None, text));
    }
}
