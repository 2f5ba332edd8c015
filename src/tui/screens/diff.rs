//! Two rounds, and all that differs between them.

use ratatui::layout::Rect;

use super::{Pane, Panels, gain, title};
use crate::compare::diff::text_rows;
use crate::compare::{Diff, Section, SectionChange, Side};
use crate::run::{Doc, FieldRole, Gap};
use crate::text::format::plural;
use crate::text::{self, pad, pad_left};
use crate::tui::target::Target;
use crate::tui::theme::Role;
use crate::tui::widgets::changes::{self, Look};
use crate::tui::widgets::{Panel, Sheet, piece};

/// Of each field of the state, which is mostly the loop's bookkeeping.
const STATE_CHANGES: usize = 2;
/// Of each field that has no role, which may be what the user has come to see.
const UNMAPPED_CHANGES: usize = 8;

type Sign = (&'static str, Role);
const REMOVED: Sign = ("- ", Role::Bad);
const ADDED: Sign = ("+ ", Role::Good);
/// With gaps, fewer is better.
const CLOSED: Sign = ("✓ ", Role::Good);
const OPENED: Sign = ("+ ", Role::Warn);

pub fn panels(diff: Option<&Diff>, look: Look, area: Rect) -> Panels {
    let panel = Panel::new(area, |sheet| match diff {
        Some(diff) => {
            fill(sheet, diff, look);
            title(
                "Diff",
                [piece(
                    Role::Muted,
                    if look.side_by_side {
                        "side by side"
                    } else {
                        "unified"
                    },
                )],
            )
        }
        None => {
            let advice = "There is no round before this one. To compare it with any other, mark \
 that round, or that run in Runs, with m.";
            sheet.paragraph(Role::Muted, advice);
            title("Diff", [])
        }
    });
    vec![(Pane::Diff, panel)]
}

pub fn fill(sheet: &mut Sheet, diff: &Diff, look: Look) {
    for (sign, role, Side { run, round }) in
        [("- ", Role::Bad, diff.from), ("+ ", Role::Good, diff.to)]
    {
        let unfinished = if !round.is_finished {
            " (unfinished)"
        } else {
            ""
        };
        let name = [
            piece(Role::Heading, format!("round {}{unfinished}", round.number)),
            piece(Role::Muted, format!(" of {}", run.name)),
        ];
        sheet.wrapped([piece(role, sign)], name);
        if let Some(parent) = run
            .parent
            .as_ref()
            .filter(|_| diff.from.run.id != diff.to.run.id)
        {
            sheet.wrapped(
                [piece(Role::Text, "  ")],
                [piece(Role::Warn, parent.to_string())],
            );
        }
    }
    if diff.is_same() {
        sheet.blank();
        return sheet.paragraph(Role::Good, "No difference in these rounds.");
    }
    score(sheet, diff);
    if !diff.settings.is_empty() {
        heading(sheet, "Settings and prompts", "");
        changes::structure(sheet, &diff.settings, usize::MAX, look);
    }
    let queries = &diff.queries;
    list(
        sheet,
        diff.to.run.labels.queries,
        &format!(
            "{} removed, {} added, {} kept",
            queries.removed.len(),
            queries.added.len(),
            queries.kept.len()
        ),
        [(REMOVED, &queries.removed), (ADDED, &queries.added)],
        |query| query.to_string(),
    );
    docs(sheet, diff, look);
    let gaps = &diff.gaps;
    let describe = |gap: &Gap| {
        let query = gap
            .query
            .as_ref()
            .map_or(String::new(), |query| format!(" > {query}"));
        text::one_line(&format!("{gap}{query}"))
    };
    let counts = format!(
        "{} closed, {} opened, {} kept",
        gaps.removed.len(),
        gaps.added.len(),
        gaps.kept.len()
    );
    if !list(
        sheet,
        "Gaps",
        &counts,
        [(CLOSED, &gaps.removed), (OPENED, &gaps.added)],
        describe,
    ) && !gaps.kept.is_empty()
    {
        heading(sheet, "Gaps", &counts);
    }
    for (old, new) in gaps
        .kept
        .iter()
        .map(|(old, new)| (describe(old), describe(new)))
    {
        if old == new {
            sheet.wrapped([piece(Role::Muted, "= ")], [piece(Role::Muted, new)]);
            continue;
        }
        sheet.link(Target::Unfold, |sheet| {
            sheet.wrapped([piece(Role::Warn, "~ ")], [piece(Role::Text, new)]);
            sheet.wrapped([piece(Role::Muted, "  was ")], [piece(Role::Muted, old)]);
        });
    }
    let is_folded =
        |section: &Section| section.change == SectionChange::Unchanged && !look.unfolded;
    for sections in diff.sections.chunk_by(|a, b| is_folded(a) && is_folded(b)) {
        let titles =
            Vec::from_iter(sections.iter().map(|section| section.title.as_str())).join(", ");
        heading(
            sheet,
            &format!(
                "§ {}",
                if titles.is_empty() {
                    diff.to.run.labels.report
                } else {
                    &titles
                }
            ),
            sections[0].change.name(),
        );
        if !is_folded(&sections[0]) {
            changes::prose(sheet, &sections[0].rows, look);
        }
    }
    if !diff.state.is_empty() {
        heading(sheet, "Other state", "");
        let shown = if !diff.to.run.provenance.is_external() {
            STATE_CHANGES
        } else {
            UNMAPPED_CHANGES
        };
        changes::structure(sheet, &diff.state, shown, look);
    }
}

fn heading(sheet: &mut Sheet, name: &str, remark: &str) {
    sheet.blank();
    sheet.wrapped(
        [],
        [
            piece(Role::Accent, name),
            piece(Role::Muted, format!("  {remark}")),
        ],
    );
}

fn score(sheet: &mut Sheet, diff: &Diff) {
    let (from, to) = (diff.from.round.score(), diff.to.round.score());
    if [diff.from, diff.to]
        .iter()
        .all(|side| side.run.lacks(FieldRole::Score))
    {
        return;
    }
    let label = |side: Side| {
        side.round
            .score()
            .map(|score| side.run.scale().label(score))
    };
    let [old, new] =
        [diff.from, diff.to].map(|side| label(side).unwrap_or("not judged".to_owned()));
    sheet.blank();
    sheet.wrapped(
        [],
        [
            piece(Role::Accent, "Score"),
            piece(Role::Heading, format!("  {old} → {new}  ")),
            gain(diff.to.run.scale(), to, from),
            piece(
                Role::Muted,
                if diff.parts.is_empty() {
                    ""
                } else {
                    "  made up of these points"
                },
            ),
        ],
    );
    let cells = diff
        .parts
        .iter()
        .map(|part| text::width(&part.name))
        .max()
        .unwrap_or(0)
        .min(40);
    for part in &diff.parts {
        let [old, new] = [part.from, part.to]
            .map(|points| points.map_or("·".to_owned(), |points| format!("{points:.2}")));
        let role = if part.change() < 0.0 {
            Role::Bad
        } else {
            Role::Good
        };
        let change = if part.change().abs() < 0.005 {
            String::new()
        } else {
            format!("{:+8.2}", part.change())
        };
        let points = piece(
            Role::Muted,
            format!(" {} → {}", pad_left(&old, 7), pad_left(&new, 6)),
        );
        sheet.wrapped(
            [piece(Role::Text, "  ")],
            [
                piece(Role::Text, pad(&part.name, cells)),
                points,
                piece(role, change),
            ],
        );
    }
}

fn docs(sheet: &mut Sheet, diff: &Diff, look: Look) {
    let docs = &diff.docs;
    let name = |doc: &Doc| format!("[{}] {}", doc.id, doc.title);
    let counts = format!(
        "{} added, {} removed, {} kept",
        docs.added.len(),
        docs.removed.len(),
        docs.kept.len()
    );
    let mut has_heading = list(
        sheet,
        diff.to.run.labels.docs,
        &counts,
        [(REMOVED, &docs.removed), (ADDED, &docs.added)],
        name,
    );
    for (old, new) in docs.kept.iter().filter(|(old, new)| old != new) {
        if !std::mem::replace(&mut has_heading, true) {
            heading(sheet, diff.to.run.labels.docs, &counts);
        }
        let words = [old, new].map(|doc| text::count_words(&doc.text));
        let remark = match words[1]
            .checked_sub(words[0])
            .filter(|more| *more > 0 && diff.to.run.labels.is_research)
        {
            Some(more) => format!("  {} read", plural(more, "more word")),
            None if old.id != new.id => format!("  was [{}]", old.id),
            None => "  other text or notes".to_owned(),
        };
        sheet.link(Target::Unfold, |sheet| {
            sheet.wrapped(
                [piece(Role::Warn, "~ ")],
                [piece(Role::Text, name(new)), piece(Role::Muted, remark)],
            )
        });
        if look.unfolded {
            let [old, new] = [old, new].map(|doc| format!("{}\n{}", doc.summary, doc.text));
            changes::prose(
                sheet,
                &text_rows(&old, &new),
                Look {
                    unfolded: false,
                    ..look
                },
            );
        }
    }
}

/// Says whether there was anything to list.
fn list<T: ?Sized>(
    sheet: &mut Sheet,
    name: &str,
    remark: &str,
    changes: [(Sign, &[&T]); 2],
    describe: impl Fn(&T) -> String,
) -> bool {
    if changes.iter().all(|(_, items)| items.is_empty()) {
        return false;
    }
    heading(sheet, name, remark);
    sheet.link(Target::Unfold, |sheet| {
        for ((sign, role), items) in changes {
            items
                .iter()
                .for_each(|item| sheet.wrapped([piece(role, sign)], [piece(role, describe(item))]));
        }
    });
    true
}
