//! The report of a round, beside the source of the selected claim.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::{Pane, Panels, WIDE, score_role, title};
use crate::doctor::blame::blame;
use crate::render::Role;
use crate::run::{FieldRole, Round, Run};
use crate::text::figures::{self, Figures};
use crate::text::format::plural;
use crate::text::{self, Likeness, citations};
use crate::tui::pages::fields;
use crate::tui::target::{Item, Target};
use crate::tui::widgets::{Cursor, Panel, Piece, Sheet, markdown, piece};

pub fn panels(run: &Run, round: &Round, cursor: Cursor, area: Rect) -> Panels {
    // Until a round has written its own, the last round's report is the current one.
    let earlier = run
        .round_before(round)
        .filter(|_| round.report.is_none() && !round.is_finished);
    let round = earlier.unwrap_or(round);
    if !run.labels.is_research {
        return vec![(
            Pane::Report,
            Panel::new(area, |sheet| fill_report(sheet, run, round)),
        )];
    }
    let coverage_height = (if round.coverage.is_empty() {
        3
    } else {
        round.coverage.len() as u16
    })
    .min(area.height / 3)
        + 2;
    let (report, source, coverage) = if area.width >= WIDE {
        let [report, side] = Layout::horizontal([Fill(5), Fill(3)]).areas(area);
        let [coverage, source] = Layout::vertical([Length(coverage_height), Fill(1)]).areas(side);
        (report, source, coverage)
    } else {
        let [report, below] =
            Layout::vertical([Fill(1), Length((area.height / 3).max(6))]).areas(area);
        let [source, coverage] = Layout::horizontal([Fill(1), Length(35)]).areas(below);
        (report, source, coverage)
    };
    let report = Panel::new(report, |sheet| fill_report(sheet, run, round));
    let claim = match cursor
        .clamped(&report.sheet, report.height())
        .target(&report.sheet)
    {
        Some(Target::Item(_, Item::Claim(claim))) => Some(claim.clone()),
        _ => None,
    };
    vec![
        (Pane::Report, report),
        (
            Pane::Source,
            Panel::new(source, |sheet| {
                fill_source(sheet, run, round, claim.as_deref())
            }),
        ),
        (
            Pane::Coverage,
            Panel::new(coverage, |sheet| fill_coverage(sheet, round)),
        ),
    ]
}

fn fill_report(sheet: &mut Sheet, run: &Run, round: &Round) -> Vec<Piece> {
    match round.report.as_ref().zip(round.numbered_report()) {
        Some((report, _)) if run.labels.is_diff => fill_diff(sheet, report),
        Some((report, _)) if !run.labels.is_research => {
            markdown::write_linked(sheet, report, |claim| {
                Target::Item(round.number, Item::Claim(claim.to_owned()))
            });
            sheet.unlink();
            sheet.plain.clone_from(report);
        }
        Some((report, numbered)) => {
            markdown::write_linked(sheet, &numbered, |claim| {
                Target::Item(round.number, Item::Claim(claim.to_owned()))
            });
            sheet.plain.clone_from(report);
        }
        None if fields::advise(sheet, run, FieldRole::Report) => {}
        None if round.is_finished => {
            sheet.paragraph(piece(Role::Muted, "Nothing was written in this round."))
        }
        None => sheet.paragraph(piece(Role::Muted, "Nothing has been written yet.")),
    }
    let score = round.score().map(|score| {
        piece(
            score_role(run, score),
            format!("score {}", run.scale().label(score)),
        )
    });
    let best = (run.best_round == Some(round.number)).then(|| piece(Role::Good, "best"));
    title(
        &format!("{} of round {}", run.labels.report, round.number),
        score.into_iter().chain(best),
    )
}

fn fill_diff(sheet: &mut Sheet, diff: &str) {
    for line in diff.lines() {
        let role = match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => Role::Heading,
            [b'+', ..] => Role::Good,
            [b'-', ..] => Role::Bad,
            [b'@', ..] => Role::Accent,
            _ => Role::Text,
        };
        sheet.paragraph(piece(role, line));
    }
    if diff.is_empty() {
        sheet.paragraph(piece(Role::Muted, "No change has been kept."));
    }
    diff.clone_into(&mut sheet.plain);
}

