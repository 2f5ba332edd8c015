//! Sheets as text for stdout, so that a command and a screen show a difference in the same way.

use crossterm::style::ContentStyle;
use ratatui::backend::IntoCrossterm;
use ratatui::style::Style;

use super::pages::divergence;
use super::screens::tune::outcome;
use super::screens::{diff, doctor};
use super::theme::{Role, Theme};
use super::widgets::changes::{self, Look};
use super::widgets::{Piece, Sheet, piece};
use crate::compare::diff::{json_changes, text_rows};
use crate::compare::what_if::{SweepPoint, WhatIf};
use crate::compare::{Diff, Tuning};
use crate::doctor::Diagnosis;
use crate::replay::Stepped;
use crate::run::{Divergence, Run};
use crate::store::notes::Notes;
use crate::trial::Rejudged;

/// For a pipe, where lines are better left whole.
const UNWRAPPED: usize = 5000;
const TWO_COLUMNS: usize = 160;
const CHANGES_PER_FIELD: usize = 6;

/// Text whose only escape sequences are our own colours.
pub struct Printout(String);

impl Printout {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub struct Printer {
    /// With the terminal's width; absent for a pipe.
    terminal: Option<(Theme, usize)>,
}

impl Printer {
    /// It prints on the terminal's own background, and so in the terminal's own colours.
    pub fn new() -> anyhow::Result<Self> {
        let size = crossterm::terminal::size()
            .ok()
            .filter(|(columns, _)| super::terminal::takes_escapes() && *columns >= 20);
        let theme = Theme::load("terminal")?;
        Ok(Self {
            terminal: size.map(|(columns, _)| (theme, columns.into())),
        })
    }

    pub fn diff(&self, diff: &Diff, side_by_side: bool, unfolded: bool) -> Printout {
        self.print(side_by_side, |sheet| {
            diff::fill(
                sheet,
                diff,
                Look {
                    side_by_side,
                    unfolded,
                    ..Look::default()
                },
            )
        })
    }

    pub fn divergence(&self, found: &Divergence) -> Printout {
        let side_by_side = self.terminal.is_some();
        self.print(side_by_side, |sheet| {
            sheet.paragraph(Role::Warn, found.headline());
            divergence::sides(
                sheet,
                found,
                Look {
                    side_by_side,
                    ..Look::default()
                },
            );
        })
    }

    pub fn step(
        &self,
        Stepped {
            round,
            step,
            replies,
            tokens_spent,
            states: [before, after],
        }: &Stepped,
    ) -> Printout {
        self.print(false, |sheet| {
            let facts = format!(" · {replies} · {tokens_spent} tokens spent · ");
            let name = format!("round {round} {}", step.name);
            sheet.wrapped(
                [],
                [
                    piece(Role::Accent, name),
                    piece(Role::Muted, facts),
                    piece(Role::Text, &step.note),
                ],
            );
            for warning in &step.warnings {
                sheet.wrapped([piece(Role::Warn, "! ")], [piece(Role::Warn, warning)]);
            }
            changes::structure(
                sheet,
                &json_changes(before, after),
                CHANGES_PER_FIELD,
                Look::default(),
            );
            sheet.blank();
        })
    }

    pub fn diagnosis(&self, run: &Run, diagnosis: &Diagnosis) -> Printout {
        self.print(false, |sheet| doctor::report(sheet, run, diagnosis))
    }

    pub fn what_if(&self, runs: &[Run], tuning: &Tuning, notes: &Notes) -> Printout {
        let all = WhatIf::of_each(runs, tuning);
        self.print(false, |sheet| {
            outcome::fill(sheet, runs, &all, tuning, notes)
        })
    }

    pub fn sweep(&self, key: &str, runs: &[Run], points: &[SweepPoint]) -> Printout {
        let scale = runs.first().map(Run::scale).unwrap_or_default();
        self.print(false, |sheet| {
            outcome::sweep(sheet, key, scale, points, None)
        })
    }

    pub fn rejudged(&self, run: &Run, done: &Rejudged, notes: &Notes) -> Printout {
        self.print(false, |sheet| {
            outcome::rejudged(sheet, run, done);
            outcome::judge(sheet, run, &WhatIf::of(run, &Tuning::default()), notes);
        })
    }

    pub fn change(&self, old: &str, new: &str) -> Printout {
        self.print(false, |sheet| {
            changes::prose(sheet, &text_rows(old, new), Look::default())
        })
    }

    fn print(&self, has_columns: bool, fill: impl FnOnce(&mut Sheet)) -> Printout {
        let piped = if has_columns { TWO_COLUMNS } else { UNWRAPPED };
        let mut sheet = Sheet::new(self.terminal.as_ref().map_or(piped, |(_, width)| *width));
        fill(&mut sheet);
        let show = |piece: &Piece| match (&self.terminal, piece.role) {
            (Some((theme, _)), role) if role != Role::Text => {
                styled(piece.text(), theme.style(role))
            }
            (None, Role::Removed) if !has_columns => format!("[-{}-]", piece.text()),
            (None, Role::Added) if !has_columns => format!("{{+{}+}}", piece.text()),
            _ => piece.text().to_owned(),
        };
        let rows = sheet.rows.iter().map(|row| {
            row.iter()
                .map(show)
                .collect::<String>()
                .trim_end()
                .to_owned()
        });
        Printout(Vec::from_iter(rows).join("\n"))
    }
}

fn styled(text: &str, style: Style) -> String {
    let style: ContentStyle = style.into_crossterm();
    style.apply(text).to_string()
}
