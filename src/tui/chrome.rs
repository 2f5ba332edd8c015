//! Draws a frame: the header, the tabs, the panels, the status and the footer.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::widgets::{Clear, Widget};

use super::app::App;
use super::dialogs::{self, Dialog, Popup};
use super::keymap::{Action, BINDINGS};
use super::live::{Job, Pause};
use super::screens::rounds::{self, chart};
use super::screens::{Screen, status_role, title};
use super::theme::Role;
use super::widgets::Motion;
use super::widgets::{Cursor, Panel, Piece, Sheet, draw_row, piece, width_of};
use crate::ops::replay::Stop;
use crate::run::{Run, Status};
use crate::text::format::{cost, count, plural};
use crate::text::{self, one_line};

const SMALLEST: (u16, u16) = (60, 16);

pub fn draw(app: &App, frame: &mut Frame) {
    let (area, areas) = (frame.area(), app.areas());
    let buffer = frame.buffer_mut();
    buffer.set_style(area, app.theme.style(Role::Text));
    // The terminal can shrink before the news of it arrives.
    if area != app.area || area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let advice = piece(
            Role::Warn,
            format!(
                "Enlarge the window to {}×{}, or press q",
                SMALLEST.0, SMALLEST.1
            ),
        );
        return if area == app.area {
            draw_row(&[advice], area, &app.theme, buffer)
        };
    }
    let run = app.run.as_ref().filter(|_| app.screen != Screen::Runs);
    let goal = piece(Role::Heading, run.map_or("", |run| &run.goal));
    let fork = piece(
        Role::Warn,
        if run.is_some_and(|run| run.parent.is_some()) {
            "fork · "
        } else {
            ""
        },
    );
    line(
        app,
        areas.header,
        vec![piece(Role::Accent, "loopscope  "), fork, goal],
        run.map_or(Vec::new(), |run| progress(app, run)),
        buffer,
    );
    line(
        app,
        areas.tabs,
        pieces(tabs(app)),
        run.map_or(Vec::new(), |run| provenance(app, run)),
        buffer,
    );

    for (pane, panel) in app.visible() {
        panel.draw(
            app.cursor(*pane),
            *pane == app.focused() && app.dialog.is_none(),
            &app.needle,
            &app.theme,
            buffer,
        );
    }
    if let Some((run, round)) = run.zip(app.round()) {
        if app.screen == Screen::Rounds && !app.is_comparing && app.pages.is_empty() {
            chart::draw(
                run,
                round.number,
                rounds::chart_area(areas.body),
                &app.theme,
                buffer,
            );
        }
        match app.own_job() {
            Some(job) => draw_stream(app, job, areas.status, buffer),
            None if app.screen == Screen::Replay => {
                line(app, areas.status, standing(app, run), Vec::new(), buffer)
            }
            None => line(app, areas.status, ending(run), Vec::new(), buffer),
        }
    }

    let caret = match &app.dialog {
        Some(Dialog::Find(input)) => {
            let area = areas.footer.inner(Margin::new(1, 0));
            let mut sheet = Sheet::new(area.width.into());
            let column = dialogs::input_line(&mut sheet, "Find: ", input);
            draw_row(&sheet.rows[0], area, &app.theme, buffer);
            return frame.set_cursor_position((area.x + column as u16, area.y));
        }
        Some(Dialog::Palette(palette)) => Some(draw_popup(app, &palette.popup(areas.body), buffer)),
        Some(Dialog::NewRun(form)) => Some(draw_popup(app, &form.popup(areas.body), buffer)),
        Some(Dialog::Edit(path, input)) => Some(draw_popup(
            app,
            &dialogs::edit_popup(path.as_deref(), input, areas.body),
            buffer,
        )),
        Some(Dialog::Breakpoints(list)) => Some(draw_popup(
            app,
            &list.popup(&app.breakpoints, areas.body),
            buffer,
        )),
        None => None,
    };
    let footer = app.notice.as_ref().map_or_else(
        || pieces(hints(app)),
        |(role, text)| vec![piece(*role, text)],
    );
    line(app, areas.footer, footer, Vec::new(), buffer);
    if let Some(caret) = caret {
        frame.set_cursor_position(caret);
    }
}

fn line(app: &App, area: Rect, left: Vec<Piece>, right: Vec<Piece>, buffer: &mut Buffer) {
    let area = area.inner(Margin::new(1, 0));
    let mut sheet = Sheet::new(area.width.into());
    sheet.line(left, right);
    draw_row(&sheet.rows[0], area, &app.theme, buffer);
}