/// For each doc that the claim cites, the paragraph that comes closest to it.
fn fill_source(sheet: &mut Sheet, run: &Run, round: &Round, claim: Option<&str>) -> Vec<Piece> {
    let Some(claim) = claim else {
        sheet.paragraph(piece(
            Role::Muted,
            "The source of the selected sentence is shown here.",
        ));
        return title("Source", []);
    };
    let cited = citations::cited(claim);
    let texts = cited
        .iter()
        .filter_map(|id| round.doc(*id))
        .flat_map(|doc| [&*doc.title, "\n", &doc.text, "\n"]);
    let sources = Figures::of(&texts.collect::<String>());
    let is_flagged = |figure: &str| {
        round
            .evaluation
            .iter()
            .flat_map(|e| &e.violations)
            .any(|v| v.text.contains(figure))
    };
    for figure in figures::claimed(&citations::strip(claim)) {
        if !sources.support(&figure) && is_flagged(&figure.text) {
            sheet.paragraph(piece(
                Role::Bad,
                format!("✗ {} is not in the source", figure.text),
            ));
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
            sheet.paragraph(piece(
                Role::Bad,
                format!("✗ [{id}] is not a doc of this run"),
            ));
            continue;
        };
        sheet.line([
            piece(Role::Accent, format!("[{id}] ")),
            piece(Role::Heading, &doc.title),
        ]);
        let quoted = quotation(&doc.text, claim);
        let paragraph = doc
            .text
            .lines()
            .find_map(|line| line.split_once(quoted))
            .unwrap_or_default();
        // The quotation comes first where there may be room for little else.
        let lead_in = if text::width(paragraph.0) > sheet.width {
            "… "
        } else {
            paragraph.0
        };
        if doc.text.is_empty() {
            sheet.paragraph(piece(Role::Muted, &doc.url));
            continue;
        }
        sheet.wrapped([
            piece(Role::Muted, lead_in),
            piece(quote_role, format!("“{quoted}”")),
            piece(Role::Muted, paragraph.1),
        ]);
        sheet.paragraph(piece(Role::Muted, format!("— {}", doc.url)));
    }
    sheet.blank();
    let since = origin(sheet, run, round, claim);
    title(
        "Source",
        [piece(Role::Muted, format!("written in round {since}"))],
    )
}

/// The blame of a sentence. Returns the round that wrote it.
pub fn origin(sheet: &mut Sheet, run: &Run, round: &Round, sentence: &str) -> u32 {
    let found = blame(run, round, sentence);
    let mut row = |label: &str, text: String| {
        sheet.hanging(
            [piece(Role::Muted, format!("{label:<7}"))],
            [piece(Role::Text, text)],
        )
    };
    row(
        "round",
        format!(
            "{}{}",
            found.round,
            if found.may_be_older {
                ", or earlier"
            } else {
                ""
            }
        ),
    );
    found
        .gap
        .inspect(|(round, gap)| row("gap", format!("{gap} (round {round})")));
    found
        .query
        .inspect(|(round, query)| row("query", format!("{} (round {round})", query.text)));
    row(
        "doc",
        found.doc.map_or("cannot tell".to_owned(), |doc| {
            format!("[{}] {}", doc.id, doc.title)
        }),
    );
    if found.is_inferred {
        sheet.paragraph(piece(
            Role::Muted,
            "Linked by their words; the run does not record it.",
        ));
    }
    found.round
}

/// The sentence of `source` that `claim` most likely rests on.
pub fn quotation<'a>(source: &'a str, claim: &str) -> &'a str {
    let sentences = text::sentences(source);
    Likeness::to(claim)
        .closest(&sentences, 1)
        .first()
        .map_or("", |at| sentences[*at])
}

fn fill_coverage(sheet: &mut Sheet, round: &Round) -> Vec<Piece> {
    if round.coverage.is_empty() {
        round
            .citation_counts()
            .iter()
            .for_each(|count| sheet.paragraph(piece(Role::Text, count)));
        return title("Citations", []);
    }
    let violations = round
        .evaluation
        .iter()
        .flat_map(|evaluation| evaluation.violations.iter().enumerate());
    for section in &round.coverage {
        let broken = violations
            .clone()
            .find(|(_, violation)| violation.section == section.section);
        let is_sound = broken.is_none() && section.facts >= section.facts_needed;
        let left = [
            if is_sound {
                piece(Role::Good, "✓ ")
            } else {
                piece(Role::Bad, "✗ ")
            },
            piece(Role::Text, &section.section),
        ];
        let right = [piece(
            Role::Muted,
            format!(
                "{:>8} {:>7}",
                plural(section.facts, "fact"),
                plural(section.docs, "doc")
            ),
        )];
        match broken {
            Some((at, _)) => sheet.link(Target::Item(round.number, Item::Violation(at)), |sheet| {
                sheet.spread(left, right)
            }),
            None => sheet.spread(left, right),
        }
    }
    title("Coverage", [])
}
