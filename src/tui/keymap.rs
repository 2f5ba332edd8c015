//! The one table of keys. Dispatch, the footer, the help and the palette all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::screens::Screen;
use super::widgets::Motion;
use crate::text::Language;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Move(Motion),
    /// To the next round, or on a page to the next item.
    Next,
    Previous,
    BestRound,
    NextPane,
    PreviousPane,
    Open,
    Back,
    Show(Screen),
    Compare,
    Pause,
    Find,
    FindNext,
    FindPrevious,
    Copy,
    RunInfo,
    NewRun,
    Demo(Language),
    Palette,
    Help,
    Quit,
}

pub struct Binding {
    pub action: Action,
    /// As [`name`] spells them, with spaces between.
    pub keys: &'static str,
    pub description: &'static str,
    /// The keys and a word for the footer, where the action is worth a place there.
    pub hint: Option<(&'static str, &'static str)>,
}

const fn bind(action: Action, keys: &'static str, description: &'static str) -> Binding {
    Binding {
        action,
        keys,
        description,
        hint: None,
    }
}

impl Binding {
    const fn hint(self, keys: &'static str, word: &'static str) -> Self {
        Self {
            hint: Some((keys, word)),
            ..self
        }
    }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind(Action::Back, "esc backspace", "Close the page, or clear the search").hint("esc", "back"),
    bind(Action::Pause, "space", "Pause after the current step, or go on").hint("space", "pause"),
    bind(Action::Previous, "← h", "Previous round; on a page, the previous item"),
    bind(Action::Next, "→ l", "Next round; on a page, the next item").hint("←→", "round"),
    bind(Action::Move(Motion::Up), "↑ k", "Move up"),
    bind(Action::Move(Motion::Down), "↓ j", "Move down"),
    bind(Action::Move(Motion::PageUp), "pgup ctrl-u", "Move up a screen"),
    bind(Action::Move(Motion::PageDown), "pgdn ctrl-d", "Move down a screen"),
    bind(Action::Move(Motion::Top), "home g", "Move to the top"),
    bind(Action::Move(Motion::Bottom), "end G", "Move to the bottom"),
    bind(Action::NextPane, "tab", "Next pane").hint("tab", "pane"),
    bind(Action::PreviousPane, "shift-tab", "Previous pane"),
    bind(Action::Open, "enter", "Open the selected row in full").hint("enter", "open"),
    bind(Action::Compare, "c", "Compare rounds side by side, or show one").hint("c", "compare"),
    bind(Action::BestRound, "b", "Go to the best round"),
    bind(Action::Show(Screen::Rounds), "1", "Show the rounds"),
    bind(Action::Show(Screen::Report), "2", "Show the report"),
    bind(Action::Show(Screen::Runs), "3", "Show the runs"),
    bind(Action::NewRun, "s", "Start a new run").hint("s", "new run"),
    bind(Action::Demo(Language::English), "", "Start the demo"),
    bind(Action::Demo(Language::Chinese), "", "Start the demo in Chinese (中文演示)"),
    bind(Action::Find, "/", "Find text on this screen").hint("/", "find"),
    bind(Action::FindNext, "n", "Find the next match").hint("n", "next match"),
    bind(Action::FindPrevious, "N", "Find the previous match"),
    bind(Action::Copy, "y", "Copy the page, the report or the selected row").hint("y", "copy"),
    bind(Action::RunInfo, "i", "Show the run's servers, budget and warnings").hint("i", "info"),
    bind(Action::Palette, ": ctrl-p", "List every action").hint(":", "actions"),
    bind(Action::Help, "? f1", "Show the keys").hint("?", "help"),
    bind(Action::Quit, "q ctrl-c", "Quit; a run that is going on can be resumed").hint("q", "quit"),
];

pub fn action(key: KeyEvent) -> Option<Action> {
    let name = name(key)?;
    BINDINGS
        .iter()
        .find(|binding| binding.keys.split(' ').any(|own| own == name))
        .map(|binding| binding.action)
}

pub fn name(key: KeyEvent) -> Option<String> {
    let name = match key.code {
        KeyCode::Char(c) if key.modifiers == KeyModifiers::CONTROL => {
            return Some(format!("ctrl-{c}"));
        }
        KeyCode::Char(' ' | '\u{3000}') => "space",
        // What a Chinese input method makes of these keys.
        KeyCode::Char('？') => "?",
        KeyCode::Char('：') => ":",
        KeyCode::Char('、' | '／') => "/",
        KeyCode::Char(c) => return Some(c.to_string()),
        KeyCode::F(number) => return Some(format!("f{number}")),
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        KeyCode::Tab => "tab",
        KeyCode::BackTab => "shift-tab",
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Backspace => "backspace",
        _ => return None,
    };
    Some(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_actions() {
        let mut seen = std::collections::HashSet::new();
        for key in BINDINGS
            .iter()
            .flat_map(|binding| binding.keys.split_whitespace())
        {
            assert!(seen.insert(key), "{key}");
        }
    }

    #[test]
    fn the_manual_lists_every_key() {
        let manual = include_str!("../../docs/workbench.md");
        for binding in BINDINGS.iter().filter(|binding| !binding.keys.is_empty()) {
            let row = format!(
                "| `{}` | {} |",
                binding.keys.replace(' ', "` `"),
                binding.description
            );
            assert!(manual.contains(&row), "{row}");
        }
    }
}
