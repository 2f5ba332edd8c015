//! The three panels of the Report screen.

use crate::render::marks::score_role;
use crate::render::{Role, Sheet, Styled, markdown, piece};
use crate::run::{FieldRole, Round, Run};
use crate::text::figures::{self, Figures};
use crate::text::format::plural;
use crate::text::{self, citations};
use crate::tui::pages::doc::{origin, quotation};
use crate::tui::pages::{Item, RoundItem, fields};
use crate::tui::widgets::{Title, title};

pub fn report(sheet: &mut Sheet, run: &Run, round: &Round) -> Title {
    let claim = |text: &str| RoundItem(round.number, Item::Claim(text.to_owned()));
    match round.report.as_ref().zip(round.numbered_report()) {
        Some((report, _)) if run.labels.is_diff => patch(sheet, report),
        Some((_, numbered)) if run.labels.is_research => {
            markdown::write_linked(sheet, &numbered, claim)
        }
        Some((report, _)) => markdown::write(sheet, report),
        None if fields::advise(sheet, run, FieldRole::Report) => {}
        None if round.is_finished => sheet.paragraph("Nothing was written in this round.".muted()),
        None => sheet.paragraph("Nothing has been written yet.".muted()),
    }
    if let Some(report) = &round.report {
        sheet.plain.clone_from(report);
    }
    let label = |score| format!("score {}", run.scale().label(score));
    let score = round
        .score()
        .map(|score| piece(score_role(run, score), label(score)));
    let best = "best".good().only_if(run.best_round == Some(round.number));
    let name = format!("{} of round {}", run.labels.report, round.number);
    title(&name, [score.unwrap_or_default(), best])
}

fn patch(sheet: &mut Sheet, diff: &str) {
    for line in diff.lines() {
        sheet.paragraph(match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => line.heading(),
            [b'+', ..] => line.good(),
            [b'-', ..] => line.bad(),
            [b'@', ..] => line.accent(),
            _ => line.plain(),
        });
    }
    if diff.is_empty() {
        sheet.paragraph("No change has been kept.".muted());
    }
}

/// Writes, for each doc that the claim cites, the paragraph that comes closest to it.
pub fn source(sheet: &mut Sheet, run: &Run, round: &Round, claim: Option<&str>) -> Title {
    let Some(claim) = claim else {
        sheet.paragraph("The source of the selected sentence is shown here.".muted());
        return title("Source", []);
    };
    let cited = citations::cited(claim);
    let docs = cited.iter().filter_map(|id| round.doc(*id));
    let texts: String = docs
        .flat_map(|doc| [&*doc.title, "\n", &doc.text, "\n"])
        .collect();
    let sources = Figures::of(&texts);
    let violations = round
        .evaluation
        .iter()
        .flat_map(|evaluation| &evaluation.violations);
    for figure in figures::claimed(&citations::strip(claim)) {
        let is_flagged = violations
            .clone()
            .any(|broken| broken.text.contains(&figure.text));
        if is_flagged && !sources.support(&figure) {
            sheet.paragraph(format!("✗ {} is not in the source", figure.text).bad());
        }
    }
    let quote_role = if sheet.rows.is_empty() {
        Role::Good
    } else {
        Role::Text
    };
    for id in cited {
        sheet.blank();
        let Some(doc) = round.doc(id) else {
            sheet.paragraph(format!("✗ [{id}] is not a doc of this run").bad());
            continue;
        };
        sheet.line([format!("[{id}] ").accent(), doc.title.heading()]);
        if doc.text.is_empty() {
            sheet.paragraph(doc.url.muted());
            continue;
        }
        let quoted = quotation(&doc.text, claim);
        let around = doc.text.lines().find_map(|line| line.split_once(quoted));
        let (before, after) = around.unwrap_or_default();
        // The quotation comes first where there may be room for little else.
        let before = if text::width(before) > sheet.width {
            "… "
        } else {
            before
        };
        sheet.wrapped([
            before.muted(),
            piece(quote_role, format!("“{quoted}”")),
            after.muted(),
        ]);
        sheet.paragraph(format!("— {}", doc.url).muted());
    }
    sheet.blank();
    let since = origin(sheet, run, round, claim);
    title("Source", [format!("written in round {since}").muted()])
}

pub fn coverage(sheet: &mut Sheet, round: &Round) -> Title {
    if round.coverage.is_empty() {
        for count in round.citation_counts() {
            sheet.paragraph(count.plain());
        }
        return title("Citations", []);
    }
    let violations = round
        .evaluation
        .iter()
        .flat_map(|evaluation| &evaluation.violations);
    for section in &round.coverage {
        let broken = violations
            .clone()
            .position(|broken| broken.section == section.section);
        let is_sound = broken.is_none() && section.facts >= section.facts_needed;
        let mark = if is_sound {
            "✓ ".good()
        } else {
            "✗ ".bad()
        };
        let (facts, docs) = (plural(section.facts, "fact"), plural(section.docs, "doc"));
        let row = |sheet: &mut Sheet| {
            sheet.spread(
                [mark, section.section.plain()],
                [format!("{facts:>8} {docs:>7}").muted()],
            )
        };
        match broken {
            Some(at) => sheet.link(RoundItem(round.number, Item::Violation(at)), row),
            None => row(sheet),
        }
    }
    title("Coverage", [])
}
