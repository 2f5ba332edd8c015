//! The list of runs, a row for each, above the selected one in full.

use itertools::Itertools;
use jiff::Timestamp;

use super::order::Row;
use super::{More, RunPath, Runs};
use crate::doctor::Answer;
use crate::render::diagnosis::health_mark;
use crate::render::marks::{sparkline, status_role};
use crate::render::{Piece, Sheet, Styled, piece};
use crate::run::Run;
use crate::sources::{Listing, Outline};
use crate::text::Language::{Chinese, English};
use crate::text::format::cost;
use crate::text::{one_line, pad, pad_left};
use crate::tui::keymap::Action;
use crate::tui::pages::field;
use crate::tui::screens::WIDE;
use crate::tui::ui::Ui;
use crate::tui::widgets::{Title, title};

const SPARKLINE_CELLS: usize = 8;
/// Most scores that are spelt out for the selected run.
const SHOWN_SCORES: usize = 30;
const WAYS_TO_START: [(Action, &str, &str); 3] = [
    (
        Action::Demo(English),
        "Watch the demo",
        "no key, no network",
    ),
    (Action::Demo(Chinese), "观看中文演示", "无需密钥，不联网"),
    (
        Action::NewRun,
        "Start a new run…",
        "on your own goal and sources",
    ),
];

pub fn list(sheet: &mut Sheet, runs: &Runs, rows: &[Row], ui: &Ui) -> Title {
    let all = runs.listings.as_ref().map_or(0, Vec::len);
    if all == 0 {
        sheet.paragraph("There are no runs here yet.".heading());
        let advice = "If your own loop saves its state here, that opens as soon as it does.";
        sheet.paragraph(advice.muted());
    } else if rows.is_empty() {
        sheet.paragraph("No run has all those words. Esc clears the filter.".muted());
    } else {
        let heads = [
            "date", "health", "status", "scores", "best", "tokens", "cost",
        ];
        sheet.spread(
            ["  goal".muted()],
            columns(heads.map(|head| head.muted()), ui),
        );
    }
    for (listing, branch) in rows {
        let link = RunPath(listing.path.clone());
        sheet.link(link, |sheet| row(sheet, runs, listing, branch, ui));
    }
    if runs.has_more {
        let row = ["▶ ".accent(), "List more threads".plain()];
        sheet.link(More, |sheet| sheet.line(row));
    }
    sheet.blank();
    for (action, name, remark) in WAYS_TO_START {
        let row = ["▶ ".accent(), pad(name, 19).plain(), remark.muted()];
        sheet.link(action, |sheet| sheet.line(row));
    }
    let count = match runs.order.filter.as_str() {
        "" => all.to_string().plain(),
        filter => format!("{} of {all} with “{filter}”", rows.len()).warn(),
    };
    title(
        "Runs",
        [count, runs.order.sort.to_string().muted().only_if(all > 1)],
    )
}

/// Pads the cells to their columns. A narrow screen has the health only as a mark, and no cost.
fn columns(cells: [Piece; 7], ui: &Ui) -> Vec<Piece> {
    let wide = |cells| if ui.area.width >= WIDE { cells } else { 0 };
    let (left, right): (fn(&str, usize) -> String, _) = (pad, pad_left);
    let widths = [13, wide(16), 13, SPARKLINE_CELLS, 7, 7, wide(8)];
    let padded = |(at, (cell, cells)): (usize, (Piece, usize))| {
        piece(
            cell.role,
            if at < 4 { left } else { right }(cell.text(), cells),
        )
    };
    let cells = cells.into_iter().zip(widths).enumerate();
    cells
        .filter(|(_, (_, cells))| *cells > 0)
        .map(padded)
        .collect()
}

fn row(sheet: &mut Sheet, runs: &Runs, listing: &Listing, branch: &str, ui: &Ui) {
    let Ok(run) = &listing.outline else {
        return sheet.spread(["✗ ".bad(), listing.name.plain()], ["cannot be read".bad()]);
    };
    let health = runs.answers.of(listing).map(|answer| answer.health);
    let mark = health.map_or("  ".plain(), health_mark);
    let is_it = |run: Option<&Run>| run.is_some_and(|run| run.path == listing.path);
    let group = runs.groups.letter_of(&listing.path);
    let mut labels = vec![
        String::from_iter(run.tags.iter().map(|tag| format!("#{tag} "))).code(),
        String::from_iter(group.map(|letter| format!("◆ {letter} "))).warn(),
        "◆ marked "
            .accent()
            .only_if(is_it(ui.marked.as_ref().map(|(run, _)| run))),
    ];
    let figure = |text: Option<String>| text.map_or("-".muted(), |text| text.plain());
    let cells = [
        date(run.time, "%m-%d %H:%M", ui).muted(),
        piece(mark.role, health.map_or("", |health| health.name())),
        piece(
            status_role(&run.status),
            run.status.label(run.parent.as_ref()),
        ),
        sparkline(&run.scores, run.scale, SPARKLINE_CELLS).accent(),
        figure(run.best.map(|best| run.scale.label(best))),
        figure(run.usage.map(|usage| usage.label())),
        figure(run.usage.and_then(|usage| usage.cost).map(cost)),
    ];
    labels.extend(columns(cells, ui));
    let subject = match &run.parent {
        Some(parent) if !branch.is_empty() => parent.to_string().plain(),
        Some(parent) if parent.is_fork() => format!("{}, {parent}", run.goal).plain(),
        _ if is_it(ui.run.as_ref()) => run.goal.accent(),
        _ => run.goal.heading(),
    };
    // The folder of a run that loopscope made is named after the date and the goal.
    let is_dated = listing.name.starts_with(&date(run.time, "%Y-%m-%d", ui)) && run.time.is_some();
    let name = format!("  {}", listing.name).muted();
    let name = name.only_if(!is_dated && listing.name != run.goal);
    sheet.spread([mark, branch.muted(), subject, name], labels);
}

fn date(time: Option<Timestamp>, format: &str, ui: &Ui) -> String {
    let local = time
        .zip(ui.time_zone.clone())
        .map(|(time, zone)| time.to_zoned_datetime(zone));
    String::from_iter(local.map(|time| time.strftime(format).to_string()))
}

pub fn detail(sheet: &mut Sheet, listing: &Listing, answer: Option<&Answer>, ui: &Ui) -> Title {
    match &listing.outline {
        Ok(run) => facts(sheet, run),
        Err(error) => sheet.paragraph(error.plain()),
    }
    field(sheet, "doctor", answer.map_or("", |it| &it.summary).plain());
    field(sheet, "path", listing.path.to_string_lossy().muted());
    let is_open = ui.run.as_ref().is_some_and(|run| run.path == listing.path);
    title(&listing.name, ["◆ open".accent().only_if(is_open)])
}

fn facts(sheet: &mut Sheet, run: &Outline) {
    field(sheet, "goal", one_line(&run.goal).heading());
    let parent = String::from_iter(run.parent.iter().map(ToString::to_string));
    field(sheet, "from", parent.plain());
    let status = [run.status.label(run.parent.as_ref())].into_iter();
    let about = status.chain(run.status.reason()).chain([&*run.about]);
    field(sheet, "status", about.dedup().join(" · ").plain());
    let label = |score: &Option<f64>| score.map_or("n/a".to_owned(), |it| run.scale.label(it));
    let earlier = (run.scores.len() > SHOWN_SCORES).then(|| "…".to_owned());
    let scores = run.scores.iter().tail(SHOWN_SCORES).map(label);
    field(
        sheet,
        "scores",
        earlier.into_iter().chain(scores).join(" → ").plain(),
    );
}
