//! The doctor's findings and its gap ledger.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Piece, Role, Sheet, Styled, piece};
use crate::doctor::ledger::{Entry, Verdict};
use crate::doctor::{Diagnosis, Exhibit, Finding};
use crate::run::Run;
use crate::text::format::rounds;
use crate::text::{one_line, pad, truncate};

pub const VERDICT_CELLS: usize = 18;
/// Least width at which exhibits stand side by side.
const MIN_EXHIBIT_CELLS: usize = 22;

/// Writes the whole diagnosis, one thing after another.
pub fn write(sheet: &mut Sheet, run: &Run, diagnosis: &Diagnosis) {
    let path = format!("  {}", run.path.display());
    sheet.wrapped([run.goal.heading(), path.muted()]);
    for found in &diagnosis.findings {
        let [mark, id] = name(found);
        let facts = format!("  {} · {}", found.severity(), rounds(&found.rounds));
        sheet.blank();
        sheet.wrapped([mark, id, facts.muted()]);
        finding(sheet, found, "  ");
    }
    if diagnosis.findings.is_empty() {
        sheet.paragraph("✓ no findings".good());
    }
    unknown(sheet, diagnosis);
    if !diagnosis.ledger.is_empty() {
        sheet.blank();
        sheet.paragraph("Gap ledger".accent());
    }
    for (_, entry) in open_first(diagnosis) {
        let when = rounds(&entry.rounds());
        let when = pad(when.trim_start_matches(char::is_alphabetic), 8) + " ";
        let gap = truncate(&one_line(&entry.latest().to_string()), 100).plain();
        sheet.hanging([verdict(entry, VERDICT_CELLS), when.muted()], [gap]);
    }
    sheet.blank();
}

/// The entries of the ledger with their indexes: stuck gaps, then new ones, then closed ones.
pub fn open_first(diagnosis: &Diagnosis) -> impl Iterator<Item = (usize, &Entry)> {
    let entries = diagnosis.ledger.iter().enumerate();
    entries.sorted_by_key(|(_, entry)| match entry.verdict {
        Some(Verdict::Closed) => 2,
        Some(Verdict::Open) => 1,
        _ => 0,
    })
}

pub fn name(finding: &Finding) -> [Piece; 2] {
    match finding.is_warning {
        true => ["! ".warn(), finding.id.heading()],
        false => ["· ".muted(), finding.id.plain()],
    }
}

pub fn verdict(entry: &Entry, cells: usize) -> Piece {
    let role = match entry.verdict {
        Some(Verdict::Closed) => Role::Good,
        Some(Verdict::Open) => Role::Accent,
        Some(_) => Role::Warn,
        None => Role::Muted,
    };
    piece(role, format!("{:cells$}", entry.verdict_name()))
}

/// Writes the evidence, the advice and the exhibits of a finding.
pub fn finding(sheet: &mut Sheet, finding: &Finding, indent: &str) {
    sheet.item(indent.plain(), finding.evidence.plain());
    sheet.item(format!("{indent}→ ").accent(), finding.advice.plain());
    let exhibits = &finding.exhibits;
    if exhibits.is_empty() {
        return;
    }
    sheet.blank();
    let width = sheet
        .width
        .min(160)
        .saturating_sub(3 * (exhibits.len() - 1))
        / exhibits.len();
    if width >= MIN_EXHIBIT_CELLS {
        let columns = exhibits.iter().map(|exhibit| column(exhibit, width));
        return sheet.beside(columns.collect(), " │ ");
    }
    for exhibit in exhibits {
        sheet.beside(vec![column(exhibit, sheet.width)], "");
    }
}

fn column(exhibit: &Exhibit, width: usize) -> Sheet {
    let mut column = Sheet::new(width);
    column.paragraph(exhibit.title.accent());
    for told in &exhibit.feedback {
        column.item("told: ".warn(), truncate(told, 4 * width).muted());
    }
    column.paragraph(match exhibit.text.as_str() {
        "" => "(left out)".plain(),
        text => truncate(text, 12 * width).plain(),
    });
    column
}

/// Lists the checks that could not be made, by what the run lacks for them.
pub fn unknown(sheet: &mut Sheet, diagnosis: &Diagnosis) {
    let mut by_lack: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for (id, lack) in &diagnosis.unknown {
        by_lack.entry(lack).or_default().push(id);
    }
    let describe = |(lack, ids): (&str, Vec<&str>)| format!("{} (no {lack})", ids.join(", "));
    let checks = by_lack.into_iter().map(describe).join("; ");
    if !checks.is_empty() {
        sheet.blank();
        sheet.paragraph(format!("Cannot tell: {checks}.").muted());
    }
}
