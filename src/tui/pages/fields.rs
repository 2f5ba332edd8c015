//! Which field was taken for each role, as a page and as a pane.

use crate::render::Role;
use crate::run::{ChosenBy, Field, FieldRole, Run};
use crate::text::pad;
use crate::tui::screens::title;
use crate::tui::target::Target;
use crate::tui::widgets::{Piece, Sheet, piece};

const ROLE_CELLS: usize = 11;

pub fn page(sheet: &mut Sheet, run: &Run) -> String {
    sheet.paragraph(piece(
        Role::Muted,
        "The field of your state that plays each role. Enter picks another, and w saves your \
         choices beside the files. Every other field shows in Diff and Replay.",
    ));
    sheet.blank();
    for field in &run.fields {
        let remark = match field.source() {
            Some(_) => field.note.clone(),
            None if field.role == FieldRole::Run => {
                "needed only where runs share a file".to_owned()
            }
            None => format!("{} would fill it", field.role.example()),
        };
        let by = if field.source().is_some() || field.by != ChosenBy::Name {
            field.by.name()
        } else {
            ""
        };
        let left = [
            name(field),
            source(field),
            piece(Role::Muted, format!("  {remark}")),
        ];
        sheet.link(Target::Field(field.role), |sheet| {
            sheet.spread(left, [piece(Role::Muted, by)])
        });
    }
    "Fields".to_owned()
}

/// In place of the steps, where a round was saved in one piece.
pub fn pane(sheet: &mut Sheet, run: &Run, height: usize) -> Vec<Piece> {
    const SEPARATOR: &str = "  ";
    let rare = [FieldRole::Run, FieldRole::Goal];
    let fields = run
        .fields
        .iter()
        .filter(|field| height > 4 || !rare.contains(&field.role));
    let fields =
        Vec::from_iter(fields.filter(|field| field.source().is_some() || field.is_missed()));
    let columns = fields
        .chunks(fields.len().div_ceil(2).max(1))
        .map(|fields| {
            let mut column = Sheet::new(sheet.width.saturating_sub(SEPARATOR.len()) / 2);
            for field in fields {
                column.link(Target::Field(field.role), |column| {
                    column.line([name(field), source(field)])
                });
            }
            column
        });
    sheet.beside(columns.collect(), SEPARATOR);
    title("Fields", [piece(Role::Muted, "f changes them")])
}

/// What an empty pane says where no field has its role. Says whether that is so.
pub fn advise(sheet: &mut Sheet, run: &Run, role: FieldRole) -> bool {
    let is_lacking = run.lacks(role);
    if is_lacking {
        sheet.blank();
        sheet.paragraph(piece(
            Role::Muted,
            format!(
                "No field for {}. Press f to pick one, or save:",
                role.name()
            ),
        ));
        sheet.paragraph(piece(Role::Code, role.example()));
    }
    is_lacking
}

fn name(field: &Field) -> Piece {
    piece(Role::Muted, pad(field.role.name(), ROLE_CELLS))
}

fn source(field: &Field) -> Piece {
    match (field.source(), &field.path) {
        (Some(source), _) => piece(Role::Text, source),
        (None, Some(path)) => piece(Role::Bad, format!("{path}: not found")),
        (None, None) if field.is_missed() => piece(Role::Warn, "missing"),
        (None, None) => piece(Role::Muted, "none"),
    }
}
