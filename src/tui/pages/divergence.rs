//! The page of a divergence, with what going live would take.

use super::{field, plain};
use crate::render::changes::{Context, Look};
use crate::render::{Role, Sheet, divergence, piece};
use crate::run::Divergence;

pub fn page(sheet: &mut Sheet, divergence: &Divergence, reach: &str) -> String {
    sheet.paragraph(piece(
        Role::Warn,
        format!("Stopped at {}.", divergence.headline()),
    ));
    if !divergence.offer.is_empty() {
        sheet.blank();
        let choice = format!(
            " goes live {reach}, in a fork, and reuses every call that has not changed. Nothing \
             has been sent."
        );
        sheet.wrapped([piece(Role::Accent, "L"), piece(Role::Heading, choice)]);
        divergence
            .offer
            .iter()
            .for_each(|(label, text)| field(sheet, label, plain(text)));
    }
    divergence::write(sheet, divergence, Look::new(true, Context::None));
    "Diverged".to_owned()
}
