//! Which panels are on screen, which has the focus, and where the cursor is in each.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::App;
use crate::compare::Diff;
use crate::tui::pages;
use crate::tui::screens::{Pane, Screen, diff, doctor, replay, report, rounds, runs, tune};
use crate::tui::target::Target;
use crate::tui::widgets::{Cursor, Panel, Sheet};

/// From this height on, streaming text gets a panel instead of a line.
const ROOMY: u16 = 32;
const LIVE_HEIGHT: u16 = 5;
/// Longer lines are hard to read.
const MAX_PAGE_WIDTH: u16 = 140;

pub struct Areas {
    pub header: Rect,
    pub tabs: Rect,
    pub body: Rect,
    /// What the run is doing, or how it ended.
    pub status: Rect,
    pub footer: Rect,
}

impl App {
    pub fn areas(&self) -> Areas {
        let is_streaming = self.own_job().is_some();
        let status = match self.screen {
            Screen::Runs => 0,
            _ if is_streaming && self.area.height >= ROOMY => LIVE_HEIGHT,
            _ => 1,
        };
        let [header, tabs, body, status, footer] =
            Layout::vertical([Length(1), Length(1), Fill(1), Length(status), Length(1)])
                .areas(self.area);
        Areas {
            header,
            tabs,
            body,
            status,
            footer,
        }
    }

    pub(super) fn lay_out(&mut self) {
        let body = self.areas().body;
        self.panels = match (self.screen, self.run.as_ref().zip(self.round())) {
            (Screen::Rounds, Some((run, round))) if self.is_comparing => {
                rounds::compare::panels(run, round, body)
            }
            (Screen::Rounds, Some((run, round))) => rounds::panels(run, round, body),
            (Screen::Report, Some((run, round))) => report::panels(
                run,
                round,
                self.cursors.get(&Pane::Report).copied().unwrap_or_default(),
                body,
            ),
            (Screen::Diff, Some(_)) => {
                let diff = self.sides().map(|(from, to)| Diff::between(from, to));
                diff::panels(diff.as_ref(), self.comparison.look, body)
            }
            (Screen::Replay, Some((run, _))) => {
                self.debugger.view.as_ref().map_or(Vec::new(), |view| {
                    replay::panels(run, view, &self.debugger.folds, &self.breakpoints, body)
                })
            }
            (Screen::Tune, Some((run, _))) => tune::panels(run, &self.bench, body),
            (Screen::Doctor, Some(_)) => doctor::lists(&self.diagnosis, body),
            _ => {
                let marked = self
                    .comparison
                    .marked
                    .iter()
                    .map(|(run, _)| (&*run.path, "marked"));
                let open = self.run.iter().map(|run| (&*run.path, "open"));
                runs::panels(
                    self.listings.as_deref(),
                    &Vec::from_iter(marked.chain(open)),
                    body,
                )
            }
        };
        if let Some(run) = self.run.as_ref().filter(|_| self.screen == Screen::Doctor) {
            let list = if self.focus == Pane::Ledger {
                Pane::Ledger
            } else {
                Pane::Findings
            };
            self.listed_last = if self.focus == Pane::Detail {
                self.listed_last
            } else {
                list
            };
            let selected = self
                .panel(self.listed_last)
                .and_then(|panel| self.cursor(self.listed_last).target(&panel.sheet));
            self.panels
                .push(doctor::detail(run, &self.diagnosis, selected, body));
        }
        if self.panels.iter().all(|(pane, _)| *pane != self.focus) {
            self.focus = self.panels.first().map_or(self.focus, |(pane, _)| *pane);
        }
        self.page = self.pages.last().map(|target| {
            let area = body.centered_horizontally(Length(MAX_PAGE_WIDTH));
            (
                Pane::Page(self.pages.len()),
                Panel::new(area, |sheet| pages::fill(sheet, target, self.run.as_ref())),
            )
        });
    }

    /// The page if one is open, and else the panels of the screen.
    pub fn visible(&self) -> &[(Pane, Panel)] {
        if self.page.is_some() {
            self.page.as_slice()
        } else {
            &self.panels
        }
    }

    pub(super) fn panel(&self, pane: Pane) -> Option<&Panel> {
        self.page
            .iter()
            .chain(&self.panels)
            .find(|(own, _)| *own == pane)
            .map(|(_, panel)| panel)
    }

    pub fn focused(&self) -> Pane {
        self.page.as_ref().map_or(self.focus, |(pane, _)| *pane)
    }

    pub fn cursor(&self, pane: Pane) -> Cursor {
        let Some(panel) = self.panel(pane) else {
            return Cursor::default();
        };
        let at_anchor = || {
            Cursor::default().on_row(
                panel.sheet.anchor.unwrap_or(0),
                &panel.sheet,
                panel.height(),
            )
        };
        self.cursors
            .get(&pane)
            .copied()
            .unwrap_or_else(at_anchor)
            .clamped(&panel.sheet, panel.height())
    }

    /// What Enter would open.
    pub(super) fn target(&self) -> Option<&Target> {
        self.cursor(self.focused())
            .target(&self.panel(self.focused())?.sheet)
    }

    pub(super) fn move_cursor(
        &mut self,
        pane: Pane,
        to: impl FnOnce(Cursor, &Sheet, usize) -> Cursor,
    ) {
        let Some(panel) = self.panel(pane) else {
            return;
        };
        self.cursors
            .insert(pane, to(self.cursor(pane), &panel.sheet, panel.height()));
        if matches!(pane, Pane::Report | Pane::Findings | Pane::Ledger) {
            // Another panel shows what is selected in these.
            self.cursors
                .retain(|pane, _| !matches!(pane, Pane::Source | Pane::Detail));
            self.lay_out();
        }
    }

    pub(super) fn select(&mut self, pane: Pane, target: &Target) {
        self.move_cursor(pane, |cursor, sheet, height| {
            let link = sheet
                .links
                .iter()
                .position(|link| link.target.downcast_ref() == Some(target));
            link.filter(|link| *link != cursor.link)
                .map_or(cursor, |link| cursor.on_link(link, sheet, height))
        });
    }
}