/// Returns where the caret goes.
fn draw_popup(
    app: &App,
    Popup {
        panel,
        caret,
        selected,
    }: &Popup,
    buffer: &mut Buffer,
) -> Position {
    // A wide character that straddles the left edge would hide the frame.
    let cleared = panel
        .area
        .outer(Margin::new(1, 0))
        .intersection(buffer.area);
    for y in cleared.top()..cleared.bottom() {
        let beside = buffer.cell_mut((cleared.x.saturating_sub(1), y));
        beside
            .filter(|cell| text::width(cell.symbol()) > 1)
            .map(|cell| cell.set_char(' '));
    }
    Clear.render(cleared, buffer);
    buffer.set_style(cleared, app.theme.style(Role::Text));
    panel.draw(
        Cursor {
            top: 0,
            link: *selected,
        },
        true,
        "",
        &app.theme,
        buffer,
    );
    let inside = Panel::inside(panel.area);
    Position::new(inside.x + caret.0 as u16, inside.y + caret.1 as u16)
}

/// Such as `running · round 4/6 · judge   41.2k/300k tokens  $0.19`.
fn progress(app: &App, run: &Run) -> Vec<Piece> {
    let job = app.own_job();
    let status = match job.map(|job| job.pause) {
        Some(Pause::Asked) => piece(Role::Warn, "pausing"),
        Some(Pause::Held) => piece(Role::Warn, "paused"),
        Some(Pause::No) => piece(Role::Accent, "running"),
        None => piece(status_role(&run.status), run.status.label()),
    };
    let last = run.rounds.last();
    let limit = run
        .policy
        .map_or(String::new(), |policy| format!("/{}", policy.max_rounds));
    let unfinished = last.filter(|round| round.decision.is_none());
    let step = unfinished.and_then(|round| {
        run.step_names.get(
            round
                .steps
                .iter()
                .filter(|step| step.status.is_some())
                .count(),
        )
    });
    let step = step.map_or(String::new(), |step| format!(" · {step}"));
    let place = format!(
        " · round {}{limit}{step}",
        last.map_or(1, |round| round.number)
    );

    let usage = job
        .filter(|job| job.step.is_some())
        .map_or_else(|| run.usage(), |job| job.spent);
    let budget = run
        .budget
        .tokens
        .map_or(String::new(), |tokens| format!("/{}", count(tokens)));
    let dollars = usage
        .cost
        .map_or(String::new(), |dollars| format!("  {}", cost(dollars)));
    let unit = if app.area.width >= 100 { " tokens" } else { "" };
    vec![
        status,
        piece(Role::Muted, place),
        piece(Role::Text, format!("   {}", usage.label())),
        piece(Role::Muted, budget + unit),
        piece(Role::Text, dollars),
    ]
}

/// Who does the work, and whether there is anything to read under `i`.
fn provenance(app: &App, run: &Run) -> Vec<Piece> {
    let warnings = match run.all_warnings().count() {
        0 => String::new(),
        count if app.area.width < 100 => format!("! {count}  "),
        count => format!("! {} (i)  ", plural(count, "warning")),
    };
    let models = if run.models.is_empty() {
        "extractive, no model".to_owned()
    } else {
        run.models.join(" + ")
    };
    vec![
        piece(Role::Warn, warnings),
        piece(
            Role::Muted,
            text::truncate(&models, usize::from(app.area.width) / 4),
        ),
    ]
}

/// How a run ended, or why it has not.
fn ending(run: &Run) -> Vec<Piece> {
    let decision = run
        .rounds
        .iter()
        .rev()
        .find_map(|round| round.decision.as_ref());
    let decision = decision.map_or("", |decision| &decision.text);
    let (mark, text) = match &run.status {
        Status::Running => (
            "▶ ",
            "Following a run that another process is writing.".to_owned(),
        ),
        Status::Interrupted => (
            "■ ",
            "Interrupted. Press i for the command that goes on.".to_owned(),
        ),
        Status::Suspended(why) => ("■ ", format!("Suspended (press i): {}", why.message)),
        Status::Unknown => (
            "· ",
            format!("One snapshot, without its run. Its decision was to {decision}."),
        ),
        Status::Finished { accepted, .. } => {
            let result = run.best_round.map_or(String::new(), |best| {
                format!(" The result is the report of round {best}.")
            });
            let (mark, verdict) = if *accepted {
                ("✓ ", "Accepted")
            } else {
                ("✗ ", "Not accepted")
            };
            (
                mark,
                format!(
                    "{verdict}: {}.{result}",
                    decision.trim_start_matches("stop: ")
                ),
            )
        }
    };
    vec![
        piece(status_role(&run.status), mark),
        piece(Role::Text, text),
    ]
}

