//! The gaps that a round leaves open, and those that it closed.

use super::queries::without_goal;
use super::{Room, View};
use crate::render::{Sheet, Styled, piece};
use crate::run::{FieldRole, Gap, Revision};
use crate::text::format::plural;
use crate::text::{one_line, truncate};
use crate::tui::pages::{Item, RoundItem};
use crate::tui::widgets::{Title, title};

pub(super) fn write(sheet: &mut Sheet, view: View) -> Title {
    let View { run, round, .. } = view;
    if view.lacks(sheet, FieldRole::Gaps) {
        return title("Gaps", []);
    }
    let are_known =
        round.evaluation.is_some() || (round.is_finished && !run.provenance.is_built_in());
    let Some(open) = round.gaps.as_ref().filter(|_| are_known) else {
        return view.stand_in(sheet, "Gaps", write);
    };
    for (at, gap) in open.iter().enumerate() {
        open_gap(sheet, view, view.link(Item::Gap(at)), gap);
    }
    if open.is_empty() {
        sheet.paragraph("none".muted());
    }
    let mut remarks = vec![open.len().to_string().plain()];
    if let Some(previous) = view.previous() {
        let (gone, revision) = (
            round.dropped_gaps(previous),
            Revision::between(previous, round),
        );
        let gaps = previous.gaps.iter().flatten().enumerate();
        let mut closed = 0;
        for (at, gap) in gaps.filter(|(_, gap)| gone.contains(gap)) {
            let is_mended = revision.mends(gap, run);
            closed += usize::from(is_mended);
            let mark = if is_mended {
                "✓ ".good()
            } else {
                "? ".muted()
            };
            let item = RoundItem(previous.number, Item::Gap(at));
            view.row(
                sheet,
                item,
                mark,
                &[format!("{} {gap}", gap.id).muted()],
                &[],
            );
        }
        remarks.push(format!("✓{closed}").good().only_if(closed > 0));
    }
    title("Gaps", remarks)
}

fn open_gap(sheet: &mut Sheet, view: View, item: RoundItem, gap: &Gap) {
    let before = (view.run.rounds.iter()).take_while(|round| round.number < view.round.number);
    let mut earlier = before.flat_map(|round| round.gaps.iter().flatten());
    let age = match view.round.number.saturating_sub(gap.since) {
        0 if earlier.any(|earlier| earlier.id == gap.id) => "back".warn(),
        0 => "new".accent(),
        rounds => plural(rounds as usize + 1, "round").warn(),
    };
    let number = format!("{} ", gap.id).muted();
    if gap.section.is_none() && gap.query.is_none() && !view.run.provenance.is_built_in() {
        let problem = format!("{} ", truncate(&one_line(&gap.problem), 6 * sheet.width));
        let unbroken_age = piece(age.role, age.text().replace(' ', "\u{a0}"));
        return sheet.link(item, |sheet| {
            sheet.hanging([number], [problem.plain(), unbroken_age])
        });
    }
    if view.room == Room::Short {
        let place = format!("{} ", gap.section.as_deref().unwrap_or_default());
        let place = place.heading().only_if(gap.section.is_some());
        let age = piece(age.role, age.text().replace(" rounds", "×"));
        return view.row(sheet, item, number, &[place, gap.problem.plain()], &[age]);
    }
    sheet.link(item, |sheet| {
        sheet.spread([number, place(gap).heading()], [age]);
        sheet.item(
            "  ".plain(),
            truncate(&gap.problem, 3 * sheet.width).plain(),
        );
        if let Some(query) = gap.query.as_ref().filter(|_| view.room != Room::Column) {
            let query = without_goal(query, &view.run.goal).concat();
            sheet.line(["  > ".accent(), query.muted()]);
        }
    });
}

pub fn place(gap: &Gap) -> &str {
    gap.section.as_deref().unwrap_or("whole report")
}
