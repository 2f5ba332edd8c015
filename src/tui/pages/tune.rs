//! What Tune asks the user to confirm, and the report that it asks them to score.

use super::{field, plain};
use crate::render::Role;
use crate::tui::target::Blind;
use crate::tui::tuner::{Proposal, Task};
use crate::tui::widgets::changes::{self, Look};
use crate::tui::widgets::{Sheet, markdown, piece};

pub fn proposal(sheet: &mut Sheet, Proposal { lines, task }: &Proposal) -> String {
    let (name, what) = match task {
        Task::Save(saving) => (
            format!("Save to {}", saving.path.display()),
            " writes this change. Nothing has been written.",
        ),
        _ => (
            "Judge again".to_owned(),
            " goes ahead, and saves the result as a fork. Nothing has been sent.",
        ),
    };
    sheet.wrapped([piece(Role::Accent, "L"), piece(Role::Heading, what)]);
    sheet.blank();
    lines
        .iter()
        .for_each(|(label, text)| field(sheet, label, plain(text)));
    if let Task::Save(saving) = task {
        changes::texts(sheet, &saving.old, &saving.new, Look::default());
    }
    name
}

/// Nothing here gives the judge's score away.
pub fn blind(
    sheet: &mut Sheet,
    Blind {
        name,
        goal,
        report,
        most,
        ..
    }: &Blind,
) -> String {
    let advice =
        format!(" to score this report, from 0 to {most}. The judge's score is hidden until then.");
    sheet.wrapped([
        piece(Role::Heading, "Press "),
        piece(Role::Accent, "e"),
        piece(Role::Heading, advice),
    ]);
    field(
        sheet,
        "run",
        plain(format!("{name}, drawn from the accepted runs here")),
    );
    field(sheet, "goal", plain(goal));
    sheet.blank();
    markdown::write(sheet, report);
    "Spot check".to_owned()
}
