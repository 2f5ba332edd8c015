//! A sheet in a titled frame. Only the rows that are on screen are drawn.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};

use super::Cursor;
use crate::render::changes::Hunk;
use crate::render::{Piece, Role, Sheet, Styled, Theme, width_of};

/// Names a panel, so that its cursor outlives any one layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Pane {
    /// A panel that never has the focus.
    #[default]
    Unnamed,
    /// A panel of a screen. No two screens use the same name.
    Named(&'static str),
    /// The page at this depth.
    Page(usize),
}

impl Pane {
    /// Makes the panel. `write` fills its sheet and returns its title.
    pub fn panel(self, area: Rect, write: impl FnOnce(&mut Sheet) -> Title) -> Panel {
        let mut sheet = Sheet::new(Panel::inside(area).width.into());
        Panel {
            pane: self,
            detail: None,
            area,
            title: write(&mut sheet),
            sheet,
        }
    }
}

pub type Title = Vec<Piece>;

/// A name in the heading style, and then those remarks that are not empty.
pub fn title(name: &str, remarks: impl IntoIterator<Item = Piece>) -> Title {
    let mut title = vec![name.heading()];
    for remark in remarks {
        match remark.role {
            _ if remark.text().is_empty() => {}
            Role::Muted => title.extend([" · ".muted(), remark]),
            _ => title.extend([" ".muted(), remark]),
        }
    }
    title
}

pub struct Panel {
    pub pane: Pane,
    /// The pane that shows this one's selection, and so changes when the cursor moves.
    pub detail: Option<Pane>,
    pub area: Rect,
    title: Title,
    pub sheet: Sheet,
}

impl Panel {
    pub fn with_detail(self, pane: Pane) -> Self {
        Self {
            detail: Some(pane),
            ..self
        }
    }

    pub fn inside(area: Rect) -> Rect {
        area.inner(Margin::new(2, 1))
    }

    pub fn height(&self) -> usize {
        Self::inside(self.area).height.into()
    }

    /// The height at which its whole sheet would show.
    pub fn needed_height(&self) -> u16 {
        u16::try_from(self.sheet.rows.len() + 2).unwrap_or(u16::MAX)
    }

    pub fn link_at(&self, position: Position, cursor: Cursor) -> Option<usize> {
        let inside = Self::inside(self.area);
        let row = cursor.top + usize::from(position.y.checked_sub(inside.y)?);
        let column = position.x.saturating_sub(inside.x).into();
        let link = self.sheet.link_at(row, column);
        link.filter(|_| position.y < inside.bottom())
    }

    /// Draws a panel that has no cursor.
    pub fn draw_plain(&self, theme: &Theme, buffer: &mut Buffer) {
        self.draw(Cursor::default(), false, "", theme, buffer);
    }

    /// Draws the panel, and marks the lower-case `needle` wherever it occurs.
    pub fn draw(
        &self,
        cursor: Cursor,
        has_focus: bool,
        needle: &str,
        theme: &Theme,
        buffer: &mut Buffer,
    ) {
        let border = match has_focus {
            true => theme.style(Role::Accent),
            false => theme.style(Role::Border),
        };
        let frame = Block::bordered().border_type(BorderType::Rounded);
        frame.border_style(border).render(self.area, buffer);
        self.draw_title(theme, buffer);

        // A diff's colours say too much to be painted over.
        let is_painted = cursor.target::<Hunk>(self).is_none();
        let is_selected = |piece: &Piece| has_focus && piece.link == Some(cursor.link);
        let rows = self.sheet.rows.iter().skip(cursor.top);
        for (row, area) in rows.zip(Self::inside(self.area).rows()) {
            let spans = row.iter().flat_map(|piece| {
                let mut style = style_of(piece, theme);
                if is_painted && is_selected(piece) {
                    style = style.patch(theme.style(Role::Selection));
                }
                with_matches(piece.text(), needle, style, theme)
            });
            Line::from_iter(spans).render(area, buffer);
            if let Some(first) = row.iter().position(is_selected) {
                // The mark goes in the blank before the selection: a margin, or between columns.
                let indent = match &row[..first] {
                    before @ [.., last] if last.role == Role::Border => width_of(before) as u16,
                    _ => 0,
                };
                buffer.set_string(area.x + indent - 1, area.y, "▌", theme.style(Role::Accent));
            }
        }
        self.draw_scrollbar(cursor.top, border, buffer);
    }

    fn draw_title(&self, theme: &Theme, buffer: &mut Buffer) {
        let width = usize::from(self.area.width.saturating_sub(4)).min(width_of(&self.title));
        if width == 0 {
            return;
        }
        let mut title = Sheet::new(width);
        title.line(self.title.clone());
        let area = Rect::new(self.area.x + 1, self.area.y, width as u16 + 2, 1);
        let space = [" ".plain()];
        let row = [&space[..], &title.rows[0], &space].concat();
        buffer.set_style(area, Style::reset().patch(theme.style(Role::Text)));
        draw_row(&row, area, theme, buffer);
    }

    fn draw_scrollbar(&self, top: usize, style: Style, buffer: &mut Buffer) {
        let (height, rows) = (self.height(), self.sheet.rows.len());
        if rows <= height || height == 0 {
            return;
        }
        let length = (height * height / rows).max(1);
        let travel = height - length;
        let start = (travel * top).div_ceil(rows - height).min(travel);
        for offset in start..start + length {
            let y = self.area.y + 1 + offset as u16;
            buffer.set_string(self.area.right() - 1, y, "┃", style);
        }
    }
}

pub fn draw_row(row: &[Piece], area: Rect, theme: &Theme, buffer: &mut Buffer) {
    let span = |piece| Span::styled(Piece::text(piece), style_of(piece, theme));
    Line::from_iter(row.iter().map(span)).render(area, buffer);
}

fn style_of(piece: &Piece, theme: &Theme) -> Style {
    match piece.role {
        // The whole screen has this style already.
        Role::Text => Style::new(),
        role => theme.style(role),
    }
}

fn with_matches<'a>(text: &'a str, needle: &str, style: Style, theme: &Theme) -> Vec<Span<'a>> {
    let found = style.patch(theme.style(Role::Found));
    let mut spans = Vec::new();
    let mut from = 0;
    if !needle.is_empty() {
        for (at, _) in text.to_ascii_lowercase().match_indices(needle) {
            spans.push(Span::styled(&text[from..at], style));
            from = at + needle.len();
            spans.push(Span::styled(&text[at..from], found));
        }
    }
    spans.push(Span::styled(&text[from..], style));
    spans
}
