//! The three panels of the Doctor.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::Row;
use crate::doctor::Diagnosis;
use crate::doctor::ledger::Entry;
use crate::render::diagnosis::{Grid, finding, name, open_first, prompts, unknown, verdict};
use crate::render::{Piece, Sheet, Styled};
use crate::run::Run;
use crate::text::format::{plural, rounds};
use crate::tui::screens::WIDE;
use crate::tui::widgets::{Pane, Panel, title};

const FINDINGS: Pane = Pane::Named("findings");
pub const LEDGER: Pane = Pane::Named("ledger");
pub const DETAIL: Pane = Pane::Named("finding");
/// Most rounds of a gap's trail, which are its latest.
const TRAIL_ROUNDS: usize = 20;

/// The areas of the findings, the ledger and the detail.
pub fn areas(diagnosis: &Diagnosis, area: Rect) -> [Rect; 3] {
    let rows = diagnosis.findings.len().max(diagnosis.ledger.len() + 1);
    let height = (rows.clamp(3, 100) as u16 + 2).min(area.height * 2 / 5);
    let width = if area.width >= WIDE { 40 } else { 28 };
    let [top, detail] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    let [findings, ledger] = Layout::horizontal([Length(width), Fill(1)]).areas(top);
    [findings, ledger, detail]
}

pub fn findings(diagnosis: &Diagnosis, area: Rect) -> Panel {
    let panel = FINDINGS.panel(area, |sheet| {
        for (at, finding) in diagnosis.findings.iter().enumerate() {
            let when = rounds(&finding.rounds);
            let when = match when.split_once(' ') {
                Some((_, numbers)) if sheet.width < 40 => numbers,
                _ => &when,
            };
            let [mark, id] = name(finding);
            let mark = if finding.follows_from.is_some() {
                "└ ".warn()
            } else {
                mark
            };
            let left = [mark, id, format!(" {}", finding.about).muted()];
            sheet.link(Row::Finding(at), |sheet| sheet.spread(left, [when.muted()]));
        }
        if diagnosis.findings.is_empty() {
            sheet.paragraph("none".muted());
        }
        let causes = diagnosis.causes();
        title(
            "Findings",
            [plural(causes, "cause").warn().only_if(causes > 0)],
        )
    });
    panel.with_detail(DETAIL)
}

pub fn ledger(run: &Run, diagnosis: &Diagnosis, area: Rect) -> Panel {
    let panel = LEDGER.panel(area, |sheet| {
        let grid = Grid::new(run, diagnosis, sheet.width);
        if !diagnosis.ledger.is_empty() {
            sheet.line(grid.header(""));
        }
        for (at, entry) in open_first(diagnosis) {
            sheet.link(Row::Entry(at), |sheet| sheet.line(grid.row(entry)));
        }
        if diagnosis.ledger.is_empty() {
            sheet.paragraph("No gap has been raised.".muted());
        }
        title("Gap ledger", [diagnosis.ledger.len().to_string().plain()])
    });
    panel.with_detail(DETAIL)
}

pub fn detail(run: &Run, diagnosis: &Diagnosis, selected: Option<Row>, area: Rect) -> Panel {
    DETAIL.panel(area, |sheet| match selected {
        Some(Row::Finding(at)) => {
            let found = &diagnosis.findings[at];
            finding(sheet, found, diagnosis, "");
            if let Some(entry) = diagnosis.entry_behind(found) {
                trail(sheet, run, entry);
            }
            prompts(sheet, &diagnosis.prompts);
            unknown(sheet, diagnosis);
            title(found.id, ["enter goes to the evidence".muted()])
        }
        Some(Row::Entry(at)) => {
            let entry = &diagnosis.ledger[at];
            sheet.wrapped([verdict(entry, 0), format!(": {}", entry.reason()).plain()]);
            trail(sheet, run, entry);
            title("Gap", [])
        }
        None => {
            prompts(sheet, &diagnosis.prompts);
            unknown(sheet, diagnosis);
            title("Doctor", [])
        }
    })
}

/// Writes what became of a gap, round by round: raised, then the queries, then the docs.
fn trail(sheet: &mut Sheet, run: &Run, entry: &Entry) {
    sheet.blank();
    let mut row = |round: u32, link: &str, text: Piece| {
        sheet.item(format!("round {round:<3}{link:<8}").muted(), text);
    };
    let tried = if run.labels.is_research {
        "query"
    } else {
        "tried"
    };
    let mut wording = None;
    let hidden = entry.sightings.len().saturating_sub(TRAIL_ROUNDS);
    if let Some(first) = entry.sightings.first().filter(|_| hidden > 0) {
        row(
            first.round,
            "raised",
            format!("and in {} after it", plural(hidden - 1, "round")).muted(),
        );
    }
    for seen in &entry.sightings[hidden..] {
        match wording.replace(&seen.gap.problem) == Some(&seen.gap.problem) {
            true => row(seen.round, "raised", "again".heading()),
            false => row(seen.round, "raised", seen.gap.to_string().heading()),
        }
        let Some(next) = run.round_beside(seen.round, 1) else {
            continue;
        };
        for attempt in entry
            .attempts
            .iter()
            .filter(|attempt| attempt.round == next.number)
        {
            for query in attempt
                .queries
                .iter()
                .filter_map(|at| next.queries.get(*at))
            {
                row(next.number, tried, query.text.plain());
            }
            for doc in attempt.found.iter().filter_map(|id| next.doc(*id)) {
                let name = format!("[{}] {}", doc.id, doc.title);
                match attempt.used.contains(&doc.id) {
                    true => row(next.number, "used", name.good()),
                    false => row(next.number, "unused", name.warn()),
                }
            }
        }
    }
}
