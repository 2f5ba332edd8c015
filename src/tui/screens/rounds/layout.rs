//! Shares the Rounds screen among its panels, by what they have to show.

use std::sync::Arc;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::panes::{self, PaneKind, Room, View};
use crate::run::{FieldRole, Round, Run};
use crate::tui::pages::RoundItem;
use crate::tui::screens::WIDE;
use crate::tui::widgets::Panel;

/// Least height at which the chart and the steps get two more rows.
const TALL: u16 = 26;
/// Least height, with its frame, at which the selected row is shown in full.
const LEAST_DETAIL: u16 = 4;
/// The height that a tall screen keeps for that, however long the panes are.
const KEPT_DETAIL: u16 = 8;
/// The height that queries and docs keep on a narrow screen, when score and gaps need the rest.
const KEPT_UPPER: u16 = 5;
/// The height of a pane of one row.
const ONE_ROW: u16 = 3;

/// The areas of the chart, of the steps, and of all that is under them.
pub fn bands(run: &Run, area: Rect) -> [Rect; 3] {
    let height = match panes::of(run).count() {
        1 if has_bare_scores(run) => area.height.saturating_sub(ONE_ROW),
        // Where little but scores was saved, their course is what there is to see.
        ..=2 if run.lacks(FieldRole::Report) => area.height * 9 / 20,
        _ if area.height >= TALL => 8,
        _ => 6,
    };
    let [top, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    let widths = match (area.width >= WIDE, run.provenance.is_external()) {
        (true, false) => [Fill(1), Fill(1)],
        (true, true) => [Fill(1), Length(56)],
        (false, false) => [Fill(1), Length(50)],
        (false, true) => [Fill(1), Length(40)],
    };
    let [chart, steps] = Layout::horizontal(widths).areas(top);
    [chart, steps, rest]
}

/// Whether the rounds have a score, and nothing else to show.
fn has_bare_scores(run: &Run) -> bool {
    let is_bare = |round: &Arc<Round>| {
        let has_more = round
            .other_state
            .as_object()
            .is_some_and(|it| !it.is_empty());
        round.report.is_none() && round.score().is_some() && !has_more
    };
    run.dimensions().is_empty() && run.rounds.iter().all(is_bare)
}

/// The panes of `round`, and the area that they leave for the selected row, if that is any use.
pub fn panes(run: &Run, round: &Round, area: Rect) -> (Vec<Panel>, Option<Rect>) {
    let kinds = Vec::from_iter(panes::of(run));
    let is_wide = area.width >= WIDE;
    let view = view(run, round, area);
    let in_upper_row = if is_wide {
        0
    } else {
        kinds.len().saturating_sub(2)
    };
    let (upper, lower) = kinds.split_at(in_upper_row);
    let [mut upper, mut lower] = [upper, lower].map(|kinds| side_by_side(kinds, view, area));

    let kept = if area.height >= 2 * KEPT_DETAIL + 4 {
        KEPT_DETAIL
    } else {
        0
    };
    let available = area.height - kept;
    let (upper_need, lower_need) = (tallest(&upper), tallest(&lower));
    let mut lower_height = lower_need.min(available.saturating_sub(upper_need.min(KEPT_UPPER)));
    let upper_height = upper_need.min(available - lower_height);
    let left = area.height - upper_height - lower_height;
    if left < LEAST_DETAIL {
        lower_height += left;
    }
    let heights = [Length(upper_height), Length(lower_height), Fill(1)];
    let [upper_area, lower_area, detail] = Layout::vertical(heights).areas(area);
    for (panels, row) in [(&mut upper, upper_area), (&mut lower, lower_area)] {
        for panel in panels {
            (panel.area.y, panel.area.height) = (row.y, row.height);
        }
    }
    upper.append(&mut lower);
    (upper, Some(detail).filter(|area| area.height > 0))
}

/// Writes `panel` again with its row for `item` in full.
pub fn unfold(panel: &mut Panel, item: &RoundItem, run: &Run, round: &Round, area: Rect) {
    let view = View {
        unfolded: Some(item),
        ..view(run, round, area)
    };
    if let Some(kind) = panes::of(run).find(|kind| kind.pane == panel.pane) {
        *panel = (kind.pane).panel(panel.area, |sheet| (kind.write)(sheet, view));
    }
}

fn view<'a>(run: &'a Run, round: &'a Round, area: Rect) -> View<'a> {
    let room = if area.width >= WIDE {
        Room::Tall
    } else {
        Room::Short
    };
    View {
        run,
        round,
        room,
        unfolded: None,
    }
}

fn side_by_side(kinds: &[&PaneKind], view: View, area: Rect) -> Vec<Panel> {
    let share = |kind: &&PaneKind| {
        Fill(if view.room == Room::Tall {
            kind.share
        } else {
            1
        })
    };
    let areas = Layout::horizontal(kinds.iter().map(share)).split(area);
    let panel = |(kind, area): (&&PaneKind, &Rect)| {
        kind.pane.panel(*area, |sheet| (kind.write)(sheet, view))
    };
    kinds.iter().zip(areas.iter()).map(panel).collect()
}

fn tallest(panels: &[Panel]) -> u16 {
    panels.iter().map(Panel::needed_height).max().unwrap_or(0)
}
