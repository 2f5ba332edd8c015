//! The findings and the gap ledger, beside whichever of them is selected in full.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::{Pane, Panels, WIDE, title};
use crate::doctor::Diagnosis;
use crate::doctor::ledger::Entry;
use crate::render::Role;
use crate::render::diagnosis::{VERDICT_CELLS, finding, name, open_first, unknown, verdict};
use crate::run::{Run, Status};
use crate::text::format::{plural, rounds};
use crate::tui::target::Target;
use crate::tui::widgets::{Panel, Sheet, piece};

/// The two lists; [`detail`] is the third panel.
pub fn lists(diagnosis: &Diagnosis, area: Rect) -> Panels {
    let [findings, ledger, _] = areas(diagnosis, area);
    let findings = Panel::new(findings, |sheet| {
        for (at, finding) in diagnosis.findings.iter().enumerate() {
            let when = rounds(&finding.rounds);
            let when = if sheet.width < 40 {
                when.split_once(' ').map_or("", |(_, own)| own)
            } else {
                &when
            };
            sheet.link(Target::Finding(at), |sheet| {
                let about = piece(Role::Muted, format!(" {}", finding.about));
                let left = [&name(finding)[..], &[about]].concat();
                sheet.spread(left, [piece(Role::Muted, when)])
            });
        }
        if diagnosis.findings.is_empty() {
            sheet.paragraph(piece(Role::Good, "✓ none"));
        }
        title(
            "Findings",
            [piece(Role::Warn, plural(diagnosis.warnings(), "warning"))]
                .into_iter()
                .filter(|_| diagnosis.warnings() > 0),
        )
    });
    let ledger = Panel::new(ledger, |sheet| {
        for (at, entry) in open_first(diagnosis) {
            let left = [
                verdict(entry, if sheet.width < 50 { 0 } else { VERDICT_CELLS }),
                piece(Role::Text, format!(" {}", entry.latest())),
            ];
            sheet.link(Target::Entry(at), |sheet| sheet.line(left));
        }
        if diagnosis.ledger.is_empty() {
            sheet.paragraph(piece(Role::Muted, "No gap has been raised."));
        }
        title(
            "Gap ledger",
            [piece(Role::Text, diagnosis.ledger.len().to_string())],
        )
    });
    vec![(Pane::Findings, findings), (Pane::Ledger, ledger)]
}

fn areas(diagnosis: &Diagnosis, area: Rect) -> [Rect; 3] {
    let rows = diagnosis
        .findings
        .len()
        .max(diagnosis.ledger.len())
        .clamp(3, 100) as u16
        + 2;
    let [top, detail] =
        Layout::vertical([Length(rows.min(area.height * 2 / 5)), Fill(1)]).areas(area);
    let [findings, ledger] =
        Layout::horizontal([Length(if area.width >= WIDE { 46 } else { 35 }), Fill(1)]).areas(top);
    [findings, ledger, detail]
}

pub fn detail(
    run: &Run,
    diagnosis: &Diagnosis,
    selected: Option<&Target>,
    area: Rect,
) -> (Pane, Panel) {
    let panel = Panel::new(areas(diagnosis, area)[2], |sheet| match selected {
        Some(Target::Finding(at)) if *at < diagnosis.findings.len() => {
            finding(sheet, &diagnosis.findings[*at], "");
            if let Some(entry) = diagnosis.entry_behind(&diagnosis.findings[*at]) {
                sheet.blank();
                trail(sheet, run, entry);
            }
            unknown(sheet, diagnosis);
            title(
                diagnosis.findings[*at].id,
                [piece(Role::Muted, "enter goes to the evidence")],
            )
        }
        Some(Target::Entry(at)) if *at < diagnosis.ledger.len() => {
            let entry = &diagnosis.ledger[*at];
            let reason = piece(Role::Text, format!(": {}", entry.reason()));
            sheet.wrapped([verdict(entry, 0), reason]);
            sheet.blank();
            trail(sheet, run, entry);
            title("Gap", [])
        }
        _ => {
            let so_far = if run.status == Status::Running {
                " so far"
            } else {
                ""
            };
            let next = if diagnosis.ledger.is_empty() {
                ""
            } else {
                " Tab goes to the gap ledger."
            };
            sheet.paragraph(piece(
                Role::Text,
                format!("The doctor has found nothing wrong{so_far}.{next}"),
            ));
            unknown(sheet, diagnosis);
            title("Doctor", [])
        }
    });
    (Pane::Detail, panel)
}

/// raised → query → docs → edit, round by round.
fn trail(sheet: &mut Sheet, run: &Run, entry: &Entry) {
    let mut row = |round: u32, link: &str, role, text: String| {
        sheet.hanging(
            [piece(
                Role::Muted,
                format!("{:<9}{link:<8}", format!("round {round}")),
            )],
            [piece(role, text)],
        );
    };
    for (nth, seen) in entry.sightings.iter().enumerate() {
        let (number, gap) = (&seen.round, &seen.gap);
        let is_reworded = nth == 0 || entry.sightings[nth - 1].gap.problem != gap.problem;
        row(
            *number,
            "raised",
            Role::Heading,
            if is_reworded {
                gap.to_string()
            } else {
                "again".to_owned()
            },
        );
        let next = run.round_beside(*number, 1);
        let Some((round, attempt)) = next.and_then(|next| {
            Some((
                next,
                entry.attempts.iter().find(|own| own.round == next.number)?,
            ))
        }) else {
            continue;
        };
        for query in attempt
            .queries
            .iter()
            .filter_map(|at| round.queries.get(*at))
        {
            row(
                round.number,
                if run.labels.is_research {
                    "query"
                } else {
                    "tried"
                },
                Role::Text,
                query.text.clone(),
            );
        }
        for doc in attempt.found.iter().filter_map(|id| round.doc(*id)) {
            let (link, role) = if attempt.used.contains(&doc.id) {
                ("used", Role::Good)
            } else {
                ("unused", Role::Warn)
            };
            row(
                round.number,
                link,
                role,
                format!("[{}] {}", doc.id, doc.title),
            );
        }
    }
}
