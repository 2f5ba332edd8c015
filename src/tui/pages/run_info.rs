//! The page of a run: how it stands, what it reaches and spends, and its warnings.

use super::{field, optional_field, section};
use crate::launch;
use crate::render::marks::status_role;
use crate::render::{Sheet, Styled, piece};
use crate::run::{Run, Status};
use crate::text::format::cost;

const NO_MODEL: &str = "No model is used. Sentences are quoted from the sources, scores come from \
                        counting, and the tokens are an estimate of what a model would have been sent.";

pub fn write(sheet: &mut Sheet, run: &Run) -> &'static str {
    let status = &run.status;
    field(sheet, "goal", run.goal.heading());
    field(sheet, "path", run.path.to_string_lossy().plain());
    field(
        sheet,
        "status",
        piece(status_role(status), status.label(run.parent.as_ref())),
    );
    optional_field(sheet, "because", status.message().or(status.reason()));
    if matches!(status, Status::Suspended(_) | Status::Interrupted) {
        field(sheet, "to go on", launch::resume_command(run).code());
    }
    optional_field(sheet, "fork", run.parent.as_ref());
    if let Some(usage) = run.usage() {
        let mut spent = format!("{} tokens", usage.label());
        spent.extend(usage.cost.map(|dollars| format!(", {}", cost(dollars))));
        field(sheet, "spent", spent.plain());
    }
    sheet.blank();
    for (label, text) in &run.setup {
        field(sheet, label, text.plain());
    }
    if run.models.as_ref().is_some_and(Vec::is_empty) {
        sheet.blank();
        sheet.paragraph(NO_MODEL.muted());
    }
    section(sheet, "Warnings", run.all_warnings(), |sheet, warning| {
        sheet.item("! ".warn(), warning.plain());
    });
    "Run"
}
