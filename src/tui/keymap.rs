//! The one table of keys. Dispatch, the footer, the help and the palette all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::screens::Screen;
use super::widgets::Motion;
use crate::replay::Until;
use crate::text::Language;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Move(Motion),
    /// To the next round; on a page, to the next item; in a replay, by a step.
    Next,
    Previous,
    BestRound,
    NextPane,
    PreviousPane,
    Open,
    Back,
    Show(Screen),
    Compare,
    Mark,
    /// Side by side or unified.
    DiffLook,
    ReplayFromHere,
    Run(Until),
    GoLive,
    Edit,
    EditInEditor,
    Remove,
    ChangeSetting,
    Fork,
    Breakpoints,
    Pause,
    Approve,
    Reject,
    Signal,
    Find,
    FindNext,
    FindPrevious,
    Copy,
    RunInfo,
    Output,
    Fields,
    SaveFields,
    NewRun,
    Demo(Language),
    Palette,
    Help,
    StopJob,
    Quit,
}

/// The headings of the help, in its order.
const GROUPS: [&str; 6] = [
    "Screens",
    "Moving",
    "In Rounds, Report and Diff",
    "In Replay and Tune",
    "Running a loop",
    "With your own loop",
];

impl Action {
    fn group(self) -> &'static str {
        use Action::*;
        let [screens, moving, rounds, replay, running, own] = GROUPS;
        match self {
            Show(_) | RunInfo | Copy | Palette | Help | StopJob | Quit => screens,
            Move(_) | Next | Previous | NextPane | PreviousPane | Open | Back => moving,
            Find | FindNext | FindPrevious => moving,
            Compare | DiffLook | BestRound | Mark | ReplayFromHere => rounds,
            Run(_) | GoLive | Edit | EditInEditor | Remove | ChangeSetting | Fork => replay,
            NewRun | Demo(_) | Pause | Breakpoints | Approve | Reject | Signal => running,
            Output | Fields | SaveFields => own,
        }
    }
}

