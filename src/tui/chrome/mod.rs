//! Draws a frame: the header, the tabs, the verdict, the panels, the status and the footer.

pub mod answer;
mod buttons;
mod header;
mod status;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};

pub use self::buttons::action_at;
use super::app::App;
use super::ui::Ui;
use super::widgets::draw_row;
use crate::render::{Piece, Role, Sheet, Styled};

const MIN_WIDTH: u16 = 60;
const MIN_HEIGHT: u16 = 16;
/// Least width at which the top lines are spelt out in full.
const ROOMY_WIDTH: u16 = 100;

pub fn draw(app: &App, frame: &mut Frame) {
    let (ui, area) = (&app.ui, frame.area());
    let (areas, buffer) = (ui.areas(), frame.buffer_mut());
    buffer.set_style(area, ui.theme.style(Role::Text));
    // The terminal can shrink before the news of it arrives.
    if area != ui.area {
        return;
    }
    if area.width < MIN_WIDTH || area.height < MIN_HEIGHT {
        let advice = format!("Enlarge the window to {MIN_WIDTH}×{MIN_HEIGHT}, or press q");
        return draw_row(&[advice.warn()], area, &ui.theme, buffer);
    }
    let run = ui.shown_run();
    let progress = run.map_or(Vec::new(), |run| header::progress(ui, run));
    draw_line(ui, areas.header, header::subject(run), progress, buffer);
    let models = run.map_or(Vec::new(), |run| header::models(ui, run));
    let tabs = buttons::pieces(buttons::tabs(app));
    draw_line(ui, areas.tabs, tabs, models, buffer);
    let answer = app.screen().answer(ui).filter(|it| !it.summary.is_empty());
    if let Some(answer) = answer {
        answer::draw(answer, areas.verdict, &ui.theme, buffer);
    }

    let panes = &ui.panes;
    for panel in panes.visible() {
        let has_focus = panel.pane == panes.focus() && ui.dialog.is_none();
        let cursor = panes.cursor(panel);
        panel.draw(cursor, has_focus, &panes.needle, &ui.theme, buffer);
    }
    if !ui.has_page() {
        app.screen().draw(ui, areas.body, buffer);
    }
    if let Some(run) = run {
        status::draw(app, run, areas.status, buffer);
    }
    let footer = match &ui.notice {
        Some(notice) => vec![notice.clone()],
        None => buttons::pieces(buttons::hints(app)),
    };
    draw_line(ui, areas.footer, footer, Vec::new(), buffer);
    if let Some(dialog) = &ui.dialog {
        let caret = dialog.draw(ui, buffer);
        frame.set_cursor_position(caret);
    }
}

fn draw_line(ui: &Ui, area: Rect, left: Vec<Piece>, right: Vec<Piece>, buffer: &mut Buffer) {
    let area = area.inner(Margin::new(1, 0));
    let mut sheet = Sheet::new(area.width.into());
    sheet.spread(left, right);
    draw_row(&sheet.rows[0], area, &ui.theme, buffer);
}
