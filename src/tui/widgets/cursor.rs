//! Where the reader is in a panel.

use std::any::Any;

use super::Panel;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    Up,
    Down,
    PreviousLink,
    NextLink,
    PageUp,
    PageDown,
    Top,
    Bottom,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cursor {
    /// The first row on screen.
    pub top: usize,
    pub link: usize,
}

impl Cursor {
    pub fn target<T: Any>(self, panel: &Panel) -> Option<&T> {
        panel.sheet.links.get(self.link)?.target.downcast_ref()
    }

    /// The same place, as far as a sheet that has changed allows.
    pub fn clamped(self, panel: &Panel) -> Self {
        let last_top = panel.sheet.rows.len().saturating_sub(panel.height());
        Self {
            top: self.top.min(last_top),
            link: self.link.min(panel.sheet.links.len().saturating_sub(1)),
        }
    }

    /// Up and down go to the next link if it is in reach, and otherwise scroll towards it.
    pub fn moved(self, motion: Motion, panel: &Panel) -> Self {
        let rows_of = |link: usize| panel.sheet.links.get(link).map(|link| &link.rows);
        let scrolled = |top| Self { top, ..self }.clamped(panel);
        let (height, bottom) = (panel.height() as isize, self.top + panel.height());
        // A selection that goes on below the screen has more to be read first.
        let is_read = rows_of(self.link).is_none_or(|rows| rows.end <= bottom);
        match motion {
            Motion::Down => match rows_of(self.link + 1) {
                Some(next) if next.start <= bottom && is_read => self.on_link(self.link + 1, panel),
                _ => scrolled(self.top + 1),
            },
            Motion::Up => match self.link.checked_sub(1).and_then(rows_of) {
                Some(previous) if previous.end >= self.top => self.on_link(self.link - 1, panel),
                _ => scrolled(self.top.saturating_sub(1)),
            },
            Motion::PreviousLink => self.on_link(self.link.saturating_sub(1), panel),
            Motion::NextLink => self.on_link(self.link + 1, panel),
            Motion::PageDown if scrolled(bottom) != self => self.scrolled_by(height - 1, panel),
            Motion::PageUp if self.top > 0 => self.scrolled_by(1 - height, panel),
            Motion::PageUp | Motion::Top => Self::default(),
            Motion::PageDown | Motion::Bottom => {
                let (top, link) = (usize::MAX, usize::MAX);
                Self { top, link }.clamped(panel)
            }
        }
    }

    /// Scrolls, and takes the selection along when it would leave the screen.
    pub fn scrolled_by(mut self, rows: isize, panel: &Panel) -> Self {
        self.top = self.top.saturating_add_signed(rows);
        let Self { top, link } = self.clamped(panel);
        let (links, bottom) = (&panel.sheet.links, top + panel.height());
        let is_visible = |&at: &usize| links[at].rows.end > top && links[at].rows.start < bottom;
        let visible = (0..links.len()).filter(is_visible);
        let link = visible.min_by_key(|at| at.abs_diff(link)).unwrap_or(link);
        Self { top, link }
    }

    /// Selects a link, and scrolls no more than it takes to show it.
    pub fn on_link(self, link: usize, panel: &Panel) -> Self {
        let Some(rows) = panel.sheet.links.get(link).map(|link| &link.rows) else {
            return self;
        };
        let least_top = rows.end.saturating_sub(panel.height());
        let top = self.top.max(least_top).min(rows.start);
        Self { top, link }
    }

    /// Shows a row with some of what comes before it, and selects what it belongs to.
    pub fn on_row(mut self, row: usize, panel: &Panel) -> Self {
        if !(self.top..self.top + panel.height()).contains(&row) {
            self.top = row.saturating_sub(panel.height() / 3);
        }
        let mut links = panel.sheet.links.iter();
        if let Some(link) = links.position(|link| link.rows.contains(&row)) {
            self.link = link;
        }
        self.clamped(panel)
    }
}
