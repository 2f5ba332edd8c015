//! Which field was taken for each role, as a page and as a pane.

use itertools::Itertools;

use crate::render::{Piece, Sheet, Styled};
use crate::run::{ChosenBy, Field, FieldRole, Run, Standing, Status};
use crate::text::pad;
use crate::tui::widgets::{Title, title};

const ROLE_CELLS: usize = 11;
const ABOUT: &str = "The field of your state that plays each role. Enter picks another, and w \
                     saves your choices beside the files. Every other field shows in Diff and Replay.";

pub fn page(sheet: &mut Sheet, run: &Run) -> &'static str {
    sheet.paragraph(ABOUT.muted());
    sheet.blank();
    for field in &run.fields {
        let remark = match field.source() {
            Some(_) => &field.note,
            None if field.role == FieldRole::Run => "needed only where runs share a file",
            None => &format!("{} would fill it", field.role.example()),
        };
        let is_chosen = field.source().is_some() || field.by != ChosenBy::Name;
        let left = [name(field), source(field), format!("  {remark}").muted()];
        let by = field.by.name().muted().only_if(is_chosen);
        sheet.link(field.role, |sheet| sheet.spread(left, [by]));
    }
    "Fields"
}

/// Takes the place of the steps where a round was saved in one piece.
pub fn pane(sheet: &mut Sheet, run: &Run) -> Title {
    let is_named = |field: &&Field| field.source().is_some() || field.path.is_some();
    for field in run.fields.iter().filter(is_named) {
        sheet.link(field.role, |sheet| sheet.line([name(field), source(field)]));
    }
    let missing = run
        .fields
        .iter()
        .filter(|field| !is_named(field) && field.is_missed());
    if let Some(first) = missing.clone().next() {
        let names = missing.map(|field| field.role.name()).join(", ");
        sheet.link(first.role, |sheet| {
            sheet.item(pad("missing", ROLE_CELLS).muted(), names.muted())
        });
    }
    title("Fields", ["f changes them".muted()])
}

/// Whether no round has ended, so that it is too early to say what the run lacks.
pub fn is_starting(run: &Run) -> bool {
    !run.rounds.iter().any(|round| round.is_finished)
        && run.status != Status::External(Standing::Ended)
}

/// Says whether no field has `role`, and if so writes what would fill the empty pane.
pub fn advise(sheet: &mut Sheet, run: &Run, role: FieldRole) -> bool {
    if run.lacks(role) && is_starting(run) {
        sheet.paragraph("Waiting for the round to end.".muted());
    } else if run.lacks(role) && run.is_from_calls {
        sheet.paragraph(format!("The program's calls show no {}.", role.name()).muted());
    } else if run.lacks(role) {
        let advice = format!(
            "No field for {}. Press f to pick one, or save:",
            role.name()
        );
        sheet.blank();
        sheet.paragraph(advice.muted());
        sheet.paragraph(role.example().code());
    }
    run.lacks(role)
}

fn name(field: &Field) -> Piece {
    pad(field.role.name(), ROLE_CELLS).muted()
}

fn source(field: &Field) -> Piece {
    match (field.source(), &field.path) {
        (Some(source), _) => source.plain(),
        (None, Some(path)) => format!("{path}: not found").bad(),
        (None, None) if field.is_missed() => "missing".warn(),
        (None, None) => "none".muted(),
    }
}
