//! The kinds of loop: each one's state, steps and prompts, and how it looks as a round.

mod answer;
mod report;
mod task;
mod template;

pub use report::{WHOLE_REPORT, state_to_judge};

use anyhow::Result;

use crate::config::{Kind, Layer, Settings};
use crate::engine::Loop;
use crate::text::Language;

pub fn of(kind: Kind) -> &'static dyn Loop {
    match kind {
        Kind::Report => &report::ReportLoop,
    }
}

/// The settings that hold where the user gives none.
pub fn defaults(kind: Kind, language: Language) -> Result<Vec<Layer>> {
    match kind {
        Kind::Report => report::defaults(language),
    }
}

/// Finds a broken prompt template before anything has been paid for.
pub fn check_prompts(settings: &Settings) -> Result<()> {
    match settings.kind {
        Kind::Report => report::check_prompts(&settings.prompts),
    }
}
