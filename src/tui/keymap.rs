//! The one table of keys. Dispatch, the footer, the help and the palette all read it.

use std::any::TypeId;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use self::Action::*;
use super::screens::TABS;
use super::widgets::Motion::{self, *};
use crate::replay::Until;
use crate::text::Language::{self, Chinese, English};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Move(Motion),
    /// Goes to the next round; on a page, to the next item; in a replay, on by a step.
    Next,
    Previous,
    BestRound,
    NextPane,
    PreviousPane,
    Open,
    Back,
    /// Shows the screen of that type.
    Show(TypeId),
    Compare,
    Mark,
    /// Puts the selected run in a group.
    Group,
    /// Puts all the runs that have its tag in one.
    GroupTag,
    CompareGroups,
    Filter,
    Sort,
    TryRemedy,
    /// Switches between side by side and unified.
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
    SuspendToShell,
    Quit,
}

/// The headings of the help, in its order.
const GROUPS: [&str; 7] = [
    "Screens",
    "Moving",
    "In Rounds, Report and Diff",
    "In Replay and Tune",
    "Proving a change",
    "Running a loop",
    "With your own loop",
];

impl Action {
    fn group(self) -> &'static str {
        let [screens, moving, rounds, replay, proving, running, external] = GROUPS;
        match self {
            Show(_) | RunInfo | Copy | Palette | Help | SuspendToShell | Quit => screens,
            Move(_) | Next | Previous | NextPane | PreviousPane | Open | Back => moving,
            Find | FindNext | FindPrevious | Filter | Sort => moving,
            Compare | DiffLook | BestRound | Mark | ReplayFromHere => rounds,
            Run(_) | GoLive | Edit | EditInEditor | Remove | ChangeSetting | Fork => replay,
            TryRemedy | Group | GroupTag | CompareGroups => proving,
            NewRun | Demo(_) | Pause | Breakpoints | Approve | Reject | Signal => running,
            Output | Fields | SaveFields => external,
        }
    }
}

/// The bindings that have a key, under their headings.
pub fn groups() -> [(&'static str, impl Iterator<Item = Binding>); GROUPS.len()] {
    GROUPS.map(|group| {
        let bound = bindings().filter(|binding| !binding.keys.is_empty());
        let is_in_group = move |binding: &Binding| binding.action.group() == group;
        (group, bound.filter(is_in_group))
    })
}

#[derive(Clone, Copy)]
pub struct Binding {
    pub action: Action,
    /// The keys as [`name`] spells them, with spaces between.
    pub keys: &'static str,
    pub description: &'static str,
}

const fn bind(action: Action, keys: &'static str, description: &'static str) -> Binding {
    Binding {
        action,
        keys,
        description,
    }
}

impl Binding {
    /// The key as the footer names it.
    pub fn hint_key(&self) -> &'static str {
        let mut keys = self.keys.split(' ');
        match self.action {
            Next => "←→",
            Move(NextLink) => "[]",
            // The tab shows the number already.
            Show(_) => keys.next_back().unwrap_or_default(),
            _ => keys.next().unwrap_or_default(),
        }
    }
}

/// Every binding, in the order of the footer and the palette.
pub fn bindings() -> impl Iterator<Item = Binding> {
    let tabs = TABS.iter();
    let tabs = tabs.map(|tab| bind(Show(tab.screen), tab.keys, tab.description));
    let (before, after) = (BEFORE_TABS.iter().copied(), AFTER_TABS.iter().copied());
    before.chain(tabs).chain(after)
}