/// Where the replay stands, and why it has stopped there.
fn standing(app: &App, run: &Run) -> Vec<Piece> {
    let Some(view) = &app.debugger.view else {
        return Vec::new();
    };
    let next = run
        .step_names
        .get(view.cursor.step)
        .map_or("", String::as_str);
    let next = format!("Next: {next} of round {}", view.cursor.round);
    let (role, text) = match &app.debugger.stop {
        _ if view.is_finished => (Role::Good, "The run ends here. ← steps back.".to_owned()),
        Some(Stop::Breakpoint(hit)) => (Role::Warn, format!("At the breakpoint {hit}.")),
        Some(Stop::Diverged(found)) => (Role::Warn, format!("Stopped at {}.", found.headline())),
        Some(Stop::Suspended(why)) => (Role::Warn, format!("Suspended: {}", why.message)),
        _ if !view.unsaved.is_empty() => (
            Role::Warn,
            format!("{next}, in a fork with {}", view.unsaved.join("; ")),
        ),
        _ if view.cursor < view.recorded.end => {
            (Role::Accent, format!("{next}, from the recording."))
        }
        _ => (
            Role::Accent,
            format!("{next}. The recording ends here; nothing is sent unasked."),
        ),
    };
    vec![piece(role, "▶ "), piece(Role::Text, text)]
}

/// The end of the reply that is coming in.
fn draw_stream(app: &App, job: &Job, area: Rect, buffer: &mut Buffer) {
    let step = job.step.map_or("", |(_, step)| step);
    let stream = job.stream().filter(|_| job.pause != Pause::Held);
    let (role, text) = match stream {
        _ if job.pause == Pause::Held => {
            let at = job
                .hit
                .as_ref()
                .map_or(String::new(), |hit| format!(" at the breakpoint {hit}"));
            (Role::Warn, format!("Paused{at}. Space goes on."))
        }
        Some(stream) if stream.is_retrying => (Role::Warn, stream.text.clone()),
        Some(stream) if !stream.text.is_empty() => (Role::Text, one_line(&stream.text)),
        _ if job.calls_in_flight() > 0 => (
            Role::Muted,
            format!("waiting for {}…", plural(job.calls_in_flight(), "call")),
        ),
        _ => (Role::Muted, "working…".to_owned()),
    };
    let label = stream.map_or("", |stream| &stream.label);
    if area.height == 1 {
        let head = [
            piece(Role::Accent, format!("▶ {step} ")),
            piece(Role::Muted, format!("{} │ ", text::truncate(label, 18))),
        ];
        let room = usize::from(area.width).saturating_sub(width_of(&head) + 2);
        let shown = if role == Role::Text {
            text::tail(&text, room)
        } else {
            &text
        };
        return line(
            app,
            area,
            [&head[..], &[piece(role, shown)]].concat(),
            Vec::new(),
            buffer,
        );
    }
    let panel = Panel::new(area, |sheet| {
        match role {
            Role::Muted if !job.streams.is_empty() => job.streams.values().for_each(|stream| {
                let mark = if stream.is_answered {
                    piece(Role::Good, "✓ ")
                } else {
                    piece(Role::Accent, "▶ ")
                };
                sheet.line([mark, piece(Role::Muted, &stream.label)], []);
            }),
            _ => sheet.paragraph(role, text),
        }
        title(
            "Live",
            [
                piece(Role::Accent, step),
                piece(Role::Muted, if role == Role::Muted { "" } else { label }),
            ],
        )
    });
    let top = panel.sheet.rows.len().saturating_sub(panel.height());
    let tail = Panel {
        sheet: Sheet {
            rows: panel.sheet.rows[top..].to_vec(),
            ..Sheet::default()
        },
        ..panel
    };
    tail.draw(Cursor::default(), false, "", &app.theme, buffer);
}

/// Text that performs an action when it is clicked.
type Buttons = Vec<(Option<Action>, Vec<Piece>)>;

fn pieces(buttons: Buttons) -> Vec<Piece> {
    buttons.into_iter().flat_map(|(_, pieces)| pieces).collect()
}

fn tabs(app: &App) -> Buttons {
    let tab = |(number, (screen, name))| {
        let label = match screen == app.screen {
            true => piece(Role::Accent, format!("[{number} {name}]")),
            false => piece(Role::Muted, format!(" {number} {name} ")),
        };
        (
            Some(Action::Show(screen)),
            vec![label, piece(Role::Text, " ")],
        )
    };
    (1..).zip(Screen::ALL).map(tab).collect()
}

/// The keys that work right now. Where they do not all fit, help and quit are the last to go.
fn hints(app: &App) -> Buttons {
    let button = |action, keys: &str, word: &str| {
        (
            action,
            vec![
                piece(Role::Accent, keys),
                piece(Role::Muted, format!(" {word}  ")),
            ],
        )
    };
    if app.dialog.is_some() {
        return vec![
            button(None, "↑↓", "select"),
            button(None, "enter", "confirm"),
            button(None, "esc", "cancel"),
        ];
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
                Action::Next if app.screen == Screen::Replay => "step",
                Action::Open if app.screen == Screen::Diff => {
                    if app.comparison.look.unfolded {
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
