//! Where the reader is in a sheet.

use super::Sheet;
use crate::tui::target::Target;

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
    pub fn target(self, sheet: &Sheet) -> Option<&Target> {
        Some(
            sheet
                .links
                .get(self.link)?
                .target
                .downcast_ref()
                .unwrap_or(&Target::Unfold),
        )
    }

    /// The same place, as far as a sheet that has changed allows.
    pub fn clamped(self, sheet: &Sheet, height: usize) -> Self {
        Self {
            top: self.top.min(sheet.rows.len().saturating_sub(height)),
            link: self.link.min(sheet.links.len().saturating_sub(1)),
        }
    }

    /// Up and down go to the next link if it is in reach, and otherwise scroll towards it.
    pub fn moved(self, motion: Motion, sheet: &Sheet, height: usize) -> Self {
        let link = |at: Option<usize>| at.and_then(|at| Some((at, &sheet.links.get(at)?.rows)));
        let scrolled = |top| Self { top, ..self }.clamped(sheet, height);
        match motion {
            Motion::Down => match link(Some(self.link + 1)) {
                Some((next, rows))
                    if rows.start <= self.top + height && !self.overflows(sheet, height) =>
                {
                    self.on_link(next, sheet, height)
                }
                _ => scrolled(self.top + 1),
            },
            Motion::Up => match link(self.link.checked_sub(1)) {
                Some((previous, rows)) if rows.end >= self.top => {
                    self.on_link(previous, sheet, height)
                }
                _ => scrolled(self.top.saturating_sub(1)),
            },
            Motion::PreviousLink => self.on_link(self.link.saturating_sub(1), sheet, height),
            Motion::NextLink => self.on_link(self.link + 1, sheet, height),
            Motion::PageDown if scrolled(self.top + height) == self => {
                self.moved(Motion::Bottom, sheet, height)
            }
            Motion::PageUp if self.top == 0 => Self::default(),
            Motion::PageDown => self.scrolled_by(height as isize - 1, sheet, height),
            Motion::PageUp => self.scrolled_by(1 - height as isize, sheet, height),
            Motion::Top => Self::default(),
            Motion::Bottom => Self {
                top: usize::MAX,
                link: usize::MAX,
            }
            .clamped(sheet, height),
        }
    }

    /// Whether the selection goes on below the screen, so that there is more of it to read.
    fn overflows(self, sheet: &Sheet, height: usize) -> bool {
        sheet
            .links
            .get(self.link)
            .is_some_and(|link| link.rows.end > self.top + height)
    }

    /// The selection is taken along when it would leave the screen.
    pub fn scrolled_by(self, rows: isize, sheet: &Sheet, height: usize) -> Self {
        let Self { top, link } = Self {
            top: self.top.saturating_add_signed(rows),
            ..self
        }
        .clamped(sheet, height);
        let visible = sheet
            .links
            .iter()
            .enumerate()
            .filter(|(_, l)| l.rows.end > top && l.rows.start < top + height);
        Self {
            top,
            link: visible
                .map(|(at, _)| at)
                .min_by_key(|at| at.abs_diff(link))
                .unwrap_or(link),
        }
    }

    /// Selects a link, and scrolls no more than it takes to show it.
    pub fn on_link(self, link: usize, sheet: &Sheet, height: usize) -> Self {
        let Some(rows) = sheet.links.get(link).map(|link| &link.rows) else {
            return self;
        };
        Self {
            link,
            top: self
                .top
                .max(rows.end.saturating_sub(height))
                .min(rows.start),
        }
    }

    /// Shows a row with some of what comes before it, and selects what it belongs to.
    pub fn on_row(self, row: usize, sheet: &Sheet, height: usize) -> Self {
        let is_visible = (self.top..self.top + height).contains(&row);
        let top = if is_visible {
            self.top
        } else {
            row.saturating_sub(height / 3)
        };
        let link = sheet
            .links
            .iter()
            .position(|link| link.rows.contains(&row))
            .unwrap_or(self.link);
        Self { top, link }.clamped(sheet, height)
    }
}
