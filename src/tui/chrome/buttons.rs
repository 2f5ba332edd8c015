//! The tabs and the footer's hints, which a click performs.

use ratatui::layout::Position;

use crate::render::Role;
use crate::tui::app::App;
use crate::tui::dialogs::Dialog;
use crate::tui::keymap::{Action, BINDINGS};
use crate::tui::live::Pause;
use crate::tui::screens::Screen;
use crate::tui::widgets::{Motion, Piece, piece, width_of};

/// Text that performs an action when it is clicked.
type Buttons = Vec<(Option<Action>, Vec<Piece>)>;

pub(super) fn pieces(buttons: Buttons) -> Vec<Piece> {
    buttons.into_iter().flat_map(|(_, pieces)| pieces).collect()
}

pub(super) fn tabs(app: &App) -> Buttons {
    let tab = |(number, (screen, name)): (_, (_, &str))| {
        let name = match app.diagnosis.warnings() {
            count @ 1.. if screen == Screen::Doctor => format!("{name} ({count})"),
            _ if screen == Screen::Report => app
                .run
                .as_ref()
                .map_or(name, |run| run.labels.report)
                .to_owned(),
            _ => name.to_owned(),
        };
        let label = match screen == app.screen {
            true => piece(Role::Accent, format!("[{number} {name}]")),
            false => piece(Role::Muted, format!(" {number} {name} ")),
        };
        (
            Some(Action::Show(screen)),
            vec![
                label,
                piece(Role::Text, if app.area.width < 100 { "" } else { " " }),
            ],
        )
    };
    (1..).zip(Screen::ALL).map(tab).collect()
}

/// The keys that work right now. Where they do not all fit, help and quit are the last to go.
pub(super) fn hints(app: &App) -> Buttons {
    let button = |action, keys: &str, word: &str| {
        (
            action,
            vec![
                piece(Role::Accent, keys),
                piece(Role::Muted, format!(" {word}  ")),
            ],
        )
    };
    if let Some(dialog) = &app.dialog {
        let select = (!matches!(
            dialog,
            Dialog::Edit(..) | Dialog::Ask(..) | Dialog::Respond(_)
        ))
        .then(|| button(None, "↑↓", "select"));
        return select
            .into_iter()
            .chain([
                button(None, "enter", "confirm"),
                button(None, "esc", "cancel"),
            ])
            .collect();
    }
    let is_paused = app.job.as_ref().is_some_and(|job| job.pause != Pause::No);
    let mut buttons: Buttons = (BINDINGS.iter().filter(|binding| app.can(binding.action)))
        .filter_map(|binding| {
            let (keys, word) = binding.hint?;
            let word = match binding.action {
                Action::NewRun if app.screen != Screen::Runs => return None,
                Action::Move(Motion::NextLink) if app.screen != Screen::Diff => return None,
                Action::Mark if !matches!(app.screen, Screen::Diff | Screen::Runs) => return None,
                Action::Breakpoints if app.screen != Screen::Replay && app.job.is_none() => {
                    return None;
                }
                Action::Show(screen) if screen == app.screen || app.screen == Screen::Runs => {
                    return None;
                }
                Action::Show(_) | Action::ReplayFromHere | Action::Breakpoints
                    if !app.pages.is_empty() =>
                {
                    return None;
                }
                Action::Next if !app.pages.is_empty() => "item",
                Action::Next if app.screen == Screen::Tune => "change",
                Action::GoLive if app.screen == Screen::Tune => "go ahead",
                Action::Edit if app.screen == Screen::Tune => {
                    if app.pages.is_empty() {
                        "wording"
                    } else {
                        "score it"
                    }
                }
                Action::Next if app.screen == Screen::Replay => "step",
                Action::Open if app.screen == Screen::Diff => {
                    if app.comparison.look.is_unfolded() {
                        "fold"
                    } else {
                        "unfold"
                    }
                }
                Action::DiffLook if app.comparison.look.side_by_side => "unified",
                Action::Pause if is_paused => "go on",
                Action::Compare if app.is_comparing => "one round",
                _ => word,
            };
            Some(button(Some(binding.action), keys, word))
        })
        .collect();
    while buttons.len() > 3
        && buttons
            .iter()
            .map(|(_, pieces)| width_of(pieces))
            .sum::<usize>()
            > app.area.width.into()
    {
        buttons.remove(buttons.len() - 3);
    }
    if let Some(last) = buttons.last_mut().and_then(|(_, pieces)| pieces.last_mut()) {
        *last = piece(last.role, last.text().trim_end());
    }
    buttons
}

/// The tab or the hint at `position`.
pub fn action_at(app: &App, position: Position) -> Option<Action> {
    let areas = app.areas();
    let buttons = match position.y {
        y if y == areas.tabs.y => tabs(app),
        y if y == areas.footer.y => hints(app),
        _ => return None,
    };
    let mut end = 1;
    let is_under = |(_, pieces): &(Option<Action>, Vec<Piece>)| {
        end += width_of(pieces);
        end > position.x.into()
    };
    buttons.into_iter().find(is_under)?.0
}
