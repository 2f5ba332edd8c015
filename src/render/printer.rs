//! Sheets as text for stdout, so that a command and a screen show a thing in the same way.

use crossterm::style::ContentStyle;
use itertools::Itertools;
use ratatui::backend::IntoCrossterm;
use serde_json::Value;

use super::changes::{self, Context, Look};
use super::{Piece, Role, Sheet, Styled, Theme, diagnosis, diff, divergence, terminal, tuning};
use crate::compare::diff::json_changes;
use crate::compare::what_if::{SweepPoint, WhatIf};
use crate::compare::{Diff, Tuning};
use crate::doctor::Diagnosis;
use crate::replay::Stepped;
use crate::run::{Divergence, Run};
use crate::store::notes::Notes;
use crate::trial::{Claim, Comparison, Rejudged};

/// The width of a pipe, where lines are better left whole.
const PIPE_CELLS: usize = 5000;
/// The width of a pipe for two columns.
const PIPED_COLUMNS_CELLS: usize = 160;
const CHANGES_PER_FIELD: usize = 6;

/// Text whose only escape sequences are the theme's colours.
pub struct Printout(String);

impl Printout {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub struct Printer {
    theme: Theme,
    /// The terminal's width; absent for a pipe.
    width: Option<usize>,
}

impl Printer {
    /// Makes a printer in the terminal's colours, since it prints on the terminal's background.
    pub fn new() -> anyhow::Result<Self> {
        let width = crossterm::terminal::size().map(|(columns, _)| columns.into());
        let width = width
            .ok()
            .filter(|width| terminal::takes_escapes() && *width >= 20);
        let theme = Theme::load("terminal")?;
        Ok(Self { theme, width })
    }

    pub fn diff(&self, diff: &Diff, side_by_side: bool, unfolded: bool) -> Printout {
        let look = match unfolded {
            true => Look::new(side_by_side, Context::All),
            false => Look::new(side_by_side, Context::Near),
        };
        self.print(side_by_side, |sheet| diff::write(sheet, diff, look))
    }

    pub fn divergence(&self, found: &Divergence) -> Printout {
        let look = Look::new(self.width.is_some(), Context::Near);
        self.print(look.side_by_side, |sheet| {
            sheet.paragraph(found.headline().warn());
            divergence::write(sheet, found, look);
        })
    }

    pub fn step(&self, stepped: &Stepped, [before, after]: [&Value; 2]) -> Printout {
        let (step, replies, tokens) = (&stepped.step, stepped.replies, stepped.tokens_spent);
        self.print(false, |sheet| {
            let name = format!("round {} {}", stepped.round, step.name);
            let facts = format!(" · {replies} · {tokens} tokens spent · ");
            sheet.wrapped([name.accent(), facts.muted(), step.note.plain()]);
            for warning in &step.warnings {
                sheet.item("! ".warn(), warning.warn());
            }
            let changes = json_changes(before, after);
            changes::structure(sheet, &changes, CHANGES_PER_FIELD, Look::default());
            sheet.blank();
        })
    }

    pub fn diagnosis(
        &self,
        run: &Run,
        diagnosis: &Diagnosis,
        claims: Option<&[Claim]>,
    ) -> Printout {
        self.print(false, |sheet| {
            diagnosis::write(sheet, run, diagnosis);
            claims.inspect(|claims| diagnosis::second_opinion(sheet, claims));
        })
    }

    pub fn what_if(&self, runs: &[Run], tuning: &Tuning, notes: &Notes) -> Printout {
        let all = WhatIf::of_each(runs, tuning);
        self.print(false, |sheet| {
            tuning::what_if(sheet, runs, &all, tuning, notes)
        })
    }

    pub fn sweep(&self, key: &str, runs: &[Run], points: &[SweepPoint]) -> Printout {
        let scale = runs.first().map(Run::scale).unwrap_or_default();
        self.print(false, |sheet| {
            tuning::sweep(sheet, key, scale, points, None)
        })
    }

    pub fn rejudged(&self, run: &Run, done: &Rejudged, notes: &Notes) -> Printout {
        self.print(false, |sheet| {
            super::rejudged::write(sheet, run, done);
            tuning::calibration(sheet, run, &WhatIf::of(run, &Tuning::default()), notes);
        })
    }

    pub fn comparison(&self, comparison: &Comparison) -> Printout {
        self.print(false, |sheet| {
            super::comparison::write(sheet, comparison, &[])
        })
    }

    pub fn change(&self, old: &str, new: &str) -> Printout {
        self.print(false, |sheet| {
            changes::texts(sheet, old, new, Look::default())
        })
    }

    fn print(&self, has_columns: bool, fill: impl FnOnce(&mut Sheet)) -> Printout {
        let mut sheet = Sheet::new(match self.width {
            Some(width) => width,
            None if has_columns => PIPED_COLUMNS_CELLS,
            None => PIPE_CELLS,
        });
        fill(&mut sheet);
        let show = |piece: &Piece| match (self.width, piece.role) {
            (Some(_), role) if role != Role::Text => {
                let style: ContentStyle = self.theme.style(role).into_crossterm();
                style.apply(piece.text()).to_string()
            }
            (None, Role::Removed) if !has_columns => format!("[-{}-]", piece.text()),
            (None, Role::Added) if !has_columns => format!("{{+{}+}}", piece.text()),
            _ => piece.text().to_owned(),
        };
        let line = |row: &Vec<Piece>| row.iter().map(show).join("").trim_end().to_owned();
        Printout(sheet.rows.iter().map(line).join("\n"))
    }
}
