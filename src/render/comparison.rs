//! Two groups of runs: the verdict, the table, the curves and the findings.

use itertools::Itertools;
use strum::VariantArray;

use super::{Piece, Role, Sheet, Styled, piece};
use crate::compare::groups::{Groups, Measure, Spread, Verdict};
use crate::text::format::{count, plural, rounded};
use crate::text::{pad, pad_left};
use crate::trial::{Comparison, Fate};

const LABEL_CELLS: usize = 12;
const FIGURE_CELLS: usize = 9;
const AXIS_CELLS: usize = 7;
const CHART_ROWS: usize = 7;
const MOST_CHART_CELLS: usize = 78;
/// The letter, the mark and the colour of each group.
const LOOKS: [(&str, &str, Role); 2] = [("A", "○", Role::Warn), ("B", "●", Role::Accent)];

/// `notes` say what to do next.
pub fn write(sheet: &mut Sheet, comparison: &Comparison, notes: &[String]) {
    let groups = &comparison.groups;
    let (mark, headline) = match groups.verdict {
        Verdict::Better => ("✓ ".good(), "B is better".good()),
        Verdict::Worse => ("✗ ".bad(), "B is worse".bad()),
        Verdict::CannotTell => ("? ".warn(), "Cannot tell".warn()),
    };
    sheet.hanging([mark], [headline, format!(": {}.", groups.reason).plain()]);
    for warning in &groups.warnings {
        sheet.item("! ".warn(), warning.warn());
    }
    for note in notes {
        sheet.item("→ ".accent(), note.plain());
    }
    sheet.blank();
    for (group, (letter, mark, role)) in groups.groups.iter().zip(LOOKS) {
        let runs = format!("  {}", plural(group.runs, "run"));
        sheet.hanging(
            [piece(role, format!("{mark} {letter}  "))],
            [group.name.plain(), runs.muted()],
        );
    }
    sheet.blank();
    table(sheet, groups);
    findings(sheet, comparison);
    curves(sheet, groups);
}

fn table(sheet: &mut Sheet, groups: &Groups) {
    let cell = |text: &str| pad_left(text, FIGURE_CELLS);
    let method = match (groups.is_paired, groups.unit) {
        (true, unit) => format!(", paired by {unit}"),
        (false, "run") => String::new(),
        (false, unit) => format!(", one value for each {unit}"),
    };
    let heads = ["A", "B", "B − A"].map(cell).concat();
    sheet.line([format!("{}{heads}   95% interval{method}", pad("", LABEL_CELLS)).muted()]);
    for (at, &measure) in Measure::VARIANTS.iter().enumerate() {
        if groups.groups.iter().all(|group| group.means[at].is_none()) {
            continue;
        }
        let figure = |value: f64| match measure {
            Measure::BestScore => rounded(value, groups.scale.places()).to_string(),
            Measure::Accepted => format!("{:.0}%", 100.0 * value),
            Measure::Rounds => rounded(value, 1).to_string(),
            Measure::Tokens => count(value.round() as u64),
        };
        let signed = |value: f64| match figure(value.abs()) {
            zero if zero.trim_end_matches('%') == "0" => zero,
            figure => format!("{}{figure}", if value < 0.0 { "−" } else { "+" }),
        };
        let means = groups
            .groups
            .iter()
            .map(|it| cell(&it.means[at].map_or("-".to_owned(), figure)));
        let name = pad(&measure.name().replace('_', " "), LABEL_CELLS);
        let mut row = vec![name.muted(), String::from_iter(means).plain()];
        if let Some(interval) = groups.difference(measure) {
            let merit = match measure {
                Measure::BestScore => groups.direction.merit(interval.mean),
                Measure::Accepted => interval.mean,
                Measure::Rounds | Measure::Tokens => -interval.mean,
            };
            let role = match interval.is_clear() {
                true if merit > 0.0 => Role::Good,
                true => Role::Bad,
                false => Role::Text,
            };
            let bounds = interval
                .bounds
                .map(|(low, high)| format!("{} to {}", signed(low), signed(high)));
            row.push(piece(role, cell(&signed(interval.mean))));
            row.push(format!("   {}", bounds.as_deref().unwrap_or("too few")).muted());
        }
        sheet.line(row);
    }
}

fn findings(sheet: &mut Sheet, comparison: &Comparison) {
    sheet.blank();
    let [a, b] = comparison.diagnosed;
    if comparison.is_sampled() && !comparison.findings.is_empty() {
        sheet.paragraph(format!("Warnings in {a} of A's runs, and {b} of B's:").muted());
    }
    for (fate, label, role) in [
        (Some(Fate::Went), "went away", Role::Good),
        (Some(Fate::Came), "came", Role::Bad),
        (None, "stayed", Role::Text),
    ] {
        let findings = comparison
            .findings
            .iter()
            .filter(|(_, counts)| comparison.fate(**counts) == fate);
        let named = findings.map(|(id, [a, b])| vec![piece(role, id), format!(" {a}→{b}").muted()]);
        let named = Itertools::intersperse(named, vec![", ".muted()]).concat();
        if !named.is_empty() {
            sheet.hanging([pad(label, LABEL_CELLS).muted()], named);
        }
    }
}

/// Draws each group's mean score in each round, on a line from its lowest score to its highest.
fn curves(sheet: &mut Sheet, groups: &Groups) {
    let curves = groups.groups.each_ref().map(|group| &group.curve);
    let levels = curves
        .iter()
        .flat_map(|curve| curve.values().flatten().copied());
    let Some((low, high)) = levels
        .minmax()
        .into_option()
        .filter(|(low, high)| low < high)
    else {
        return;
    };
    let room = sheet.width.min(MOST_CHART_CELLS).saturating_sub(AXIS_CELLS);
    let all = curves
        .iter()
        .flat_map(|curve| curve.keys().copied())
        .sorted()
        .dedup()
        .collect_vec();
    let rounds = all
        .iter()
        .step_by(all.len().div_ceil((room / 4).max(1)))
        .collect_vec();
    let slot = (room / rounds.len()).clamp(4, 10);
    let row_of =
        |score: f64| ((high - score) / (high - low) * (CHART_ROWS - 1) as f64).round() as usize;
    sheet.blank();
    for row in 0..CHART_ROWS {
        let level = [(0, high), (CHART_ROWS - 1, low)]
            .into_iter()
            .find(|(at, _)| *at == row);
        let label = level.map_or(String::new(), |(_, level)| groups.scale.label(level));
        let mut pieces: Vec<Piece> =
            vec![format!("{} ┊", pad_left(&label, AXIS_CELLS - 2)).muted()];
        for round in &rounds {
            pieces.push(" ".repeat(slot - 2).plain());
            pieces.extend(curves.iter().zip(LOOKS).map(|(curve, (_, mark, role))| {
                match curve.get(*round).map(|spread: &Spread| spread.map(row_of)) {
                    Some([_, mean, _]) if mean == row => piece(role, mark),
                    Some([bottom, _, top]) if (top..=bottom).contains(&row) => piece(role, "│"),
                    _ => " ".plain(),
                }
            }));
        }
        sheet.line(pieces);
    }
    let numbers = String::from_iter(
        rounds
            .iter()
            .map(|round| pad_left(&round.to_string(), slot)),
    );
    sheet.line([format!("{}{numbers}", pad("round", AXIS_CELLS)).muted()]);
}
