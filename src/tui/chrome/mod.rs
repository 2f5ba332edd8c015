//! Draws a frame: the header, the tabs, the panels, the status and the footer.

mod buttons;
mod header;
mod status;

pub use buttons::action_at;

use self::buttons::{hints, pieces, tabs};
use self::header::{progress, provenance};
use self::status::{draw_output, draw_stream, ending, standing};
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Position, Rect};
use ratatui::widgets::{Clear, Widget};

use super::app::App;
use super::dialogs::{self, Dialog, Popup};
use super::screens::rounds::{self, chart};
use super::screens::{Screen, tune};
use super::target::Target;
use super::widgets::{Cursor, Panel, Piece, Sheet, draw_row, piece};
use crate::render::Role;
use crate::text;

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
        match run.and_then(|run| run.parent.as_ref()) {
            Some(parent) if parent.is_fork() => "fork · ",
            Some(_) => "sub-loop · ",
            None => "",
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
                None,
                rounds::chart_area(areas.body),
                &app.theme,
                buffer,
            );
        }
        if app.screen == Screen::Tune && app.pages.is_empty() {
            let overlay = app.bench.overlay(run);
            let selected = overlay.stop.unwrap_or(round.number);
            chart::draw(
                run,
                selected,
                Some(&overlay),
                tune::areas(areas.body)[1],
                &app.theme,
                buffer,
            );
        }
        match app.own_job() {
            _ if app.bench.is_busy => line(
                app,
                areas.status,
                vec![piece(Role::Accent, "▶ Judging, or working out its price…")],
                Vec::new(),
                buffer,
            ),
            // How the open run ended would give its score away.
            _ if matches!(app.pages.last(), Some(Target::Blind(_))) => {}
            Some(job) if areas.status.height > 1 && !run.output.is_empty() => {
                let [stream, output] =
                    Layout::horizontal([Constraint::Fill(1); 2]).areas(areas.status);
                draw_stream(app, job, stream, buffer);
                draw_output(app, run, output, buffer);
            }
            Some(job) => draw_stream(app, job, areas.status, buffer),
            None if app.screen == Screen::Replay => {
                line(app, areas.status, standing(app, run), Vec::new(), buffer)
            }
            None => line(
                app,
                areas.status,
                ending(run, &app.remarks),
                Vec::new(),
                buffer,
            ),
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
        Some(Dialog::Ask(question, input)) => {
            Some(draw_popup(app, &question.popup(input, areas.body), buffer))
        }
        Some(Dialog::Respond(own)) => Some(draw_popup(app, &own.popup(areas.body), buffer)),
        Some(Dialog::Field(picker)) => Some(draw_popup(app, &picker.popup(areas.body), buffer)),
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
    sheet.spread(left, right);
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