/// The bindings that have a key, under their headings.
pub fn groups() -> [(&'static str, impl Iterator<Item = &'static Binding>); GROUPS.len()] {
    GROUPS.map(|group| {
        let is_in = move |own: &&Binding| !own.keys.is_empty() && own.action.group() == group;
        (group, BINDINGS.iter().filter(is_in))
    })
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
    bind(Action::GoLive, "L f5", "Go live or go ahead, as the page describes").hint("L", "go live"),
    bind(Action::Pause, "space", "Pause after the current step, or go on").hint("space", "pause"),
    bind(Action::Approve, "a f6", "Approve the tool call that the run waits on").hint("a", "approve"),
    bind(Action::Reject, "x delete", "Reject that tool call, with a reason for the model").hint("x", "reject"),
    bind(Action::Signal, "a f6", "Send the signal that the run waits for").hint("a", "signal"),
    bind(Action::Previous, "← h", "Previous round or item; step back in Replay; less in Tune"),
    bind(Action::Next, "→ l", "Next round or item; run a step in Replay; more in Tune").hint("←→", "round"),
    bind(Action::Run(Until::Round), "o f7", "Replay to the end of the round").hint("o", "round"),
    bind(Action::Run(Until::End), "c f8", "Replay on, to a breakpoint or the end").hint("c", "continue"),
    bind(Action::Edit, "e f2", "Edit the selected value of the state, or a dimension").hint("e", "edit"),
    bind(Action::EditInEditor, "E f4", "Edit the selection in $EDITOR"),
    bind(Action::Remove, "x delete", "Remove the selection, such as a gap, a doc or a dimension"),
    bind(Action::ChangeSetting, "S", "Change a setting, a model or a prompt in the replay").hint("S", "setting"),
    bind(Action::Fork, "F", "Fork at the replay's cursor, to roll back to it"),
    bind(Action::Move(Motion::Up), "↑ k", "Move up; in Diff, to the previous change"),
    bind(Action::Move(Motion::Down), "↓ j", "Move down; in Diff, to the next change"),
    bind(Action::Move(Motion::PreviousLink), "[", "Jump to the previous change or link"),
    bind(Action::Move(Motion::NextLink), "]", "Jump to the next change or link").hint("[]", "change"),
    bind(Action::Move(Motion::PageUp), "pgup ctrl-u", "Move up a screen"),
    bind(Action::Move(Motion::PageDown), "pgdn ctrl-d", "Move down a screen"),
    bind(Action::Move(Motion::Top), "home g", "Move to the top"),
    bind(Action::Move(Motion::Bottom), "end G", "Move to the bottom"),
    bind(Action::NextPane, "tab", "Next pane").hint("tab", "pane"),
    bind(Action::PreviousPane, "shift-tab", "Previous pane"),
    bind(Action::Open, "enter", "Open the selected row in full, or fold it").hint("enter", "open"),
    bind(Action::Compare, "c", "In Rounds, compare them side by side, or show one").hint("c", "compare"),
    bind(Action::DiffLook, "c", "In Diff, show it side by side, or unified").hint("c", "columns"),
    bind(Action::BestRound, "b", "Go to the best round"),
    bind(Action::Show(Screen::Rounds), "1", "Show the rounds"),
    bind(Action::Show(Screen::Report), "2", "Show the report"),
    bind(Action::Show(Screen::Diff), "3 d", "Diff with the mark, the parent or the round before").hint("d", "diff"),
    bind(Action::Show(Screen::Replay), "4", "Show the replay; at first, from the end of this round"),
    bind(Action::Show(Screen::Tune), "5", "Tune the weights and the policy, and test the judge"),
    bind(Action::Show(Screen::Doctor), "6", "Show the doctor's findings and the gap ledger"),
    bind(Action::Show(Screen::Runs), "7", "Show the runs"),
    bind(Action::ReplayFromHere, "r", "Replay from the start of this round, or this step").hint("r", "replay"),
    bind(Action::Output, "O", "Show all that your program has printed").hint("O", "output"),
    bind(Action::Fields, "f", "Show which field of your state plays each role, and pick others").hint("f", "fields"),
    bind(Action::SaveFields, "w", "Save the picked fields beside the files").hint("w", "save"),
    bind(Action::Mark, "m", "Mark this round or run to diff against").hint("m", "mark"),
    bind(Action::Breakpoints, "B f9", "Set breakpoints, for live runs and replays").hint("B", "break"),
    bind(Action::NewRun, "s", "Start a new run").hint("s", "new run"),
    bind(Action::Demo(Language::English), "", "Start the demo"),
    bind(Action::Demo(Language::Chinese), "", "Start the demo in Chinese (中文演示)"),
    bind(Action::Find, "/", "Find text on this screen").hint("/", "find"),
    bind(Action::FindNext, "n", "Find the next match").hint("n", "next match"),
    bind(Action::FindPrevious, "N", "Find the previous match"),
    bind(Action::Copy, "y", "Copy the page, the report or the selected row").hint("y", "copy"),
    bind(Action::RunInfo, "i", "Show the run's servers, budget and warnings").hint("i", "info"),
    bind(Action::Palette, ": ctrl-p", "List the actions that work here").hint(":", "actions"),
    bind(Action::Help, "? f1", "Show the keys").hint("?", "help"),
    bind(Action::StopJob, "ctrl-z", "Go to the shell; `fg` comes back"),
    bind(Action::Quit, "q ctrl-c", "Quit; a run that is going on can be resumed").hint("q", "quit"),
];

/// A key may have an action for each screen; the first that applies is meant.
pub fn actions(key: KeyEvent) -> impl Iterator<Item = Action> + Clone {
    let name = name(key);
    let has_key = move |binding: &&Binding| {
        binding
            .keys
            .split(' ')
            .any(|own| Some(own) == name.as_deref())
    };
    BINDINGS
        .iter()
        .filter(has_key)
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
        KeyCode::Char('【') => "[",
        KeyCode::Char('】') => "]",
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
        KeyCode::Delete => "delete",
        _ => return None,
    };
    Some(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_key() {
        let mut page =
            "The footer of [the workbench](workbench.md) shows the keys that work just then.\n"
                .to_owned();
        for (group, bindings) in groups() {
            page += &format!("\n## {group}\n\n| key | action |\n| --- | --- |\n");
            for binding in bindings {
                let keys = binding.keys.replace(' ', "` `");
                page += &format!("| `{keys}` | {} |\n", binding.description);
            }
        }
        crate::testing::assert_manual("keys.md", "Keys", &page);
    }
}
