//! The panels that are on screen, which has the focus, and where the cursor is in each.

use std::any::Any;
use std::collections::HashMap;

use ratatui::layout::Position;

use super::{Cursor, Pane, Panel, around};

type Predicate = Box<dyn Fn(&dyn Any) -> bool>;

#[derive(Default)]
pub struct Panes {
    /// The screen's panels, in the order in which Tab visits them.
    panels: Vec<Panel>,
    /// The page, which hides them.
    page: Option<Panel>,
    /// The focus among `panels`.
    focus: Pane,
    cursors: HashMap<Pane, Cursor>,
    /// The link to select once the panels have been laid out again.
    wanted: Option<(Pane, Predicate)>,
    /// What is being searched for, in lower case.
    pub needle: String,
    /// The pane and the row of the last match.
    last_match: Option<(Pane, usize)>,
}

impl Panes {
    /// Says whether that has moved the selection of a panel with a detail, which is then stale.
    pub fn replace(&mut self, panels: Vec<Panel>, page: Option<Panel>) -> bool {
        let height_before = self.selected_height();
        (self.panels, self.page) = (panels, page);
        if self.panel(self.focus).is_none() {
            self.focus = self.panels.first().map_or(self.focus, |first| first.pane);
        }
        // A row that has been unfolded may reach below its panel.
        if height_before == Some(1) && self.selected_height() > height_before {
            self.move_cursor(self.focus, |cursor, panel| {
                cursor.on_link(cursor.link, panel)
            });
        }
        let Some((pane, is_wanted)) = self.wanted.take() else {
            return false;
        };
        let mut is_stale = false;
        self.move_cursor(pane, |cursor, panel| {
            let mut links = panel.sheet.links.iter();
            match links.position(|link| is_wanted(&*link.target)) {
                Some(link) if link != cursor.link => {
                    is_stale = panel.detail.is_some();
                    cursor.on_link(link, panel)
                }
                _ => cursor,
            }
        });
        is_stale
    }

    fn selected_height(&self) -> Option<usize> {
        let panel = self.panel(self.focus)?;
        Some(panel.sheet.links.get(self.cursor(panel).link)?.rows.len())
    }

    /// The page if one is open, and else the panels of the screen.
    pub fn visible(&self) -> &[Panel] {
        match self.page {
            Some(_) => self.page.as_slice(),
            None => &self.panels,
        }
    }

    /// The pane of the screen that has the focus, or would have it without the page.
    pub fn screen_focus(&self) -> Pane {
        self.focus
    }

    pub fn panel(&self, pane: Pane) -> Option<&Panel> {
        let mut all = self.page.iter().chain(&self.panels);
        all.find(|panel| panel.pane == pane)
    }

    pub fn at(&self, position: Position) -> Option<Pane> {
        let mut visible = self.visible().iter();
        Some(visible.find(|panel| panel.area.contains(position))?.pane)
    }

    /// The link at `position`, and whether it is the pane's selected one.
    pub fn link_at(&self, pane: Pane, position: Position) -> Option<(usize, bool)> {
        let panel = self.panel(pane)?;
        let cursor = self.cursor(panel);
        let link = panel.link_at(position, cursor)?;
        Some((link, link == cursor.link))
    }

    pub fn focus(&self) -> Pane {
        self.page.as_ref().map_or(self.focus, |page| page.pane)
    }

    pub fn focused(&self) -> Option<&Panel> {
        self.panel(self.focus())
    }

    pub fn focused_text(&self) -> String {
        let text = self.focused().map(|panel| panel.sheet.plain.clone());
        text.unwrap_or_default()
    }

    /// Moves the focus, unless a page has it.
    pub fn set_focus(&mut self, pane: Pane) {
        if self.page.is_none() {
            self.focus = pane;
        }
    }

    pub fn step_focus(&mut self, by: isize) {
        let at = self
            .panels
            .iter()
            .position(|panel| panel.pane == self.focus);
        self.focus = self.panels[around(at.unwrap_or(0), by, self.panels.len())].pane;
    }

    /// The cursor of a panel, which starts at its sheet's anchor.
    pub fn cursor(&self, panel: &Panel) -> Cursor {
        match self.cursors.get(&panel.pane) {
            Some(cursor) => cursor.clamped(panel),
            None => Cursor::default().on_row(panel.sheet.anchor.unwrap_or(0), panel),
        }
    }

    /// What the selected link of `panel` stands for, if that is a `T`.
    pub fn selected_in<'a, T: Any>(&self, panel: &'a Panel) -> Option<&'a T> {
        self.cursor(panel).target(panel)
    }

    pub fn move_cursor(&mut self, pane: Pane, to: impl FnOnce(Cursor, &Panel) -> Cursor) {
        let Some(panel) = self.panel(pane) else {
            return;
        };
        let (cursor, detail) = (to(self.cursor(panel), panel), panel.detail);
        self.cursors.insert(pane, cursor);
        if let Some(detail) = detail {
            self.reset(detail);
        }
    }

    /// Selects the link to `target`, once the panels have been laid out again.
    pub fn select<T: Any + PartialEq>(&mut self, pane: Pane, target: T) {
        let is_wanted = move |link: &dyn Any| link.downcast_ref() == Some(&target);
        self.wanted = Some((pane, Box::new(is_wanted)));
    }

    /// Puts a pane's cursor back at its anchor.
    pub fn reset(&mut self, pane: Pane) {
        self.cursors.remove(&pane);
    }

    pub fn reset_all_but(&mut self, kept: Pane) {
        self.cursors.retain(|pane, _| *pane == kept);
    }

    pub fn search_for(&mut self, text: &str) {
        self.needle = text.trim().to_lowercase();
        self.last_match = None;
    }

    /// Goes to the next match in any visible panel, starting from the focused one.
    ///
    /// Returns the number of the match, and how many there are.
    pub fn find(&mut self, by: isize) -> Option<(usize, usize)> {
        let (mut matches, mut first) = (Vec::new(), 0);
        for panel in self.visible() {
            if panel.pane == self.focus() {
                first = matches.len();
            }
            let rows = panel.sheet.rows_with(&self.needle);
            matches.extend(rows.into_iter().map(|row| (panel.pane, row)));
        }
        let first = first.checked_rem(matches.len())?;
        let last = matches.iter().position(|at| Some(*at) == self.last_match);
        let at = last.map_or(first, |last| around(last, by, matches.len()));
        self.last_match = matches.get(at).copied();
        let (pane, row) = self.last_match?;
        self.set_focus(pane);
        self.move_cursor(pane, |cursor, panel| cursor.on_row(row, panel));
        Some((at + 1, matches.len()))
    }
}
