//! The findings and the gap ledger, beside whichever of them is selected in full.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::{Pane, Panels, WIDE, title};
use crate::doctor::ledger::{Entry, Verdict};
use crate::doctor::{Diagnosis, Exhibit, Finding};
use crate::run::{Run, Status};
use crate::text::format::{plural, rounds};
use crate::text::{self, pad};
use crate::tui::target::Target;
use crate::tui::theme::Role;
use crate::tui::widgets::{Panel, Piece, Sheet, piece};

const VERDICT_CELLS: usize = 18;
const MIN_EXHIBIT: usize = 22;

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
                sheet.line(left, [piece(Role::Muted, when)])
            });
        }
        if diagnosis.findings.is_empty() {
            sheet.paragraph(Role::Good, "✓ none");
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
            sheet.link(Target::Entry(at), |sheet| sheet.line(left, []));
        }
        if diagnosis.ledger.is_empty() {
            sheet.paragraph(Role::Muted, "No gap has been raised.");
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
            sheet.wrapped([], [verdict(entry, 0), reason]);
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
            sheet.paragraph(
                Role::Text,
                format!("The doctor has found nothing wrong{so_far}.{next}"),
            );
            unknown(sheet, diagnosis);
            title("Doctor", [])
        }
    });
    (Pane::Detail, panel)
}

/// All of it, one thing after another.
pub fn report(sheet: &mut Sheet, run: &Run, diagnosis: &Diagnosis) {
    sheet.wrapped(
        [],
        [
            piece(Role::Heading, &run.goal),
            piece(Role::Muted, format!("  {}", run.path.display())),
        ],
    );
    for own in &diagnosis.findings {
        sheet.blank();
        sheet.wrapped(
            [],
            [
                &name(own)[..],
                &[piece(
                    Role::Muted,
                    format!("  {} · {}", own.severity(), rounds(&own.rounds)),
                )],
            ]
            .concat(),
        );
        finding(sheet, own, "  ");
    }
    if diagnosis.findings.is_empty() {
        sheet.paragraph(Role::Good, "✓ no findings");
    }
    unknown(sheet, diagnosis);
    for (nth, (_, entry)) in open_first(diagnosis).enumerate() {
        if nth == 0 {
            sheet.blank();
            sheet.paragraph(Role::Accent, "Gap ledger");
        }
        let mark = [
            verdict(entry, VERDICT_CELLS),
            piece(
                Role::Muted,
                pad(
                    rounds(&entry.rounds()).trim_start_matches(char::is_alphabetic),
                    8,
                ) + " ",
            ),
        ];
        sheet.wrapped(
            mark,
            [piece(
                Role::Text,
                text::truncate(&text::one_line(&entry.latest().to_string()), 100),
            )],
        );
    }
    sheet.blank();
}

fn open_first(diagnosis: &Diagnosis) -> impl Iterator<Item = (usize, &Entry)> {
    let mut entries = Vec::from_iter(diagnosis.ledger.iter().enumerate());
    entries.sort_by_key(|(_, entry)| {
        (
            entry.verdict == Some(Verdict::Closed),
            entry.verdict == Some(Verdict::Open),
        )
    });
    entries.into_iter()
}

fn name(finding: &Finding) -> [Piece; 2] {
    match finding.is_warning {
        true => [piece(Role::Warn, "! "), piece(Role::Heading, finding.id)],
        false => [piece(Role::Muted, "· "), piece(Role::Text, finding.id)],
    }
}

fn verdict(entry: &Entry, cells: usize) -> Piece {
    let role = match entry.verdict {
        Some(Verdict::Closed) => Role::Good,
        Some(Verdict::Open) => Role::Accent,
        Some(_) => Role::Warn,
        None => Role::Muted,
    };
    piece(role, format!("{:cells$}", entry.verdict_name()))
}

fn finding(sheet: &mut Sheet, finding: &Finding, indent: &str) {
    sheet.wrapped(
        [piece(Role::Text, indent)],
        [piece(Role::Text, &finding.evidence)],
    );
    sheet.wrapped(
        [piece(Role::Accent, format!("{indent}→ "))],
        [piece(Role::Text, &finding.advice)],
    );
    let count = finding.exhibits.len().max(1);
    let width = (sheet.width.min(160).saturating_sub(3 * (count - 1))) / count;
    let column = |width: usize, own: &Exhibit| {
        let mut column = Sheet::new(width);
        column.paragraph(Role::Accent, &own.title);
        for told in &own.feedback {
            column.wrapped(
                [piece(Role::Warn, "told: ")],
                [piece(Role::Muted, text::truncate(told, 4 * width))],
            );
        }
        column.paragraph(
            Role::Text,
            if own.text.is_empty() {
                "(left out)".into()
            } else {
                text::truncate(&own.text, 12 * width)
            },
        );
        column
    };
    if finding.exhibits.is_empty() {
        return;
    }
    sheet.blank();
    match width >= MIN_EXHIBIT {
        true => sheet.beside(
            finding
                .exhibits
                .iter()
                .map(|own| column(width, own))
                .collect(),
            " │ ",
        ),
        false => finding
            .exhibits
            .iter()
            .for_each(|own| sheet.beside(vec![column(sheet.width, own)], "")),
    }
}

fn unknown(sheet: &mut Sheet, diagnosis: &Diagnosis) {
    let mut by_lack: indexmap::IndexMap<&str, Vec<&str>> = Default::default();
    diagnosis
        .unknown
        .iter()
        .for_each(|(id, lack)| by_lack.entry(lack).or_default().push(id));
    let parts = Vec::from_iter(
        by_lack
            .iter()
            .map(|(lack, ids)| format!("{} (no {lack})", ids.join(", "))),
    );
    if !parts.is_empty() {
        sheet.blank();
        sheet.paragraph(Role::Muted, format!("Cannot tell: {}.", parts.join("; ")));
    }
}

/// raised → query → docs → edit, round by round.
fn trail(sheet: &mut Sheet, run: &Run, entry: &Entry) {
    let mut row = |round: u32, link: &str, role, text: String| {
        sheet.wrapped(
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
