//! The gaps that a round leaves open, and those that it closed.

use super::queries::query_text;
use super::{Room, View};
use crate::render::Role;
use crate::run::{FieldRole, Gap};
use crate::text;
use crate::text::format::plural;
use crate::tui::screens::title;
use crate::tui::target::{Item, Target};
use crate::tui::widgets::{Piece, Sheet, piece};

pub(super) fn gaps(sheet: &mut Sheet, view: View) -> Vec<Piece> {
    if view.lacks(sheet, FieldRole::Gaps) {
        return title("Gaps", []);
    }
    let Some(open) = view.round.gaps.as_ref().filter(|_| {
        view.round.evaluation.is_some()
            || (view.round.is_finished && !view.run.provenance.is_built_in())
    }) else {
        return view.stand_in(sheet, "Gaps", gaps);
    };
    for (at, gap) in open.iter().enumerate() {
        sheet.link(view.target(Item::Gap(at)), |sheet| {
            let age = match view.round.number.saturating_sub(gap.since) {
                0 => piece(Role::Accent, "new"),
                rounds => piece(Role::Warn, plural(rounds as usize + 1, "round")),
            };
            let number = piece(Role::Muted, format!("{} ", gap.id));
            if gap.section.is_none() && gap.query.is_none() && !view.run.provenance.is_built_in() {
                let problem = piece(
                    Role::Text,
                    format!(
                        "{} ",
                        text::truncate(&text::one_line(&gap.problem), 6 * sheet.width)
                    ),
                );
                return sheet.hanging(
                    [number],
                    [problem, piece(age.role, age.text().replace(' ', "\u{a0}"))],
                );
            }
            sheet.spread([number, piece(Role::Heading, place(gap))], [age]);
            sheet.hanging(
                [piece(Role::Text, "  ")],
                [piece(
                    Role::Text,
                    text::truncate(&gap.problem, 3 * sheet.width),
                )],
            );
            if let Some(query) = gap.query.as_ref().filter(|_| view.room != Room::Column) {
                let query = query_text(query, &view.run.goal)
                    .into_iter()
                    .map(|part| piece(Role::Muted, part.text()));
                sheet.line(
                    [piece(Role::Accent, "  > ")]
                        .into_iter()
                        .chain(query)
                        .collect::<Vec<_>>(),
                );
            }
        });
    }
    if open.is_empty() {
        sheet.paragraph(piece(Role::Muted, "none"));
    }
    let previous = view.previous();
    let closed = previous
        .map(|previous| view.round.closed_gaps(previous))
        .unwrap_or_default();
    for (at, gap) in previous
        .iter()
        .flat_map(|round| round.gaps.iter().flatten().enumerate())
        .filter(|(_, gap)| closed.contains(gap))
    {
        sheet.link(
            Target::Item(previous.map_or(0, |round| round.number), Item::Gap(at)),
            |sheet| {
                sheet.line([
                    piece(Role::Good, "✓ "),
                    piece(Role::Muted, format!("{} {gap}", gap.id)),
                ]);
            },
        );
    }
    let closed = if closed.is_empty() {
        String::new()
    } else {
        format!("✓{}", closed.len())
    };
    title(
        "Gaps",
        [
            piece(Role::Text, open.len().to_string()),
            piece(Role::Good, closed),
        ],
    )
}

pub fn place(gap: &Gap) -> &str {
    gap.section.as_deref().unwrap_or("whole report")
}
