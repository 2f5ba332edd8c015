//! The tabs and the footer's hints, which a click performs.

use ratatui::layout::Position;

use super::ROOMY_WIDTH;
use crate::render::{Piece, Styled, piece, width_of};
use crate::tui::app::{App, Command};
use crate::tui::keymap::{self, Action};
use crate::tui::screens::TABS;

/// Text that performs an action when it is clicked.
pub struct Button {
    action: Option<Action>,
    text: [Piece; 2],
}

pub fn pieces(buttons: Vec<Button>) -> Vec<Piece> {
    buttons.into_iter().flat_map(|button| button.text).collect()
}

pub fn tabs(app: &App) -> Vec<Button> {
    let mut buttons = Vec::new();
    for (number, (tab, screen)) in (1..).zip(TABS.iter().zip(&app.screens)) {
        let name = screen.name(&app.ui);
        let label = match tab.screen == app.ui.screen() {
            true => format!("[{number} {name}]").accent(),
            false => format!(" {number} {name} ").muted(),
        };
        buttons.push(Button {
            action: Some(Action::Show(tab.screen)),
            text: [label, " ".plain().only_if(app.ui.area.width >= ROOMY_WIDTH)],
        });
    }
    buttons
}

/// The keys that work right now. Where they do not all fit, help and quit are the last to go.
pub fn hints(app: &App) -> Vec<Button> {
    let button = |action, keys: &str, word: &str| Button {
        action,
        text: [keys.accent(), format!(" {word}  ").muted()],
    };
    let mut buttons = Vec::new();
    if let Some(dialog) = &app.ui.dialog {
        buttons.extend(dialog.has_choices().then(|| button(None, "↑↓", "select")));
        buttons.push(button(None, "enter", "confirm"));
        buttons.push(button(None, "esc", "cancel"));
        return buttons;
    }
    for binding in keymap::bindings() {
        if let Some(Command::Ready { hint, .. }) = app.command(binding.action) {
            buttons.extend(hint.map(|word| button(Some(binding.action), binding.hint_key(), word)));
        }
    }
    let width = |buttons: &[Button]| buttons.iter().map(|button| width_of(&button.text)).sum();
    while buttons.len() > 3 && usize::from(app.ui.area.width) < width(&buttons) {
        buttons.remove(buttons.len() - 3);
    }
    if let Some([_, word]) = buttons.last_mut().map(|button| &mut button.text) {
        *word = piece(word.role, word.text().trim_end());
    }
    buttons
}

/// The action of the tab or the hint at `position`.
pub fn action_at(app: &App, position: Position) -> Option<Action> {
    let areas = app.ui.areas();
    let buttons = match position.y {
        y if y == areas.tabs.y => tabs(app),
        y if y == areas.footer.y => hints(app),
        _ => return None,
    };
    let mut end = 1;
    let is_under = |button: &Button| {
        end += width_of(&button.text);
        end > position.x.into()
    };
    buttons.into_iter().find(is_under)?.action
}