#[rustfmt::skip]
const BEFORE_TABS: &[Binding] = &[
    bind(Back, "esc backspace", "Close the page, or clear the search"),
    bind(GoLive, "L f5", "Go live or go ahead, as the page describes"),
    bind(TryRemedy, "t", "Try the doctor's remedy; if that costs anything, price it first"),
    bind(Pause, "space", "Pause after the current step, or go on"),
    bind(Approve, "a f6", "Approve the tool call that the run waits on"),
    bind(Reject, "x delete", "Reject that tool call, with a reason for the model"),
    bind(Signal, "a f6", "Send the signal that the run waits for"),
    bind(Previous, "← h", "Previous round or item; step back in Replay; less in Tune"),
    bind(Next, "→ l", "Next round or item; run a step in Replay; more in Tune"),
    bind(Run(Until::Round), "o f7", "Replay to the end of the round"),
    bind(Run(Until::End), "c f8", "Replay on, to a breakpoint or the end"),
    bind(Edit, "e f2", "Edit the selected value of the state, or a dimension"),
    bind(EditInEditor, "E f4", "Edit the selection in $EDITOR"),
    bind(Remove, "x delete", "Remove the selection, such as a gap, a doc or a dimension"),
    bind(ChangeSetting, "S", "Change a setting, a model or a prompt in the replay"),
    bind(Fork, "F", "Fork at the replay's cursor, to roll back to it"),
    bind(Move(Up), "↑ k", "Move up; in Diff, to the previous change"),
    bind(Move(Down), "↓ j", "Move down; in Diff, to the next change"),
    bind(Move(PreviousLink), "[", "Jump to the previous change or link"),
    bind(Move(NextLink), "]", "Jump to the next change or link"),
    bind(Move(PageUp), "pgup ctrl-u", "Move up a screen"),
    bind(Move(PageDown), "pgdn ctrl-d", "Move down a screen"),
    bind(Move(Top), "home g", "Move to the top"),
    bind(Move(Bottom), "end G", "Move to the bottom"),
    bind(NextPane, "tab", "Next pane"),
    bind(PreviousPane, "shift-tab", "Previous pane"),
    bind(Open, "enter", "Open the selected row in full, or fold it"),
    bind(Compare, "c", "In Rounds, compare them side by side, or show one"),
    bind(DiffLook, "c", "In Diff, show it side by side, or unified"),
    bind(BestRound, "b", "Go to the best round"),
];

#[rustfmt::skip]
const AFTER_TABS: &[Binding] = &[
    bind(ReplayFromHere, "r", "Replay from the start of this round, or this step"),
    bind(Output, "O", "Show all that your program has printed"),
    bind(Fields, "f", "Show which field of your state plays each role, and pick others"),
    bind(SaveFields, "w", "Save the picked fields beside the files"),
    bind(Mark, "m", "Mark this round or run to diff against"),
    bind(Filter, "f", "In Runs, list only those with some words, a tag or a health"),
    bind(Sort, "o", "In Runs, order them by date, score, health, tokens or goal"),
    bind(Group, "+", "In Runs, put the run in group A, in B, or in neither"),
    bind(GroupTag, "#", "The same, for every run that has its tag"),
    bind(CompareGroups, "c", "Compare the two groups"),
    bind(Breakpoints, "B f9", "Set breakpoints, for live runs and replays"),
    bind(NewRun, "s", "Start a new run"),
    bind(Demo(English), "", "Start the demo"),
    bind(Demo(Chinese), "", "Start the demo in Chinese (中文演示)"),
    bind(Find, "/", "Find text on this screen"),
    bind(FindNext, "n", "Find the next match"),
    bind(FindPrevious, "N", "Find the previous match"),
    bind(Copy, "y", "Copy the page, the report or the selected row"),
    bind(RunInfo, "i", "Show the run's servers, budget and warnings"),
    bind(Palette, ": ctrl-p", "List the actions that work here"),
    bind(Help, "? f1", "Show the keys"),
    bind(SuspendToShell, "ctrl-z", "Go to the shell; `fg` comes back"),
    bind(Quit, "q ctrl-c", "Quit; a run that is going on can be resumed"),
];

/// The actions of the key with that name. It may have one for each screen.
pub fn actions(key: &str) -> Vec<Action> {
    let has_key = |binding: &Binding| binding.keys.split_whitespace().any(|bound| bound == key);
    let bound = bindings().filter(has_key);
    bound.map(|binding| binding.action).collect()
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
