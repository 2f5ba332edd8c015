//! A sheet in a titled frame. Only the rows that are on screen are drawn.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};

use super::{Cursor, Piece, Sheet, width_of};
use crate::render::{Role, Theme};
use crate::tui::target::Target;

#[derive(Debug, Default)]
pub struct Panel {
    pub area: Rect,
    pub title: Vec<Piece>,
    pub sheet: Sheet,
}

impl Panel {
    /// `fill` writes the sheet and returns the title.
    pub fn new(area: Rect, fill: impl FnOnce(&mut Sheet) -> Vec<Piece>) -> Self {
        let mut sheet = Sheet::new(Self::inside(area).width.into());
        Self {
            area,
            title: fill(&mut sheet),
            sheet,
        }
    }

    pub fn inside(area: Rect) -> Rect {
        area.inner(Margin::new(2, 1))
    }

    pub fn height(&self) -> usize {
        Self::inside(self.area).height.into()
    }

    pub fn link_at(&self, position: Position, cursor: Cursor) -> Option<usize> {
        let inside = Self::inside(self.area);
        let row = cursor.top + usize::from(position.y.checked_sub(inside.y)?);
        let column = position.x.saturating_sub(inside.x).into();
        self.sheet
            .link_at(row, column)
            .filter(|_| position.y < inside.bottom())
    }

    /// `needle` is in lower case, and is marked wherever it occurs.
    pub fn draw(
        &self,
        cursor: Cursor,
        has_focus: bool,
        needle: &str,
        theme: &Theme,
        buffer: &mut Buffer,
    ) {
        let border = theme.style(if has_focus {
            Role::Accent
        } else {
            Role::Border
        });
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(border)
            .render(self.area, buffer);
        self.draw_title(theme, buffer);

        let inside = Self::inside(self.area);
        let is_change = cursor.target(&self.sheet) == Some(&Target::Unfold);
        let selected = Some(cursor.link).filter(|_| has_focus);
        for (row, area) in self.sheet.rows.iter().skip(cursor.top).zip(inside.rows()) {
            let is_selected = |piece: &Piece| selected.is_some() && piece.link == selected;
            let spans = row.iter().flat_map(|piece| {
                // A diff's colours say too much to be painted over.
                let selection = if is_selected(piece) && !is_change {
                    theme.style(Role::Selection)
                } else {
                    Style::new()
                };
                marked(
                    piece.text(),
                    needle,
                    own_style(piece, theme).patch(selection),
                    theme,
                )
            });
            Line::from_iter(spans).render(area, buffer);
            if let Some(first) = row.iter().position(is_selected) {
                // The mark goes in the blank before the selection: a margin, or between columns.
                let before = &row[..first];
                let is_column = before
                    .last()
                    .is_some_and(|piece| piece.role == Role::Border);
                let x = area.x
                    + if is_column {
                        width_of(before) as u16
                    } else {
                        0
                    };
                buffer.set_string(x - 1, area.y, "▌", theme.style(Role::Accent));
            }
        }
        self.draw_scrollbar(cursor.top, border, buffer);
    }

    fn draw_title(&self, theme: &Theme, buffer: &mut Buffer) {
        let mut title =
            Sheet::new(usize::from(self.area.width.saturating_sub(4)).min(width_of(&self.title)));
        title.line(self.title.clone());
        let area = Rect {
            x: self.area.x + 1,
            width: title.width as u16 + 2,
            height: 1,
            ..self.area
        };
        let space = [super::piece(Role::Text, " ")];
        if title.width > 0 {
            buffer.set_style(area, Style::reset().patch(theme.style(Role::Text)));
            draw_row(
                &[&space[..], &title.rows[0], &space].concat(),
                area,
                theme,
                buffer,
            );
        }
    }

    fn draw_scrollbar(&self, top: usize, style: Style, buffer: &mut Buffer) {
        let (height, rows) = (self.height(), self.sheet.rows.len());
        if rows > height && height > 0 {
            let length = (height * height / rows).max(1);
            let start = ((height - length) * top)
                .div_ceil(rows - height)
                .min(height - length);
            for offset in start..start + length {
                buffer.set_string(
                    self.area.right() - 1,
                    self.area.y + 1 + offset as u16,
                    "┃",
                    style,
                );
            }
        }
    }
}

pub fn draw_row(row: &[Piece], area: Rect, theme: &Theme, buffer: &mut Buffer) {
    Line::from_iter(
        row.iter()
            .map(|piece| Span::styled(piece.text(), own_style(piece, theme))),
    )
    .render(area, buffer);
}

/// Plain text has the screen's own style already.
fn own_style(piece: &Piece, theme: &Theme) -> Style {
    if piece.role == Role::Text {
        Style::new()
    } else {
        theme.style(piece.role)
    }
}

fn marked<'a>(text: &'a str, needle: &str, style: Style, theme: &Theme) -> Vec<Span<'a>> {
    let mut spans = Vec::new();
    let mut from = 0;
    if !needle.is_empty() {
        for (at, _) in text.to_ascii_lowercase().match_indices(needle) {
            spans.push(Span::styled(&text[from..at], style));
            from = at + needle.len();
            spans.push(Span::styled(
                &text[at..from],
                style.patch(theme.style(Role::Found)),
            ));
        }
    }
    spans.push(Span::styled(&text[from..], style));
    spans
}
