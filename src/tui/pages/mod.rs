//! What Enter opens: anything in full, with links to what it came from and led to.

pub mod call;
pub mod divergence;
mod doc;
mod evaluation;
pub mod fields;
mod query;
mod tune;

use super::keymap;
use super::screens::{status_role, title};
use super::target::{Item, Target};
use super::widgets::changes::{self, Look};
use super::widgets::{Piece, Sheet, piece};
use crate::render::Role;
use crate::run::{Round, Run, Status};
use crate::text::format::cost;
use crate::text::pad;

const LABEL_CELLS: usize = 11;

/// Writes the page of `target`, and returns its title.
pub fn fill(sheet: &mut Sheet, target: &Target, run: Option<&Run>) -> Vec<Piece> {
    let name = match (target, run) {
        (Target::Help, _) => Some(help(sheet)),
        (Target::Error(error), _) => {
            sheet.paragraph(piece(Role::Text, error));
            Some("Error".to_owned())
        }
        (Target::Text { key, text, before }, _) => {
            match before {
                Some(before) => {
                    changes::texts(sheet, before, text, Look::new(false, changes::Context::All))
                }
                None => sheet.paragraph(piece(Role::Text, text)),
            }
            sheet.plain.clone_from(text);
            Some(key.clone())
        }
        (Target::Proposal(own), _) => Some(tune::proposal(sheet, own)),
        (Target::Blind(own), _) => Some(tune::blind(sheet, own)),
        (Target::Call(made), _) => Some(call::call(sheet, made)),
        (Target::Divergence(found, reach), _) => Some(divergence::page(sheet, found, reach)),
        (Target::Output, Some(run)) => {
            sheet.paragraph(piece(Role::Text, run.output.trim_end()));
            Some("Output".to_owned())
        }
        (Target::Fields, Some(run)) => Some(fields::page(sheet, run)),
        (Target::RunInfo, Some(run)) => Some(run_info(sheet, run)),
        (Target::Item(number, item), Some(run)) => {
            let name = run
                .round(*number)
                .and_then(|round| fill_item(sheet, run, round, item));
            return title(
                &name.unwrap_or_default(),
                [piece(Role::Muted, format!("round {number}"))],
            );
        }
        _ => None,
    };
    title(&name.unwrap_or_default(), [])
}

fn fill_item(sheet: &mut Sheet, run: &Run, round: &Round, item: &Item) -> Option<String> {
    match item {
        Item::Query(at) => query::query(sheet, run, round, *at),
        Item::Gap(at) => query::gap(sheet, run, round, *at),
        Item::Find(at) => doc::find(sheet, run, round, *at),
        Item::Doc(id) => Some(doc::doc(sheet, run, round.doc(*id)?, None)),
        Item::Claim(claim) => Some(doc::claim(sheet, run, round, claim)),
        Item::Score => evaluation::score(sheet, run, round),
        Item::Dimension(at) => evaluation::dimension(sheet, run, round, *at),
        Item::Violation(at) => evaluation::violation(sheet, round, *at),
        Item::Step(at) => call::step(sheet, round, *at),
        Item::Call(step, at) => Some(call::call(sheet, round.steps.get(*step)?.calls.get(*at)?)),
    }
}

fn field(sheet: &mut Sheet, label: &str, value: Piece) {
    if !value.text().is_empty() {
        sheet.hanging([piece(Role::Muted, pad(label, LABEL_CELLS))], [value]);
    }
}

fn plain(text: impl AsRef<str>) -> Piece {
    piece(Role::Text, text)
}

fn heading(sheet: &mut Sheet, text: &str) {
    sheet.blank();
    let rule = "─".repeat(sheet.width.saturating_sub(crate::text::width(text) + 1));
    sheet.rows.push(vec![
        piece(Role::Accent, text),
        piece(Role::Border, format!(" {rule}")),
    ]);
    sheet.plain += &format!("{text}\n");
}

fn help(sheet: &mut Sheet) -> String {
    for (group, bindings) in keymap::groups() {
        heading(sheet, group);
        for binding in bindings {
            sheet.hanging(
                [piece(Role::Accent, pad(binding.keys, 16))],
                [plain(binding.description)],
            );
        }
    }
    heading(sheet, "Mouse");
    sheet.paragraph(piece(
        Role::Text,
        "Click to select, and again to open; the wheel scrolls. Hold shift to select text.",
    ));
    heading(sheet, "Marks");
    for (mark, meaning) in [
        (
            "(6.3k)",
            "Tokens that a fork has from its parent, and did not spend",
        ),
        (
            "~6.3k",
            "Tokens that were estimated, not counted by a server",
        ),
        ("…", "At the start of a query: the goal"),
        (
            "+ » =",
            "A doc that is new, was read further, or is a copy of another",
        ),
        ("Gaps 4 ✓2", "Four gaps are open, and this round closed two"),
        (
            "coverage 30",
            "A dimension and its weight; its score and change follow the bar",
        ),
        (
            "✓ ! ✗ -",
            "A step that is done, has warnings, failed, or had nothing to do",
        ),
    ] {
        sheet.hanging([piece(Role::Accent, pad(mark, 16))], [plain(meaning)]);
    }
    "Help".to_owned()
}

fn run_info(sheet: &mut Sheet, run: &Run) -> String {
    field(sheet, "goal", piece(Role::Heading, &run.goal));
    field(sheet, "path", plain(run.path.to_string_lossy()));
    field(
        sheet,
        "status",
        piece(
            status_role(&run.status),
            run.status.label(run.parent.as_ref()),
        ),
    );
    field(
        sheet,
        "because",
        plain(
            run.status
                .message()
                .or(run.status.reason())
                .unwrap_or_default(),
        ),
    );
    if matches!(run.status, Status::Suspended(_) | Status::Interrupted) {
        field(
            sheet,
            "to go on",
            piece(Role::Code, crate::launch::resume_command(run)),
        );
    }
    field(
        sheet,
        "fork",
        plain(
            run.parent
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
        ),
    );
    if let Some(usage) = run.usage() {
        let dollars = usage
            .cost
            .map_or(String::new(), |dollars| format!(", {}", cost(dollars)));
        field(
            sheet,
            "spent",
            plain(format!("{} tokens{dollars}", usage.label())),
        );
    }
    sheet.blank();
    for (label, text) in &run.setup {
        field(sheet, label, plain(text));
    }
    if run.models.as_ref().is_some_and(Vec::is_empty) {
        sheet.blank();
        let note = "No model is used. Sentences are quoted from the sources, scores come from \
                    counting, and the tokens are an estimate of what a model would have been sent.";
        sheet.paragraph(piece(Role::Muted, note));
    }
    for (at, warning) in run.all_warnings().enumerate() {
        if at == 0 {
            heading(sheet, "Warnings");
        }
        sheet.hanging([piece(Role::Warn, "! ")], [plain(warning)]);
    }
    "Run".to_owned()
}
