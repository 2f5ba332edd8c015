//! The doctor's answer, under the tabs of every screen.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};

use crate::doctor::Answer;
use crate::render::diagnosis::health_mark;
use crate::render::{Sheet, Styled, Theme};
use crate::text;
use crate::tui::widgets::draw_row;

const MARGIN: Margin = Margin::new(1, 0);
const MOST_ROWS: usize = 3;

/// The rows that the whole summary takes on a screen of that width.
pub fn height(verdict: &Answer, width: u16) -> u16 {
    let area = Rect::new(0, 0, width, 1).inner(MARGIN);
    sheet(verdict, &verdict.summary, area)
        .rows
        .len()
        .min(MOST_ROWS) as u16
}

/// Draws the summary if there is room for it, and else the headline.
pub fn draw(verdict: &Answer, area: Rect, theme: &Theme, buffer: &mut Buffer) {
    let area = area.inner(MARGIN);
    let mut written = sheet(verdict, &verdict.summary, area);
    if written.rows.len() > area.height.into() {
        let room = usize::from(area.width.saturating_sub(2) * area.height);
        written = sheet(verdict, &text::truncate(&verdict.headline, room), area);
    }
    for (row, area) in written.rows.iter().zip(area.rows()) {
        draw_row(row, area, theme, buffer);
    }
}

fn sheet(verdict: &Answer, text: &str, area: Rect) -> Sheet {
    let mark = health_mark(verdict.health);
    let (label, rest) = text.split_at(text.find(':').unwrap_or(0));
    let mut sheet = Sheet::new(area.width.into());
    let label = crate::render::piece(mark.role, label);
    sheet.hanging([mark], [label, rest.plain()]);
    sheet
}
